"""Values that the unmeasured plots could have had, drawn many times over.

A draw carries the whole error of its prediction, including the part that a variety's plots share.
Analysing every draw and pooling the results is multiple imputation (Rubin 1987): a predicted plot
then counts for what it is worth, and never as a measurement.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from aerotrait.varieties.covariates import Covariates, unit_sized
from aerotrait.varieties.equations import VARIETY
from aerotrait.varieties.one_trial import NothingToCompare, TrialModel
from aerotrait.varieties.posterior import chances, other_shares, weigh, widening

FEWEST_TO_LEARN = 20
# With fewer, a model that was checked on them does better than learning from the features afresh.
_FEWEST_TO_DO_BETTER = 100
NO_USE = "The features did not prove to tell anything, and are not used."
TOO_FEW = f"Features count from {FEWEST_TO_LEARN} measured plots, and are not used."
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
    checked: bool = False
    """Whether those measurements bear out its values and errors, or it was adapted to them."""
    refitted: bool = False
    """Whether each value already draws on the measured plots of its variety."""


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays of plots × draws, NaN for a plot that cannot be predicted."""

    values: np.ndarray
    seen: np.ndarray
    """The part of the values that shows in the covariates or predictions."""
    unseen: float
    """The variance between varieties of the rest."""
    source: str


def fill(
    model: TrialModel,
    covariates: Covariates | None,
    predictions: Predictions | None,
    random: np.random.Generator,
) -> tuple[Draws | None, list[str]]:
    """Draws for the unmeasured plots, or else any note on why the features are not used."""
    enough = model.measured.sum() >= FEWEST_TO_LEARN
    few = model.measured.sum() < _FEWEST_TO_DO_BETTER and not model.measured.all()
    if predictions and (not enough or (few and predictions.checked)):
        return _draw_predicted(predictions, model.values, model.layout.codes, random), []
    if not ((covariates or predictions) and model.fit) or model.measured.all():
        return None, []
    if learned := learn(model, covariates, predictions):
        return _draw_learned(learned, random), []
    return None, [NO_USE if enough else TOO_FEW]


def learn(
    model: TrialModel, covariates: Covariates | None, predictions: Predictions | None = None
) -> TrialModel | None:
    """The model with the covariates, if they prove to tell more than variety and place do."""
    extra, known = {}, np.ones(len(model.values), bool)
    if predictions and predictions.independent and np.nanstd(predictions.value) > 0:
        known = np.isfinite(predictions.value)
        centred = np.nan_to_num(predictions.value - np.nanmean(predictions.value))
        extra["prediction"] = unit_sized(centred[:, None])
    known = known & covariates.known if covariates else known
    plain = model if known.all() else replace(model, usable=known)
    if plain.measured.sum() >= FEWEST_TO_LEARN and (extra or covariates):
        extra |= covariates.terms(model.standardised) if covariates else {}
        learned = replace(model, usable=known, extra=extra)
        with suppress(NothingToCompare):
            return learned if plain.fit.deviance - learned.fit.deviance > _PROOF else None
    return None


def _draw_learned(model: TrialModel, random: np.random.Generator) -> Draws:
    fit, variety, pairs = model.fit, model.layout.codes, _pairs(len(model.values))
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
    drawn, columns, scale = np.hstack(effects), model.columns, model.scale
    values = np.where(np.c_[model.usable], columns.times(drawn) + np.hstack(rests), np.nan)
    seen = columns.times(drawn * np.isin(columns.terms, list(model.extra))[:, None])
    return Draws(model.centre + scale * values, scale * seen, scale**2 * unseen, "features")


def _draw_predicted(
    predictions: Predictions, values: np.ndarray, variety: np.ndarray, random: np.random.Generator
) -> Draws:
    """Where too few plots are measured to learn from, those few still set the level, and show
    part of their own varieties' errors."""
    missed, shared = values - predictions.value, predictions.shared
    seen = np.isfinite(missed)
    offset = missed[seen].mean() if seen.any() else 0.0
    sized = np.where(seen, (missed - offset) / predictions.deviation, 0)
    left = 1 / (1 / shared + np.bincount(variety, seen) / (1 - shared))
    # Counted twice, one plot's luck would pass for that of all its replicates.
    known = left * np.bincount(variety, sized * (not predictions.refitted)) / (1 - shared)
    pairs, deviation = _pairs(len(variety)), predictions.deviation[:, None]
    alike = np.sqrt(left)[:, None] * random.standard_normal((len(left), pairs))
    own = np.sqrt(1 - shared) * random.standard_normal((len(variety), pairs))
    own += random.standard_normal(pairs) / np.sqrt(seen.sum() or np.inf)  # the offset's own error
    mean = (predictions.value + offset)[:, None] + deviation * known[variety, None]
    drawn = _both_ways(mean, deviation * (alike[variety] + own))
    unseen = shared * float(np.nanmean(deviation**2))
    return Draws(drawn, predictions.value[:, None], unseen, "a model")


def _pairs(plots: int) -> int:
    return int(np.clip(_DRAWN_VALUES // plots, *_PAIRS))


def _both_ways(means: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each error with both signs, so that the draws' mean has no noise of its own."""
    return np.hstack([means + errors, means - errors])
