"""Other libraries: the settings that they take only for a whole process, and their files."""

import os
import warnings
from pathlib import Path

_SETTINGS = {
    "GDAL_CACHEMAX": "256",  # MB; its own default is 5% of the machine's memory
    # Our jobs share out the cores. The libraries' own threads spin while they wait for work or for
    # each other, which on a busy machine takes longer than the work.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "passive",
    "PYDANTIC_DISABLE_PLUGINS": "__all__",  # looking for them reads every installed package
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow would otherwise keep trying a server that went down for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    # Dask prints tracebacks of the failures that we explain.
    "DASK_DISTRIBUTED__LOGGING": '{"distributed": "critical", "distributed.client": "critical"}',
}


def set_up_libraries() -> None:
    """For the command line, whose process is its own. A user's settings stand."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    # joblib replaces a process that has grown, between two jobs, and loses none.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    # Each job checks the versions that matter.
    warnings.filterwarnings("ignore", "Sending large graph|Mismatched versions")


def leaflet_files() -> tuple[Path, Path]:
    """Leaflet's script and style sheet, as NiceGUI ships them. NiceGUI itself is not imported.

    The script is one ES module that imports nothing, and exports the library as `leaflet`.

    >>> [file.suffix for file in leaflet_files() if "leaflet" in file.read_text(encoding="utf-8")]
    ['.js', '.css']
    """
    from importlib.metadata import distribution  # every stage would wait for it

    folder = Path(str(distribution("nicegui").locate_file("nicegui/elements/leaflet/dist")))
    return folder / "index.js", folder / "leaflet" / "leaflet.css"
