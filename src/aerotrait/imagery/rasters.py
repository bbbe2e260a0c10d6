"""Rasters that are read window by window: a file, or files joined into one picture.

A `Raster` holds no open file, so it can be sent to a worker.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from rasterio import Affine, DatasetReader
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.warp import reproject
from rasterio.windows import Window

from aerotrait.imagery.background import Background
from aerotrait.imagery.blocks import Blocks, Reader
from aerotrait.imagery.opening import opened
from aerotrait.imagery.pixel_grid import Grid, same_crs


@dataclass(frozen=True)
class Patch:
    """The pixels of a window."""

    values: np.ndarray
    """Bands × rows × columns. What an invalid pixel holds is arbitrary."""
    valid: np.ndarray
    """Rows × columns."""
    canopy: np.ndarray | None = None
    """Under a mask, the valid pixels that count."""

    @property
    def counted(self) -> np.ndarray:
        return self.valid if self.canopy is None else self.canopy

    def contiguous(self) -> "Patch":
        """The patch in C order, in which it can be flattened without a copy."""
        values, valid = np.ascontiguousarray(self.values), np.ascontiguousarray(self.valid)
        canopy = None if self.canopy is None else np.ascontiguousarray(self.canopy)
        return Patch(values, valid, canopy)

    def filled(self) -> np.ndarray:
        """The values as floats, with NaN where they are not valid."""
        values = self.values.astype(np.result_type(self.values, np.float32))
        np.copyto(values, np.nan, where=~self.valid)
        return values


Read = Callable[[Window], Patch]


@dataclass(frozen=True)
class Raster(ABC):
    """Named bands on a grid. Subclass it to derive one raster from others as it is read."""

    grid: Grid
    bands: tuple[str, ...]
    blocks: Blocks

    @abstractmethod
    def open(self) -> AbstractContextManager[Read]:
        """A function that reads windows inside the grid, for use in one thread."""

    @property
    def striped(self) -> bool:
        """Whether each block reaches across the whole raster."""
        return self.blocks.columns >= self.grid.width

    def coarser(self, step: int) -> "Raster":
        """A stored overview whose pixels are up to `step` times as wide, or else the raster."""
        return self

    def blank(self, window: Window, dtype: Any = np.float32) -> Patch:
        shape = (int(window.height), int(window.width))
        return Patch(np.zeros((len(self.bands), *shape), dtype), np.zeros(shape, bool))


@dataclass(frozen=True)
class File(Raster):
    """Some bands of one file."""

    path: Path
    label: str
    indexes: tuple[int, ...]
    background: Background
    bias: tuple[float, ...] | None = None
    gain: tuple[float, ...] | None = None
    """(Stored + bias) × gain brings the bands to one scale, with zero at zero."""
    overview_level: int | None = None
    stamp: dict[str, str] | None = field(default=None, compare=False)

    @contextmanager
    def open(self) -> Iterator[Read]:
        options = {} if self.overview_level is None else {"overview_level": self.overview_level}
        open_anew = partial(opened, self.path, self.label, self.stamp, **options)
        with closing(Reader(open_anew, self.blocks)) as reader:
            yield lambda window: self._read(reader, window)

    def coarser(self, step: int) -> Raster:
        with closing(opened(self.path, self.label)) as file:
            level = sum(factor <= step for factor in file.use(DatasetReader.overviews, 1)) - 1
        if level < 0:
            return self
        with closing(opened(self.path, self.label, overview_level=level)) as file:
            small = file.dataset
            ratios = self.grid.width / small.width, self.grid.height / small.height
            grid = Grid(self.grid.transform @ Affine.scale(*ratios), self.grid.crs, *small.shape)
            blocks = Blocks.of(small, self.blocks.pixel_bytes)
        return replace(self, grid=grid, blocks=blocks, overview_level=level)

    def _read(self, reader: Reader, window: Window) -> Patch:
        values, valid = self.background.read(reader, self.indexes, window)
        if self.bias is None:
            return Patch(values, valid)
        dtype = np.result_type(values, np.float32)
        bias, gain = np.array([self.bias, self.gain], dtype)[..., None, None]
        with np.errstate(over="ignore", invalid="ignore"):
            return Patch((values + bias) * gain, valid)


@dataclass(frozen=True)
class Stack(Raster):
    """The bands of several rasters on one grid. A pixel is valid where it is so in all."""

    parts: tuple[Raster, ...]

    @contextmanager
    def open(self) -> Iterator[Read]:
        def read(window: Window) -> Patch:
            patches = [read_part(window) for read_part in readers]
            values = np.concatenate([patch.values for patch in patches])
            return Patch(values, np.logical_and.reduce([patch.valid for patch in patches]))

        with ExitStack() as stack:
            readers = [stack.enter_context(part.open()) for part in self.parts]
            yield read

    def coarser(self, step: int) -> Raster:
        first, *others = (part.coarser(step) for part in self.parts)
        parts = (first, *(on_grid(other, first.grid) for other in others))
        return replace(self, grid=first.grid, blocks=first.blocks, parts=parts)


@dataclass(frozen=True)
class InMemory(Raster):
    """Pixels that are at hand."""

    patch: Patch

    @classmethod
    def of(cls, patch: Patch, grid: Grid, bands: tuple[str, ...]) -> "InMemory":
        return cls(grid, bands, Blocks(1, 1, 0), patch)

    @contextmanager
    def open(self) -> Iterator[Read]:
        def read(window: Window) -> Patch:
            rows, columns = window.toslices()
            return Patch(self.patch.values[:, rows, columns], self.patch.valid[rows, columns])

        yield read


@dataclass(frozen=True)
class Tiles(Raster):
    """Rasters whose pixels line up, side by side. Where they overlap the first valid one counts."""

    parts: tuple[Raster, ...]
    places: np.ndarray
    """The left, top, right and bottom of each part on the grid."""

    @contextmanager
    def open(self) -> Iterator[Read]:
        with ExitStack() as stack:
            reader_of = cache(lambda number: stack.enter_context(self.parts[number].open()))
            yield partial(self._read, reader_of)

    def _read(self, reader_of: Callable[[int], Read], window: Window) -> Patch:
        origin = np.array([window.col_off, window.row_off])
        starts = np.maximum(self.places[:, :2], origin)
        sizes = np.minimum(self.places[:, 2:], edges(window)[2:]) - starts
        joined = self.blank(window)
        for number in np.flatnonzero((sizes > 0).all(axis=1)):
            start, size = starts[number], sizes[number]
            patch = reader_of(int(number))(Window(*start - self.places[number, :2], *size))
            rows, columns = Window(*start - origin, *size).toslices()
            fresh = patch.valid & ~joined.valid[rows, columns]
            np.copyto(joined.values[:, rows, columns], patch.values, "unsafe", where=fresh)
            joined.valid[rows, columns] |= fresh
        return joined


@dataclass(frozen=True)
class Resampled(Raster):
    """A raster on another grid. Make one with `on_grid`."""

    source: Raster
    method: Resampling

    @contextmanager
    def open(self) -> Iterator[Read]:
        with self.source.open() as read_source:
            yield lambda window: self._read(read_source, window)

    def _read(self, read_source: Read, window: Window) -> Patch:
        target, grid = self.grid.part(window), self.source.grid
        needed = grid.window_under(target, 2)
        if not (needed.width and needed.height):
            return self.blank(window)
        values = warped(read_source(needed).filled(), grid.part(needed), target, self.method)
        return Patch(values, ~np.isnan(values).any(axis=0))


def warped(values: np.ndarray, source: Grid, target: Grid, method: Resampling) -> np.ndarray:
    """Floats on another grid, where NaN is no value on either."""
    # Between equal systems any CRS will do, and a false one cannot be projected with.
    alike = CRS.from_epsg(3857) if same_crs(source.crs, target.crs) else None
    found = np.full((*values.shape[:-2], target.height, target.width), np.nan, np.float32)
    reproject(
        values,
        found,
        src_transform=source.transform,
        src_crs=alike or source.crs,
        src_nodata=np.nan,
        dst_transform=target.transform,
        dst_crs=alike or target.crs,
        dst_nodata=np.nan,
        resampling=method,
    )
    return found


def on_grid(raster: Raster, grid: Grid, method: Resampling = Resampling.bilinear) -> Raster:
    """The raster as it reads on another grid."""
    place = grid.window_of(raster.grid)
    if place == grid.window:
        return raster
    if place is None:
        return Resampled(grid, raster.bands, raster.blocks, raster, method)
    return Tiles(grid, raster.bands, raster.blocks, (raster,), np.array([edges(place)]))


def edges(window: Window) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of a window."""
    left, top = int(window.col_off), int(window.row_off)
    return left, top, left + int(window.width), top + int(window.height)
