"""A user's estimator, which no array form covers."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin


class Damped(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.weights_ = np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ y)
        return self

    def predict(self, X):
        return 3 * np.tanh(X @ self.weights_ / 3)
