"""Where readings come from, combining them into records, and listing those that are left out."""

import datetime as dt
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

UNUSED_COLUMNS = ["source", "plot_id", "date", "trait", "value", "reason"]


@dataclass(frozen=True)
class Source:
    """Cells that hold readings of one trait."""

    trait: str
    heading: str
    """What the settings call the trait in this file."""
    column: int
    rows: pd.Index
    unit: str
    date: dt.date | None = None
    """The day of the visit, where the column has one of its own."""


def combine_readings(readings: pd.DataFrame, keys: list[str], classes: bool) -> pd.DataFrame:
    """The keys, `value` and `readings`: the mean, or for classes the mode.

    Each row counts as many times as its `readings` says. A tie goes to the higher class, since
    the rarer, more severe score is the one that a breeder must not miss.
    """
    if classes:
        votes = readings.groupby([*keys, "value"], sort=False, dropna=False, as_index=False)[
            "readings"
        ].sum()
        total = votes.groupby(keys, sort=False, dropna=False)["readings"].transform("sum")
        winners = votes.sort_values(["readings", "value"]).drop_duplicates(keys, keep="last")
        return winners.assign(readings=total).sort_index().reset_index(drop=True)
    weighted = readings.assign(value=readings["value"] * readings["readings"])
    sums = weighted.groupby(keys, sort=False, dropna=False)[["value", "readings"]].sum()
    return sums.assign(value=sums["value"] / sums["readings"]).reset_index()


def unused_records(records: pd.DataFrame, reason: pd.Series) -> pd.DataFrame:
    """The records that have a reason for being left out, in the columns of `Records.unused`."""
    unused = records.assign(reason=reason)[reason.notna()]
    value = unused["value"].astype("str").str.removesuffix(".0")
    return unused.assign(value=value)[UNUSED_COLUMNS].reset_index(drop=True)


def describe_sources(readings: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The keys, and `source`: the files, sheets and rows of each record's readings."""
    cells = readings.drop_duplicates([*keys, "place", "row"])
    places = _joined(cells.assign(source=cells["row"].astype("str")), [*keys, "place"], ", ")
    plural = places["source"].str.contains(",", regex=False).map({True: "s ", False: " "})
    places["source"] = places["place"] + plural.astype("str") + places["source"]
    return _joined(places, keys, "; ")[[*keys, "source"]]


def _joined(table: pd.DataFrame, keys: list[str], separator: str) -> pd.DataFrame:
    """The first row of each group, with the `source` of all its rows, without a loop in Python."""
    group = table.groupby(keys, sort=False, dropna=False).ngroup()
    sources = pa.table({"group": group, "source": pa.array(table["source"], pa.large_string())})
    lists = sources.group_by("group", use_threads=False).aggregate([("source", "list")])
    joined = pc.binary_join(lists.sort_by("group")[1], pa.scalar(separator, pa.large_string()))
    return table[~group.duplicated()].assign(source=pd.array(joined, dtype="str"))
