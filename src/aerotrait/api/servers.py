"""The MLflow UI and model server, on this machine only."""

import contextlib
import logging
import os
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.location import registry_location
from aerotrait.tracking.mirror import refill_all
from aerotrait.tracking.resolving import NAME_A_VERSION, resolve
from aerotrait.tracking.store import open_store

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


def ui(port: int = 5000, *, project: Path | str = ".") -> None:
    """Serve the project's runs and registry until interrupted."""
    home = ProjectFolder.at(project)
    home.require()
    if registry_location(home).uri.startswith(("http://", "https://")):
        raise AerotraitError("The runs are on the server in MLFLOW_TRACKING_URI. Open it directly.")
    _require_free(port)
    with open_store(home) as store:
        refill_all(store)
    page = f"http://{LOOPBACK}:{port}/#/experiments?workflowType=machine_learning"
    log.info("The MLflow UI is at %s. Stop it with Ctrl+C.", page)
    # With its default workers and job runners, the UI takes 16 processes and 3 GB.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": registry_location(home).uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    _run_mlflow(["ui", "--workers", "1", "--host", LOOPBACK, "--port", str(port)], settings)


def serve(model: str, port: int = 5001, *, project: Path | str = ".") -> None:
    """Serve NAME, NAME@alias or NAME/3 until interrupted: POST rows of features to /invocations."""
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
    # MLflow looks its server up on the PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    place = ["--host", LOOPBACK, "--port", str(port)]
    _run_mlflow(
        ["models", "serve", "--model-uri", source, "--env-manager", "local", *place],
        {"MLFLOW_TRACKING_URI": registry_location(home).uri, "PATH": path},
    )


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise AerotraitError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        ) from None


def _run_mlflow(arguments: list[str], settings: dict[str, str]) -> None:
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *arguments], env=os.environ | settings
    )
    try:
        if server.wait() > 0:
            raise AerotraitError("MLflow's server stopped with the error above.")
    finally:
        _stop(server.pid)
        server.wait()


def _stop(pid: int) -> None:
    """End a server together with the workers that it started."""
    with contextlib.suppress(psutil.NoSuchProcess):
        family = [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
