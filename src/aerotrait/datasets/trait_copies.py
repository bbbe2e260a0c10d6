"""Telling a column that repeats a trait from one that is only a good feature."""

from bisect import bisect_right

import numpy as np
import pandas as pd

# Counted without the plots that share the commonest value, which are in order whatever happens.
_FEWEST_FOR_A_LINE, _FEWEST_FOR_AN_ORDER = 4, 14
_ON_A_LINE, _ROUNDED, _NEAR_A_LINE = 0.9999, 0.997, 0.98
_CORRECTED_SHARE = 1 / 15
# A good feature can put a few classes in perfect order. It then has far more values than they.
_FEWEST_LEVELS, _MOST_SCORES = 8, 12
# Rounded to two levels, a copy still has a rank correlation above this.
_WORTH_A_LOOK = 0.3


def copies(features: pd.DataFrame, values: pd.Series, unknown: list[str]) -> list[str]:
    """The columns that are a trait's `values` again, in whatever unit, scale or rounding.

    Such a column puts the plots in the trait's order, but for a few corrected cells. One of the
    `unknown` columns is also a copy if it is nearly proportional, as yield at another moisture is.
    """
    values = values.dropna()
    features = features.reindex(values.index)
    with np.errstate(all="ignore"):
        enough = features.loc[:, features.count() > _FEWEST_FOR_A_LINE]
        ranked = enough.rank().corrwith(values.rank())
    likely = ranked[ranked.abs() > _WORTH_A_LOOK].items()
    return [str(n) for n, r in likely if _is_copy(features[n] * np.sign(r), values, n in unknown)]


def _is_copy(column: pd.Series, values: pd.Series, is_unknown: bool) -> bool:
    column, values = column.dropna(), values[column.notna()]
    counts = column.value_counts(), values.value_counts()
    telling = len(column) - max(own.iloc[0] for own in counts)
    r = column.corr(values)
    if telling < _FEWEST_FOR_AN_ORDER:
        least = _ROUNDED if is_unknown and telling > _FEWEST_FOR_A_LINE + 1 else _ON_A_LINE
        return bool(telling >= _FEWEST_FOR_A_LINE and r >= least)
    if r >= (_NEAR_A_LINE if is_unknown else _ON_A_LINE):
        return True
    if len(counts[1]) < _FEWEST_LEVELS and len(counts[0]) > _MOST_SCORES:
        return False
    ordered = column.to_numpy()[np.lexsort([column, values])]
    corrected = int((telling - _FEWEST_FOR_AN_ORDER) * _CORRECTED_SHARE)
    return len(ordered) - _longest_rise(ordered) <= corrected


def _longest_rise(values: np.ndarray) -> int:
    """The most values that can be kept so that none is less than the one before.

    >>> _longest_rise(np.array([1, 2, 9, 2, 3]))
    4
    """
    ends: list[float] = []
    for value in values.tolist():
        at = bisect_right(ends, value)
        ends[at : at + 1] = [value]
    return len(ends)
