"""The runs of trainings, adaptations and variety analyses."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from mlflow.entities import DatasetInput

from aerotrait.core.tables import read_output
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.settings import paths
from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking import descriptions, views
from aerotrait.tracking.candidates import log_candidates, ranked_candidates, tuning_views
from aerotrait.tracking.card import CONTENT, Card, Lineage
from aerotrait.tracking.descriptions import NOTE_TAG
from aerotrait.tracking.entries import (
    PARENT_TAG,
    Entry,
    dataset,
    logged,
    source_dataset,
    source_tags,
)
from aerotrait.tracking.origin import Origin
from aerotrait.tracking.resolved import copy_of_model, copy_of_results
from aerotrait.tracking.store import Store
from aerotrait.tracking.views import METRIC_TAG

if TYPE_CHECKING:
    from aerotrait.modelling.experiment import Result

ANALYSES = "variety analyses"
"""A name that no experiment in params.yaml can have."""
COMPARISON = "comparison.csv"


def log_experiment(
    store: Store, card: Card, origin: Origin, result: "Result", outputs: Path | None
) -> None:
    """Log a finished search, with the files in `outputs` attached to its parent run."""
    candidates = ranked_candidates(card, result.runs)
    experiment, entry = experiment_of(store, card), _training(card, origin)
    own_views = views.candidates(card.metrics.main_metric) | tuning_views(card, candidates)
    with logged(store, experiment, entry) as parent:
        if outputs:
            store.attach(parent, outputs)
        shared = card.tags() | source_tags(origin, card.commit) | {PARENT_TAG: parent}
        common = replace(entry, tags=shared, data=entry.data[:1])
        ids = log_candidates(store, experiment, card, candidates, common)
        for key, value in own_views.items():
            store.client.set_experiment_tag(experiment, key, value)
        addresses = {name: f"#/experiments/{experiment}/runs/{own}" for name, own in ids.items()}
        table = descriptions.candidate_table(card, result.comparison, addresses)
        links = views.links(experiment, own_views)
        note = descriptions.of_training(card, origin, parent if outputs else None, table, links)
        store.client.set_tag(parent, NOTE_TAG, note)


def log_analysis(
    store: Store,
    name: str,
    metrics: Mapping[str, float],
    files: list[Path],
    origin: Origin,
    tags: Mapping[str, str],
) -> None:
    """Log a variety analysis. The `tags` have its `git_commit`, and whether it is `simulated`."""
    tags = {**tags, **source_tags(origin, tags["git_commit"]), "level": "analysis"}
    tags = {**tags, NOTE_TAG: descriptions.of_analysis(name)}
    title = _title(name, tags["simulated"] == "true")
    data = list(map(source_dataset, origin.sources))
    entry = Entry(title, tags, origin.started_ms, origin.ended_ms, {}, metrics, data)
    with logged(store, store.experiment_id(ANALYSES, descriptions.ANALYSES), entry) as run_id:
        for file in files:
            store.client.log_artifact(run_id, str(file))


def experiment_of(store: Store, card: Card) -> str:
    """A model's experiment, with its description and its view of the candidates."""
    experiment, metric = store.experiment_id(card.name), card.metrics.main_metric
    if (present := store.client.get_experiment(experiment).tags).get(METRIC_TAG) != metric:
        view = views.candidates(metric)
        note = descriptions.of_experiment(card, views.links(experiment, view))
        for key, value in {NOTE_TAG: present.get(NOTE_TAG) or note, **view}.items():
            store.client.set_experiment_tag(experiment, key, value)
        store.client.set_experiment_tag(experiment, METRIC_TAG, metric)
    return experiment


def run_of_model(store: Store, card: Card | Lineage, model: Path | None = None) -> str:
    """The run that made a model, or a new one where that was logged to another store.

    `model` is its folder, if that is not yet in the registry's copy.
    """
    content = (model or copy_of_model(store.project, card.name, card.digest)) / CONTENT
    if isinstance(card, Lineage):
        return _run_of_adaptation(store, card, Origin.read(content))
    experiment = experiment_of(store, card)
    if found := _finished(store, experiment, card.digest, "experiment"):
        return found
    origin = Origin.read(content)
    with logged(store, experiment, _training(card, origin)) as run_id:
        results = kept_results(store, card)
        if results:
            store.attach(run_id, results)
        store.client.set_tag(run_id, NOTE_TAG, later_note(card, origin, run_id, results))
        return run_id


def kept_results(store: Store, card: Card) -> Path | None:
    """The project's own figures of a training: all its outputs if it is the latest."""
    outputs = store.project / paths.EXPERIMENTS / card.name
    with suppress(OSError, ValueError):
        if Metrics.read(outputs) == card.metrics:
            return outputs
    copy = copy_of_results(store.project, card.name, card.digest)
    return copy if copy.is_dir() else None


