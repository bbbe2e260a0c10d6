"""A layer as a coarse picture of where the crop is, on square pixels of a size in metres."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.windows import Window

from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.overview import decimated
from aerotrait.imagery.pixel_grid import Grid, true_crs
from aerotrait.imagery.rasters import InMemory, Raster, on_grid, warped

if TYPE_CHECKING:
    from geopandas import GeoSeries

# One sample to a pixel would turn the crop's rows into stripes that are not there.
_SAMPLES_A_SIDE = 2
_STRIP_SAMPLES = 1 << 21


@dataclass(frozen=True)
class Coarse:
    """Rows × columns of float32, with NaN where the layer has nothing.

    `grid.locate(plots)` gives shapes in its pixels, and `pixel_grid.transformed` takes them back.
    """

    grid: Grid
    crop: np.ndarray
    """Higher where there is more crop: NDVI, excess green, or the value of a layer's one band."""
    brightness: np.ndarray | None
    """The logarithm of the bands' mean, which shows a ripe crop too. One band has none."""

    @property
    def pixel_m(self) -> float:
        return self.grid.resolution_m()[0]


def grid_around(
    plots: "GeoSeries", pixel_m: float, margin_m: float = 0, assumed: Any = None
) -> Grid:
    """A north-up grid over some shapes, in their CRS, or in the `assumed` one if they have none."""
    crs = true_crs(plots) or assumed
    return _over(plots.total_bounds, crs and CRS.from_wkt(crs.to_wkt()), pixel_m, margin_m)


def grid_over(mosaic: Mosaic, pixel_m: float) -> Grid:
    """A north-up grid over a whole mosaic."""
    extent = mosaic.extent()
    return _over(extent.footprint().bounds, extent.crs, pixel_m, 0)


def _over(bounds: Any, crs: CRS | None, pixel_m: float, margin_m: float) -> Grid:
    west, south, east, north = bounds
    whole = Grid(Affine(east - west, 0, west, 0, south - north, north), crs, 1, 1)
    across, down = (pixel_m / metres for metres in whole.metres_per_unit())
    margin = math.ceil(margin_m / pixel_m)
    inner = Grid(Affine(across, 0, west, 0, -down, north), crs, 0, 0)
    width, height = math.ceil((east - west) / across), math.ceil((north - south) / down)
    return inner.part(Window(-margin, -margin, width + 2 * margin, height + 2 * margin))


def coarse_image(mosaic: Mosaic, grid: Grid) -> Coarse:
    """The mosaic on any grid, read from stored overviews where it has them, a strip at a time."""
    planes = np.full((1 + (len(mosaic.bands) > 1), grid.height, grid.width), np.nan, np.float32)
    for image in mosaic.images:
        ratio = _ratio(grid, image)
        coarser = image.coarser(int(ratio / _SAMPLES_A_SIDE))
        ratio *= coarser.grid.width / image.grid.width
        rows = max(16, int(_STRIP_SAMPLES / max(1, ratio / _step(ratio)) ** 2 / grid.width))
        for top in range(0, grid.height, rows):
            strip = grid.part(Window(0, top, grid.width, min(rows, grid.height - top)))
            _fill(planes[:, top : top + rows], strip, coarser, ratio)
    return Coarse(grid, planes[0], planes[1] if len(planes) > 1 else None)


def _ratio(grid: Grid, image: Raster) -> float:
    return grid.resolution_m()[0] / max(image.grid.resolution_m())


def _step(ratio: float) -> int:
    """An odd one, so that each sample lies in the middle of the square that it stands for."""
    return (max(1, int(ratio / _SAMPLES_A_SIDE)) - 1) | 1


def _fill(planes: np.ndarray, strip: Grid, image: Raster, ratio: float) -> None:
    """Fill what an earlier image has left empty."""
    window = image.grid.window_under(strip, math.ceil(ratio) + 1)
    if not (window.width and window.height):
        return
    under = strip.window_under(image.grid.part(window))
    if not (under.width and under.height):
        return
    small = decimated(on_grid(image, image.grid.part(window)), _step(ratio))
    method = Resampling.average if ratio > 1.5 else Resampling.bilinear
    found = warped(_contrast(small), small.grid, strip.part(under), method)
    own = planes[(slice(None), *under.toslices())]
    np.copyto(own, found, where=np.isnan(own))


def _contrast(small: InMemory) -> np.ndarray:
    values = small.patch.filled()
    if len(values) == 1:
        return values
    band = dict(zip(small.bands, values.clip(0), strict=True))
    mean = values.clip(0).mean(axis=0)
    visible = next((band[name] for name in ("red", "green", "blue") if name in band), None)
    infrared = next((band[name] for name in ("nir", "nir2", "rededge") if name in band), None)
    with np.errstate(divide="ignore", invalid="ignore"):
        if infrared is not None and visible is not None:
            crop = (infrared - visible) / (infrared + visible)
        elif "green" in band:
            crop = band["green"] / mean - 1
        else:
            crop = values[-1] / mean - 1
        planes = np.stack([crop, np.log(mean)])
    return np.where(np.isfinite(planes).all(axis=0), planes, np.nan)
