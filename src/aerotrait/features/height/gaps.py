"""Whether floors are wide enough to be ground. A DSM does not reach the bottom of a narrow gap."""

from typing import Literal

import numpy as np
from scipy.ndimage import uniform_filter

from aerotrait.features.height.ground import FINER, by_cell, spread
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.settings.schema.height import Height

ALLEY_M, GAP_M = 0.6, 0.3
# A flat floor is as low under a wide square as under a small one, within this.
_FLAT_M = 0.04
_FEWEST_CELLS = 3
_TROUGH_SIDES_M = (0.3, 0.5, 0.7, 0.9, 1.3, 1.7, 2.5)
# A trough's width at an eighth of its depth over that at half. It is up to a half for a bell curve,
# which is what smoothing makes of any narrow gap, and more where the bottom is flat.
_ROUNDED = 0.51


class Floors:
    """The widths of the lowest places in the cells of a sample of elevations."""

    def __init__(self, sample: np.ndarray, grid: Grid, shape: tuple[int, int]) -> None:
        self._pixel_m, self._shape = np.array(grid.resolution_m()[::-1]), shape
        # A hole is no floor, and must not spread through the running sums as NaN would.
        self._top = float(np.fmax.reduce(sample, axis=None))
        self._sample = np.nan_to_num(sample, nan=self._top)

    def as_wide_as(self, width_m: float) -> np.ndarray:
        return np.asarray(self._lowest(width_m) - self._lowest(width_m / 3) <= _FLAT_M)

    def rounded(self, floor: np.ndarray, relief_m: float) -> np.ndarray:
        """The cells whose lowest place is a smoothed gap, which may go deeper than the DSM does."""
        found = np.zeros_like(floor)
        if relief_m <= GAP_M or self._pixel_m.max() > 0.25:
            return found
        means = np.array([self._means(side, "nearest")[floor] for side in _TROUGH_SIDES_M])
        # Squares of several sizes together find the middle of a flat bottom, and not its edge.
        levels = means[:, np.arange(floor.sum()), means[:4].sum(axis=0).argmin(axis=1)]
        rises = np.median(levels - levels[0], axis=1)
        sides_m = [(self._size(side) * self._pixel_m).mean() for side in _TROUGH_SIDES_M]
        lower, upper = np.interp([0.12 * rises[-1], 0.5 * rises[-1]], rises, sides_m)
        if rises[-1] > 0.3 * relief_m and lower < _ROUNDED * upper:
            found[floor] = levels[-1] - levels[0] > 0.1 * relief_m
        return found

    def _size(self, side_m: float) -> np.ndarray:
        return np.asarray(np.maximum(np.round(side_m / self._pixel_m + 0.01), 1), int)

    def _means(self, side_m: float, beyond: Literal["nearest", "constant"]) -> np.ndarray:
        means = uniform_filter(self._sample, self._size(side_m), mode=beyond, cval=self._top)
        return by_cell(means, self._shape)

    def _lowest(self, side_m: float) -> np.ndarray:
        return np.asarray(self._means(side_m, "constant").min(axis=2))


def reaching_ground(floor: np.ndarray, wide: np.ndarray, lows: np.ndarray) -> np.ndarray | None:
    """The floors, without the narrow ones if those lie above the wide ones beside them.

    It is None where too few are wide to judge the others by.
    """
    if not (narrow := floor & ~wide).any():
        return floor
    if (floor & wide).sum() < _FEWEST_CELLS:
        return None
    centres = np.s_[FINER // 2 :: FINER, FINER // 2 :: FINER]
    ground, near = (own[centres] for own in spread(lows, floor & wide, Height()))
    if (beside := narrow & near).any() and np.median((lows - ground)[beside]) <= _FLAT_M:
        return floor
    return np.asarray(floor & wide)
