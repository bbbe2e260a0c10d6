"""Bringing flights under their plots, by keys in params.yaml."""

import math
from collections.abc import Sequence
from pathlib import Path

from aerotrait.core.errors import AerotraitError, raise_all, suggestion
from aerotrait.intake.aligning import Aligner, Alignment
from aerotrait.pipeline.planner import missing_files
from aerotrait.placement.aligning.guard import checked_flights
from aerotrait.settings.project import ProjectFolder


def align(
    flights: Sequence[str] | str | None = None,
    *,
    trust: str | None = None,
    shift_m: tuple[float, float] | None = None,
    write: bool = True,
    project: Path | str = ".",
) -> Alignment:
    """Find how far each layer of each flight lies from the plots, and write it into params.yaml.

    Use it when `check` finds a flight off its plots, or after drawing the plots again. `add` does
    it for new flights. The rasters are never changed, and nor is a flight that is in place or
    whose match is in doubt.

    Parameters
    ----------
    flights : str or list of str, optional
        The flights that may be moved; all by default. The others still serve for comparison.
    trust : str, optional
        A flight that you know to lie on its plots. Those that match it are brought to it.
    shift_m : (float, float), optional
        How many metres east and north to move the trusted flight first.
    write : bool
        False only says what would be written.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    Alignment
        The `moves` by flight and layer, what was `done`, the `open_points` with their `pictures`,
        and the `problems` that would still stop `check`.

    Examples
    --------
    >>> found = aerotrait.align(project="nursery")
    >>> found.moves, found.done
    ({}, ['1 flight in place: march'])
    """
    home = ProjectFolder.at(project)
    params = home.params()
    raise_all(list(missing_files(home, params)))
    known = [name for trial in params.trials for name in checked_flights(params, trial)]
    named = [flights] if isinstance(flights, str) else list(flights or ())
    for name in (own for own in (*named, trust) if own is not None and own not in known):
        raise AerotraitError(
            f"The flight {name} has no imagery to align, or has check_position: false."
            if name in params.flights
            else f'There is no flight "{name}". {suggestion(name, params.flights)}'
        )
    if not known:
        raise AerotraitError("There is no flight with imagery to align. Use `aerotrait add`.")
    if shift_m is not None and not (trust and len(shift_m) == 2 and math.isfinite(sum(shift_m))):
        raise AerotraitError("A shift is metres east and north, and needs the flight to trust.")
    chosen = list(dict.fromkeys([*(named or known), *filter(None, [trust])]))
    return Aligner(home, params, chosen, trust, shift_m or (0.0, 0.0)).run(write)
