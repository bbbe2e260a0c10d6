"""A registered model applied across the whole mosaic of a flight, or of a season."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, about
from aerotrait.datasets.rows import season_days, season_flights
from aerotrait.datasets.trial import Trial, plot_side_m
from aerotrait.features.coverage import is_covered
from aerotrait.features.extract import explain_missing
from aerotrait.features.grid_cells import CellFeatures, require_per_pixel
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.season.columns import base_columns, enough_season
from aerotrait.features.season.lining import Course, course_of, flight_columns
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.maps.predictions import recipe_features
from aerotrait.maps.rasters import Mapper, cell_grid, prediction_bands, write_predictions
from aerotrait.maps.relative import in_range
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.raster_maps import RasterMap
from aerotrait.tracking.packaged import PackagedModel


@dataclass(frozen=True)
class _Seen:
    """What one flight gives of the columns that a model needs."""

    name: str
    flight: Flight
    cells: CellFeatures
    typical: pd.DataFrame
    """One row, labelled -1: the mean of the trial's plots."""

    def read(self, grid: Grid, native: bool) -> pd.DataFrame:
        with about(f"Flight {self.name}"):
            return self.cells.of_pixels(grid) if native else self.cells.of_cells(grid)


def write_raster_map(
    model: PackagedModel,
    trial: Trial,
    flights: Mapping[str, Flight],
    settings: RasterMap,
    target: Path,
    adjust: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    tags: Mapping[str, str] | None = None,
) -> None:
    """Write a COG of the model's predictions for one flight, or for the flights of a season.

    `adjust` corrects the predictions, and `tags` are stored in the file beside the model's own.
    """
    card, columns = model.card, model.estimator.feature_names
    axis = card.season_axis
    needed = base_columns(columns) if axis else columns
    if settings.native:
        require_per_pixel(needed)
    names = season_days(trial, flights, axis) if axis else flights
    wanted = flight_columns(axis, columns) if axis else needed
    plots = {n: recipe_features(trial, n, flights[n], card.recipe, wanted) for n in names}
    course = axis and course_of(season_flights(trial, flights, plots, axis), axis, columns)
    used = list(course.days if course else names)
    seen = [_see(model, trial, name, flights[name], plots[name], needed) for name in used]

    def features(part: Grid) -> pd.DataFrame:
        tables = [flight.read(part, settings.native) for flight in seen]
        if course:
            return _season(seen, tables, course, columns).drop(index=-1)
        return tables[0].loc[is_covered(tables[0], seen[0].flight, columns), columns]

    def predict(table: pd.DataFrame) -> pd.DataFrame:
        found = adjust(model.predict(table)) if adjust else model.predict(table)
        limits = None if card.trait.classes else card.trait.range
        return found.assign(in_range=in_range(found["value"], limits)) if limits else found

    example = (
        _season(seen, [f.typical[:0] for f in seen], course, columns) if course else seen[0].typical
    )
    mapper = Mapper(card, predict, prediction_bands(predict(example)), len(needed) * len(seen))
    pixels = next(grid for flight in reversed(seen) if (grid := flight.cells.grid()))
    cell_m = settings.cell_m or card.plot_side_m or plot_side_m([trial])
    grid = pixels if settings.native or not cell_m else cell_grid(pixels, cell_m)
    stored = {"flights": ", ".join(used), **(tags or {})}
    tiled = all(flight.cells.is_tiled() for flight in seen)
    write_predictions(grid, features, mapper, target, stored, portable=True, tiled=tiled)


def _see(
    model: PackagedModel,
    trial: Trial,
    name: str,
    flight: Flight,
    of_plots: pd.DataFrame,
    needed: list[str],
) -> _Seen:
    recipe, layers = model.card.recipe, flight.layers()
    given = [column for column in needed if column in of_plots]
    if len(given) < len(needed) and not model.card.season_axis:
        why = explain_missing([c for c in needed if c not in given], layers, recipe)
        raise AerotraitError(f"Flight {name} cannot be mapped. {why}")
    with about(f"Flight {name}"):
        cells = CellFeatures(Mosaics(trial.plots.geometry, layers, recipe), given)
    return _Seen(name, flight, cells, of_plots[given].mean().to_frame(-1).T)


def _season(
    seen: list[_Seen], tables: list[pd.DataFrame], course: Course, columns: list[str]
) -> pd.DataFrame:
    """The cells that were seen often enough, and the typical row.

    That row keeps a stretch of background from being taken for a flight that lacks a layer.
    """
    flown = {
        flight.name: pd.concat([table[flight.typical.columns], flight.typical])
        for flight, table in zip(seen, tables, strict=True)
    }
    features = course.features(flown, columns)
    return features[enough_season(features, course.axis) | (features.index == -1)]
