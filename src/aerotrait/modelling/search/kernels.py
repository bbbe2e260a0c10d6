"""Ridge regression and Gaussian processes that set their own penalty by marginal likelihood.

With `weighted`, each feature counts in proportion to its squared correlation with the trait in
the training rows. Among thousands of features that mostly repeat each other, this lets the few
relevant ones be heard, without the instability of keeping some and dropping the rest.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

# Noise variances to compare, relative to the signal's.
_NOISES = np.logspace(-4, 2, 31)


def relevance(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A factor for each column that makes its variance its share of all squared correlations."""
    X, targets = X - X.mean(axis=0), (targets - targets.mean(axis=0)).reshape(len(X), -1)
    variance = np.where(np.ptp(X, axis=0) > 0, X.var(axis=0), np.inf)
    shares = ((targets.T @ X) ** 2).sum(axis=0) / variance
    shares = shares if shares.any() else np.ones(len(shares))
    return np.sqrt(shares / shares.sum() / variance)


def _likeliest(values: np.ndarray, projections: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Minus twice the log likelihood of the best noise ratio, and that ratio.

    `values` are eigenvalues of the kernel, and `projections` the squares of y along their vectors.
    Those left out are zero.
    """
    variances = np.maximum(values, 0) + _NOISES[:, None]
    rest = max(y @ y - projections.sum(), 0) / _NOISES
    amplitude = np.maximum((projections / variances).sum(axis=1) + rest, 1e-300) / len(y)
    costs = len(y) * np.log(amplitude) + np.log(variances).sum(axis=1)
    costs += (len(y) - len(values)) * np.log(_NOISES)
    return float(costs.min()), float(_NOISES[costs.argmin()])


def _dual(
    values: np.ndarray, vectors: np.ndarray, y: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The cost, noise ratio and dual coefficients. A kernel's spectrum serves every noise ratio."""
    along = vectors.T @ y
    cost, noise = _likeliest(values, along**2, y)
    return cost, noise, vectors @ (along / (np.maximum(values, 0) + noise))


def _ridge(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The noise ratio and coefficients, through the smaller of the two Gram matrices."""
    if X.shape[1] >= len(X):
        _, noise, dual = _dual(*np.linalg.eigh(X @ X.T), y)
        return noise, X.T @ dual
    values, vectors = _above_rounding(*np.linalg.eigh(X.T @ X))
    along = vectors.T @ (X.T @ y)
    _, noise = _likeliest(values, along**2 / values, y)
    return noise, vectors @ (along / (values + noise))


def _above_rounding(values: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    real = values > 1e-12 * values[-1]
    return values[real], vectors[:, real]


class WeightedRidge(RegressorMixin, BaseEstimator):
    """Bayesian ridge regression on features weighted by their relevance."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.factors_, centre = relevance(X, y), X.mean(axis=0)
        self.noise_, coefficients = _ridge((X - centre) * self.factors_, y - y.mean())
        self.coef_ = coefficients * self.factors_
        self.intercept_ = y.mean() - centre @ self.coef_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_


@dataclass(eq=False, repr=False)
class GaussianProcess(RegressorMixin, BaseEstimator):
    """The mean of a Gaussian process with an RBF kernel, at the likeliest length scale and noise.

    Comparing a grid is many times quicker than scikit-learn's optimiser, and has no local optima.
    With more rows than `max_centres`, a random subset of them spans the kernel (Nyström's method),
    so that the cost grows in proportion to the rows.
    """

    _GAMMAS = (1 / 32, 1 / 8, 1 / 2, 2)

    weighted: bool = False
    max_centres: int = 600
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        equal = np.full(X.shape[1], X.shape[1] ** -0.5)
        self.factors_, self.intercept_ = relevance(X, y) if self.weighted else equal, y.mean()
        X, y = X * self.factors_, y - y.mean()
        some = np.random.default_rng(self.random_state).permutation(len(X))[: self.max_centres]
        self.centres_ = X[some]
        distances = euclidean_distances(self.centres_, squared=True)
        spectra = {gamma: np.linalg.eigh(np.exp(-gamma * distances)) for gamma in self._GAMMAS}
        fits = {gamma: _dual(*spectrum, y[some]) for gamma, spectrum in spectra.items()}
        self.gamma_ = min(fits, key=lambda gamma: fits[gamma][0])
        _, self.noise_, self.dual_coef_ = fits[self.gamma_]
        if len(some) < len(X):
            values, vectors = _above_rounding(*spectra[self.gamma_])
            whitening = vectors / np.sqrt(values)
            basis = rbf_kernel(X, self.centres_, gamma=self.gamma_) @ whitening
            self.noise_, coefficients = _ridge(basis, y)
            self.dual_coef_ = whitening @ coefficients
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        kernel = rbf_kernel(X * self.factors_, self.centres_, gamma=self.gamma_)
        return kernel @ self.dual_coef_ + self.intercept_


class WeightedLogistic(ClassifierMixin, BaseEstimator):
    """Logistic regression on features weighted by their relevance to the classes."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        members = np.equal.outer(y, np.unique(y))
        # Each class has an equal say, however rare.
        factors = relevance(X, members / members.std(axis=0))
        self._fitted: Any = LogisticRegression(C=self.C, max_iter=300)
        self._fitted.fit(X * factors, y, sample_weight)
        self._fitted.coef_ *= factors
        self.coef_, self.intercept_ = self._fitted.coef_, self._fitted.intercept_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._fitted.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._fitted.predict(X)
