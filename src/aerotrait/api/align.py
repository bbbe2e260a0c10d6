"""Bringing flights under their plots, by keys in params.yaml."""

from collections.abc import Sequence
from pathlib import Path

from aerotrait.placement.aligning.project import Alignment, align_project
from aerotrait.settings.project import ProjectFolder


def align(
    flights: Sequence[str] | str | None = None, *, write: bool = True, project: Path | str = "."
) -> Alignment:
    """Find how far each layer of each flight lies from the plots, and write it into params.yaml.

    Use it when `check` finds a flight off its plots, or after drawing the plots again. `add` does
    it for new flights. The rasters are never changed, and nor is a flight that is in place or
    whose match is in doubt.

    Parameters
    ----------
    flights : str or list of str, optional
        The flights that may be moved; all by default. The others still serve for comparison.
    write : bool
        False only says what would be written.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    Alignment
        The `moves` by flight and layer, what was `done`, the `open_points` and their `pictures`.

    Examples
    --------
    >>> found = aerotrait.align(project="nursery")
    >>> found.moves, found.open_points
    ({}, [])
    """
    return align_project(ProjectFolder.at(project), flights, write)
