"""Keeping notes that nobody needs, such as MLflow's own, out of ours."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


def only_mlflows_errors() -> AbstractContextManager[None]:
    return unsaid("mlflow", lambda record: record.levelno < logging.ERROR)


@contextmanager
def unsaid(logger: str, is_unwanted: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    """For this thread alone, since the user may be calling the same library in another."""
    ours = threading.get_ident()

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.thread != ours or not is_unwanted(record)

    with ExitStack() as filters:
        for handler in logging.getLogger(logger).handlers:
            handler.addFilter(is_wanted)
            filters.callback(handler.removeFilter, is_wanted)
        yield
