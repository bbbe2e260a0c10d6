"""A project's latest results in words."""

from pathlib import Path

from aerotrait.pipeline.summary import summary
from aerotrait.settings.project import ProjectFolder


def results(*, project: Path | str = ".") -> str:
    """The project's latest results, in a few lines."""
    return summary(ProjectFolder.at(project))
