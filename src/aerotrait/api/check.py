"""Every problem in params.yaml and the inputs, found in seconds and reported at once."""

from pathlib import Path

from aerotrait.intake.checking import Checker, Findings
from aerotrait.pipeline.planner import Planner, missing_files, unknown_methods
from aerotrait.settings.project import ProjectFolder


def check(pictures: bool = True, *, project: Path | str = ".") -> Findings:
    """Find every problem in params.yaml and the inputs, in seconds.

    Use it after adding files or editing settings, before the pipeline runs. It also says how each
    file is understood.

    Parameters
    ----------
    pictures : bool
        Draw the plots over each layer, in outputs/check, to see whether they lie on the crop.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    Findings
        `notes`, `problems` and `pictures`. Problems are returned, not raised.

    Examples
    --------
    >>> found = aerotrait.check(project="nursery")
    >>> found.problems, [picture.name for picture in found.pictures]
    ([], ['march.png'])
    """
    home = ProjectFolder.at(project)
    params, problems = home.inspect()
    found = Findings(problems=problems)
    if params is not None:
        found.problems += [*missing_files(home, params, simulated=False), *unknown_methods(params)]
        planner = Planner(home, params)
        Checker(home, params, found, pictures).run(planner.trial, planner.samples)
    return found
