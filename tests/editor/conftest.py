import pytest
from editor.benches import make_project
from report.conftest import browser  # noqa: F401


@pytest.fixture
def folder(tmp_path):
    return make_project(tmp_path / "a [trial]")
