"""A season experiment's accuracy with only some of its flights: how early, and how few."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.progress import track
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.features.season.columns import season_groups
from aerotrait.features.season.lining import course_of, lined_axis
from aerotrait.features.season.odd_flights import Flown
from aerotrait.features.season.stacked import as_flights
from aerotrait.modelling.prediction_scores import correlation, scores
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.strata import with_places
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import Season
from aerotrait.settings.schema.traits import Trait

CUTOFF, START = "cutoff", "start"
"""The kinds of row: all flights up to a day, and those from a day to the earliest good cut-off."""
NEARLY = 0.95
"""The share of the best accuracy that counts as much the same."""
USEFUL = 0.3
_MOST_DAYS = 12
_TOP = 0.2
_LABELS = ["trial", "flight", "date", "day", "plot_id"]


def forecast_table(
    table: SampleTable, trait: Trait, search: Search, seed: int, cache: Path | None = None
) -> pd.DataFrame:
    """A row for each choice of flights. `enough` marks the shortest of each kind that will do."""
    assert table.flights is not None and table.season
    labels, features = table.flights[_LABELS], table.flights.drop(columns=_LABELS)
    rows = labels.groupby("trial", sort=False).indices.items()
    seasons = {str(t): as_flights(labels.iloc[own], features.iloc[own]) for t, own in rows}
    again = _Experiment(
        seasons, table.season, table.samples(trait), _quick(search, trait), seed, cache
    )
    spans = labels.groupby("trial")["day"].agg(["min", "max"])
    days = np.unique(labels["day"])
    first, last = days[0], days[-1]
    # Before every trial has a flight there is no axis, so nothing shows what those flights tell.
    days = days[days >= spans["min"].max()]
    found = again.table(CUTOFF, [(first, end) for end in _some(days)], last)
    if found.empty:
        return found
    needed = NEARLY * found["accuracy"].max() if found["accuracy"].max() >= USEFUL else np.inf
    found["enough"] = _first(found["accuracy"] >= needed)
    if found["enough"].any():
        end = found.loc[found["enough"], "last"].iloc[0]
        starts = _some(days[(days > first) & (days <= min(end, spans["max"].min()))])
        if len(later := again.table(START, [(start, end) for start in starts], last)):
            holds = later["accuracy"] >= needed
            found = pd.concat([found, later.assign(enough=_first(holds[::-1]))], ignore_index=True)
    if len(seasons) == 1:
        dates = labels.groupby("day")["date"].agg(["min", "max"])
        found.insert(3, "first_date", found["first"].map(dates["min"]))
        found.insert(4, "last_date", found["last"].map(dates["max"]))
    return found


@dataclass(frozen=True)
class _Experiment:
    """The experiment, to be run again on fewer flights."""

    seasons: Mapping[str, Flown]
    settings: Season
    samples: Samples
    search: Search
    seed: int
    cache: Path | None

    def table(self, kind: str, spans: list[tuple[float, float]], end: float) -> pd.DataFrame:
        rows = []
        for first, last in track(spans, f"Trying each {kind}", len(spans)):
            # Bare soil may leave no feature that varies, and few flights no day in common.
            with suppress(AerotraitError):
                own = {"kind": kind, "first": first, "last": last, "unit": self.settings.unit}
                rows.append(own | self._scores(first, last, last < end))
        return pd.DataFrame(rows)

    def _scores(self, first: float, last: float, is_cut: bool) -> dict[str, Any]:
        seasons = {
            trial: {name: own for name, own in flown.items() if first <= own[0] <= last}
            for trial, flown in self.seasons.items()
        }
        cutoff = last if is_cut else self.settings.cutoff
        axis = lined_axis(
            seasons, self.settings.model_copy(update={"cutoff": cutoff, "axis": None})
        )
        courses = {trial: course_of(flown, axis) for trial, flown in seasons.items()}
        parts = {
            trial: course.features({name: own for name, (_, own) in seasons[trial].items()})
            for trial, course in courses.items()
        }
        info = self.samples.info
        plots = pd.MultiIndex.from_frame(info[["trial", "plot_id"]])
        features = pd.concat(parts, join="inner").reindex(plots).set_axis(info.index)
        groups = {"season": season_groups(features, axis).get("season", ["*"])}
        seen = features.notna().any(axis=1).to_numpy()
        samples = with_places(usable(Samples(features, self.samples.target, info).take(seen)))
        search = self.search.model_copy(update={"groups": groups})
        found = run_search(samples, search, self.seed % 2**31, self.cache)
        flights = sum(len(course.days) for course in courses.values())
        counts = {"flights": flights, "n_samples": len(found.tested)}
        return counts | _accuracy(found.tested, found.outputs)


def _quick(search: Search, trait: Trait) -> Search:
    """The experiment's own validation, around one linear model."""
    validation = search.validation.model_copy(update={"beside": []})
    # The inner folds choose the penalty: another season takes a far heavier one than another plot.
    ridge = {"name": "ridge", "space": {"alpha": [3.0, 100.0, 3000.0]}}
    algorithm = "weighted_logistic" if trait.classes else ridge
    return Search(algorithms=[algorithm], validation=validation, class_metric=search.class_metric)


def _accuracy(samples: Samples, outputs: np.ndarray) -> dict[str, float]:
    """Plots are selected within a trial, so `accuracy` is the mean of the trials' r or kappa."""
    y, pooled, trials = samples.y, scores(samples.y, outputs), samples.rows_by(["trial"])
    if samples.classes:
        each = pd.Series([scores(y[rows], outputs[rows])["kappa"] for rows in trials])
        return {"accuracy": each.mean(), "kappa": pooled["kappa"], "correct": pooled["accuracy"]}
    each = pd.Series([correlation(y[rows], outputs[rows, 0]) for rows in trials])
    pairs = pd.DataFrame({"measured": y, "predicted": outputs[:, 0]})
    top = pairs.groupby(samples.codes(["trial"])).rank(pct=True, method="first") > 1 - _TOP
    found = top.loc[top["measured"], "predicted"].mean()
    return {"accuracy": each.mean(), "top_fifth": found, "r2": pooled["r2"], "rmse": pooled["rmse"]}


def _some(days: np.ndarray) -> list[float]:
    """Evenly among the flights, with the first and the last."""
    places = np.linspace(0, len(days) - 1, min(len(days), _MOST_DAYS)).round().astype(int)
    return [float(day) for day in days[places]]


def _first(flags: pd.Series) -> pd.Series:
    return flags & (flags.cumsum() == 1)
