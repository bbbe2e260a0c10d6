"""The `extract` stage: the features of every plot, for each flight that has changed.

A flight is stored as soon as it is done, and then gets a receipt, so a stage that fails or is
killed keeps the flights that it finished.
"""

import errno
import logging
import shutil
import traceback
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from aerotrait.core.digests import input_digest, member_files
from aerotrait.core.errors import AerotraitError, about, raise_all
from aerotrait.core.files import read_json, replacing, write_json
from aerotrait.core.parallel import side_by_side
from aerotrait.core.progress import track
from aerotrait.core.remote import ObjectPath
from aerotrait.core.tables import write_parquet
from aerotrait.datasets.flight_features import (
    feature_columns,
    plots_under,
    shared_plots,
    write_textures,
)
from aerotrait.datasets.flight_review import write_review
from aerotrait.features.extract import mosaic_features
from aerotrait.features.mosaics import Mosaics
from aerotrait.imagery.opening import keeping_small_files
from aerotrait.settings import paths
from aerotrait.settings.plans import FlightPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)

# Beside the features, so that they travel with them. Readers of Parquet skip a name with "_".
_RECEIPTS = paths.FEATURES / "_receipts"
# A larger flight occupies all the cores by itself, and taking turns bounds the memory.
_SMALL_BYTES = 200_000_000


def extract(project: ProjectFolder, *flights: str) -> None:
    """A dvc.yaml that has a stage for each flight names it."""
    if flights:
        plans = [FlightPlan.read(project, name) for name in flights]
    else:
        plans = FlightPlan.read_all(project)
        _clear_all_but(project, {plan.name for plan in plans})
    due = [plan for plan in plans if not _is_current(project, plan)]
    small, work = {plan.name: plan for plan in due if _is_small(plan)}, partial(_attempt, project)
    large = (plan for plan in due if plan.name not in small)
    outcomes = chain(side_by_side(work, list(small.values())), map(work, large))
    errors = [error for error in track(outcomes, "Flights", len(due)) if error]
    for unforeseen in (error for error in errors if not isinstance(error, AerotraitError)):
        raise unforeseen
    raise_all(list(map(str, errors)))


def _results(project: ProjectFolder, name: str) -> tuple[Path, Path]:
    return project / paths.FEATURES / f"{name}.parquet", project / paths.FLIGHT_REVIEWS / name


def _receipt(project: ProjectFolder, plan: FlightPlan) -> list[str]:
    """The digests of a flight's results, and of the plan in hand: its file may be a later one's."""
    results = (input_digest(file, project.cache) for file in _results(project, plan.name))
    return [project.digest(plan), *results]


def _is_current(project: ProjectFolder, plan: FlightPlan) -> bool:
    with suppress(FileNotFoundError, ValueError, AerotraitError):  # something is missing or spoilt
        return bool(read_json(project / _RECEIPTS / f"{plan.name}.json") == _receipt(project, plan))
    return False


def _clear_all_but(project: ProjectFolder, names: set[str]) -> None:
    """Remove what was made for flights that params.yaml no longer has."""
    for receipt in (project / _RECEIPTS).glob("*.json"):
        if receipt.stem not in names:
            features, review = _results(project, receipt.stem)
            shutil.rmtree(review, ignore_errors=True)
            features.unlink(missing_ok=True)
            receipt.unlink()
    for folder in (_RECEIPTS, paths.FLIGHT_REVIEWS):
        (project / folder).mkdir(parents=True, exist_ok=True)
        if not names:
            (project / folder / ".keep").touch()  # DVC warns of an empty output


def _is_small(plan: FlightPlan) -> bool:
    inputs = plan.layers.input_files()
    if any(isinstance(path, ObjectPath) or not path.exists() for path in inputs):
        return False
    return sum(f.stat().st_size for path in inputs for f in member_files(path)) < _SMALL_BYTES


def _attempt(project: ProjectFolder, plan: FlightPlan) -> Exception | None:
    """Its error is returned, so that one bad flight does not stop the others."""
    try:
        _extract_flight(project, plan)
    except AerotraitError as error:
        return error
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        error.add_note(f"In flight {plan.name}:\n{traceback.format_exc()}")
        return error.with_traceback(None)
    return None


def _extract_flight(project: ProjectFolder, plan: FlightPlan) -> None:
    name = plan.name
    features, folder = _results(project, name)
    with about(f"Flight {name}"), replacing(folder) as review:
        review.mkdir()
        table = (_of_table if plan.of_table else _of_mosaics)(project, plan, review)
        labels = plan.labels and plan.labels | {"trial_plots": len(table)}
        write_parquet(table.copy().reset_index().assign(**labels), features)
    write_json(_receipt(project, plan), project / _RECEIPTS / f"{name}.json")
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


@keeping_small_files()
def _of_mosaics(project: ProjectFolder, plan: FlightPlan, review: Path) -> pd.DataFrame:
    plots = plots_under(plan.plots, plan.layers, shared_plots).set_index("plot_id").geometry
    mosaics = Mosaics(plots, plan.layers, plan.recipe)
    skipped = partial(log.warning, "%s gives no %s for the varieties' curves. %s", plan.name)
    table = mosaic_features(mosaics, plan.families, project.cache, plan.extra_families, skipped)
    write_review(mosaics, table, review, asked="cover" in plan.families)
    if plan.texture_rasters:
        write_textures(plots, plan.layers, plan.recipe, review)
    return table
