"""The mixed-model equations of one trial, with the varieties absorbed.

The varieties' block is diagonal, so only a system as large as the other columns is factored, and
time and memory grow in proportion to the plots.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from aerotrait.varieties.design_matrix import FAMILY, FIXED, Columns, indicators

VARIETY, ERROR = "variety", "error"
Variances = Mapping[str, float]
"""One for `ERROR` and for each random term. Without one for `VARIETY`, varieties are fixed."""

_DEPENDENT = 1e-8
_HELD_AT_ZERO = 1e12


class Equations:
    """All that does not depend on the variances. `variety` numbers each plot's from 0."""

    def __init__(self, columns: Columns, variety: np.ndarray, varieties: int) -> None:
        self.columns, self.variety = columns, variety
        self.members = indicators(variety, varieties).T.tocsr()
        self.counts = np.bincount(variety, minlength=varieties)
        self.sums = columns.summed(self.members)
        self.gram = columns.gram()
        self.places = {str(t): columns.terms == t for t in dict.fromkeys(columns.terms)}
        self.fixed = self.places.pop(FIXED)
        # Varieties with equally many plots share a weight, so their products are formed once.
        sizes, often = np.unique(self.counts[self.counts > 0], return_counts=True)
        common = sizes[often > len(columns.terms) / 8]
        self._common = {size: self.sums.rows(self.counts == size).gram() for size in common}
        rare = (self.counts > 0) & ~np.isin(self.counts, common)
        self._rare = self.sums.rows(rare), self.counts[rare]

    @cached_property
    def families(self) -> sparse.csr_array:
        """Varieties × columns, with a 1 for each variety's family if the model has those."""
        dense = sparse.csr_array(self.sums.dense.shape)
        sums = sparse.hstack([dense, self.sums.scattered], format="csr")
        return sparse.csr_array((sums > 0) * (self.columns.terms == FAMILY), dtype=float)

    def between(self, shrinkage: float, power: int = 1) -> np.ndarray:
        """The products of the varieties' sums, each over (its plots + shrinkage) ** power."""
        sums, counts = self._rare
        total = sums.gram(1 / (counts + shrinkage) ** power)
        for size, products in self._common.items():
            total += products / (size + shrinkage) ** power
        return total

    @cached_property
    def estimable(self) -> dict[bool, np.ndarray]:
        """The fixed columns that follow from no earlier ones, by whether varieties are fixed."""
        at = np.flatnonzero(self.fixed)
        sums = self.sums.dense[:, at] / np.sqrt(self.counts.clip(1))[:, None]
        gram, found = self.gram[np.ix_(at, at)], {}
        for varieties_fixed, left in ((False, gram.copy()), (True, gram - sums.T @ sums)):
            found[varieties_fixed] = kept = np.zeros_like(self.fixed)
            for own in range(len(at)):
                if left[own, own] > _DEPENDENT * gram[own, own]:
                    kept[at[own]] = True
                    left -= np.outer(left[own], left[own]) / left[own, own]
        return found

    def residual_df(self, varieties_fixed: bool) -> int:
        used = self.estimable[varieties_fixed].sum() + varieties_fixed * (self.counts > 0).sum()
        return int(len(self.variety) - used)


@dataclass(frozen=True, eq=False)
class Effects:
    """Each array has a column for each column of values."""

    varieties: np.ndarray
    others: np.ndarray
    residuals: np.ndarray


