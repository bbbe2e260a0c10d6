"""Percentiles of a sample of pixels."""

from collections.abc import Sequence

import numpy as np


def percentiles(values: np.ndarray, wanted: Sequence[float]) -> np.ndarray:
    """As `np.percentile` of some finite values. A sort is four times as fast as its selection.

    >>> percentiles(np.array([30, 10, 20]), [25, 100]).tolist()
    [15.0, 30.0]
    """
    ordered, rank = np.sort(values, None), np.divide(wanted, 100) * (values.size - 1)
    below = ordered[rank.astype(np.intp)].astype(float)
    return np.asarray(below + (ordered[np.ceil(rank).astype(np.intp)] - below) * (rank % 1))
