"""Telling what a plot layer or field book holds, so that its settings can be written for it.

Nothing here is used to read records. What cannot be told is None, for the user to fill in.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.rules import is_few
from aerotrait.field.plots.coordinates import coordinate_columns
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.events import holds_dates
from aerotrait.field.records.layouts import long_columns
from aerotrait.field.records.predictions import without_predictions
from aerotrait.field.records.stamps import first_values
from aerotrait.field.records.wide import trait_heading
from aerotrait.field.tables import headings
from aerotrait.field.tables.app_ids import APP_ID, ORDER
from aerotrait.field.tables.cells import Cells
from aerotrait.field.tables.columns import (
    NEARLY_UNIQUE,
    dates_of_measuring,
    id_by_name,
    id_choices,
    is_running,
    position_pairs,
    trial_columns,
    used_once,
)
from aerotrait.field.tables.dates import order_shown
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key, split_unit
from aerotrait.field.tables.notation import NUMBER_LIKE, is_missing
from aerotrait.field.tables.remembered import remembered_cells
from aerotrait.field.tables.sheets import Sheet, as_sheet
from aerotrait.field.tables.vectors import read_layers
from aerotrait.settings.schema.trials import FieldBook, PlotLayer, Spelling

_DESIGN = (*headings.FIXED_FOR_A_PLOT, *headings.POSITION, *headings.TRIAL, *headings.VISIT)
_NOT_TRAITS = (*_DESIGN, *headings.PLOT, *headings.MAYBE_PLOT, *headings.DATE)


@dataclass(frozen=True)
class Guess:
    """What a vector file, CSV file or workbook seems to hold."""

    sheet: Sheet
    """The largest layer, or the largest of the tables that have IDs."""
    id: list[str] | None
    """The value for `id`."""
    sheets: Sequence[str] = ()
    """The names of the layers, or of the sheets that hold a table, if there are several."""
    is_field_map: bool = False
    """A headerless grid of plot IDs is not a field book."""

    @property
    def ids(self) -> list[str]:
        return [plot for plot in self.sheet.ids(self.id) if plot] if self.id else []

    @property
    def traits(self) -> list[str]:
        """The columns, or in a long table the trait names, that look like measurements."""
        rows, book = self.sheet.rows, FieldBook(file=Path(), id=["unknown"])
        if long := long_columns(self.sheet, book):
            groups = rows[long[1]].groupby(rows[long[0]], sort=False)
            return [str(name) for name, texts in groups if name and is_measured(texts)]
        return [] if self.is_field_map else measured_columns(self.sheet, self.id or [])

    def has_shapes(self, kind: str) -> bool:
        """Whether it has a "Point" or a "Polygon". A table's coordinates are points."""
        if (shapes := self.sheet.cells.geometry) is None:
            return kind == "Point" and coordinate_columns(self.sheet) is not None
        return bool(shapes.geom_type.isin([kind, f"Multi{kind}"]).any())

    @cached_property
    def spelling(self) -> dict[str, Any]:
        """The keys that say how the file is written. UTF-8, commas and decimal points need none."""
        sheet, cells = self.sheet, self.sheet.cells
        keys: dict[str, Any] = {}
        if cells.encoding not in (None, "ascii", "utf-8", "utf-8-sig"):
            keys["encoding"] = cells.encoding
        if cells.separator not in (None, ","):
            keys["separator"] = cells.separator
        if cells.separator and sheet.decimal_marks == {","}:
            keys |= {"decimal": ",", "check_decimal": True}
        # One site's dates do not show how another writes them.
        sites = self.sheets or any(sheet.labels(at).nunique() > 1 for at in trial_columns(sheet))
        dates = sheet.rows[dates_of_measuring(sheet)].stack().astype("str")
        return keys | ({"date_order": order} if not sites and (order := order_shown(dates)) else {})


def recognise_layer(path: Path) -> Guess:
    """Look at a vector file for the attribute of IDs. One that counts gives way to any other."""
    layers = read_layers(path)
    sheet = without_predictions(as_sheet(max(layers, key=lambda layer: len(layer.geometry))))
    several = [layer.name for layer in layers if len(layers) > 1]
    likely = id_by_name(sheet, unique=True)
    for names in id_choices(sheet, headings.PLOT if likely else (*headings.PLOT, "id")):
        ids = sheet.ids(names)
        counts = is_running(ids) and float(ids[ids != ""].iloc[0]) <= 2
        if not counts and (used_once(ids) >= NEARLY_UNIQUE or _joins_rows(path, sheet, names)):
            return Guess(sheet, names, several)
    return Guess(sheet, likely or _only_label(sheet), several)


