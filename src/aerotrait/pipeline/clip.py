"""The stages that choose Sentinel-2 scenes, and clip them to trials or to parcels."""

import pandas as pd

from aerotrait.core.errors import about
from aerotrait.core.files import write_json
from aerotrait.datasets.trial import load_trials
from aerotrait.field.plots.layer import read_plots
from aerotrait.imagery.sentinel.pins import Area
from aerotrait.satellite.clipping import (
    PARCELS,
    clear_scenes,
    in_degrees,
    trial_areas,
    update_scenes,
)
from aerotrait.settings import paths
from aerotrait.settings.plans import MAPPED_SCENES, ClipPlan, ParcelClipPlan
from aerotrait.settings.project import ProjectFolder


def clip_trials(project: ProjectFolder, name: str) -> None:
    """Clip every scene that an experiment may match to a record or a flight, or a map may show."""
    plan, folder = ClipPlan.read(project, name), project / paths.TRIAL_CLIPS / name
    surveys, mapped = [*plan.experiments, *plan.maps.values()], {}
    with about(f"Scenes {name}"):
        trials = load_trials(project, *surveys)
        update_scenes(project, name, plan.archive, trial_areas(surveys, trials), folder)
    for key, survey in plan.maps.items():
        with about(f"Map {key}"):
            scenes = clear_scenes(survey, trials, folder).items()
        mapped[key] = {n: s.model_dump(mode="json", context=project.relative) for n, s in scenes}
    if mapped:
        write_json(mapped, folder / MAPPED_SCENES)


def clip_parcels(project: ProjectFolder, name: str) -> None:
    plan = ParcelClipPlan.read(project, name)
    with about(f"Map {name}"):
        shapes = in_degrees(read_plots(plan.parcels).geometry, plan.parcels.file)
        area = Area(shapes, set(pd.date_range(*plan.between).date))
        update_scenes(
            project, name, plan.archive, {PARCELS: area}, project / paths.PARCEL_CLIPS / name
        )
