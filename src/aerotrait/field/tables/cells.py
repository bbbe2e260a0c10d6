"""CSV files and workbooks as grids of text, numbered as a spreadsheet shows them."""

import codecs
import csv
import datetime as dt
import io
import zipfile
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aerotrait.core.errors import AerotraitError
from aerotrait.field.tables.names import choose
from aerotrait.field.tables.uncalculated import awaits_calculation, show_formulas
from aerotrait.settings.schema.trials import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Spelling

T = TypeVar("T")

VECTOR_SUFFIXES = frozenset({".shp", ".zip", ".gpkg", ".geojson", ".json", ".kml", ".kmz", ".fgb"})
MAX_TABLE_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 30_000_000
_INVISIBLE = r"[\x00\x{200b}\x{200e}\x{200f}\x{feff}]"
_WITHOUT_NUMBERS = bytes.maketrans(b"0123456789,;.-\t\r\n", b" " * 17)
_SAMPLE_CHARACTERS = 30_000
_TIDIED_AT_ONCE = 100_000


class Remembering:
    """An unchanging table, which keeps what is worked out from all its rows for the next reader."""

    @cached_property
    def _found(self) -> dict[Hashable, Any]:
        return {}

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._found:
            self._found[key] = work()
        return cast(T, self._found[key])


@dataclass(frozen=True)
class Cells(Remembering):
    """A text file, a sheet, or the attributes of a layer."""

    place: str
    """The file, and the sheet or layer, as messages name them."""
    text: pd.DataFrame
    """Trimmed text, "" where empty. Rows count from 1 and columns from 0."""
    typed: pd.DataFrame | None = None
    """Which cells the file stores as numbers or dates. Their text is not open to doubt."""
    encoding: str | None = None
    """The encoding, of a text file."""
    separator: str | None = None
    """The character between the columns, in a text file."""
    widths: pd.Series | None = None
    """The number of fields in each row, in a text file."""
    name: str = ""
    """The name of the sheet or layer."""
    formulas: frozenset[tuple[int, int]] = frozenset()
    """The row and column of each cell that holds a formula in the place of its result."""
    merged: frozenset[tuple[int, int]] = frozenset()
    """The row and column of each cell that is merged with the one on its left."""
    geometry: Any = None
    """In a layer, the shape of each feature. Its row 0 has the names of the attributes."""

    @property
    def kind(self) -> str:
        """The key that chooses among several of these in one file."""
        return "sheet" if self.geometry is None else "layer"


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES


def is_vector(path: Path) -> bool:
    return path.suffix.lower() in VECTOR_SUFFIXES


def require_file(path: Path) -> None:
    if not path.is_file():
        fault = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise AerotraitError(f"{path} {fault}. Correct the path, or put the file there.")


