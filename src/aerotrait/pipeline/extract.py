"""The `extract` stage: a flight's features for every plot."""

import logging
from functools import partial
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import about
from aerotrait.core.files import replacing, write_json
from aerotrait.core.tables import write_parquet
from aerotrait.datasets.flight_features import feature_columns, plots_under, write_textures
from aerotrait.datasets.flight_review import write_review
from aerotrait.features.extract import mosaic_features
from aerotrait.features.mosaics import Mosaics
from aerotrait.settings import paths
from aerotrait.settings.plans import FlightPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


def extract_flight(project: ProjectFolder, name: str) -> None:
    plan = FlightPlan.read(project, name)
    with about(f"Flight {name}"), replacing(project / paths.FLIGHT_REVIEWS / name) as review:
        review.mkdir()
        table = (_of_table if plan.of_table else _of_mosaics)(project, plan, review)
        labels = plan.labels and plan.labels | {"trial_plots": len(table)}
        write_parquet(
            table.copy().reset_index().assign(**labels),
            project / paths.FEATURES / f"{name}.parquet",
        )
    log.info("%s: %d features for %d plots.", name, len(feature_columns(table)), len(table))


def _of_table(project: ProjectFolder, plan: FlightPlan, review: Path) -> pd.DataFrame:
    # Only tables need the records, which are slow to import.
    from aerotrait.datasets.table_flights import table_flight
    from aerotrait.datasets.trial import load_trial

    assert plan.of_table and plan.layers.table
    trial, date = plan.of_table
    found = table_flight(
        load_trial(project, TrialPlan.read(project, trial)), plan.layers.table, date
    )
    for line in found.lines():
        log.info("%s: %s", plan.name, line)
    write_json(found.review(), review / "review.json")
    return found.features


def _of_mosaics(project: ProjectFolder, plan: FlightPlan, review: Path) -> pd.DataFrame:
    plots = plots_under(plan.plots, plan.layers).set_index("plot_id").geometry
    mosaics = Mosaics(plots, plan.layers, plan.recipe)
    skipped = partial(log.warning, "%s gives no %s for the varieties' curves. %s", plan.name)
    table = mosaic_features(mosaics, plan.families, project.cache, plan.extra_families, skipped)
    write_review(mosaics, table, review)
    if plan.texture_rasters:
        write_textures(plots, plan.layers, plan.recipe, review)
    return table
