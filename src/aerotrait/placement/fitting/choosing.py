"""Choosing among places that are a whole plot apart, and match the crop's wave equally well.

Only what does not repeat can decide: how far the user's plots can be off, the trial's edges and
gaps, and the vigour that the crop rows of one plot share.
"""

from dataclasses import dataclass

import numpy as np

from aerotrait.placement.fitting.lattice import ACROSS, Lattice
from aerotrait.placement.fitting.matching import Stand

WITHIN_M = 0.5
"""How far off rough plots are taken to be, unless the user says."""
_ENOUGH_PLOTS = 3


@dataclass(frozen=True)
class Place:
    """One place for the whole block."""

    plots: Lattice
    off_m: np.ndarray
    """How far each corner was off along the axis, if this is the place."""
    bare: np.ndarray
    """As `Stand.bare` gives it."""

    @property
    def distance_m(self) -> float:
        return float(np.sqrt(np.mean(self.off_m**2)))


def corner_errors(drawn: Lattice, settled: Lattice, axis: int, stand: Stand) -> np.ndarray:
    """How far each corner plot moved along an axis, as [this axis's end][the other's].

    Corners on the crop's very edge draw the end plots too far in, if the plots take in their
    alleys. That much is no error.
    """
    at = drawn.corners() if axis == ACROSS else drawn.corners().T
    # A long plot that has turned is further off at its outer end than in its middle.
    outwards_m = np.array([-0.5, 0.5]) * drawn.axes[1 - axis].size_m
    turns = (settled.ways(1 - axis) - drawn.ways(1 - axis))[at] * outwards_m
    moves = (((settled.centres - drawn.centres)[at] + turns) / settled.ways(axis)[at]).real
    alley_m = max(0, drawn.axes[axis].size_m - stand.crop_m(settled, axis))
    return moves - np.clip((moves[1] - moves[0]).mean(), 0, alley_m) * np.array([[-0.5], [0.5]])


def places(
    settled: Lattice, off_m: np.ndarray, axis: int, rows: int, stand: Stand, within_m: float
) -> list[Place]:
    """The places that remain possible, with the nearest to the drawn plots first."""
    spacing_m = settled.axes[axis].pitch_m / rows
    most = min(int(2 * within_m / spacing_m) + 2, 12)
    shifts_m = (np.arange(-most, most + 1) - np.round(off_m.mean() / spacing_m)) * spacing_m
    errors = abs(off_m.ravel() + shifts_m[:, None])
    distances = np.sqrt((errors**2).mean(axis=1))
    # The margins are for our own error, and for the corner plots' own drift.
    possible = (distances <= 1.25 * within_m) & (errors.max(axis=1) <= 1.4 * within_m)
    # The further off even the nearest place is, the less its nearness says.
    possible |= distances <= (1.35 if distances.min() < 1.5 * within_m else 2) * distances.min()
    found = []
    for at in sorted(np.flatnonzero(possible), key=lambda at: distances[at]):
        plots = settled.moved(axis, shifts_m[at])
        bare = stand.bare(plots, rows if axis == ACROSS else 1)
        found.append(Place(plots, off_m + shifts_m[at], bare))
    line = len(settled.centres) / settled.axes[axis].count
    found = _by_edges(found, max(_ENOUGH_PLOTS, 0.6 * line) / rows)
    return _by_vigour(found, stand, rows) if rows > 1 and axis == ACROSS else found


def _by_edges(found: list[Place], enough: float) -> list[Place]:
    """Without the places that leave most of a line more on bare ground than another does."""
    bare = np.stack([place.bare for place in found])
    # A mosaic that holds the whole trial in one place was cut to it. Otherwise its edge is no clue.
    if np.isfinite(bare).all(axis=1).any():
        bare = np.nan_to_num(bare, nan=1)
    losses = np.nansum(bare, axis=1)
    unseen = np.isnan(bare).sum(axis=1)
    best = np.argmin(losses)
    # What the best place cannot see may be bare too.
    worse = losses - losses[best] - np.maximum(unseen[best] - unseen, 0)
    return [place for place, more in zip(found, worse, strict=True) if more < enough - 1e-6]


def _by_vigour(found: list[Place], stand: Stand, rows: int) -> list[Place]:
    """Without the places whose plots plainly mix the crop rows of two plots."""
    if len(found) == 1:
        return found
    spreads = np.stack([stand.row_levels(place.plots, rows).std(axis=1) for place in found])
    spreads = spreads[:, np.isfinite(spreads).all(axis=0)]
    if spreads.shape[1] < 10:
        return found
    more = spreads - spreads[np.argmin(spreads.mean(axis=1))]
    mixed = more.mean(axis=1) > 5 * more.std(axis=1) / np.sqrt(more.shape[1])
    return [place for place, out in zip(found, mixed, strict=True) if not out]


def bare_ends(place: Place, axis: int) -> list[bool]:
    """Whether the first line along an axis, and the last, lie on bare ground."""
    return [
        bool(
            np.nansum(place.bare[end])
            >= max(_ENOUGH_PLOTS, 0.8 * np.isfinite(place.bare[end]).sum())
        )
        for end in _ends(place.plots, axis)
    ]


def crop_beyond(plots: Lattice, axis: int, stand: Stand) -> list[bool]:
    """Whether there is one more line of plots before the first, and after the last."""
    pitch_m = plots.axes[axis].pitch_m
    bare = stand.bare(plots.moved(axis, np.sign(plots.axes[axis].span) * pitch_m))
    return [bool(np.mean(bare[end] == 0) > 0.5) for end in _ends(plots, axis)]


def _ends(plots: Lattice, axis: int) -> tuple[np.ndarray, np.ndarray]:
    place = plots.axes[axis].place
    return place < 0.5, place > place.max() - 0.5
