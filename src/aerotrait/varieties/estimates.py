"""Each variety's value for one trait in one trial, from measurements, covariates and trend."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.threads import on_one_thread
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.equations import ERROR, VARIETY, Equations, System
from aerotrait.varieties.filling import Draws, Predictions, fill
from aerotrait.varieties.one_trial import FEWEST_DF, NothingToCompare, TrialModel
from aerotrait.varieties.posterior import Posterior, genetic_variance, of_draws, of_measurements

INSEPARABLE = (
    "Too few varieties are measured twice to tell variety from error, so there is no heritability."
)
ROUGH = "The heritability is rough"
SOWN_BY_FAMILY = (
    "The repeated varieties and the others disagree on the field's trend. If related lines were "
    "sown together, part of their merit is taken for trend: go by `blue` as well."
)
RELIABILITIES = ["reliability", "reliability_measured", "reliability_all"]
_BLUES_AGREE = 0.75
_Unit = tuple[float, float]
"""The centre and the scale that the values were standardised by."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """One trait of one trial, or of several combined."""

    table: pd.DataFrame
    """By variety, on the trait's scale: `estimate` and its `variance`; `effect`, its distance from
    the mean, and `contrast_variance` for comparing varieties; the `genetic_variance`; `blue` and
    `blue_error`; `plots` and `plots_measured`; whether anything is `known` of it, and whether
    it is `listed` with an estimate, as all are that were meant to count through features; and its
    `reliability`, also with only the measurements and with every plot measured."""
    summary: dict[str, Any]
    """A row of trials.csv."""
    plots: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Of one visit to one trial, by the measurements: each plot's `trend` and `fitted` value."""


@on_one_thread()
def estimate(
    model: TrialModel,
    covariates: Covariates | None = None,
    predictions: Predictions | None = None,
    seed: int = 0,
) -> Estimates:
    """Analyse a trial whose unmeasured plots have NaN for a value.

    They count through the `covariates` as far as the measured plots bear those out, or where too
    few are measured for that, through another model's `predictions`.
    """
    with suppress(NothingToCompare):
        model = model.with_families()
    layout, random = model.layout, np.random.default_rng(seed)
    draws, notes = fill(model, covariates, predictions, random)
    table = _from_measurements(model) if draws is None else _from_draws(model, draws)
    table["listed"] = table["known"] | (draws is None and bool(covariates or predictions))
    table["plots"] = np.bincount(layout.codes)
    table["plots_measured"] = np.bincount(layout.codes, model.measured).astype(int)
    plots = pd.DataFrame(index=layout.variety.index, columns=["trend", "fitted"], dtype=float)
    try:
        summary = _standard_summary(model)
        plots = plots.assign(trend=model.trend, fitted=model.fitted)
        table["blue"], table["blue_error"], summary["sed"] = model.blues
        if not model.separable:
            notes.append(INSEPARABLE)
        elif model.rough:
            notes.append(f"{ROUGH}: it rests on {model.error_df} repeats.")
        elif table["blue"].corr(table["estimate"]) < _BLUES_AGREE and draws is None:
            notes.append(SOWN_BY_FAMILY)
    except NothingToCompare:
        summary = {"heritability": np.nan}
        table["blue"] = table["blue_error"] = np.nan
    counts = {"varieties": len(table), **table[["plots", "plots_measured"]].sum()}
    summary = counts | summary | _worth(model, table, random)
    summary |= {"unmeasured_by": draws.source if draws else "", "note": " ".join(notes)}
    return Estimates(table.drop(columns="shrinkage"), summary, plots)


def _from_measurements(model: TrialModel) -> pd.DataFrame:
    found = of_measurements(model.fit, model.columns.mean(), model.rough)
    alone = if_all = found.reliability * (model.equations.counts > 0)
    if not model.measured.all():
        if_all = _reliability(model.equations_for(np.ones_like(model.measured)), found)
    return _table(model, found, (model.centre, model.scale), alone, if_all)


def _from_draws(model: TrialModel, drawn: Draws) -> pd.DataFrame:
    draws = np.where(model.measured[:, None], model.values[:, None], drawn.values)
    filled = TrialModel(model.layout, draws[:, 0])
    filled.require_plots(2 * FEWEST_DF)
    layout, used, equations = filled.layout, filled.measured, filled.equations
    centre, scale = draws[used].mean(), draws[used].std()
    counts = np.bincount(layout.codes, model.measured)
    standard = (draws[used] - centre) / scale
    found = of_draws(equations, standard, counts if counts.any() else equations.counts)
    if (unmeasured := (counts == 0) & (equations.counts > 0)).any() and not layout.by_family:
        unit = 1 / scale
        seen, unseen = unit * np.nan_to_num(drawn.seen[used]), unit**2 * drawn.unseen
        found = _with_unmeasured(found, unmeasured, equations, seen, unseen)
    alone = np.zeros(len(counts))
    if model.measured.sum() > FEWEST_DF:
        alone = _reliability(filled.equations_for(model.measured), found)
    if_all = np.maximum(found.reliability_if_known, found.reliability)
    return _table(filled, found, (centre, scale), alone, if_all)


