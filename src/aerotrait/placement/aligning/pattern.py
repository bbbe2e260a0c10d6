"""Where the crop's pattern of plots and alleys lies against the drawn plots.

The crop rises and falls once from each plot to the next, and the phase of that wave says where its
middle is, whatever the number of rows in a plot. It says so only to within a whole plot.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from aerotrait.placement.aligning.offsets import Offset, about
from aerotrait.placement.aligning.site import REACH_M, Axis, Site
from aerotrait.placement.aligning.views import GREEN, TALL, View

Laid = tuple[View, Offset]
"""A view, and how it lies against its season."""

# Wheel marks on bare soil make weaker waves than these, in an index and in metres.
_LEAST_WAVE = {GREEN: 0.012, TALL: 0.02}
_LEAST_AGREEMENT, _LEAST_ERRORS, _FEWEST_PLOTS = 0.6, 6.0, 8
_SAMPLES = 12
_USUAL_FILL = 0.7
_MOST_TURN, _AS_STRONG = math.radians(1.2), 0.85
_OTHER_SPACINGS = np.linspace(-0.3, 0.3, 601)
# Plots differ more than alleys do. Where the reverse is clear, the alleys are what is green.
_INVERTED = 1.6
_BETWEEN, _OBLONG = 0.33, 1.2


@dataclass(frozen=True)
class Pattern:
    centres: np.ndarray
    """Of the plots that the season covers. It says nothing of others, which may be far away."""
    offset: Offset = Offset()  # noqa: RUF009
    """Of the crop from the nearest plots."""
    axes: tuple[Axis, ...] = ()
    """Those along which it shows."""
    seen_in: tuple[Laid, ...] = ()
    misfit: tuple[float, float] | None = None
    """The drawn distance from plot to plot and the crop's, where they differ."""

    def shift_of(self, offset: Offset) -> complex:
        """In the middle of the plots."""
        return complex(offset.at(self.centres.mean()))

    def beside(self, offset: Offset) -> float:
        """How far the usual plot is from its crop's middle, in plots. A small one has room."""
        moved, total = offset.at(self.centres), np.zeros(len(self.centres))
        for axis in self.axes:
            assert axis.pitch_m
            room_m = max(0, _USUAL_FILL * axis.pitch_m - axis.size_m) / 2
            total += (abs((moved / axis.direction).real) - room_m).clip(0) / axis.pitch_m
        return float(np.median(total))


def find_pattern(site: Site, season: Sequence[Laid], covered: np.ndarray) -> Pattern:
    centres, pooled, misfit = site.centres[site.regular], {}, None
    middle = complex(covered.mean())
    arms = centres - middle
    seen_in: dict[int, Laid] = {}
    for axis in (own for own in site.axes if own.pitch_m):
        waves = [
            (laid, waves_at(site, laid, axis, centres)) for laid in season if laid[0].shows_crop
        ]
        waves = [(laid, own) for laid, own in waves if _is_strong(own, laid[0])]
        clear = []
        for laid, own in waves:
            turn = _best_turn(arms, {axis: own})
            if _is_steady(_unturned(arms, axis, own, turn)):
                offset = about(middle, _shift(axis, _unturned(arms, axis, own, turn)), 1j * turn)
                seen_in[id(laid)] = laid
                clear.append((own / np.nanmean(abs(own)), _spreads(site, laid, axis, offset)))
        if clear and np.median([ratio for _, ratio in clear]) < _INVERTED:
            pooled[axis] = _pooled([own for own, _ in clear])
        elif waves and not clear:
            misfit = misfit or _misfit(arms, axis, _pooled([own for _, own in waves]))
    turn = _best_turn(arms, pooled)
    straight = {axis: _unturned(arms, axis, own, turn) for axis, own in pooled.items()}
    shifts = {axis: _shift(axis, own) for axis, own in straight.items() if _is_steady(own)}
    offset = about(middle, sum(shifts.values(), 0j), 1j * turn * bool(shifts))
    found = Pattern(covered, offset, (*shifts,), (*seen_in.values(),), misfit)
    return Pattern(covered) if shifts and _may_be_inverted(site, found) else found


def _may_be_inverted(site: Site, found: Pattern) -> bool:
    """Whether the plots lie just between the green, and may be meant to.

    Cut or ripe plots do among grass paths, and so do strips that are centred on tramlines. Along
    a plot, though, the crop is longer than the alley.
    """
    for axis in found.axes:
        assert axis.pitch_m
        if abs((found.shift_of(found.offset) / axis.direction).real) < _BETWEEN * axis.pitch_m:
            return False
    across, along = site.axes
    has_length = across in found.axes or along.size_m > _OBLONG * across.size_m
    if along not in found.axes or not has_length:
        return True
    assert along.pitch_m
    shares = np.linspace(-0.5, 0.5, _SAMPLES, endpoint=False)
    lines = np.add.outer(found.centres, across.direction * across.size_m * shares).reshape(-1, 1)
    places = lines + found.offset.at(lines) + along.direction * along.pitch_m * shares
    profiles = (_pooled([*_sampled(site, laid, places)]) for laid in found.seen_in)
    green = [np.mean(own > (np.fmin.reduce(own) + np.fmax.reduce(own)) / 2) for own in profiles]
    return bool(np.median(green) < 0.5)


