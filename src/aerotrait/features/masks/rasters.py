"""Masks as rasters: 1 on canopy and 0 on background, computed as they are read."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.windows import Window, union

from aerotrait.core.errors import AerotraitError
from aerotrait.features.derived import Derived, with_margin, within
from aerotrait.features.masks.separation import Method, Separation
from aerotrait.features.masks.soil import Soil
from aerotrait.imagery.lattices import picked
from aerotrait.imagery.pixel_grid import Grid, same_crs
from aerotrait.imagery.rasters import Patch, Raster, Read, Tiles, edges, on_grid

BANDS = ("value",)
TILE_PX, _MARGIN_PX = 384, 24
# Where neighbours do not matter, tiles follow the file's blocks, so that little more is decoded.
_LIKE_TILES_PX, _LIKE_STRIPS_PX = (256, 256), (32, 2048)
# Remembering the mask spares each further layer from decoding and segmenting its source again.
_REMEMBERED_BYTES = 128 << 20
_ENTRY_BYTES = 200


@dataclass
class _Memory:
    """Tiles of a mask, at under four bits a pixel. Threads may share it."""

    packed: dict[Window, bytes] = field(default_factory=dict)
    size: int = 0

    def keep(self, tile: Window, planes: np.ndarray) -> None:
        packed = zlib.compress(np.packbits(planes).tobytes(), 1)
        if self.size > _REMEMBERED_BYTES:
            self.packed, self.size = {}, 0
        self.packed[tile] = packed
        self.size += len(packed) + _ENTRY_BYTES

    def recall(self, tile: Window) -> np.ndarray | None:
        if (packed := self.packed.get(tile)) is None:
            return None
        bits, shape = np.frombuffer(zlib.decompress(packed), np.uint8), (4, tile.height, tile.width)
        return np.unpackbits(bits, count=math.prod(shape)).reshape(shape)


@dataclass(frozen=True)
class Segmented(Raster):
    """The mask that a method makes of an image.

    It is made in fixed tiles of the image, so a pixel's class is the same in whatever window it is
    read, even by a method that looks at neighbours.
    """

    source: Raster
    method: Method
    how: Separation
    soil: Soil | None = None
    _memory: _Memory = field(default_factory=_Memory, init=False, compare=False)

    @contextmanager
    def open(self) -> Iterator[Read]:
        with self.source.open() as read:
            yield partial(self.through, read)

    def through(self, read: Read, window: Window) -> Patch:
        """The mask of a window, by a function that reads the source."""
        planes = self._planes(read, window)
        return Patch(planes[:1], planes[1].view(bool))

    def with_kinds(self, read: Read, window: Window) -> Patch:
        """The same, with a further band for each kind of background that is not plainly soil."""
        planes = self._planes(read, window)
        return Patch(planes[[0, 2, 3]], planes[1].view(bool))

    def _planes(self, read: Read, window: Window) -> np.ndarray:
        """Which pixels are canopy, which are valid, and which are each kind of other background."""
        (left, top, right, bottom), (down, across) = edges(window), self._tile_px
        rows = range(top - top % down, bottom, down)
        columns = range(left - left % across, right, across)
        planes = np.block([self._row_of_tiles(read, row, columns) for row in rows])
        return planes[:, top - rows[0] : bottom - rows[0], left - columns[0] : right - columns[0]]

    @property
    def _tile_px(self) -> tuple[int, int]:
        if self.method.tiled:
            return TILE_PX, TILE_PX
        return _LIKE_STRIPS_PX if self.blocks.columns > self.blocks.rows else _LIKE_TILES_PX

    def _row_of_tiles(self, read: Read, top: int, lefts: range) -> list[np.ndarray]:
        """The planes of each. New ones are read together."""
        height = min(self._tile_px[0], self.grid.height - top)
        whole = self.grid.width
        places = [Window(left, top, min(lefts.step, whole - left), height) for left in lefts]
        tiles = {place: self._memory.recall(place) for place in places}
        if new := [place for place, tile in tiles.items() if tile is None]:
            margin = _MARGIN_PX if self.method.tiled else 0
            patch = read(around := with_margin(union(new), margin, self.grid))
            for place in new:
                part = within(wider := with_margin(place, margin, self.grid), around)
                planes = self._classes(Patch(patch.values[:, *part], patch.valid[part]))
                tiles[place] = planes = planes[:, *within(place, wider)]
                self._memory.keep(place, planes)
        return [tile for tile in tiles.values() if tile is not None]

    def _classes(self, patch: Patch) -> np.ndarray:
        indices = self.method.indices(patch, self.how)
        canopy = self.method.canopy(indices, self.how) & patch.valid
        kinds = np.zeros((2, *canopy.shape), bool)
        if self.soil:
            bands = dict(zip(self.how.bands, patch.values, strict=True))
            kinds = self.soil.kinds(indices[0], bands)
        return np.stack([canopy, patch.valid, *kinds & (patch.valid ^ canopy)]).view(np.uint8)


def supplied(label: str, patch: Patch) -> Patch:
    """The user's own mask. Tools often declare its background as nodata, so that counts as 0."""
    canopy = patch.valid & (patch.values[0] > 0)
    used = patch.values[0][canopy]
    if len(used) and used.min() != used.max():
        raise AerotraitError(
            f"The mask {label} holds both {used.min():g} and {used.max():g}, so it is not "
            "clear what is canopy. Save it with 0 for background and one value for canopy."
        )
    return Patch(canopy.view(np.uint8)[None], np.ones_like(canopy))


