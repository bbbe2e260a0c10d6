"""The one executor for parallel work: this machine's cores, or a Dask cluster's."""

import gc
import importlib
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import joblib
import psutil

from aerotrait.core.cluster.jobs import Reply, on_worker, reply_to
from aerotrait.core.cluster.scheduler import map_on_cluster, scheduler_address, worker_threads
from aerotrait.core.errors import AerotraitError
from aerotrait.core.processes import end_with
from aerotrait.core.progress import track

Job = TypeVar("Job")
Result = TypeVar("Result")

# A further process takes a second or two to import the libraries, and this much memory at most.
_WORTH_STARTING_S = 6.0
_BYTES_A_PROCESS = 1 << 30
_thread = threading.local()
"""One of our threads has `cores`: its share, for the jobs that it starts itself."""
_started = threading.Event()
"""Whether other processes are at hand, so that even a little work is worth sharing."""


def cores() -> int:
    """How many of this machine's cores to use: all, unless AEROTRAIT_CORES says otherwise."""
    if on_worker.get():
        return 1  # the scheduler gives the other cores jobs of their own
    setting = os.environ.get("AEROTRAIT_CORES")
    if setting is None:
        return int(joblib.cpu_count())
    if not setting.isdecimal() or int(setting) < 1:
        raise AerotraitError(f'AEROTRAIT_CORES is "{setting}". Set it to a whole number from 1.')
    return int(setting)


def jobs_at_once() -> int:
    """How many portable jobs run side by side. Use it to decide how finely to split work."""
    address = _cluster()
    return (address and worker_threads(address)) or cores()


def parallel_map(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    label: str,
    *,
    threads: bool = False,
    portable: bool = False,
) -> Iterator[Result]:
    """Yield `function(job)` for each job, in order, working on all cores and showing progress.

    Use `threads` where the work releases the interpreter lock, as GDAL and large NumPy calls do.
    Otherwise the work must be `portable`: picklable, with absolute paths, and with no effect but
    its result. Portable work goes to the cluster in AEROTRAIT_SCHEDULER, if there is one.
    """
    if jobs and (portable or not threads) and (address := _cluster()):
        return track(map_on_cluster(address, function, jobs), label, len(jobs))
    workers = getattr(_thread, "cores", cores()) if len(jobs) > 1 else 1
    if threads and workers > 1:
        return track(_in_threads(function, jobs, workers), label, len(jobs))
    parallel = joblib.Parallel(n_jobs=workers, return_as="generator")
    return track(parallel(joblib.delayed(function)(job) for job in jobs), label, len(jobs))


def _in_threads(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[Result]:
    # glibc keeps a heap for each thread and hands it on when the thread ends. joblib's pool has
    # idle threads that take those heaps over, so that each call would fill new ones.
    share = partial(setattr, _thread, "cores", max(1, workers // len(jobs)))
    with ThreadPoolExecutor(workers, initializer=share) as pool:
        yield from pool.map(function, jobs)


def outer_map(
    function: Callable[[Job], Result], jobs: Sequence[Job], label: str
) -> Iterator[Result]:
    """The same for portable jobs that call `parallel_map` themselves.

    Here they take turns, which bounds the memory. A cluster gets them whole if there are enough
    to occupy it, and otherwise gets their inner jobs.
    """
    if _cluster() and len(jobs) >= jobs_at_once():
        return parallel_map(function, jobs, label)
    return track(map(function, jobs), label, len(jobs))


def start_processes(modules: Sequence[str]) -> None:
    """Let the processes for later jobs start and import these now, while this one works on."""

    def start() -> None:
        with suppress(Exception):  # the first real job meets it again
            list(_in_processes(_import, [modules] * workers, workers))

    if not _started.is_set() and (workers := _processes()) > 1:
        _started.set()
        threading.Thread(target=start, daemon=True).start()


def _import(modules: Sequence[str]) -> None:
    gc.disable()  # imports make no garbage, and what they make need never be searched for any
    try:
        list(map(importlib.import_module, modules))
        gc.freeze()
    finally:
        gc.enable()


def _processes() -> int:
    room = psutil.virtual_memory().available // _BYTES_A_PROCESS
    return 1 if _cluster() else int(min(cores(), room))


def side_by_side(
    function: Callable[[Job], Result], jobs: Sequence[Job], portable: bool = False
) -> Iterator[Result]:
    """The same for small jobs, which may write files: each gets one of this machine's cores.

    They take turns in this process as long as the rest is too little to start others for, and
    with a cluster, which gets their inner jobs. It gets `portable` ones whole.
    """
    if portable and len(jobs) > 1 and (address := _cluster()):
        yield from map_on_cluster(address, function, jobs)
        return
    left, workers, is_worth = deque(jobs), _processes(), _started.is_set()
    while left:
        if is_worth and min(workers, len(left)) > 1:
            yield from _in_processes(function, list(left), workers)
            return
        started = time.monotonic()
        yield function(left.popleft())
        is_worth = len(left) * (time.monotonic() - started) > _WORTH_STARTING_S


def _in_processes(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[Result]:
    level = logging.getLogger("aerotrait").getEffectiveLevel()
    caller = os.getpid(), Path.cwd(), level
    tasks = (joblib.delayed(_as_caller)(partial(function, job), *caller) for job in jobs)
    try:
        for reply in joblib.Parallel(n_jobs=workers, return_as="generator")(tasks):
            yield reply.told()
    except BrokenExecutor:
        raise AerotraitError(
            "A process was killed at its work, perhaps for lack of memory. What was finished is "
            "kept. Run again, if need be with AEROTRAIT_CORES=1."
        ) from None


def _as_caller(work: Callable[[], object], pid: int, folder: Path, level: int) -> Reply:
    """joblib keeps its processes, so they may have started elsewhere, and would outlive it."""
    end_with(pid)
    logger = logging.getLogger("aerotrait")
    before = logger.level
    logger.setLevel(level)
    try:
        with chdir(folder):
            return reply_to(work)
    finally:
        logger.setLevel(before)


def _cluster() -> str | None:
    # A job that waited for further jobs could block every worker.
    return None if on_worker.get() else scheduler_address()
