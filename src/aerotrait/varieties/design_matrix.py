"""The design matrix of a mixed model, without its varieties."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

FIXED = "fixed"
FAMILY = "family"
"""The one term that is part of the varieties' own merit."""
Terms = Mapping[str, np.ndarray | sparse.csr_array]
"""Each term's columns. All but `FIXED` are random, with one variance each."""


@dataclass(frozen=True, eq=False)
class Columns:
    """Dense columns and then sparse ones, as one matrix. `terms` names each column's term."""

    dense: np.ndarray
    scattered: sparse.csr_array
    terms: np.ndarray

    @classmethod
    def of(cls, terms: Terms) -> "Columns":
        dense = {name: own for name, own in terms.items() if isinstance(own, np.ndarray)}
        others = {name: own for name, own in terms.items() if name not in dense}
        ordered = dense | others
        empty = sparse.csr_array((len(dense[FIXED]), 0))
        return cls(
            np.hstack(list(dense.values())),
            sparse.hstack([empty, *others.values()], format="csr"),
            np.repeat(list(ordered), [own.shape[1] for own in ordered.values()]),
        )

    def __len__(self) -> int:
        return len(self.dense)

    def rows(self, chosen: np.ndarray) -> "Columns":
        if chosen.dtype == bool and chosen.all():
            return self
        return Columns(self.dense[chosen], self.scattered[chosen], self.terms)

    def summed(self, groups: sparse.csr_array) -> "Columns":
        """A row for each group. `groups` has a column for each row here."""
        return Columns(groups @ self.dense, groups @ self.scattered, self.terms)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        width = self.dense.shape[1]
        return np.asarray(self.dense @ coefficients[:width] + self.scattered @ coefficients[width:])

    def against(self, values: np.ndarray) -> np.ndarray:
        """The transpose, times the values."""
        return np.concatenate([self.dense.T @ values, self.scattered.T @ values])

    def mean(self) -> np.ndarray:
        """The average plot. A family's effect goes with its varieties, and not with the plot."""
        return np.asarray(self.against(np.full(len(self), 1 / len(self))) * (self.terms != FAMILY))

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The transpose times the matrix itself, with a weight on each row."""
        dense, scattered = self.dense, self.scattered
        if weights is not None:
            roots = np.sqrt(weights)[:, None]
            dense, scattered = dense * roots, sparse.csr_array(scattered * roots)
        mixed = scattered.T @ dense
        return np.block([[dense.T @ dense, mixed.T], [mixed, (scattered.T @ scattered).toarray()]])

    def quadratic(self, matrix: np.ndarray, chunk: int = 2000) -> np.ndarray:
        """row @ matrix @ row, for each row."""
        width, parts = self.dense.shape[1], [np.zeros(0)]
        for start in range(0, len(self), chunk):
            own = self.rows(np.arange(start, min(start + chunk, len(self))))
            product = own.times(matrix)
            sums = np.einsum("ij,ij->i", own.dense, product[:, :width])
            parts.append(sums + (own.scattered * product[:, width:]).sum(axis=1))
        return np.concatenate(parts)


def indicators(codes: np.ndarray, levels: int | None = None) -> sparse.csr_array:
    """A column for each level. A negative code is in none.

    >>> indicators(np.array([1, -1, 0])).toarray().tolist()
    [[0.0, 1.0], [0.0, 0.0], [1.0, 0.0]]
    """
    rows = np.flatnonzero(codes >= 0)
    shape = len(codes), codes.max(initial=-1) + 1 if levels is None else levels
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=shape)