def refuse_beyond(place: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise AerotraitError(
            f"{place} has {count:,} {what}, and the limit is {limit:,}. Keep only what this "
            "trial needs in the file."
        )


def read_cells(path: Path, spelling: Spelling, sheets: Sequence[str] = ()) -> list[Cells]:
    """Read a text file, or the named sheets of a workbook (by default, all visible ones)."""
    require_file(path)
    refuse_beyond(path, path.stat().st_size, MAX_TABLE_BYTES, "bytes")
    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _read_workbook(path, sheets)
        if sheets:
            raise AerotraitError(f"{path} is not a workbook, so it has no sheets. Remove `sheet`.")
        return [_read_text(path, spelling)]
    except OSError as error:
        raise AerotraitError(
            f"{path} cannot be opened ({error}). Close it in other programs and try again."
        ) from error


def tidy(texts: Iterable[str | None]) -> pd.Series:
    """Text without surrounding spaces or invisible marks, and with one spelling of accents."""
    array = pa.array(texts, pa.large_string(), from_pandas=True).fill_null("")
    if not pc.all(pc.ascii_is_printable(array)).as_py():
        array = pc.replace_substring_regex(array, _INVISIBLE, "")
        return pd.Series(array, dtype="str").str.normalize("NFC").str.strip()
    return pd.Series(array, dtype="str").str.strip()


def cell_text(value: Any) -> str:
    """A stored value as a spreadsheet would show it, with dates in ISO form."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        return str(value.date())
    return str(getattr(value, "value", value))  # a spreadsheet error keeps its text in `value`


def _grid(place: str, rows: Sequence[tuple[str, ...]]) -> pd.DataFrame:
    width = max(map(len, rows), default=0)
    refuse_beyond(place, len(rows) * width, MAX_CELLS, "cells")
    raw = np.array([row + ("",) * (width - len(row)) for row in rows], dtype=object)
    columns = {}
    # Thousands of short columns are tidied together, and long ones one by one.
    step = max(1, _TIDIED_AT_ONCE // max(len(rows), 1))
    for first in range(0, width, step):
        block = tidy(raw[:, first : first + step].T.ravel()).array
        for at, start in enumerate(range(0, len(block), len(rows)), first):
            columns[at] = block[start : start + len(rows)]
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(rows) + 1))


def _decode(path: Path, stated: str | None) -> tuple[str, str]:
    """A file's text, and its encoding."""
    import chardet

    data = path.read_bytes()
    # Only words show a language. Among thousands of numbers, a German heading passes for Thai.
    words = data.translate(_WITHOUT_NUMBERS)
    encoding = stated or chardet.detect(words, max_bytes=len(data) + 1)["encoding"]
    if not encoding:
        raise AerotraitError(
            f"{path} is not a text file. Save it as CSV, or if it is a workbook, end its name "
            "in .xlsx."
        )
    with suppress(UnicodeError):
        # An older encoding takes any bytes, and would garble the accents of a Unicode file.
        if not stated or stated.startswith("utf") or not _is_unicode(data):
            text = data.decode(encoding).replace("\0", "").removeprefix("\ufeff")
            return text, codecs.lookup(encoding).name
    raise AerotraitError(
        f"{path} is not in {encoding}. Set `encoding` for this file to the one that it is saved "
        "in, such as utf-8."
    )


def _is_unicode(data: bytes) -> bool:
    marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return marked or (not data.isascii() and data.decode(errors="ignore").encode() == data)


def _separator(text: str) -> str:
    import clevercsv

    sample = "\n".join(text[:_SAMPLE_CHARACTERS].splitlines()[:100])
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    return (dialect and dialect.delimiter) or ","


def _read_text(path: Path, spelling: Spelling) -> Cells:
    text, encoding = _decode(path, spelling.encoding)
    refuse_beyond(path, max(text.count("\n"), text.count("\r")), MAX_ROWS, "lines")
    separator = spelling.separator or _separator(text)
    refuse_beyond(path, text.count(separator), MAX_CELLS, "cells")
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows: list[tuple[str, ...]] = []
    try:
        rows.extend(map(tuple, reader))
    except csv.Error as error:
        raise AerotraitError(
            f"{path}, row {len(rows) + 1}: a quotation mark is not closed where the cell ends. "
            "Correct or remove it."
        ) from error
    widths = pd.Series(list(map(len, rows)), index=range(1, len(rows) + 1), dtype="int64")
    return Cells(str(path), _grid(str(path), rows), None, encoding, separator, widths)


def _read_workbook(path: Path, wanted: Sequence[str]) -> list[Cells]:
    import python_calamine as calamine

    uncalculated = False
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
                refuse_beyond(path, size, 2 * MAX_TABLE_BYTES, "bytes when unpacked")
                uncalculated = awaits_calculation(archive)
        with path.open("rb") as file, calamine.load_workbook(file) as workbook:
            names = [choose(name, workbook.sheet_names, f"{path} has no sheet") for name in wanted]
            visible = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            return [
                _read_sheet(path, workbook, name, uncalculated)
                for name in dict.fromkeys(names or visible)
            ]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise AerotraitError(
            f"{path} cannot be read as a workbook ({error}). Open it, remove any password and "
            "stray far-off cells, and save it again as .xlsx or CSV."
        ) from error


def _read_sheet(path: Path, workbook: Any, name: str, uncalculated: bool) -> Cells:
    place, merges = f'{path}, sheet "{name}"', path.suffix.lower() != ".ods"
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=merges)
    last_row, last_column = sheet.end or (0, 0)
    refuse_beyond(place, (last_row + 1) * (last_column + 1), MAX_CELLS, "cells")
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    formulas = frozenset(show_formulas(path, name, rows) if uncalculated else ())
    # A site, date or ID merged down several rows is stored in the first of them only.
    merged: set[tuple[int, int]] = set()
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        across = range(left + 1, min(right, last_column) + 1)
        merged.update(product(range(top + 1, min(bottom, last_row) + 2), across))
        if left <= last_column:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    text = _grid(place, [tuple(map(cell_text, row)) for row in rows])
    typed = np.array([[not isinstance(value, str) for value in row] for row in rows], dtype=bool)
    stored = pd.DataFrame(typed.reshape(text.shape), index=text.index)
    return Cells(place, text, stored, name=name, formulas=formulas, merged=frozenset(merged))
