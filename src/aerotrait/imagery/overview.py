"""A small picture of a layer, for previews and maps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.windows import Window

from aerotrait.imagery.bands import RGB
from aerotrait.imagery.lattices import by_rows, read_lattice
from aerotrait.imagery.mosaic import Mosaic, open_mosaic
from aerotrait.imagery.percentiles import percentiles
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import InMemory, Raster, on_grid
from aerotrait.settings.schema.layers import Layer, Rgb

if TYPE_CHECKING:
    from geopandas import GeoSeries

_QUICK_BYTES = 256 << 20
# Around plots, as a share of their longer extent.
_MARGIN = 0.25


@dataclass(frozen=True)
class Overview:
    """A picture, and where it lies."""

    rgba: np.ndarray
    """Rows × columns × 4, uint8."""
    transform: Affine
    crs: CRS | None


def overview(layer: Layer, max_px: int = 1600, around: "GeoSeries | None" = None) -> Overview:
    """A display picture of any layer, at most `max_px` along its longer side.

    Bands are shown in true colour, or without blue as near-infrared, red and green; a surface is
    grey. Stored overviews are used where the file has them. With `around`, only those plots and
    a margin are read and shown.
    """
    return overview_of(layer, open_mosaic(layer), max_px, around)


def overview_of(
    layer: Layer, mosaic: Mosaic, max_px: int, around: "GeoSeries | None" = None
) -> Overview:
    """The same from a layer's open mosaic, for several pictures of it."""
    small = thumbnail(mosaic, max_px, around)
    valid = small.patch.valid
    channels = dict(zip(small.bands, small.patch.values, strict=True))
    shown, limits = display_bands(layer, mosaic, lambda band: channels[band][valid])
    planes = {band: _stretched(channels[band], *limits[band]) * valid for band in limits}
    rgba = np.dstack([*(planes[band] for band in shown), valid * np.uint8(255)])
    return Overview(rgba, small.grid.transform, small.grid.crs)


def display_bands(
    layer: Layer, mosaic: Mosaic, sample: Callable[[str], np.ndarray]
) -> tuple[tuple[str, ...], dict[str, tuple[float, float]]]:
    """The bands to show as red, green and blue, and the values that are black and full in each."""
    shown = shown_bands(mosaic.bands)
    if isinstance(layer, Rgb) and mosaic.scale:
        return shown, dict.fromkeys(shown, (0.0, 1 / mosaic.scale))
    limits = {band: _bulk(sample(band)) for band in dict.fromkeys(shown)}
    if shown == RGB:  # one stretch for all keeps the colours true
        limits = dict.fromkeys(shown, (0.0, max(high for _, high in limits.values())))
    return shown, limits


def shown_bands(bands: tuple[str, ...]) -> tuple[str, ...]:
    """Those that a picture has for its red, green and blue."""
    choices = (RGB, ("nir", "red", "green"), (bands[::-1] * 3)[:3])
    return next(shown for shown in choices if set(shown) <= set(bands))


def _bulk(values: np.ndarray) -> tuple[float, float]:
    low, high = percentiles(values, [1, 99]).tolist() if len(values) else (0, 1)
    return low, high


def _stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    levels = (values - low) * (255 / (high - low if high > low else 1))
    return np.asarray(levels.clip(0, 255, out=levels).round(out=levels), np.uint8)


def thumbnail(
    mosaic: Mosaic, max_px: int, around: "GeoSeries | None" = None, margin: float = _MARGIN
) -> InMemory:
    """Evenly spread pixels of a mosaic, at most `max_px` along its longer side."""
    grid, parts = _plan(mosaic, max_px, around, margin)
    joined = mosaic.images[0].blank(grid.window)
    for raster, step in parts:
        small = decimated(raster, step)
        window = grid.window_under(small.grid)
        if window.width and window.height:
            with on_grid(small, grid, Resampling.nearest).open() as read:
                patch = read(window)
            rows, columns = window.toslices()
            np.copyto(joined.values[:, rows, columns], patch.values, "unsafe", where=patch.valid)
            joined.valid[rows, columns] |= patch.valid
    return InMemory.of(joined, grid, mosaic.bands)


def is_quick(mosaic: Mosaic, max_px: int = 1600) -> bool:
    """Whether an overview of the whole mosaic takes about a second or less."""
    decoded = 0.0
    for raster, step in _plan(mosaic, max_px, None)[1]:
        share = raster.blocks.rows / step if by_rows(raster, step) else 1
        decoded += raster.grid.height * raster.grid.width * raster.blocks.pixel_bytes * share
    return decoded <= _QUICK_BYTES


def _plan(
    mosaic: Mosaic, max_px: int, around: "GeoSeries | None", margin: float = _MARGIN
) -> tuple[Grid, list[tuple[Raster, int]]]:
    """The grid of a thumbnail, and the rasters to fill it from with every so many pixels."""
    shown = mosaic.extent()
    if around is not None and np.isfinite(near := shapely.total_bounds(shown.locate(around))).all():
        margin = max(4, margin * (near[2:] - near[:2]).max())
        left, top, right, bottom = map(round, near + np.array([-1, -1, 1, 1]) * margin)
        shown = shown.part(Window(left, top, right - left, bottom - top))
    step = -(-max(shown.height, shown.width) // max_px)
    parts = []
    for image in mosaic.images:
        coarse = image.coarser(step)
        window = coarse.grid.window_under(shown)
        if window.width and window.height:
            own_step = max(1, round(step * coarse.grid.width / image.grid.width))
            parts.append((on_grid(coarse, coarse.grid.part(window)), own_step))
    return _every(shown, step), parts


def _every(grid: Grid, step: int) -> Grid:
    shape = -(-grid.height // step), -(-grid.width // step)
    return Grid(grid.transform @ Affine.scale(step), grid.crs, *shape)


def decimated(raster: Raster, step: int) -> InMemory:
    """The middle pixel of each square of `step` pixels a side."""
    grid, full = _every(raster.grid, step), raster.grid
    rows = np.minimum(np.arange(grid.height) * step + step // 2, full.height - 1)
    columns = np.minimum(np.arange(grid.width) * step + step // 2, full.width - 1)
    return InMemory.of(
        read_lattice(raster, rows, columns, "Drawing an overview"), grid, raster.bands
    )
