"""The report's page: its parts, and the one HTML file that holds them all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from aerotrait.core.tables import write_csv
from aerotrait.core.wording import SIMULATED, metric_name
from aerotrait.report.choices import MOST_NAMED, Choice
from aerotrait.report.chores import MOST_LISTED, Chore
from aerotrait.report.inlining import data_address, filled, webp_address
from aerotrait.report.model_cards import ModelCard
from aerotrait.report.style import DPI, save_figure
from aerotrait.report.verdicts import Verdict

MOST_ROWS = 100
MOST_BYTES = 14_500_000
"""A page can then be mailed."""
_AROUND_A_FIGURE = 1000
_CSS_DPI = 96
_HEADINGS = {
    **{"cv_percent": "CV (%)", "sd": "SD", "rpd": "RPD", "rpd_grade": "RPD grade"},
    **{"rrmse": "relative RMSE (%)", "roc_auc": "ROC AUC", "f1": "F1", "macro_f1": "macro F1"},
    **{"p_value": "p", "p_holm": "p (Holm)", "p_levene": "p (Levene)"},
}


@dataclass(frozen=True)
class Picture:
    source: str
    name: str
    caption: str
    file: str
    width_px: int
    """At which its text has its own size. A narrower screen scrolls it, and does not shrink it."""

    @classmethod
    def of(cls, png: Path, home: Path, caption: str = "", vector: bool = True) -> "Picture":
        """A saved figure: its SVG if it has one, which is smaller and prints sharply.

        `home` is the folder that the page says it is in.
        """
        svg = png.with_suffix(".svg")
        with Image.open(png) as image:
            width_px = round(image.width / DPI * _CSS_DPI)
            if vector and svg.exists():
                source = data_address(svg.read_bytes(), "image/svg+xml")
            else:
                source = webp_address(image.convert("RGB"), quality=70)
        name, file = png.stem.replace("_", " "), (home / png.name).as_posix()
        return cls(source, name, caption, file, width_px)


@dataclass(frozen=True)
class Shelf:
    """Saves the report's own figures and tables in a `folder`, which the page calls `home`."""

    folder: Path
    home: Path

    def __truediv__(self, part: str) -> "Shelf":
        return Shelf(self.folder / part, self.home / part)

    def picture(self, name: str, figure: Figure, caption: str = "", vector: bool = True) -> Picture:
        """Save a figure both ways. The page gets the SVG, unless `vector` is off."""
        self.folder.mkdir(parents=True, exist_ok=True)
        save_figure(figure, file := self.folder / f"{name}.png", vector=True)
        return Picture.of(file, self.home, caption, vector)

    def table(self, name: str, table: pd.DataFrame, simulated: bool) -> Path:
        write_csv(table.assign(simulated=True) if simulated else table, self.folder / f"{name}.csv")
        return self.home / f"{name}.csv"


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
