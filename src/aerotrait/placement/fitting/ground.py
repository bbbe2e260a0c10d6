"""The crop as a picture to take profiles from. A place is east + i north, in metres."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from scipy import ndimage

from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.placement.coarse import coarse_image
from aerotrait.settings.schema.layers import Layer, Surface

_SAMPLES = 1_500_000
# In NDVI, excess green or metres, and as a share of a lone band's values.
_FAINTEST, _FAINTEST_SHARE = 0.03, 0.07


@dataclass(frozen=True)
class Ground:
    """Higher where there is more crop, and NaN off the mosaic."""

    crop: np.ndarray
    grid: Grid
    pixel_m: float
    faintest: float
    """Less than this between a plot and its gaps is furrows, or a ripe crop's shadows."""

    @classmethod
    def read(cls, layer: Layer, mosaic: Mosaic, grid: Grid) -> "Ground":
        coarse = coarse_image(mosaic, grid)
        some = coarse.crop[::3, ::3]
        some = some[np.isfinite(some)] if np.isfinite(some).any() else np.zeros(1)
        # A few glints or deep shadows would outweigh a plot.
        low, middle, high = np.percentile(some, [0.5, 50, 99.5]).tolist()
        scaled = len(mosaic.bands) > 1 or isinstance(layer, Surface)
        faintest = _FAINTEST if scaled else _FAINTEST_SHARE * abs(middle)
        return cls(coarse.crop.clip(low, high), grid, coarse.pixel_m, faintest)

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
