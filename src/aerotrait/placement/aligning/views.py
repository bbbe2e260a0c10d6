"""A layer on the tiles of a site."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rasterio import Affine
from rasterio.windows import union
from scipy import ndimage

from aerotrait.core.digests import array_digest
from aerotrait.imagery.mosaic import Mosaic, open_mosaic
from aerotrait.imagery.opening import keeping_small_files
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import InMemory, Patch
from aerotrait.placement.aligning.site import Site
from aerotrait.placement.coarse import coarse_image
from aerotrait.settings.schema.height import Points
from aerotrait.settings.schema.layers import Layer, NamedIndex, Spectral, Surface, Thermal

GREEN, TALL, OTHER = "green", "tall", "other"
_RISE_WITH_CROP = {"ndvi", "gndvi", "ndre", "savi", "osavi", "msavi", "evi", "evi2", "gli", "exg"}
_DETAIL_PX = 13
_CLOUD_CELL_M, _MOST_CLOUD_CELLS = 0.2, 4e6


@dataclass(frozen=True)
class View:
    planes: np.ndarray
    """One or two stacks of tiles: the crop, and for a layer with bands its brightness."""
    kind: str
    """Whether higher values are `GREEN`, `TALL` or `OTHER`."""
    pixel_m: float
    """That of the layer itself."""

    @property
    def crop(self) -> np.ndarray:
        return np.asarray(self.planes[0])

    @cached_property
    def detail(self) -> np.ndarray:
        return _detail(self.planes)

    @property
    def shows_crop(self) -> bool:
        return self.kind != OTHER

    @property
    def digest(self) -> str | None:
        """None where there is no picture to know it by."""
        values = self.crop[np.isfinite(self.crop)]
        return array_digest(self.planes) if len(values) and np.ptp(values) else None


def _detail(planes: np.ndarray) -> np.ndarray:
    """What is finer than a plot. It fades towards a mosaic's edge, which is not the field's."""
    valid, size = np.isfinite(planes), (0, 0, _DETAIL_PX, _DETAIL_PX)
    values, weight = np.where(valid, planes, 0), valid.astype(np.float32)
    near = ndimage.uniform_filter(weight, size, mode="constant")
    around = ndimage.uniform_filter(values, size, mode="constant") / np.maximum(near, 1e-3)
    detail = (values - around) * weight * np.square(np.square(near))
    # A car or a reflectance panel is there on one day only.
    limit = 5 * np.sqrt(np.square(detail).sum((1, 2, 3), keepdims=True) / max(weight[0].sum(), 1))
    return np.asarray(detail.clip(-limit, limit))


def kind_of(layer: Layer | Points) -> str:
    if isinstance(layer, Surface | Points):
        return TALL
    is_other = isinstance(layer, NamedIndex) and layer.name not in _RISE_WITH_CROP
    return OTHER if is_other or isinstance(layer, Thermal) else GREEN


@keeping_small_files()
def read_view(site: Site, layer: Layer | Points) -> View:
    mosaic = _gridded(site, layer) if isinstance(layer, Points) else open_mosaic(layer, site.crs)
    windows, whole = site.windows(), union(*site.windows())
    # Neighbouring tiles share the blocks of a file.
    is_dense = whole.width * whole.height < 2 * len(windows) * np.prod(site.tile_shape)
    tiles = []
    for part, members in [(whole, windows)] if is_dense else [(own, [own]) for own in windows]:
        found = coarse_image(mosaic, site.grid.part(part))
        planes = np.array([own for own in (found.crop, found.brightness) if own is not None])
        for own in members:
            top, left = own.row_off - part.row_off, own.col_off - part.col_off
            tiles.append(planes[:, top : top + own.height, left : left + own.width])
    stacked = np.stack(tiles, axis=1)
    if not isinstance(layer, Spectral):
        stacked *= mosaic.scale or 1
    return View(stacked, kind_of(layer), max(mosaic.images[0].grid.resolution_m()))


def _gridded(site: Site, points: Points) -> Mosaic:
    """The elevation of one point in each cell around the site."""
    from aerotrait.imagery.points import PIXEL_M, open_cloud  # it imports Numba

    cloud = open_cloud(points, site.crs)
    part = cloud.grid.part(cloud.grid.window_under(site.grid))
    step = max(_CLOUD_CELL_M / PIXEL_M, (part.height * part.width / _MOST_CLOUD_CELLS) ** 0.5)
    shape = (int(side / step) + 1 for side in (part.height, part.width))
    grid = Grid(part.transform @ Affine.scale(step), part.crs, *shape)
    elevations = cloud.survey(grid, grid)[0]
    patch = Patch(elevations[None], np.isfinite(elevations))
    return Mosaic(points.label, (InMemory.of(patch, grid, ("value",)),))
