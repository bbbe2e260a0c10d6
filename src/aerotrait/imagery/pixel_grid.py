"""Pixel grids, and where plots lie on them."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyproj
import shapely
from rasterio import Affine, DatasetReader
from rasterio.crs import CRS
from rasterio.windows import Window

if TYPE_CHECKING:
    from geopandas import GeoSeries

# Grids that differ by less than this, anywhere, are the same grid.
_ALIGNED_WITHIN_PX = 0.02
# Sentinel-2's finest pixels are 10 m.
_COARSE_M = 8


class Placed(Protocol):
    """The settings that bring a layer under the plots."""

    @property
    def shift_m(self) -> tuple[float, float]: ...
    @property
    def turn_deg(self) -> float: ...
    @property
    def stretch(self) -> float: ...


@dataclass(frozen=True)
class Grid:
    """Where the pixels of a raster are."""

    transform: Affine
    crs: CRS | None
    height: int
    width: int

    @classmethod
    def of(cls, dataset: DatasetReader) -> "Grid":
        return cls(dataset.transform, dataset.crs, dataset.height, dataset.width)

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def part(self, window: Window) -> "Grid":
        """The grid of a window, which may reach beyond the edges."""
        transform = self.transform @ Affine.translation(window.col_off, window.row_off)
        return Grid(transform, self.crs, int(window.height), int(window.width))

    def footprint(self) -> shapely.Polygon:
        """The outline, in the grid's CRS."""
        return transformed(shapely.box(0, 0, self.width, self.height), self.transform)

    def metres_per_unit(self) -> tuple[float, float]:
        """The length of one unit of easting and one of northing, at the centre."""
        if self.crs is None:
            return 1.0, 1.0
        factor, geod, is_web_mercator = _units(self.crs.to_wkt())
        _, northing = self.transform @ (self.width / 2, self.height / 2)
        if geod:
            latitude = northing * factor
            flattened = 1 - geod.es * math.sin(latitude) ** 2
            radius = geod.a / math.sqrt(flattened) * factor
            return radius * math.cos(latitude), radius * (1 - geod.es) / flattened
        if is_web_mercator:
            factor /= math.cosh(northing / 6378137)
        return factor, factor

    def resolution_m(self) -> tuple[float, float]:
        """The width and the height of a pixel."""
        metric = Affine.scale(*self.metres_per_unit()) @ self.transform
        return math.hypot(metric.a, metric.d), math.hypot(metric.b, metric.e)

    def is_coarse(self) -> bool:
        """Whether the pixels are of a satellite's size, and not a drone's."""
        return max(self.resolution_m()) > _COARSE_M

    def middle(self) -> shapely.Point:
        return shapely.Point(self.transform @ (self.width / 2, self.height / 2))

    def move(self, placed: Placed, middle: shapely.Point | None = None) -> Affine:
        """What some settings do to coordinates. They turn about the grid's `middle` by default."""
        metres = Affine.scale(*self.metres_per_unit())
        shift = Affine.translation(*(~metres @ placed.shift_m))
        if placed.turn_deg == 0 and placed.stretch == 1:
            return shift
        middle = middle or self.middle()
        around = metres @ Affine.translation(-middle.x, -middle.y)
        turn = Affine.rotation(placed.turn_deg) @ Affine.scale(placed.stretch)
        return shift @ ~around @ turn @ around

    def moved(self, move: Affine) -> "Grid":
        return replace(self, transform=move @ self.transform)

    def window_of(self, other: "Grid") -> Window | None:
        """Where another grid lies on this one, or None if their pixels do not line up."""
        if not same_crs(self.crs, other.crs):
            return None
        to_pixels = ~self.transform @ other.transform
        corners = np.array([(0, 0), (other.width, 0), (0, other.height)])
        found = np.array([to_pixels @ tuple(corner) for corner in corners])
        origin = found[0].round()
        if np.abs(found - corners - origin).max() > _ALIGNED_WITHIN_PX:
            return None
        return Window(int(origin[0]), int(origin[1]), other.width, other.height)

    def locate(self, plots: "GeoSeries") -> np.ndarray:
        """The plots' shapes in (column, row) coordinates."""
        return self.to_pixels(plots.to_numpy(), true_crs(plots))

    def to_pixels(self, shapes: Any, crs: Any) -> Any:
        """Shapes in (column, row) coordinates. Where either CRS is unknown, they are the same."""
        if not same_crs(crs, self.crs):
            project = _transformer(crs.to_wkt(), self.crs.to_wkt())  # type: ignore[union-attr]
            shapes = shapely.transform(shapes, project.transform, interleaved=False)
        with np.errstate(invalid="ignore"):
            return transformed(shapes, ~self.transform)

    def carried(self, shapes: Any, crs: Any) -> Any:
        """Shapes of another CRS in that of the grid."""
        return transformed(self.to_pixels(shapes, crs), self.transform)

    def window_around(self, bounds: Any, margin: int = 0) -> Window:
        """The window that holds bounds in pixel coordinates, cut to the grid; it may be empty."""
        size = (self.width, self.height)
        bounds = np.nan_to_num(bounds)
        left, top = np.clip(np.floor(bounds[:2]) - margin, 0, size).astype(int).tolist()
        right, bottom = np.clip(np.floor(bounds[2:]) + 1 + margin, 0, size).astype(int).tolist()
        return Window(left, top, right - left, bottom - top)

    def window_under(self, other: "Grid", margin: int = 0) -> Window:
        """The window that holds as much of another grid as lies on this one."""
        return self.window_around(self.to_pixels(other.footprint(), other.crs).bounds, margin)


def true_crs(plots: "GeoSeries") -> pyproj.CRS | None:
    """The plots' system, if known. A GeoJSON that holds metres claims to be in degrees."""
    false_degrees = plots.crs and plots.crs.is_geographic and abs(plots.total_bounds[1]) > 90
    return None if false_degrees else plots.crs


def transformed(shapes: Any, transform: Affine) -> Any:
    """One shape or an array of them, after an affine transform."""
    return shapely.transform(shapes, lambda x, y: transform @ (x, y), interleaved=False)


def same_crs(one: Any, other: Any) -> bool:
    """Whether coordinates carry over unchanged, as they are taken to where a CRS is unknown."""
    return one is None or other is None or _equal(one.to_wkt(), other.to_wkt())


@lru_cache(maxsize=64)
def _units(wkt: str) -> tuple[float, pyproj.Geod | None, bool]:
    """A unit in metres or radians, the ellipsoid of angles, and whether it is Web Mercator."""
    crs = pyproj.CRS(wkt)
    method = crs.coordinate_operation.method_name if crs.coordinate_operation else ""
    geod = crs.get_geod() if crs.is_geographic else None
    return crs.axis_info[0].unit_conversion_factor, geod, "Pseudo Mercator" in method


@lru_cache(maxsize=64)
def _equal(one: str, other: str) -> bool:
    first, second = pyproj.CRS(one), pyproj.CRS(other)
    # A site's local grid cannot be related to any other CRS, so overlay is all there is to go by.
    local = first.is_engineering or second.is_engineering
    # GDAL sees through the spellings that a shapefile's .prj gives to names, and PROJ does not.
    alike = CRS.from_wkt(one) == CRS.from_wkt(other)
    return local or alike or first.equals(second, ignore_axis_order=True)


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)
