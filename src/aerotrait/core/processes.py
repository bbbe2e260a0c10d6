"""Running the programs that are installed beside aerotrait, such as DVC and MLflow."""

import os
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psutil


@contextmanager
def running(
    module: Sequence[str], variables: Mapping[str, str], flags: Sequence[str] = (), **options: Any
) -> Iterator[subprocess.Popen[str]]:
    """`python -m` of a module and its arguments. On leaving, it ends with all that it started."""
    # They look their own commands and ours up on the PATH, which a notebook's may not have.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    command = [sys.executable, *flags, "-m", *module]
    env = {**os.environ, "PATH": path, **variables}
    with subprocess.Popen(
        command, env=env, encoding="utf-8", errors="replace", **options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                _terminate(_family(process.pid))


def stop_gently(process: subprocess.Popen[str], patience_s: float) -> None:
    """Give it time to end what it started, before that is done for it."""
    family = _family(process.pid) if process.poll() is None else []
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(patience_s)
    process.kill()
    _terminate(family)


@cache
def end_with(parent: int) -> None:
    """From now on, terminate this process once another has gone. A killed one ends no child."""

    def watch() -> None:
        while psutil.pid_exists(parent):
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    if parent != os.getpid():
        threading.Thread(target=watch, daemon=True).start()


def _family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]
    return []


def _terminate(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
