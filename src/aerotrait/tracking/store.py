"""The MLflow store of a project: mlflow.db and mlruns/, or wherever MLFLOW_TRACKING_URI points."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import requests
import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import NullPool

from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import without_secrets
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.descriptions import NOTE_TAG
from aerotrait.tracking.location import ARTIFACTS, DATABASE, Location, registry_location
from aerotrait.tracking.quiet import only_mlflows_errors

KIND_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_ROOT_TAG = "aerotrait.artifact_root"
_CONNECT_S, _ANSWER_S = 5, 30
_DATABASES = ("postgresql", "mysql")
# MLflow keeps absolute addresses in these columns.
_ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
    ("experiment_tags", "value"),
)


@dataclass(frozen=True)
class Store:
    project: ProjectFolder
    client: MlflowClient
    artifact_root: str | None
    """Where a project's own store keeps files. A server decides that for itself."""

    def experiment_id(self, name: str, description: str = "") -> str:
        """The MLflow experiment of that name, made or brought back from the bin if need be."""
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            tags = KIND_TAGS | ({NOTE_TAG: description} if description else {})
            if self.artifact_root is None:
                return str(self.client.create_experiment(name, tags=tags))
            tags[_ROOT_TAG] = self.artifact_root
            return str(self.client.create_experiment(name, f"{self.artifact_root}/{name}", tags))
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        if description and not experiment.tags.get(NOTE_TAG):
            self.client.set_experiment_tag(experiment.experiment_id, NOTE_TAG, description)
        return str(experiment.experiment_id)

    def runs(self, experiments: list[str], query: str, most: int = 50_000) -> list[Run]:
        """The latest first."""
        return list(self.client.search_runs(experiments, query, max_results=most))

    def artifacts(self, run_id: str) -> ArtifactRepository:
        """Of an earlier run. The client goes by its ID alone, which a project's copies share."""
        uri = self.client.get_run(run_id).info.artifact_uri
        return get_artifact_repository(uri, tracking_uri=self.client.tracking_uri)

    def local_files(self, run_id: str) -> Path | None:
        """The folder of a run's artifacts, in a project's own store."""
        uri = self.client.get_run(run_id).info.artifact_uri if self.artifact_root else ""
        return local_path(uri)

    def attach(self, run_id: str, folder: Path, under: str = "", only: Sequence[str] = ()) -> None:
        """Give a run a folder's files, or `only` those with some suffixes.

        A project's own store takes no more room for them.
        """
        home = self.local_files(run_id)
        for file in folder.rglob("*"):
            if file.is_file() and (file.suffix in only or not only):
                place = under / file.parent.relative_to(folder)
                if home:
                    _link(file, home / place / file.name)
                else:
                    self.client.log_artifact(run_id, str(file), "/".join(place.parts) or None)


def local_path(uri: str) -> Path | None:
    address = urlparse(uri)
    host = f"//{address.netloc}" if address.netloc else ""
    return Path(url2pathname(host + address.path)) if address.scheme == "file" else None


def _link(source: Path, target: Path) -> None:
    """Results are replaced and never rewritten, so they can share their bytes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if source.suffix != ".csv":  # people do save over those
        with suppress(OSError):  # FAT and some shared drives have no links
            target.hardlink_to(source.resolve())
            return
    shutil.copyfile(source, target)


@contextmanager
def open_store(project: ProjectFolder, location: Location | None = None) -> Iterator[Store]:
    """By default the registry's store, held against the project's other commands while in use."""
    location = location or registry_location(project)
    root, uri = location.root, location.uri
    _require_reachable(location)
    (root / paths.CACHE).mkdir(exist_ok=True)
    with FileLock(root / paths.CACHE / "tracking.lock"), only_mlflows_errors():
        try:
            artifact_root = None if location.server else (root / ARTIFACTS).as_uri()
            client = MlflowClient(tracking_uri=uri)
            if artifact_root:
                _follow_move(client, root / DATABASE, artifact_root)
            yield Store(project, client, artifact_root)
        except Exception as error:
            if not _is_of_store(error):
                raise
            raise AerotraitError(_failure(location, error)) from None


def _require_reachable(location: Location) -> None:
    """Try a server once. MLflow itself waits minutes for a silent host or a database."""
    uri = location.uri
    try:
        if uri.startswith(("http://", "https://")):
            requests.get(f"{uri.rstrip('/')}/health", timeout=(_CONNECT_S, _ANSWER_S))
        elif uri.startswith(_DATABASES):
            options = {"connect_timeout": _CONNECT_S}
            engine = sqlalchemy.create_engine(uri, connect_args=options, poolclass=NullPool)
            engine.connect().close()
    except requests.exceptions.SSLError:
        return  # it is there, and MLflow has certificate settings of its own
    except (requests.ConnectionError, requests.Timeout):
        raise AerotraitError(_failure(location, "it does not answer.")) from None
    except ImportError as error:
        raise AerotraitError(_failure(location, f"its driver is missing. {error}.")) from None
    except (SQLAlchemyError, ValueError, requests.RequestException) as error:
        raise AerotraitError(_failure(location, error)) from None


def _is_of_store(error: Exception) -> bool:
    # Files go to the server by plain requests, or straight to its bucket through boto3.
    known = (MlflowException, SQLAlchemyError, sqlite3.Error, requests.RequestException)
    return isinstance(error, known) or type(error).__module__.startswith(("botocore", "boto3"))


def _follow_move(client: MlflowClient, database: Path, artifact_root: str) -> None:
    """Point a moved or copied project at its own mlruns/, not at the original's.

    MLflow's API cannot change an address, and its own UI and `load_model` follow them. Making the
    runs and versions again would lose their history, so this one statement goes to its tables.
    """
    roots = {each.tags.get(_ROOT_TAG) for each in client.search_experiments(ViewType.ALL)}
    for old in roots - {None, artifact_root}:
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, column in _ADDRESSES:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": old, "new": artifact_root},
                )


def _failure(location: Location, error: Exception | str) -> str:
    remedy = (
        f"Check the disk's free space. If {DATABASE} is damaged, delete it: `aerotrait run` brings "
        "the registered models back from models/."
        if location.server is None
        else "Check MLFLOW_TRACKING_URI and the server, then run again: finished fits are kept."
    )
    cause = without_secrets(str(error)).partition("\n")[0][:300]
    return f"The MLflow store {without_secrets(location.uri)} failed: {cause}\n{remedy}"
