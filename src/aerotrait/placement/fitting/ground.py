"""The crop as a picture to take profiles from. A place is east + i north, in metres."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from scipy import ndimage

from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.placement.coarse import coarse_image

_SAMPLES = 1_500_000


@dataclass(frozen=True)
class Ground:
    """Higher where there is more crop, and NaN off the mosaic."""

    crop: np.ndarray
    grid: Grid
    pixel_m: float
    is_index: bool
    """Whether the values are a ratio of bands, and so have a known scale."""

    @classmethod
    def read(cls, mosaic: Mosaic, grid: Grid) -> "Ground":
        coarse = coarse_image(mosaic, grid)
        crop, some = coarse.crop, coarse.crop[::3, ::3]
        if np.isfinite(some).any():  # a few glints or deep shadows would outweigh a plot
            crop = crop.clip(*np.nanpercentile(some, [0.5, 99.5]).tolist())
        return cls(crop, grid, coarse.pixel_m, len(mosaic.bands) > 1)

    def shapes(self, plots: gpd.GeoSeries) -> np.ndarray:
        """The plots with their coordinates in this picture's metres."""
        return shapely.transform(self.grid.locate(plots), lambda xy: xy * self._scale)

    def located(self, shapes: np.ndarray) -> np.ndarray:
        """The reverse of `shapes`."""
        pixels = shapely.transform(shapes, lambda xy: xy / self._scale)
        return transformed(pixels, self.grid.transform)

    @property
    def _scale(self) -> np.ndarray:
        return np.array([self.pixel_m, -self.pixel_m])

    def profiles(
        self, centres: np.ndarray, ways: np.ndarray, steps_m: np.ndarray, width_m: float
    ) -> np.ndarray:
        """Centres × steps: the mean of a strip this wide, at each step from a centre its way."""
        affordable = max(4, _SAMPLES // (len(centres) * len(steps_m)))
        count = min(int(width_m / self.pixel_m) + 1, affordable)
        total, seen = np.zeros((2, len(centres), len(steps_m)), np.float32)
        for aside_m in ((np.arange(count) + 0.5) / count - 0.5) * width_m:
            at = (centres[:, None] + ways[:, None] * (steps_m + 1j * aside_m)) / self.pixel_m
            pixels = [-at.imag - 0.5, at.real - 0.5]
            values = ndimage.map_coordinates(self.crop, pixels, order=1, cval=np.nan)
            known = np.isfinite(values)
            np.add(total, values, out=total, where=known)
            seen += known
        return np.where(2 * seen > count, total / np.maximum(seen, 1), np.nan)


def centred(profiles: np.ndarray) -> np.ndarray:
    """Each profile less its mean, with zero where it is unknown."""
    known = np.isfinite(profiles)
    mean = np.nansum(profiles, -1, keepdims=True) / np.maximum(known.sum(-1, keepdims=True), 1)
    return np.where(known, profiles - mean, 0)


def as_points(places: np.ndarray) -> np.ndarray:
    return np.stack([places.real, places.imag], axis=-1)