@dataclass(frozen=True)
class Masked(Raster):
    """An image whose patches say which pixels are canopy."""

    source: Raster
    mask: Raster

    @contextmanager
    def open(self) -> Iterator[Read]:
        mask = self.mask
        with self.source.open() as read:
            if isinstance(mask, Segmented) and mask.source is self.source:
                # One open file decodes each block once for both.
                yield lambda window: _under(read(window), mask.through(read, window))
            else:
                with mask.open() as read_mask:
                    yield lambda window: _under(read(window), read_mask(window))


def _under(patch: Patch, mask: Patch) -> Patch:
    valid = patch.valid & mask.valid
    return Patch(patch.values, valid, valid & (mask.values[0] > 0))


def _nearest(source: Raster, onto: Affine, read: Read, window: Window) -> Patch:
    """On a grid whose rows and columns run along the source's own, which needs no warping."""
    (left, top, right, bottom), grid = edges(window), source.grid
    rows = np.floor((np.arange(top, bottom) + 0.5) * onto.e + onto.f).astype(int)
    columns = np.floor((np.arange(left, right) + 0.5) * onto.a + onto.c).astype(int)
    needed = grid.window_around([columns[0], rows[0], columns[-1], rows[-1]])
    if not (needed.width and needed.height):
        return source.blank(window)
    down, across = rows.clip(0, grid.height - 1), columns.clip(0, grid.width - 1)
    patch = picked(read(needed), down - needed.row_off, across - needed.col_off)
    patch.valid[down != rows] = patch.valid[:, across != columns] = False
    return patch


def _on_grid(image: Raster, grid: Grid, method: Resampling) -> Raster:
    onto = ~image.grid.transform @ grid.transform
    parallel = same_crs(image.grid.crs, grid.crs) and onto.b == onto.d == 0 < min(onto.a, onto.e)
    if method == Resampling.nearest and parallel and grid.window_of(image.grid) is None:
        return Derived(grid, image.bands, image.blocks, image, partial(_nearest, image, onto))
    return on_grid(image, grid, method)


def joined_on(grid: Grid, images: Sequence[Raster], method: Resampling) -> Raster:
    """The images of one layer as they read on another grid. The first valid one counts."""
    if len(images) == 1:
        return _on_grid(images[0], grid, method)
    parts, places = [], []
    for image in images:
        place = grid.window_under(image.grid)
        if place.width and place.height:
            parts.append(_on_grid(image, grid.part(place), method))
            places.append(edges(place))
    return Tiles(grid, images[0].bands, images[0].blocks, tuple(parts), np.reshape(places, (-1, 4)))
