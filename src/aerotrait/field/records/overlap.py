"""How much of one field book's measurements another holds, which tells a correction of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from aerotrait.field.records.recognise import measured_columns
from aerotrait.field.tables import headings
from aerotrait.field.tables.columns import (
    dates_of_measuring,
)
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.notation import is_missing
from aerotrait.field.tables.sheets import Sheet

_OCCASION = (*headings.VISIT, *headings.TRIAL, *headings.TRAIT)
_PLACE = ["occasion", "column", "plot"]


@dataclass(frozen=True)
class Likeness:
    """A newer book, measured against the cells of an older one."""

    covered: float = 0.0
    """The share that it has a row and a column for, on the same day and site."""
    same: float = 0.0
    """The share that it has unchanged. A column's commonest value is alike by chance, and so
    counts only if there is no other."""
    changed: int = 0
    respelled: bool = False
    """Whether it has a comma for a point, or a point for a comma."""


def likeness(old: Sequence[Sheet], new: Sequence[Sheet], ids: list[str]) -> Likeness:
    """Compare the tables of two books, which have their plot IDs in the same columns."""
    measured = {name_key(name) for sheet in old for name in measured_columns(sheet, ids)}
    measured |= set(headings.VALUE)
    before, after = _cells(old, ids, measured), _cells(new, ids, measured)
    before = before[~is_missing(before["value"])]
    if before.empty:
        return Likeness(covered=1.0)
    same = _among(before, after, [*_PLACE, "value"])
    counts = before.groupby(["column", "value"])["plot"].transform("size")
    telling = (counts < counts.groupby(before["column"]).transform("max")) | (counts == 1)
    share = same[telling].mean() if telling.any() else same.mean()
    covered, as_written = _among(before, after, _PLACE), _among(before, after, [*_PLACE, "text"])
    return Likeness(covered.mean(), share, (~same).sum(), not as_written.equals(same))


def _among(cells: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> pd.Series:
    found = pd.MultiIndex.from_frame(cells[columns]).isin(pd.MultiIndex.from_frame(others[columns]))
    return pd.Series(found, index=cells.index)


def _cells(sheets: Sequence[Sheet], ids: list[str], measured: set[str]) -> pd.DataFrame:
    parts = [pd.DataFrame(columns=[*_PLACE, "text"], dtype="str")]
    for sheet in (sheet for sheet in sheets if all(map(sheet.candidates, ids))):
        occasion = pd.Series(sheet.cells.name if len(sheets) > 1 else "", sheet.rows.index)
        for at in sorted({*sheet.named(_OCCASION), *dates_of_measuring(sheet)}):
            occasion += "|" + sheet.labels(at).fillna("")
        rows = pd.DataFrame({"occasion": occasion, "plot": id_keys(sheet.ids(ids))})
        for at, names in enumerate(zip(sheet.headings, sheet.subheadings, strict=True)):
            if measured & set(map(name_key, names)):
                text = sheet.rows[at].str.replace(r"[.,]0+$", "", regex=True)
                parts.append(rows.assign(column=name_key("".join(names)), text=text))
    cells = pd.concat(parts, ignore_index=True)
    return cells.assign(value=cells["text"].str.replace(",", "."))
