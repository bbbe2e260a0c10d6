"""The IDs that plots go by in the Field Book app, and the plots that they stand for.

The app refuses an ID that any of its fields has, or one with a slash, and it may export no other
column. So an ID holds its list's mark, its trial and its plot.
"""

from dataclasses import replace
from urllib.parse import quote, unquote

import pandas as pd

from aerotrait.field.tables.cells import Cells
from aerotrait.field.tables.names import name_key

APP_ID = "aerotrait_id"
ORDER = "order"
"""The column that counts the plots along the walk."""
_HEADER_ROWS = 30


def app_id(mark: str, trial: str, plot: str) -> str:
    """One ID, in characters that the app and a spreadsheet leave alone.

    >>> app_id("3fa9c1", "north", "A/12")
    '3fa9c1~north~A%2F12'
    """
    return "~".join(quote(part, safe="").replace("~", "%7E") for part in (mark, trial, plot))


def with_plots(cells: Cells) -> Cells:
    """A table that has such IDs gets the `plot_id` and `trial` that they name."""
    top = cells.text.iloc[:_HEADER_ROWS]
    named = pd.Series(top.to_numpy().ravel(), dtype="str").str.fullmatch("(?i)aerotrait.id")
    rows, columns = named.to_numpy().reshape(top.shape).nonzero()
    if not len(rows):
        return cells
    header, text = top.iloc[rows[0]].map(name_key), cells.text.copy()
    text.loc[header.name, columns[0]] = APP_ID
    parts = text[columns[0]].str.extract(r"^[^~]+~(?P<trial>[^~]+)~(?P<plot_id>[^~]+)$")
    for name in ("plot_id", "trial"):
        at = next(iter(header.index[header == name_key(name)]), text.shape[1])
        text[at] = parts[name].map(unquote, "ignore").fillna(text.get(at, "")).astype("str")
        text.loc[header.name, at] = name
    added = text.shape[1] - cells.text.shape[1]
    return replace(
        cells,
        text=text,
        typed=None if cells.typed is None else cells.typed.reindex_like(text).eq(True),
        widths=None if cells.widths is None else cells.widths + added,
    )
