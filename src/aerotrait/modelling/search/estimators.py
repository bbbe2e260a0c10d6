"""Estimators where scikit-learn's own are too slow for a search, or too strict for small folds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor


class CappedPLS(PLSRegression):
    """Partial least squares with no more components than the training set can give."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.n_components: int = min(self.n_components, X.shape[1], len(X) - 1)
        # Components beyond the rank, as with duplicated columns, would fit rounding error.
        gram = X.T @ X if X.shape[1] < len(X) else X @ X.T
        if len(gram) <= 100:
            self.n_components = min(self.n_components, np.linalg.matrix_rank(gram, hermitian=True))
        return super().fit(X, y)


class WideBayesianRidge(BayesianRidge):
    """Bayesian ridge that fits a wide table in the space its rows span.

    The coefficients are the same, without a covariance matrix of features × features.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        if X.shape[1] <= len(X):
            return super().fit(X, y)
        basis, rotated = np.linalg.qr(X.T)
        super().fit(rotated.T, y)
        self.coef_: np.ndarray = basis @ self.coef_
        self.n_features_in_ = X.shape[1]
        return self


class _FewNeighbours:
    n_neighbors: int

    def fit(self, X: np.ndarray, y: np.ndarray) -> Any:
        self.n_neighbors = min(self.n_neighbors, len(X))
        return super().fit(X, y)  # type: ignore[misc]


class NeighboursRegressor(_FewNeighbours, KNeighborsRegressor):
    """Nearest neighbours that make do with fewer training rows than `n_neighbors`."""


class NeighboursClassifier(_FewNeighbours, KNeighborsClassifier):
    """Nearest neighbours that make do with fewer training rows than `n_neighbors`."""


class AutoRidge(RegressorMixin, BaseEstimator):
    """Ridge regression. Without an `alpha`, leave-one-out error on the training rows sets it."""

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        alphas = X.shape[1] * np.logspace(-4, 2, 19)
        ridge = (RidgeCV(alphas) if self.alpha is None else Ridge(self.alpha)).fit(X, y)
        self.coef_, self.intercept_ = ridge.coef_, ridge.intercept_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_


@dataclass(eq=False, repr=False)
class Forest(BaseEstimator):
    """scikit-learn's random forest or extra trees, tree for tree, at a fraction of the cost.

    On a few hundred rows most of a forest's time goes into cloning, seeding and checking an
    estimator for each tree. This one grows every tree with the same estimator.

    With `max_rows`, each tree grows on its own random draw of that many rows, so that time and
    size stop growing with the samples.
    """

    n_estimators: int = 100
    bootstrap: bool = True
    splitter: str = "best"
    max_features: Any = "sqrt"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    max_rows: int | None = None
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        if self.n_estimators < 1 or (self.max_rows is not None and self.max_rows < 1):
            raise ValueError("n_estimators and max_rows must be at least 1")
        settings = self.get_params()
        del settings["n_estimators"], settings["bootstrap"], settings["max_rows"]
        rng, X = np.random.RandomState(), np.asfortranarray(X, dtype=np.float32)
        grower = DecisionTreeRegressor(**{**settings, "random_state": rng})
        seeds = np.random.RandomState(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        self.trees_: list[Any] = []
        for seed in seeds:
            weights = self._weights(rng, seed, len(X), sample_weight)
            rng.seed(seed)
            checked = bool(self.trees_)
            with sklearn.config_context(skip_parameter_validation=checked, assume_finite=checked):
                self.trees_.append(grower.fit(X, y, weights, check_input=False).tree_)
        return self

    def _weights(
        self, rng: np.random.RandomState, seed: int, n: int, weights: np.ndarray | None
    ) -> np.ndarray | None:
        count = min(n, self.max_rows or n)
        if count == n and not self.bootstrap:
            return weights
        rng.seed(seed)
        if not self.bootstrap:
            drawn = np.bincount(rng.permutation(n)[:count], minlength=n)
            return drawn * (1.0 if weights is None else weights)
        if weights is None:
            drawn = rng.randint(0, n, count)
        else:
            drawn = rng.choice(n, count, p=weights / weights.sum())
        return np.bincount(drawn, minlength=n).astype(np.float64)

    def average(self, X: np.ndarray, n_estimators: int | None = None) -> np.ndarray:
        """The mean output of the first `n_estimators` trees, as rows × outputs."""
        X, trees = np.ascontiguousarray(X, dtype=np.float32), self.trees_[:n_estimators]
        return np.divide(sum(tree.predict(X) for tree in trees), len(trees)).reshape(len(X), -1)

    @property
    def feature_importances_(self) -> np.ndarray:
        return np.mean([tree.compute_feature_importances() for tree in self.trees_], axis=0)


class ForestRegressor(RegressorMixin, Forest):
    """A forest for a quantity."""

    def predict(self, X: np.ndarray, n_estimators: int | None = None) -> np.ndarray:
        return self.average(X, n_estimators)[:, 0]


class ForestClassifier(ClassifierMixin, Forest):
    """A forest for classes numbered from 0.

    Gini impurity is the variance of the classes' indicators, so regression trees on those split by
    the same rule. A classification tree would spend half its time checking the labels.
    """

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return super().fit(X, np.equal.outer(y, np.unique(y)).astype(np.float64), sample_weight)

    def predict_proba(self, X: np.ndarray, n_estimators: int | None = None) -> np.ndarray:
        return self.average(X, n_estimators)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.average(X).argmax(axis=1)
