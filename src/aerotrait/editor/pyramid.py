"""An image in display colours at every halving of its size, made piece by piece as it is seen.

Stored overviews are used where a file has them. Without them, the coarse levels take a reading of
the whole file, so their pieces are kept on disk.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image
from rasterio import Affine
from rasterio.windows import Window

from aerotrait.core.files import replacing
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.lattices import read_lattice
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import Patch, Raster, Read, edges

_HELD_BYTES = 256 << 20
# A level that would skip more pixels than this is made from the one before.
_WIDEST_STEP = 8
_PIECE_PX, _STRIP_ROWS = 256, 64


class Pyramid:
    def __init__(self, image: Raster, paint: Callable[[Patch], np.ndarray], folder: Path) -> None:
        """`paint` gives rows × columns × RGBA. The `folder` is for this picture only."""
        self.image, self.paint, self.folder = image, paint, folder
        self._stored = cache(image.coarser)

    def level(self, step: int) -> Raster:
        """The image with pixels that are `step` times as wide, a power of 2."""
        full = self.image.grid
        shape = -(-full.height // step), -(-full.width // step)
        grid = Grid(full.transform @ Affine.scale(step), full.crs, *shape)
        # A strip is decoded across its whole width, so none of it is thrown away.
        strips = self._stored(step).striped and self._skips(step) <= _WIDEST_STEP
        blocks = Blocks(_STRIP_ROWS, grid.width, 4) if strips else Blocks(_PIECE_PX, _PIECE_PX, 4)
        return _Level(grid, ("red", "green", "blue"), blocks, partial(_piece, self, step))

    def _skips(self, step: int) -> int:
        return round(step * self._stored(step).grid.width / self.image.grid.width)

    def make(self, step: int, window: Window) -> np.ndarray:
        """A window of a level, from the file or the folder."""
        if self._skips(step) < _WIDEST_STEP:
            return self._read(step, window)
        kept = self.folder / f"{step}_{window.row_off}_{window.col_off}.png"
        with suppress(OSError), Image.open(kept) as picture:
            return np.asarray(picture)
        rgba = (self._read if self._skips(step) == _WIDEST_STEP else self._halved)(step, window)
        with suppress(OSError), replacing(kept) as draft:
            Image.fromarray(rgba).save(draft, compress_level=1)
        return rgba

    def _read(self, step: int, window: Window) -> np.ndarray:
        source, full = self._stored(step), self.image.grid
        left, top, right, bottom = edges(window)

        def middles(first: int, end: int, size: int, stored_size: int) -> np.ndarray:
            places = np.minimum((np.arange(first, end) + 0.5) * step, size - 0.5)
            return (places * stored_size / size).astype(int)

        rows = middles(top, bottom, full.height, source.grid.height)
        columns = middles(left, right, full.width, source.grid.width)
        return self.paint(read_lattice(source, rows, columns, "Drawing the mosaic"))

    def _halved(self, step: int, window: Window) -> np.ndarray:
        finer = self.level(step // 2)
        doubled = Window(*(2 * own for own in window.flatten())).intersection(finer.grid.window)
        assert isinstance(finer, _Level)
        return np.asarray(Image.fromarray(finer.rgba(doubled)).reduce(2))


@cached(
    LRUCache(_HELD_BYTES, getsizeof=lambda rgba: rgba.nbytes),
    key=lambda pyramid, step, window: (pyramid.folder, step, window),
    condition=threading.Condition(),  # tiles that share a piece wait for the first to make it
)
def _piece(pyramid: Pyramid, step: int, window: Window) -> np.ndarray:
    return pyramid.make(step, window)


@dataclass(frozen=True)
class _Level(Raster):
    piece: Callable[[Window], np.ndarray]
    """The RGBA of one of its blocks."""

    @contextmanager
    def open(self) -> Iterator[Read]:
        def read(window: Window) -> Patch:
            planes = np.moveaxis(self.rgba(window), -1, 0)
            return Patch(planes[:3], planes[3] > 127)

        yield read

    def rgba(self, window: Window) -> np.ndarray:
        left, top, right, bottom = edges(window)
        down, across, _ = self.blocks
        found = np.empty((bottom - top, right - left, 4), np.uint8)
        for row, column in product(
            range(top - top % down, bottom, down), range(left - left % across, right, across)
        ):
            piece = self.piece(Window(column, row, across, down).intersection(self.grid.window))
            part = piece[max(top - row, 0) : bottom - row, max(left - column, 0) : right - column]
            found[max(row - top, 0) :, max(column - left, 0) :][: len(part), : part.shape[1]] = part
        return found
