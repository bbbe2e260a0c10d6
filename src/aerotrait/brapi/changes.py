"""What has changed in a study since it was stored."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from aerotrait.brapi.doubts import usable_values
from aerotrait.brapi.observations import OBSERVATION, PLANT, SENT, STAMP, VALUE
from aerotrait.brapi.stored import Tables
from aerotrait.brapi.units import SHAPE, UNIT, own_id
from aerotrait.brapi.variables import HEADING, VARIABLE
from aerotrait.core.wording import counted
from aerotrait.field.tables.dates import possible_days
from aerotrait.field.tables.notation import rough_numbers

COLUMNS = ["what", "change", "plot", "variable", "field", "before", "after"]
_SHOWN = 5


def with_corrections(old: Tables, new: pd.DataFrame) -> pd.DataFrame:
    """The new observations. Each keeps the user's value for as long as the server keeps its own."""
    before, after = _paired(old.observations.assign(given=usable_values(old)), new)
    known = before.reindex(after.index)
    is_corrected = _same(known[SENT], after[SENT]) & ~_same(known[VALUE], known["given"])
    kept = known[VALUE].str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
    kept = kept.where(is_corrected, after[VALUE])
    return new.assign(**{VALUE: kept.to_numpy()})


def changes(old: Tables, new: Tables) -> pd.DataFrame:
    """A row for each plot, variable or value that came or went, and for each field that differs."""
    plots = pd.concat(
        [own.set_index(UNIT, drop=False)[own_id(own)] for own in (new.plots, old.plots)]
    )
    names = plots[~plots.index.duplicated()]
    found = [
        _compared("plot", *(own.plots.set_index(UNIT, drop=False) for own in (old, new))),
        _compared("variable", *(own.variables.set_index(VARIABLE) for own in (old, new))),
        _compared("value", *_paired(old.observations, new.observations)),
    ]
    table = pd.concat([pd.DataFrame(columns=[UNIT, *COLUMNS]), *found], ignore_index=True)
    return table.assign(plot=table[UNIT].map(names))[COLUMNS].fillna("").astype("str")


def described(found: pd.DataFrame) -> Iterator[str]:
    """Each kind of change with its count, and the first few of each."""
    for (what, change), rows in found.groupby(["what", "change"], sort=False):
        is_by_field = change == "changed" and what != "value"
        count = len(rows.drop_duplicates(["plot", HEADING]) if is_by_field else rows)
        yield f"  {counted(count, str(what))} {change}:"
        for row in rows.head(_SHOWN).itertuples():
            subject = ", ".join(filter(None, (row.plot and f"plot {row.plot}", row.variable)))
            values = f"{row.before}{row.after}"
            if change == "changed":
                values = f"{row.field} {row.before or 'none'} -> {row.after or 'none'}".strip()
            values = "its shape" if row.field == SHAPE else values
            yield f"    {subject}{f': {values}' if values else ''}"
        if len(rows) > _SHOWN:
            yield "    ..."


def _same(one: pd.Series, other: pd.Series) -> pd.Series:
    """A spreadsheet may have saved the first with its own dates, decimal mark or ten digits."""
    same = (one == other) | np.isclose(rough_numbers(one), rough_numbers(other), 1e-9, 0)
    pairs = zip(one[~same].fillna(""), other[~same], strict=True)
    same[~same] = np.array([theirs in possible_days(ours) for ours, theirs in pairs], bool)
    return same


def _paired(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both under keys that pair them. Some servers give an overwritten value a new DbId."""
    same = [OBSERVATION, UNIT, VARIABLE]
    ids = [pd.MultiIndex.from_frame(own[same]) for own in (old, new)]
    keyed = []
    for own, ours, theirs in ((old, *ids), (new, *ids[::-1])):
        key = own[[*same, PLANT]].copy()
        key[OBSERVATION] = key[OBSERVATION].where(ours.isin(theirs), "")
        key["nth"] = key.groupby(list(key)).cumcount()
        keyed.append(own.set_axis(pd.MultiIndex.from_frame(key).to_flat_index()))
    return keyed[0], keyed[1]


def _compared(what: str, old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    is_value, labels = what == "value", [name for name in (UNIT, HEADING) if name in new]
    added, removed = new[~new.index.isin(old.index)], old[~old.index.isin(new.index)]
    parts = [added[labels].assign(change="added", after=added[SENT] if is_value else "")]
    after = new[new.index.isin(old.index)]
    before = old[~old.index.duplicated()].reindex(after.index)
    for field in (SENT, STAMP) if is_value else new.columns:
        pairs = after[labels].assign(before=before[field], after=after[field], change="changed")
        same = (_same if field == SENT else pd.Series.eq)(before[field], after[field])
        parts.append(pairs[~same].assign(field="" if field == SENT else field))
    parts.append(removed[labels].assign(change="removed", before=removed[SENT] if is_value else ""))
    return pd.concat(parts, ignore_index=True).assign(what=what)
