"""Settling the whole block, one axis at a time.

Crop and gaps make a wave, whose phase under a plot says how far off that plot is, give or take
whole waves. Wrong corners make the phase change evenly over the trial, and a planter's drift
makes it wander from line to line. Following it without a break keeps neighbours neighbours, so
only the whole block can be a plot out. That is for `choosing`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from aerotrait.placement.fitting.ground import Ground, centred
from aerotrait.placement.fitting.lattice import ACROSS, ALONG, Axis, Lattice
from aerotrait.placement.fitting.matching import STEPS, settle_lines

ROW_SPACING_M = (0.3, 1.2)
"""The crop rows that can stand out within a plot."""
_TILES = 16
_TRIES_A_WAVE = 8


@dataclass(frozen=True)
class Wave:
    """The crop's wave along one axis, and how it lies under the plots."""

    rows: int
    """The waves to a plot: more than one if its crop rows show better than its edges do."""
    tilt: np.ndarray
    """The waves gained from the middle to the edge: this way, the other way, and by twisting."""
    left: np.ndarray
    """Each plot's wave, as a complex amplitude, once the tilt is taken out."""
    agreement: float
    """1 if all plots then have the same phase."""
    evidence: float
    """Rayleigh's statistic: about 1 for noise, and at most the number of plots."""

    def is_clear(self, most: tuple[float, ...]) -> bool:
        """Whether it is more than the best of so many tilts would make of noise."""
        chance = 5 + np.log1p(3 * np.array(most)).sum()
        return self.agreement > 0.3 and self.evidence > min(
            chance, 0.6 * np.count_nonzero(self.left)
        )


def on_waves(
    ground: Ground, plots: Lattice, reach_m: float, most_rows: int = 8
) -> tuple[Lattice, dict[int, int]]:
    """The block and its lines on the crop, and the waves to a plot along each axis that has any."""
    rows = {}
    for axis in (ACROSS, ALONG):
        if wave := _plainest(ground, plots, axis, reach_m, most_rows):
            plots, rows[axis] = _on_wave(plots, axis, wave), wave.rows
    for axis, own in rows.items():
        plots = settle_lines(ground, plots, axis, own)
    return plots, rows


def _on_wave(plots: Lattice, axis: int, wave: Wave) -> Lattice:
    own, other = plots.axes[axis], plots.axes[1 - axis]
    spacing_m = own.pitch_m / wave.rows
    waves = _terms(own.span, other.span) @ wave.tilt + _drift(
        wave, plots.axes * 2 if axis == ACROSS else [own]
    )
    # An even number of crop rows has a gap in its middle.
    waves += (wave.rows - 1) / 2
    metres = (waves - np.round(waves.mean())) * spacing_m
    settled = plots.moved(axis, metres)
    if own.count > 1:
        settled = settled.with_pitch(axis, own.pitch_m + np.polyfit(own.place, metres, 1)[0])
    if axis == ACROSS:
        slope = (wave.tilt[1] + wave.tilt[2] * own.span) * spacing_m / _half_m(plots, 1 - axis)
        settled = replace(settled, headings=plots.headings * np.exp(-1j * np.arctan(slope)))
    return settled


def _half_m(plots: Lattice, axis: int) -> float:
    """The metres in one unit of an axis's `span`."""
    own = plots.axes[axis]
    return (own.place.max() if own.count > 1 else 1) * own.pitch_m / 2


def _terms(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(own, other, own * other), axis=-1)


