"""Rasters that are read window by window: a file, or files joined into one picture.

A `Raster` holds no open file, so it can be sent to a worker.
"""

import socket
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from rasterio import Affine
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.session import DummySession
from rasterio.warp import reproject
from rasterio.windows import Window

from aerotrait.core.digests import object_versions
from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import without_secrets
from aerotrait.core.remote import ObjectPath, gdal_access, is_address
from aerotrait.imagery.background import Background
from aerotrait.imagery.pixel_grid import Grid, same_crs

# GDAL's own default is 5% of the machine's memory. This holds the blocks that windows share.
BLOCK_CACHE_BYTES = 256 << 20

# Such a raster gets a message of our own. `catch_warnings` is not safe among threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Blocks(NamedTuple):
    """The tile or strip that is decoded at once."""

    rows: int
    columns: int
    pixel_bytes: int

    @classmethod
    def of(cls, dataset: rasterio.DatasetReader, pixel_bytes: int) -> "Blocks":
        rows, columns = dataset.block_shapes[0]
        return cls(rows, columns, pixel_bytes)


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


def limit_block_cache(size_bytes: int = BLOCK_CACHE_BYTES) -> int:
    """Shrink GDAL's cache, which the whole process shares, and say how large it was."""
    if (before := rasterio.env.get_gdal_config("GDAL_CACHEMAX")) > size_bytes:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", size_bytes)
    return int(before)


@contextmanager
def smaller_block_cache(size_bytes: int) -> Iterator[None]:
    before = limit_block_cache(size_bytes)
    try:
        yield
    finally:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", before)


@contextmanager
def reading(label: object) -> Iterator[None]:
    """Turn GDAL's failures into an error that names the file."""
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if is_address(label):
            raise AerotraitError(
                f"{label} cannot be read ({without_secrets(str(cause))}). Check the connection "
                "and the permission to read it, and that it is a whole GeoTIFF."
            ) from None
        raise AerotraitError(
            f"{label} cannot be read: it is truncated, corrupt or not a raster ({cause}). "
            "Copy or export it again."
        ) from None


def stamp_of(path: Path) -> dict[str, str]:
    """What tells this file from another at the same path, without reading it."""
    if isinstance(path, ObjectPath):
        return object_versions(path)
    if not path.exists():
        raise AerotraitError(f"{path} does not exist. Correct the path, or run `dvc pull`.")
    stat = path.stat()
    return {"file": f"{stat.st_size} {int(stat.st_mtime)}"}


@contextmanager
def open_file(
    path: Path, label: object, stamp: dict[str, str] | None = None, **options: Any
) -> Iterator[rasterio.DatasetReader]:
    """Open a raster file, which must still have any `stamp` given. Wrap reads in `reading`."""
    remote = isinstance(path, ObjectPath)
    found = stamp_of(path) if remote or (stamp and path.exists()) else {}
    if stamp and found != stamp:
        raise AerotraitError(
            f"On {socket.gethostname()}, {path} is missing or is not the file that this run began "
            "with. If it changed, run again. The workers of a cluster need the imagery in object "
            "storage, or on a shared disk under the same path."
        )
    # Without a session, rasterio makes one with boto3 for every file when AWS keys are set.
    name, access = str(path), {"session": DummySession()}
    if isinstance(path, ObjectPath):
        name, access = path.gdal_name, gdal_access(path, sidecars=len(found) > 1)
        options["driver"] = "GTiff"  # other formats can point at files that no digest covers
    elif name.lower().endswith(".vrt") and Path(name).is_symlink():
        options["ROOT_PATH"] = str(Path(name).parent)  # GDAL would look beside the target
    # A JPEG block that is cut short is otherwise only a warning, and reads as grey.
    with rasterio.Env(GDAL_ERROR_ON_LIBJPEG_WARNING=True, **access):
        limit_block_cache()
        with reading(label):
            dataset = rasterio.open(name if remote else path, **options)
        with dataset:
            yield dataset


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
        with open_file(self.path, self.label, self.stamp, **options) as dataset:
            yield lambda window: self._read(dataset, window)

    def coarser(self, step: int) -> Raster:
        with open_file(self.path, self.label) as dataset:
            level = sum(factor <= step for factor in dataset.overviews(1)) - 1
        if level < 0:
            return self
        with open_file(self.path, self.label, overview_level=level) as small:
            ratios = self.grid.width / small.width, self.grid.height / small.height
            grid = Grid(self.grid.transform @ Affine.scale(*ratios), self.grid.crs, *small.shape)
            blocks = Blocks.of(small, self.blocks.pixel_bytes)
        return replace(self, grid=grid, blocks=blocks, overview_level=level)

    def _read(self, dataset: rasterio.DatasetReader, window: Window) -> Patch:
        with reading(self.label):
            values, valid = self.background.read(dataset, self.indexes, window)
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

        with ExitStack() as opened:
            readers = [opened.enter_context(part.open()) for part in self.parts]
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
        # A folder may hold more files than a process may have open, so only those in use are.
        readers: dict[int, tuple[ExitStack, Read]] = {}

        def read_part(number: int, window: Window) -> Patch:
            if number not in readers:
                if len(readers) >= 16:
                    readers.pop(next(iter(readers)))[0].close()
                opened = ExitStack()
                readers[number] = opened, opened.enter_context(self.parts[number].open())
            return readers[number][1](window)

        with rasterio.Env(DummySession()):
            try:
                yield lambda window: self._read(read_part, window)
            finally:
                for opened, _ in readers.values():
                    opened.close()

    def _read(self, read_part: Callable[[int, Window], Patch], window: Window) -> Patch:
        origin = np.array([window.col_off, window.row_off])
        starts = np.maximum(self.places[:, :2], origin)
        sizes = np.minimum(self.places[:, 2:], edges(window)[2:]) - starts
        joined = self.blank(window)
        for number in np.flatnonzero((sizes > 0).all(axis=1)):
            start, size = starts[number], sizes[number]
            patch = read_part(int(number), Window(*start - self.places[number, :2], *size))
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
        # Between equal systems any CRS will do, and a false one cannot be projected with.
        alike = CRS.from_epsg(3857) if same_crs(grid.crs, target.crs) else None
        values = self.blank(window).values
        reproject(
            read_source(needed).filled(),
            values,
            src_transform=grid.part(needed).transform,
            src_crs=alike or grid.crs,
            src_nodata=np.nan,
            dst_transform=target.transform,
            dst_crs=alike or target.crs,
            dst_nodata=np.nan,
            resampling=self.method,
        )
        return Patch(values, ~np.isnan(values).any(axis=0))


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
