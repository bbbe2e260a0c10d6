"""Choosing Sentinel-2 scenes, and clipping them to trials or to parcels."""

import datetime as dt
import logging
import shutil
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path

import pandas as pd
from geopandas import GeoSeries

from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.core.files import replacing
from aerotrait.core.rules import PAUSE_BETWEEN_SEASONS_DAYS, RECORD_APART_DAYS
from aerotrait.datasets.scenes import clear_plots, scene_of
from aerotrait.datasets.trial import Trial, Trials
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.imagery.sentinel.pins import Area, last_settled_day, read_clips, update_clips
from aerotrait.settings import paths
from aerotrait.settings.plans import Scene, Survey
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.satellite import Archive

log = logging.getLogger(__name__)

PARCELS = "parcels"
DEGREES = "EPSG:4326"


def trial_areas(surveys: Iterable[Survey], trials: Trials) -> dict[str, Area]:
    """For each trial, its plots and mosaics, and the days on which scenes are wanted."""
    shapes: dict[str, dict[str, GeoSeries]] = {}
    days: dict[str, set[dt.date]] = {}
    for survey in surveys:
        for name in survey.trials:
            if wanted := _days(survey, trial := trials[name]):
                own = shapes.setdefault(name, {})
                own[""] = in_degrees(trial.plots.geometry, trial.settings.plots.file)
                own |= {key: footprints(key, f) for key, f in survey.flights_of(name).items()}
                days.setdefault(name, set()).update(wanted)
    return {
        n: Area(pd.concat(own.values(), ignore_index=True), days[n]) for n, own in shapes.items()
    }


def _days(survey: Survey, trial: Trial) -> set[dt.date]:
    if survey.between:
        return _in_season(pd.date_range(*survey.between), trial, alone=len(survey.trials) == 1)
    records = trial.measurements(survey.trait) if survey.trait else trial.records.table
    flown = (flight.date for flight in survey.flights_of(trial.name).values())
    dates, days = {*records["date"].dropna().dt.date, *flown}, survey.within_days
    return {date + dt.timedelta(step) for date in dates for step in range(-days, days + 1)}


def _in_season(days: pd.DatetimeIndex, trial: Trial, alone: bool) -> set[dt.date]:
    """On any other day, a trial's plots lie on another crop."""
    sown, measured = trial.settings.sown, trial.records.table["date"].dropna().dt.date
    if trial.settings.perennial or (alone and not sown and measured.empty):
        return set(days.date)
    if not sown and measured.empty:
        raise AerotraitError(
            f"Nothing tells in which season {trial.name} stood. Set its `sown`, or leave it out "
            "of `trials`."
        )
    pause = dt.timedelta(PAUSE_BETWEEN_SEASONS_DAYS)
    ends = [sown + dt.timedelta(RECORD_APART_DAYS)] if sown else []
    ends += [max(measured) + pause] if len(measured) else []
    first = sown or min(measured) - pause
    return {day for day in days.date if first <= day <= max(ends)}


def clip_aside(project: ProjectFolder, archive: Archive, survey: Survey, trials: Trials) -> Path:
    """A folder in the cache with a survey's clips, which starts from those of the pipeline."""
    name = str(survey.scenes)
    folder, pinned = project.cache / "scenes" / name, project / paths.TRIAL_CLIPS / name
    if pinned.exists() and not folder.exists():
        with replacing(folder) as draft:
            shutil.copytree(pinned, draft, copy_function=shutil.copyfile)
    update_scenes(project, name, archive, trial_areas([survey], trials), folder)
    return folder


def clear_scenes(survey: Survey, trials: Trials, folder: Path) -> dict[str, Scene]:
    """The wanted days on which some of a trial's plots are clear, as the flights of a map."""
    found = {}
    for trial in (trials[name] for name in sorted(survey.trials)):
        days, plots = _days(survey, trial), trial.plots.geometry.drop(list(trial.excluded()))
        wanted = (clip for clip in read_clips(folder, trial.name) if clip.date in days)
        clear = (clip for clip in wanted if len(clear_plots(clip, plots)))
        for date, clips in groupby(clear, lambda clip: clip.date):
            found[f"{survey.scenes}_{trial.name}_{date}"] = scene_of(trial, *clips)
    if not found:
        when = (
            "on those days of its season"
            if survey.between
            else f"within {survey.within_days} days of a record"
        )
        raise AerotraitError(
            f"No scene of {survey.scenes} shows a plot of {listing(survey.trials)} clear {when}. "
            "Give other days as `between`, and check that the scenes cover the plots."
        )
    return found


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


def update_scenes(
    project: ProjectFolder, name: str, archive: Archive, areas: Mapping[str, Area], folder: Path
) -> None:
    update_clips(archive, areas, folder, project.cache)
    if archive.stac and any(max(area.days) > last_settled_day() for area in areas.values()):
        log.warning("%s: the last days may get more scenes. Raise `refresh` to fetch them.", name)
    clips = [clip for area in areas for clip in read_clips(folder, area)]
    log.info("%s: %d clips from %d days.", name, len(clips), len({clip.date for clip in clips}))
