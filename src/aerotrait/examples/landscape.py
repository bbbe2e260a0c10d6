"""A simulated landscape of rye fields: the planted biomass, and how it looks from above."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from scipy.ndimage import gaussian_filter, zoom

from aerotrait.examples.painting import SOIL

CRS = "EPSG:32617"
ORIGIN = (300_000.0, 4_560_000.0)
"""The north-west corner, on the corner of a Sentinel-2 pixel."""
FLOWN = [dt.date(2022, 4, 5) + dt.timedelta(14 * number) for number in range(4)]
"""Each farm is one row of fields, flown and cut on its own day. A fifth is never visited."""
LOT_M = (140, 120)
VERGE_M = 7.0
GROWTH_PER_DAY = 0.025
LEAF = {"blue": 0.03, "green": 0.075, "red": 0.035, "rededge": 0.33, "nir": 0.50}
_VERGE_G_M2 = 120.0


@dataclass(frozen=True)
class Farm:
    """One row of fields, on a grid of fine pixels."""

    number: int
    fields: int
    resolution_m: float
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        columns, rows = (round(side_m / self.resolution_m) for side_m in LOT_M)
        return rows, columns * self.fields

    @property
    def transform(self) -> Affine:
        rows, columns = self.shape
        north = ORIGIN[1] - self.number * LOT_M[1]
        return Affine(LOT_M[0] * self.fields / columns, 0, ORIGIN[0], 0, -LOT_M[1] / rows, north)

    def boundaries(self) -> gpd.GeoDataFrame:
        west = ORIGIN[0] + LOT_M[0] * np.arange(self.fields)
        north = ORIGIN[1] - self.number * LOT_M[1]
        lots = shapely.box(west, north - LOT_M[1], west + LOT_M[0], north)
        names = [f"{'ABCDE'[self.number]}{n + 1}" for n in range(self.fields)]
        return gpd.GeoDataFrame({"field": names}, geometry=shapely.buffer(lots, -VERGE_M), crs=CRS)

    def biomass(self, date: dt.date) -> np.ndarray:
        """Dry matter in g/m²."""
        return self._first_biomass * np.float32(np.exp(GROWTH_PER_DAY * (date - FLOWN[0]).days))

    def reflectance(self, date: dt.date) -> dict[str, np.ndarray]:
        """Leaves over soil. Cover levels off as the crop grows, and each field has its own tint."""
        cover, rng = 1 - np.exp(-self.biomass(date) / 170), self._rng(1)
        wetness, pallor = self._by_field(rng, 0.12), self._by_field(rng, 1)
        found = {}
        for band, leaf in LEAF.items():
            leaves = leaf * self._by_field(rng, 0.03) * pallor ** (0.01 if band == "nir" else 0.06)
            soil = SOIL[band] * wetness * self._by_field(rng, 0.03)
            found[band] = cover * leaves + (1 - cover) * soil
        return found

    def surface_m(self, date: dt.date) -> np.ndarray:
        """Elevation, with the ground showing through here and there."""
        rng = self._rng(2)
        height_m = 0.028 * np.sqrt(self.biomass(date)) * self._by_field(rng, 0.08)
        reach = rng.uniform(0.75, 1, self.shape) * (rng.random(self.shape) > 0.05)
        rows, columns = np.indices(self.shape, sparse=True)
        ground_m = 210 + (0.003 * columns - 0.002 * rows) * self.resolution_m
        return np.asarray(ground_m + height_m * reach + rng.normal(0, 0.01, self.shape))

    @cached_property
    def in_field(self) -> np.ndarray:
        rows, columns = np.indices(self.shape, sparse=True)
        down_m, across_m = (rows + 0.5) * -self.transform.e, (columns + 0.5) * self.transform.a
        half = np.divide(LOT_M, 2)
        within = abs(across_m % LOT_M[0] - half[0]) < half[0] - VERGE_M
        return np.asarray(within & (abs(down_m - half[1]) < half[1] - VERGE_M))

    @cached_property
    def _first_biomass(self) -> np.ndarray:
        """A level for each field, soil zones of tens of metres, and patches of about a quadrat."""
        rng = self._rng(0)
        spread = 0.35 * self._pattern(rng, 14) + 0.25 * self._pattern(rng, 0.6)
        crop = 75 * self._by_field(rng, 0.4) * np.exp(spread)
        return np.where(self.in_field, crop, _VERGE_G_M2).astype(np.float32)

    def _pattern(self, rng: np.random.Generator, scale_m: float) -> np.ndarray:
        step = max(scale_m / 4 / self.resolution_m, 1)
        coarse = rng.standard_normal(np.ceil(np.divide(self.shape, step)).astype(int), np.float32)
        smooth = gaussian_filter(coarse, scale_m / self.resolution_m / step, mode="wrap")
        return np.asarray(zoom(smooth / smooth.std(), np.divide(self.shape, smooth.shape), order=1))

    def _by_field(self, rng: np.random.Generator, spread: float) -> np.ndarray:
        factors = rng.lognormal(0, spread, self.fields).astype(np.float32)
        return factors.repeat(self.shape[1] // self.fields)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.number, purpose])
