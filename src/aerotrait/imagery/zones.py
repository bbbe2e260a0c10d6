"""Plots on a mosaic, arranged so that reading them decodes each block about once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError
from aerotrait.core.parallel import cores, jobs_at_once, parallel_map
from aerotrait.imagery.blocks import HELD_BYTES, Blocks, bytes_per_thread
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.imagery.rasters import Raster, Read

if TYPE_CHECKING:
    from geopandas import GeoSeries

# Plots that start in the same cell of rows × columns are read as one window. Strips are decoded
# across the whole raster, so their cells are lower, for the rows in use to fit in memory.
_TILED_CELL_PX = (256, 2048)
_STRIPED_CELL_PX = (128, 4096)
# A job reads up to this many rows, sharing blocks between its windows.
_JOB_ROWS = 8192
_LONG_JOB_BLOCKS = 20
HUGE_PX = 1 << 21
"""A plot with a larger bounding box is read in pieces."""


class NoValidPixelsError(AerotraitError):
    """The plots all miss a raster, or lie on its background."""


@dataclass(frozen=True)
class Zones:
    """Some plots on one raster."""

    positions: np.ndarray
    """Their places among all plots."""
    shapes: np.ndarray
    """In (column, row) coordinates."""
    window: Window
    """Holds all of them that is inside the raster."""
    blocks: Blocks
    huge: bool
    """One plot, too large to be read at once."""


Measure = Callable[[Read, Zones], tuple[np.ndarray, np.ndarray]]
"""Gives the valid share of each plot's pixels in the window, and a row of results for each."""
Placement = tuple[Raster, np.ndarray, np.ndarray, np.ndarray]
"""An image, and the positions, shapes and `share_inside` of the plots that lie on it."""


def measure_plots(
    plots: "GeoSeries", mosaic: Mosaic, measure: Measure
) -> tuple[np.ndarray, np.ndarray]:
    """Each plot's share of valid pixels and its results, NaN where it has none, on all cores.

    Of several images, a plot is measured on the one that covers it best.
    """
    placed, run = place(plots, mosaic), partial(_run, measure)
    valid, table = np.zeros(len(plots)), None
    for turn in _in_order_of_merit(placed):
        jobs, inside = [], np.zeros(len(plots))
        for image, positions, shapes, share in turn:
            inside[positions] = share
            if (hopeful := share > valid[positions]).any():
                jobs += [(image, job) for job in _jobs(image, positions[hopeful], shapes[hopeful])]
        results = parallel_map(run, jobs, f"Reading {mosaic.label}", threads=True, portable=True)
        for positions, share, found in chain.from_iterable(results):
            table = np.full((len(plots), *found.shape[1:]), np.nan) if table is None else table
            better = share * inside[positions] > valid[positions]
            table[positions[better]] = found[better]
            valid[positions[better]] = (share * inside[positions])[better]
    if table is None or not valid.any():
        raise NoValidPixelsError(
            f"All {len(plots)} plots lie on the background of {mosaic.label} or beyond its edges. "
            "Check that both are of the same field, and the layer's nodata and shift_m."
        )
    return valid, table


def _run(measure: Measure, job: tuple[Raster, list[Zones]]) -> list[tuple[np.ndarray, ...]]:
    image, windows = job
    with image.open() as read:
        return [(zones.positions, *measure(read, zones)) for zones in windows]


def place(plots: "GeoSeries", mosaic: Mosaic) -> list[Placement]:
    """The plots on each image that has any. That none has is an error."""
    first = mosaic.images[0].grid
    if first.transform.is_identity and plots.crs is not None:
        raise AerotraitError(
            f"{mosaic.label} is not georeferenced, so plots cannot be found on it. Export the "
            "mosaic as a GeoTIFF, or put its world file beside it."
        )
    on_first = first.locate(plots)
    on_first[~np.isfinite(shapely.bounds(on_first)).all(axis=1)] = None
    index = shapely.STRtree(on_first) if len(mosaic.images) > 1 else None
    placed = []
    for image in mosaic.images:
        near, shapes = np.arange(len(plots)), on_first
        if index is not None:
            near = np.sort(index.query(first.to_pixels(image.grid.footprint(), image.grid.crs)))
            shapes = image.grid.to_pixels(transformed(on_first[near], first.transform), first.crs)
        share = share_inside(shapes, image.grid)
        if (on := share > 0).any():
            placed.append((image, near[on], shapes[on], share[on]))
    if not placed:
        raise NoValidPixelsError(
            f"None of the {len(plots)} plots lies on {mosaic.label}. The plots are at "
            f"{_whereabouts(plots.total_bounds, plots.crs)}, and the raster is at "
            f"{_whereabouts(first.footprint().bounds, first.crs)}. Check that both are of the same "
            "field and that each declares its true CRS; the layer's crs and shift_m can correct it."
        )
    return placed


def _whereabouts(bounds: Any, crs: Any) -> str:
    system = f'in "{pyproj.CRS(crs).name}"' if crs else "with no CRS"
    return f"({(bounds[0] + bounds[2]) / 2:.8g}, {(bounds[1] + bounds[3]) / 2:.8g}) {system}"


