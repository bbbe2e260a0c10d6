"""A job on its way to a worker, and what the worker does with it."""

import importlib.metadata
import io
import logging
import pickle
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

from aerotrait.core.digests import package_digest
from aerotrait.core.errors import AerotraitError, listing

on_worker: ContextVar[bool] = ContextVar("on_worker", default=False)
"""Whether this thread is running a job for a scheduler, or for another process."""

# Arrays and functions from this size travel once, however many jobs use them.
_SHARED_FROM_BYTES = 1 << 18
# Results are cached under the caller's versions of these, so a worker's must be the same.
_LIBRARIES = (
    *("numpy", "scipy", "pandas", "rasterio", "shapely", "scikit-learn", "imbalanced-learn"),
    *("skops", "lightgbm", "xgboost", "xgboost-cpu"),
)


class Reply(NamedTuple):
    """What comes back from a job. Its error is returned, to tell it from the cluster's own."""

    result: Any
    error: Exception | None
    notes: list[tuple[str, int, str]]
    """The logger, level and text of what the job had to tell the user."""

    def told(self) -> Any:
        """The result, as if the job had run here."""
        for name, level, text in self.notes:
            logging.getLogger(name).log(level, text)
        if self.error is not None:
            raise self.error
        return self.result


class Sender:
    """Submits the jobs of one function.

    What they share is the result of a task of its own. Scattered data would die with its worker.
    """

    def __init__(self, client: Any, function: Callable[[Any], Any]) -> None:
        self._client = client
        self._arrays: dict[int, tuple[Any, Any]] = {}
        self._function, self._function_arrays = self._packed(function)
        if len(self._function) >= _SHARED_FROM_BYTES:
            self._function = client.submit(bytes, self._function, pure=False)

    def submit(self, job: Any) -> Any:
        """A future of the job's `Reply`."""
        packed, arrays = self._packed(job)
        arrays |= self._function_arrays
        return self._client.submit(run_job, software(), self._function, packed, arrays, pure=False)

    def _packed(self, thing: Any) -> tuple[bytes, dict[int, Any]]:
        """The pickle without its large arrays, and a future of each of those."""
        import cloudpickle
        import numpy as np

        used, share = {}, self._share

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                large = type(part) is np.ndarray and part.nbytes >= _SHARED_FROM_BYTES
                if not large or part.dtype.hasobject:
                    return None
                used[id(part)] = share(part)
                return id(part)

        Pickler(stream := io.BytesIO()).dump(thing)
        return stream.getvalue(), used

    def _share(self, array: Any) -> Any:
        if id(array) not in self._arrays:
            future = self._client.submit(pickle.loads, pickle.dumps(array), pure=False)
            self._arrays[id(array)] = array, future  # holding the array keeps its id its own
        return self._arrays[id(array)][1]


class _Listener(logging.Handler):
    """Keeps the notes of the thread that made it."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self.notes: list[tuple[str, int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.notes.append((record.name, record.levelno, record.getMessage()))


def run_job(expected: dict[str, str], function: bytes, job: bytes, arrays: dict[int, Any]) -> Reply:
    """What a worker runs."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return arrays[key]

    def unpacked() -> Any:
        _require_same(expected)
        work, given = (Unpickler(io.BytesIO(part)).load() for part in (function, job))
        return work(given)

    return reply_to(unpacked)


def reply_to(work: Callable[[], Any]) -> Reply:
    """Work on one core, keeping the notes and any error for the process that asked."""
    token, logger = on_worker.set(True), logging.getLogger("aerotrait")
    logger.addHandler(listener := _Listener())
    try:
        return Reply(work(), None, listener.notes)
    except Exception as error:
        if not isinstance(error, AerotraitError):
            error.add_note(f"On the worker {socket.gethostname()}:\n{traceback.format_exc()}")
        return Reply(None, error, listener.notes)
    finally:
        logger.removeHandler(listener)
        on_worker.reset(token)


@cache
def software() -> dict[str, str]:
    """The versions that decide a job's result."""
    found = {"aerotrait": package_digest()[:8], "Python": "{}.{}".format(*sys.version_info)}
    for name in _LIBRARIES:
        for library in importlib.metadata.distributions(name=name):
            found.setdefault(name.removesuffix("-cpu"), library.version)
    return found


def _require_same(expected: dict[str, str]) -> None:
    own = software()
    if other := [
        f"{name} {own.get(name, 'missing')} in place of {version}"
        for name, version in expected.items()
        if own.get(name) != version
    ]:
        raise AerotraitError(
            f"The worker on {socket.gethostname()} has {listing(other)}, so its results could "
            "differ. Install the same versions there, and start the workers again."
        )
