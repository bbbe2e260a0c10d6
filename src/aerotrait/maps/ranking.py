"""Ranking plots by predicted values, with the ranks that each could really have."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from aerotrait.settings.schema.traits import Better
from aerotrait.varieties.ranking import merit_of

_DRAWS = (200, 2000)
_DRAWN_VALUES = 10_000_000


def rank_plots(
    values: pd.Series, lower: pd.Series, upper: pd.Series, level: float, better: Better = "higher"
) -> pd.DataFrame:
    """`rank` (1 is the best value), and the `rank_best` and `rank_worst` that it could be.

    True values are drawn from the intervals, which hold them with probability `level`, and each
    draw is ranked. A plot without finite bounds could have any rank; one without a value has none.

    >>> values = pd.Series([10.0, 30.0, 11.0])
    >>> rank_plots(values, values - 2, values + 2, 0.9).to_numpy().tolist()
    [[3, 2, 3], [1, 1, 1], [2, 2, 3]]
    """
    known = np.flatnonzero(values.notna())
    known = known[np.argsort(values.to_numpy(float)[known], kind="stable")]
    centre, low, high = (each.to_numpy(float)[known] for each in (values, lower, upper))
    ranks = np.full((len(values), 3), np.nan)
    if len(known):
        merit = merit_of(centre, better)
        rank = 1 + len(merit) - np.searchsorted(np.sort(merit), merit, "right")
        best, worst = _rank_bounds(centre, centre - low, high - centre, level, better)
        ranks[known] = np.column_stack([rank, np.minimum(best, rank), np.maximum(worst, rank)])
    return pd.DataFrame(ranks, values.index, ["rank", "rank_best", "rank_worst"]).astype("Int64")


def _rank_bounds(
    centre: np.ndarray, below: np.ndarray, above: np.ndarray, level: float, better: Better
) -> tuple[np.ndarray, np.ndarray]:
    count, tail = len(centre), (1 - level) / 2
    bounded = np.isfinite(below) & np.isfinite(above)
    below, above = (np.where(bounded, side, 0) / ndtri(1 - tail) for side in (below, above))
    random = np.random.default_rng(0)
    ranks = np.empty((np.clip(_DRAWN_VALUES // count, *_DRAWS), count), dtype=np.int32)
    for drawn in ranks:
        noise = random.standard_normal(count)
        truth = centre + noise * np.where(noise < 0, below, above)
        drawn[np.argsort(-merit_of(truth, better))] = np.arange(1, count + 1)
    ranks.sort(axis=0)
    cut = int(tail * len(ranks))
    return np.where(bounded, ranks[cut], 1), np.where(bounded, ranks[-1 - cut], count)
