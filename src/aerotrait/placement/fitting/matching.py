"""Matching each range, row and plot to the trial's usual plot.

The usual plot is learned from the mosaic, and made flat-topped. A plot that has lost half its
stand then matches equally well wherever it holds the other half, and so stays in its line.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aerotrait.placement.fitting.ground import Ground, centred
from aerotrait.placement.fitting.lattice import ACROSS, ALONG, Lattice

STEPS = 32
"""The samples of a profile to one pitch."""
PLOT_LIMIT_M, PLOT_LIMIT = 0.5, 0.3
"""How far one plot may leave its range and row: in metres, and as a share of the spacing."""
_REACH = 12
_STEPS = (np.arange(STEPS + 2 * _REACH) + 0.5) / STEPS - 0.5 - _REACH / STEPS
_OWN = slice(_REACH, -_REACH)
# The log-likelihood of a whole match, where the stands are even.
_SURE = 30
# The spread of matches that differences in vigour alone give.
_EVEN = 0.4
_BARE = 0.15


@dataclass(frozen=True)
class Usual:
    """The usual plot's profile along one axis, over one pitch."""

    mean: np.ndarray
    crop: np.ndarray
    """1 on the crop and 0 in the gaps."""

    @classmethod
    def of(cls, profiles: np.ndarray, edge: float = 0.5) -> "Usual":
        """The crop's `edge` is this share of the way up from the lowest level to the highest."""
        own = profiles[:, _OWN]
        mean = np.nanmean(np.concatenate([own, own[:, ::-1]]), axis=0)
        mean = np.nan_to_num(mean, nan=np.nanmin(mean))
        height = (mean - mean.min()) / max(np.ptp(mean), 1e-9)
        return cls(mean, np.clip(0.5 + 5 * (height - edge), 0, 1))

    def matches(self, profiles: np.ndarray) -> np.ndarray:
        """Plots × moves: how well each would match there. The usual plot gives 1."""
        template = self.crop - self.crop.mean()
        known = np.where(np.isnan(profiles), _nearest_known(profiles), profiles)
        windows = sliding_window_view(centred(known), STEPS, axis=1)
        return windows @ template / max(self.mean @ template, 1e-9)


def _nearest_known(profiles: np.ndarray) -> np.ndarray:
    """Each profile carried on level past the mosaic's edge, so that the edge is no feature."""
    known = np.isfinite(profiles)
    first, last = known.argmax(axis=1), profiles.shape[1] - 1 - known[:, ::-1].argmax(axis=1)
    nearest = np.clip(np.arange(profiles.shape[1]), first[:, None], last[:, None])
    return np.take_along_axis(profiles, nearest, axis=1)


def profiles_of(ground: Ground, plots: Lattice, axis: int) -> np.ndarray:
    """Each plot's profile along an axis, reaching a little into its neighbours."""
    other = plots.axes[1 - axis]
    width_m = 0.8 * min(other.size_m, other.pitch_m)
    steps_m = _STEPS * plots.axes[axis].pitch_m
    return ground.profiles(plots.centres, plots.ways(axis), steps_m, width_m)


def settle_lines(ground: Ground, plots: Lattice, axis: int, rows: int) -> Lattice:
    """Move the ranges and rows along an axis, by less than half a wave."""
    own, other = plots.axes[axis], plots.axes[1 - axis]
    whole, level = np.zeros_like(own.line), np.ones(len(own.line))
    # Each is the plots that move together, each one's share of the move, and how many it takes.
    motions = [
        (whole, level, 1),
        (whole, own.span, 1),
        (own.line, level, 2),
        (whole, other.span, 1),
        (whole, own.span * other.span, 1),
        (own.line, other.span, 10),
        (other.line, level, 2),
    ]
    for _ in range(2):  # the usual plot is sharper once the lines are in place
        scores = _scores(profiles_of(ground, plots, axis), axis) * ~plots.odd[:, None]
        steps = np.zeros(len(scores))
        for labels, shares, fewest in motions:
            if len(scores) >= fewest * (labels.max() + 1):
                steps += _likely(scores, steps, labels, shares, _REACH / rows)
        plots = plots.moved(axis, steps * own.pitch_m / STEPS)
    return plots


