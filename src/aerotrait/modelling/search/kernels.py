"""Ridge regression and Gaussian processes that set their own penalty by marginal likelihood.

With `weighted`, each feature counts in proportion to its squared correlation with the trait in
the training rows. Among thousands of features that mostly repeat each other, this lets the few
relevant ones be heard, without the instability of keeping some and dropping the rest.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, lapack
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression

# Noise variances to compare, relative to the signal's.
_NOISES = np.logspace(-4, 2, 31)
# Enough to factor a kernel whose centres coincide, and far below any noise.
_JITTER = 1e-9
_LAPACK_BLOCK = 32


def relevance(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A factor for each column that makes its variance its share of all squared correlations."""
    X, targets = X - X.mean(axis=0), (targets - targets.mean(axis=0)).reshape(len(X), -1)
    variance = np.where(np.ptp(X, axis=0) > 0, X.var(axis=0), np.inf)
    shares = ((targets.T @ X) ** 2).sum(axis=0) / variance
    shares = shares if shares.any() else np.ones(len(shares))
    return np.sqrt(shares / shares.sum() / variance)


def _path(matrix: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """vᵀ(M + noise I)⁻¹v and log det(M + noise I) at every noise ratio, from one decomposition.

    Reducing M to three diagonals takes a quarter as long as finding its eigenvectors. With v as a
    border, the same rotation turns v into the first axis, so that only one pivot bears on it.
    """
    bordered = np.zeros((len(vector) + 1,) * 2, order="F")
    bordered[1:, 0], bordered[1:, 1:] = vector, matrix.T
    room = _LAPACK_BLOCK * len(bordered)
    _, diagonal, beside, *_ = lapack.dsytrd(bordered, lower=True, lwork=room, overwrite_a=True)
    # The matrices of all ratios are factored as the blocks of one, each from its last row up.
    links = np.tile(np.append(beside[:0:-1], 0), len(_NOISES))[:-1]
    pivots = lapack.dpttrf((diagonal[:0:-1] + _NOISES[:, None]).ravel(), links)[0]
    pivots = pivots.reshape(len(_NOISES), -1)
    return beside[0] ** 2 / pivots[:, -1], np.log(pivots).sum(axis=1)


def _likeliest(misfit: np.ndarray, log_determinant: np.ndarray, n: int) -> tuple[float, float]:
    """Minus twice the log likelihood of the best noise ratio, and that ratio."""
    costs = n * np.log(np.maximum(misfit, 1e-300) / n) + log_determinant
    return float(costs.min()), float(_NOISES[costs.argmin()])


def _factor(matrix: np.ndarray, noise: float) -> np.ndarray:
    return cholesky(matrix + noise * np.eye(len(matrix)), lower=True, check_finite=False)


def _solved(matrix: np.ndarray, noise: float, vector: np.ndarray) -> np.ndarray:
    return cho_solve((_factor(matrix, noise), True), vector, check_finite=False)


def _ridge(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The noise ratio and coefficients, through the smaller of the two Gram matrices."""
    n, width = X.shape
    if width >= n:
        kernel = X @ X.T
        _, noise = _likeliest(*_path(kernel, y), n)
        return noise, X.T @ _solved(kernel, noise, y)
    gram, along = X.T @ X, X.T @ y
    explained, log_determinant = _path(gram, along)
    log_determinant += (n - width) * np.log(_NOISES)
    _, noise = _likeliest((y @ y - explained) / _NOISES, log_determinant, n)
    return noise, _solved(gram, noise, along)


def _squared_distances(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = X @ centres.T
    distances *= -2
    distances += np.einsum("ij,ij->i", X, X)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return distances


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
        distances = _squared_distances(self.centres_, self.centres_)
        paths = {gamma: _path(np.exp(-gamma * distances), y[some]) for gamma in self._GAMMAS}
        fits = {gamma: _likeliest(*path, len(some)) for gamma, path in paths.items()}
        self.gamma_ = min(fits, key=lambda gamma: fits[gamma][0])
        kernel, self.noise_ = np.exp(-self.gamma_ * distances), fits[self.gamma_][1]
        if len(some) == len(X):
            self.dual_coef_ = _solved(kernel, self.noise_, y[some])
            return self
        whitening = lapack.dtrtri(_factor(kernel, _JITTER), lower=True)[0]
        basis = blas.dtrmm(1, whitening, self._kernel(X).T, lower=True, overwrite_b=True).T
        self.noise_, coefficients = _ridge(basis, y)
        self.dual_coef_ = coefficients @ whitening
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(X * self.factors_) @ self.dual_coef_ + self.intercept_

    def _kernel(self, scaled: np.ndarray) -> np.ndarray:
        exponents = _squared_distances(scaled, self.centres_)
        exponents *= -self.gamma_
        return np.exp(exponents, out=exponents)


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
