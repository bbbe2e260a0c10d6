"""Coarse cells on a raster, and rasters of height that are computed as they are read."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
from rasterio import Affine
from rasterio.windows import Window
from scipy.ndimage import distance_transform_edt

from aerotrait.core.parallel import parallel_map
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.lattices import read_lattice
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import Patch, Raster, Read, on_grid
from aerotrait.imagery.zones import pieces

_AT_ONCE_PX = 1 << 22


@dataclass(frozen=True)
class Cells:
    """Equal cells that fill a window of a grid. The last ones may reach beyond the grid."""

    parent: Grid
    window: Window
    size_px: tuple[int, int]
    """The rows and columns of one cell."""

    @classmethod
    def over(cls, grid: Grid, window: Window, size_px: tuple[int, int]) -> "Cells":
        """Cells that hold a window. They count from the grid's corner, whatever the window."""
        (top, bottom), (left, right) = (
            (int(start) // size * size, math.ceil(stop / size) * size)
            for (start, stop), size in zip(window.toranges(), size_px, strict=True)
        )
        return cls(grid, Window(left, top, right - left, bottom - top), size_px)

    @property
    def grid(self) -> Grid:
        """The grid that has a pixel for each cell."""
        part, (rows, columns) = self.parent.part(self.window), self.size_px
        transform = part.transform * Affine.scale(columns, rows)
        return Grid(transform, part.crs, part.height // rows, part.width // columns)

    def centres(self, raster: Raster, label: str) -> np.ndarray:
        """The middle pixel of each cell, NaN where it is not valid."""
        rows, columns = (
            np.arange(start + size // 2, stop, size)
            for (start, stop), size in zip(self.window.toranges(), self.size_px, strict=True)
        )
        patch = read_lattice(raster, rows, columns, label)
        patch.values[0][~patch.valid] = np.nan
        return np.asarray(patch.values[0])

    def reduce(
        self, raster: Raster, reduction: Callable[[np.ndarray], np.ndarray], label: str
    ) -> np.ndarray:
        """One value for each cell. `reduction` gets images of whole cells, NaN where not valid."""
        grid, (rows, columns) = self.grid, self.size_px
        # A strip is decoded whole, so a piece then takes the full width.
        across = grid.width if raster.striped else max(1, 4096 // columns)
        parts = list(pieces(grid.window, Blocks(1, across, 4), _AT_ONCE_PX // (rows * columns)))

        def work(part: Window) -> np.ndarray:
            left = self.window.col_off + part.col_off * columns
            top = self.window.row_off + part.row_off * rows
            window = Window(left, top, part.width * columns, part.height * rows)
            return reduction(read_whole(on_grid(raster, self.parent.part(window))))

        found = np.empty((grid.height, grid.width), np.float32)
        for part, values in zip(parts, parallel_map(work, parts, label, threads=True), strict=True):
            found[part.toslices()] = values
        return found


def read_whole(raster: Raster, share: float = 1) -> np.ndarray:
    """A small raster as floats, in pieces that shrink to a `share` where its source is finer."""
    values = np.empty((raster.grid.height, raster.grid.width), np.float32)
    with raster.open() as read:
        for piece in pieces(raster.grid.window, Blocks(1, 1, 4), int(_AT_ONCE_PX * share)):
            values[piece.toslices()] = read(piece).filled()[0]
    return values


@dataclass(frozen=True)
class Smooth(Raster):
    """Values at the centres of coarse cells, read on a finer grid by bilinear interpolation."""

    values: np.ndarray
    known: np.ndarray
    to_cells: Affine
    """From the grid's pixels to the cells, without rotation."""

    @classmethod
    def of(cls, values: np.ndarray, known: np.ndarray, cells: Grid, grid: Grid) -> "Smooth":
        """The `values` on `cells`, valid in the cells that are `known` and finite."""
        missing = ~np.isfinite(values)
        if missing.any():
            nearest = distance_transform_edt(missing, return_distances=False, return_indices=True)
            values = values[tuple(nearest)]
        to_cells = ~cells.transform * grid.transform
        blocks = Blocks(256, 256, 4)
        return cls(grid, ("value",), blocks, values.astype("f4"), known & ~missing, to_cells)

    @contextmanager
    def open(self) -> Iterator[Read]:
        yield self._read

    def _read(self, window: Window) -> Patch:
        (top, bottom), (left, right) = window.toranges()
        rows = (np.arange(top, bottom) + 0.5) * self.to_cells.e + self.to_cells.f
        columns = (np.arange(left, right) + 0.5) * self.to_cells.a + self.to_cells.c
        row, up, down, share_down, in_rows = _neighbours(rows, self.values.shape[0])
        column, west, east, share_east, in_columns = _neighbours(columns, self.values.shape[1])
        near = slice(up[0], down[-1] + 1)
        lines = self.values[near].take(west, axis=1)
        lines += (self.values[near].take(east, axis=1) - lines) * share_east
        values = np.diff(lines, axis=0, append=lines[-1:]).take(up - up[0], axis=0)
        values *= share_down[:, None]
        values += lines.take(up - up[0], axis=0)
        valid = (self.known[near].take(column, axis=1) & in_columns).take(row - up[0], axis=0)
        valid[~in_rows] = False
        return Patch(values[None], valid)


def _neighbours(places: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Each place's own cell, the centres around it, its share of the way, and if it is in range."""
    between = np.clip(places - 0.5, 0, count - 1)
    before = between.astype(int)
    own, share = np.clip(places, 0, count - 1).astype(int), (between - before).astype("f4")
    return own, before, np.minimum(before + 1, count - 1), share, (places >= 0) & (places < count)


@dataclass(frozen=True)
class Sum(Raster):
    """Rasters on one grid, each times its factor, added up."""

    terms: tuple[tuple[float, Raster], ...]

    @contextmanager
    def open(self) -> Iterator[Read]:
        def read(window: Window) -> Patch:
            total, valid = self.blank(window).values, np.ones((window.height, window.width), bool)
            for factor, read_term in readers:
                patch = read_term(window)
                valid &= patch.valid
                # Fills such as -3.4e38 may overflow, in pixels that are not valid anyway.
                with np.errstate(over="ignore", invalid="ignore"):
                    size = np.float32(abs(factor))
                    term = patch.values if size == 1 else patch.values * size
                    (np.add if factor > 0 else np.subtract)(total, term, out=total)
            return Patch(total, valid)

        with ExitStack() as opened:
            readers = [(factor, opened.enter_context(term.open())) for factor, term in self.terms]
            yield read
