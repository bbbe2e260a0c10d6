"""Fitted estimators as plain arrays, which load quickly and outlive library versions.

A predictor maps prepared features to rows × outputs: one output for a quantity, and a
probability per class otherwise. Trees are in `trees`, since they need Numba.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.formats import OUR_PACKAGE, current_skops

_ALL = slice(None)
_CELLS_AT_ONCE = 1 << 22
_CACHED = 1 << 16
_FACTORIALS = np.cumprod([1.0, *range(1, 31)])
# How far out the series of exp is exact to rounding with 2, 3, ... 30 of its terms.
_REACHES = (1e-15 * _FACTORIALS[2:]) ** (1 / np.arange(2, 31))
_TRUSTED_PACKAGES = ("sklearn", "numpy", "scipy", "xgboost", "lightgbm", "collections")


def linked(scores: np.ndarray, link: str) -> np.ndarray:
    """Scores as outputs: unchanged, or as probabilities by `softmax` or, from one, `logistic`."""
    if link == "identity":
        return scores
    if link == "logistic":
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def outputs_of(estimator: Any, X: np.ndarray, n_classes: int, **options: Any) -> np.ndarray:
    """What an estimator predicts, as rows × outputs. `n_classes` is 0 for a quantity."""
    if n_classes and hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X, **options), dtype=np.float64)
    predicted = np.asarray(estimator.predict(X, **options), dtype=np.float64).reshape(len(X), 1)
    return (predicted == np.arange(n_classes)).astype(np.float64) if n_classes else predicted


class Predictor:
    """What prediction and explanation need. Subclasses have quicker ways to the last two."""

    stored_as: ClassVar[str]
    """Its role in an archive."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def shuffled(self, X: np.ndarray, blocks: list[np.ndarray], orders: np.ndarray) -> np.ndarray:
        """Outputs with each block of columns in turn put in each order of the rows.

        The result is blocks × orders × rows × outputs. No column is in two blocks.
        """
        results, stack = [], np.tile(X, (len(orders), 1))
        for block in blocks:
            stack[:, block] = X[:, block][orders.ravel()]
            results.append(self.predict(stack).reshape(*orders.shape, -1))
            stack[:, block] = np.tile(X[:, block], (len(orders), 1))
        return np.array(results)

    def along(self, row: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Outputs as the features go, in this order, from their mean (0) to the row's values."""
        return self.predict(np.where(np.argsort(order) < np.arange(len(row) + 1)[:, None], row, 0))


@dataclass(frozen=True, eq=False)
class Network(Predictor):
    """Linear models, kernel machines, nearest neighbours and perceptrons, in one form.

    The first layer is `X @ weights + bias + X² @ curvature`, which covers squared distances.
    Unless the `activation` is `identity`, it is applied, and a second layer follows.
    """

    stored_as = "network"

    weights: np.ndarray
    bias: np.ndarray
    link: str = "identity"
    curvature: np.ndarray | None = None
    activation: str = "identity"
    order: int = 0
    """The degree for `power`, and the number of neighbours for `nearest`."""
    output_weights: np.ndarray | None = None
    output_bias: np.ndarray | None = None

    @property
    def is_rbf(self) -> bool:
        """Whether it is a weighted sum of Gaussian bells, one around each centre."""
        return (self.activation, self.link) == ("exp", "identity")

    def predict(self, X: np.ndarray) -> np.ndarray:
        parts = np.array_split(X, 1 + len(X) * len(self.bias) // _CELLS_AT_ONCE)
        return np.concatenate([self._finish(self._share(part) + self.bias) for part in parts])

    def shuffled(self, X: np.ndarray, blocks: list[np.ndarray], orders: np.ndarray) -> np.ndarray:
        first = self._share(X) + self.bias
        weights = self.output_weights if self.is_rbf else None
        terms = None if weights is None else np.exp(first) * np.ravel(weights)
        parts = np.array_split(orders, min(len(orders), 1 + len(orders) * first.size // _CACHED))
        results = []
        for block in blocks:
            if terms is not None and (count := self._powers_needed(X, block)):
                results.append(self._by_series(terms, X[:, block[0]], block[0], orders, count))
            else:
                share = self._share(X, block)
                rest = first - share
                results.append(np.concatenate([self._finish(rest + share[part]) for part in parts]))
        return np.array(results)

    def _powers_needed(self, X: np.ndarray, block: np.ndarray) -> int:
        """How many powers make `_by_series` exact to rounding, or 0 if it does not apply."""
        if len(block) > 1:
            return 0
        reach = np.ptp(X[:, block[0]]) * np.abs(self.weights[block[0]]).max()
        return 0 if reach > _REACHES[-1] else 2 + int(np.searchsorted(_REACHES, reach))

    def _by_series(
        self, terms: np.ndarray, values: np.ndarray, column: int, orders: np.ndarray, count: int
    ) -> np.ndarray:
        """A kernel machine's outputs with one column shuffled, from its rows × centres `terms`.

        A step in that column multiplies each term by exp(weight × step). As a power series, the
        sum over the centres is taken once for all orders, and needs no exponential.
        """
        weights = self.weights[column].astype(np.float64)
        powers = np.vander(weights, count, increasing=True) / _FACTORIALS[:count]
        shuffled = values[orders]
        total = np.polynomial.polynomial.polyval(shuffled - values, powers.T @ terms.T, False)
        if self.curvature is not None:
            total *= np.exp(self.curvature[column, 0] * (shuffled**2 - values**2))
        return total[:, :, None] + self.output_bias

    def along(self, row: np.ndarray, order: np.ndarray) -> np.ndarray:
        values = row[order, None]
        steps = np.vstack([self.bias, values * self.weights[order]])
        if self.curvature is not None:
            steps[1:] += values**2 * self.curvature[order]
        return self._finish(np.cumsum(steps, axis=0, out=steps))

    def _share(self, X: np.ndarray, columns: np.ndarray | slice = _ALL) -> np.ndarray:
        """What these columns add to the first layer."""
        X = X[:, columns]
        share = X @ self.weights[columns]
        return share if self.curvature is None else share + X**2 @ self.curvature[columns]

    def _finish(self, layer: np.ndarray) -> np.ndarray:
        if self.activation != "identity":
            layer = self._activated(layer) @ self.output_weights + self.output_bias
        return linked(layer, self.link)

    def _activated(self, layer: np.ndarray) -> np.ndarray:
        if self.activation == "nearest":
            nearest = np.argpartition(layer, self.order - 1, axis=-1)[..., : self.order]
            layer[:] = 0
            np.put_along_axis(layer, nearest, 1 / self.order, axis=-1)
            return layer
        if self.activation == "power":
            return layer**self.order
        return np.exp(layer, out=layer) if self.activation == "exp" else np.maximum(layer, 0)


@dataclass(frozen=True, eq=False)
class Wrapped(Predictor):
    """Any other estimator, stored by skops. Loading it imports the `package` it comes from."""

    stored_as = "skops"

    stored: np.ndarray
    package: str
    n_classes: int

    @classmethod
    def of(cls, estimator: Any, n_classes: int) -> "Wrapped":
        import skops.io

        stored = np.frombuffer(skops.io.dumps(estimator), dtype=np.uint8)
        return cls(stored, type(estimator).__module__.partition(".")[0], n_classes)

    @cached_property
    def _estimator(self) -> Any:
        import skops.io

        data, packages = self.stored.tobytes(), {*_TRUSTED_PACKAGES, self.package}
        if self.package == "aerotrait":
            data, packages = current_skops(data), {*packages, OUR_PACKAGE}
        types = skops.io.get_untrusted_types(data=data)
        if foreign := [name for name in types if name.partition(".")[0] not in packages]:
            raise AerotraitError(
                f"The estimator holds {listing(foreign)}, from outside {self.package} and "
                "scikit-learn, and cannot be stored safely. Choose another algorithm."
            )
        return skops.io.loads(data, trusted=types)

    def predict(self, X: np.ndarray) -> np.ndarray:
        # A copy, since some estimators write into their input and the next member needs it.
        return outputs_of(self._estimator, X.copy(), self.n_classes)
