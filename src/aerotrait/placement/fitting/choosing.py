"""Choosing among places that are a whole plot apart, and match the crop's wave equally well.

Only what does not repeat can decide: how far the user's plots can be off, the trial's edges and
gaps, and the vigour that the crop rows of one plot share.
"""

from dataclasses import dataclass, replace

import numpy as np

from aerotrait.placement.fitting.lattice import ACROSS, Lattice
from aerotrait.placement.fitting.matching import Stand, settle_lines

WITHIN_M = 0.5
"""How far off rough plots are taken to be, unless the user says."""
_ENOUGH_PLOTS = 3
_MOST_BORDERS = 4


@dataclass(frozen=True)
class Place:
    """One place for the whole block."""

    plots: Lattice
    off_m: np.ndarray
    """How far each corner was off along the axis, if this is the place."""
    bare: np.ndarray
    """As `Stand.bare` gives it."""
    borders: np.ndarray
    """The lines of plots before the first and after the last: -1 if that one is bare itself, and
    NaN where they cannot be counted."""

    @classmethod
    def of(
        cls, settled: Lattice, off_m: np.ndarray, axis: int, rows: int, stand: Stand, shift_m: float
    ) -> "Place":
        plots = settled
        if shift_m:  # each line has drifted its own way, which is not that of its neighbour
            plots = settle_lines(stand.ground, settled.moved(axis, shift_m), axis, rows)
        bare = stand.bare(plots, rows if axis == ACROSS else 1)
        borders = _borders(plots, axis, stand) if rows == 1 else np.full(2, np.nan)
        borders -= (borders == 0) & [bare[end].mean() > 0.8 for end in _ends(plots, axis)]
        return cls(plots, off_m + shift_m, bare, borders)

    @property
    def fills_the_trial(self) -> bool:
        return bool((self.borders == 0).all())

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
    nearest_first = sorted(np.flatnonzero(possible), key=lambda at: distances[at])
    found = [Place.of(settled, off_m, axis, rows, stand, shifts_m[at]) for at in nearest_first]
    found = [place for place in found if place.fills_the_trial] or found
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


def between_even_borders(place: Place, axis: int, stand: Stand) -> list[Place]:
    """The place one plot over, if it has as many borders on both sides and this one has not."""
    more = place.borders[1] - place.borders[0]
    if abs(more) != 2:
        return []
    shift_m = np.sign(more) * place.plots.axes[axis].pitch_m
    return [Place.of(place.plots, place.off_m, axis, 1, stand, shift_m)]


def suggests_another_count(place: Place, axis: int) -> bool:
    """Whether the corners lie much closer to the ends of more or fewer lines of plots."""
    pitch_m = place.plots.axes[axis].pitch_m
    lines = np.round(place.off_m.mean(axis=1, keepdims=True) / pitch_m)
    more, uneven = np.ptp(lines), place.borders.sum() % 2
    # Trials mostly have as many borders on one side as on the other.
    if not more or place.fills_the_trial or (uneven == 0 and more % 2):
        return False
    other_m = np.sqrt(np.mean((place.off_m - lines * pitch_m) ** 2))
    return bool(other_m < (0.8 if uneven == 1 else 0.55) * place.distance_m)


def rows_belong_together(plots: Lattice, rows: int, stand: Stand) -> bool:
    """Whether the crop rows of a plot are more alike, or closer, than those of two plots."""
    if stand.has_wider_gaps(rows):
        return True
    straddling = plots.moved(ACROSS, rows // 2 * plots.axes[ACROSS].pitch_m / rows)
    own, mixed = (stand.row_levels(each, rows).std(axis=1) for each in (plots, straddling))
    more = (mixed - own)[np.isfinite(mixed - own) & ~_ends(plots, ACROSS)[1]]
    return len(more) > 1 and bool(more.mean() > 3 * more.std() / np.sqrt(len(more)))


def crop_beyond(plots: Lattice, axis: int, stand: Stand) -> list[bool]:
    """Whether there is one more line of plots before the first, and after the last."""
    return (_grown_beyond(plots, axis, stand, 1)[:, 0] == 1).tolist()


def _borders(plots: Lattice, axis: int, stand: Stand) -> np.ndarray:
    grown = _grown_beyond(plots, axis, stand, _MOST_BORDERS + 2)
    count = np.argmin(grown[:, :-1] == 1, axis=1)
    # One bare line may only have failed.
    ended = (grown[[0, 1], count] == 0) & (grown[[0, 1], count + 1] != 1)
    return np.where(ended, count, np.nan)


def _grown_beyond(plots: Lattice, axis: int, stand: Stand, lines: int) -> np.ndarray:
    """Ends × lines outwards: 1 for a line of plots, 0 for none, and NaN off the mosaic."""
    # The lines out there have drifted too.
    steps = np.arange(1, lines + 1)[:, None, None] + np.array([-0.12, 0, 0.12])[:, None]
    grown = []
    for way, end in zip((-1, 1), _ends(plots, axis), strict=True):
        centres = (
            plots.centres[end] + way * steps * plots.axes[axis].pitch_m * plots.ways(axis)[end]
        )
        headings = np.resize(plots.headings[end], centres.size)
        bare = stand.bare(replace(plots, centres=centres.ravel(), headings=headings))
        bare = bare.reshape(centres.shape)
        crop, none = ((bare == own).mean(axis=2).max(axis=1) for own in (0, 1))
        grown.append(np.select([crop > 0.5, none >= 0.5], [1, 0], np.nan))
    return np.array(grown)


def _ends(plots: Lattice, axis: int) -> tuple[np.ndarray, np.ndarray]:
    place = plots.axes[axis].place
    return place < 0.5, place > place.max() - 0.5
