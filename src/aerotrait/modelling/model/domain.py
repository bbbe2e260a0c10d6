"""The area of applicability (Meyer and Pebesma): how unlike the training samples a plot is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aerotrait.modelling.model.preparation import Preparation
from aerotrait.modelling.samples import feature_matrix

# The lightest features, which together make up less than this of a squared distance, are left out.
_NEGLIGIBLE = 1e-4
_ALL = slice(None)
_MOST_ROWS_PAIRED = 2000
_CELLS_AT_ONCE = 1 << 20


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Euclidean distances between the rows of two tables, by one matrix product."""
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0))


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each point's distance to the nearest of the others."""
    parts = np.array_split(points, 1 + len(points) * len(others) // _CELLS_AT_ONCE)
    half_squares = (others**2).sum(axis=1) / 2
    closest = np.concatenate([(half_squares - part @ others.T).argmin(axis=1) for part in parts])
    return np.linalg.norm(points - others[closest], axis=1)


@dataclass(frozen=True, eq=False)
class Domain:
    """The training samples, standardised and weighted so that their mean distance is 1."""

    columns: list[str]
    median: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    training: np.ndarray
    threshold: float

    @classmethod
    def learn(
        cls,
        features: pd.DataFrame,
        importance: np.ndarray,
        folds: Sequence[tuple[np.ndarray, np.ndarray]],
        trained: np.ndarray | slice = _ALL,
    ) -> "Domain":
        """From the features, their importance, and each fold's training and test masks."""
        X = feature_matrix(features)
        learned = Preparation.learn(X[trained])
        weights = np.maximum(importance[learned.kept], 0)
        weights = weights if weights.any() else np.ones(len(weights))
        order = np.argsort(weights, kind="stable")
        heavy = np.sort(order[np.cumsum(weights[order] ** 2) >= _NEGLIGIBLE * weights @ weights])
        used, median, scale = learned.kept[heavy], learned.median[heavy], learned.scale[heavy]
        points = np.nan_to_num((X[:, used] - median) / scale) * weights[heavy]
        some = points[trained][:: 1 + len(X[trained]) // _MOST_ROWS_PAIRED]
        mean = distances(some, some).sum() / (len(some) * (len(some) - 1)) or 1.0
        points /= mean
        held_out = np.concatenate([nearest(points[test], points[train]) for train, test in folds])
        low, high = np.quantile(held_out, [0.25, 0.75])
        threshold = float(min(high + 1.5 * (high - low), held_out.max()))
        columns = list(features.columns[used])
        return cls(columns, median, scale, weights[heavy] / mean, points[trained], threshold)

    def points(self, features: pd.DataFrame) -> np.ndarray:
        """Where these plots lie among the training samples."""
        points = self._standardised(features)
        points[np.isnan(points)] = 0
        points *= self.weights
        return points

    def dissimilarity(self, features: pd.DataFrame) -> np.ndarray:
        """The distance to the nearest training sample, over the mean distance between them."""
        # Rounded, so that a training sample itself gets exactly 0.
        return nearest(self.points(features), self.training).round(6)

    def moved(self, features: pd.DataFrame) -> pd.DataFrame:
        """How far each feature's median has moved, in training standard deviations.

        The features that add most to the dissimilarity come first.
        """
        shift = pd.DataFrame(self._standardised(features)).median().fillna(0).to_numpy()
        order = np.argsort(-np.abs(shift) * self.weights, kind="stable")
        return pd.DataFrame({"feature": np.array(self.columns)[order], "shift": shift[order]})

    def _standardised(self, features: pd.DataFrame) -> np.ndarray:
        X = feature_matrix(features[self.columns])
        X -= self.median
        X /= self.scale
        return X
