"""The spacing of whatever repeats in a picture, with no plots to go by."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage, signal

from aerotrait.placement.fitting.block import ROW_SPACING_M
from aerotrait.placement.fitting.ground import Ground, centred

_STRIPS = 12
_BROAD_M, _LONGEST_M = 1.0, 30.0


@dataclass(frozen=True)
class Repeats:
    """What repeats along one way through an area."""

    period_m: float | None
    lags_m: np.ndarray
    """Every distance at which the picture is like itself."""
    frequencies: np.ndarray
    power: np.ndarray
    likeness: float = 0
    """The picture's correlation with itself, one period on."""

    @classmethod
    def of(
        cls, ground: Ground, places: np.ndarray, way: complex, strip_m: float, margin_m: float = 0
    ) -> "Repeats":
        """Look at strips through the rectangle around some places."""
        local = places / way
        steps_m = np.arange(
            local.real.min() - margin_m, local.real.max() + margin_m + 1e-6, ground.pixel_m
        )
        strip_m = min(strip_m, np.ptp(local.imag) + 1)
        count = int(np.clip(np.ceil(np.ptp(local.imag) / strip_m), 1, _STRIPS))
        starts = 1j * way * np.quantile(local.imag, (np.arange(count) + 0.5) / count)
        profiles = ground.profiles(starts, np.full(count, way), steps_m, strip_m)
        size = fft.next_fast_len(8 * len(steps_m))
        known, waves = np.isfinite(profiles), centred(profiles)
        # The trial's own outline, and its good and poor parts, would drown short alleys.
        broad, seen = (
            ndimage.gaussian_filter1d(own, _BROAD_M / ground.pixel_m)
            for own in (waves, known * 1.0)
        )
        detail = known * (waves - broad / np.maximum(seen, 1e-6))
        power, sharp, pairs = (
            (abs(fft.rfft(own, size)) ** 2).sum(axis=0) for own in (waves, detail, known * 1.0)
        )
        likeness, pairs = fft.irfft(sharp, size), fft.irfft(pairs, size)
        lags = min(np.argmax(pairs < 0.3 * pairs[0]), int(_LONGEST_M / ground.pixel_m))
        frequencies = fft.rfftfreq(size, ground.pixel_m)
        likeness = likeness[:lags] / pairs[:lags]
        peaks, lag = _repeats(likeness, ground.pixel_m)
        found = cls(None, peaks, frequencies, power)
        if not lag:
            return found
        # The lag is in whole pixels, and its multiples tell it more finely.
        period_m = lag * ground.pixel_m
        # Among a few thin ranges, every second one may happen to be the most alike.
        half_m = period_m / 2
        if half_m > ROW_SPACING_M[1] and found.strength(half_m) > 3 * found.strength(period_m):
            period_m = half_m if found.at(half_m) else period_m
        for times in range(2, 9):
            nearest = peaks[np.argmin(abs(peaks - times * period_m))]
            if abs(nearest / period_m - times) < 0.2:
                period_m = nearest / times
        return replace(found, period_m=period_m, likeness=likeness[lag] / likeness[0])

    def at(self, lag_m: float) -> bool:
        return bool((abs(self.lags_m / lag_m - 1) < 0.08).any())

    @property
    def plain(self) -> bool:
        """Whether the period comes back, as that of chance patches does not."""
        return self.period_m is not None and self.at(self.period_m) and self.at(2 * self.period_m)

    def strength(self, period_m: float) -> float:
        return float(self.power[abs(self.frequencies * period_m - 1) < 0.06].max(initial=0))


def _repeats(likeness: np.ndarray, step_m: float) -> tuple[np.ndarray, int]:
    """The peaks in metres, and the shortest lag that is about as high as any, or else 0."""
    top = likeness[0] if len(likeness) else 0
    lags, found = signal.find_peaks(likeness, prominence=0.15 * top)
    kept = (lags * step_m >= ROW_SPACING_M[0]) & (likeness[lags] > 0.1 * top)
    if not kept.any():
        return lags * step_m, 0
    heights, rises = likeness[lags[kept]], found["prominences"][kept]
    first = np.argmax(heights >= heights.max() - 0.25 * rises[np.argmax(heights)])
    return lags * step_m, int(lags[kept][first])
