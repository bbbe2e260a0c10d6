"""Keeping MLflow's own notes out of ours."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def only_mlflows_errors() -> Iterator[None]:
    """For this thread alone, since the user may be calling MLflow in another."""
    ours = threading.get_ident()

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.thread != ours or record.levelno >= logging.ERROR

    with ExitStack() as filters:
        for handler in logging.getLogger("mlflow").handlers:
            handler.addFilter(is_wanted)
            filters.callback(handler.removeFilter, is_wanted)
        yield
