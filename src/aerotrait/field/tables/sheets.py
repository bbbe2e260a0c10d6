"""Finding the table in a grid of cells: its header, its columns and its rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.field.tables.app_ids import with_plots
from aerotrait.field.tables.cells import Cells, Remembering, is_vector
from aerotrait.field.tables.dates import split_date
from aerotrait.field.tables.header_rows import find_header
from aerotrait.field.tables.ids import id_keys, is_summary, joined_ids
from aerotrait.field.tables.names import matching, name_key, split_unit
from aerotrait.field.tables.notation import marks_shown
from aerotrait.field.tables.remembered import remembered_cells
from aerotrait.settings.schema.trials import Table

REPEATED_HEADER = "the row repeats the header"
# Latitude and longitude, GeoJSON or well-known text.
_GPS_FIX = r"(?s)-?\d+[.,]\d+\s*[;, ]\s*-?\d+[.,]\d+.*|\{.*coordinates.*\}|(?i:point)[ Z]*\(.*\)"


@dataclass(frozen=True)
class Sheet(Remembering):
    """A table with named columns. A column is known by its position, as names can repeat."""

    cells: Cells
    headings: list[str]
    subheadings: list[str]
    """A second header row: units, or the variables' names in a BrAPI table."""
    rows: pd.DataFrame
    """The text of the rows that are not empty, under the numbers that the user sees."""
    decimal: str | None = None
    """The decimal mark, if the settings give it."""
    parts: Sequence[tuple[str, ...]] = ()
    """Where the header has several rows, the cells over each column from the top down."""
    expected_decimal: str = ""
    """In the place of `decimal`, a mark that holds only while the numbers do not belie it."""
    predictions: tuple[str, ...] = ()
    """The names of what was taken out, as it is predicted and not measured."""

    @property
    def place(self) -> str:
        return self.cells.place

    @property
    def row_prefix(self) -> str:
        """What goes before a row's number in a message."""
        return f"{self.place}, {self.row_word}"

    @property
    def row_word(self) -> str:
        return "feature" if self.cells.kind == "layer" else "row"

    @property
    def names(self) -> list[str]:
        return [name for name in dict.fromkeys(self.headings + self.subheadings) if name]

    @cached_property
    def distinct(self) -> list[str]:
        """The headings that each name just one column."""
        return [name for name in self.headings if len(self._spelled[name]) == 1 and name]

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the numbers written as text show beyond doubt."""
        sample = self.rows.head(5000)
        return set().union(*(marks_shown(sample[at][~self.typed(at)]) for at in sample))

    def typed(self, column: int) -> pd.Series:
        """Whether the file stores each cell of a column as a number or date."""
        if self.cells.typed is None:
            return pd.Series(False, index=self.rows.index)
        return self.cells.typed[column].loc[self.rows.index]

    @cached_property
    def _spelled(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, heading in enumerate(self.headings):
            positions.setdefault(heading, []).append(at)
        return positions

    def candidates(self, name: str) -> list[int]:
        if name and name in self._spelled:
            return self._spelled[name]
        cells = [(at, part) for at, parts in enumerate(self.parts) for part in parts]
        return (
            matching(name, self.headings)
            or [cells[found][0] for found in matching(name, [part for _, part in cells])]
            or matching(name, [" ".join(parts) for parts in self.parts])
            or matching(name, self.subheadings)
        )

    def parts_of(self, column: int) -> tuple[str, ...]:
        return self.parts[column] if self.parts else (self.headings[column],)

    def find(self, name: str) -> int | None:
        """The column of that name, if there is one."""
        found = self.candidates(name)
        if len(found) > 1 and not all(self.rows[at].equals(self.rows[found[0]]) for at in found):
            raise AerotraitError(
                f'{self.place} has {len(found)} columns that could be "{name}": '
                f"{listing(f'{self.headings[at]} (column {at + 1})' for at in found)}. "
                "Give each its own heading, and name it in full. For several readings or visits "
                "of a trait, list them under `columns`."
            )
        return found[0] if found else None

    def column(self, name: str, setting: str) -> int:
        """The column that a setting names."""
        found = self.find(name)
        if found is None:
            self.refuse_predictions([name])
            raise AerotraitError(
                f'{self.place} has no column "{name}", which `{setting}` names. '
                f"{suggestion(name, self.names)}"
            )
        return found

    def refuse_predictions(self, names: Sequence[str]) -> None:
        """Raise an error if one of the names, which the table seems to lack, is of a prediction."""
        if found := [self.predictions[at] for n in names for at in matching(n, self.predictions)]:
            raise AerotraitError(
                f'{self.place}: "{found[0]}" holds predictions of aerotrait, which never count as '
                "measurements or features. Name what was measured instead."
            )

    def texts(self, name: str, setting: str) -> pd.Series:
        return self.rows[self.column(name, setting)]

    def headed(self, keys: Collection[str]) -> list[str]:
        """The headings of the columns that `named` finds."""
        return [self.headings[at] for at in self.named(keys)]

    def named(self, keys: Collection[str]) -> list[int]:
        """The columns whose name, without case, separators or unit, is one of the keys."""
        return [
            at for at, name in enumerate(self.headings) if name_key(split_unit(name)[0]) in keys
        ]

    def unit(self, column: int) -> str:
        """The unit that a column's heading, or the row under it, gives."""
        stated = (split_unit(split_date(part)[0])[1] for part in self.parts_of(column))
        return next(filter(None, stated), self.subheadings[column].strip("()[]"))

    def labels(self, column: int) -> pd.Series:
        """A column's texts, missing where empty. Field Book's `location`, a GPS fix, is none."""
        texts = self.rows[column]
        return texts.mask((texts == "") | texts.str.fullmatch(_GPS_FIX))

    def ids(self, names: Sequence[str]) -> pd.Series:
        parts = [self.texts(name, "id") for name in names]
        return self.once(("ids", *names), lambda: joined_ids(parts)).copy()

    def notes(self, id_names: Sequence[str]) -> pd.Series:
        """What each row is if it is not a plot: a repeat of the header, or a mean or total."""
        ids, column = self.ids(id_names), self.column(id_names[0], "id")
        return self.once(("notes", *id_names), lambda: self.notes_by(ids, column)).copy()

    def notes_by(self, ids: pd.Series, column: int) -> pd.Series:
        """The same, for rows that `ids` label and whose header `column` would repeat."""
        notes = pd.Series(None, index=ids.index, dtype="str")
        summary = is_summary(ids)
        for _, texts in self.rows[ids == ""].items() if (ids == "").any() else ():
            summary.loc[texts.index] |= is_summary(texts)
        notes[summary] = "the row is a summary, not a plot"
        for row in ids.index[self.rows[column] == self.headings[column]]:
            cells = enumerate(self.rows.loc[row])
            if any(text not in (*self.parts_of(at), self.subheadings[at]) for at, text in cells):
                raise AerotraitError(
                    f"{self.row_prefix} {row} starts another table, with other columns. "
                    "Give each table its own sheet or file."
                )
            notes.loc[row] = REPEATED_HEADER
        return notes

    def refuse_formulas(self, column: int, rows: pd.Index) -> None:
        """Raise an error if one of these cells has a formula in the place of its result."""
        if formulas := [row for row, at in self.cells.formulas if at == column and row in rows]:
            row, texts = min(formulas), self.rows[column]
            raise AerotraitError(
                f"{self.row_prefix} {row}: {self.headings[column]} is the formula {texts[row]}, "
                "whose result is not stored. Open the file in a spreadsheet, recalculate it and "
                "save it."
            )

    def matches(self, where: Mapping[str, Sequence[str]]) -> pd.Series:
        """Which rows `where` keeps."""
        return rows_with([self], where, "where", self.place).set_axis(self.rows.index)


