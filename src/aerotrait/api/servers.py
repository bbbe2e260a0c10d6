"""The MLflow UI and model server, on this machine only."""

import logging
import socket
from pathlib import Path

from aerotrait.core.errors import AerotraitError
from aerotrait.core.processes import running
from aerotrait.pipeline.registering.revisions import refresh
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking import front
from aerotrait.tracking.location import registry_location
from aerotrait.tracking.mirror import refill_all
from aerotrait.tracking.resolving import NAME_A_VERSION, resolve
from aerotrait.tracking.store import open_store

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


def ui(port: int = 5000, *, project: Path | str = ".") -> None:
    """Serve the MLflow UI on this machine, until interrupted.

    Use it to compare the project's runs and to browse its registry.

    Parameters
    ----------
    port : int
        The page is at http://127.0.0.1:PORT.
    project : path
        The project's folder; the working folder by default.

    Examples
    --------
    >>> aerotrait.ui(project="nursery")
    """
    home = ProjectFolder.at(project)
    home.require()
    if registry_location(home).uri.startswith(("http://", "https://")):
        raise AerotraitError("The runs are on the server in MLFLOW_TRACKING_URI. Open it directly.")
    _require_free(port)
    with open_store(home) as store:
        refresh(store)
    page = f"http://{LOOPBACK}:{port}/#/experiments"
    log.info("The MLflow UI is at %s. Stop it with Ctrl+C.", page)
    # `mlflow ui` would take 16 processes and 3 GB, with its workers and job runners.
    settings = {
        "MLFLOW_TRACKING_URI": registry_location(home).uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    place = ["--host", LOOPBACK, "--port", str(port), "--log-level", "warning"]
    _run_mlflow(["uvicorn", "--factory", f"{front.__name__}:app", *place], settings)


def serve(model: str, port: int = 5001, *, project: Path | str = ".") -> None:
    """Serve a registered model on this machine, until interrupted.

    Use it to let another program POST rows of features to /invocations.

    Parameters
    ----------
    model : str
        NAME for its champion, NAME@alias or NAME/3.
    port : int
        The server is at http://127.0.0.1:PORT.
    project : path
        The project's folder; the working folder by default.

    Examples
    --------
    >>> aerotrait.serve("spad", project="nursery")
    """
    home = ProjectFolder.at(project)
    home.require()
    _require_free(port)
    with open_store(home) as store:
        refill_all(store)
        (entry,) = resolve(store, [model])
    if entry.version is None:
        raise AerotraitError(f"{model} cannot be served: {entry.reason} {NAME_A_VERSION}")
    source = f"models:/{entry.name}/{entry.version}"
    log.info("Serving %s at http://%s:%d/invocations. Stop it with Ctrl+C.", source, LOOPBACK, port)
    place = ["--host", LOOPBACK, "--port", str(port)]
    _run_mlflow(
        ["mlflow", "models", "serve", "--model-uri", source, "--env-manager", "local", *place],
        {"MLFLOW_TRACKING_URI": registry_location(home).uri},
    )


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise AerotraitError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        ) from None


def _run_mlflow(module: list[str], settings: dict[str, str]) -> None:
    with running(module, settings) as server:
        if server.wait() > 0:
            raise AerotraitError("MLflow's server stopped with the error above.")
