"""The `extract` stage: a flight's features for every plot."""

import logging

from aerotrait.core.errors import AerotraitError, about
from aerotrait.core.files import replacing
from aerotrait.core.tables import write_parquet
from aerotrait.datasets.flight_features import feature_columns, plots_under, write_textures
from aerotrait.datasets.flight_review import write_review
from aerotrait.features.extract import mosaic_features
from aerotrait.features.mosaics import Mosaics
from aerotrait.settings import paths
from aerotrait.settings.plans import FlightPlan
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


def extract_flight(project: ProjectFolder, name: str) -> None:
    plan = FlightPlan.read(project, name)
    plots = plots_under(plan.plots, plan.layers).set_index("plot_id").geometry
    scene = Mosaics(plots, plan.layers, plan.recipe)
    with about(f"Flight {name}"), replacing(project / paths.FLIGHT_REVIEWS / name) as review:
        table, families = mosaic_features(scene, plan.families, project.cache), plan.families
        for extra in plan.extra_families:
            try:
                table = mosaic_features(scene, [*families, extra], project.cache)
                families = [*families, extra]
            except AerotraitError as error:
                log.warning("%s gives no %s for the varieties' curves. %s", name, extra, error)
        review.mkdir()
        write_review(scene, table, review)
        if plan.texture_rasters:
            write_textures(plots, plan.layers, plan.recipe, review)
        write_parquet(table.reset_index(), project / paths.FEATURES / f"{name}.parquet")
    log.info("%s: %d features for %d plots.", name, len(feature_columns(table)), len(table))