def _plainest(
    ground: Ground, plots: Lattice, axis: int, reach_m: float, most_rows: int
) -> Wave | None:
    """The wave of whole plots, unless that of their crop rows is much stronger."""
    own, other = plots.axes[axis], plots.axes[1 - axis]
    # Parts of a plot show which way its rows run, and so which row continues in the next range.
    parts = 1 if axis != ACROSS else 3 if other.count > 3 else 6
    width_m = other.size_m / parts if axis == ACROSS else other.pitch_m
    aside_m = (np.arange(parts) - (parts - 1) / 2)[:, None] * width_m
    steps = (np.arange(2 * STEPS) + 0.5) / STEPS - 1
    profiles = ground.profiles(
        (plots.centres + aside_m * plots.ways(1 - axis)).ravel(),
        np.tile(plots.ways(axis), parts),
        steps * own.pitch_m,
        width_m,
    ).reshape(parts, -1, len(steps))
    tapered = centred(profiles) * np.cos(np.pi * steps / 2) ** 2
    tapered[np.isnan(profiles[..., abs(steps) < 0.25]).any(axis=-1) | plots.odd] = 0
    terms = _terms(own.span, other.span + aside_m / _half_m(plots, 1 - axis))
    best, to_beat = None, 0.0
    # Tilted by more, a row would pass for its neighbour from one part to the next.
    steepest = 0.45 * _half_m(plots, 1 - axis) / width_m
    # Crop rows run along a plot, unless it is about square.
    for rows in range(1, most_rows + 1 if own.size_m < 1.6 * other.size_m else 2):
        spacing_m = own.pitch_m / rows
        if (
            rows > 1
            and not max(ROW_SPACING_M[0], 2.5 * ground.pixel_m) <= spacing_m <= ROW_SPACING_M[1]
        ):
            continue
        amplitudes = tapered @ np.exp(2j * np.pi * rows * steps)
        if abs(amplitudes).sum() <= to_beat:
            continue
        stretch = min(reach_m / spacing_m + 0.3 * rows, 0.2 * (own.count - 1))
        shear = min(reach_m / spacing_m, steepest)
        most = stretch, shear, shear if own.count > 1 else 0
        wave = _tilted(amplitudes, terms, rows, most)
        if wave.is_clear(most) and (strength := abs(wave.left.sum())) > to_beat:
            best, to_beat = wave, strength * (3 if rows == 1 else 1)
    return best


def _tilted(amplitudes: np.ndarray, terms: np.ndarray, rows: int, most: tuple[float, ...]) -> Wave:
    """The tilt under which the plots' waves agree best, of all up to `most`."""
    sizes = abs(amplitudes)
    # No few plots, nor a hedge, may outvote the rest.
    cap = np.percentile(sizes[sizes > 0], 75)
    amplitudes = amplitudes * cap / np.maximum(sizes, cap)
    flat = terms.reshape(-1, 3)
    cells = np.rint(flat[:, :2] / np.maximum(abs(flat[:, :2]).max(axis=0), 1e-9) * _TILES / 2)
    tile = np.unique(cells @ [1, 2 * _TILES], return_inverse=True)[1]
    sums = _sums(tile, amplitudes.ravel())
    tries = [np.arange(-(n := int(m * _TRIES_A_WAVE)), n + 1) / _TRIES_A_WAVE for m in most]
    first, second, third = (
        np.exp(-2j * np.pi * np.outer(tried, np.bincount(tile, term) / np.bincount(tile)))
        for tried, term in zip(tries, flat.T, strict=True)
    )
    strength = np.stack([abs((second * (sums * own)) @ third.T) for own in first])
    tilts = np.stack(np.meshgrid(*tries, indexing="ij"), axis=-1)
    # Of tilts that the crop cannot tell apart, the least.
    tilt = tilts.reshape(-1, 3)[np.argmax(strength / (1 + 0.02 * (tilts**2).sum(axis=-1)))]
    left = amplitudes * np.exp(-2j * np.pi * (terms @ tilt))
    # The tries are too far apart to give the plots' direction, so a least-squares step follows.
    weights = np.sqrt(abs(left)).ravel()
    design = np.column_stack([flat, np.ones(len(flat))]) * weights[:, None]
    rest = np.sin(np.angle(left * left.sum().conj())).ravel() / (2 * np.pi)
    tilt = tilt + np.linalg.lstsq(design, rest * weights, rcond=1e-3)[0][:3]
    left = (amplitudes * np.exp(-2j * np.pi * (terms @ tilt))).sum(axis=0)
    total = abs(left.sum())
    return Wave(rows, tilt, left, total / abs(left).sum(), total**2 / (abs(left) ** 2).sum())


def _sums(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(labels, values.real) + 1j * np.bincount(labels, values.imag)


def _drift(wave: Wave, axes: Sequence[Axis]) -> np.ndarray:
    """What is left of the phase, in waves, as a smooth course over the rows and the ranges."""
    waves = np.full(len(wave.left), np.angle(wave.left.sum()) / (2 * np.pi))
    for axis in axes:
        line = np.rint(axis.place).astype(int)
        sums = _sums(line, wave.left * np.exp(-2j * np.pi * waves))
        # Enough lines together for the phase to be sure, however weak one plot's wave is.
        lines = max(0.6, 3 * axis.count / wave.evidence)
        smooth = ndimage.gaussian_filter1d(sums, lines, mode="constant")
        sure = np.flatnonzero(abs(smooth) > 0.25 * np.percentile(abs(smooth), 90))
        if len(sure):
            waves += np.interp(line, sure, np.unwrap(np.angle(smooth[sure]))) / (2 * np.pi)
    return waves