def later_note(card: Card, origin: Origin, run_id: str, results: Path | None) -> str:
    """The description of a training that is known by its files alone."""
    table, has_figure = "", results and (results / descriptions.FIGURE).exists()
    if results and (results / COMPARISON).exists():
        comparison: pd.DataFrame = read_output(results / COMPARISON, ["candidate", "validation"])
        table = descriptions.candidate_table(card, comparison, {})
    return descriptions.of_training(card, origin, run_id if has_figure else None, table, {})


def samples_dataset(card: Card) -> DatasetInput:
    place = (paths.SAMPLES / card.name).as_posix()
    size = {"num_rows": card.metrics.n_samples, "plots": card.metrics.n_plots}
    return dataset(f"{card.name} samples", card.data_digest, place, "training", **size)


def _run_of_adaptation(store: Store, own: Lineage, origin: Origin) -> str:
    """It lies under the run that trained its parent."""
    experiment = store.experiment_id(ModelReference.parse(own.parent).name)
    if found := _finished(store, experiment, own.digest, "adaptation"):
        return found
    tags = own.tags() | source_tags(origin, own.commit) | {"level": "adaptation"}
    tags[NOTE_TAG] = descriptions.of_adaptation(own, origin)
    if parent := _finished(store, experiment, own.parent_digest, "experiment"):
        tags[PARENT_TAG] = parent
    params = {"parent": own.parent, "trial": own.trial, "n_records": own.n_records}
    params |= {"flights": list(own.flights), "inputs": own.inputs}
    *_, last = own.flights.values()
    # They are of other plots than the candidates', so they must not sort among those.
    scores = _prefixed("adapted", last["after"]) | _prefixed("parent", last["before"])
    place = (paths.VALIDATED / own.trial).as_posix()
    data = [dataset(f"{own.name} records", own.data_digest, place, "training", plots=own.n_records)]
    data += map(source_dataset, origin.sources)
    times = origin.started_ms, origin.ended_ms
    entry = Entry(_title(own.name, own.simulated), tags, *times, params, scores, data)
    with logged(store, experiment, entry) as run_id:
        return run_id


def _finished(store: Store, experiment: str, digest: str, level: str) -> str | None:
    query = f"tags.digest = '{digest}' AND tags.level = '{level}' AND status = 'FINISHED'"
    found = store.client.search_runs([experiment], query, max_results=1)
    return str(found[0].info.run_id) if found else None


def close_abandoned_runs(store: Store, name: str) -> None:
    """Mark as killed the runs that a killed process left running.

    Logging holds the store's lock, so none of a project's own can really be running. On a shared
    server a colleague's may be, and only those older than an hour are closed. A longer training
    that is being logged just then still ends as finished.
    """
    query = "status = 'RUNNING' AND tags.digest LIKE '%'"
    if store.artifact_root is None:
        query += f" AND attributes.start_time < {int((time.time() - 3600) * 1000)}"
    for run in store.client.search_runs([store.experiment_id(name)], query):
        store.client.set_terminated(run.info.run_id, "KILLED")


def _training(card: Card, origin: Origin) -> Entry:
    metrics = card.metrics
    params = {
        "trait": card.trait_name,
        "seed": card.seed,
        **card.search.model_dump(mode="json", exclude_none=True),
        **_retained(metrics),
        "validation": f"nested {metrics.validation}",
        "n_plots": metrics.n_plots,
    }
    scores = dict(metrics.nested)
    for part in ("baseline", "new_varieties"):
        scores |= _prefixed(part, metrics.get(part, {}))
    for trial, own in (metrics.new_trials or {}).items():
        scores |= {f"new_trial_{trial}_{key}": own.get(key) for key in ("r", "bias", "coverage")}
    tags = card.tags() | source_tags(origin, card.commit) | {"level": "experiment"}
    data = [] if origin.is_table else [samples_dataset(card)]
    data += map(source_dataset, origin.sources)
    times = origin.started_ms, origin.ended_ms
    return Entry(_title(card.name, card.simulated), tags, *times, params, scores, data)


def _retained(metrics: Metrics) -> dict[str, Any]:
    """Only a model of one candidate has a winner."""
    params = {"model": metrics["winner"]["name"], "members": ", ".join(metrics.members)}
    return params | (_prefixed("winner", metrics["winner"]) if len(metrics.members) == 1 else {})


def _prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{key}": value for key, value in values.items()}


def _title(name: str, simulated: bool) -> str:
    return f"{name} (simulated)" if simulated else name
