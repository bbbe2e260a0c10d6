"""How a model does on trials that it never saw, in the order of their plots and in their level.

Trials of one year share its weather, and one would give away another's level. So whole years are
held out, where there are several.
"""

import logging
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.model.intervals import quantile_of, residuals_of
from aerotrait.modelling.prediction_scores import correlation, defined
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.folds import Fold
from aerotrait.modelling.search.nested import Evaluation, Findings, Searcher

log = logging.getLogger(__name__)

_MOST_FOLDS, _INNER_FOLDS = 5, 3


def new_trial_evaluation(nested: Evaluation, searcher: Searcher | None) -> Evaluation | None:
    """The nested evaluation if it held out whole seasons, or else one that the `searcher` makes.

    Its folds choose their own models, so the held-out trials have no say in that either.
    """
    samples = nested.samples
    trials = samples.codes(["trial"])
    seasons = pd.factorize(_years(samples).fillna(pd.Series(trials).astype("str")), sort=True)[0]
    seasons = seasons if seasons.any() else trials
    if not seasons.any():
        return None
    if not any(np.isin(seasons[o.fold.test], seasons[o.fold.train]).any() for o in nested.outer):
        return nested
    if searcher is None:
        return None
    dealt = seasons % _MOST_FOLDS
    folds = [Fold(dealt != each, dealt == each) for each in np.unique(dealt)]
    validation = nested.validation.model_copy(update={"folds": _INNER_FOLDS, "inner_folds": None})
    log.info("There are several trials, so more fits hold each out as well.")
    try:
        evaluation = searcher.plan(validation, choose=True, folds=folds)
        searcher.evaluate(evaluation, only_chosen=True)
    except AerotraitError as error:
        log.info("The accuracy on a new trial is unknown. %s", error)
        return None
    return evaluation


def new_trial_metrics(findings: Findings) -> dict[str, Any]:
    """The entry `new_trials` of an experiment's metrics. It is empty if none could be held out."""
    if (evaluation := findings.new_trials) is None:
        return {"new_trials": {}}
    samples, outputs = findings.samples.take(evaluation.tested), evaluation.out_of_fold()
    design, trials = findings.design, samples.info["trial"].to_numpy()
    # A class counts by its position, as it does in a ranking.
    value = outputs @ np.arange(outputs.shape[1]) if samples.classes else outputs[:, 0]
    pairs = pd.DataFrame({"y": samples.y, "value": value})
    strata = ["trial", *design.stratum_tags]
    within = pairs - pairs.groupby(samples.codes(strata)).transform("mean")
    occasions = samples.codes([tag for tag in strata if tag not in design.group_tags])
    level = (pairs["value"] - pairs["y"]).groupby(occasions).transform("mean")
    spread = pairs["y"] - pairs["y"].groupby(occasions).transform("mean")
    years, found = _years(samples), {}
    for name in sorted(set(trials)):
        own = trials == name
        found[str(name)] = defined(
            {
                "n_plots": len(np.unique(samples.plots[own])),
                "year": years[own].iloc[0],
                "r": correlation(*within[own].to_numpy().T),
                "bias": float(level[own].mean()),
                "level_error": float(np.sqrt((level[own] ** 2).mean())),
                "sd": float(np.sqrt((spread[own] ** 2).mean())),
                "coverage": _coverage(findings, name, samples.y[own], outputs[own]),
            }
        )
    return {"new_trials": found}


def _years(samples: Samples) -> pd.Series:
    """The year of each sample's trial. One that was flown in two has the later, or none."""
    info = samples.info.reset_index(drop=True)
    years = info.reindex(columns=["year"])["year"].astype("str")
    return years.groupby(info["trial"], observed=True).transform("max")


def _coverage(findings: Findings, trial: str, y: np.ndarray, outputs: np.ndarray) -> float:
    """The share of a trial within the limit that the other trials' nested errors set."""
    others = (findings.tested.info["trial"] != trial).to_numpy()
    errors = residuals_of(findings.tested.y[others], findings.outputs[others])
    if np.isinf(limit := quantile_of(errors, findings.search.level)):
        return np.nan
    covered = residuals_of(y, outputs) <= limit
    if findings.samples.classes:
        covered |= outputs.argmax(axis=1) == y
    return float(covered.mean())
