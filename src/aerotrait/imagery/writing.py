"""Writing a raster to a GeoTIFF, a piece at a time."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from aerotrait.core.files import replacing
from aerotrait.core.parallel import cores, outer_map
from aerotrait.core.progress import track
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import Raster
from aerotrait.imagery.zones import pieces

_TILES = Blocks(256, 256, 4)


def write_raster(raster: Raster, target: Path) -> None:
    """Write float32 tiles with named bands, and NaN where pixels are not valid."""
    windows = list(pieces(raster.grid.window, _TILES))
    with replacing(target) as draft:
        _write(raster, draft, windows, _in_turn(raster, windows, target), {}, tiled=True)


def write_cog(
    raster: Raster,
    target: Path,
    shape: tuple[int, int],
    tags: Mapping[str, str],
    *,
    portable: bool = False,
) -> None:
    """The same as a Cloud-Optimized GeoTIFF, from a raster that is read in windows of this shape.

    A `portable` raster holds no open file, so a cluster can compute its windows.
    """
    whole, (rows, columns) = raster.grid.window, shape
    corners = product(range(0, whole.height, rows), range(0, whole.width, columns))
    windows = [Window(left, top, columns, rows).intersection(whole) for top, left in corners]
    layout = {"tiled": True} if columns < whole.width else {"blockysize": 1}
    values = (
        outer_map(partial(_values, raster), windows, f"Writing {target.name}")
        if portable
        else _in_turn(raster, windows, target)
    )
    with replacing(target) as draft:
        # GDAL makes a COG only as a copy of a finished raster.
        plain = draft.parent.parent / target.name
        _write(raster, plain, windows, values, tags, **layout)
        # Averaging would make up classes and flags that no cell has.
        options = {"compress": "deflate", "overview_resampling": "nearest", "bigtiff": "if_safer"}
        rasterio.shutil.copy(plain, draft, driver="COG", num_threads=cores(), **options)


def _values(raster: Raster, window: Window) -> np.ndarray:
    with raster.open() as read:
        return read(window).filled()


def _in_turn(raster: Raster, windows: Sequence[Window], target: Path) -> Iterable[np.ndarray]:
    """Opened once, so that neighbouring windows share the blocks that are decoded."""
    with raster.open() as read:
        for window in track(windows, f"Writing {target.name}", len(windows)):
            yield read(window).filled()


def _write(
    raster: Raster,
    path: Path,
    windows: Sequence[Window],
    values: Iterable[np.ndarray],
    tags: Mapping[str, str],
    **layout: Any,
) -> None:
    with create(path, raster.grid, raster.bands, zlevel=1, num_threads=cores(), **layout) as file:
        file.update_tags(**tags)
        for window, own in zip(windows, values, strict=True):
            file.write(own.astype(np.float32, copy=False), window=window)


def create(path: Path, grid: Grid, bands: Sequence[str], **layout: Any) -> DatasetWriter:
    """A new deflated GeoTIFF of named float32 bands, in which NaN is no value."""
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = (grid.width, grid.height, len(bands), grid.crs, grid.transform, "float32", np.nan)
    file = rasterio.open(
        path, "w", "GTiff", *profile, compress="deflate", bigtiff="if_safer", **layout
    )
    file.descriptions = bands
    return file
