"""Runs the fits that a search asks for: each only once, on all cores, and kept for next time."""

import importlib.metadata
import inspect
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from aerotrait.core.cluster.jobs import on_worker
from aerotrait.core.digests import array_digest, digest_of, input_digest, users_code_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.core.formats import MODEL_FORMAT
from aerotrait.core.parallel import jobs_at_once, parallel_map
from aerotrait.modelling.method import METHOD
from aerotrait.modelling.model.fitted import Fitted
from aerotrait.modelling.search.catalogue import is_ours
from aerotrait.modelling.search.fit_cache import Store
from aerotrait.modelling.search.fitting import Dataset, Job, Outcome, run_job
from aerotrait.modelling.search.selectors import Ranking, RankingJob, run_ranking
from aerotrait.modelling.search.setups import Setup

# Enough to share the cost of preparing a training set, and few enough that a kill loses little.
_SERIES_PER_JOB = 8
# No job is so large that the other workers could run out of jobs meanwhile.
_SPARE_JOBS_PER_WORKER = 3
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "imbalanced-learn", "skops")


@dataclass(frozen=True, eq=False)
class Fit:
    """A request: this estimator, on these rows (a mask) and columns (positions)."""

    train: np.ndarray
    columns: np.ndarray
    resampler: str
    setup: Setup
    keep: bool = False


