"""The stages that choose Sentinel-2 scenes, and clip them to trials or to parcels."""

import datetime as dt
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from geopandas import GeoSeries

from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.datasets.trial import load_trial
from aerotrait.features.sentinel.recipe import scene_recipe
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.imagery.sentinel.folders import folder_products
from aerotrait.imagery.sentinel.pins import Area, last_settled_day, read_clips, update_clips
from aerotrait.imagery.sentinel.products import SCL
from aerotrait.settings.plans import Wanted
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.satellite import SENTINEL_BANDS, Archive, SceneSource

log = logging.getLogger(__name__)

PARCELS = "parcels"
DEGREES = "EPSG:4326"


def describe_scenes(name: str, source: SceneSource, formulas: dict[str, str]) -> str:
    """How an entry of `scenes` is understood. A catalogue is not asked."""
    scene_recipe(source, formulas)
    if source.folder is None:
        return f"Scenes {name}: {listing(source.collection)} at {source.stac}"
    products = folder_products(source.folder, source.bands)
    dates = sorted({product.date for product in products})
    bands = [band for band in (*SENTINEL_BANDS, SCL) if all(band in p.assets for p in products)]
    return (
        f"Scenes {name}: {len(products)} on {len(dates)} days from {dates[0]} to {dates[-1]}, all "
        f"with {listing(bands, 12)}"
    )


def trial_areas(project: ProjectFolder, wanted: Iterable[Wanted]) -> dict[str, Area]:
    """For each trial, its plots and mosaics, and the days around its records and flights."""
    shapes: dict[str, dict[str, GeoSeries]] = {}
    days: dict[str, set[dt.date]] = {}
    for each in wanted:
        for name, plan in each.trials.items():
            trial = load_trial(project, plan)
            flights = {key: f for key, f in each.flights.items() if f.trial == name}
            dates = {*trial.measurements(each.trait)["date"].dropna().dt.date}
            if dates := dates | {flight.date for flight in flights.values()}:
                own = shapes.setdefault(name, {})
                own[""] = in_degrees(trial.plots.geometry, plan.trial.plots.file)
                own |= {key: footprints(key, flight) for key, flight in flights.items()}
                days.setdefault(name, set()).update(_around(dates, each.within_days))
    return {
        n: Area(pd.concat(own.values(), ignore_index=True), days[n]) for n, own in shapes.items()
    }


def footprints(name: str, flight: Flight) -> GeoSeries:
    """The outline of each image of a flight's first mosaic, in longitude and latitude."""
    with about(f"Flight {name}"):
        if (layer := next(iter(flight.rasters().values()), None)) is None:
            raise AerotraitError("It has no mosaic, which labelling pixels takes. Add one.")
        grids = [image.grid for image in open_mosaic(layer).images]
        outlines = (GeoSeries([grid.footprint()], crs=grid.crs) for grid in grids)
        return pd.concat([in_degrees(each, layer.label) for each in outlines], ignore_index=True)


def in_degrees(shapes: GeoSeries, source: object) -> GeoSeries:
    if shapes.crs is None or shapes.crs.is_engineering:
        raise AerotraitError(
            f"{source} has no coordinate system, so no scene can be found for it. Set its `crs`."
        )
    return shapes.to_crs(DEGREES)


def _around(dates: Iterable[dt.date], days: int) -> set[dt.date]:
    return {date + dt.timedelta(step) for date in dates for step in range(-days, days + 1)}


def update_scenes(
    project: ProjectFolder, name: str, archive: Archive, areas: Mapping[str, Area], folder: Path
) -> None:
    update_clips(archive, areas, folder, project.cache)
    if archive.stac and any(max(area.days) > last_settled_day() for area in areas.values()):
        log.warning("%s: the last days may get more scenes. Raise `refresh` to fetch them.", name)
    clips = [clip for area in areas for clip in read_clips(folder, area)]
    log.info("%s: %d clips from %d days.", name, len(clips), len({clip.date for clip in clips}))
