"""What all figures share."""

import textwrap
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from aerotrait.core.png import save_picture
from aerotrait.core.wording import SIMULATED, short

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
DPI = 150
MISSING = "#D9D9D9"
MUTED = "#8C8C8C"
OUT_OF_RANGE = COLOURS[5]
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
# More marks than this are stored as pixels in a vector file, which would otherwise be slow to open.
MOST_VECTOR_MARKS = 1000

styled = mpl.rc_context(
    {
        "text.parse_math": False,  # a $ in a user's unit or ID is just a $
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "svg.fonttype": "none",  # text stays editable
        "svg.hashsalt": "aerotrait",  # the same figure gives the same bytes
    }
)
"""Decorates the functions that draw."""


@dataclass(frozen=True)
class Subject:
    """What a figure is about."""

    name: str
    unit: str = ""
    simulated: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


def new_figure(title: str, subject: Subject, size: tuple[float, float]) -> Figure:
    figure = Figure(figsize=size, layout="constrained")
    title = f"{title} [{SIMULATED}]" if subject.simulated else title
    figure.suptitle(textwrap.fill(title, int(10 * size[0])), fontweight="bold")
    return figure


@styled
def save_figure(figure: Figure, path: Path, vector: bool = False) -> None:
    """Write a PNG, and with `vector` an SVG of the same name for publication."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.set_dpi(DPI)
        (canvas := FigureCanvasAgg(figure)).draw()  # `savefig` would draw it twice
        save_picture(np.asarray(canvas.buffer_rgba()), path, DPI)
        if vector:
            figure.set_layout_engine(None)  # it is settled, and takes half of the time
            figure.savefig(path.with_suffix(".svg"), dpi=200, metadata={"Date": None})


def decimals_for(values: pd.Series) -> int:
    """Enough to resolve a hundredth of the plots' spread, which one wild value cannot widen."""
    spread = values.quantile(0.9) - values.quantile(0.1) or values.abs().max()
    return int(np.clip(2 - np.floor(np.log10(spread)), 0, 10)) if spread > 0 else 2


def label_rows(axes: Axes, names: Iterable[object], width: int = 36) -> None:
    """Name the rows at 0, 1, ..., from the top down."""
    labels = short(names, width)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def label_columns(axes: Axes, names: Iterable[object], room: int = 6) -> None:
    """Name the columns at 0, 1, ..., at a slant if any has more characters than there is room."""
    labels = short(names, 28)
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    crowded = max(map(len, labels), default=0) > room
    axes.set_xticks(range(len(labels)), labels, **(slant if crowded else {}))


def matrix(
    axes: Axes,
    cells: pd.DataFrame,
    texts: pd.DataFrame,
    limits: tuple[float, float],
    colours: str = "Blues",
    room: int = 6,
) -> None:
    """A table whose cells are shaded by their values, and have a text each."""
    values, (rows, columns) = cells.to_numpy(float), cells.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    mesh = axes.pcolormesh(*edges, values, cmap=colours, vmin=limits[0], vmax=limits[1])
    label_rows(axes, cells.index)
    label_columns(axes, cells.columns, room)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    dark = mesh.to_rgba(values)[..., :3] @ [0.3, 0.59, 0.11] < 0.5
    for row, column in np.argwhere(np.isfinite(values)):
        ink = "white" if dark[row, column] else "black"
        text = axes.text(column, row, texts.iat[row, column], ha="center", va="center", color=ink)
        text.set_in_layout(False)
