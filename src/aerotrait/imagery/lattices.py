"""Every so many pixels of a raster, read without holding the others."""

from functools import partial

import numpy as np
from rasterio.windows import Window

from aerotrait.core.parallel import cores, parallel_map
from aerotrait.imagery.rasters import Patch, Raster, edges
from aerotrait.imagery.zones import pieces


def by_rows(raster: Raster, step: float) -> bool:
    """Whether the strips between rows that are `step` apart can be left undecoded."""
    return raster.striped and raster.blocks.rows < step


def read_lattice(raster: Raster, rows: np.ndarray, columns: np.ndarray, label: str) -> Patch:
    """The pixels where some rows and columns cross, as float32, with 0 where they are not valid.

    Both ascend, from inside the grid. Pixels beyond its far edges are not valid.
    """
    found = raster.blank(Window(0, 0, len(columns), len(rows)))
    rows, columns = rows[rows < raster.grid.height], columns[columns < raster.grid.width]
    if not (len(rows) and len(columns)):
        return found
    around = raster.grid.window_around([columns[0], rows[0], columns[-1], rows[-1]])
    if by_rows(raster, around.height / len(rows)):
        windows = [Window(around.col_off, row, around.width, 1) for row in np.unique(rows)]
    else:
        windows = list(pieces(around, raster.blocks))
    size = -(-len(windows) // (4 * cores()))
    jobs = [windows[first : first + size] for first in range(0, len(windows), size)]
    list(parallel_map(partial(_pick, raster, rows, columns, found), jobs, label, threads=True))
    return found


def _pick(
    raster: Raster, rows: np.ndarray, columns: np.ndarray, found: Patch, windows: list[Window]
) -> None:
    with raster.open() as read:
        for window in windows:
            left, top, right, bottom = edges(window)
            down = slice(*np.searchsorted(rows, [top, bottom]))
            across = slice(*np.searchsorted(columns, [left, right]))
            patch = picked(read(window), rows[down] - top, columns[across] - left)
            np.copyto(found.values[:, down, across], patch.values, "unsafe", where=patch.valid)
            found.valid[down, across] = patch.valid


def picked(patch: Patch, rows: np.ndarray, columns: np.ndarray) -> Patch:
    """The pixels of a patch where some rows and columns cross."""
    values, valid = (own.take(rows, -2).take(columns, -1) for own in (patch.values, patch.valid))
    return Patch(values, valid)