class Fitter:
    """Answers requests from memory, then from the store, and fits what is left."""

    def __init__(self, data: Dataset, cache_dir: Path | None = None) -> None:
        self.data = data
        self._store = Store(cache_dir and cache_dir / "fits" / f"{array_digest(data.y)}.sqlite")
        self._column_hashes = np.array([array_digest(column) for column in data.X.T], dtype="S32")
        self._known: dict[str, Outcome] = {}
        self._rankings: dict[str, np.ndarray | str] = {}
        self._table_keys: dict[bytes, str] = {}
        versions = [importlib.metadata.version(name) for name in _LIBRARIES]
        settings = data.n_classes, data.seed, data.bound_features
        self._context = digest_of(METHOD, MODEL_FORMAT, versions, array_digest(data.y), settings)

    def close(self) -> None:
        self._store.close()

    def run(self, fits: Sequence[Fit], label: str) -> list[Outcome]:
        """The outcome of each request, in order."""
        keys = [self._key(fit, fit.setup.changed()) for fit in fits]
        wanted: dict[str, Fit] = {}
        for key, fit in zip(keys, fits, strict=True):
            if not self._recall(key, fit.keep) and (fit.keep or key not in wanted):
                wanted[key] = fit
        batches = list(self._batches(wanted))
        jobs = [self._job([[wanted[key] for key in series] for series in b]) for b in batches]
        versions = {fit.setup.path: _version(fit.setup.path) for fit in wanted.values()}
        work = partial(_run_alike, versions)
        for outcomes, batch in zip(_mapped(work, jobs, label), batches, strict=True):
            done = dict(zip((key for series in batch for key in series), outcomes, strict=True))
            self._known |= done
            self._store.put(_entries(done))
        return [self._known[key] for key in keys]

    def rank(self, rankings: Sequence[Ranking]) -> list[np.ndarray | str]:
        """For each request, the positions of its columns from best to worst, or why it failed."""
        keys = [
            digest_of(self._table_key(r.train, r.columns), r.method, r.measure, r.depth, r.fewest)
            for r in rankings
        ]
        wanted = {}
        for key, ranking in zip(keys, rankings, strict=True):
            if key not in self._rankings and (stored := self._store.get(key)):
                self._rankings[key] = np.frombuffer(stored, dtype=np.int64)
            if key not in self._rankings:
                wanted[key] = RankingJob(self.data, ranking)
        results = _mapped(run_ranking, list(wanted.values()), "Ranking features")
        for order, key in zip(results, wanted, strict=True):
            self._rankings[key] = order
            if not isinstance(order, str):
                self._store.put([(key, order.astype(np.int64).tobytes())])
        orders = [self._rankings[key] for key in keys]
        return [
            o if isinstance(o, str) else r.columns[o] for o, r in zip(orders, rankings, strict=True)
        ]

    def _table_key(self, train: np.ndarray, columns: np.ndarray) -> str:
        """Columns count by content, so groups and selectors that agree share their fits."""
        name = array_digest(np.packbits(train), columns).encode()
        if name not in self._table_keys:
            content = self._column_hashes[columns], self.data.categorical[columns]
            self._table_keys[name] = self._context + array_digest(train, *content)
        return self._table_keys[name]

    def _key(self, fit: Fit, setup: Setup) -> str:
        estimator = _version(setup.path), setup.settings, setup.scale_target
        return digest_of(self._table_key(fit.train, fit.columns), fit.resampler, repr(estimator))

    def _recall(self, key: str, keep: bool) -> bool:
        known = self._known.get(key)
        if known and (known.failure or known.model or not keep):
            return True
        outputs = self._store.get(key)
        model = self._store.get(f"{key}.model") if keep else None
        if outputs is None or (keep and model is None):
            return False
        fitted = Fitted.from_bytes(model) if model else None
        self._known[key] = Outcome(np.frombuffer(outputs).reshape(len(self.data.y), -1), fitted)
        return True

    def _batches(self, wanted: dict[str, Fit]) -> Iterator[list[list[str]]]:
        """The keys, arranged in jobs and their series, with the widest tables first."""
        tables: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for key, fit in sorted(wanted.items(), key=lambda item: -len(item[1].columns)):
            series = f"kept {key}" if fit.keep else self._key(fit, fit.setup.series)
            tables[self._table_key(fit.train, fit.columns), fit.resampler][series].append(key)
        left = sum(map(len, tables.values()))
        parts = 1 + _SPARE_JOBS_PER_WORKER * (jobs_at_once() - 1) if left else 1
        for table in tables.values():
            every = list(table.values())
            while every:
                # Jobs shrink towards the end, so that the workers finish together.
                size = min(_SERIES_PER_JOB, len(every), max(left // parts, 1))
                yield every[:size]
                every, left = every[size:], left - size

    def _job(self, batch: list[list[Fit]]) -> Job:
        first = batch[0][0]
        series = [[(fit.setup, fit.keep) for fit in each] for each in batch]
        return Job(self.data, first.train, first.columns, first.resampler, series)


def _run_alike(versions: dict[str, str], job: Job) -> list[Outcome]:
    """A cluster's worker may lack a user's estimator, or still hold it as it was before an edit."""
    for path, version in versions.items() if on_worker.get() else ():
        if _version(path) != version:
            raise AerotraitError(
                f"A worker lacks {path}, or has another version of it. Install it on every "
                "worker, and start them again."
            )
    return run_job(job)


def _mapped(function: Any, jobs: list[Any], label: str) -> Iterable[Any]:
    return parallel_map(function, jobs, label) if jobs else []


def _entries(done: dict[str, Outcome]) -> Iterator[tuple[str, bytes]]:
    # Failures are not stored: their cause, such as a lack of memory, may be gone next time.
    for key, outcome in done.items():
        if outcome.outputs is not None:
            yield key, outcome.outputs.tobytes()
        if outcome.model is not None:
            yield f"{key}.model", outcome.model.to_bytes()


@cache
def _version(path: str) -> str:
    """An estimator, with its package's version and the digest of its code: it may be the user's."""
    if is_ours(path):
        return path.rpartition(".")[2]  # METHOD stands for our code, wherever it lies
    with suppress(Exception):  # The fit itself reports an estimator that cannot be imported.
        source = Path(inspect.getfile(pkgutil.resolve_name(path)))
        package = sys.modules[path.partition(".")[0]]
        code = users_code_digest(package.__name__) or input_digest(source)
        return f"{path} {getattr(package, '__version__', '')} {code}"
    return path
