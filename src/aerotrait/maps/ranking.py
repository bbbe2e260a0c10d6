"""Ranking plots by predicted values, with the ranks that each could really have."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from aerotrait.settings.schema.traits import Better
from aerotrait.varieties.ranking import merit_of, rank_table

_DRAWS = (200, 2000)
_DRAWN_VALUES = 10_000_000
_BLOCK_VALUES = 50_000  # drawn at a time, to bound the memory


def rank_plots(
    values: pd.Series,
    lower: pd.Series,
    upper: pd.Series,
    level: float,
    better: Better | None = None,
) -> pd.DataFrame:
    """`rank` (1 is the best value), and the `rank_best` and `rank_worst` that it could be.

    True values are drawn from the intervals, which hold them with probability `level`, and each
    draw is ranked. A plot without finite bounds could have any rank; one without a value has none.

    >>> values = pd.Series([10.0, 30.0, 11.0])
    >>> rank_plots(values, values - 2, values + 2, 0.9).to_numpy().tolist()
    [[3, 2, 3], [1, 1, 1], [2, 2, 3]]
    """
    known = values.dropna().sort_values(kind="stable").index
    centre, low, high = (each[known].to_numpy(float) for each in (values, lower, upper))
    bounded, z = np.isfinite(low) & np.isfinite(high), ndtri(1 - (1 - level) / 2)
    below, above = (np.where(bounded, side, 0) / z for side in (centre - low, high - centre))
    random, draws = np.random.default_rng(0), np.clip(_DRAWN_VALUES // (len(known) or 1), *_DRAWS)
    blocks = np.array_split(range(draws), min(draws, draws * len(known) // _BLOCK_VALUES + 1))
    noises = (random.standard_normal((len(own), len(known))) for own in blocks)
    drawn = (merit_of(centre + own * np.where(own < 0, below, above), better) for own in noises)
    table = rank_table(pd.Series(merit_of(centre, better), known), drawn, level)
    table.loc[~bounded, ["rank_best", "rank_worst"]] = 1, len(known)
    return table.reindex(values.index)


def class_positions(table: pd.DataFrame, classes: Iterable[str]) -> tuple[pd.Series, np.ndarray]:
    """Each plot's expected position among the classes, from 0 for the lowest, and their chances."""
    chances = table[[f"probability_{name}" for name in classes]].to_numpy(float)
    return pd.Series(chances @ np.arange(chances.shape[1]), table.index), chances
