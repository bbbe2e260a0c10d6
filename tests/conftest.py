import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    # The tests run side by side, and a library's idle threads would spin on the others' cores.
    OPENBLAS_NUM_THREADS="1",
)
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("AEROTRAIT_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set AEROTRAIT_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def wheat(real_data):
    return real_data / "wheat-trial"


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A small project after all its stages. Tests only read it."""
    from projects import finish, small_project  # it imports MLflow

    return finish(small_project(tmp_path_factory.mktemp("finished")))


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished project, to change."""
    return shutil.copytree(finished, tmp_path / "a copy")


@pytest.fixture(scope="session")
def selected(tmp_path_factory):
    """40 lines in three replicates, with half of the plots measured."""
    from projects import editing, finish, small_project

    folder = small_project(tmp_path_factory.mktemp("varieties"))
    with editing(folder) as params:
        params["simulate"]["soybean-traits"] |= {"ranges": 12, "replicates": 3, "measured": 60}
        params["trials"]["simulated"]["plots"]["tags"] = {"variety": "line", "rep": "rep"}
        params["traits"]["height"]["better"] = "lower"
        del params["experiments"]["height"], params["maps"]["march"]["models"]
        params["selections"] = {"best": {"checks": "l001", "keep": 5, "measure_next": 6}}
    return finish(folder)
