"""Rasters that are computed from another as they are read, and the windows that this takes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from rasterio.windows import Window

from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import Patch, Raster, Read, edges
from aerotrait.imagery.spans import find_spans


@dataclass(frozen=True)
class Derived(Raster):
    """`compute` gives a window's pixels, by a function that reads the source.

    Workers are sent the rasters that plots are measured on, so there it must not be a closure.
    """

    source: Raster
    compute: Callable[[Read, Window], Patch]

    @contextmanager
    def open(self) -> Iterator[Read]:
        with self.source.open() as read:
            yield partial(self.compute, read)


class _Pixelwise(Derived):
    def coarser(self, step: int) -> Raster:
        source = self.source.coarser(step)
        return replace(self, grid=source.grid, blocks=source.blocks, source=source)


def pixelwise(source: Raster, bands: tuple[str, ...], change: Callable[[Patch], Patch]) -> Raster:
    """A raster whose every pixel follows from the same pixel of the source."""
    return _Pixelwise(source.grid, bands, source.blocks, source, partial(_changed, change))


def _changed(change: Callable[[Patch], Patch], read: Read, window: Window) -> Patch:
    return change(read(window))


def with_margin(window: Window, margin_px: int, grid: Grid) -> Window:
    """A window that is wider on every side, as far as the grid reaches."""
    left, top, right, bottom = edges(window)
    return grid.window_around((left, top, right - 1, bottom - 1), margin_px)


def within(part: Window, whole: Window) -> tuple[slice, slice]:
    """The rows and columns that a window takes among the pixels of a larger one."""
    left, top = part.col_off - whole.col_off, part.row_off - whole.row_off
    return slice(top, top + part.height), slice(left, left + part.width)


def painted(shapes: np.ndarray, window: Window) -> np.ndarray:
    """Which pixels of a window lie in some shapes. It suits few runs of pixels, or long ones."""
    spans = find_spans(shapes, window, at_least_one=False)
    inside = np.zeros(window.height * window.width, bool)
    for start, length in zip(spans.start.tolist(), spans.length.tolist(), strict=True):
        inside[start : start + length] = True
    return inside.reshape(window.height, window.width)
