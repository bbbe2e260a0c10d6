"""The files of a map: tables, a workbook, pictures, rasters and map.json."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from aerotrait.core.errors import AerotraitError, about
from aerotrait.core.files import write_json
from aerotrait.core.tables import write_csv, write_layers
from aerotrait.datasets.trial import Trial
from aerotrait.field.plots.places import design_columns
from aerotrait.field.tables.workbook import field_book_template, write_workbook
from aerotrait.maps.mosaic_map import write_raster_map
from aerotrait.maps.plot_map import MappedModel, PlotMap
from aerotrait.pipeline.selecting.workbooks import ESTIMATE_TABLES
from aerotrait.settings.schema.raster_maps import RasterMap
from aerotrait.settings.schema.traits import Trait


def write_map(plot_map: PlotMap, folder: Path) -> None:
    from aerotrait.report.map_pictures import write_pictures  # it imports Matplotlib

    table = plot_map.table
    write_csv(table, folder / "plots.csv")
    write_layers(_layers(table, plot_map.trials), folder / "plots.gpkg")
    write_json(_provenance(plot_map), folder / "map.json")
    decisions = {
        "ranking": plot_map.ranking,
        **{name: plot_map.variety_table(name) for name in ESTIMATE_TABLES},
        "to_measure": _to_measure(plot_map),
    }
    decisions = {name: own for name, own in decisions.items() if len(own)}
    for name, own in decisions.items():
        write_csv(own, folder / f"{name}.csv")
    sheets = {"plots": _with_design(plot_map), **decisions, "models": _origins(plot_map)}
    write_workbook(sheets, folder / "plots.xlsx")
    write_pictures(plot_map, folder)
    if raster := plot_map.plan.settings.raster:
        _write_rasters(plot_map, raster, folder)


def _write_rasters(plot_map: PlotMap, settings: RasterMap, folder: Path) -> None:
    survey = plot_map.plan.survey
    for model in plot_map.models:
        for scored in plot_map.scores[model.column]:
            trial, flight = scored.rows.trial, scored.rows.flight
            if flight not in survey.flights:
                raise AerotraitError("`raster` maps flights. For scenes, use `scene_maps`.")
            season = model.packaged.card.season_axis
            flights = survey.flights_of(trial.name) if season else {flight: survey.flights[flight]}
            target = folder / f"{plot_map.file_stem(model.column, flight)}.tif"
            with about(f"Model {model.reference}"):
                write_raster_map(
                    model.packaged,
                    trial,
                    flights,
                    settings,
                    target,
                    scored.correction,
                    {"version": str(model.version)},
                )


def _to_measure(plot_map: PlotMap) -> pd.DataFrame:
    """One field book for all the models: a walk through the field measures every trait."""
    wanted: dict[tuple[str, str], dict[str, None]] = {}
    for scored in (each for scores in plot_map.scores.values() for each in scores):
        place = (scored.rows.trial.name, scored.rows.flight)
        wanted.setdefault(place, {}).update(dict.fromkeys(scored.to_measure))
    traits = {m.packaged.card.trait_name: m.packaged.card.trait for m in plot_map.models}
    books = [
        book_to_fill(plot_map.trials[trial], list(plots), traits).assign(trial=trial, flight=flight)
        for (trial, flight), plots in wanted.items()
        if plots
    ]
    return pd.concat([pd.DataFrame(), *books], ignore_index=True)


def book_to_fill(trial: Trial, plots: list[str], traits: dict[str, Trait]) -> pd.DataFrame:
    chosen = trial.plots[trial.plots.index.isin(plots)].reset_index()
    return field_book_template(
        chosen, {name: trial.traits.get(name, own) for name, own in traits.items()}
    )


def _with_design(plot_map: PlotMap) -> pd.DataFrame:
    """The plots with the columns that mixed-model software needs, ahead of their values."""
    blocks = []
    designs = {name: design_columns(trial.plots) for name, trial in plot_map.trials.items()}
    for flight, rows in plot_map.table.groupby("flight", sort=False):
        tags = plot_map.flights[str(flight)]
        design = designs[tags["trial"]].loc[rows["plot_id"]].set_axis(rows.index).assign(**tags)
        blocks.append(design[design.columns.difference(rows.columns, sort=False)])
    table = plot_map.table
    return pd.concat([table.iloc[:, :3], pd.concat(blocks), table.iloc[:, 3:]], axis=1)


def _origins(plot_map: PlotMap) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "column": model.column,
            **_origin(model),
            "accuracy": model.packaged.card.metrics.headline,
        }
        for model in plot_map.models
    )


def _origin(model: MappedModel) -> dict[str, Any]:
    card = model.packaged.card
    return {
        "model": card.name,
        "version": model.version,
        "trait": card.trait_name,
        "unit": card.trait.unit,
        "level": card.search.level,
        "digest": card.digest,
        "data_digest": card.data_digest,
        "git_commit": card.commit,
    }


def _layers(table: pd.DataFrame, trials: dict[str, Trial]) -> dict[str, gpd.GeoDataFrame]:
    """One layer, or one for each trial where their coordinate systems differ."""
    plain = table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))
    layers = {
        str(trial): gpd.GeoDataFrame(
            rows, geometry=trials[str(trial)].plots.geometry[rows["plot_id"]].array
        )
        for trial, rows in plain.groupby("trial", sort=False)
    }
    first, *others = layers.values()
    return (
        {"plots": pd.concat(layers.values())} if all(o.crs == first.crs for o in others) else layers
    )


def _provenance(plot_map: PlotMap) -> dict[str, Any]:
    models = {
        model.column: {
            **_origin(model),
            "nested": model.packaged.card.metrics["nested"],
            "flights": {each.rows.flight: each.findings for each in plot_map.scores[model.column]},
        }
        for model in plot_map.models
    }
    trials = plot_map.plan.survey.trials.values()
    return {
        "simulated": plot_map.simulated,
        "models": models,
        "left_off": plot_map.left_off,
        "flights": list(plot_map.flights),
        "inputs": {path: d for plan in (*trials, plot_map.plan) for path, d in plan.inputs.items()},
    }
