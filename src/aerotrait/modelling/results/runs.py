"""The record of every candidate under every validation scheme."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.modelling.model.trait_model import output_table
from aerotrait.modelling.prediction_scores import defined, full_scores, mean_scores, scores
from aerotrait.modelling.search.candidates import Candidate, Variant
from aerotrait.modelling.search.nested import Evaluation, Findings, OuterFold

NESTED = "nested"
_LABELS = ["candidate", "algorithm", "group", "selector", "resampler", "validation"]
_MINOR = ("bias", "rrmse", "rpd")


@dataclass(frozen=True, eq=False)
class Run:
    """One candidate under one validation.

    Under `nested` its metrics are those of the inner folds, named `inner_*` because they guided
    the choice and so flatter it, and the number of outer folds that chose it.
    """

    name: str
    params: dict[str, str | float]
    metrics: dict[str, float] = field(default_factory=dict)
    predictions: pd.DataFrame | None = None
    failure: str | None = None
    trials: pd.DataFrame | None = None


def prediction_table(evaluation: Evaluation, outputs: np.ndarray, tags: list[str]) -> pd.DataFrame:
    """The tested samples' tags with `observed`, `predicted` and `fold`, under their own index."""
    samples, tested = evaluation.samples, evaluation.tested
    table = output_table(outputs, samples.classes, "predicted").set_axis(samples.info.index[tested])
    table.insert(0, "observed", samples.target[tested].astype("str" if samples.classes else float))
    table.insert(2, "fold", evaluation.fold_of[tested] + 1)
    # A tag may have one of these names too.
    info = samples.info.loc[tested, tags].rename(columns={name: f"{name}_tag" for name in table})
    return pd.concat([info, table], axis=1)


def list_runs(findings: Findings) -> list[Run]:
    """Every candidate under the schemes beside, the main scheme and nested validation."""
    candidates, evaluations = findings.candidates, [*findings.beside, findings.nested]
    runs = [candidate_run(each, candidate) for each in evaluations for candidate in candidates]
    return runs + [nested_run(findings.nested, candidate) for candidate in candidates]


def candidate_run(evaluation: Evaluation, candidate: Candidate) -> Run:
    """A candidate's held-out accuracy, with its count and settings chosen inside each fold."""
    samples, scheme = evaluation.samples, evaluation.validation.scheme
    name, params = f"{candidate.name} {scheme}", _params(candidate, scheme)
    if failure := evaluation.failure(candidate):
        return Run(name, params, failure=failure)
    outputs = evaluation.out_of_fold(candidate)
    metrics = full_scores(samples.y[evaluation.tested], outputs)
    metrics |= _prefixed("train", evaluation.training_scores(candidate))
    counts = [len(outer.entries[candidate].columns) for outer in evaluation.outer]
    metrics["n_features"] = float(np.mean(counts))
    table = prediction_table(evaluation, outputs, samples.naming)
    return Run(name, params, defined(metrics), table)


def nested_run(nested: Evaluation, candidate: Candidate) -> Run:
    """A candidate's standing in the inner folds, and its tuning trials."""
    name, params = f"{candidate.name} {NESTED}", _params(candidate, NESTED)
    trials = trial_table(nested.outer, candidate) if candidate.n_variants > 1 else None
    if failure := nested.failure(candidate):
        return Run(name, params, failure=failure, trials=trials)
    inner = mean_scores([each.studies[candidate].best().scores for each in nested.outer])
    metrics = _prefixed("inner", inner) | {"selections": float(nested.selections()[candidate])}
    return Run(name, params, defined(metrics), trials=trials)


def trial_table(outer: list[OuterFold], candidate: Candidate) -> pd.DataFrame:
    """Every trial of every outer fold. `score` is the inner R², or the metric for classes."""
    rows = []
    for number, each in enumerate(outer, start=1):
        study = each.studies[candidate]
        best = study.best()
        for position, trial in enumerate(study.trials, start=1):
            settings = {key: plain(value) for key, value in trial.variant.describe().items()}
            row = {"fold": number, "trial": position, **settings}
            score = trial.scores.get(study.metric, np.nan)
            rows.append(row | {"score": score, "chosen": trial is best, "failure": trial.failure})
    return pd.DataFrame(rows)


def comparison_table(findings: Findings, runs: list[Run]) -> pd.DataFrame:
    """A row for the nested estimate, each scheme's baseline, and each run."""
    samples, nested = findings.samples, findings.nested
    headline = full_scores(findings.tested.y, findings.outputs)
    headline |= _prefixed("train", nested.training_scores())
    rows: list[dict[str, Any]] = [{"candidate": "selected", "validation": NESTED, **headline}]
    for each in (nested, *findings.beside):
        found = scores(samples.y[each.tested], each.baseline())
        labels = {"algorithm": "baseline", "validation": each.validation.scheme}
        rows.append({"candidate": "baseline", **labels, **found})
    for run in runs:
        labels = {key: str(run.params[key]) for key in _LABELS}
        rows.append({**labels, **run.metrics, "failure": run.failure})
    table = pd.DataFrame(rows)
    return table[[*_LABELS, *table.columns.drop([*_LABELS, "failure"]), "failure"]]


def plain(value: Any) -> str | float:
    """A setting as a number or text."""
    return value if type(value) in (int, float) and np.isfinite(value) else str(value)


def _params(candidate: Candidate, validation: str) -> dict[str, str | float]:
    settings = candidate.setup(Variant()).settings
    fixed = {key: plain(value) for key, value in settings.items() if key not in candidate.space}
    tuning = candidate.tuning.method if candidate.space else "fixed"
    labels = {"candidate": candidate.name, **candidate.parts, "validation": validation}
    return {**fixed, **labels, "tuning": tuning}


def _prefixed(prefix: str, found: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in found.items() if name not in _MINOR}
