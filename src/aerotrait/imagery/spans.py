"""The pixels of many plots at once, as runs along rows.

A pixel belongs to a plot when its centre does. Plots may overlap, which a label image cannot show.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.windows import Window


@dataclass(frozen=True)
class Spans:
    """Runs of pixels in a window, ordered by plot, row and column."""

    plot: np.ndarray
    start: np.ndarray
    """The first pixel, counted through the flattened window."""
    length: np.ndarray
    count: np.ndarray
    """The number of pixels of each plot."""

    def of(self, first: int, stop: int) -> "Spans":
        """The runs of plots first to stop, which are numbered from 0 again."""
        own = slice(*np.searchsorted(self.plot, [first, stop]))
        return Spans(
            self.plot[own] - first, self.start[own], self.length[own], self.count[first:stop]
        )

    def pixels(self) -> np.ndarray:
        """The positions of the pixels in the flattened window."""
        return runs(self.start, self.length)

    def by_plot(self, counts: np.ndarray) -> np.ndarray:
        """Add up a count that each run has."""
        return np.bincount(self.plot, counts, len(self.count)).astype(np.int64)


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Ranges laid end to end.

    >>> runs(np.array([10, 20]), np.array([2, 3])).tolist()
    [10, 11, 20, 21, 22]
    """
    numbers = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    numbers += np.arange(len(numbers))
    return numbers


def find_spans(shapes: np.ndarray, window: Window, *, at_least_one: bool = True) -> Spans:
    """The pixels of shapes in (column, row) coordinates that lie in a window.

    With `at_least_one`, a shape that holds no pixel centre gets the pixels that it overlaps.
    """
    plot, start, length = _centres_inside(shapes, window)
    count = np.bincount(plot, length, len(shapes)).astype(np.int64)
    if at_least_one and len(small := np.flatnonzero(count == 0)):
        owner, pixel = _overlapped(shapes[small], window)
        plot = np.concatenate([plot, small[owner]])
        order = np.argsort(plot, kind="stable")
        start = np.concatenate([start, pixel])[order]
        length = np.concatenate([length, np.ones_like(pixel)])[order]
        plot, count[small] = plot[order], np.bincount(owner, minlength=len(small))
    return Spans(plot, start, length, count)


def _centres_inside(shapes: np.ndarray, window: Window) -> tuple[np.ndarray, ...]:
    """Cross each row of centres with the outlines: it is inside between pairs of crossings."""
    height, width = int(window.height), int(window.width)
    part, (x0, y0), (x1, y1), plot_of_part = _edges(shapes)
    rows = np.clip(np.ceil(np.sort([y0, y1], axis=0) - 0.5) - window.row_off, 0, height)
    first, crossed = rows[0].astype(np.int64), (rows[1] - rows[0]).astype(np.int64)
    row, edge = runs(first, crossed), np.repeat(np.arange(len(first)), crossed)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = (x1 - x0) / (y1 - y0)
    x = x0[edge] + (row + (window.row_off + 0.5) - y0[edge]) * slope[edge]
    column = np.clip(np.floor(x + 0.5) - window.col_off, 0, width).astype(np.int64)
    # One number for part, row and column sorts much faster than three.
    crossings = np.sort((part[edge] * height + row) * (width + 1) + column)
    line, column = np.divmod(crossings[::2], width + 1)
    part, row = np.divmod(line, height)
    return plot_of_part[part], row * width + column, crossings[1::2] - crossings[::2]


def _edges(shapes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each edge's polygon, start and end, and each polygon's shape."""
    parts, plot_of_part = shapely.get_parts(shapes, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring[:-1] == ring[1:])
    return part_of_ring[ring[starts]], points[starts].T, points[starts + 1].T, plot_of_part


def _overlapped(shapes: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    origin, size = (window.col_off, window.row_off), (window.width, window.height)
    bounds = shapely.bounds(shapes)
    low = np.clip(np.floor(bounds[:, :2]) - origin, 0, size).astype(np.int64)
    extent = np.clip(np.floor(bounds[:, 2:]) + 1 - origin, 0, size).astype(np.int64) - low
    candidates = extent.prod(axis=1)
    owner = np.repeat(np.arange(len(shapes)), candidates)
    down, across = np.divmod(runs(np.zeros_like(candidates), candidates), extent[owner, 0])
    row, column = low[owner, 1] + down, low[owner, 0] + across
    # A pixel that a plot only touches along an edge is not overlapped.
    left, top, inset = column + window.col_off, row + window.row_off, 1e-6
    boxes = shapely.box(left + inset, top + inset, left + 1 - inset, top + 1 - inset)
    kept = (candidates[owner] == 1) | shapely.intersects(shapes[owner], boxes)
    return owner[kept], (row * int(window.width) + column)[kept]
