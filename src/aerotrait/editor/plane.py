"""The page's coordinates: metres east and north of the middle of a mosaic.

They are the mosaic's own coordinates, only scaled. A web map's would go through longitude and
latitude, which a site's local grid or a false coordinate system does not survive.
"""

from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from rasterio import Affine
from rasterio.windows import Window

from aerotrait.imagery.pixel_grid import Grid, transformed

TILE_PX = 256


@dataclass(frozen=True)
class Plane:
    metres: Grid
    """A grid whose columns count metres eastwards, and whose rows count them northwards."""

    @classmethod
    def of(cls, grid: Grid) -> "Plane":
        middle = grid.transform @ (grid.width / 2, grid.height / 2)
        transform = Affine.translation(*middle) @ ~Affine.scale(*grid.metres_per_unit())
        return cls(Grid(transform, grid.crs, 1, 1))

    def locate(self, shapes: gpd.GeoSeries) -> np.ndarray:
        """Where shapes lie on the page, as extraction relates them to the mosaic."""
        return self.metres.locate(shapes)

    def restore(self, shapes: Any, crs: Any) -> Any:
        """Shapes of the page in another coordinate system."""
        own = transformed(shapes, self.metres.transform)
        return Grid(Affine.identity(), crs, 1, 1).to_pixels(own, self.metres.crs)

    def outline(self, grid: Grid) -> shapely.Polygon:
        return self.metres.to_pixels(grid.footprint(), grid.crs)

    def step_on(self, grid: Grid, east_m: float, north_m: float) -> tuple[float, float]:
        """A step on the page, in the metres east and north of a raster, whose north may differ."""
        ends = self.restore(shapely.points([(0, 0), (east_m, north_m)]), grid.crs)
        east, north = np.diff(shapely.get_coordinates(ends), axis=0)[0] * grid.metres_per_unit()
        return float(east), float(north)

    def tile(self, zoom: int, column: int, row: int) -> Grid:
        """A tile as Leaflet's simple system counts them: at zoom 0, a pixel is a metre."""
        pixels = self.metres.transform @ Affine.scale(2.0**-zoom, -(2.0**-zoom))
        window = Window(column * TILE_PX, row * TILE_PX, TILE_PX, TILE_PX)
        return replace(self.metres, transform=pixels).part(window)
