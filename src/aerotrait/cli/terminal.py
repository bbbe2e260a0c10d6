"""Messages, progress bars and errors, as a terminal shows them."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.core.libraries import set_up_libraries
from aerotrait.core.progress import LOGGED_EVERY_S, show_progress
from aerotrait.core.redaction import without_secrets
from aerotrait.pipeline.running.events import is_watched, tell

_REDRAWN_EVERY_S = 0.2


class Commands(click.Group):
    """Runs a command with its notes and progress on show, and its error as one message."""

    def invoke(self, ctx: click.Context) -> Any:
        _watch()
        _collect_less()
        set_up_libraries()
        with explained():
            return super().invoke(ctx)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except AerotraitError as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        raise click.ClickException(_file_problem(error)) from None


def verb(name: str) -> Any:
    """A public function. Its imports make no garbage, so they are never searched for any."""
    gc.disable()
    try:
        return getattr(aerotrait, name)
    finally:
        gc.freeze()
        gc.enable()


class _Notes(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if is_watched():
            tell("note", record.levelno, record.getMessage())
            return
        from tqdm import tqdm

        # Each of a map's models finds the same faults in its flights.
        if record.levelno >= logging.WARNING:
            if record.getMessage() in self.warned:
                return
            self.warned.add(record.getMessage())
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _watch() -> None:
    logger = logging.getLogger("aerotrait")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [_Notes()], False
    show_progress(_bar if sys.stderr.isatty() and not is_watched() else _counted)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows pipe cannot hold every character
    # Being told to stop then removes drafts and ends servers, as Ctrl+C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _collect_less() -> None:
    """Searching the libraries' own objects for garbage is a third of a short command's time."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def _counted(items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
    """Progress without a bar: told to `run`, or now and then as a line of the log."""
    watched, last, told = is_watched(), time.monotonic(), False
    try:
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() - last > (_REDRAWN_EVERY_S if watched else LOGGED_EVERY_S):
                how_far = f"{done:,} of {total:,}" if total else f"{done:,}"
                if watched:
                    tell("progress", label, how_far)
                else:
                    click.echo(f"{label}: {how_far}", err=True)
                last, told = time.monotonic(), True
    finally:
        if watched and told:
            tell("progress", label, None)


def _bar(items: Iterable[Any], label: str, total: int | None) -> Iterable[Any]:
    from tqdm import tqdm

    class Bar(tqdm):
        # tqdm's watcher would be one more thread for each bar, holding on to a heap of its own.
        monitor_interval = 0

        def refresh(self, *args: Any, **options: Any) -> Any:
            # A note redraws even a bar that is not due yet, and tqdm would then never erase it.
            self.delay = 0
            return super().refresh(*args, **options)

    pace = {"mininterval": _REDRAWN_EVERY_S, "miniters": 1}
    form = "{desc}: {percentage:3.0f}% |{bar:20}| {n_fmt}/{total_fmt}, {remaining} left"
    bar: Iterable[Any] = Bar(items, label, total, None, delay=1, bar_format=total and form, **pace)
    return bar


def _file_problem(error: OSError) -> str:
    remedies = {
        errno.ENOSPC: "Free some space, then run the command again. Earlier results are intact.",
        errno.EACCES: "Close any program that has it open, and check its permissions.",
    }
    named = error.errno and error.filename
    cause = os.strerror(error.errno or 0) if named else without_secrets(str(error))
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{cause}. {remedies.get(error.errno or 0, 'Check the path and the disk.')}"