class System:
    """The equations at given variances, factored."""

    def __init__(self, equations: Equations, variances: Variances) -> None:
        self.equations, self.variances, self.error = equations, variances, variances[ERROR]
        self.varieties_fixed = VARIETY not in variances
        self.shrinkage = 0.0 if self.varieties_fixed else self.error / variances[VARIETY]
        weights = equations.counts + self.shrinkage
        self.shares = np.divide(1, weights, np.zeros(len(weights)), where=weights > 0)
        ridge = np.where(equations.estimable[self.varieties_fixed], 0.0, _HELD_AT_ZERO)
        for term, place in equations.places.items():
            ridge[place] = self.error / variances[term]
        matrix = equations.gram - equations.between(self.shrinkage)
        matrix[np.diag_indices_from(matrix)] += ridge
        self._root = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        self._ridge = ridge

    def solve(self, values: np.ndarray) -> Effects:
        """The BLUPs and BLUEs for each column of values."""
        own = self.equations
        means = self.shares[:, None] * (own.members @ values)
        right = own.columns.against(values - means[own.variety])
        others = linalg.cho_solve((self._root, True), right, check_finite=False)
        trend = own.columns.times(others)
        varieties = means - self.shares[:, None] * (own.members @ trend)
        return Effects(varieties, others, values - trend - varieties[own.variety])

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the errors of the effects other than the varieties'."""
        lower = linalg.lapack.dpotri(self._root, lower=1)[0]
        return np.asarray(self.error * (lower + np.tril(lower, -1).T))

    @cached_property
    def log_determinant(self) -> float:
        """The part of the REML deviance that does not depend on the values, but for a constant."""
        own, random = self.equations, ~self.equations.fixed
        total = 2 * np.log(self._root.diagonal()).sum() - np.log(self._ridge[random]).sum()
        if not self.varieties_fixed:
            total += np.log1p(own.counts / self.shrinkage).sum()
        return float(total + own.residual_df(self.varieties_fixed) * np.log(self.error))

    @cached_property
    def dimensions(self) -> dict[str, float]:
        """The effective dimension of each random term, and what is left for the error."""
        own, unknown = self.equations, self.covariance.diagonal()
        found = {
            term: float(place.sum() - unknown[place].sum() / self.variances[term])
            for term, place in own.places.items()
        }
        if not self.varieties_fixed:
            lost = np.vdot(self.covariance, own.between(self.shrinkage, 2))
            found[VARIETY] = float(own.counts @ self.shares - lost / self.variances[VARIETY])
        return found | {ERROR: own.residual_df(self.varieties_fixed) - sum(found.values())}

    def variety_variances(self, offset: np.ndarray) -> np.ndarray:
        """The error variance of each variety's merit, plus `offset` times the other effects."""
        pull = self.covariance @ offset
        return np.asarray(self._merit_variances + (offset @ pull - 2 * self._loadings.times(pull)))

    def contrast_variances(self, among: np.ndarray) -> np.ndarray:
        """Error variances of the varieties `among`, two of which add up to their difference's.

        They leave out the error of the general level, which all varieties share.
        """
        count, weights = among.sum(), among / among.sum()
        centred = self.variety_variances(self._loadings.against(weights))
        centred += self.error * (weights @ self.shares - 2 * self.shares) / count
        return np.asarray(centred * count / max(count - 1, 1))

    @property
    def _loadings(self) -> Columns:
        """How much of each other effect's error is taken from each variety's merit."""
        sums, shares = self.equations.sums, self.shares[:, None]
        families = self.equations.families[:, sums.dense.shape[1] :]
        scattered = (sums.scattered * shares - families).tocsr()
        return Columns(shares * sums.dense, scattered, sums.terms)

    @cached_property
    def _merit_variances(self) -> np.ndarray:
        return np.asarray(self.error * self.shares + self._loadings.quadratic(self.covariance))

    def errors(self, random: np.random.Generator, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the errors of the varieties' effects and of the others."""
        own, deviation = self.equations, np.sqrt(self.error)
        noise = deviation * random.standard_normal((len(self._root), draws))
        others = linalg.solve_triangular(self._root, noise, trans=1, lower=True, check_finite=False)
        alone = deviation * random.standard_normal((len(own.counts), draws))
        shares = self.shares[:, None]
        return np.sqrt(shares) * alone - shares * own.sums.times(others), others

    def fitted_variances(self, columns: Columns, variety: np.ndarray) -> np.ndarray:
        """The error variance of the fitted value of each of some plots."""
        sums, shares = self.equations.sums.rows(variety), self.shares[variety, None]
        scattered = (columns.scattered - sums.scattered * shares).tocsr()
        centred = Columns(columns.dense - shares * sums.dense, scattered, columns.terms)
        return np.asarray(self.error * shares[:, 0] + centred.quadratic(self.covariance))
