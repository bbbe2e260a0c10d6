"""Figures and tables on their way into a folder: made side by side, and only if they changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from aerotrait.core.progress import track
from aerotrait.core.recalling import recalled
from aerotrait.core.tables import write_csv
from aerotrait.report.inlining import data_address, webp_address
from aerotrait.report.style import DPI, save_figure

Part = TypeVar("Part")

_CSS_DPI = 96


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
    home: Path = Path()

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

    def fill(self, jobs: Sequence[partial[Part]]) -> list[Part]:
        """What each job gives. It takes a shelf last, and saves its files there."""
        parts, whole = [], [partial(_with_files, job, self.home.as_posix()) for job in jobs]
        for part, files in track(recalled(whole), "Drawing", len(jobs)):
            parts.append(part)
            for name, content in files.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).write_bytes(content)
        return parts


def drawn(
    name: str, draw: partial[Figure], caption: str = "", vector: bool = True
) -> partial[Picture]:
    """One figure, as a job for `Shelf.fill`."""
    return partial(_picture, name, draw, caption, vector)


def _picture(
    name: str, draw: Callable[[], Figure], caption: str, vector: bool, shelf: Shelf
) -> Picture:
    return shelf.picture(name, draw(), caption, vector)


def _with_files(job: Callable[[Shelf], Part], home: str) -> tuple[Part, dict[str, bytes]]:
    with TemporaryDirectory() as scratch:
        part = job(Shelf(folder := Path(scratch), Path(home)))
        files = filter(Path.is_file, folder.rglob("*"))
        return part, {own.relative_to(folder).as_posix(): own.read_bytes() for own in files}
