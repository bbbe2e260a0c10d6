"""Sending jobs to a dask.distributed scheduler. Use it through `parallel.parallel_map`."""

import atexit
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import without_secrets

log = logging.getLogger(__name__)

SCHEDULER = "AEROTRAIT_SCHEDULER"
_CONNECT_S = 5
_POLL_S = 3.0
# Long enough for a cluster that starts its workers on demand.
_WITHOUT_WORKERS_S = 600.0
# Results are taken in order, so workers need jobs in hand while a slow one is awaited.
_AHEAD_PER_THREAD, _LEAST_AHEAD = 8, 32

_clients: dict[str, Any] = {}
_connecting = threading.Lock()


def scheduler_address() -> str | None:
    return os.environ.get(SCHEDULER, "").strip() or None


def worker_threads(address: str) -> int:
    """How many jobs the cluster runs at once."""
    client = _client(address)
    with _explained(address):
        return int(sum(client.nthreads().values()))


def map_on_cluster(
    address: str, function: Callable[[Any], Any], jobs: Sequence[Any]
) -> Iterator[Any]:
    """Yield each job's result, in order. The scheduler repeats the jobs of a worker that dies."""
    from aerotrait.core.cluster.jobs import Sender

    ahead = max(_LEAST_AHEAD, _AHEAD_PER_THREAD * worker_threads(address))
    pending: deque[Any] = deque()
    try:
        with _explained(address):
            sender = Sender(_client(address), function)
        for job in jobs:
            with _explained(address):
                pending.append(sender.submit(job))
            if len(pending) >= ahead:
                yield _result(address, pending.popleft())
        while pending:
            yield _result(address, pending.popleft())
    finally:
        for future in pending:
            future.release()


def _result(address: str, future: Any) -> Any:
    staffed_at, warned = time.monotonic(), False
    with _explained(address):
        while True:
            with suppress(TimeoutError):
                reply = future.result(timeout=_POLL_S)
                break
            if future.client.nthreads():
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > _WITHOUT_WORKERS_S:
                raise _failure(address, "has no workers", "Start some with `dask worker`")
            elif not warned:
                log.warning("%s has no workers. Waiting for some.", _named(address))
                warned = True
    return reply.told()


@contextmanager
def _explained(address: str) -> Iterator[None]:
    """Explain the cluster's own failures. Those of a job come back as its result."""
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker:
        cause = "lost every worker that took one of the jobs"
        raise _failure(address, cause, "See the workers' logs, and give them more memory") from None
    except (OSError, CancelledError, ClosedClientError):
        raise _failure(address, "stopped answering", "Start it again") from None
    except (ImportError, RuntimeError) as error:
        cause = f"cannot run aerotrait ({str(error).strip().splitlines()[0]})"
        remedy = "Install this version on the scheduler and every worker"
        raise _failure(address, cause, remedy) from None


def _client(address: str) -> Any:
    with _connecting:
        if address not in _clients or _clients[address].status != "running":
            _clients[address] = _connect(address)
        return _clients[address]


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise AerotraitError(
            f"{SCHEDULER} is set, which needs aerotrait's extra `cluster`. In aerotrait's folder, "
            f'run `pip install ".[cluster]"`, or unset {SCHEDULER}.'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = f"cannot be reached ({str(error).splitlines()[0]})"
        raise _failure(address, cause, "Check the address, as in tcp://HOST:8786") from None
    atexit.register(_close, client)
    return client


def _close(client: Any) -> None:
    with suppress(OSError, CancelledError):
        client.close(timeout=1)


def _named(address: str) -> str:
    return f"The Dask scheduler at {without_secrets(address)}"


def _failure(address: str, cause: str, remedy: str) -> AerotraitError:
    return AerotraitError(
        f"{_named(address)} {without_secrets(cause)}. {remedy}, or unset {SCHEDULER} to work on "
        "this machine. Finished fits are kept."
    )
