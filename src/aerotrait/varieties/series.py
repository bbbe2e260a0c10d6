"""The model of a series of trials: trial + cohort + variety + variety × trial + known error."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from aerotrait.varieties.design_matrix import indicators
from aerotrait.varieties.posterior import chances, on_edge

# With fewer degrees of freedom for the interaction, the likeliest split is too uncertain to go by.
_FEWEST_REPEATS = 20
# Each trial comes with a variance of about 1. Far less is chance, and would leave no intervals.
_LEAST_TOTAL = 0.5
_SHARES = (np.arange(50) + 0.5) / 50


class Solution(NamedTuple):
    deviance: float
    levels: np.ndarray
    effects: np.ndarray
    """Each variety's, with its cohort's."""
    alone: np.ndarray
    """The error variance of a variety's own part."""
    covariance: np.ndarray
    """Of the errors of the trials' and cohorts' effects."""
    loadings: sparse.csr_array
    """How much of each of those errors is taken from each variety's effect."""

    def whole(self) -> np.ndarray:
        """The error variance of each variety's value in the average trial."""
        average = (np.arange(len(self.covariance)) < len(self.levels)) / len(self.levels)
        pull = self.covariance @ average
        own = (self.loadings * (self.loadings @ self.covariance)).sum(axis=1)
        return np.asarray(self.alone + own - 2 * self.loadings @ pull + average @ pull)


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays have an item for each variety in each trial, but `cohort` one for each variety.

    A cohort is the varieties that entered together, such as a year's new lines. Without its
    effect, many lines would outvote the few checks that tell how two cohorts differ.

    A model can misjudge a variety in every trial alike, so the part of the error that comes
    `through` features may be shared between trials. The share is estimated, as `alike`.
    """

    variety: np.ndarray
    trial: np.ndarray
    cohort: np.ndarray
    value: np.ndarray
    error: np.ndarray
    through: np.ndarray
    genetic: float = 0.5
    interaction: float = 0.5
    alike: float = 0.5
    between_cohorts: float = 0.5

    def likeliest(self) -> "Series":
        from scipy.optimize import minimize

        def at(found: np.ndarray) -> Series:
            names = ("genetic", "interaction", "alike", "between_cohorts")
            return replace(self, **dict(zip(names, found, strict=True)))

        bounds = [(1e-4, None), (1e-4, None), (0, 0.99), (1e-4, None)]
        return at(minimize(lambda own: at(own).solved.deviance, [0.5] * 4, bounds=bounds).x)

    @cached_property
    def weights(self) -> np.ndarray:
        return 1 / (self.interaction + self.error - self.alike * self.through + 1e-9)

    @cached_property
    def solved(self) -> Solution:
        """Each variety's two random parts are absorbed, which leaves the trials and cohorts."""
        weights, trials = self.weights, self.trial.max() + 1
        members, cohorts = indicators(self.variety).T.tocsr(), indicators(self.cohort)
        parts = [
            indicators(self.trial),
            cohorts[self.variety],
            sparse.csr_array(self.value[:, None]),
        ]
        design = sparse.hstack(parts, format="csr")  # its last column is the values
        loads = np.sqrt([np.full(len(weights), self.genetic), self.alike * self.through]).T
        products = (loads[:, :, None] * loads[:, None, :]).reshape(-1, 4) * weights[:, None]
        inner = (members @ products).reshape(-1, 2, 2) + np.eye(2)
        # A variety is in few of many trials, so its sums stay sparse.
        sums = [members @ _scaled(design, weights * own) for own in loads.T]
        inverse = np.linalg.inv(inner)
        pulled = [sum(map(_scaled, sums, inverse[:, part].T)) for part in range(2)]
        gram = (design.T @ _scaled(design, weights)).toarray()
        gram -= sum((a.T @ b).toarray() for a, b in zip(sums, pulled, strict=True))
        ridge = np.r_[np.zeros(trials), np.full(cohorts.shape[1], 1 / self.between_cohorts)]
        covariance = np.linalg.inv(gram[:-1, :-1] + np.diag(ridge))
        found = covariance @ gram[-1, :-1]
        deviance = (
            gram[-1, -1] - found @ gram[-1, :-1] - np.log(np.r_[weights, ridge[trials:]]).sum()
        )
        deviance += np.linalg.slogdet(inner)[1].sum() - np.linalg.slogdet(covariance)[1]
        own, alone = np.sqrt(self.genetic) * pulled[0], self.genetic * inverse[:, 0, 0]
        effects = own @ np.r_[-found, 1] + cohorts @ found[trials:]
        apart = own[:, :-1] - sparse.hstack([sparse.csr_array((len(alone), trials)), cohorts])
        return Solution(deviance, found[:trials], effects, alone, covariance, apart)

    def posterior(self) -> tuple[pd.DataFrame, float]:
        """Each variety's `effect` above the mean of all trials, with its `variance` and its part
        `alone`; and the varieties' variance.

        As within a trial, other splits of the variance are weighed in by their likelihood.
        """
        total = max(self.genetic + self.interaction, _LEAST_TOTAL)
        others = (replace(self, genetic=s * total, interaction=(1 - s) * total) for s in _SHARES)
        solutions = ((*own.solved[:4], own.solved.whole()) for own in others)
        deviances, levels, effects, alone, whole = map(np.array, zip(*solutions, strict=True))
        weights, effects = chances(-deviances / 2), effects + levels.mean(axis=1, keepdims=True)
        effect, unknown, genetic = weights @ effects, weights @ alone, total * weights @ _SHARES
        repeats = len(self.variety) - self.variety.max() - self.trial.max() - 1
        settled = repeats >= _FEWEST_REPEATS and total > _LEAST_TOTAL
        if settled and not on_edge(self.genetic / total):
            best = self.solved
            effect, unknown, genetic = best.effects + best.levels.mean(), best.alone, self.genetic
        variance = weights @ (whole + (effects - effect) ** 2)
        table = pd.DataFrame({"effect": effect, "variance": variance, "alone": unknown})
        return table, float(genetic)

    def scatter(self) -> pd.Series:
        """The weighted standard deviation of a variety's distance from each trial's level."""
        apart = self.value - self.solved.levels[self.trial]
        totals, counts = np.bincount(self.variety, self.weights), np.bincount(self.variety)
        mean = np.bincount(self.variety, self.weights * apart) / totals
        squares = np.bincount(self.variety, self.weights * (apart - mean[self.variety]) ** 2)
        return np.sqrt(squares / pd.Series(counts - 1).where(counts > 1) / self.weights.mean())


def _scaled(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    data = matrix.data * np.repeat(rows, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
