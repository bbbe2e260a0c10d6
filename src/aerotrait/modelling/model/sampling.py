"""Which plots to measure next."""

import numpy as np
import pandas as pd

from aerotrait.modelling.model.domain import distances, nearest
from aerotrait.modelling.model.likeness import Encoding, NewPlots
from aerotrait.modelling.model.preparation import Preparation, informative
from aerotrait.modelling.model.refit import most_telling
from aerotrait.modelling.model.trait_model import TraitModel
from aerotrait.modelling.samples import feature_matrix

# A random few thousand plots stand for a larger trial.
_MOST_PLOTS_COMPARED = 2000
_MOST_OPTIONS, _MOST_CHOSEN = 800, 300
_ODD_SHARE = 0.01
_COLUMNS_AT_ONCE = 32


def plots_to_measure(
    features: pd.DataFrame, n: int, measured: pd.Series, model: TraitModel | None, seed: int
) -> pd.Index:
    """Up to `n` unmeasured plots that stand for what has not been seen, most useful first.

    Each in turn is the plot that most shortens the distance from all plots to their nearest
    measured one, or to the model's nearest training sample. That spreads the choice over the
    trial's variation without spending it on lone oddities. With a model, features count by their
    importance.
    """
    features = features[model.domain.columns] if model else features
    visible = np.flatnonzero(~np.isnan(feature_matrix(features)).all(axis=1))
    done = measured.reindex(features.index, fill_value=False).to_numpy(dtype=bool)[visible]
    if n < 1 or done.all():
        return features.index[:0]
    points = _points(features.iloc[visible], model)
    known = np.vstack([points[done], model.domain.training]) if model else points[done]
    free = np.random.default_rng(seed).permutation(np.flatnonzero(~done))
    options = free[: max(_MOST_PLOTS_COMPARED, n)]
    served = points[free[:_MOST_PLOTS_COMPARED]]
    apart = distances(served, points[options])
    gaps = nearest(served, known) if len(known) else apart.max(axis=1)
    return features.index[visible[options[_greedy(apart, gaps, min(n, len(options)))]]]


def plots_for_a_refit(
    value: np.ndarray, plots: NewPlots, n: int, measured: np.ndarray, seed: int
) -> pd.Index:
    """Up to `n` unmeasured plots that teach a refit most of the others, most useful first.

    They spread over the features, the field and the varieties. Past a few hundred, which plots
    they are no longer matters, and the rest are taken at random.
    """
    order = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(value)))
    done, free = order[measured[order]][:_MOST_CHOSEN], order[~measured[order]]
    rows, encoding = np.append(done, free[:_MOST_OPTIONS]), Encoding.learn(value, plots)
    points = encoding.points(value[rows], plots.take(rows))
    rows, points = (own[np.isfinite(points[:, 0])] for own in (rows, points))
    chosen = rows[most_telling(encoding, points, measured[rows], min(n, _MOST_CHOSEN))]
    return plots.features.index[pd.unique(np.append(chosen, free))[:n]]


def _points(features: pd.DataFrame, model: TraitModel | None) -> np.ndarray:
    if model:
        return _without_oddities(model.domain.points(features))
    parts = _in_parts(feature_matrix(features))
    points = [_equally_spread(X) for X in parts if informative(X).any()]
    return np.hstack(points) if points else np.zeros((len(features), 1))


def _in_parts(X: np.ndarray) -> list[np.ndarray]:
    """Views of a few columns each, since preparing or sorting a table copies it."""
    return np.array_split(X, 1 + X.shape[1] // _COLUMNS_AT_ONCE, axis=1)


def _equally_spread(X: np.ndarray) -> np.ndarray:
    points = _without_oddities(Preparation.learn(X).apply(X))
    return points / np.maximum(points.std(axis=0), 1e-9)


def _without_oddities(points: np.ndarray) -> np.ndarray:
    """Clips in place. One wild pixel does not make a plot worth the walk."""
    for part in _in_parts(points):
        limits = np.quantile(part.T.copy(), [_ODD_SHARE, 1 - _ODD_SHARE], axis=1)
        np.clip(part, *limits, out=part)
    return points


def _greedy(apart: np.ndarray, gaps: np.ndarray, n: int) -> list[int]:
    """The columns of `apart` that, one by one, most reduce the rows' gaps to a chosen one."""

    def gains(rows: np.ndarray) -> np.ndarray:
        return np.maximum(gaps[rows, None] - apart[rows], 0).sum(axis=0)

    chosen: list[int] = []
    total = gains(np.arange(len(gaps)))
    for _ in range(n):
        chosen.append(best := int(total.argmax()))
        closer = np.flatnonzero(apart[:, best] < gaps)
        total -= gains(closer)
        gaps[closer] = apart[closer, best]
        total += gains(closer)
        total[best] = -np.inf
    return chosen
