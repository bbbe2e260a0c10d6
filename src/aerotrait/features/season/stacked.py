"""A season given as its flights' tables, one below the other, as a served model is asked."""

from collections.abc import Sequence

import pandas as pd

from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.features.season.columns import enough_season
from aerotrait.features.season.lining import course_of, flight_columns
from aerotrait.features.season.odd_flights import Flown
from aerotrait.settings.schema.season import SeasonAxis

LABELS = ("trial", "flight", "plot_id", "date", "sown", "degree_days", "trial_plots", "excluded")
"""The columns of such a table that are not features."""
# Of a table that does not say how many plots its trial has.
_FEWEST_PLOTS = 30


def stacked_season(table: pd.DataFrame, axis: SeasonAxis, columns: Sequence[str]) -> pd.DataFrame:
    """A model's `columns` by trial and plot ID. They are empty for a plot that gets no value."""
    positions = ["date", "sown"] if axis.unit == "days" else ["degree_days"]
    if lacking := [c for c in ("plot_id", *positions) if c not in table or table[c].isna().any()]:
        raise AerotraitError(
            f"Every row needs {listing(lacking)}. The tables of data/features have plot_id, date "
            "and sown once their trial has `sown` and `aerotrait run` has run. For a model in "
            "degree-days, add each flight's sum since sowing as degree_days."
        )
    if axis.unit == "days":
        days = (_dates(table, "date") - _dates(table, "sown")).dt.days
    else:
        days = _numbers(table[["degree_days"]])["degree_days"].round()
    labels = table.reindex(columns=[*LABELS]).assign(day=days, plot_id=table["plot_id"].astype(str))
    labels["flight"] = labels["flight"].astype(object).fillna(days).astype(str)
    features = _numbers(table[[c for c in flight_columns(axis, columns) if c in table]])
    features[labels["excluded"].isin([True]).to_numpy()] = float("nan")
    seasons = {}
    for trial, rows in labels.groupby(
        labels["trial"].astype(object).fillna(""), sort=False
    ).indices.items():
        with about(f"Trial {trial}" if trial else "The trial"):
            _require_whole(own := labels.iloc[rows], axis)
            flown = as_flights(own, features.iloc[rows])
            tables = {name: table for name, (_, table) in flown.items()}
            found = course_of(flown, axis, columns).features(tables, columns)
        seasons[trial] = found.where(enough_season(found, axis), axis=0)
    return pd.concat(seasons, names=["trial", "plot_id"])


def as_flights(labels: pd.DataFrame, features: pd.DataFrame) -> Flown:
    """One trial's rows by flight, from their `flight`, `day` and `plot_id`."""
    features = features.set_axis(pd.Index(labels["plot_id"]))
    rows = labels.groupby(["day", "flight"]).indices.values()
    flown = {
        labels["flight"].iloc[own[0]]: (float(labels["day"].iloc[own[0]]), features.iloc[own])
        for own in sorted(rows, key=lambda own: labels["day"].iloc[own[0]])
    }
    if len(flown) < len(rows):
        raise AerotraitError("A flight's rows have several dates. Give each date its own flight.")
    for name, (_, table) in flown.items():
        if len(twice := table.index[table.index.duplicated()]):
            raise AerotraitError(
                f"Flight {name} has several rows for {listing(twice, 3)}. Give each flight once, "
                "and tell trials and flights apart with the columns trial and flight."
            )
    return flown


def _require_whole(labels: pd.DataFrame, axis: SeasonAxis) -> None:
    whole = pd.to_numeric(labels["trial_plots"], errors="coerce")
    given = labels.groupby("flight")["plot_id"].transform("nunique")
    if axis.line_up and (short := given < whole.fillna(_FEWEST_PLOTS)).any():
        at = int(short.argmax())
        needed = f"its {whole.iloc[at]:g}" if whole.notna().iloc[at] else f"{_FEWEST_PLOTS} or more"
        raise AerotraitError(
            f"Flight {labels['flight'].iloc[at]} has {given.iloc[at]} of {needed} plots. A season "
            "is read from the whole trial, so send every plot, with excluded set to true for those "
            "that should not count."
        )


def _dates(table: pd.DataFrame, column: str) -> pd.Series:
    given = table[column].infer_objects()
    # pandas writes dates into JSON as milliseconds.
    if pd.api.types.is_numeric_dtype(given) and (given > 1e11).all():
        return pd.to_datetime(given, unit="ms")
    dates = pd.to_datetime(given.astype(str).str[:10], format="%Y-%m-%d", errors="coerce")
    if len(wrong := given[dates.isna()]):
        raise AerotraitError(f'{column} has "{wrong.iloc[0]}". Write dates as 2025-06-18.')
    return dates


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    try:
        return table.astype(float)
    except (TypeError, ValueError) as error:
        raise AerotraitError(f"A feature is not a number: {error}.") from None
