"""Logging an experiment: one parent run, and under it a run per candidate and validation."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow.entities import Metric, Param

from aerotrait.core.progress import track
from aerotrait.core.tables import csv_text
from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking.card import Card, Lineage
from aerotrait.tracking.store import Store

if TYPE_CHECKING:
    from aerotrait.modelling.experiment import Run

_PARENT = "mlflow.parentRunId"
_MAX_PARAM_LENGTH = 6000


def log_experiment(store: Store, card: Card, runs: "list[Run]", outputs: Path) -> None:
    """Log a finished search, with the files in `outputs` attached to its parent run."""
    experiment = store.experiment_id(card.name)
    with _parent_run(store, card) as parent:
        store.client.log_artifacts(parent, str(outputs))
        for run in track(runs, f"Logging {card.name}", len(runs)):
            tags = {**_tags(card), _PARENT: parent, "level": "candidate"}
            if run.failure:
                tags["failure"] = run.failure
            ending = "FAILED" if run.failure else "FINISHED"
            with _run(store, experiment, run.name, tags, ending) as run_id:
                _log_values(store, run_id, run.params, run.metrics)
                _log_tables(store, run_id, run)


def log_analysis(
    store: Store,
    name: str,
    metrics: Mapping[str, float],
    files: list[Path],
    commit: str,
    simulated: bool,
) -> None:
    """Log a variety analysis. Its experiment has a name that none in params.yaml can have."""
    tags = {"level": "analysis", "git_commit": commit, "simulated": str(simulated).lower()}
    title = f"{name} (simulated)" if simulated else name
    with _run(store, store.experiment_id("variety analyses"), title, tags) as run_id:
        _log_values(store, run_id, {}, metrics)
        for file in files:
            store.client.log_artifact(run_id, str(file))


def run_of_model(store: Store, card: Card | Lineage) -> str:
    """The parent run that trained a model, or a new one where that was logged to another store."""
    if isinstance(card, Lineage):
        return _run_of_adaptation(store, card)
    if found := _finished(store, store.experiment_id(card.name), card.digest, "experiment"):
        return found
    with _parent_run(store, card) as run_id:
        return run_id


def _run_of_adaptation(store: Store, own: Lineage) -> str:
    """It lies under the run that trained its parent."""
    experiment = store.experiment_id(ModelReference.parse(own.parent).name)
    if found := _finished(store, experiment, own.digest, "adaptation"):
        return found
    tags = {**_tags(own), "level": "adaptation"}
    if parent := _finished(store, experiment, own.parent_digest, "experiment"):
        tags[_PARENT] = parent
    params = {"parent": own.parent, "trial": own.trial, "n_records": own.n_records}
    params |= {"flights": list(own.flights), "inputs": own.inputs}
    *_, last = own.flights.values()
    scores = last["after"] | {f"parent_{key}": value for key, value in last["before"].items()}
    name = f"{own.name} (simulated)" if own.simulated else own.name
    with _run(store, experiment, name, tags) as run_id:
        _log_values(store, run_id, params, scores)
        return run_id


def _finished(store: Store, experiment: str, digest: str, level: str) -> str | None:
    query = f"tags.digest = '{digest}' AND tags.level = '{level}' AND status = 'FINISHED'"
    found = store.client.search_runs([experiment], query, max_results=1)
    return str(found[0].info.run_id) if found else None


def close_abandoned_runs(store: Store, name: str) -> None:
    """Mark as killed the runs that a killed process left running.

    Logging holds the store's lock, so none of a project's own can really be running. On a shared
    server a colleague's may be, and only those older than an hour are closed.
    """
    query = "status = 'RUNNING' AND tags.digest LIKE '%'"
    if store.artifact_root is None:
        query += f" AND attributes.start_time < {int((time.time() - 3600) * 1000)}"
    for run in store.client.search_runs([store.experiment_id(name)], query):
        store.client.set_terminated(run.info.run_id, "KILLED")


@contextmanager
def _parent_run(store: Store, card: Card) -> Iterator[str]:
    metrics = card.metrics
    params = {
        "trait": card.trait_name,
        "seed": card.seed,
        **card.search.model_dump(mode="json", exclude_none=True),
        **{f"winner_{key}": value for key, value in metrics["winner"].items()},
        "validation": f"nested {metrics.validation}",
        "n_plots": metrics.n_plots,
    }
    scores = dict(metrics.nested)
    for part in ("baseline", "new_varieties"):
        scores |= {f"{part}_{key}": value for key, value in metrics.get(part, {}).items()}
    for trial, own in (metrics.new_trials or {}).items():
        scores |= {f"new_trial_{trial}_{key}": own.get(key) for key in ("r", "bias", "coverage")}
    name = f"{card.name} (simulated)" if card.simulated else card.name
    tags = {**_tags(card), "level": "experiment"}
    with _run(store, store.experiment_id(card.name), name, tags) as run_id:
        _log_values(store, run_id, params, scores)
        yield run_id


@contextmanager
def _run(
    store: Store, experiment: str, name: str, tags: dict[str, str], ending: str = "FINISHED"
) -> Iterator[str]:
    run_id = store.client.create_run(experiment, tags=tags, run_name=name).info.run_id
    status = "FAILED"
    try:
        yield run_id
        status = ending
    finally:
        store.client.set_terminated(run_id, status)


def _tags(card: Card | Lineage) -> dict[str, str]:
    return {
        **card.tags(),
        "mlflow.source.git.commit": card.commit,
        "mlflow.source.name": "aerotrait",
    }


def _log_values(
    store: Store, run_id: str, params: Mapping[str, Any], metrics: Mapping[str, Any]
) -> None:
    now = int(time.time() * 1000)
    store.client.log_batch(
        run_id,
        metrics=[Metric(_key(k), float(v), now, 0) for k, v in metrics.items() if _is_number(v)],
        params=[Param(_key(k), str(v)[:_MAX_PARAM_LENGTH]) for k, v in params.items()],
    )


def _log_tables(store: Store, run_id: str, run: "Run") -> None:
    if run.predictions is not None:
        store.client.log_text(run_id, csv_text(run.predictions), "predictions.csv")
    if run.trials is not None:
        now = int(time.time() * 1000)
        steps = enumerate(run.trials["score"])
        scores = [Metric("trial_score", float(s), now, step) for step, s in steps if _is_number(s)]
        store.client.log_batch(run_id, metrics=scores)
        store.client.log_text(run_id, csv_text(run.trials), "trials.csv")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _key(name: str) -> str:
    """Class names end up in metric names, where MLflow allows few characters."""
    return re.sub(r"[^\w -]", "_", name)[:250]
