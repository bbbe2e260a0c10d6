"""One run in MLflow, written in as few calls as its client allows."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param

from aerotrait.tracking.origin import UNCOMMITTED, Origin, Source
from aerotrait.tracking.store import Store

PARENT_TAG = "mlflow.parentRunId"
_MAX_PARAM_LENGTH = 6000
# As long as MLflow's own. A longer one pushes a run's other datasets off its page.
_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class Entry:
    name: str
    tags: Mapping[str, str]
    started_ms: int
    ended_ms: int
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, Any] = field(default_factory=dict)
    """A list is a series, by step from 1. What is no finite number is left out."""
    data: Sequence[DatasetInput] = ()
    failed: bool = False


@contextmanager
def logged(store: Store, experiment: str, entry: Entry) -> Iterator[str]:
    """The ID of a new run. It counts as running until the block has added its files."""
    client, status = store.client, "FAILED"
    run_id = client.create_run(experiment, entry.started_ms, {**entry.tags}, entry.name).info.run_id
    try:
        params = [Param(_key(k), str(v)[:_MAX_PARAM_LENGTH]) for k, v in entry.params.items()]
        client.log_batch(run_id, list(_metrics(entry)), params)
        if entry.data:
            client.log_inputs(run_id, list(entry.data))
        yield run_id
        status = "FAILED" if entry.failed else "FINISHED"
    finally:
        client.set_terminated(run_id, status, entry.ended_ms)


def source_tags(origin: Origin, commit: str) -> dict[str, str]:
    """Ours, and those that MLflow shows as a run's source."""
    tags = origin.git_tags(commit) | {"mlflow.source.name": "aerotrait"}
    if commit != UNCOMMITTED:
        tags["mlflow.source.git.commit"] = commit
        if origin.changes is not None:
            tags["mlflow.source.git.dirty"] = str(bool(origin.changes)).lower()
    return tags


def dataset(name: str, digest: str, path: str, context: str, **profile: Any) -> DatasetInput:
    kind = "s3" if path.startswith("s3://") else "local"
    source, about = json.dumps({"uri": path}), json.dumps({"digest": digest, **profile})
    own = Dataset(name[:500], digest[:_DIGEST_LENGTH], kind, source, profile=about)
    return DatasetInput(own, [InputTag("mlflow.data.context", context)])


def source_dataset(source: Source) -> DatasetInput:
    path = next(iter(source.files), "")
    files = dict(list(source.files.items())[:100])
    return dataset(source.name, source.digest, path, source.kind, files=files)


def _metrics(entry: Entry) -> Iterator[Metric]:
    for name, given in entry.metrics.items():
        for step, value in enumerate(given, 1) if isinstance(given, list) else [(0, given)]:
            if isinstance(value, int | float) and math.isfinite(value):
                yield Metric(_key(name), float(value), entry.ended_ms, step)


def _key(name: str) -> str:
    """Class names end up in metric names, where MLflow allows few characters."""
    return re.sub(r"[^\w -]", "_", name)[:250]
