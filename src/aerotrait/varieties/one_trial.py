"""The standard analysis of one trial, from its measurements alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from aerotrait.core.errors import AerotraitError
from aerotrait.varieties.design_matrix import FAMILY, Columns
from aerotrait.varieties.equations import ERROR, VARIETY, Equations
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.reml import Fit, fit_reml

FEWEST_DF = 3
_SOLID_DF = 15
_PROOF_OF_FAMILIES = 4.0  # in deviance


class NothingToCompare(AerotraitError):
    """A trait has too few values in a trial, or all are equal."""


@dataclass(frozen=True, eq=False)
class TrialModel:
    """value = replicates and treatments + variety + blocks, rows, columns + surface + error.

    Arrays over varieties follow `layout.names`. Only the fits are on the standardised scale.
    """

    layout: Layout
    values: np.ndarray
    """NaN for a plot without one."""
    usable: np.ndarray | bool = True
    """Which plots the model can speak of. The others' values only set the scale."""
    extra: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Further random terms, such as those of the covariates."""

    @cached_property
    def measured(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.values) & self.usable)

    @cached_property
    def centre(self) -> float:
        return float(self.values[np.isfinite(self.values)].mean())

    @cached_property
    def scale(self) -> float:
        return float(self.values[np.isfinite(self.values)].std())

    @property
    def standardised(self) -> np.ndarray:
        return (self.values - self.centre) / self.scale

    @cached_property
    def columns(self) -> Columns:
        """For every plot."""
        return Columns.of({**self.layout.terms(self.measured), **self.extra})

    @cached_property
    def equations(self) -> Equations:
        return self.equations_for(self.measured)

    def equations_for(self, plots: np.ndarray) -> Equations:
        """As if the plots under this mask were the measured ones."""
        return Equations(self.columns.rows(plots), self.layout.codes[plots], len(self.layout.names))

    def require_plots(self, fewest: int) -> None:
        if (count := self.measured.sum()) < fewest or self.equations.residual_df(False) < FEWEST_DF:
            raise NothingToCompare(f"{count} plots with a value are too few to analyse.")

    @cached_property
    def fit(self) -> Fit:
        """With the varieties random."""
        known = self.values[self.measured]
        if len(known) > 1 and np.ptp(known) <= 1e-12 * np.abs(known).max():
            raise NothingToCompare(f"Every value is {known[0]:g}, so there is nothing to compare.")
        self.require_plots(FEWEST_DF + 1)
        return fit_reml(self.equations, self.standardised[self.measured, None])

    def with_families(self) -> "TrialModel":
        """The same, with families if the checks show that each block's lines are related."""
        if self.layout.families is None:
            return self
        other = TrialModel(replace(self.layout, by_family=True), self.values)
        return other if self.fit.deviance - other.fit.deviance > _PROOF_OF_FAMILIES else self

    @property
    def separable(self) -> bool:
        """Whether enough varieties are measured twice to tell variety from error."""
        return self.error_df >= FEWEST_DF

    @property
    def rough(self) -> bool:
        """Whether only a few repeats speak for many varieties."""
        few = min(_SOLID_DF, np.count_nonzero(self.equations.counts) / 2)
        return bool(self.error_df < max(few, FEWEST_DF))

    @property
    def error_df(self) -> int:
        return self.equations.residual_df(True)

    @property
    def heritability(self) -> float:
        """Generalised: Oakey et al. 2006, Theor Appl Genet 113:809-819."""
        contrasts = self.equations.residual_df(False) - self.equations.residual_df(True)
        if not (self.separable and contrasts):
            return np.nan
        dimensions = self.fit.system.dimensions
        return max(dimensions[VARIETY] + dimensions.get(FAMILY, 0), 0) / contrasts

    @property
    def variances(self) -> dict[str, float]:
        unknown = {} if self.separable else {VARIETY: np.nan, ERROR: np.nan}
        return {term: own * self.scale**2 for term, own in self.fit.variances.items()} | unknown

    @property
    def trend(self) -> np.ndarray:
        """What each plot's place, replicate, block and treatment add to the average plot."""
        others = self.fit.effects.others * (self.columns.terms != FAMILY)[:, None]
        added = self.scale * self.columns.times(others)[:, 0]
        return np.asarray(added - added.mean())

    @property
    def fitted(self) -> np.ndarray:
        """What the trend and its variety make of each plot."""
        found = self.fit.effects
        own = self.columns.times(found.others) + found.varieties[self.layout.codes]
        return np.asarray(self.centre + self.scale * own[:, 0])

    @cached_property
    def blues(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Each variety's mean in the average plot, its standard error, and that of a difference.

        Where the replicates cannot carry a fit with varieties fixed, these are the varieties' means
        less the trend of the random fit, and have no standard errors.
        """
        fit, own, present = self.fit, self.equations, self.equations.counts > 0
        average, errors, difference = self.columns.mean(), np.full(len(present), np.nan), np.nan
        if self.separable and own.estimable[True].sum() == own.estimable[False].sum() - 1:
            fit = fit_reml(own, self.fit.values, varieties_fixed=True)
            errors = np.sqrt(fit.system.variety_variances(average).clip(0))
            difference = np.sqrt(2 * fit.system.contrast_variances(present)[present].mean())
        found = fit.effects
        means = found.varieties + own.members @ found.residuals / own.counts.clip(1)[:, None]
        means += own.families @ found.others
        means = self.centre + self.scale * (means + average @ found.others)[:, 0]
        means[~present] = errors[~present] = np.nan
        return means, self.scale * errors, float(self.scale * difference)
