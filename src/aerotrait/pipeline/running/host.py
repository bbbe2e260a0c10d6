"""One process for all the stages of a run, so that the libraries are imported once.

DVC starts `aerotrait stage` as always, and that hands its work over and waits. Where it cannot, it
does the work itself, so no result depends on there being a host.
"""

import gc
import importlib
import json
import os
import re
import secrets
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from pathlib import Path

from aerotrait.core.processes import end_with
from aerotrait.pipeline.running.events import RUN

# DVC and the shell set these on the way to a stage.
_INCIDENTAL = re.compile(r"DVC_.*|PATH|(OLD)?PWD|SHLVL|PROMPT|COLUMNS|LINES|[_=].*")
# Every run needs these, and DVC takes as long to start.
_EARLY = ("pandas", "mlflow")


@contextmanager
def meeting_place() -> Iterator[dict[str, str]]:
    """The variable that names a socket in a private folder, or a pipe, and the key to it."""
    with tempfile.TemporaryDirectory(prefix="aerotrait", ignore_cleanup_errors=True) as folder:
        pipe = rf"\\.\pipe\{Path(folder).name}"
        address = pipe if sys.platform == "win32" else str(Path(folder, "stages"))
        yield {RUN: json.dumps([address, secrets.token_hex(16), os.getpid()])}


def hand_over(words: Sequence[str]) -> int | None:
    """The exit code of a stage that the host ran, or None if it is left to the caller."""
    address, key, _ = json.loads(os.environ[RUN])
    try:
        host = Client(address, authkey=key.encode())
    except (OSError, EOFError):
        return None
    with host, suppress(OSError, EOFError):
        host.send_bytes(json.dumps([words, _place(), dict(os.environ)]).encode())
        code: int | None = json.loads(host.recv_bytes())
        return code
    return 1  # the host was stopped


def host_stages(run: Callable[[Sequence[str]], int]) -> None:
    """Run each stage that is handed over, until told to stop."""
    (address, key, parent), own = json.loads(os.environ[RUN]), dict(os.environ)
    _stop_with(parent)
    try:
        listener = Listener(address, authkey=key.encode())
    except OSError:  # such as a temporary folder whose path is too long for a socket
        return
    with listener:
        gc.disable()
        for library in _EARLY:
            importlib.import_module(library)
        gc.freeze()
        gc.enable()
        while True:
            with suppress(OSError, EOFError, AuthenticationError), listener.accept() as caller:
                words, place, variables = json.loads(caller.recv_bytes())
                # A user's dvc.yaml may give one stage a folder or a setting of its own.
                other = (name for name, value in variables.items() if own.get(name) != value)
                alike = place == _place() and all(map(_INCIDENTAL.fullmatch, other))
                os.environ.update({n: v for n, v in variables.items() if n.startswith("DVC_")})
                caller.send_bytes(json.dumps(run(words) if alike else None).encode())
            gc.collect()
            gc.freeze()  # what outlives a stage is the libraries, which are slow to search


def _place() -> list[str]:
    return [str(Path.cwd()), __file__]


def _stop_with(parent: int) -> None:
    """Stop at the first signal and tidy up undisturbed, also when `run` itself was killed."""
    signals = (signal.SIGINT, signal.SIGTERM)

    def stop(number: int, _frame: object) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for each in signals:
        signal.signal(each, stop)
    end_with(parent)
