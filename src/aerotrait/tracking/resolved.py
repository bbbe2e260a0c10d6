"""The versions that a map's models came to, as `register` stores them. It needs no MLflow."""

from dataclasses import dataclass
from pathlib import Path

from aerotrait.core.files import read_json
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder


@dataclass(frozen=True)
class ResolvedModel:
    reference: str
    """NAME, NAME@alias or NAME/3, as the user wrote it."""
    name: str
    version: int | None
    digest: str | None = None
    reason: str = ""
    """Why there is no version."""


def resolved_file(name: str) -> Path:
    return paths.RESOLVED / f"{name}.json"


def resolved_models(project: ProjectFolder, name: str) -> list[ResolvedModel]:
    return [ResolvedModel(**entry) for entry in read_json(project / resolved_file(name))]


def resolved_maps(project: ProjectFolder) -> dict[str, list[ResolvedModel]]:
    files = sorted(set((project / paths.RESOLVED).glob("*.json")) - {project / paths.STANDING})
    return {file.stem: resolved_models(project, file.stem) for file in files}