def plot_means(site: Site, laid: Laid, centres: np.ndarray, plane: int = 0) -> np.ndarray:
    """Over the middles of plots at these places in the season. NaN where little is seen."""
    steps = np.linspace(-0.3, 0.3, 6)
    across, along = (axis.direction * axis.size_m * steps for axis in site.axes)
    values = _sampled(site, laid, centres[:, None] + np.add.outer(across, along).ravel(), plane)
    counts = np.isfinite(values).sum(axis=1)
    return np.where(counts > values.shape[1] / 3, np.nansum(values, 1) / counts.clip(1), np.nan)


def _sampled(site: Site, laid: Laid, places: np.ndarray, plane: int = 0) -> np.ndarray:
    view, lies = laid
    return site.sampled(view.planes[plane], places + lies.at(places))


def waves_at(site: Site, laid: Laid, axis: Axis, centres: np.ndarray) -> np.ndarray:
    """The amplitude and phase at each of these places in the season."""
    assert axis.pitch_m
    other = next(own for own in site.axes if own != axis)
    # Samples at the same places in every plot could beat with the crop's rows.
    starts = np.random.default_rng(0).random((len(centres), 1))
    steps = (np.arange(-_SAMPLES, _SAMPLES) + starts) / _SAMPLES
    sideways = other.direction * (other.pitch_m or other.size_m) * np.linspace(-0.4, 0.4, 5)
    around = (axis.direction * axis.pitch_m * steps)[..., None] + sideways
    values = _sampled(site, laid, centres[:, None, None] + around)
    counts = np.isfinite(values).sum(axis=2)
    profile = np.where(counts > 1, np.nansum(values, axis=2) / counts.clip(1), np.nan)
    # Under a triangle, neither a level nor a slope makes a wave.
    weights = (1 - abs(steps)) * np.exp(2j * np.pi * steps) * 2 / _SAMPLES
    level = profile[:, [_SAMPLES]]
    filled = np.where(np.isnan(profile) & (abs(steps) > 0.7), level, profile)
    return np.asarray(((filled - level) * weights).sum(axis=1))


def _is_strong(waves: np.ndarray, view: View) -> bool:
    seen = abs(waves[np.isfinite(waves)])
    return len(seen) >= _FEWEST_PLOTS and bool(np.median(seen) >= _LEAST_WAVE[view.kind])


def _is_steady(waves: np.ndarray) -> bool:
    seen = waves[np.isfinite(waves)]
    mean, error = abs(seen.mean()), seen.std() / math.sqrt(len(seen))
    return bool(mean >= max(_LEAST_AGREEMENT * abs(seen).mean(), _LEAST_ERRORS * error))


def _pooled(waves: list[np.ndarray]) -> np.ndarray:
    counts = np.isfinite(waves).sum(axis=0)
    return np.where(counts, np.nansum(waves, axis=0) / counts.clip(1), np.nan)


def _unturned(centres: np.ndarray, axis: Axis, waves: np.ndarray, turn: float) -> np.ndarray:
    moved = (1j * turn * centres / axis.direction).real
    return np.asarray(waves * np.exp(-2j * np.pi * moved / axis.pitch_m))


def _best_turn(centres: np.ndarray, waves: dict[Axis, np.ndarray]) -> float:
    """The least of those that fit: blocks far apart also fit when turned by a whole plot."""

    def strength(turn: float) -> float:
        return sum(abs(np.nansum(_unturned(centres, *own, turn))) for own in waves.items())

    radius_m = max((abs(centres[np.isfinite(own)]).max() for own in waves.values()), default=1)
    most = min(_MOST_TURN, REACH_M / 2 / radius_m)
    turns = np.linspace(-most, most, 81)
    strengths = np.array([*map(strength, turns)])
    is_top = strengths == ndimage.maximum_filter1d(strengths, 3)
    rough = min(turns[is_top & (strengths >= _AS_STRONG * strengths.max())], key=abs)
    return float(max(rough + np.linspace(-most, most, 21) / 40, key=strength))


def _shift(axis: Axis, waves: np.ndarray) -> complex:
    assert axis.pitch_m
    return complex(axis.direction * axis.pitch_m * np.angle(np.nansum(waves)) / (2 * np.pi))


def _spreads(site: Site, laid: Laid, axis: Axis, offset: Offset) -> float:
    """How much neighbours differ half a plot further on, over how much they do here."""
    assert axis.pitch_m
    halves = (axis.direction * axis.pitch_m * own for own in (0.5, 0))
    centres = site.centres[site.regular] + offset.at(site.centres[site.regular])
    other, here = (plot_means(site, laid, centres + own) for own in halves)
    pairs = site.neighbours[:, 0]
    gaps = abs(np.array([other - other[pairs], here - here[pairs]]))
    gaps = gaps[:, np.isfinite(gaps).all(axis=0)]
    return float(np.median(gaps[0]) / max(np.median(gaps[1]), 1e-9)) if gaps.size else 1.0


def _misfit(centres: np.ndarray, axis: Axis, waves: np.ndarray) -> tuple[float, float] | None:
    assert axis.pitch_m
    centres, waves = centres[np.isfinite(waves)], waves[np.isfinite(waves)]
    plots = (centres / axis.direction).real / axis.pitch_m
    tried = waves * np.exp(2j * np.pi * np.outer(_OTHER_SPACINGS, plots))
    best = int(abs(np.nansum(tried, axis=1)).argmax())
    differs = abs(_OTHER_SPACINGS[best]) * np.ptp(plots) > 0.5
    found = axis.pitch_m / (1 + float(_OTHER_SPACINGS[best]))
    return (axis.pitch_m, found) if differs and _is_steady(tried[best]) else None
