"""Giving the versions and runs of earlier releases what today's have. Each is done once."""

import math
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Metric, Run, RunTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from aerotrait.core.digests import dvc_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.tracking import descriptions
from aerotrait.tracking.card import CODE, CONTENT, Card, Lineage, read_card
from aerotrait.tracking.descriptions import NOTE_TAG
from aerotrait.tracking.entries import PARENT_TAG
from aerotrait.tracking.origin import STATES_TAG, Origin, now_ms
from aerotrait.tracking.registry import PORTABLE_TAG, Registered
from aerotrait.tracking.runs import experiment_of, kept_results, later_note, samples_dataset
from aerotrait.tracking.store import KIND_TAGS, Store


def upgrade(model: Registered) -> None:
    for number, version in model.versions().items():
        if "digest" in version.tags and PORTABLE_TAG not in version.tags:
            # On a team's database, a version's files may lie on another machine.
            with suppress(OSError, MlflowException, AerotraitError), model.files(number) as folder:
                _upgrade_version(model, version, folder)


def _upgrade_version(model: Registered, version: ModelVersion, folder: Path) -> None:
    from aerotrait.tracking.packaged import rewrap  # it imports the estimators

    card, client, origin = read_card(folder / CONTENT), model.client, Origin.read(folder / CONTENT)
    number = int(version.version)
    tags = {k: v for k, v in origin.git_tags(card.commit).items() if k not in version.tags}
    if isinstance(card, Card) and STATES_TAG not in version.tags and not (folder / CODE).exists():
        # These are the bytes that `train` wrote, by which dvc.lock knew them.
        tags[STATES_TAG] = dvc_digest(folder)
    model.tag_version(number, tags)
    model.describe(card)
    if not version.description:
        client.update_model_version(model.name, str(number), descriptions.of_version(card, origin))
    _upgrade_runs(model.store, card, client.get_run(str(version.run_id)))
    with TemporaryDirectory() as scratch:
        rewrap(folder, Path(scratch))
        # MLmodel comes last, since it names the others.
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == "MLmodel"):
            model.store.artifacts(str(version.run_id)).log_artifact(str(file), "model")
    model.tag_version(number, {PORTABLE_TAG: "true"})


def _upgrade_runs(store: Store, card: Card | Lineage, run: Run) -> None:
    client, run_id, experiment = store.client, run.info.run_id, run.info.experiment_id
    if run.info.lifecycle_stage != "active" or (run.inputs and run.inputs.dataset_inputs):
        return
    if isinstance(card, Lineage):
        note = descriptions.of_adaptation(card, Origin())
        own = {key: value for key, value in run.data.metrics.items() if "parent_" not in key}
        _rename(store, run_id, own, "adapted")
    else:
        experiment_of(store, card)
        for key, value in KIND_TAGS.items():
            client.set_experiment_tag(experiment, key, value)
        kept = Path(store.local_files(run_id) or kept_results(store, card) or store.project.cache)
        note = later_note(card, Origin(), run_id, kept)
        query = f"tags.digest = '{card.digest}' AND tags.level = 'candidate'"
        for child in store.runs([experiment], query):
            scheme = child.data.params.get("validation")
            if PARENT_TAG in child.data.tags and scheme not in (card.metrics.validation, "nested"):
                _rename(store, child.info.run_id, child.data.metrics, str(scheme))
        client.log_inputs(run_id, [samples_dataset(card)])
    client.log_batch(run_id, tags=[RunTag(NOTE_TAG, run.data.tags.get(NOTE_TAG) or note)])


def _rename(store: Store, run_id: str, metrics: dict[str, float], prefix: str) -> None:
    """MLflow cannot delete a metric. NaN as its latest value sorts last, and the history stays."""
    own = {k: v for k, v in metrics.items() if not (k.startswith(f"{prefix}_") or math.isnan(v))}
    moved = [Metric(f"{prefix}_{key}"[:250], value, now_ms(), 0) for key, value in own.items()]
    store.client.log_batch(run_id, moved + [Metric(key, math.nan, now_ms(), 0) for key in own])
