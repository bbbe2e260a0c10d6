"""Registering two pictures of a trial by phase correlation.

Whitening gives each frequency one vote. The plots' repeating pattern fills few frequencies, so
what decides is what does not repeat: edges, gaps, soil marks and each plot's own vigour. A match
counts only where it stands clear of the next best, which in a trial is one plot further on.

scikit-image's `phase_cross_correlation` gives the best peak alone, and so cannot tell that.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import fft, ndimage

from aerotrait.placement.aligning.offsets import Offset
from aerotrait.placement.aligning.site import REACH_M, Site
from aerotrait.placement.aligning.views import View

_MOST_TURN, _MOST_STRETCH = math.radians(1.5), 0.008
# In standard deviations of the correlation at a wrong place.
_LEAST_PEAK, _LEAST_LEAD, _LEAST_TILE_PEAK = 11.0, 4.0, 4.0
_LEAST_RATIO = 1.3
_PEAK_PX = 4
_LEAST_SHARE = 0.05
# A turn is believed where it is measured over this distance.
_LEAST_SPREAD_M = 5.0


@dataclass(frozen=True)
class Match:
    offset: Offset
    """Of the second picture against the first."""
    peak: float = 0.0
    rival: float = 0.0
    """The best peak elsewhere."""
    unmoved: float = 0.0
    """The correlation as the two lie now."""

    @property
    def lead(self) -> float:
        return self.peak - self.rival

    @property
    def is_clear(self) -> bool:
        stands_out = self.lead >= _LEAST_LEAD and self.peak >= _LEAST_RATIO * self.rival
        return stands_out and self.peak >= _LEAST_PEAK

    @property
    def may_be_in_place(self) -> bool:
        """Whether nothing speaks against the two lying as they should."""
        return self.peak < _LEAST_PEAK or self.unmoved > self.peak / 2


def match(site: Site, first: View, second: View) -> Match:
    """By the crop where that is clear. Brightness alone is moved by shadows, and comes last."""
    both = np.isfinite(first.crop) & np.isfinite(second.crop)
    shares = np.minimum(*(np.isfinite(own.crop).mean(axis=(1, 2)) for own in (first, second)))
    tiles = np.flatnonzero((shares > _LEAST_SHARE) & both.any(axis=(1, 2)))
    if not len(tiles):
        return Match(Offset())
    either = np.isfinite(first.crop[tiles]) | np.isfinite(second.crop[tiles])
    middles = np.array([ndimage.center_of_mass(own) for own in either]).T
    places = site.place_of(tiles, *middles)
    blur_px = max(1.0, 0.6 * max(first.pixel_m, second.pixel_m) / site.pixel_m)
    search = _Search(site, places, blur_px)
    spectra = [[search.spectrum(own[tiles]) for own in view.planes] for view in (first, second)]
    surfaces = {
        (i, j): search.surfaces(one, other, shares[tiles])
        for (i, one), (j, other) in product(*map(enumerate, spectra))
        if i == j or len(first.planes) != len(second.planes)
    }
    tried = list(surfaces.values())
    if (1, 1) in surfaces:
        tried.insert(0, surfaces[0, 0] + surfaces[1, 1])
    if not (first.shows_crop and second.shows_crop):
        tried.insert(1, -surfaces[0, 0])
    found: list[Match] = []
    for own in tried:
        found.append(search.best(own))
        if found[-1].is_clear and (first.shows_crop and second.shows_crop):
            return found[-1]
    best = max(found, key=lambda own: (own.is_clear, own.lead))
    return replace(best, unmoved=max(own.unmoved for own in found))


class _Search:
    """Each tile's correlation at every shift within reach, and the move that suits them all."""

    def __init__(self, site: Site, places: np.ndarray, blur_px: float) -> None:
        self.pixel_m, self.places, self.blur_px = site.pixel_m, places, blur_px
        self.middle = complex(places.mean())
        self.radius_m = float(np.abs(places - self.middle).max())
        self.reach = math.ceil(REACH_M / site.pixel_m)
        self.slack = math.ceil(self.radius_m * (_MOST_TURN + _MOST_STRETCH) / site.pixel_m) + 3
        self.slack = min(self.slack, self.reach)
        self.shape = [fft.next_fast_len(n + self.reach + self.slack, True) for n in site.tile_shape]
        self.shape = [max(n, 2 * (self.reach + self.slack) + 2) for n in self.shape]

    def spectrum(self, tiles: np.ndarray) -> np.ndarray:
        """The phases of each tile's detail. The edge of a mosaic is none of the field's."""
        valid = np.isfinite(tiles)
        values, weight = np.where(valid, tiles, 0), valid.astype(np.float32)
        size = (0, 13, 13)
        near = ndimage.uniform_filter(weight, size, mode="constant")
        around = ndimage.uniform_filter(values, size, mode="constant") / np.maximum(near, 1e-3)
        detail = (values - around) * weight * near**4
        # A car or a reflectance panel is there on one day only.
        limit = 5 * np.sqrt((detail**2).sum() / max(weight.sum(), 1))
        found = fft.rfft2(detail.clip(-limit, limit), self.shape)
        return np.asarray(found / np.maximum(np.abs(found), 1e-12))

    def surfaces(self, first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
        down, across = np.ix_(fft.fftfreq(self.shape[0]), fft.rfftfreq(self.shape[1]))
        low_pass = np.exp(-2 * (np.pi * self.blur_px) ** 2 * (down**2 + across**2)).astype("f4")
        found = fft.irfft2(second * first.conj() * low_pass, self.shape)
        shifts = np.arange(-self.reach - self.slack, self.reach + self.slack + 1)
        found = found[:, shifts][:, :, shifts]
        scale = np.sqrt(shares) / np.maximum(found.std(axis=(1, 2)), 1e-12)
        return np.asarray(found * scale[:, None, None].astype("f4"))

    def best(self, surfaces: np.ndarray) -> Match:
        twist, highest = 0j, np.full((2 * self.reach + 1,) * 2, -np.inf)
        for unit, most in ((1j, _MOST_TURN), (1, _MOST_STRETCH)):
            count = int(most * self.radius_m / (self.pixel_m * self.blur_px))
            steps = np.linspace(-most, most, 2 * count + 1) if count else np.zeros(1)
            twists = twist + unit * steps
            sums = np.array([self._summed(surfaces, own) for own in twists])
            chosen = sums.max(axis=(1, 2)).argmax()
            twist, summed = twists[chosen], sums[chosen]
            highest = np.maximum(highest, sums.max(axis=0))
        noise = max(1.4826 * float(np.median(np.abs(summed))), 1e-9)
        row, column = np.unravel_index(summed.argmax(), summed.shape)
        rows, columns = np.indices(summed.shape)
        radius = max(_PEAK_PX, 2.5 * self.blur_px)
        rival = highest[np.hypot(rows - row, columns - column) > radius].max()
        unmoved = highest[np.hypot(rows - self.reach, columns - self.reach) <= radius / 2].max()
        shift = complex(column - self.reach, self.reach - row) * self.pixel_m
        rough = Offset(shift - twist * self.middle, twist)
        scores = (float(own / noise) for own in (summed.max(), rival, unmoved))
        return Match(self._refined(surfaces, rough), *scores)

    def _summed(self, surfaces: np.ndarray, twist: complex) -> np.ndarray:
        moved, side = twist * (self.places - self.middle) / self.pixel_m, 2 * self.reach + 1
        corners = np.rint([-moved.imag, moved.real]).clip(-self.slack, self.slack) + self.slack
        parts = zip(surfaces, *corners.astype(int), strict=True)
        return np.asarray(
            sum(own[top : top + side, left : left + side] for own, top, left in parts)
        )

    def _refined(self, surfaces: np.ndarray, rough: Offset) -> Offset:
        """Fitted to the tiles' own peaks, each found to a fraction of a pixel."""
        expected = rough.at(self.places) / self.pixel_m
        middle, near = self.reach + self.slack, np.linspace(-2, 2, 41) * self.blur_px
        found, heights = [], []
        for surface, own in zip(surfaces, expected, strict=True):
            east, north = np.meshgrid(own.real + near, own.imag + near)
            values = ndimage.map_coordinates(surface, [middle - north, middle + east])
            found.append(complex(east.flat[values.argmax()], north.flat[values.argmax()]))
            heights.append(values.max() / max(surface.std(), 1e-9))
        weights = np.clip(np.array(heights) - _LEAST_TILE_PEAK / 2, 1e-3, 15) ** 2
        moved, middle_m = np.array(found) * self.pixel_m, np.average(self.places, weights=weights)
        arms, shift = self.places - middle_m, np.average(moved, weights=weights)
        spread = np.average(np.abs(arms) ** 2, weights=weights)
        twist = 0j
        if spread > _LEAST_SPREAD_M**2:
            twist = np.average((moved - shift) * arms.conj(), weights=weights) / spread
        return Offset(complex(shift - twist * middle_m), complex(twist))
