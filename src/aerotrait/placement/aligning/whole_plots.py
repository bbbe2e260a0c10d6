"""Which of the places that lie whole plots apart is the right one, by what does not repeat.

Evidence is a log-likelihood: a place that leads by 3 is twenty times as likely as the next.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from aerotrait.placement.aligning.offsets import Offset
from aerotrait.placement.aligning.pattern import Laid, Pattern, plot_means, waves_at
from aerotrait.placement.aligning.site import REACH_M, Site

_EMPTY_WAVE = 0.35
# One bad corner does not empty a whole line of plots.
_WHOLE_LINE = 0.75
_EMPTY_PLOT, _EMPTY_LINE, _UNSEEN_LINE = 2.5, 20.0, 2.0
_FEWEST_PAIRS = 15
_MOST_VIEWS = 4
# Brightness shows the soil and the light as much as the variety.
_PLANE_WEIGHTS = (1.0, 0.6)
# The best of many places resembles its replicates a little by chance.
_CHANCE, _AS_GOOD = 2.0, 0.6


def places(pattern: Pattern) -> list[Offset]:
    """All the offsets within reach at which the plots lie on a crop's middle."""
    steps = []
    for axis in pattern.axes:
        assert axis.pitch_m
        count = int(REACH_M / axis.pitch_m) + 1
        steps.append(axis.direction * axis.pitch_m * np.arange(-count, count + 1))
    found = [Offset(complex(sum(own))).then(pattern.offset) for own in product(*steps)]
    found.sort(key=lambda own: abs(pattern.shift_of(own)))
    return found[:1] + [own for own in found[1:] if abs(pattern.shift_of(own)) <= 0.75 * REACH_M]


def by_edges(site: Site, pattern: Pattern, offsets: Sequence[Offset]) -> np.ndarray:
    """Against each place that puts an outer line of plots where none grows, or off the mosaic."""
    centres, evidence = site.centres[site.regular], np.zeros(len(offsets))
    views = pattern.seen_in[:: -(-len(pattern.seen_in) // _MOST_VIEWS)]
    inner = centres[:: len(centres) // 200 + 1]
    usual = np.array(
        [_median(own) for own in _waves(site, pattern, views, _on(offsets[:1], inner))]
    )
    tree = KDTree(np.column_stack([site.centres.real, site.centres.imag]))
    for axis, sign in product(pattern.axes, (1, -1)):
        assert axis.pitch_m
        onward = centres + sign * axis.direction * axis.pitch_m
        gaps_m = tree.query(np.column_stack([onward.real, onward.imag]))[0]
        line = centres[gaps_m > 0.6 * min(own.pitch_m or own.size_m for own in site.axes)]
        if not len(line):
            continue
        there = _on(offsets, line[:: len(line) // 60 + 1])
        waves = _waves(site, pattern, views, there) / usual[:, None, None]
        shown, seen = site.shows(there), np.isfinite(waves).any(axis=0)
        empty = (np.fmin.reduce(waves, axis=0) < _EMPTY_WAVE).sum(axis=1)
        is_empty = empty >= _WHOLE_LINE * seen.sum(axis=1)
        evidence -= is_empty * np.minimum(_EMPTY_PLOT * empty, _EMPTY_LINE)
        covered = np.isfinite([plot_means(site, own, there.ravel()) for own in views]).any(axis=0)
        unseen = (shown & ~covered.reshape(there.shape)).sum(axis=1)
        evidence -= _UNSEEN_LINE * (unseen > _WHOLE_LINE * shown.sum(axis=1))
    return evidence


def _on(offsets: Sequence[Offset], centres: np.ndarray) -> np.ndarray:
    return np.array([centres + own.at(centres) for own in offsets])


def _waves(site: Site, pattern: Pattern, views: Sequence[Laid], there: np.ndarray) -> np.ndarray:
    """For each axis, how much the crop stands out at some places."""
    found = [[waves_at(site, v, axis, there.ravel()).real for v in views] for axis in pattern.axes]
    counts = np.isfinite(found).sum(axis=1)
    means = np.where(counts, np.nansum(found, axis=1) / counts.clip(1), np.nan)
    return means.reshape(-1, *there.shape)


def _median(values: np.ndarray) -> float:
    seen = values[np.isfinite(values)]
    return float(np.median(seen)) if len(seen) and np.median(seen) > 0 else np.nan


def by_varieties(
    site: Site, season: Sequence[Laid], offsets: Sequence[Offset], varieties: np.ndarray
) -> np.ndarray:
    """For each place at which the plots of a variety resemble each other.

    `varieties` has a number for each plot, or -1. No measurement is looked at.
    """
    own, rng = varieties[site.regular], np.random.default_rng(0)
    order = np.lexsort([rng.random(len(own)), own])
    pairs = np.array([order[:-1], order[1:]])
    pairs = pairs[:, (own[pairs[0]] == own[pairs[1]]) & (own[pairs[0]] >= 0)]
    if pairs.shape[1] < _FEWEST_PAIRS:
        return np.zeros(len(offsets))
    strangers = rng.integers(len(own), size=(2, 2000))
    strangers = strangers[:, strangers[0] != strangers[1]]
    scores = np.zeros(len(offsets))
    for at, looks in enumerate(_looks(site, season, _on(offsets, site.centres[site.regular]))):
        alike, usual = ((looks[:, a] * looks[:, b]).sum(axis=0) for a, b in (pairs, strangers))
        scores[at] = alike.sum() / max(usual.std() * np.sqrt(len(alike)), 1e-9)
    # Replicates that were sown in the same order look alike at other places too.
    scores[scores >= _AS_GOOD * scores.max()] = scores.max()
    return np.asarray((scores.clip(0) ** 2 / 2 - _CHANCE).clip(0))


def _looks(site: Site, season: Sequence[Laid], there: np.ndarray) -> np.ndarray:
    """By place, picture and plot: how the plot differs from its neighbours, standardised."""
    # Most places put a plot where another place has put its neighbour.
    turned = [(there.ravel() - there[0, 0]) / axis.direction / axis.size_m for axis in site.axes]
    cells = np.rint(8 * turned[0].real) + 1j * np.rint(8 * turned[1].real)
    _, first, back = np.unique(cells, return_index=True, return_inverse=True)
    found = []
    for laid in season:
        for plane in range(len(laid[0].planes)):
            means = plot_means(site, laid, there.ravel()[first], plane)[back].reshape(there.shape)
            near = means[:, site.neighbours]
            apart = means - np.nansum(near, axis=2) / np.isfinite(near).sum(axis=2).clip(1)
            apart[~np.isfinite(near).any(axis=2)] = np.nan
            scaled = np.nan_to_num(apart / (1.5 * _median(abs(apart)))).clip(-2, 2)
            found.append(scaled * _PLANE_WEIGHTS[plane])
    return np.stack(found, axis=1)