def rows_with(
    sheets: Sequence[Sheet], where: Mapping[str, Sequence[str]], setting: str, place: object
) -> pd.Series:
    """Which rows of the sheets, end to end, have one of the given values in each given column."""
    chosen = pd.Series(True, index=range(sum(len(sheet.rows) for sheet in sheets)))
    for name, values in where.items():
        texts = pd.concat([sheet.texts(name, setting) for sheet in sheets], ignore_index=True)
        chosen &= among(texts, values, f"{place}: `{setting}` names a {name}")
    if where and not chosen.any():
        raise AerotraitError(
            f"{place}: no {sheets[0].row_word} matches all of `{setting}` at once. Correct its "
            "values."
        )
    return chosen


def among(texts: pd.Series, values: Sequence[str], subject: str) -> pd.Series:
    """Which texts are one of the values: as spelled, or failing that as IDs are matched."""
    distinct = pd.Series(texts.unique(), dtype="str")
    inexact = pd.Series(values, dtype="str").loc[lambda given: ~given.isin(distinct)]
    if inexact.empty:
        return texts.isin(values)
    keys, wanted = id_keys(distinct), id_keys(inexact)
    if len(absent := inexact[~wanted.isin(keys)]):
        raise AerotraitError(
            f"{subject} that is not there: {listing(absent)}. "
            f"{suggestion(absent.iloc[0], distinct[distinct != ''].head(2000))}"
        )
    return texts.isin([*values, *distinct[keys.isin(wanted)]])


