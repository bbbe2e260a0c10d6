"""Telling what a plot layer or field book holds, so that its settings can be written for it.

Nothing here is used to read records. What cannot be told is None, for the user to fill in.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.field.plots.coordinates import coordinate_columns
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.events import holds_dates
from aerotrait.field.records.layouts import dates_of_measuring, long_columns
from aerotrait.field.records.stamps import first_values
from aerotrait.field.records.wide import trait_heading
from aerotrait.field.tables import headings
from aerotrait.field.tables.cells import Cells, read_cells
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key, split_unit
from aerotrait.field.tables.notation import NUMBER_LIKE, is_missing
from aerotrait.field.tables.sheets import Sheet, as_sheet
from aerotrait.field.tables.vectors import read_layers
from aerotrait.settings.schema.trials import FieldBook, PlotLayer, Spelling

Layout = Literal["wide", "long", "fieldbook", "brapi", "fieldmap"]

_DESIGN = (*headings.FIXED_FOR_A_PLOT, *headings.POSITION, *headings.TRIAL, *headings.VISIT)
_NOT_TRAITS = (*_DESIGN, *headings.PLOT, *headings.MAYBE_PLOT, *headings.DATE)


@dataclass(frozen=True)
class LayerGuess:
    """What a vector file seems to hold."""

    layer: str | None
    """The value for `layer`: None if the file has one layer. With several, the largest."""
    layers: list[str]
    """All its layers, if it has several."""
    attributes: list[str]
    id: list[str] | None
    """The value for `id`."""
    ids: list[str]
    """The IDs under `id`, to pass to `recognise_table`."""
    points: bool
    """Whether it needs `size_m`."""
    traits: list[str]
    """The attributes that look like measurements."""
    polygons: bool = False


@dataclass(frozen=True)
class TableGuess:
    """What a CSV file or workbook seems to hold."""

    sheet: str | None
    """The value for `sheet`: None unless several sheets hold a table. Then the best match."""
    sheets: list[str]
    """All the sheets that hold a table, if there are several."""
    columns: list[str]
    id: list[str] | None
    """The value for `id`."""
    layout: Layout
    """`fieldmap` is a headerless grid of plot IDs, which is not a field book."""
    traits: list[str]
    """The columns, or in a long table the trait names, that look like measurements."""
    coordinates: tuple[str, str] | None
    """Its columns of coordinates, with which it can also be a plot layer."""
    tables: Sequence[Sheet] = ()
    """The tables that it holds, the best match first."""


def recognise_layer(path: Path) -> LayerGuess:
    """Look at a vector file for its attributes and the one that identifies the plots."""
    layers = read_layers(path)
    largest = max(layers, key=lambda layer: len(layer.geometry))
    sheet = as_sheet(largest)
    several = len(layers) > 1
    names = _layer_id(path, sheet, [largest.name] if several else [])
    return LayerGuess(
        layer=largest.name if several else None,
        layers=[layer.name for layer in layers] if several else [],
        attributes=sheet.names,
        id=names,
        ids=[plot for plot in sheet.ids(names) if plot] if names else [],
        points=bool(largest.geometry.geom_type.isin(["Point", "MultiPoint"]).any()),
        traits=measured_columns(sheet, names or []),
        polygons=bool(largest.geometry.geom_type.isin(["Polygon", "MultiPolygon"]).any()),
    )


def _layer_id(path: Path, sheet: Sheet, layer: list[str]) -> list[str] | None:
    """The attribute of IDs. One that only counts the features gives way to any other."""
    likely = id_by_name(sheet, unique=True)
    for names in _named(sheet, headings.PLOT if likely else (*headings.PLOT, "id")):
        ids = sheet.ids(names)
        if not _is_counter(ids) and (_used_once(ids) >= 0.8 or _joins_rows(path, names, layer)):
            return names
    return likely or _only_label(sheet)


def _joins_rows(path: Path, names: list[str], layer: list[str]) -> bool:
    """Whether the features that share an ID are read as the crop rows of one plot."""
    try:
        return len(read_plots(PlotLayer(file=path, id=names, layer=layer))) > 1
    except AerotraitError:
        return False


def is_running(ids: pd.Series) -> bool:
    """Whether values rise from row to row in steps of one, but for a few rows that were deleted."""
    steps = pd.to_numeric(ids[ids != ""], errors="coerce").diff().iloc[1:]
    return bool(len(steps) and (steps > 0).all() and (steps == 1).mean() >= 0.8)


def _is_counter(ids: pd.Series) -> bool:
    return is_running(ids) and float(ids[ids != ""].iloc[0]) <= 2


def recognise_table(path: Path, plot_ids: Iterable[str] = ()) -> TableGuess:
    """Look at a table for its ID column, layout and traits. Known `plot_ids` settle the ID."""
    known = id_keys(list(plot_ids))
    sheets = [_with_header(cells) for cells in read_cells(path, Spelling())]
    tables = [sheet for sheet in sheets if len(sheet.rows) and len(sheet.names) > 1] or sheets[:1]
    found = [(sheet, _id_by_values(sheet, known) or id_by_name(sheet)) for sheet in tables]
    found = [pair for pair in found if pair[1]] or found
    sheet, names = max(found, key=lambda pair: pair[0].rows.size)
    if _is_field_map(sheet):
        return TableGuess(None, [], [], None, "fieldmap", [], None)
    long = long_columns(sheet, FieldBook(file=path, id=["unknown"]))
    xy = coordinate_columns(sheet)
    return TableGuess(
        sheet=sheet.cells.name if len(found) > 1 else None,
        sheets=[table.cells.name for table, _ in found] if len(found) > 1 else [],
        columns=sheet.names,
        id=names,
        layout=_layout(sheet, long is not None),
        traits=_measured_traits(sheet, *long) if long else measured_columns(sheet, names or []),
        coordinates=(sheet.headings[xy[0]], sheet.headings[xy[1]]) if xy else None,
        tables=[sheet, *(table for table, _ in found if table is not sheet)],
    )


def _with_header(cells: Cells) -> Sheet:
    """A likely name for the ID finds the header more surely than counting words does."""
    top = {name_key(text): text for text in cells.text.head(30).to_numpy().ravel()}
    return as_sheet(cells, [top[key] for key in headings.PLOT if key in top][:1])


def _is_field_map(sheet: Sheet) -> bool:
    """Whether the header is like the cells under it, and they are all different IDs."""
    numbered = [name for name in sheet.names if any(map(str.isdigit, name))]
    if len(numbered) < max(2, len(sheet.names) / 2):
        return False
    cells = sheet.cells.text.head(200).stack()
    cells = cells[cells.str.contains(r"\d")]
    forms = cells.str.replace(r"\d+", "9", regex=True).value_counts()
    return bool(min(cells.nunique(), forms.iloc[0]) > 0.9 * len(cells)) and "9.9" not in forms


def _layout(sheet: Sheet, long: bool) -> Layout:
    if sheet.named(["observationunitdbid", "observationunitname"]) and not sheet.named(["person"]):
        return "brapi"
    if long:
        return "fieldbook" if len(sheet.named(["timestamp", "person"])) > 1 else "long"
    return "wide"


def _id_by_values(sheet: Sheet, known: pd.Series) -> list[str] | None:
    """The column that holds the most known IDs and little else."""
    if known.empty or sheet.rows.empty:
        return None
    choices = [[name] for name in sheet.headings if name and len(sheet.candidates(name)) == 1]
    scores, plots = {}, set(known)
    for names in [*choices, *position_pairs(sheet)]:
        keys = id_keys(sheet.ids(names).drop_duplicates()).loc[lambda keys: keys != ""]
        if (found := len(plots.intersection(keys))) and found >= 0.5 * keys.nunique():
            scores[tuple(names)] = found
    # With plots numbered from 1, scores, rows and entry numbers are all valid IDs.
    for key in headings.PLOT:
        for names_found in scores:
            if [name_key(name) for name in names_found] == [key]:
                return list(names_found)
    best = [names for names, score in scores.items() if score == max(scores.values())]
    if len(best) != 1 or (len(best[0]) == 1 and name_key(best[0][0]) in _DESIGN):
        return None
    return list(best[0]) if scores[best[0]] >= 0.5 * min(len(known), len(sheet.rows)) else None


def id_by_name(sheet: Sheet, unique: bool = False) -> list[str] | None:
    """The likeliest heading whose IDs are used once each, as far as they have to be."""
    # A field book repeats its plots, and in a layer the fillers may share an ID.
    likely = [*_named(sheet, headings.PLOT), *position_pairs(sheet)[:1]]
    for choices, needed in ((likely, 0.8 * unique), (_named(sheet, headings.MAYBE_PLOT), 1.0)):
        for names in choices:
            if _used_once(sheet.ids(names)) >= needed:
                return names
    return None


def _named(sheet: Sheet, keys: tuple[str, ...]) -> list[list[str]]:
    names = [sheet.headings[at] for key in keys for at in sheet.named([key])]
    return [[name] for name in names if len(sheet.candidates(name)) == 1]


def _used_once(ids: pd.Series) -> float:
    return float((ids.value_counts().drop("", errors="ignore") == 1).mean())


def position_pairs(sheet: Sheet) -> list[list[str]]:
    rows = sheet.named(["row", "rownumber"])
    others = sheet.named(["range", "col", "column", "colnumber"])
    if len(rows) != 1 or len(others) != 1:
        return []
    pair = [sheet.headings[others[0]], sheet.headings[rows[0]]]
    return [pair, pair[::-1]]


def _only_label(sheet: Sheet) -> list[str] | None:
    """The one attribute that is text and differs for every feature, if there is just one."""
    labels = [
        name
        for at, name in enumerate(sheet.headings)
        if not sheet.typed(at).any() and sheet.rows[at].is_unique and (sheet.rows[at] != "").all()
    ]
    return labels if len(labels) == 1 else None


def _is_measured(texts: pd.Series) -> bool:
    """Whether cells hold numbers, or dates that differ between plots as those of heading do."""
    filled = first_values(texts[~is_missing(texts)])
    numbers = len(filled) and filled.str.fullmatch(NUMBER_LIKE.pattern).mean() > 0.8
    return bool(numbers or (filled.nunique() > 1 and holds_dates(filled)))


def measured_columns(sheet: Sheet, ids: list[str]) -> list[str]:
    brapi = _layout(sheet, long=False) == "brapi"
    names, dates = [], dates_of_measuring(sheet)
    for at, heading in enumerate(sheet.headings):
        key = name_key(split_unit(heading)[0])
        if heading in ids or key in _NOT_TRAITS or key.endswith("dbid") or at in dates:
            continue
        name = (sheet.subheadings[at] if brapi else "") or trait_heading(sheet, at)
        if name and name not in names and _is_measured(sheet.rows[at]):
            names.append(name)
    return names


def _measured_traits(sheet: Sheet, names: int, values: int) -> list[str]:
    groups = sheet.rows[values].groupby(sheet.rows[names], sort=False)
    return [str(name) for name, texts in groups if name and _is_measured(texts)]
