"""The versions that maps and experiments came to, as `register` stores them. It needs no MLflow."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from aerotrait.core.files import read_json
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder


@dataclass(frozen=True)
class AdaptedVersion:
    trial: str
    name: str
    version: int | None
    """None if it is rolled back to its parent."""
    digest: str | None
    chosen: bool = False
    """Whether a person chose it. Otherwise it is what today's records give."""


@dataclass(frozen=True)
class ResolvedModel:
    reference: str
    """NAME, NAME@alias or NAME/3, as the user wrote it."""
    name: str
    version: int | None
    digest: str | None = None
    reason: str = ""
    """Why there is no version."""
    adapted: tuple[AdaptedVersion, ...] = ()
    """On a map. Where that names an adapted model, the fields above are its parent's."""
    adapted_from: str | None = None
    """The digest of the plan and the model that the adapted versions were made from."""


@dataclass(frozen=True)
class LatestTraining:
    """What became of an experiment's latest model."""

    name: str
    version: int | None
    decision: str
    champion: int | None
    champion_accuracy: str | None
    pinned: bool


def left_off(resolved: Iterable[ResolvedModel]) -> dict[str, str]:
    """The references that came to no version, each with the reason."""
    return {entry.reference: entry.reason for entry in resolved if entry.version is None}


def copy_of_model(project: ProjectFolder, name: str, digest: str) -> Path:
    return project / paths.REGISTRY_COPY / name / digest


def copy_of_results(project: ProjectFolder, name: str, digest: str) -> Path:
    """A version's figures and its table of candidates, from which its run can be made again."""
    return project / paths.REGISTRY_COPY / name / f"{digest}.results"


def latest_trainings(project: ProjectFolder) -> list[LatestTraining]:
    found = []
    for name, own in read_json(project / paths.STANDING).items():
        latest, champion = map(own["aliases"].get, ("challenger", "champion"))
        accuracy, pinned = own["accuracy"], own["pinned"]
        found.append(LatestTraining(name, latest, own["decision"], champion, accuracy, pinned))
    return found


def resolved_file(name: str) -> Path:
    return paths.RESOLVED / f"{name}.json"


def resolved_models(project: ProjectFolder, name: str) -> list[ResolvedModel]:
    return [
        ResolvedModel(
            **own | {"adapted": tuple(AdaptedVersion(**a) for a in own.get("adapted", ()))}
        )
        for own in read_json(project / resolved_file(name))
    ]


def resolved_maps(project: ProjectFolder) -> dict[str, list[ResolvedModel]]:
    files = sorted(set((project / paths.RESOLVED).glob("*.json")) - {project / paths.STANDING})
    return {file.stem: resolved_models(project, file.stem) for file in files}
