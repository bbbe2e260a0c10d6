"""Registered satellite models applied to parcels: the `score_parcels` stage."""

from aerotrait.imagery.sentinel.pins import read_clips
from aerotrait.maps.mapping import announce, drafting
from aerotrait.maps.parcels import map_parcels
from aerotrait.report.map_pictures import write_pictures
from aerotrait.satellite.clipping import PARCELS
from aerotrait.settings import paths
from aerotrait.settings.plans import SceneMapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.resolved import left_off


def score_parcels(project: ProjectFolder, name: str) -> None:
    plan = SceneMapPlan.read(project, name)
    with drafting(project, name) as (models, resolved, draft):
        clips = read_clips(project / paths.PARCEL_CLIPS / name, PARCELS)
        found = map_parcels(plan, models, left_off(resolved), clips, draft)
        found.write(draft)
        write_pictures(found, draft)
    announce(found, project / paths.MAPS / name)
