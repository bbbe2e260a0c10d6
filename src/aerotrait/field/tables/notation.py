"""How numbers and gaps are spelled in a cell."""

import re

import pandas as pd

NUMBER_LIKE = re.compile(r"[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?")
# A formula over empty cells gives #DIV/0!, and a lookup that finds nothing gives #N/A.
_MISSING = (
    *("", ".", "-", "--", "–", "—", "?", "*", "na", "n/a", "n.a.", "nan", "<na>", "null"),
    *("none", "nd", "n.d.", "missing", "#n/a", "#div/0!"),
)
_OTHER_MARK = {".": ",", ",": "."}


def is_missing(texts: pd.Series) -> pd.Series:
    """Which cells are empty or hold one of the usual signs for no value."""
    return texts.str.lower().isin(_MISSING)


def rough_numbers(texts: pd.Series) -> pd.Series:
    """Numbers that are good for seeing a column's pattern. `parse_numbers` reads measurements."""
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce")


def line_numbers(texts: pd.Series) -> pd.Series:
    """Rows or columns of a field, numbered as 7 or R07, or lettered as in a spreadsheet.

    >>> [line_numbers(pd.Series(own)).tolist() for own in (["7", "x"], ["R07", "R8"], ["B", "AA"])]
    [[7.0, nan], [7.0, 8.0], [2.0, 27.0]]
    """
    given = texts[~is_missing(texts)].dropna()
    if given.str.fullmatch("[A-Za-z]{1,2}").all():
        numbers = given.str.upper().map(_lettered)
    elif (parts := given.str.extract(r"^([^\W\d_]+)[ _-]?(\d+)$"))[0].nunique() == 1:
        numbers = parts[1]
    else:
        numbers = given.str.extract(r"^(-?\d{1,9})(?:[.,]0+)?$")[0]
    return numbers.astype(float).reindex(texts.index)


def _lettered(letters: str) -> int:
    return sum(26**at * (ord(letter) - ord("A") + 1) for at, letter in enumerate(letters[::-1]))


def written_with(mark: str) -> str:
    """The pattern of a number that has this decimal mark, or none."""
    point, group = re.escape(mark), re.escape(_OTHER_MARK[mark])
    thousands = "|".join(rf"(?:{separator}\d{{3}})+" for separator in (" ", "'", group))
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}))"
    return rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d{{1,3}})?"


def marks_shown(texts: pd.Series) -> set[str]:
    """The decimal marks of the numbers that can be read in only one way."""
    point, comma = (texts.str.fullmatch(written_with(mark)) for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
