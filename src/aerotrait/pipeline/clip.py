"""The stages that choose Sentinel-2 scenes, and clip them to trials or to parcels."""

import pandas as pd

from aerotrait.core.errors import about
from aerotrait.field.plots.layer import read_plots
from aerotrait.imagery.sentinel.pins import Area
from aerotrait.satellite.clipping import PARCELS, in_degrees, trial_areas, update_scenes
from aerotrait.settings import paths
from aerotrait.settings.plans import ClipPlan, ParcelClipPlan
from aerotrait.settings.project import ProjectFolder


def clip_trials(project: ProjectFolder, name: str) -> None:
    """Clip every scene that a record or a flight of an experiment may be matched to."""
    plan = ClipPlan.read(project, name)
    with about(f"Scenes {name}"):
        update_scenes(
            project,
            name,
            plan.archive,
            trial_areas(project, plan.wanted),
            project / paths.TRIAL_CLIPS / name,
        )


def clip_parcels(project: ProjectFolder, name: str) -> None:
    plan = ParcelClipPlan.read(project, name)
    with about(f"Map {name}"):
        shapes = in_degrees(read_plots(plan.parcels).geometry, plan.parcels.file)
        area = Area(shapes, set(pd.date_range(*plan.between).date))
        update_scenes(
            project, name, plan.archive, {PARCELS: area}, project / paths.PARCEL_CLIPS / name
        )
