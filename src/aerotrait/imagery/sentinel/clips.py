"""Clipping a scene to some shapes: reflectance on its own finest grid, NaN where it is not clear.

Only the blocks that the shapes touch are read and stored, so scattered fields cost little.
"""

import logging
import math
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoSeries
from rasterio.enums import Resampling
from rasterio.windows import Window
from scipy.ndimage import maximum_filter

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.opening import Opened
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import warped
from aerotrait.imagery.sentinel.offsets import QUANTIFICATION, Scaling, scaling_of
from aerotrait.imagery.sentinel.products import CLOUD_MASK, SCL, Product
from aerotrait.imagery.sentinel.stac import RETRIES, TIMEOUT_S
from aerotrait.imagery.writing import create
from aerotrait.settings.schema.satellite import MARGIN_PX, SENTINEL_BANDS, Archive

log = logging.getLogger(__name__)

BLOCK_PX = 256
_CLOUD_AND_SHADOW = (3, 8, 9, 10)
_SATURATED = 65535
# The least that a product can hold, less its offset. No ground is this dark.
_LOWEST = -999
_NETWORK = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_MAX_RETRY": RETRIES,
    "GDAL_HTTP_RETRY_DELAY": 0.5,
    "GDAL_HTTP_TIMEOUT": TIMEOUT_S,
}


def blocks_under(grid: Grid, shapes_px: np.ndarray, margin_px: int = 0) -> list[Window]:
    """The blocks of a grid that lie within a margin of the bounds of shapes, in reading order."""
    bounds = shapely.bounds(shapes_px) + np.array([-1, -1, 1, 1]) * margin_px
    windows = (grid.window_around(each) for each in bounds[np.isfinite(bounds).all(axis=1)])
    corners = {
        (top, left)
        for w in windows
        if w.width and w.height
        for top in range(w.row_off - w.row_off % BLOCK_PX, w.row_off + w.height, BLOCK_PX)
        for left in range(w.col_off - w.col_off % BLOCK_PX, w.col_off + w.width, BLOCK_PX)
    }
    return [
        Window(left, top, BLOCK_PX, BLOCK_PX).intersection(grid.window)
        for top, left in sorted(corners)
    ]


def clip(product: Product, shapes: GeoSeries, archive: Archive, target: Path) -> Scaling | None:
    """Write the scene around the shapes, and say how it was scaled.

    Where the scene misses them, or nothing near them is clear, there is no file and no result.
    """
    _require_bands(product, archive)
    with ExitStack() as stack:
        scene = _Scene(product, archive, stack, {})
        whole = scene.grid()
        located = whole.locate(shapes)
        located = located[shapely.intersects(located, shapely.box(0, 0, whole.width, whole.height))]
        if not len(located):
            return None
        grid = whole.part(whole.window_around(shapely.total_bounds(located), MARGIN_PX))
        blocks = blocks_under(grid, grid.locate(shapes), MARGIN_PX)
        clear = [scene.clear(grid.part(block)) for block in blocks]
        scaling, names = None, [SENTINEL_BANDS[band] for band in product.bands]
        # The clearest block comes first, since it settles the offset.
        for at in sorted(range(len(blocks)), key=lambda at: -clear[at].sum()):
            stored = scene.stored(grid.part(blocks[at]), clear[at])
            if stored is None:
                continue
            if scaling is None:
                sample = dict(zip(product.bands, stored[:, ~np.isnan(stored[0])], strict=True))
                scaling = scaling_of(product, sample, archive.offset)
                file = stack.enter_context(create(target, grid, names, tiled=True, sparse_ok=True))
            file.write((stored + scaling.offset) / scaling.divisor, window=blocks[at])
    return scaling