def share_inside(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """How much of each shape, in pixel coordinates, lies within the grid's edges."""
    bounds, size = shapely.bounds(shapes), (grid.width, grid.height)
    near = ((bounds[:, 2:] > 0) & (bounds[:, :2] < size)).all(axis=1)
    share = (near & ((bounds[:, :2] > -1e-6) & (bounds[:, 2:] - 1e-6 < size)).all(axis=1)) * 1.0
    cut = near & (share == 0)
    whole = shapely.make_valid(shapes[cut])
    inside = shapely.area(shapely.intersection(whole, shapely.box(0, 0, *size)))
    share[cut] = (inside / np.maximum(shapely.area(whole), np.finfo(float).tiny)).round(7)
    return share


def _in_order_of_merit(placed: list[Placement]) -> Iterator[list[Placement]]:
    """Each plot on the image that holds most of it nearest the middle, then on the next best."""
    if len(placed) == 1:
        yield placed
        return
    off_centre = []
    for image, _, shapes, _ in placed:
        corners = shapely.bounds(shapes).reshape(-1, 2, 2) / (image.grid.width, image.grid.height)
        off_centre.append(np.hypot(*(corners.mean(axis=1) - 0.5).T))
    plot, share = (np.concatenate([part[column] for part in placed]) for column in (1, 3))
    order = np.lexsort([np.concatenate(off_centre), -share, plot])
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(plot[order], plot[order])
    ranks = np.split(rank, np.cumsum([len(part[1]) for part in placed])[:-1])
    for turn in range(rank.max() + 1):
        yield [
            (image, positions[own == turn], shapes[own == turn], inside[own == turn])
            for (image, positions, shapes, inside), own in zip(placed, ranks, strict=True)
        ]


def _jobs(raster: Raster, positions: np.ndarray, shapes: np.ndarray) -> list[list[Zones]]:
    """Share out plots, whatever their order, as runs of neighbouring windows."""
    grid, blocks = raster.grid, raster.blocks
    cell_px = np.array(_STRIPED_CELL_PX if raster.striped else _TILED_CELL_PX)
    bounds = np.clip(shapely.bounds(shapes), 0, [grid.width, grid.height] * 2)
    corner, extent = bounds[:, [1, 0]], bounds[:, [3, 2]] - bounds[:, [1, 0]]
    # Counted from the raster's corner, cells start where blocks do, and jobs share fewer of them.
    cell = (corner // cell_px).astype(np.int64)
    cell -= cell.min(axis=0)
    huge = extent.prod(axis=1) > HUGE_PX
    # Two long plots at right angles would span a window far larger than either.
    alone = np.where(huge | ((extent + cell_px).prod(axis=1) > 2 * HUGE_PX), positions, -1)
    parts = _job_grid(raster, (cell.max(axis=0) + 1) * cell_px, cell_px, np.median(extent[:, 0]))
    work = np.where(huge, 0, extent.prod(axis=1)) + 1
    job = np.column_stack([_shared_out(cell[:, axis], work, parts[axis]) for axis in (0, 1)])
    jobs = []
    for members in _grouped(np.column_stack([np.where(huge, positions, -1), job])):
        windows = []
        for group in _grouped(np.column_stack([cell[members], alone[members]])):
            own = members[group]
            window = grid.window_around([*bounds[own, :2].min(0), *bounds[own, 2:].max(0)])
            windows.append(Zones(positions[own], shapes[own], window, blocks, huge[own[0]]))
        jobs.append(windows)
    return jobs


def _job_grid(
    raster: Raster, size_px: np.ndarray, cell_px: np.ndarray, plot_rows: float
) -> tuple[int, int]:
    """How many jobs lie down and across: some for each core, but few, as seams decode twice."""
    (height, width), blocks, workers = size_px, raster.blocks, jobs_at_once()
    # What the blocks in use take, for each column of pixels.
    rows_of_blocks = ceil((cell_px[0] + plot_rows) / blocks.rows) + bool(cell_px[0] % blocks.rows)
    bytes_per_column = rows_of_blocks * blocks.rows * max(blocks.pixel_bytes, 1)
    across = 1
    if not raster.striped:
        across = ceil(width / max(2 * cell_px[1], 0.7 * bytes_per_thread() / bytes_per_column))
    # Each job holds strips across the whole raster, and there may be room for only a few.
    elif (at_once := max(1, 0.9 * HELD_BYTES / bytes_per_column // raster.grid.width)) < cores():
        return int(at_once), across
    # A second job for each evens out their ends, which is worth a seam only in a long one.
    each = 2 if workers > 1 and height > _LONG_JOB_BLOCKS * workers * blocks.rows else 1
    jobs = max(each * workers, across * ceil(height / _JOB_ROWS))
    down = ceil(ceil(jobs / workers) * workers / across)
    return min(down, ceil(height / (2 * (plot_rows + blocks.rows)))), across


def _shared_out(cells: np.ndarray, work: np.ndarray, parts: int) -> np.ndarray:
    """The part of each plot, when a line of cells is cut into parts of about equal work."""
    each = np.bincount(cells, work)
    return ((each.cumsum() - each / 2) / each.sum() * parts).astype(np.int64)[cells]


def _grouped(keys: np.ndarray) -> list[np.ndarray]:
    """The numbers of the rows that are alike, in the order of the rows' values."""
    order = np.lexsort(keys.T[::-1])
    return np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1)


def pieces(window: Window, blocks: Blocks, size_px: int = 1 << 20) -> Iterator[Window]:
    """Cut a window into pieces of about `size_px` pixels, along the edges of its blocks."""
    left, top = int(window.col_off), int(window.row_off)
    right, bottom = left + int(window.width), top + int(window.height)
    columns = blocks.columns * max(1, size_px // max(blocks.rows, 512) // blocks.columns)
    rows = max(1, size_px // min(columns, max(right - left, 1)))
    rows = rows // blocks.rows * blocks.rows or rows
    for row in range(top - top % rows, bottom, rows):
        for column in range(left - left % columns, right, columns):
            yield Window(column, row, columns, rows).intersection(window)
