import logging
import shutil

import pytest
from projects import finish, small_project

from aerotrait.project.progress import show_progress


@pytest.fixture(autouse=True)
def _one_core_and_no_terminal(monkeypatch):
    """Commands that run in this process set up its logging; other tests expect it untouched."""
    monkeypatch.setenv("AEROTRAIT_CORES", "1")
    yield
    logger = logging.getLogger("aerotrait")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)
    show_progress(None)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A small project after all its stages. Tests only read it."""
    return finish(small_project(tmp_path_factory.mktemp("finished")))


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished project, to change."""
    return shutil.copytree(finished, tmp_path / "a copy")