def settle_plots(
    ground: Ground, plots: Lattice, axis: int, rows: int, free: np.ndarray
) -> tuple[Lattice, np.ndarray]:
    """Move each `free` plot within its limit. Also says which ones the limit held back."""
    step_m = plots.axes[axis].pitch_m / STEPS
    limit = min(PLOT_LIMIT * STEPS / rows, PLOT_LIMIT_M / step_m)
    scores = _scores(profiles_of(ground, plots, axis), axis) * free[:, None]
    count = len(scores)
    steps = _likely(scores, np.zeros(count), np.arange(count), np.ones(count), limit)
    return plots.moved(axis, steps * step_m), abs(steps) > 0.85 * limit


def alley_depths(ground: Ground, plots: Lattice) -> np.ndarray:
    """How far each plot's middle is above the shallower of its two alleys."""
    profiles = profiles_of(ground, plots, ALONG)
    own = np.where(np.isnan(profiles), np.nanmin(profiles), profiles)
    middle, ends = (
        own.shape[1] // 2,
        (slice(_REACH - 2, _REACH + 3), slice(-_REACH - 3, 2 - _REACH)),
    )
    alleys = np.maximum(*(own[:, end].min(axis=1) for end in ends))
    return own[:, middle - STEPS // 4 : middle + STEPS // 4].mean(axis=1) - alleys


def _scores(profiles: np.ndarray, axis: int) -> np.ndarray:
    """Plots × moves, as log-likelihoods: the more the stands differ, the less each one says."""
    usual = Usual.of(profiles)
    if axis == ACROSS:  # a weak plot's sides are as plain as a strong one's, and weeds' are not
        matches = usual.matches(profiles)
        best = matches.max(axis=1, keepdims=True)
        # Where plots touch, a difference from a neighbour passes for a gap.
        sure = _SURE * min(1, (_EVEN / _spread(matches, profiles)) ** 4)
        return sure * matches / np.maximum(best, 0.6) * np.clip(best / 0.6, 0, 1) ** 2
    # Crop that is better than usual is no more a plot for that.
    capped = np.minimum(profiles, usual.mean.max())
    # Too wide an alley would be drawn into the gaps of a stand, so only its floor is matched.
    matches = Usual.of(capped, edge=0.3).matches(capped)
    return matches * min(_SURE, 1 / _spread(matches, profiles) ** 2)


def _spread(matches: np.ndarray, profiles: np.ndarray) -> float:
    """The standard deviation of the plots' matches where they are, without the oddest."""
    seen = matches[np.isfinite(profiles[:, _OWN]).any(axis=1), _REACH]
    return max(float(np.ptp(np.percentile(seen, [25, 75]))) / 1.35, 1e-3)


def _likely(
    scores: np.ndarray, steps: np.ndarray, labels: np.ndarray, shares: np.ndarray, limit: float
) -> np.ndarray:
    """Each plot's part in its group's expected move, from `steps` on.

    How far such groups move is learned from all of them together. So where a planter ran true,
    gaps and weeds move nothing.
    """
    moves = np.linspace(-limit, limit, 49)
    at = (steps[:, None] + shares[:, None] * moves + _REACH).clip(0, 2 * _REACH - 1e-9)
    below, above = (np.take_along_axis(scores, at.astype(int) + n, axis=1) for n in (0, 1))
    sums = np.zeros((labels.max() + 1, len(moves)))
    np.add.at(sums, labels, below + (above - below) * (at % 1))
    # Heavy tails let one line be far off among many that are not.
    priors = (1 + (moves / (limit * np.geomspace(0.01, 0.4, 10)[:, None])) ** 2 / 4) ** -2.5
    likelihoods = np.exp(sums - sums.max(axis=1, keepdims=True))
    evidence = np.log(likelihoods @ priors.T / priors.sum(axis=1)).sum(axis=0)
    chances = likelihoods * priors[np.argmax(evidence)]
    return shares * (chances @ moves / chances.sum(axis=1))[labels]


@dataclass(frozen=True)
class Stand:
    """Tells whether there is a plot's crop in a place, by what this trial's plots are like."""

    ground: Ground
    usual: tuple[Usual, Usual]
    soil: float
    full: float
    ridged: bool
    """Whether nearly every plot stands out from the gaps beside it, as grass does not."""

    @classmethod
    def of(cls, ground: Ground, plots: Lattice) -> "Stand":
        profiles = profiles_of(ground, plots, ACROSS)
        usual = Usual.of(profiles), Usual.of(profiles_of(ground, plots, ALONG))
        soil = min(own.mean.min() for own in usual)
        level = _level(profiles, usual[ACROSS])
        full = np.percentile(level[np.isfinite(level)], 60) if np.isfinite(level).any() else soil
        ridge = _ridge(profiles, usual[ACROSS])
        grown = level > soil + 0.5 * (full - soil)
        # In a closing canopy, whole lines of sound plots touch their neighbours.
        closing = np.ptp(usual[ACROSS].mean) < 0.6 * (full - soil)
        ridged = np.sum(ridge[grown] < _BARE) < (0.08 if closing else 0.15) * grown.sum()
        return cls(ground, usual, soil, max(full, soil + 1e-9), bool(ridged))

    @property
    def is_faint(self) -> bool:
        return bool(np.ptp(self.usual[ACROSS].mean) < self.ground.faintest)

    def has_wider_gaps(self, rows: int) -> bool:
        """Whether the usual plot's own sides show, beside the wave of its crop rows."""
        waves = abs(np.fft.rfft(self.usual[ACROSS].mean))
        return bool(waves[1:rows].max() > 0.2 * waves[rows])

    def crop_m(self, plots: Lattice, axis: int) -> float:
        """The usual length or width of a plot's crop."""
        first = np.argmax(self.usual[axis].crop > 0.5)
        return float((1 - 2 * first / STEPS) * plots.axes[axis].pitch_m)

    def bare(self, plots: Lattice, rows: int = 1) -> np.ndarray:
        """The share of each plot's crop rows that are missing, or NaN if it is off the mosaic."""
        profiles = profiles_of(self.ground, plots, ACROSS)
        usual = self.usual[ACROSS]
        level = (_level(profiles, usual) - self.soil) / (self.full - self.soil)
        if rows > 1:
            missing = (self.row_levels(plots, rows) < _BARE).mean(axis=1)
        else:
            missing = (level < _BARE) | (self.ridged & (_ridge(profiles, usual) < _BARE))
        return np.where(np.isnan(level), np.nan, missing)

    def ridges(self, plots: Lattice) -> np.ndarray:
        return _ridge(profiles_of(self.ground, plots, ACROSS), self.usual[ACROSS])

    def row_levels(self, plots: Lattice, rows: int) -> np.ndarray:
        """Plots × crop rows, from 0 for soil to 1 for the usual plot."""
        own = profiles_of(self.ground, plots, ACROSS)[:, _OWN]
        weights = (np.arange(STEPS) * rows // STEPS == np.arange(rows)[:, None]) * (
            self.usual[ACROSS].crop + 1e-6
        )
        return (own @ weights.T / weights.sum(axis=1) - self.soil) / (self.full - self.soil)


def _ridge(profiles: np.ndarray, usual: Usual) -> np.ndarray:
    """How far each plot stands above the higher of its two sides. The usual plot gives 1."""
    both = np.vstack([profiles, np.pad(usual.mean, _REACH, "wrap")])
    gap = max(2, int(np.argmax(usual.crop > 0.5)) // 2)
    sides = (both[:, at - gap : at + gap].mean(axis=1) for at in (_REACH, _REACH + STEPS))
    heights = _level(both, usual) - np.fmax(*sides)
    return heights[:-1] / max(heights[-1], 1e-9)


def _level(profiles: np.ndarray, usual: Usual) -> np.ndarray:
    on = usual.crop >= usual.crop.max() / 2
    return profiles[:, _OWN][:, on].mean(axis=1)
