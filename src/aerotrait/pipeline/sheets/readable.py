"""Tables as sheets to read: each number rounded to what it can bear, and each column explained."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from aerotrait.field.tables.workbook import write_workbook
from aerotrait.pipeline.sheets.glossary import Term, term_of

COLUMNS = "columns"
_DIGITS = {"error": 2, "digits": 3, "trait": 3, "measured": 6}
_DECIMALS = {"share": 2, "whole": 0}


@dataclass
class Sheet:
    """Everything is by the column's heading."""

    columns: dict[str, pd.Series] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)
    decimals: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, table: pd.DataFrame, errors: Any = np.nan) -> Self:
        """A table of the glossary. `errors` is that of the trait, or of each row's."""
        sheet = cls()
        for column, values in table.items():
            sheet.add(str(column), values, term_of(name, str(column)), errors)
        return sheet

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns)

    def add(self, heading: str, values: pd.Series, term: Term, errors: Any = np.nan) -> None:
        while heading in self.columns:  # one of the user's tags may have the name of ours
            heading += "_"
        if values.dtype.kind == "f":
            numbers = values.to_numpy(float, na_value=np.nan)
            decimals = _decimals(numbers, term, np.asarray(errors, float))
            values = pd.Series(_rounded(numbers, decimals), values.index)
            if term.form not in ("measured", "digits"):
                self.decimals[heading] = decimals.clip(0)
        self.columns[heading], self.meanings[heading] = values, term.meaning


def _decimals(values: np.ndarray, term: Term, errors: np.ndarray) -> np.ndarray:
    """A trait's last digit is worth at most half of its error.

    >>> _decimals(np.full(4, 5181.97), Term("", "trait"), np.array([350, 4, 0.3, 0])).tolist()
    [-2, 0, 1, -1]
    """
    if term.form in _DECIMALS:
        return np.full(len(values), _DECIMALS[term.form])
    with np.errstate(divide="ignore", invalid="ignore"):
        decimals = _DIGITS[term.form] - 1 - np.floor(np.log10(np.abs(values)))
        if term.form == "trait":
            by_error = -np.floor(np.log10(errors / 2))
            decimals = np.where(np.isfinite(by_error), by_error, decimals)
    # What a measurement has before its decimal point is never rounded away.
    least = 0 if term.form == "measured" else -15
    return np.asarray(np.where(np.isfinite(decimals), decimals, 0).clip(least, 15), int)


def _rounded(values: np.ndarray, decimals: np.ndarray) -> np.ndarray:
    """Powers of ten are exact only above one, and adding zero makes -0.0 plain."""
    up, down = 10.0 ** decimals.clip(0), 10.0 ** (-decimals).clip(0)
    return np.asarray(np.round(values * up / down) * down / up + 0.0)


def write_sheets(sheets: Mapping[str, Sheet], target: Path) -> None:
    """A workbook that ends in a sheet which explains the columns of the others."""
    rows = [(name, *each) for name, own in sheets.items() for each in own.meanings.items()]
    tables = {name: own.table for name, own in sheets.items()}
    tables[COLUMNS] = pd.DataFrame(rows, columns=["sheet", "column", "meaning"])
    write_workbook(tables, target, {name: own.decimals for name, own in sheets.items()})
