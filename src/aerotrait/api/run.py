"""Bringing a project's results up to date."""

from collections.abc import Sequence
from pathlib import Path

from aerotrait.pipeline.reporting.summary import outcome
from aerotrait.pipeline.running.runner import reproduce
from aerotrait.settings.project import ProjectFolder


def run(
    stages: Sequence[str] | str | None = None,
    *,
    quiet: bool = False,
    verbose: bool = False,
    project: Path | str = ".",
) -> None:
    """Take a project's files to its report, as `dvc repro` does, doing only what changed.

    Use it after adding or changing a file, or params.yaml. It ends by printing each trait's
    verdict, the top varieties and the path of the report.

    Parameters
    ----------
    stages : str or list of str, optional
        Stop after these stages, such as "extract" or "train@height".
    quiet : bool
        Print nothing. A stage that fails raises `AerotraitError` either way.
    verbose : bool
        Print each stage's notes, besides its warnings.
    project : path
        The project's folder; the working folder by default.

    Examples
    --------
    >>> aerotrait.run("prepare", quiet=True, project="nursery")
    """
    named = [stages] if isinstance(stages, str) else list(stages or ())
    reproduce(folder := ProjectFolder.at(project), named, quiet, verbose)
    if not named and not quiet:
        print(outcome(folder))
