"""Screening, imputation and scaling, learned from the training rows of one fit."""

from dataclasses import dataclass

import numpy as np

MOST_MISSING = 0.35
# A spread this small beside the values themselves is rounding, which scaling would blow up.
_ROUNDING = 1e-12
# In standard deviations: how far past the training range a value is taken as it is, and how much
# further the most extreme one can then reach.
_MARGIN = 1
_REACH = 2


@dataclass(frozen=True, eq=False)
class Preparation:
    """The columns that passed screening, with their training medians, means, spreads and bounds."""

    kept: np.ndarray
    median: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    bounds: np.ndarray | None

    @classmethod
    def learn(cls, X: np.ndarray, bound: bool = True) -> "Preparation":
        kept = np.flatnonzero(informative(X))
        if not len(kept):
            raise ValueError(f"every feature is constant or over {MOST_MISSING:.0%} missing")
        X = X[:, kept]
        # NaN sorts last. This is ten times quicker than nanmedian on a wide table.
        ordered, present = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0)
        places = np.stack([(present - 1) // 2, present // 2, present - 1])
        below, above, highest = np.take_along_axis(ordered, places, axis=0)
        median = (below + above) / 2
        filled = np.where(np.isnan(X), median, X)
        mean, scale = filled.mean(axis=0), filled.std(axis=0)
        bounds = (np.stack([ordered[0], highest]) - mean) / scale + [[-_MARGIN], [_MARGIN]]
        return cls(kept, median, mean, scale, bounds if bound else None)

    def apply(self, X: np.ndarray) -> np.ndarray:
        """The kept columns, complete and standardised, with wild values reined in.

        One pixel with a denominator near zero can put an index's maximum a thousand standard
        deviations out, and a linear model would follow it there. The curve beyond the bounds keeps
        rising, so that plots keep their order even when a whole flight lies outside.
        """
        X = np.take(X, self.kept, axis=1).astype(np.float64, copy=False)
        np.copyto(X, self.median, where=np.isnan(X))
        X -= self.mean
        X /= self.scale
        if self.bounds is not None:
            low, high = self.bounds
            beyond = np.flatnonzero(np.less(X, low) | np.greater(X, high))
            values, columns = X.take(beyond), beyond % len(low)
            inside = np.clip(values, low[columns], high[columns])
            excess = values - inside
            X.put(beyond, inside + _REACH * excess / (_REACH + np.abs(excess)))
        return X


def informative(X: np.ndarray) -> np.ndarray:
    """Which columns vary and are at most 35% missing."""
    low, high = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    varies = high - low > _ROUNDING * np.maximum(np.abs(low), np.abs(high))
    return varies & (np.isnan(X).mean(axis=0) <= MOST_MISSING)


def standardised(y: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The trait in standard deviations from its mean, then that mean and standard deviation."""
    mean, scale = float(y.mean()), float(y.std()) or 1.0
    # Trees break ties by the last bits. Dropping those makes them the same in any unit.
    return np.round((y - mean) / scale * 2**24) / 2**24, mean, scale
