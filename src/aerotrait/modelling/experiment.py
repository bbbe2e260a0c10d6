"""An experiment: from measured samples to a model, and an estimate of it that can be believed."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.core.threads import quietly_on_one_thread
from aerotrait.modelling.model.domain import Domain
from aerotrait.modelling.model.intervals import Calibration, residuals_of
from aerotrait.modelling.model.trait_model import TraitModel
from aerotrait.modelling.prediction_scores import defined, full_scores, rpd_grade, scores
from aerotrait.modelling.results.diagnostics import diagnostic_tables
from aerotrait.modelling.results.explanations import explain, rough_importance
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.modelling.results.repeats import repeat_tables, subsets
from aerotrait.modelling.results.runs import Run, comparison_table, list_runs, prediction_table
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.modelling.search.folds import Fold
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.search.new_trials import new_trial_metrics
from aerotrait.modelling.search.new_varieties import new_variety_metrics
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.skill import bootstrap
from aerotrait.modelling.strata import with_places
from aerotrait.settings.schema.search import Explanations, Search

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Result:
    """Everything that an experiment yields.

    `predictions` holds the nested out-of-fold predictions under the samples' index. Those of
    `fold` k come from `model.fold_models[k - 1]`.
    """

    metrics: Metrics
    comparison: pd.DataFrame
    predictions: pd.DataFrame
    runs: list[Run]
    tables: dict[str, pd.DataFrame]
    model: TraitModel


def run_experiment(
    samples: Samples,
    search: Search,
    seed: int,
    cache: Path | None = None,
    folds: list[Fold] | None = None,
    final: np.ndarray | None = None,
) -> Result:
    """Compare the candidates under nested validation, and refit the best on all samples.

    With a `cache` folder, finished fits are kept there, and a later call runs only the others.
    Where some samples are only for training or for testing, give the outer `folds`, and as `final`
    the mask of those to refit on.
    """
    raise_all(check_search(search, bool(samples.classes)))
    given, samples, seed = samples.info.index, with_places(usable(samples)), seed % 2**31
    kept = given.isin(samples.info.index)
    final = None if final is None else final[kept]
    if folds:
        folds = [Fold(each.train[kept], each.test[kept]) for each in folds if each.test[kept].any()]
        if search.repeat_over:
            raise AerotraitError("This experiment has its own folds. Remove repeat_over from it.")
    # Mistyped tags are refused before the long part.
    samples.require_tags([tag for tags in search.errors_by or [] for tag in tags], "errors_by")
    samples.require_tags(search.treatments, "treatments")
    subsets(samples, search.repeat_over)
    findings = run_search(samples, search, seed, cache, folds, final, in_full=True)
    model, runs = trait_model(findings, search.level, seed), list_runs(findings)
    tables = diagnostic_tables(findings)
    if search.explain:
        settings = Explanations() if search.explain is True else search.explain
        tables |= explain(model.final, findings.trained, settings, seed)
    if search.repeat_over:
        tables |= repeat_tables(findings, cache)
    predictions = prediction_table(findings.nested, findings.outputs, list(samples.info))
    metrics = _metrics(findings, model, tables.get("within"))
    return Result(metrics, comparison_table(findings, runs), predictions, runs, tables, model)


def trait_model(findings: Findings, level: float, seed: int) -> TraitModel:
    """The refitted candidates, with intervals and a domain from the outer folds."""
    samples, nested, final = findings.samples, findings.nested, findings.ensemble(findings.final)
    residuals = residuals_of(findings.tested.y, findings.outputs)
    calibration = Calibration(residuals, nested.fold_of[nested.tested], level)
    if not calibration.is_enough:
        log.warning(
            f"{len(residuals)} tested samples are too few for {level:.0%} intervals, so the "
            "predictions have none. Measure more plots, or lower `level`."
        )
    folds = [(each.fold.train, each.fold.test) for each in nested.outer]
    importance = rough_importance(final, findings.trained, seed)
    with quietly_on_one_thread():
        features = samples.features[final.feature_names]
        domain = Domain.learn(features, importance, folds, findings.final.fold.train)
    fold_models = [findings.ensemble(outer) for outer in nested.outer]
    return TraitModel(final, fold_models, calibration, domain, samples.classes)


def _metrics(findings: Findings, model: TraitModel, within: pd.DataFrame | None) -> Metrics:
    samples, nested, y = findings.samples, findings.nested, findings.tested.y
    headline: dict[str, Any] = full_scores(y, findings.outputs)
    headline = defined(headline | bootstrap(y, findings.outputs, findings.design, findings.seed))
    headline |= model.calibration.measured(findings.outputs)
    if "rpd" in headline:
        headline["rpd_grade"] = rpd_grade(headline["rpd"]) if headline["has_skill"] else "no skill"
    tag = nested.validation.group or nested.validation.leave_out
    found = {
        "nested": headline,
        **new_variety_metrics(findings),
        **new_trial_metrics(findings),
        "baseline": defined(scores(y, nested.baseline())),
        "training": defined(nested.training_scores()),
        **({} if within is None else {"within": _within(findings, within)}),
        "validation": nested.validation.scheme,
        **({"validation_tag": tag} if tag else {}),
        "level": findings.search.level,
        "domain_threshold": model.domain.threshold,
        "bootstrap_unit": findings.design.unit,
        "n_folds": len(nested.outer),
        "n_samples": len(samples),
        "n_plots": samples.n_plots,
        "n_tested": len(y),
        "n_candidates": len(findings.candidates),
        "n_failed": len(findings.candidates) - len(findings.working),
        "winner": _winner(findings),
    }
    return Metrics(found)


def _within(findings: Findings, table: pd.DataFrame) -> dict[str, Any]:
    """The median over the trials, dates or other groups."""
    names = ["kappa", "balanced_accuracy"] if findings.samples.classes else ["r2", "spearman"]
    tags = {"by": findings.design.stratum_tags, "groups": list(findings.design.group_tags)}
    return defined({**tags, "count": len(table), **table[names].median().add_prefix("median_")})


def _winner(findings: Findings) -> dict[str, Any]:
    """The leading candidate, and all that the model averages."""
    leader, members = findings.leader, findings.final.chosen
    return {
        "name": leader.name if len(members) == 1 else f"ensemble of {len(members)}",
        **leader.parts,
        "rule": findings.search.rule,
        "selections": findings.nested.selections()[leader],
        "members": {each.name: findings.final.entries[each].variant.describe() for each in members},
    }
