"""The time axis of a season: its positions, and whether a trial's flights reach them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from aerotrait.core.errors import AerotraitError, listing, raise_all
from aerotrait.settings.schema.season import Season, SeasonAxis

# In reaches: how long before the end of the axis the flights of a lined-up season may stop.
_SHORT_BY = 1.5
# Or as a share of the time since sowing, which is the more for a winter crop.
_SHORT_SHARE = 0.07
_NEAR_SHARE = 1 / 3


def fit_axis(flight_days: Mapping[str, Sequence[float]], settings: Season) -> SeasonAxis:
    """Settle the axis from the positions of each training trial's flights.

    It is the flights' own days, where every trial can be interpolated, unless the settings list it.

    >>> fit_axis({"north": [20, 35, 50, 65], "south": [26, 35, 58]}, Season()).axis
    [26.0, 35.0, 50.0, 58.0]
    """
    flown = {trial: usable_days(days, settings) for trial, days in flight_days.items()}
    raise_all([f"Trial {t}: {_no_flights(settings)}" for t, days in flown.items() if not days])
    if settings.axis:
        days = [day for day in usable_days(settings.axis, settings) if day >= settings.start]
        is_relative = isinstance(settings, SeasonAxis) and settings.relative
        strict = settings.model_copy(update={"line_up": is_relative})
        raise_all([
            f"Trial {trial}: {problem}"
            for trial, own in flown.items()
            for problem in span_problems(own, days, strict)
        ])  # fmt: skip
    else:
        days = _shared_days(list(flown.values()), settings)
    if not days:
        spans = (f"{trial}: {own[0]:g} to {own[-1]:g}" for trial, own in flown.items())
        raise AerotraitError(
            f"The season has no {_unit(settings)} from season.start to season.cutoff that the "
            f"flights of every trial span ({listing(spans)}). Check each trial's `sown` date and "
            "the season's settings, or leave a trial out."
        )
    return SeasonAxis(**{**dict(settings), "axis": days})


def usable_days(days: Iterable[float], season: Season) -> list[float]:
    """The distinct positions up to the cut-off, in order."""
    return sorted({float(day) for day in days if season.cutoff is None or day <= season.cutoff})


def reachable(since: np.ndarray, until: np.ndarray, season: Season) -> np.ndarray:
    """Whether a value can be given so long after one flight and before the next (inf: none)."""
    between = np.isfinite(since) & np.isfinite(until)
    return np.minimum(since, until) <= np.where(between, season.max_distance(), season.hold)


def can_stand_in(flown: Sequence[float], days: Sequence[float], season: Season) -> bool:
    """Whether flights see enough of `days`, and of their end, to stand in for the rest.

    >>> days = [10, 30, 50, 80]
    >>> can_stand_in([45, 70], days, Season()), can_stand_in([10, 30, 50], days, Season())
    (True, False)
    """
    if not (season.line_up and len(flown) and len(days)):
        return False
    apart, reach = np.minimum(*_distances(flown, days)), season.max_distance()
    # Up to a cut-off, the latest flight says most, and some trials will have no other.
    is_seen = season.cutoff is not None or (apart <= reach).mean() >= _NEAR_SHARE
    return bool(is_seen and apart[-1] <= max(_SHORT_BY * reach, _SHORT_SHARE * days[-1]))


def span_problems(flown: Sequence[float], days: Sequence[float], season: Season) -> list[str]:
    """Why flights at the ordered positions `flown` cannot give values on `days`, with remedies."""
    if not flown:
        return [_no_flights(season)]
    if can_stand_in(flown, days, season):
        return []
    missed, unit = unreached(flown, days, season), _unit(season)
    first, last = flown[0], flown[-1]
    problems = []
    if early := [day for day in missed if day < first]:
        problems.append(
            f"The season needs {unit} {_listed(early)}, but the first flight is on {unit} "
            f"{first:g}. Train with season.start: {first:g}, or let that flight stand in for the "
            f"earlier ones with season.hold: {first - early[0]:g}."
        )
    if late := [day for day in missed if day > last]:
        limit = "" if season.cutoff is None else f" up to the cut-off of {season.cutoff:g}"
        problems.append(
            f"The season needs {unit} {_listed(late)}, but the last flight{limit} is on {unit} "
            f"{last:g}. Train on the season so far with season.cutoff: {last:g}, or add a later "
            "flight."
        )
    if inside := [day for day in missed if first < day < last]:
        furthest = np.minimum(*_distances(flown, inside)).max()
        problems.append(
            f"The season needs {unit} {_listed(inside)}, more than {season.max_distance():g} "
            f"{unit}s from any flight ({_listed(flown)}). Add a flight in the gap, list a "
            "season.axis that avoids it, or accept a straight line across it with season.reach: "
            f"{furthest:g}."
        )
    return problems


def _shared_days(flown: list[list[float]], season: Season) -> list[float]:
    days = sorted({day for own in flown for day in own if day >= season.start})
    # Holding is for seasons that fall short; it must not widen what a model is trained on.
    strict = season.model_copy(update={"hold": 0})
    for own in flown:
        missed = unreached(own, days, strict)
        days = [day for day in days if day not in missed]
    if not days and flown and season.cutoff is not None:
        last = [float(np.median([own[-1] for own in flown]).round())]
        fits = last[0] >= season.start and all(can_stand_in(own, last, season) for own in flown)
        return last if fits else []
    # Many trials on their own dates would give a column for nearly every day, and no more
    # information than the trial flown most often holds.
    return thinned(days, 2 * max((len(own) for own in flown), default=0))


def thinned(days: list[float], most: int) -> list[float]:
    """So many of the days, spread evenly. The ends always stay."""
    days = list(days)
    while len(days) > max(most, 2):
        del days[1 + int(np.argmin(np.subtract(days[2:], days[:-2])))]
    return days


def unreached(flown: Sequence[float], days: Sequence[float], season: Season) -> list[float]:
    reached = reachable(*_distances(flown, days), season)
    return [day for day, fine in zip(days, reached, strict=True) if not fine]


def _distances(flown: Sequence[float], days: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    padded, wanted = np.array([-np.inf, *flown, np.inf]), np.array(days)
    before = padded[np.searchsorted(padded, wanted, side="right") - 1]
    return wanted - before, padded[np.searchsorted(padded, wanted)] - wanted


def _no_flights(season: Season) -> str:
    if season.cutoff is None:
        return "The season has no flights. Add some."
    return (
        f"No flight falls on or before the cut-off, {_unit(season)} {season.cutoff:g}. "
        "Raise season.cutoff, or check the trial's `sown` date."
    )


def _unit(season: Season) -> str:
    return "day" if season.unit == "days" else "degree-day"


def _listed(days: Iterable[float]) -> str:
    return listing((f"{day:g}" for day in days), 20)
