"""Bringing a project's results up to date."""

from collections.abc import Sequence
from pathlib import Path

from aerotrait.pipeline.versioning import reproduce
from aerotrait.settings.project import ProjectFolder


def run(
    stages: Sequence[str] | str | None = None, *, quiet: bool = False, project: Path | str = "."
) -> None:
    """Take a project's files to its report, as `dvc repro` does. Only what changed is done again.

    Use it after adding or changing a file, or params.yaml. `results` then sums up what came out.

    Parameters
    ----------
    stages : str or list of str, optional
        Stop after these stages, such as "extract" or "train@height".
    quiet : bool
        Print nothing. A stage that fails raises `AerotraitError` either way.
    project : path
        The project's folder; the working folder by default.

    Examples
    --------
    >>> aerotrait.run("prepare", quiet=True, project="nursery")
    """
    folder = ProjectFolder.at(project)
    folder.require()
    reproduce(folder, [stages] if isinstance(stages, str) else list(stages or ()), quiet)
