"""Numbers as people write them, with either decimal mark and any thousands separator."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aerotrait.core.errors import AerotraitError
from aerotrait.field.tables.notation import marks_shown, written_with
from aerotrait.field.tables.sheets import Sheet

_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_PLAIN_GAPS = pa.array(["", "NA"], pa.large_string())


def parse_numbers(
    sheet: Sheet, column: int, rows: pd.Index, units: Iterable[str] = ()
) -> pd.Series:
    """The numbers in some rows of a column, with NaN for any other text.

    A number may be followed by one of `units`. One such as 1,234, which could be read either
    way, is an error unless the settings or the file's other numbers decide it.
    """
    texts = sheet.rows[column]
    texts = texts if texts.index.equals(rows) else texts.loc[rows]
    if (numbers := _machine_written(sheet, texts)) is not None:
        return numbers
    texts = _plain(texts, units)
    typed = sheet.typed(column).loc[rows]
    point, comma = (texts.str.fullmatch(written_with(mark)) for mark in ".,")
    either = texts.str.fullmatch(_EITHER_WAY) & ~typed
    with_comma = comma & ~point
    if either.any():
        mark = sheet.decimal or _decimal_mark(sheet, texts[~typed & ~either], texts[either])
        if mark is None:
            raise _unclear_mark(sheet, column, either.idxmax())
        with_comma |= either & (mark == ",")
    swapped = texts.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
    digits = swapped.where(with_comma, texts).str.replace("[ ',]", "", regex=True)
    numbers = digits.where(point | comma).astype("float64")
    return numbers.where(np.isfinite(numbers))


def _machine_written(sheet: Sheet, texts: pd.Series) -> pd.Series | None:
    """A short cut for plain numbers, since a table of features has thousands of such columns."""
    cells = pa.array(texts.array)
    try:
        numbers = pc.if_else(pc.is_in(cells, _PLAIN_GAPS), None, cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    either = pc.sum(pc.match_substring_regex(cells, f"^{_EITHER_WAY}$")).as_py()
    if either and sheet.decimal != ".":
        points_shown = pc.sum(pc.match_substring(cells, ".")).as_py() > either
        if sheet.decimal or sheet.cells.typed is not None or not points_shown:
            return None
    values = numbers.to_numpy(zero_copy_only=False)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), texts.index)


def _plain(texts: pd.Series, units: Iterable[str]) -> pd.Series:
    """Texts with ordinary digits, signs and spaces, and without their unit."""
    wide = texts.str.contains("[０-９]")
    if wide.any():
        texts = texts.mask(wide, texts[wide].str.normalize("NFKC"))
    for pattern, plain in (("[\u00a0\u2009\u202f]", " "), ("^[−–]", "-"), ("’", "'")):
        texts = texts.str.replace(pattern, plain, regex=True)
    for unit in filter(None, units):
        if not unit[0].isdigit():
            texts = texts.str.lower().str.removesuffix(unit.lower()).str.rstrip()
    return texts


def _decimal_mark(sheet: Sheet, clear: pd.Series, doubtful: pd.Series) -> str | None:
    """The mark that the column's clear numbers show, or else the sheet's, if it is plausible."""
    points = doubtful.str.contains(".", regex=False)
    marks = (marks_shown(clear) or sheet.decimal_marks) | set(sheet.expected_decimal)
    if not marks and points.all() and sheet.cells.separator == ",":
        return "."
    if len(marks) != 1:
        return None
    (mark,) = marks
    if doubtful.str.contains(mark, regex=False).all():
        return mark
    # The other mark may be a slip of the hand, or an instrument's reading pasted among decimal
    # commas. It separates thousands beside other large values, or where commas alone are used.
    large = clear.str.match(r"[+-]?(?:\d{3}|\d{1,2}[ '.,]\d{3}[ '.,])").any()
    return mark if large or (mark == "." and not clear.str.contains("[1-9]").any()) else None


def _unclear_mark(sheet: Sheet, column: int, row: Any) -> AerotraitError:
    remedy = 'Set `decimal: "."` or `decimal: ","` for this file.'
    if mark := sheet.expected_decimal:
        remedy = (
            f'The file does not bear out `decimal: "{mark}"`. Change that if the file was saved '
            "again, or else correct the cell or remove `check_decimal`."
        )
    return AerotraitError(
        f"{sheet.row_prefix} {row}: {sheet.headings[column]} = {sheet.rows[column][row]} could "
        f"have a decimal mark or a thousands separator. {remedy}"
    )
