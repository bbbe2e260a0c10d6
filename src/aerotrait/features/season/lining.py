"""Seasons lined up: without their odd flights, and moved to be greenest on the same day."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.rules import is_few
from aerotrait.features.season.axis import fit_axis, thinned, unreached, usable_days
from aerotrait.features.season.columns import base_columns, season_features, typical_plot
from aerotrait.features.season.odd_flights import Flown, greenness_column, odd_flights
from aerotrait.settings.schema.season import Season, SeasonAxis

# The share of its greatest greenness above which a crop counts as fully green.
_GREEN = 0.8
# What was green before so long a pause, as before a winter, is another stage of the crop.
_PAUSE_DAYS = 45
_NEAR_DAYS, _FEWEST_DAYS = 7, 4
FEWEST_PLOTS = 10


@dataclass(frozen=True)
class Course:
    """What a trial's plots show of its season as a whole. Plots and map cells are read by it."""

    axis: SeasonAxis
    days: dict[str, float]
    """The position on the axis of each flight that is used."""
    typical: dict[str, pd.Series]
    odd: dict[str, str] = field(default_factory=dict)

    def features(
        self, tables: Mapping[str, pd.DataFrame], columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        flown = [(day, tables[name]) for name, day in self.days.items()]
        # The cut-off is in the trial's own days, and has been applied.
        changes: dict[str, object] = {"cutoff": None} if self.axis.green_day else {}
        if columns is None and not self.axis.relative:
            changes["line_up"] = False  # a single trial is learned from what its flights saw
        axis = self.axis.model_copy(update=changes)
        return season_features(flown, axis, columns, list(self.typical.values()))

    def lines(self) -> Iterator[str]:
        """What to tell of a trial that is scored."""
        days, axis = sorted(self.days.values()), self.axis
        strict = axis.model_copy(update={"line_up": False, "cutoff": None})
        if axis.line_up and (missed := unreached(days, axis.axis, strict)):
            apart = max(min(abs(day - each) for each in days) for day in missed)
            if apart > axis.max_distance() / 2:
                yield (
                    f"The flights miss {len(missed)} of the model's {len(axis.axis)} points in "
                    f"time, by up to {apart:g} {axis.unit.replace('_', '-')}. The nearest flights "
                    "stand in, which tells the order of the plots better than their level."
                )


def course_of(flown: Flown, axis: SeasonAxis, columns: Sequence[str] | None = None) -> Course:
    """With a model's `columns`, flights are judged by what those need and by nothing else."""
    if columns is not None:
        wanted = flight_columns(axis, columns)
        flown = {n: (day, t[[c for c in wanted if c in t]]) for n, (day, t) in flown.items()}
    kept, odd = _believed(flown, axis)
    if columns is not None and axis.relative:
        seen = max((len(table.dropna(how="all")) for _, table in kept.values()), default=np.inf)
        if seen < FEWEST_PLOTS:
            raise AerotraitError(
                f"The model holds each plot against the others of its trial, which takes at least "
                f"{FEWEST_PLOTS} plots, and the flights show {seen}. Give the whole trial, or "
                "train with season.line_up: false."
            )
    shift = 0.0
    if axis.green_day and axis.greenness:
        day, is_over = _green_day(kept, axis.greenness)
        # A crop that is still green may be later than it seems so far, but no earlier.
        shift = round(axis.green_day - day) if is_over or day > axis.green_day else 0
    days = {name: day + shift for name, (day, _) in kept.items()}
    return Course(axis, days, {name: typical_plot(t) for name, (_, t) in kept.items()}, odd)


def flight_columns(axis: SeasonAxis, columns: Iterable[str]) -> list[str]:
    """What a model of these season columns reads in each flight."""
    return list(dict.fromkeys(filter(None, [*base_columns(columns), axis.greenness])))


def lined_axis(
    seasons: Mapping[str, Flown], settings: Season, named_days: bool = False
) -> SeasonAxis:
    """The axis of some training trials. One alone, or `named_days`, keeps the days as flown."""
    kept = {trial: _believed(flown, settings)[0] for trial, flown in seasons.items()}
    days = {trial: [day for day, _ in flown.values()] for trial, flown in kept.items()}
    if isinstance(settings, SeasonAxis):
        # A stored model's own, whose days are not the trials' if it moves them.
        return settings if settings.green_day else fit_axis(days, settings)
    if not settings.line_up or len(seasons) < 2 or named_days:
        return fit_axis(days, settings)
    shared = set.intersection(*({c for _, t in own.values() for c in t} for own in kept.values()))
    green = greenness_column(shared) if settings.unit == "days" and not settings.axis else None
    found = {trial: _green_day(flown, green) for trial, flown in kept.items()} if green else {}
    if not found or not all(is_over for _, is_over in found.values()):
        return _relative_axis(days, settings)
    green_day = float(round(np.mean([day for day, _ in found.values()])))
    moved = {t: [day + round(green_day - found[t][0]) for day in own] for t, own in days.items()}
    axis = _relative_axis(moved, settings.model_copy(update={"cutoff": None}))
    lined = {"greenness": green, "green_day": green_day}
    return axis.model_copy(update=lined | {"cutoff": settings.cutoff})


def _relative_axis(days: Mapping[str, Sequence[float]], settings: Season) -> SeasonAxis:
    """It has no more days than each trial has flights. Further ones would differ only by how each
    trial was interpolated, which a model would learn and the next trial would not share."""
    axis = fit_axis(days, settings)
    first, last = axis.axis[0] - _NEAR_DAYS, axis.axis[-1] + _NEAR_DAYS
    flights = min(sum(first <= day <= last for day in own) for own in days.values())
    points = axis.axis if settings.axis else thinned(axis.axis, max(flights, _FEWEST_DAYS))
    return axis.model_copy(update={"relative": True, "axis": points})


def odd_lines(odd: Mapping[str, str]) -> list[str]:
    return [
        f"Flight {name} disagrees with the rest of its season and is left out: {why}."
        for name, why in odd.items()
    ]


def _believed(flown: Flown, season: Season) -> tuple[Flown, dict[str, str]]:
    days = usable_days((day for day, _ in flown.values()), season)
    flown = {name: own for name, own in flown.items() if own[0] in days}
    odd = odd_flights(flown) if season.line_up and flown else {}
    return {name: own for name, own in flown.items() if name not in odd}, odd


def _green_day(flown: Flown, column: str) -> tuple[float, bool]:
    """The middle of the time that the crop is fully green, and whether that time is over.

    >>> ndvi = {20: 0.2, 40: 0.9, 60: 0.9, 80: 0.2}
    >>> _green_day({str(d): (d, pd.DataFrame({"v": [v]})) for d, v in ndvi.items()}, "v")
    (50.0, True)
    """
    seen = [
        (day, table[column].median())
        for day, table in flown.values()
        if column in table and not is_few(table[column].count() / max(table.count().max(), 1))
    ]
    curve = pd.DataFrame(seen, columns=["day", "green"]).groupby("day")["green"].mean().dropna()
    if len(curve) < 3 or curve.max() <= 0:
        return -np.inf, False
    days, above = curve.index.to_numpy(float), (curve / curve.max() - _GREEN).clip(0).to_numpy()
    pauses = days[1:][(np.diff(days) > _PAUSE_DAYS) & (days[1:] <= days[above > 0][-1])]
    each = np.arange(max([days[0], *pauses]), days[-1] + 1)
    middle = np.average(each, weights=np.interp(each, days, above))
    return round(float(middle), 6), bool(above[-1] == 0)
