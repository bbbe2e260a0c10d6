"""Whatever else is known of every plot, as random terms of the trial model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aerotrait.core.rules import is_few

_COMPONENTS = 100
_COLUMNS_AT_ONCE = 200
# In standard deviations. One wild reading would otherwise be a component of its own.
_WILD = 4


@dataclass(frozen=True, eq=False)
class Covariates:
    """Standardised columns for every plot. No measurement has a part in them."""

    scaled: np.ndarray
    known: np.ndarray
    """Which plots have most of the columns. The others' rows are zero."""

    @classmethod
    def of(cls, table: pd.DataFrame | None) -> "Covariates | None":
        """None if no column tells any plots apart."""
        if table is None:
            return None
        starts = range(0, table.shape[1], _COLUMNS_AT_ONCE)
        blocks = [_standardised(table.iloc[:, at : at + _COLUMNS_AT_ONCE]) for at in starts]
        values = np.hstack([np.zeros((len(table), 0), np.float32), *blocks])
        counts = np.isfinite(values).sum(axis=0)
        values = values[:, ~is_few(counts / counts.max(initial=1))]
        if not values.size:
            return None
        known = ~is_few(np.isfinite(values).mean(axis=1))
        values[~known] = 0
        return cls(np.nan_to_num(values, copy=False), known)

    @cached_property
    def components(self) -> tuple[np.ndarray, np.ndarray]:
        return _components(self.scaled)

    def terms(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Three views of the columns. REML gives each the weight that the measurements bear out.

        One favours what many columns share, one gives faint patterns more of a hearing, and one
        has only the columns whose correlation with the values is beyond chance among so many.
        """
        vectors, sizes = self.components
        views = {"shared": vectors * sizes, "faint": vectors * np.sqrt(sizes)}
        weights = self._relevance(values)
        if (chosen := weights > 0).any():
            vectors, sizes = _components(self.scaled[:, chosen] * np.sqrt(weights[chosen]))
            views["related"] = vectors * sizes
        return {f"{name} features": unit_sized(own) for name, own in views.items()}

    def _relevance(self, values: np.ndarray) -> np.ndarray:
        rows = np.isfinite(values) & self.known
        columns, centred = self.scaled[rows], values[rows] - values[rows].mean()
        spread = columns.var(axis=0) * centred.var() * rows.sum()
        evidence = (centred @ columns) ** 2 / spread.clip(1e-12)
        return np.asarray(evidence - 2 * np.log(20 * columns.shape[1]))


def _standardised(table: pd.DataFrame) -> np.ndarray:
    table = table.astype(float).replace([np.inf, -np.inf], np.nan)
    table = table.loc[:, (table.std() > 1e-9 * table.abs().mean()).to_numpy()]
    for _ in range(2):
        table = ((table - table.mean()) / table.std()).clip(-_WILD, _WILD)
    return np.asarray(table.to_numpy(np.float32))


def unit_sized(columns: np.ndarray) -> np.ndarray:
    """Scaled so that the term's variance is what it adds to a plot's."""
    return np.asarray(columns / np.sqrt(np.vdot(columns, columns) / len(columns)))


def _components(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.utils.extmath import randomized_svd  # it takes most of a second to import

    vectors, sizes, _ = randomized_svd(matrix, min(_COMPONENTS, *matrix.shape), random_state=0)
    real = sizes > 1e-5 * sizes[0]
    return vectors[:, real].astype(float), sizes[real].astype(float)