def _joins_rows(path: Path, sheet: Sheet, names: list[str]) -> bool:
    """Whether the features that share an ID are read as the crop rows of one plot."""
    try:
        return len(read_plots(PlotLayer(file=path, id=names, layer=[sheet.cells.name]))) > 1
    except AerotraitError:
        return False


def recognise_table(path: Path, plot_ids: Iterable[str] = ()) -> Guess:
    """Look at a table for its ID column. Known `plot_ids` settle the ID."""
    known = id_keys(list(plot_ids))
    read = remembered_cells(path, Spelling())
    sheets = [without_predictions(_with_header(cells)) for cells in read]
    tables = [sheet for sheet in sheets if len(sheet.rows) and len(sheet.names) > 1] or sheets[:1]
    found = [(sheet, _id_by_values(sheet, known) or id_by_name(sheet)) for sheet in tables]
    found = [pair for pair in found if pair[1]] or found
    sheet, names = max(found, key=lambda pair: pair[0].rows.size)
    if _is_field_map(sheet):
        return Guess(sheet, None, is_field_map=True)
    return Guess(sheet, names, [table.cells.name for table, _ in found if len(found) > 1])


def _with_header(cells: Cells) -> Sheet:
    """A likely name for the ID finds the header more surely than counting words does."""
    top = {name_key(text): text for text in cells.text.head(30).to_numpy().ravel()}
    return as_sheet(cells, [top[key] for key in headings.PLOT if key in top][:1])


def _is_field_map(sheet: Sheet) -> bool:
    """Whether the header is like the cells under it, and they are all different IDs."""
    numbered = [name for name in sheet.names if any(map(str.isdigit, name))]
    if len(numbered) < 2 or is_few(len(numbered) / len(sheet.names)):
        return False
    cells = sheet.cells.text.head(200).stack()
    cells = cells[cells.str.contains(r"\d")]
    forms = cells.str.replace(r"\d+", "9", regex=True).value_counts()
    return bool(min(cells.nunique(), forms.iloc[0]) > 0.9 * len(cells)) and "9.9" not in forms


def _id_by_values(sheet: Sheet, known: pd.Series) -> list[str] | None:
    """The column that holds the most known IDs and little else."""
    if known.empty or sheet.rows.empty:
        return None
    scores, plots = {}, set(known)
    for names in [*([name] for name in sheet.distinct), *position_pairs(sheet)]:
        keys = set(id_keys(sheet.ids(names).drop_duplicates())) - {""}
        if (found := len(plots & keys)) and not is_few(found / len(keys)):
            scores[tuple(names)] = found
    # With plots numbered from 1, scores, rows and entry numbers are all valid IDs.
    if named := [own for own in id_choices(sheet, headings.PLOT) if tuple(own) in scores]:
        return named[0]
    best = [names for names, score in scores.items() if score == max(scores.values())]
    if len(best) != 1 or (len(best[0]) == 1 and name_key(best[0][0]) in _DESIGN):
        return None
    return None if is_few(scores[best[0]] / min(len(known), len(sheet.rows))) else list(best[0])


def _only_label(sheet: Sheet) -> list[str] | None:
    """The one attribute that is text and differs for every feature, if there is just one."""
    labels = [
        name
        for at, name in enumerate(sheet.headings)
        if not sheet.typed(at).any() and sheet.rows[at].is_unique and (sheet.rows[at] != "").all()
    ]
    return labels if len(labels) == 1 else None


def is_measured(texts: pd.Series) -> bool:
    """Whether cells hold numbers, or dates that differ between plots as those of heading do."""
    filled = first_values(texts[~is_missing(texts)])
    numbers = len(filled) and filled.str.fullmatch(NUMBER_LIKE.pattern).mean() > 0.8
    return bool(numbers or (filled.nunique() > 1 and holds_dates(filled)))


def measured_columns(sheet: Sheet, ids: list[str]) -> list[str]:
    units = sheet.named(["observationunitdbid", "observationunitname"])
    brapi = units and not sheet.named(["person"])
    names, dates = [], dates_of_measuring(sheet)
    ids = [*ids, ORDER] if APP_ID in sheet.names else ids
    for at, heading in enumerate(sheet.headings):
        key = name_key(split_unit(heading)[0])
        if heading in ids or key in _NOT_TRAITS or key.endswith("dbid") or at in dates:
            continue
        name = (sheet.subheadings[at] if brapi else "") or trait_heading(sheet, at)
        if name and name not in names and is_measured(sheet.rows[at]):
            names.append(name)
    return names