def read_sheets(table: Table, keyed: bool = True, cache: Path | None = None) -> list[Sheet]:
    """The sheets or layers of a file that have the table's ID column.

    Without `keyed`, the columns under `id` only mark the header, and hold no IDs. With a
    `cache` folder, a file that many flights share is parsed once.
    """
    if is_vector(table.file):
        from aerotrait.field.tables.vectors import read_layers  # GDAL is slow to import

        return _with_ids(read_layers(table.file, table.layer, table.encoding), table, keyed)
    try:
        return _with_ids(remembered_cells(table.file, table, table.sheet, cache), table, keyed)
    except AerotraitError as error:
        keys = [f"`{key}`" for key in ("encoding", "separator") if getattr(table, key)]
        if not (keys and table.file.is_file()):
            raise
        raise AerotraitError(
            f"{error} If the file was saved again in another way, change or remove its "
            f"{' and '.join(keys)}."
        ) from None


def _with_ids(found: Sequence[Cells], table: Table, keyed: bool) -> list[Sheet]:
    """The tables that have the ID column. One that the settings name has to have it."""
    asked = (*table.id, table.decimal, table.check_decimal, keyed)
    sheets = [cells.once(asked, partial(_as_set, cells, table, keyed)) for cells in found]
    with_ids = [sheet for sheet in sheets if all(map(sheet.candidates, table.id))]
    if not any(sheet.names for sheet in sheets):
        raise AerotraitError(f"{table.file} is empty, or has no columns. Save or export it again.")
    if not with_ids or table.sheet or table.layer:
        for sheet in sorted(sheets, key=lambda sheet: -sheet.rows.size):
            sheet.ids(table.id)
    for sheet in with_ids:
        sheet.once("long rows", partial(_refuse_long_rows, sheet))
    return with_ids


def _as_set(cells: Cells, table: Table, keyed: bool) -> Sheet:
    sheet = as_sheet(cells, table.id, table.decimal, keyed)
    if table.decimal and table.check_decimal:
        return replace(sheet, decimal=None, expected_decimal=table.decimal)
    return sheet


def as_sheet(
    cells: Cells, ids: Sequence[str] = (), decimal: str | None = None, keyed: bool = True
) -> Sheet:
    """Find the header among any title rows, with the rows of units or labels that it has."""
    cells = with_plots(cells)
    text = cells.text[(cells.text != "").any(axis=1)]
    if text.empty:
        return Sheet(cells, [], [], text)
    if cells.kind == "layer":
        blank = [""] * text.shape[1]
        return Sheet(cells, text.iloc[0].tolist(), blank, cells.text.iloc[1:], decimal)
    headings, subheadings, parts, rows = find_header(cells, text, ids, keyed)
    return Sheet(cells, headings, subheadings, rows, decimal, parts)


def _refuse_long_rows(sheet: Sheet) -> None:
    """An unquoted separator in a cell, such as a decimal comma, shifts the cells after it."""
    widths = sheet.cells.widths
    if widths is None or sheet.rows.empty:
        return
    width = widths.loc[: sheet.rows.index[0] - 1].max()
    widths = widths.loc[sheet.rows.index]
    spilled = (sheet.rows.iloc[:, width:] != "").any(axis=1)
    spilled |= widths > max(width, widths.mode()[0])
    if spilled.any():
        row = spilled.idxmax()
        raise AerotraitError(
            f"{sheet.place}, row {row} has {widths[row]} cells, and the header has {width}. Put "
            f'quotes around a cell that holds "{sheet.cells.separator}", or set `separator`.'
        )
