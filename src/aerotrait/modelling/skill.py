"""How far a held-out score can be believed: bootstrap intervals, skill and paired tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from aerotrait.core.rules import is_most
from aerotrait.modelling.prediction_scores import class_scores, ratio
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.strata import explaining_tags
from aerotrait.settings.schema.search import Validation

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100
# Fewer fields than this give too few distinct resamples for an interval.
_FEWEST_FIELDS = 5
_OCCASIONS = ("trial", "site", "year", "stage", "flight", "date")


@dataclass(frozen=True, eq=False)
class Design:
    """How the tested samples hang together, with a number from 0 for each in both arrays.

    `units` are independent of each other: plots, or the fields that validation held out whole.
    `strata` are the trials, dates and other groups within which skill is judged.
    """

    unit: str
    units: np.ndarray
    stratum_tags: list[str]
    strata: np.ndarray
    group_tags: Sequence[str] = ()
    """Those of the `stratum_tags` that are there because they explain the trait."""

    @classmethod
    def of(
        cls,
        tested: Samples,
        validation: Validation,
        treatments: Sequence[str] = (),
        measured: Samples | None = None,
    ) -> "Design":
        """`measured` has all the samples, of which a hold-out tests too few to show the groups."""
        tag = validation.group or validation.leave_out
        unit, units, occasions = "plot", tested.plots, list(_OCCASIONS)
        if tag and tested.count(["trial", "plot_id", tag]) > tested.n_plots:
            occasions.append(tag)  # Like stage, it divides the visits to a plot.
        elif tag and tested.count([tag]) >= _FEWEST_FIELDS:
            unit, units = tag, tested.codes([tag])
        named = [n for n in dict.fromkeys(occasions) if n in tested.info and n not in treatments]
        varying = [name for name in named if tested.count([name]) > 1]
        # Where most samples are alone on their date, there is nothing to compare within one.
        while varying and is_most(tested.count(varying) / len(tested)):
            varying.pop()
        seen = [name for name in treatments if name in tested.info]
        measured = measured or tested
        groups = explaining_tags(measured, varying, seen, len(tested) / len(measured))
        return cls(unit, units, varying + groups, tested.codes(varying + groups), groups)


def bootstrap(y: np.ndarray, outputs: np.ndarray, design: Design, seed: int) -> dict[str, Any]:
    """95% intervals of the main metrics, as `<metric>_lower` and `_upper`, and the skill.

    `skill` is R² or kappa within the strata, so that knowing the site or the date earns nothing.
    A model `has_skill` when the one-sided 95% lower bound of that, `skill_lower`, is above zero.
    """
    classify = outputs.shape[1] > 1
    terms, summary = (_class_terms, _class_summary) if classify else (_terms, _summary)
    sums = _sums_by_unit(terms(y, outputs), design)
    n_units, n_strata = sums.shape[0], design.strata.max() + 1

    def measure(weights: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(summary((weights @ sums).reshape(len(weights), n_strata, -1)))

    rng, shares = np.random.default_rng(seed), np.full(n_units, 1 / n_units)
    draws = pd.concat(
        measure(rng.multinomial(n_units, shares, _RESAMPLES_AT_ONCE))
        for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)
    )
    # A resample with nothing to tell apart shows no skill.
    lower = float(draws.pop("skill").fillna(0).quantile(0.05))
    sides = {"lower": draws.quantile(0.025), "upper": draws.quantile(0.975)}
    found = {f"{name}_{side}": float(own[name]) for name in draws for side, own in sides.items()}
    skill = float(measure(np.ones((1, n_units)))["skill"].iloc[0])
    return found | {"skill": skill, "skill_lower": lower, "has_skill": lower > 0}


def _sums_by_unit(terms: np.ndarray, design: Design) -> Any:
    """Units × (strata × terms): a resample's sums are then one product with its weights."""
    width = terms.shape[1]
    columns = design.strata[:, None] * width + np.arange(width)
    return sparse.csr_array((terms.ravel(), (design.units.repeat(width), columns.ravel())))


def _terms(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    error, centred = outputs[:, 0] - y, y - y.mean()
    return np.column_stack([np.ones(len(y)), centred, centred**2, error, error**2, np.abs(error)])


def _summary(sums: np.ndarray) -> dict[str, np.ndarray]:
    n, y, y2, error, error2, absolute = sums.transpose(2, 0, 1)
    total = n.sum(axis=1)

    def unexplained(residual: np.ndarray, variation: np.ndarray) -> np.ndarray:
        # What is left of equal values after subtracting their mean is only rounding.
        return ratio(residual, np.where(variation > 1e-10 * y2.sum(axis=1), variation, 0))

    def within(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (second - first**2 / np.maximum(n, 1)).sum(axis=1)

    r2 = 1 - unexplained(error2.sum(axis=1), y2.sum(axis=1) - y.sum(axis=1) ** 2 / total)
    return {
        "r2": r2,
        "rmse": np.sqrt(error2.sum(axis=1) / total),
        "mae": absolute.sum(axis=1) / total,
        "skill": r2 if n.shape[1] == 1 else 1 - unexplained(within(error, error2), within(y, y2)),
    }


def _class_terms(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    k = outputs.shape[1]
    return np.equal.outer(y * k + outputs.argmax(axis=1), np.arange(k * k)).astype(float)


def _class_summary(sums: np.ndarray) -> dict[str, np.ndarray]:
    k = round(sums.shape[2] ** 0.5)
    counts = sums.reshape(*sums.shape[:2], k, k)
    n = sums.sum(axis=2)
    by_chance = ((counts.sum(axis=2) * counts.sum(axis=3)).sum(axis=2) / np.maximum(n, 1)).sum(1)
    hits = np.trace(counts, axis1=2, axis2=3).sum(axis=1)
    skill = ratio(hits - by_chance, n.sum(axis=1) - by_chance)
    return {**class_scores(counts.sum(axis=1)), "skill": skill}


def sample_errors(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each sample's absolute error. For classes, a miss, weighted so that classes count alike."""
    if outputs.shape[1] == 1:
        return np.abs(outputs[:, 0] - y)
    return (outputs.argmax(axis=1) != y) * len(y) / (len(np.unique(y)) * np.bincount(y)[y])


def paired_test(errors: np.ndarray, reference: np.ndarray, units: np.ndarray) -> dict[str, float]:
    """How much larger the errors are than the reference's, and a two-sided paired t-test of it.

    Each unit gives one pair, so that repeated visits to a plot do not pass for more evidence.
    """
    differences = pd.Series(errors - reference).groupby(units).mean()
    mean, spread = float(differences.mean()), float(differences.sem())
    if not differences.any():
        return {"error_difference": 0.0, "p_value": 1.0}
    t = abs(mean) / spread if spread else np.inf
    return {"error_difference": mean, "p_value": float(2 * stats.t.sf(t, len(differences) - 1))}


def holm(p_values: Any) -> np.ndarray:
    """Holm's correction for making all of these tests.

    >>> holm([0.01, 0.04, 0.03]).tolist()
    [0.03, 0.06, 0.06]
    """
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    corrected = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(corrected, 1)[np.argsort(order)]
