"""A project's latest results in words."""

from pathlib import Path

from aerotrait.pipeline.reporting.summary import summary
from aerotrait.settings.project import ProjectFolder


def results(*, project: Path | str = ".") -> str:
    """Sum up a project's latest results in a few lines.

    Use it after the pipeline has run. `Project` gives the same results as frames.

    Parameters
    ----------
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    str
        Each trait's accuracy, the selections, and where the files are.

    Examples
    --------
    >>> print(aerotrait.results(project="nursery"))  # doctest: +ELLIPSIS
    spad: Better than guessing. R² ..., tested on ... plots...[SIMULATED data]
    ...
    The report: .../nursery/outputs/report.html
    """
    return summary(ProjectFolder.at(project))
