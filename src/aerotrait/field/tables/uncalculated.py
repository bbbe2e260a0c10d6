"""Formulas in a workbook that a script wrote and no spreadsheet has calculated yet."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

_FORMULA = re.compile(rb"<f[ >]")
_NO_RESULT = re.compile(rb"</f>\s*</c>")
_CALCULATE_ON_OPENING = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Whether an .xlsx file has formulas whose results cannot be trusted to be stored."""
    names = archive.namelist()
    if "xl/workbook.xml" not in names:
        return False
    flagged = _CALCULATE_ON_OPENING.search(archive.read("xl/workbook.xml"))
    sign = _FORMULA if flagged else _NO_RESULT
    sheets = (name for name in names if name.startswith("xl/worksheets/"))
    return any(sign.search(archive.read(name)) for name in sheets)


def show_formulas(path: Path, sheet: str, rows: list[list[Any]]) -> set[tuple[int, int]]:
    """Put each formula in the place of its absent result, which some writers store as 0.

    It gives their rows (from 1) and columns (from 0), since mere text can start with = too.
    """
    import openpyxl

    shown = set()
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        written = openpyxl.load_workbook(file, read_only=True)[sheet]
        written.reset_dimensions()
        for cell in (cell for row in written.iter_rows() for cell in row if cell.data_type == "f"):
            rows.extend([] for _ in range(cell.row - len(rows)))
            row = rows[cell.row - 1]
            row.extend([""] * (cell.column - len(row)))
            if row[cell.column - 1] in ("", 0):
                row[cell.column - 1] = getattr(cell.value, "text", cell.value)
                shown.add((cell.row, cell.column - 1))
    width = max(map(len, rows), default=0)
    for row in rows:
        row.extend([""] * (width - len(row)))
    return shown