@dataclass(frozen=True)
class _Scene:
    product: Product
    archive: Archive
    stack: ExitStack
    files: dict[str, Opened]

    def file(self, band: str) -> Opened:
        href = self.product.assets[band].href
        if href not in self.files:
            self.files[href] = self.stack.enter_context(closing(_open(href)))
            if self.files[href].dataset.crs is None:
                raise AerotraitError(f"{href} has no coordinate system. Export it again with one.")
        return self.files[href]

    def grid(self) -> Grid:
        fine = [band for band in ("B04", "B08", "B03", "B02") if band in self.product.assets]
        return Grid.of(self.file((fine or self.product.bands)[0]).dataset)

    def clear(self, grid: Grid) -> np.ndarray:
        """Which pixels are neither cloud, shadow or snow, nor near a cloud or its shadow."""
        margin = math.ceil(self.archive.cloud_margin_m / grid.resolution_m()[0] - 1e-6)
        wider = grid.part(Window(-margin, -margin, *np.add((grid.width, grid.height), 2 * margin)))
        if SCL in self.product.assets:
            classes = self.read(SCL, wider, Resampling.nearest)
            clear = np.isin(classes, self.archive.clear_classes)
            cloud = np.isin(classes, _CLOUD_AND_SHADOW) & ~clear
        elif CLOUD_MASK in self.product.assets:
            kinds = [self.read(CLOUD_MASK, wider, Resampling.nearest, n) for n in (1, 2, 3)]
            cloud = np.any(np.greater(kinds, 0), axis=0)
            clear = ~cloud
        else:
            return np.ones((grid.height, grid.width), bool)
        clear &= ~maximum_filter(cloud, 2 * margin + 1)
        return clear[margin : margin + grid.height, margin : margin + grid.width]

    def stored(self, grid: Grid, clear: np.ndarray) -> np.ndarray | None:
        """Bands × rows × columns, NaN unless clear and in every band. None if nothing is."""
        if not clear.any():
            return None
        stored = np.array([self.read(b, grid, Resampling.bilinear) for b in self.product.bands])
        valid = clear & ~np.isnan(stored).any(axis=0)
        return np.where(valid, stored, np.nan) if valid.any() else None

    def read(self, band: str, grid: Grid, resampling: Resampling, index: int = 0) -> np.ndarray:
        """A band on a grid, with NaN for fill."""
        file, index = self.file(band), index or self.product.assets[band].index
        own = Grid.of(file.dataset)
        window = own.window_under(grid, margin=1)
        if not (window.width and window.height):
            return np.full((grid.height, grid.width), np.nan, np.float32)
        values = file.use(rasterio.DatasetReader.read, index, window=window, out_dtype="float32")
        values[_is_fill(values) | (values == file.dataset.nodata)] = np.nan
        method = Resampling.nearest if own.window_of(grid) else resampling
        return warped(values, own.part(window), grid, method)


def _is_fill(values: np.ndarray) -> np.ndarray:
    """Fill is 0 in the products themselves. Exports leave others undeclared, or scale them."""
    lowest = np.where(values == np.rint(values), _LOWEST, _LOWEST / QUANTIFICATION)
    return np.asarray((values == 0) | ~((values > lowest) & (values < _SATURATED)))


def _require_bands(product: Product, archive: Archive) -> None:
    if not product.bands:
        raise AerotraitError("It has no Sentinel-2 band. Set `collection` to one of Level-2A.")
    if SCL not in product.assets and not archive.assume_clear:
        if CLOUD_MASK not in product.assets:
            raise AerotraitError(
                "It has no SCL band, so clouds cannot be masked. Add that band, or set "
                "`assume_clear: true` if you know the scenes to be clear."
            )
        log.warning("%s has no SCL band: clouds are masked, their shadows are not.", product.name)


def _open(href: str) -> Opened:
    if not href.startswith(("http://", "https://")):
        return Opened(href, href, {})
    # Left to guess, GDAL would also follow a file that only points at other files.
    driver = "JP2OpenJPEG" if ".jp2" in href.partition("?")[0] else "GTiff"
    try:
        return Opened(href, href, _NETWORK, driver=driver)
    except AerotraitError as error:
        raise AerotraitError(
            f"{href} cannot be fetched ({error.__context__}). Check the network and run `dvc "
            "repro` again. If the catalogue wants a login or signed addresses, download the "
            "scenes into a `folder`."
        ) from None
