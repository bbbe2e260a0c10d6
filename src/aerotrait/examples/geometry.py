"""The geometry of a simulated trial: a rotated grid of plots."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine

CRS = "EPSG:32649"


@dataclass(frozen=True)
class Layout:
    """Plots are numbered row by row. Field coordinates are metres across and along the plots."""

    rows: int
    ranges: int
    width_m: float = 1.0
    length_m: float = 1.5
    gap_m: float = 0.4
    rotation_deg: float = 23.0
    origin: tuple[float, float] = (300_000.0, 2_030_000.0)

    @property
    def size(self) -> int:
        return self.rows * self.ranges

    @property
    def to_map(self) -> Affine:
        return Affine.translation(*self.origin) @ Affine.rotation(self.rotation_deg)

    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The field coordinates of each plot's first corner."""
        along, across = np.divmod(np.arange(self.size), self.rows)
        return across * (self.width_m + self.gap_m), along * (self.length_m + self.gap_m)

    def trend(self) -> np.ndarray:
        """A smooth trend in fertility over the plots, standardised."""
        across, along = self.corners()
        trend = np.sin(2.5 * across / across.max()) + 1.5 * along / along.max()
        return np.asarray((trend - trend.mean()) / trend.std())

    def polygons(self) -> gpd.GeoSeries:
        across, along = self.corners()
        boxes = shapely.box(across, along, across + self.width_m, along + self.length_m)
        return gpd.GeoSeries(boxes, crs=CRS).affine_transform(self.to_map.to_shapely())

    def locate(self, easting: np.ndarray, northing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The plot at each point (-1 between plots), and how far across it the point is, 0 to 1."""
        across, along = ~self.to_map @ (easting, northing)
        row, across_m = np.divmod(across, self.width_m + self.gap_m)
        range_, along_m = np.divmod(along, self.length_m + self.gap_m)
        inside = (across_m < self.width_m) & (along_m < self.length_m)
        inside &= (row >= 0) & (row < self.rows) & (range_ >= 0) & (range_ < self.ranges)
        return np.where(inside, range_ * self.rows + row, -1).astype(int), across_m / self.width_m
