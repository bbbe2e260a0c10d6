"""Values that the unmeasured plots could have had, drawn many times over.

A draw carries the whole error of its prediction, including the part that a variety's plots share.
Analysing every draw and pooling the results is multiple imputation (Rubin 1987): a predicted plot
then counts for what it is worth, and never as a measurement.
"""

from dataclasses import dataclass

import numpy as np

from aerotrait.varieties.covariates import Covariates, unit_sized
from aerotrait.varieties.design_matrix import Columns
from aerotrait.varieties.equations import VARIETY, Equations
from aerotrait.varieties.one_trial import TrialModel
from aerotrait.varieties.posterior import chances, other_shares, weigh, widening
from aerotrait.varieties.reml import Fit, fit_reml

FEWEST_TO_LEARN = 20
# The fall in deviance that features have to bring. Pure noise reaches it about once in fifty.
_PROOF = 6.0
_DRAWN_VALUES = 1_000_000
_PAIRS = (50, 200)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Another model's values for every plot, NaN where it has none."""

    value: np.ndarray
    deviation: np.ndarray
    """The standard deviation of each one's error, on a variety that the model never saw."""
    shared: float
    """The share of the error's variance that all plots of a variety have alike."""
    independent: bool
    """Whether the model was made without this trial's measurements."""


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays of plots × draws, NaN for a plot that cannot be predicted."""

    values: np.ndarray
    seen: np.ndarray
    """The part of the values that shows in the covariates or predictions."""
    unseen: float
    """The variance between varieties of the rest."""

    def rescaled(self, centre: float, scale: float) -> "Draws":
        return Draws(centre + scale * self.values, scale * self.seen, scale**2 * self.unseen)


@dataclass(frozen=True, eq=False)
class Learned:
    """The trial model with the covariates in it, fitted to the `used` plots."""

    columns: Columns
    fit: Fit
    used: np.ndarray
    predictable: np.ndarray
    extra: np.ndarray
    """Which columns are the covariates'."""


def learn(
    model: TrialModel, covariates: Covariates | None, predictions: Predictions | None = None
) -> Learned | None:
    """None unless the measured plots show that the covariates tell more than variety and place."""
    layout, values = model.layout, model.standardised
    extra, known = {}, np.ones(len(values), bool)
    if predictions and predictions.independent and np.nanstd(predictions.value) > 0:
        known = np.isfinite(predictions.value)
        centred = np.nan_to_num(predictions.value - np.nanmean(predictions.value))
        extra["prediction"] = unit_sized(centred[:, None])
    known = known & covariates.known if covariates else known
    used = known & np.isfinite(values)
    if used.sum() < FEWEST_TO_LEARN or not (extra or covariates) or not values[used].std():
        return None
    extra |= covariates.terms(values) if covariates else {}
    terms, fits = layout.terms(used), []
    for columns in (Columns.of(terms), Columns.of(terms | extra)):
        equations = Equations(columns.rows(used), layout.codes[used], len(layout.names))
        fits.append(fit_reml(equations, values[used, None]))
    if fits[0].deviance - fits[1].deviance > _PROOF:
        return Learned(columns, fits[1], used, known, np.isin(columns.terms, list(extra)))
    return None


def draw_learned(learned: Learned, variety: np.ndarray, random: np.random.Generator) -> Draws:
    fit, pairs = learned.fit, _pairs(len(variety))
    systems = list(other_shares(fit, fit.system.equations.counts))
    weighed = [weigh(system, fit.values) for system in systems]
    reached = chances(np.array([likelihood[0] for _, _, likelihood in weighed])).cumsum()
    counts = np.diff(np.round(pairs * reached), prepend=0).astype(int)
    effects, rests, unseen = [], [], 0.0
    for system, (found, factor, _), count in zip(systems, weighed, counts, strict=True):
        wider = factor * widening(system.equations)
        varieties, others = (np.sqrt(wider) * own for own in system.errors(random, count))
        own = np.sqrt(wider * system.error) * random.standard_normal((len(variety), count))
        effects.append(_both_ways(found.others, others))
        rests.append(_both_ways(found.varieties[variety], varieties[variety] + own))
        unseen += factor[0] * system.variances[VARIETY] * count / pairs
    drawn, blank = np.hstack(effects), np.where(learned.predictable, 0, np.nan)[:, None]
    values = learned.columns.times(drawn) + np.hstack(rests)
    return Draws(values + blank, learned.columns.times(drawn * learned.extra[:, None]), unseen)


def draw_predicted(
    predictions: Predictions, values: np.ndarray, variety: np.ndarray, random: np.random.Generator
) -> Draws:
    """Where too few plots are measured to learn from, those few still set the level, and show
    part of their own varieties' errors."""
    missed, shared = values - predictions.value, predictions.shared
    seen = np.isfinite(missed)
    offset = missed[seen].mean() if seen.any() else 0.0
    sized = np.where(seen, (missed - offset) / predictions.deviation, 0)
    left = 1 / (1 / shared + np.bincount(variety, seen) / (1 - shared))
    known = left * np.bincount(variety, sized) / (1 - shared)
    pairs, deviation = _pairs(len(variety)), predictions.deviation[:, None]
    alike = np.sqrt(left)[:, None] * random.standard_normal((len(left), pairs))
    own = np.sqrt(1 - shared) * random.standard_normal((len(variety), pairs))
    own += random.standard_normal(pairs) / np.sqrt(seen.sum() or np.inf)  # the offset's own error
    mean = (predictions.value + offset)[:, None] + deviation * known[variety, None]
    drawn = _both_ways(mean, deviation * (alike[variety] + own))
    return Draws(drawn, predictions.value[:, None], shared * float(np.nanmean(deviation**2)))


def _pairs(plots: int) -> int:
    return int(np.clip(_DRAWN_VALUES // plots, *_PAIRS))


def _both_ways(means: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each error with both signs, so that the draws' mean has no noise of its own."""
    return np.hstack([means + errors, means - errors])
