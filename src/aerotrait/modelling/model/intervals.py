"""CV+ intervals and prediction sets, from the outer folds of nested validation.

Each held-out sample has a residual and the model that was chosen and fitted without its fold. So
the intervals include the cost of choosing the model, and take no further fit.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

SET_SEPARATOR = " | "
_CELLS_AT_ONCE = 1 << 18


def residuals_of(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The absolute errors, or for classes 1 − the probability given to the true one."""
    if outputs.shape[1] == 1:
        return np.abs(y - outputs[:, 0])
    return 1 - outputs[np.arange(len(y)), y]


def rank_for(level: float, n: int) -> int:
    """⌈level × (n + 1)⌉. Above n, there are too few residuals for that level.

    >>> rank_for(0.9, 19), rank_for(0.9, 8)
    (18, 9)
    """
    return math.ceil(level * (n + 1) - 1e-9)


def quantile_of(residuals: np.ndarray, level: float) -> float:
    """The size that a new residual stays within at this level; infinite if there are too few."""
    return float(np.append(np.sort(residuals), np.inf)[rank_for(level, len(residuals)) - 1])


@dataclass(frozen=True, eq=False)
class Calibration:
    """The out-of-fold residuals, and the fold of each from 0."""

    residuals: np.ndarray
    folds: np.ndarray
    level: float

    @property
    def is_enough(self) -> bool:
        return rank_for(self.level, len(self.residuals)) <= len(self.residuals)

    def bounds(self, by_fold: np.ndarray) -> np.ndarray:
        """Rows × (lower, upper), from each fold model's values as rows × folds."""
        if not self.is_enough:
            return np.full((len(by_fold), 2), np.nan)
        # A bound is the `beyond`-th from the outside, so only that many of each fold can be it.
        beyond = len(self.residuals) + 1 - rank_for(self.level, len(self.residuals))
        rank = pd.Series(self.residuals).groupby(self.folds).rank(method="first", ascending=False)
        residuals, folds = self.residuals[rank <= beyond], self.folds[rank <= beyond]
        parts = []
        for part in np.array_split(by_fold, 1 + len(by_fold) * len(folds) // _CELLS_AT_ONCE):
            values = np.take(part, folds, axis=1)
            lower = -np.partition(residuals - values, -beyond, axis=1)[:, -beyond]
            upper = np.partition(residuals + values, -beyond, axis=1)[:, -beyond]
            parts.append(np.column_stack([lower, upper]))
        return np.concatenate(parts)

    def sets(self, by_fold: np.ndarray) -> np.ndarray:
        """Which classes are plausible, from probabilities as rows × folds × classes.

        A class is, unless it fits worse than nearly all held-out samples fitted their true ones.
        """
        better = sum(
            np.searchsorted(
                np.sort(self.residuals[self.folds == fold]), 1 - by_fold[:, fold] - 1e-9
            )
            for fold in range(by_fold.shape[1])
        )
        return np.asarray(better < rank_for(self.level, len(self.residuals)))

    def measured(self, outputs: np.ndarray) -> dict[str, float]:
        """Coverage and size on each fold's held-out `outputs`, calibrated on the other folds."""
        limits = np.empty(len(self.folds))
        for fold in np.unique(self.folds):
            limits[self.folds == fold] = quantile_of(self.residuals[self.folds != fold], self.level)
        if np.isinf(limits).any():
            return {}
        covered = self.residuals <= limits
        if outputs.shape[1] == 1:
            return {"coverage": float(covered.mean()), "interval_width": float(2 * limits.mean())}
        likeliest = 1 - outputs.max(axis=1)
        size = (1 - outputs <= np.maximum(limits, likeliest)[:, None]).sum(axis=1).mean()
        covered |= self.residuals <= likeliest
        return {"coverage": float(covered.mean()), "set_size": float(size)}


def set_names(plausible: np.ndarray, probabilities: np.ndarray, classes: list[str]) -> pd.Series:
    """Each row's plausible classes as text. The likeliest is always among them."""
    plausible = plausible | (np.arange(len(classes)) == probabilities.argmax(axis=1)[:, None])
    kinds, which = np.unique(plausible, axis=0, return_inverse=True)
    names = np.array([SET_SEPARATOR.join(np.array(classes)[kind]) for kind in kinds], dtype=object)
    return pd.Series(names[which.ravel()], dtype="str").mask(np.isnan(probabilities[:, 0]))
