"""The report's page: its parts, and the one HTML file that holds them all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.wording import SIMULATED, metric_name
from aerotrait.report.choices import MOST_NAMED, Choice
from aerotrait.report.chores import MOST_LISTED, Chore
from aerotrait.report.inlining import filled
from aerotrait.report.model_cards import ModelCard
from aerotrait.report.shelf import Picture
from aerotrait.report.verdicts import Verdict

MOST_ROWS = 100
MOST_BYTES = 14_500_000
"""A page can then be mailed."""
_AROUND_A_FIGURE = 1000
_HEADINGS = {
    **{"cv_percent": "CV (%)", "sd": "SD", "rpd": "RPD", "rpd_grade": "RPD grade"},
    **{"rrmse": "relative RMSE (%)", "roc_auc": "ROC AUC", "f1": "F1", "macro_f1": "macro F1"},
    **{"p_value": "p", "p_holm": "p (Holm)", "p_levene": "p (Levene)"},
}


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    note: str
    folded: bool

    @classmethod
    def of(
        cls,
        title: str,
        table: pd.DataFrame,
        note: str = "",
        file: Path | None = None,
        folded: bool = False,
        rounded: bool = False,
    ) -> "Table":
        """A table's first rows as text. `file` is where all of it is."""
        if len(table) > MOST_ROWS:
            note += f" These are the first {MOST_ROWS} of {len(table):,} rows."
        if file:
            note += f" In full: {file.as_posix()}"
        shown = table.head(MOST_ROWS).reset_index(drop=True)
        columns = [_cells(shown[name], rounded) for name in shown]
        return cls(
            title,
            [_HEADINGS.get(name) or metric_name(name) for name in shown],
            [pd.api.types.is_numeric_dtype(kind) for kind in shown.dtypes],
            [list(row) for row in zip(*columns, strict=True)],
            note.strip(),
            folded,
        )


def _cells(column: pd.Series, rounded: bool) -> list[str]:
    """A column as text. Its numbers share their decimals, so that they line up."""
    known = column.dropna()
    if not pd.api.types.is_float_dtype(column):
        texts = known.map(str)
    elif rounded:
        decimals = next((n for n in range(9) if np.allclose(known, known.round(n), 1e-12, 0)), 9)
        texts = known.map(lambda value: f"{value:z,.{decimals}f}")
    elif str(column.name).startswith("p_"):
        texts = known.map(lambda p: "< 0.001" if p < 0.001 else f"{p:.3f}")
    else:
        size = known[np.isfinite(known)].abs().round(9).quantile(0.75, interpolation="higher")
        digits = 3 if size >= 10 else 2
        decimals = max(digits - int(np.floor(np.log10(size))), 0) if size > 0 else 0
        texts = known.map(lambda value: f"{value:z,.{decimals}f}")
    return list(texts.astype(object).reindex(column.index, fill_value=""))


@dataclass(frozen=True)
class Block:
    """A heading, with what comes under it."""

    title: str
    texts: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()
    simulated: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    about: str = ""
    trials: int = 1
    notices: Sequence[str] = ()
    choices: Sequence[Choice] = ()
    verdicts: Sequence[Verdict] = ()
    cautions: Sequence[str] = ()
    chores: Sequence[tuple[Chore, Path | None]] = ()
    """Each with the file that has all of it."""
    viewer: Mapping[str, Any] | None = None
    cards: Sequence[ModelCard] = ()
    sections: Mapping[str, Sequence[Block]] = field(default_factory=dict)
    """The blocks of `field`, `analysis`, `experiments`, `data` and `methods`."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """For the scripts: `boards` and `trials`."""

    @property
    def simulated(self) -> bool:
        blocks = (block for section in self.sections.values() for block in section)
        return any(own.simulated for own in self.verdicts) or any(b.simulated for b in blocks)


def render(page: Page) -> str:
    """The figures get what the rest leaves of `MOST_BYTES`: each block's first, then its next."""
    blocks = (block for section in page.sections.values() for block in section)
    turns = zip_longest(*(block.pictures for block in blocks))
    pictured, room = set(), room_left(page)
    for picture in filter(None, chain(*turns)):
        if (size := len(picture.source) + _AROUND_A_FIGURE) <= room:
            pictured.add(picture.file)
            room -= size
    return _html(page, pictured)


def room_left(page: Page) -> int:
    """In bytes, before any figure is put in."""
    return MOST_BYTES - len(_html(page, ()).encode())


def _html(page: Page, pictured: Collection[str]) -> str:
    words = {"SIMULATED": SIMULATED, "MOST_NAMED": MOST_NAMED, "MOST_LISTED": MOST_LISTED}
    return filled(["echarts"] * ("trials" in page.data), page=page, pictured=pictured, **words)
