"""Tables for spreadsheets: the workbook, and a book to fill in."""

import datetime as dt
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import replacing
from aerotrait.core.progress import track
from aerotrait.field.tables import headings
from aerotrait.field.tables.names import name_key, split_unit
from aerotrait.settings.schema.traits import Trait

SHEET_ROWS = 1_048_575
"""What Excel allows under a header. A longer table continues on another sheet."""
# With one date, the same tables give the same bytes, which DVC stores once.
_WRITTEN = dt.datetime(2000, 1, 1)
# In characters. Longer text wraps.
_NARROWEST, _WIDEST_HEADING, _WIDEST = 10, 16, 100
_LINE_POINTS = 15
_LEFT: dict[str, Any] = {"align": "left", "indent": 1, "valign": "top"}
# Indents keep a number apart from the text beside it, and a heading from its filter's button.
_RIGHT = _LEFT | {"align": "right", "indent": 2}

Decimals = Mapping[str, np.ndarray]
"""For some columns, how many decimals each cell shows."""


def write_workbook(
    sheets: Mapping[str, pd.DataFrame], target: Path, decimals: Mapping[str, Decimals] | None = None
) -> None:
    """Write tables as .xlsx. Text stays text: 007 keeps its zeros, and =A1 is no formula."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with replacing(target) as draft:
        options = {"constant_memory": True, "tmpdir": draft.parent}
        try:
            with xlsxwriter.Workbook(
                draft, options | {"default_date_format": "yyyy-mm-dd"}
            ) as book:
                book.set_properties({"created": _WRITTEN})
                for name, table in sheets.items():
                    for part, start in enumerate(range(0, max(len(table), 1), SHEET_ROWS), 1):
                        title = name if part == 1 else f"{name} {part}"
                        rows, own = slice(start, start + SHEET_ROWS), (decimals or {}).get(name, {})
                        _write_sheet(book, title, table.iloc[rows], {c: own[c][rows] for c in own})
        except FileCreateError as error:
            raise AerotraitError(
                f"{target} cannot be written ({error}). Free some space."
            ) from error


def was_saved_since(file: Path) -> bool:
    """Whether a workbook of ours has been saved by another program, which then dates it."""
    try:
        with ZipFile(file) as book:
            about = book.read("docProps/core.xml")
    except FileNotFoundError:
        return False
    except (BadZipFile, KeyError):
        return True
    return f"{_WRITTEN.isoformat()}Z</dcterms:modified>".encode() not in about


def _write_sheet(book: Any, title: str, table: pd.DataFrame, decimals: Decimals) -> None:
    sheet = book.add_worksheet(title)

    def write_text(row: int, column: int, text: str, form: Any = None) -> None:
        # The library would take text of this form for its own markup.
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text, form)

    typed = {"b": sheet.write_boolean, "M": sheet.write_datetime}
    typed |= dict.fromkeys("iuf", sheet.write_number)
    counts = range(1 + max((own.max(initial=0) for own in decimals.values()), default=-1))
    numbers = [book.add_format(_RIGHT | {"num_format": f"{0:.{count}f}"}) for count in counts]
    writers, columns, forms = [], [], []
    headings = _lay_out(book, sheet, table := table.infer_objects())
    for at, (name, values) in enumerate(table.items()):
        writer = typed.get(values.dtype.kind)
        write_text(0, at, str(name), headings[at])
        values = values.replace([np.inf, -np.inf], np.nan) if writer else values.astype("str")
        writers.append(writer or write_text)
        columns.append(values.astype(object).where(values.notna(), None).tolist())
        forms.append([numbers[count] for count in decimals.get(str(name), ())])
    for start in track(range(0, len(table), 5000), f"Writing {title}", -(-len(table) // 5000)):
        chunk = zip(*(column[start : start + 5000] for column in columns), strict=True)
        for row, cells in enumerate(chunk, start):
            for at, cell in enumerate(cells):
                if cell is not None:
                    writers[at](row + 1, at, cell, forms[at][row] if forms[at] else None)


def _lay_out(book: Any, sheet: Any, table: pd.DataFrame) -> list[Any]:
    """Give every cell room to be read, and return the format of each heading."""
    headings, lines = [], np.ones(len(table) + 1, int)
    for at, (name, values) in enumerate(table.items()):
        is_number = values.dtype.kind in "biufM"
        texts = values.head(100 if is_number else None).astype("str").fillna("")
        lengths, words = texts.str.len().to_numpy(int), map(len, str(name).split())
        longest = min(lengths.max(initial=0), _WIDEST)
        width = max(_NARROWEST, min(len(str(name)), _WIDEST_HEADING), *words, longest)
        lines[0] = max(lines[0], len(textwrap.wrap(str(name), width)))
        side = _RIGHT if is_number else _LEFT
        form: dict[str, Any] = {} if is_number else {"num_format": "@"}
        if len(long := np.flatnonzero(lengths > _WIDEST)):
            form = {"text_wrap": True}  # Excel shows a long cell in the format "@" as ####
            needed = [len(textwrap.wrap(text, _WIDEST)) for text in texts.iloc[long]]
            lines[long + 1] = np.maximum(lines[long + 1], needed)
        sheet.set_column(at, at, width + 4, book.add_format(side | form))
        headings.append(book.add_format(side | {"bold": True, "text_wrap": True, "bottom": 1}))
    for row in np.flatnonzero(lines > 1).tolist():
        sheet.set_row(row, _LINE_POINTS * int(lines[row]))
    sheet.freeze_panes(1, 1)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    if table.size:
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    return headings


def field_book_template(plots: pd.DataFrame, traits: Mapping[str, Trait]) -> pd.DataFrame:
    """A field book to fill in: `plot_id`, the plots' tags, and empty `date` and trait columns."""
    blank = {"date": "date"}
    for name, trait in traits.items():
        heading = trait.column or name
        with_unit = f"{heading} ({trait.unit})"
        # A heading that would not be read back as the trait's goes without its unit.
        readable = trait.unit and split_unit(with_unit)[0] == heading == split_unit(heading)[0]
        blank[name_key(heading)] = with_unit if readable else heading
    tags = [
        tag
        for tag in plots.columns.drop(["plot_id", "geometry"], errors="ignore")
        if name_key(tag) not in (*blank, *headings.DATE)
        and not headings.is_about(tag, headings.TRIAL)
    ]
    book = pd.DataFrame(plots[["plot_id", *tags]]).reset_index(drop=True)
    return book.assign(**dict.fromkeys(blank.values(), np.nan))
