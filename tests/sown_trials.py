"""Simulated colour mosaics of trials whose true plots are known, for fitting plots to the crop."""

from dataclasses import dataclass

import numpy as np
import rasterio
import shapely
from rasterio import Affine
from scipy import ndimage

from aerotrait.settings.schema.layers import Rgb

CRS, ORIGIN = "EPSG:32614", 500_000 + 5_000_000j
_SOIL, _LEAF = np.array([150, 125, 100]), np.array([60, 115, 45])


@dataclass(frozen=True)
class Sown:
    """Single-row plots by default. Pairs are (across, along)."""

    rows: int = 24
    ranges: int = 6
    pitch_m: tuple[float, float] = (0.75, 5.0)
    crop_m: tuple[float, float] = (0.35, 4.3)
    """The size of one crop row."""
    crop_rows: int = 1
    borders: tuple[int, int] = (0, 0)
    turn_deg: float = 0
    drift: float = 1
    """1 is a planter that steers by eye: passes, ranges and plots are each somewhat off."""
    empty: float = 0.05
    gaps: float = 0.15
    """The share of each plot's length that has no plants, in patches."""
    weeds: float = 0.03
    grass: bool = False
    """Whether grass surrounds the trial."""
    pixel_m: float = 0.06
    seed: int = 0

    def write(self, path):
        """Write the mosaic, and give the truth."""
        rng = np.random.default_rng(self.seed)
        shape = np.array([self.rows, self.ranges]) + 2 * np.array(self.borders)
        offsets = self._offsets(rng, shape)
        vigour = rng.uniform(0.5, 1, shape) * (rng.random(shape) >= self.empty)
        cover = self._cover(rng, offsets, vigour)
        turn = np.exp(1j * np.radians(self.turn_deg))
        # The file's own pixels are turned, which spares resampling them.
        transform = (
            Affine.translation(ORIGIN.real, ORIGIN.imag)
            @ Affine.rotation(self.turn_deg)
            @ Affine(self.pixel_m, 0, -6, 0, -self.pixel_m, len(cover) * self.pixel_m - 6)
        )
        profile = {"height": len(cover), "width": cover.shape[1], "count": 3, "dtype": "uint8"}
        light = 1 + 0.1 * _patches(rng, cover.shape, 3 / self.pixel_m)
        with rasterio.open(path, "w", crs=CRS, transform=transform, tiled=True, **profile) as file:
            for band, (soil, leaf) in enumerate(zip(_SOIL.tolist(), _LEAF.tolist(), strict=True)):
                noise = 5 * rng.standard_normal(cover.shape, np.float32)
                colour = (soil + (leaf - soil) * cover) * light + noise
                file.write(colour[::-1].clip(1, 254).astype("uint8"), band + 1)
        cells = np.indices(shape) + 0.5
        centres = cells[0] * self.pitch_m[0] + 1j * cells[1] * self.pitch_m[1] + offsets
        own = tuple(slice(b, n - b) for b, n in zip(self.borders, shape, strict=True))
        return Truth(self, Rgb(file=path), ORIGIN + centres[own] * turn, vigour[own] > 0, turn)

    def _offsets(self, rng, shape):
        rows, ranges = shape
        passes = np.arange(rows) * self.crop_rows // 4
        across = np.cumsum(rng.normal(0, 0.04, passes[-1] + 1))[passes, None]
        across = across + 0.1 * np.sin(np.linspace(0, 4, ranges) + rng.uniform(0, 6))
        # The planter trips late, and goes up one pass and down the next.
        along = rng.normal(0, 0.12, ranges) + 0.12 * (-1.0) ** passes[:, None]
        own = rng.normal(0, 0.03, shape) + 1j * rng.normal(0, 0.06, shape)
        return self.drift * (across - across.mean() + 1j * along + own)

    def _cover(self, rng, offsets, vigour):
        size_m = np.array(vigour.shape) * self.pitch_m
        x, y = (
            (np.arange(int((side + 12) / self.pixel_m)) + 0.5) * self.pixel_m - 6 for side in size_m
        )
        cover = np.zeros((len(y), len(x)), np.float32)
        spacing_m, (width_m, length_m) = self.pitch_m[0] / self.crop_rows, self.crop_m
        for (row, line), own in np.ndenumerate(vigour):
            for crop_row in range(self.crop_rows):
                east = (
                    row * self.pitch_m[0] + (crop_row + 0.5) * spacing_m + offsets[row, line].real
                )
                north = (line + 0.5) * self.pitch_m[1] + offsets[row, line].imag
                half_m = width_m * (0.6 + 0.4 * own) / 2
                across = slice(*np.searchsorted(x, [east - half_m, east + half_m]))
                along = slice(*np.searchsorted(y, [north - length_m / 2, north + length_m / 2]))
                stand = rng.random(8) >= self.gaps
                cover[along, across] = (
                    own * stand[np.linspace(0, 7.99, along.stop - along.start).astype(int), None]
                )
        weeds = _patches(rng, cover.shape, 0.3 / self.pixel_m)
        cover[weeds > np.quantile(weeds[::5, ::5], 1 - self.weeds) + 1e-6] = 0.8
        if self.grass:
            outside = (abs(y - size_m[1] / 2) > size_m[1] / 2 + 0.3)[:, None]
            cover[outside | (abs(x - size_m[0] / 2) > size_m[0] / 2 + 0.3)] = 0.7
        return ndimage.gaussian_filter(cover, 0.04 / self.pixel_m)


def _patches(rng, shape, size_px):
    """Noise with about this grain, and a standard deviation near 1."""
    coarse = rng.standard_normal([int(side / size_px) + 2 for side in shape], np.float32)
    return ndimage.zoom(coarse, np.array(shape) / coarse.shape, order=1) * 1.5


@dataclass(frozen=True)
class Truth:
    sown: Sown
    layer: Rgb
    centres: np.ndarray
    """Rows × ranges, as east + i north."""
    grown: np.ndarray
    turn: complex

    def corners(self, errors_m=0j):
        """The corner plots' outer corners, with half their alleys, each off by its error."""
        ends = np.array([(0, 0), (-1, 0), (-1, -1), (0, -1)])
        outwards = (-2 * ends - 1) * self.sown.pitch_m @ [0.5, 0.5j]
        places = self.centres[tuple(ends.T)] + (outwards + errors_m) * self.turn
        return [(place.real, place.imag) for place in places]

    def layout(self, **changes):
        sides = [
            "north",
            "northwest",
            "west",
            "southwest",
            "south",
            "southeast",
            "east",
            "northeast",
        ]
        top = sides[round(self.sown.turn_deg / 45) % 8]
        return {"rows": self.sown.rows, "ranges": self.sown.ranges, "top": top} | changes

    def errors_m(self, plots):
        """How far each plot of a grid is from its own crop, as across + i along."""
        own = self.centres[plots["row"] - 1, plots["range"] - 1]
        return (centres_of(plots) - own) / self.turn

    def on_own_crop(self, plots):
        return on_own_crop(self.errors_m(plots), self.sown.pitch_m[0] / self.sown.crop_rows)


def centres_of(plots):
    return shapely.get_coordinates(shapely.centroid(plots.geometry.to_numpy())) @ [1, 1j]


def on_own_crop(errors_m, spacing_m):
    """Within a quarter of the spacing sideways, and half a metre lengthways."""
    return (abs(errors_m.real) < spacing_m / 4) & (abs(errors_m.imag) < 0.5)
