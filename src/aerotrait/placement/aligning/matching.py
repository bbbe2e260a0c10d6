"""Registering two pictures of a trial by phase correlation.

Whitening gives each frequency one vote. The plots' repeating pattern fills few frequencies, so
what decides is what does not repeat: edges, gaps, soil marks and each plot's own vigour. A match
counts only where it stands clear of the next best, which in a trial is one plot further on.

scikit-image's `phase_cross_correlation` gives the best peak alone, and so cannot tell that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import fft, ndimage

from aerotrait.placement.aligning.offsets import Offset, about
from aerotrait.placement.aligning.site import REACH_M, Site
from aerotrait.placement.aligning.views import View

_MOST_TURN, _MOST_STRETCH = math.radians(1.5), 0.008
# In standard deviations of the correlation at a wrong place.
_LEAST_PEAK, _LEAST_LEAD, _LEAST_BLOCK_PEAK = 11.0, 4.0, 2.5
_LEAST_RATIO, _WORTH_TURNING = 1.3, 1.1
_PEAK_PX, _MOST_BLUR_PX = 4, 6
_BLOCK_PX, _BLOCK_REACH_PX, _FEWEST_BLOCKS = 52, 4, 3
_LEAST_SHARE = 0.05
# A turn is believed where it is measured over this distance, and as well as this.
_LEAST_SPREAD_M, _TURN_ERROR = 3.0, math.radians(0.15)

_Planes = list[tuple[int, int, int]]
"""Pairs of planes whose correlations are added, each with its sign."""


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
    blur_px = max(1.0, 0.6 * max(first.pixel_m, second.pixel_m) / site.pixel_m)
    if not len(tiles) or blur_px > min(_MOST_BLUR_PX, REACH_M / site.pixel_m / 4):
        return Match(Offset())
    either = np.isfinite(first.crop[tiles]) | np.isfinite(second.crop[tiles])
    middles = np.array([ndimage.center_of_mass(own) for own in either]).T
    places = site.place_of(tiles, *middles)
    search = _Search(site, places, blur_px)
    details = [first.detail, second.detail]
    spectra = [_phases(own[:, tiles], search.shape) for own in details]
    surfaces = cache(lambda i, j: search.surfaces(spectra[0][i], spectra[1][j], shares[tiles]))
    found: list[tuple[Match, _Planes]] = []
    for planes in _ways(first, second):
        found.append((search.best(np.sum([s * surfaces(i, j) for i, j, s in planes], 0)), planes))
        if found[-1][0].is_clear and first.shows_crop and second.shows_crop:
            break
    best, planes = max(found, key=lambda own: (own[0].is_clear, own[0].lead))
    best = replace(best, unmoved=max(own.unmoved for own, _ in found))
    if abs(best.offset.at(search.middle)) > search.peak_px * site.pixel_m:
        # Where passes were sown on two dates, the green moves on by a plot and the soil stays.
        best = replace(best, rival=max(best.rival, best.unmoved))
    offset = _refined(site, details, planes, best.offset, blur_px) if best.is_clear else best.offset
    return replace(best, offset=offset)


def _ways(first: View, second: View) -> list[_Planes]:
    crop, counts = [(0, 0, 1)], (len(first.planes), len(second.planes))
    if counts == (2, 2):
        return [[*crop, (1, 1, 1)], crop, [(1, 1, 1)]]
    either_way = [] if first.shows_crop and second.shows_crop else [[(0, 0, -1)]]
    return [crop, *either_way, *[[(counts[0] - 1, counts[1] - 1, 1)]] * (counts != (1, 1))]


def _phases(pictures: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    found = fft.rfft2(pictures, shape)
    return np.asarray(found / np.maximum(np.abs(found), 1e-12))


def _correlated(
    first: np.ndarray, second: np.ndarray, shape: Sequence[int], blur_px: float, reach: int
) -> np.ndarray:
    """From phases, at the shifts within reach, in standard deviations."""
    down, across = np.ix_(fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]))
    low_pass = np.exp(-2 * (np.pi * blur_px) ** 2 * (down**2 + across**2)).astype("f4")
    found, shifts = (
        fft.irfft2(second * first.conj() * low_pass, shape),
        np.arange(-reach, reach + 1),
    )
    spread = np.maximum(found.std(axis=(1, 2), keepdims=True), 1e-12)
    return np.asarray(found[:, shifts][:, :, shifts] / spread)


class _Search:
    """Each tile's correlation at every shift within reach, and the move that suits them all."""

    def __init__(self, site: Site, places: np.ndarray, blur_px: float) -> None:
        self.pixel_m, self.places, self.blur_px = site.pixel_m, places, blur_px
        self.middle, self.peak_px = complex(places.mean()), max(_PEAK_PX, 2.5 * blur_px)
        self.radius_m = float(np.abs(places - self.middle).max())
        self.reach = math.ceil(REACH_M / site.pixel_m)
        self.slack = math.ceil(self.radius_m * (_MOST_TURN + _MOST_STRETCH) / site.pixel_m) + 3
        self.slack = min(self.slack, self.reach)
        self.shape = [fft.next_fast_len(n + self.reach + self.slack, True) for n in site.tile_shape]
        self.shape = [max(n, 2 * (self.reach + self.slack) + 2) for n in self.shape]

    def surfaces(self, first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
        found = _correlated(first, second, self.shape, self.blur_px, self.reach + self.slack)
        return np.asarray(found * np.sqrt(shares, dtype="f4")[:, None, None])

    def best(self, surfaces: np.ndarray) -> Match:
        twist, highest = 0j, np.full((2 * self.reach + 1,) * 2, -np.inf)
        for unit, limit in ((1j, _MOST_TURN), (1, _MOST_STRETCH)):
            most = min(limit, self.slack * self.pixel_m / max(self.radius_m, 1))
            count = int(most * self.radius_m / (self.pixel_m * self.blur_px))
            steps = np.linspace(-most, most, 2 * count + 1) if count else np.zeros(1)
            twists = twist + unit * steps
            sums = np.array([self._summed(surfaces, own) for own in twists])
            peaks = sums.max(axis=(1, 2))
            chosen = peaks.argmax() if peaks.max() > _WORTH_TURNING * peaks[count] else count
            twist, summed = twists[chosen], sums[chosen]
            highest = np.maximum(highest, sums.max(axis=0))
        noise = max(1.4826 * float(np.median(np.abs(summed))), 1e-9)
        row, column = np.unravel_index(summed.argmax(), summed.shape)
        rows, columns = np.indices(summed.shape)
        radius = self.peak_px
        rival = highest[np.hypot(rows - row, columns - column) > radius].max()
        unmoved = highest[np.hypot(rows - self.reach, columns - self.reach) <= radius / 2].max()
        shift = complex(column - self.reach, self.reach - row) * self.pixel_m
        rough = about(self.middle, shift, twist)
        scores = (float(own / noise) for own in (summed.max(), rival, unmoved))
        return Match(rough, *scores)

    def _summed(self, surfaces: np.ndarray, twist: complex) -> np.ndarray:
        moved, side = twist * (self.places - self.middle) / self.pixel_m, 2 * self.reach + 1
        corners = np.rint([-moved.imag, moved.real]).clip(-self.slack, self.slack) + self.slack
        parts = zip(surfaces, *corners.astype(int), strict=True)
        return np.asarray(
            sum(own[top : top + side, left : left + side] for own, top, left in parts)
        )


def _refined(
    site: Site, details: list[np.ndarray], planes: _Planes, rough: Offset, blur_px: float
) -> Offset:
    """Fitted to the peaks of small blocks, each found to a fraction of a pixel."""
    counts = [max(1, side // _BLOCK_PX) for side in site.tile_shape]
    shape = [side // count for side, count in zip(site.tile_shape, counts, strict=True)]
    tile, down, across = np.indices((len(site.tiles), *counts)).reshape(3, -1)
    rows, columns = np.indices(shape)
    places = site.place_of(tile, down * shape[0], across * shape[1])[:, None, None]
    places = places + (columns - 1j * rows) * site.pixel_m
    whole = np.round(rough.at(places.mean(axis=(1, 2))) / site.pixel_m) * site.pixel_m
    one = site.sampled(details[0], places)
    other = site.sampled(details[1], places + whole[:, None, None])
    window = np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in shape)).astype("f4")
    one, other = (np.nan_to_num(own) * window for own in (one, other))
    reach = math.ceil(_BLOCK_REACH_PX * blur_px)
    surfaces = sum(
        sign * _correlated(_phases(one[i], shape), _phases(other[j], shape), shape, blur_px, reach)
        for i, j, sign in planes
    )
    shifts, heights = _peaks(np.asarray(surfaces) / math.sqrt(len(planes)))
    seen = (one[0] != 0) & (other[0] != 0)
    middles = (places * seen).sum(axis=(1, 2)) / seen.sum(axis=(1, 2)).clip(1)
    weights = (heights - _LEAST_BLOCK_PEAK).clip(0, 10) ** 2 * seen.mean(axis=(1, 2))
    return _fitted(middles, whole + shifts * site.pixel_m, weights, rough, site.pixel_m)


def _peaks(surfaces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each is highest, in pixels east and north of its middle, and how high it is there."""
    inner, each = surfaces[:, 1:-1, 1:-1], np.arange(len(surfaces))
    row, column = np.add(
        np.unravel_index(inner.reshape(len(each), -1).argmax(1), inner.shape[1:]), 1
    )
    top = surfaces[each, row, column]

    def beyond(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.asarray((after - before) / np.maximum(4 * top - 2 * (before + after), 1e-9))

    south = beyond(surfaces[each, row - 1, column], surfaces[each, row + 1, column]).clip(-1, 1)
    east = beyond(surfaces[each, row, column - 1], surfaces[each, row, column + 1]).clip(-1, 1)
    middle = surfaces.shape[1] // 2
    return column + east - middle - 1j * (row + south - middle), top


def _fitted(
    places: np.ndarray, moved: np.ndarray, weights: np.ndarray, rough: Offset, pixel_m: float
) -> Offset:
    """By least squares, in which a block counts less the more it disagrees."""
    found = rough
    if (weights > 0).sum() < _FEWEST_BLOCKS:
        return rough
    for allowed_m in pixel_m * np.array([3, 1, 1]):
        own = weights / (1 + (abs(moved - found.at(places)) / allowed_m) ** 2)
        middle, shift = (np.average(each, weights=own) for each in (places, moved))
        arms = places - middle
        spread = np.average(abs(arms) ** 2, weights=own)
        twist = np.average((moved - shift) * arms.conj(), weights=own) / max(spread, 1e-9)
        left = np.average(abs(moved - shift - twist * arms) ** 2, weights=own)
        error = math.sqrt(left / max(spread, 1e-9) * (own**2).sum() / 2) / own.sum()
        rests_on_one = (own * abs(arms) ** 2).max() > spread * own.sum() / 2
        if rests_on_one or spread < _LEAST_SPREAD_M**2 or error > _TURN_ERROR:
            twist = rough.twist
        found = about(complex(middle), complex(shift), complex(twist))
    return found
