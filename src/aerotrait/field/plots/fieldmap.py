"""Field maps: a grid of plot IDs, laid out as the field is."""

import re

import numpy as np
import pandas as pd
from pydantic import Field

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_most
from aerotrait.field.tables.cells import Cells, read_cells
from aerotrait.field.tables.ids import without_point
from aerotrait.field.tables.notation import is_missing
from aerotrait.settings.schema.base import InputPath, Text
from aerotrait.settings.schema.trials import Spelling, Texts

_LABEL = re.compile(r"(?:v|x|row|col|column|range|pass|bed)[ ._]?\d+", re.IGNORECASE)


class FieldMap(Spelling):
    """A CSV file or sheet with a cell for each plot. An empty cell is a place without one."""

    file: InputPath
    sheet: Text | None = None
    fillers: Texts = Field(default_factory=list)
    """Labels, such as FILL, that mark a place without a plot."""


def read_field_map(field_map: FieldMap, ranges: int | None, rows: int | None) -> np.ndarray:
    """The IDs, top line first, with "" where there is no plot.

    A title, a line of row numbers or an empty line could also be part of the field. Whether it
    is has to be settled by the number of `ranges` (lines of the map) or `rows` (its columns).
    """
    cells = _only_sheet(field_map)
    ids = _without_titles(cells).apply(without_point)
    ids = ids.mask(ids.apply(is_missing), "")
    if not (ids != "").any(axis=None):
        raise AerotraitError(f"{cells.place} is empty. Give a grid of plot IDs.")
    ids = ids.set_axis(ids.columns + 1, axis=1)
    fillers = ids.apply(lambda column: column.str.lower().isin(map(str.lower, field_map.fillers)))
    lines = _field_lines(ids, fillers, ranges, f"{cells.place}, row", "ranges")
    ids, fillers = ids.loc[lines].T, fillers.loc[lines].T
    columns = _field_lines(ids, fillers, rows, f"{cells.place}, column", "rows")
    grid = ids.mask(fillers, "").loc[columns].T.to_numpy(dtype=object)
    named = pd.Series(grid[grid != ""])
    if len(repeats := named[named.duplicated()].unique()):
        raise AerotraitError(
            f"{cells.place} has these IDs more than once: {listing(repeats)}. "
            "Correct the map, or name them as `fillers`."
        )
    return grid


def _only_sheet(field_map: FieldMap) -> Cells:
    sheets = read_cells(field_map.file, field_map, [field_map.sheet] if field_map.sheet else [])
    # A sheet of notes is a column of sentences; a map is at least two cells wide.
    grids = [cells for cells in sheets if (cells.text != "").sum(axis=1).max() > 1] or sheets
    if len(grids) != 1:
        names = listing(cells.name for cells in grids)
        raise AerotraitError(
            f"{field_map.file} has the sheets {names}. Set `sheet` to the field map."
        )
    return grids[0]


def _without_titles(cells: Cells) -> pd.DataFrame:
    """The cells without what is plainly no part of the field.

    That is a line of a text file that has no separator, and words set off by an empty line.
    """
    text = cells.text
    if text.empty:
        return text
    empty = (text == "").all(axis=1)
    words = text.apply(lambda column: column.str.contains(r"[^\W\d]{3}"))
    wordy = words.any(axis=1) & ~is_most((text != "").mean(axis=1))
    above = (wordy | empty).cummin()
    title = above & (above & empty)[::-1].cummax()[::-1] & wordy[above].any()
    if cells.widths is not None and cells.widths.median() > 1:
        title |= (cells.widths <= 1) & (empty | wordy) | (text[0] == "sep=")
    return text[~title]


def _field_lines(
    ids: pd.DataFrame, fillers: pd.DataFrame, count: int | None, place: str, setting: str
) -> pd.Index:
    """Which lines of a table are part of the field."""
    filled = (ids != "").any(axis=1)
    trimmed = ids.loc[filled.idxmax() : filled[::-1].idxmax()]
    doubtful = _doubtful_lines(trimmed) & ~fillers.loc[trimmed.index].any(axis=1)
    sure = trimmed.index[~doubtful]
    if count is None and not doubtful.any():
        return sure
    between = trimmed.loc[sure.min() : sure.max()].index if len(sure) else sure
    for lines in (sure, between, trimmed.index, ids.index):
        if len(lines) == count:
            return lines
    if count is not None:
        raise AerotraitError(
            f"{place}s of plot IDs number {len(sure)}, but `{setting}` is {count}. Correct one."
        )
    line = doubtful.idxmax()
    content = listing(trimmed.loc[line][trimmed.loc[line] != ""], 4) or "empty"
    raise AerotraitError(
        f"{place} {line} ({content}) may be a title, labels or a gap rather than plots. Set "
        f"`{setting}` to {len(sure)} to leave out lines like it, or to {len(trimmed)} to keep them."
    )


def _doubtful_lines(ids: pd.DataFrame) -> pd.Series:
    """Empty lines, and outer lines whose cells are not shaped like the IDs in the middle."""
    doubtful = (ids == "").all(axis=1)
    middle = ids[~doubtful].iloc[(~doubtful).sum() // 2]
    usual = {_form(text) for text in middle if any(map(str.isdigit, text))}
    for lines in (ids.index, ids.index[::-1]) if usual and len(ids) > 1 else ():
        for line in lines:
            alike = [_form(text) in usual for text in ids.loc[line] if text]
            if alike and is_most(np.mean(alike)) and not _counts_lines(ids, line):
                break
            doubtful[line] = True
    return doubtful


def _form(text: str) -> str:
    """What IDs of one scheme have in common: A1 and BC22 have one form, and 101 another."""
    if _LABEL.fullmatch(text):
        return "label"
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))


def _counts_lines(ids: pd.DataFrame, line: int) -> bool:
    """Whether a line runs 1, 2, 3 ... while the plots' own numbers do not carry on from it."""
    numbers = pd.to_numeric(ids.loc[line], errors="coerce").dropna()
    if len(numbers) < 2 or not (numbers.diff().abs().iloc[1:] == 1).all():
        return False
    others = pd.to_numeric(ids.drop(line).stack(), errors="coerce").dropna()
    others = others[others.index.get_level_values(1).isin(numbers.index)]
    carried_on = others.isin([numbers.max() + 1, numbers.min() - 1]).any()
    return bool(numbers.max() < 100 and (others.isin(numbers).any() or not carried_on))
