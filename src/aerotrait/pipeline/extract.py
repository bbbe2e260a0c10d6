"""The `extract` stage: a flight's features for every plot."""

import logging
from functools import partial

from aerotrait.core.errors import about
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
    mosaics = Mosaics(plots, plan.layers, plan.recipe)
    skipped = partial(log.warning, "%s gives no %s for the varieties' curves. %s", name)
    with about(f"Flight {name}"), replacing(project / paths.FLIGHT_REVIEWS / name) as review:
        table = mosaic_features(mosaics, plan.families, project.cache, plan.extra_families, skipped)
        review.mkdir()
        write_review(mosaics, table, review)
        if plan.texture_rasters:
            write_textures(plots, plan.layers, plan.recipe, review)
        write_parquet(table.reset_index(), project / paths.FEATURES / f"{name}.parquet")
    log.info("%s: %d features for %d plots.", name, len(feature_columns(table)), len(table))
