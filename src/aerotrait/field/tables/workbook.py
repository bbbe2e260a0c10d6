"""Tables for spreadsheets: the workbook, and a book to fill in."""

import datetime as dt
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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


def write_workbook(sheets: Mapping[str, pd.DataFrame], target: Path) -> None:
    """Write tables as .xlsx. Text stays text: 007 keeps its zeros, and =A1 is no formula."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with replacing(target) as draft:
        options = {"constant_memory": True, "tmpdir": draft.parent}
        try:
            with xlsxwriter.Workbook(
                draft, options | {"default_date_format": "yyyy-mm-dd"}
            ) as book:
                # The same tables then give the same bytes, which DVC stores once.
                book.set_properties({"created": dt.datetime(2000, 1, 1)})
                for name, table in sheets.items():
                    for part, start in enumerate(range(0, max(len(table), 1), SHEET_ROWS), 1):
                        title = name if part == 1 else f"{name} {part}"
                        _write_sheet(book, title, table.iloc[start : start + SHEET_ROWS])
        except FileCreateError as error:
            raise AerotraitError(
                f"{target} cannot be written ({error}). Free some space."
            ) from error


def _write_sheet(book: Any, title: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(title)
    sheet.freeze_panes(1, 0)

    def write_text(row: int, column: int, text: str) -> None:
        # The library would take text of this form for its own markup.
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)

    typed = {"b": sheet.write_boolean, "M": sheet.write_datetime}
    typed |= dict.fromkeys("iuf", sheet.write_number)
    as_text, writers, columns = book.add_format({"num_format": "@"}), [], []
    sheet.set_row(0, None, book.add_format({"bold": True}))
    for at, (name, values) in enumerate(table.items()):
        values = values.infer_objects()
        writer = typed.get(values.dtype.kind)
        sheet.set_column(at, at, max(12, len(str(name)) + 2), None if writer else as_text)
        write_text(0, at, str(name))
        values = values.replace([np.inf, -np.inf], np.nan) if writer else values.astype("str")
        writers.append(writer or write_text)
        columns.append(values.astype(object).where(values.notna(), None).tolist())
    for start in track(range(0, len(table), 5000), f"Writing {title}", -(-len(table) // 5000)):
        chunk = zip(*(column[start : start + 5000] for column in columns), strict=True)
        for row, cells in enumerate(chunk, start + 1):
            for at, cell in enumerate(cells):
                if cell is not None:
                    writers[at](row, at, cell)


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
