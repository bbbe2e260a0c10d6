"""Accuracy on varieties that a model never saw.

Features can identify a variety without measuring its trait. A model then scores well by recalling
the variety's replicates, and says nothing of a variety that has no measured plot.
"""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.modelling.prediction_scores import defined, full_scores
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.fitter import Fitter
from aerotrait.modelling.search.folds import Fold
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.search.tuning import Task, run_tasks
from aerotrait.modelling.skill import bootstrap
from aerotrait.modelling.strata import FEWEST_VARIETIES

log = logging.getLogger(__name__)

_LEAST_REPLICATED = 0.1
_MOST_PARTS = 5


def new_variety_outputs(findings: Findings, fitter: Fitter) -> np.ndarray | None:
    """The tested samples' outputs from each outer fold's choice, refitted without their varieties.

    The folds and choices are those of the headline, so the two differ only in the replicates.
    There are none if few of the tested samples had a replicate in training.
    """
    samples, outer = findings.samples, findings.nested.outer
    varieties = _varieties(samples)
    if varieties is None or _replicated_share(findings, varieties) < _LEAST_REPLICATED:
        return None
    parts = [(each, part) for each in outer for part in _parts(each.fold, varieties)]
    if not all(part.is_trainable(samples) for _, part in parts):
        return None
    tasks = [Task(c, each.variant(c), part.train) for each, part in parts for c in each.chosen]
    log.info(f"Varieties are replicated, so {len(tasks):,} more fits hold them out as well.")
    results = (entry.outcome for entry in run_tasks(fitter, tasks, "New varieties"))
    outputs = np.zeros(samples.truth.shape)
    for each, part in parts:
        outcomes = [next(results) for _ in each.chosen]
        if not (fitted := [own.outputs for own in outcomes if own.outputs is not None]):
            log.warning(f"The accuracy on new varieties is unknown. {outcomes[0].failure}")
            return None
        outputs[part.test] = np.mean(fitted, axis=0)[part.test]
    return outputs[findings.nested.tested]


def new_variety_metrics(findings: Findings) -> dict[str, Any]:
    """The entry `new_varieties` of an experiment's metrics, if it has one."""
    outputs, varieties = findings.new_varieties, _varieties(findings.samples)
    if outputs is None or varieties is None:
        return {}
    y, units = findings.tested.y, np.unique(varieties[findings.nested.tested], return_inverse=True)
    design = replace(findings.design, unit="variety", units=units[1])
    found = full_scores(y, outputs) | bootstrap(y, outputs, design, findings.seed)
    about = {"n_varieties": len(units[0]), "replicated": _replicated_share(findings, varieties)}
    return {"new_varieties": defined(found | about)}


def _varieties(samples: Samples) -> np.ndarray | None:
    """A number for each sample's variety. A plot that has none is a variety of its own."""
    if (tag := variety_tag(samples.tags)) is None:
        return None
    codes, names = pd.factorize(spelling_keys(samples.info[tag]), sort=True)
    if len(names) < FEWEST_VARIETIES:
        return None
    return np.where(codes < 0, len(names) + samples.plots, codes)


def _replicated_share(findings: Findings, varieties: np.ndarray) -> float:
    """The share of the tested samples whose variety was in their fold's training set."""
    seen = findings.nested.pooled(lambda each: np.isin(varieties, varieties[each.fold.train]))
    return float(seen.mean())


def _parts(fold: Fold, varieties: np.ndarray) -> list[Fold]:
    """Deal a fold's tested varieties into as few parts as leave each about 4/5 of its training."""
    tested = np.unique(varieties[fold.test])
    lost = np.isin(varieties[fold.train], tested).mean()
    count = int(np.clip(np.ceil(lost * _MOST_PARTS), 1, len(tested)))
    held = [np.isin(varieties, tested[start::count]) for start in range(count)]
    return [Fold(fold.train & ~own, fold.test & own) for own in held]
