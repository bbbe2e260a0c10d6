"""Deciding which records of a trait belong to which flight.

Every function takes one trait's rows of `Records.table`. What a function leaves out comes back
in a table with the columns of `Records.unused`.
"""

import datetime as dt
from collections.abc import Mapping

import pandas as pd

from aerotrait.core.rules import RECORD_APART_DAYS, is_most
from aerotrait.field.records.readings import combine_readings, unused_records
from aerotrait.field.tables.dates import DATE_LIKE, DATE_TYPE

PAUSE_DAYS = 5
"""Work that resumes within this many days, after a weekend or rain, is still the same visit."""
VISIT_DAYS = 21
"""Measuring every plot once takes no longer than this."""
FAIR_SHARE = 0.25
"""Fewer plots than this share, measured again or late, are stragglers and not a visit."""
FEWEST_IN_A_VISIT = 10
"""This many plots after a pause are a visit of their own, such as one to correct a new flight."""


def is_repeated(records: pd.DataFrame) -> bool:
    """Whether a trait was followed through the season, rather than measured once per plot.

    It was when many plots were visited again, or when other plots were sampled at each of
    several visits, as with cuts and quadrats that move. A harvest that took several days, or a
    few plots measured again, does not count. `Trait.repeated` overrides the answer.
    """
    dates = records["date"].dropna()
    if dates.empty:
        return False
    first, last = dates.quantile([0.1, 0.9], interpolation="nearest")
    several = len(_visits(dates, enough=FEWEST_IN_A_VISIT)) > 1
    return _revisited(_without_dates_in_ids(records)) or several or (last - first).days > VISIT_DAYS


def _without_dates_in_ids(records: pd.DataFrame) -> pd.DataFrame:
    """A quadrat that moves has the day of each visit in its ID, and is still visited again."""
    day = rf"([^_]*(?:{DATE_LIKE})[^_]*)"
    days = records["plot_id"].str.extract(day)[0]
    if days.isna().any() or days.nunique() != records["date"].nunique():
        return records
    return records.assign(plot_id=records["plot_id"].str.replace(day, "", regex=True))


def _revisited(records: pd.DataFrame) -> bool:
    days = records.groupby("plot_id")["date"].nunique()
    again = (days > 1).sum()
    # A subset followed over three visits is a time series, however many plots were seen once.
    return bool(again >= FAIR_SHARE * max(len(days), 1) or (days > 2).sum() >= 10)


def _visits(dates: pd.Series, enough: float = float("inf")) -> pd.Series:
    """The first day of each run of days on which a fair number of plots were measured."""
    days = dates.dropna().sort_values()
    runs = days.groupby((days.diff().dt.days > PAUSE_DAYS).cumsum().to_numpy())
    return runs.min()[runs.size() >= min(FAIR_SHARE * runs.size().max(), enough)]


def match_to_flights(
    records: pd.DataFrame,
    flight_dates: Mapping[str, dt.date],
    within_days: int,
    classes: bool,
    repeated: bool | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pair records with flights: `plot_id, flight, value, readings`, and the unused records.

    A repeated measurement goes to every flight of the nearest flight date, if that is within
    `within_days`; of two equally near dates, the earlier. Where several visits to a plot share
    a flight, the nearest is used. A trait measured once per plot goes to every flight.
    `repeated` says which kind the trait is; by default `is_repeated` decides.
    """
    flights = pd.DataFrame(flight_dates.items(), columns=["flight", "flown"])
    flights = flights.astype({"flight": "str", "flown": DATE_TYPE})
    if is_repeated(records) if repeated is None else repeated:
        matched, unused = _nearest_visits(records, flights["flown"], within_days, classes)
        matched = matched.merge(flights, on="flown")
    else:
        season = pd.Timedelta(days=RECORD_APART_DAYS)
        dates, flown = records["date"], flights["flown"]
        far = (dates < flown.min() - season) | (dates > flown.max() + season)
        reason = pd.Series("it is not of the flights' season", index=records.index).where(far)
        if repeated is None and is_most(dates.isna().mean()):
            # Beside an undated field book, dated records are of another visit.
            near = pd.concat([(dates - day).dt.days.abs() for day in flown], axis=1).min(axis=1)
            reason[near > within_days] = f"no flight within {within_days} days"
        matched, unused = once_per_plot(records[reason.isna()], classes)
        unused = pd.concat([unused, unused_records(records, reason)], ignore_index=True)
        matched = matched.merge(flights, how="cross")
    return matched[["plot_id", "flight", "value", "readings"]], unused


def once_per_plot(records: pd.DataFrame, classes: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One value for each plot: `plot_id, value, readings`, and the unused records.

    A plot visited more than once keeps its last visit. Where many were, that has to be the
    trial's last visit too, so that values from different growth stages are never compared.
    """
    last = records.groupby("plot_id")["date"].transform("max")
    reason = pd.Series(None, index=records.index, dtype="str")
    if _revisited(records):
        reason[~(records["date"] >= _start_of_last_visit(records))] = (
            "one value per plot is needed, and this is not from the trial's last visit"
        )
    reason[last.notna() & (records["date"] != last)] = (
        "one value per plot is needed, and the plot's last visit is used"
    )
    used = combine_readings(records[reason.isna()], ["plot_id"], classes)
    return used, unused_records(records, reason)


def each_visit(records: pd.DataFrame, repeated: bool) -> list[pd.DataFrame]:
    """For each visit, the last record of each plot by its ID, with its label under `record`.

    A visit ends at a pause, or when the same plots come round again. Stragglers make no visit.
    """
    visit, seen, last = pd.Series(0, records.index), set[str](), None
    for day, own in records.groupby("date") if repeated else ():
        again = is_most(own["plot_id"].isin(seen).mean())
        if last is None or (day - last).days > PAUSE_DAYS or again:
            number, seen = visit.max() + 1, set()
        visit[own.index], last = number, day
        seen.update(own["plot_id"])
    ordered = records.assign(record=records.index).sort_values("date", na_position="first")
    visits = [own.drop_duplicates("plot_id", keep="last") for _, own in ordered.groupby(visit)]
    enough = min(FEWEST_IN_A_VISIT, max(map(len, visits), default=0))
    return [own.set_index("plot_id") for own in visits if len(own) >= enough]


def _start_of_last_visit(records: pd.DataFrame) -> pd.Timestamp:
    """Judged by each plot's last date, since frequent visits leave no pause between them."""
    last_dates = records.groupby("plot_id")["date"].max()
    return _visits(last_dates).iloc[-1]


def _nearest_visits(
    records: pd.DataFrame, flown: pd.Series, within_days: int, classes: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    days = pd.DataFrame({"date": records["date"].dropna().unique()})
    pairs = days.merge(flown.drop_duplicates(), how="cross")
    pairs["gap"] = (pairs["date"] - pairs["flown"]).dt.days.abs()
    nearest = pairs.sort_values(["gap", "flown"]).drop_duplicates("date")
    paired = records.merge(nearest, on="date", how="left")

    reason = pd.Series(None, index=paired.index, dtype="str")
    ranked = paired.sort_values(["gap", "date"])
    chosen = ranked.groupby(["plot_id", "flown"])["date"].transform("first").sort_index()
    reason[paired["date"] != chosen] = "another visit to the plot is nearer to the flight"
    reason[~(paired["gap"] <= within_days)] = f"no flight within {within_days} days"
    reason[paired["date"].isna()] = "it has no date, and the trait is measured repeatedly"
    used = combine_readings(paired[reason.isna()], ["plot_id", "flown"], classes)
    return used, unused_records(paired, reason)