def _with_unmeasured(
    found: Posterior, unmeasured: np.ndarray, equations: Equations, seen: np.ndarray, unseen: float
) -> Posterior:
    """Filling in takes the predicted part of a plot to be no more heritable than the trait.

    For a variety with no measured plot, that part is all there is. It is analysed as a second
    trait, with a heritability of its own, and the two estimates are averaged. The error is the
    second's, plus all that varieties differ in without its showing.
    """
    if (size := seen.std()) < 1e-6:
        return found
    own = of_draws(equations, (seen - seen.mean()) / size, equations.counts)
    shown, step = size**2 * own.variances[VARIETY], (size * own.effect - found.effect) / 2
    error = size**2 * own.contrast_variance + unseen + step**2
    reliability = own.reliability * shown / max(shown + unseen, found.variances[VARIETY])
    averaged = {
        "effect": found.effect + step,
        "variance": error + (found.variance - found.contrast_variance).clip(0),
        "contrast_variance": error,
        "reliability": (found.reliability + reliability) / 2,
    }
    chosen = {name: np.where(unmeasured, v, getattr(found, name)) for name, v in averaged.items()}
    return replace(found, **chosen)


def _reliability(equations: Equations, found: Posterior) -> np.ndarray:
    """What these plots' measurements would give, at the variances that were found."""
    errors = System(equations, found.variances).contrast_variances(equations.counts >= 0)
    reliability = (1 - errors / genetic_variance(found.variances)).clip(0, 1)
    return np.where(equations.counts > 0, reliability, 0)


def _table(
    model: TrialModel, found: Posterior, unit: _Unit, alone: np.ndarray, if_all: np.ndarray
) -> pd.DataFrame:
    """`alone` and `if_all` are the reliabilities with only the measured plots, and with all."""
    (centre, scale), known = unit, model.equations.counts > 0
    columns = {
        "estimate": centre + scale * (found.level + found.effect),
        "variance": scale**2 * found.variance,
        "effect": scale * found.effect,
        "contrast_variance": scale**2 * found.contrast_variance,
        "genetic_variance": scale**2 * genetic_variance(found.variances),
        "shrinkage": found.variances[ERROR] / found.variances[VARIETY],
        "known": known,
        "reliability": np.maximum(found.reliability * known, alone),
        "reliability_measured": alone,
        "reliability_all": if_all,
        "separable": model.separable,
    }
    return pd.DataFrame(columns, model.layout.names.rename("variety"))


def _standard_summary(model: TrialModel) -> dict[str, Any]:
    variances, layout = model.variances, model.layout
    positive = model.values[model.measured].min() >= 0
    fields = 0 if layout.places is None else layout.places["field"].nunique()
    trend = [] if not fields else ["field trend" if fields == 1 else f"trend of {fields} fields"]
    return {
        "mean": model.centre,
        "heritability": model.heritability,
        **{f"variance_{term}": variances.pop(term) for term in (VARIETY, ERROR)},
        **{f"variance_{term}": variance for term, variance in variances.items()},
        "cv_percent": 100 * model.variances[ERROR] ** 0.5 / model.centre if positive else np.nan,
        "adjusted_for": ", ".join([*layout.factors, *trend]),
        "tags_unused": ", ".join(layout.unused),
    }


def _worth(model: TrialModel, table: pd.DataFrame, random: np.random.Generator) -> dict[str, float]:
    """The mean reliabilities, and how many plots chosen at random would add as much."""
    if not table["separable"].all():
        return {}
    means = table[RELIABILITIES].mean()
    reached, alone, if_all = means
    if reached <= alone or if_all <= alone:
        return dict(means) | {"plots_saved": 0}
    added = pd.Series(random.permutation(model.layout.codes[~model.measured]))
    before = added.groupby(added).cumcount() + table["plots_measured"].to_numpy()[added]
    shrinkage = table["shrinkage"].iloc[0]
    gains = ((before + 1) / (before + 1 + shrinkage) - before / (before + shrinkage)).cumsum()
    needed = (gains / gains.iloc[-1] <= (reached - alone) / (if_all - alone)).sum()
    return dict(means) | {"plots_saved": int(needed)}
