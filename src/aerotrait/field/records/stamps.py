"""Cells that date their own values, as in Breedbase's `81,2024-06-03 09:10|95,2024-06-17 08:55`."""

from dataclasses import replace

import pandas as pd

from aerotrait.field.records.readings import Source
from aerotrait.field.tables.sheets import Sheet

_STAMP = r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[T _]\d\d?:\d\d[^,;|]*)?"
_OPERATOR = r"(?:,[^\W\d][^,;|]*)?"
_STAMPED = rf"[^|]*[,;] *{_STAMP} *{_OPERATOR}"


def first_values(texts: pd.Series) -> pd.Series:
    """Each cell's first value, without its timestamp."""
    return texts.str.replace(rf" *[,;] *{_STAMP}.*", "", regex=True)


def unstamped(sheet: Sheet, source: Source) -> list[tuple[Sheet, Source, pd.Series]]:
    """The sheet with the first value of each cell, then with the second, and so on.

    Each comes with the rows that have such a value, and with its timestamps.
    """
    texts = sheet.rows[source.column].loc[source.rows]
    stamped = texts.str.fullmatch(rf"{_STAMPED}(?:\|{_STAMPED})*")
    found = [(sheet, replace(source, rows=texts.index[~stamped]), texts[:0].rename("stamp"))]
    for _, cells in texts[stamped].str.split("|", expand=True).items():
        parts = cells.dropna().str.strip().str.extract(rf"^(.*?) *[,;] *({_STAMP}) *{_OPERATOR}$")
        rows = sheet.rows.copy()
        rows.loc[parts.index, source.column] = parts[0]
        stamps = parts[1].rename("stamp")
        found.append((replace(sheet, rows=rows), replace(source, rows=parts.index), stamps))
    return found
