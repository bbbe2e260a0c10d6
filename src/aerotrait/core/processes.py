"""Running the programs that are installed beside aerotrait, such as DVC and MLflow."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil


@contextmanager
def running(
    module: Sequence[str], variables: Mapping[str, str], **options: Any
) -> Iterator[subprocess.Popen[str]]:
    """`python -m` of a module and its arguments. On leaving, it ends with all that it started."""
    # They look their own commands and ours up on the PATH, which a notebook's may not have.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    command, env = [sys.executable, "-m", *module], {**os.environ, "PATH": path, **variables}
    with subprocess.Popen(
        command, env=env, encoding="utf-8", errors="replace", **options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                _stop(process.pid)


def _stop(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
