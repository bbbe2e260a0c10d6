"""Where a project's runs and registry are kept."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from aerotrait.settings.project import ProjectFolder

DATABASE = "mlflow.db"
ARTIFACTS = "mlruns"
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Location:
    root: Path
    server: str | None = None
    """Without one, the store is the mlflow.db in `root`."""

    @property
    def uri(self) -> str:
        return self.server or _SQLITE + quote((self.root / DATABASE).as_posix(), safe="/: ")


def runs_location(project: ProjectFolder) -> Location:
    """The project's own store. `dvc exp run --temp` works in a copy, and names the real folder."""
    is_stage = project == ProjectFolder() and "DVC_ROOT" in os.environ
    root = Path(os.environ["DVC_ROOT"] if is_stage else project.root).resolve()
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    # `mlflow run` names the project's mlflow.db explicitly.
    path = Path(unquote(uri.removeprefix(_SQLITE)))
    is_own = not uri or (uri.startswith(_SQLITE) and path.resolve() == root / DATABASE)
    return Location(root, None if is_own else uri)


def registry_location(project: ProjectFolder) -> Location:
    """The same, except that a DVC experiment in a copy has a registry of its own.

    It fills from the copy's models/, and reaches the project's when `dvc exp apply` brings those.
    """
    runs, here = runs_location(project), project.root.resolve()
    in_copy = "DVC_EXP_BASELINE_REV" in os.environ and here != runs.root
    return Location(here) if in_copy else runs
