import logging

import pytest

from aerotrait.core.progress import show_progress


@pytest.fixture(autouse=True)
def _one_core_and_no_terminal(monkeypatch):
    """Commands that run in this process set up its logging; other tests expect it untouched."""
    monkeypatch.setenv("AEROTRAIT_CORES", "1")
    yield
    logger = logging.getLogger("aerotrait")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)
    show_progress(None)
