"""Statistics of the pixels of many plots at once.

Values that are not finite are missing. Percentiles interpolate linearly, `std` divides by n, and
sums are float64.
"""

from collections.abc import Sequence

import numpy as np

MOMENTS = ("mean", "std")
_NAMED_QUANTILES = {"min": 0.0, "median": 0.5, "max": 1.0}


def quantile_of(statistic: str) -> float:
    """The quantile that a statistic other than a moment stands for.

    >>> quantile_of("median"), quantile_of("p90")
    (0.5, 0.9)
    """
    if statistic in _NAMED_QUANTILES:
        return _NAMED_QUANTILES[statistic]
    return int(statistic[1:]) / 100


def summarise(rows: np.ndarray, counts: np.ndarray, quantiles: Sequence[float]) -> np.ndarray:
    """The mean, the standard deviation and the quantiles of each row. `rows` is overwritten.

    A row holds `counts` values, in any places, and NaN in the others.

    >>> summarise(np.array([[3, np.nan, 1]]), np.array([2]), [0.25]).tolist()
    [[2.0, 1.0, 1.5]]
    """
    counts = _sort_finite_first(rows, counts)
    each = np.arange(len(rows))[:, None]
    rank = np.maximum(counts - 1, 0)[:, None] * np.array([0.5, *quantiles])
    below = rows[each, rank.astype(np.intp)].astype(float)
    found = below + (rows[each, np.ceil(rank).astype(np.intp)] - below) * (rank % 1)
    # Deviations from the median keep the variance exact at any elevation, and zero when flat.
    deviations = rows.astype(float)
    deviations -= found[:, :1]
    tail = deviations[:, counts.min() :]
    tail[np.isnan(tail)] = 0
    n = np.maximum(counts, 1)
    shift = np.einsum("ij->i", deviations) / n
    variance = np.einsum("ij,ij->i", deviations, deviations) / n - shift**2
    std = np.where(counts > 0, np.sqrt(np.maximum(variance, 0)), np.nan)
    return np.column_stack([found[:, 0] + shift, std, found[:, 1:]])


def _sort_finite_first(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sort each row, with NaN in place of infinities, and count its finite values."""
    rows.sort(axis=1)
    last = rows[np.arange(len(rows)), np.maximum(counts - 1, 0)]
    spoiled = ~(np.isfinite(rows[:, 0]) & np.isfinite(last))
    if not spoiled.any():
        return counts
    finite = np.isfinite(rows[spoiled])
    rows[spoiled] = np.sort(np.where(finite, rows[spoiled], np.nan), axis=1)
    counts = counts.copy()
    counts[spoiled] = finite.sum(axis=1)
    return counts
