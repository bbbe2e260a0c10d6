"""The inner loop: choosing a candidate's feature count and settings within one training set."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotrait.core.progress import track
from aerotrait.modelling.prediction_scores import scores
from aerotrait.modelling.search.candidates import Candidate, Variant, is_whole
from aerotrait.modelling.search.catalogue import NONE
from aerotrait.modelling.search.fitter import Fit, Fitter
from aerotrait.modelling.search.fitting import Outcome
from aerotrait.modelling.search.folds import Fold
from aerotrait.modelling.search.selectors import Ranking
from aerotrait.settings.schema.search import Range

_NEARLY_BEST = 0.05
_MOST_RANDOM_TRIALS = 10


@dataclass(frozen=True, eq=False)
class Task:
    """A variant of a candidate, to be fitted on the rows of `train`."""

    candidate: Candidate
    variant: Variant
    train: np.ndarray
    keep: bool = False


@dataclass(frozen=True, eq=False)
class Entry:
    """A task as it was done: with the columns that were selected, and the fit on those."""

    variant: Variant
    columns: np.ndarray
    outcome: Outcome


def run_tasks(fitter: Fitter, tasks: Sequence[Task], label: str) -> list[Entry]:
    """Select each task's columns on its own training rows, and fit it."""
    requests = [_rankings(task) for task in tasks]
    orders = iter(fitter.rank([ranking for each in requests for ranking in each]))
    entries, fits = {}, {}
    for task, asked in zip(tasks, requests, strict=True):
        candidate, columns = task.candidate, _selected(task, [next(orders) for _ in asked])
        if isinstance(columns, str):
            entries[task] = Entry(task.variant, np.array([]), Outcome(failure=columns))
        else:
            setup = candidate.setup(task.variant)
            fits[task] = Fit(task.train, columns, candidate.resampler, setup, task.keep)
    for task, outcome in zip(fits, fitter.run(list(fits.values()), label), strict=True):
        entries[task] = Entry(task.variant, fits[task].columns, outcome)
    return [entries[task] for task in tasks]


def _rankings(task: Task) -> list[Ranking]:
    candidate, selector = task.candidate, task.candidate.selector
    if selector.name == NONE:
        return []
    partial = [count for count in candidate.counts if count and count < len(candidate.columns)]
    depth = max(partial, default=64) if selector.name == "mrmr" else 0
    fewest = min(count or 1 for count in candidate.counts) if selector.name == "rfe" else 1
    methods = [selector.name, "cfs"] if selector.counts == "cfs" else [selector.name]
    rows, columns = task.train, candidate.columns
    return [Ranking(rows, columns, method, selector.measure, depth, fewest) for method in methods]


def _selected(task: Task, orders: list[np.ndarray | str]) -> np.ndarray | str:
    if not orders:
        return task.candidate.columns
    if failures := [order for order in orders if isinstance(order, str)]:
        return failures[0]
    return np.sort(orders[0][: task.variant.count or len(orders[-1])])


@dataclass(frozen=True, eq=False)
class Trial:
    """A variant with its pooled inner scores, or the reason it has none."""

    variant: Variant
    scores: dict[str, float]
    failure: str | None


def loss(found: dict[str, float], metric: str) -> float:
    """What the inner folds minimise. An undefined score comes last."""
    value = found["rmse"] if "rmse" in found else 1 - found.get(metric, np.nan)
    return value if np.isfinite(value) else np.finfo(float).max / 1e6


class Study:
    """The trials of one candidate on the inner folds of one training set.

    Optuna's TPE is seeded, so a resumed search replays its trials from the stored fits. Its first,
    random trials are the same in every outer fold, and share their inner fits.
    """

    def __init__(self, candidate: Candidate, folds: list[Fold], metric: str, seed: int) -> None:
        self.candidate, self.folds, self.metric = candidate, folds, metric
        self.trials: list[Trial] = []
        self._random = min(_MOST_RANDOM_TRIALS, (candidate.tuning.trials + 1) // 2)
        self._tpe = _tpe(seed, self._random) if candidate.is_sequential else None
        self.rounds = 1 + candidate.tuning.trials - self._random if self._tpe else 1

    def ask(self) -> list[Variant]:
        """The variants to try next: none once the study is complete."""
        if len(self.trials) >= self.candidate.n_variants:
            return []
        if not self._tpe:
            return self.candidate.grid()
        count = 1 if self.trials else self._random
        return [_proposed(self._tpe.ask(), self.candidate) for _ in range(count)]

    def tell(self, variant: Variant, outcomes: list[Outcome], y: np.ndarray) -> None:
        """Score a variant from its fits on each fold."""
        found, failure = {}, next((each.failure for each in outcomes if each.failure), None)
        if not failure:
            tests = [fold.test for fold in self.folds]
            held_out = [np.asarray(o.outputs)[at] for o, at in zip(outcomes, tests, strict=True)]
            found = scores(np.concatenate([y[at] for at in tests]), np.concatenate(held_out))
        if self._tpe:
            value = np.inf if failure else float(f"{loss(found, self.metric):.10g}")
            self._tpe.tell(len(self.trials), value)
        self.trials.append(Trial(variant, found, failure))

    def best(self) -> Trial:
        """The trial to use: the best, or the one with the fewest features within 95% of it."""
        working = (trial for trial in self.trials if not trial.failure)
        ranked = sorted(working, key=lambda trial: loss(trial.scores, self.metric))
        if not ranked:
            return self.trials[0]
        if self.candidate.selector.choose != "fewest":
            return ranked[0]
        top = ranked[0].scores[self.metric]
        close = [t for t in ranked if t.scores[self.metric] >= top - _NEARLY_BEST * abs(top)]
        return min(close or ranked[:1], key=lambda trial: trial.variant.count or 0)


def run_studies(fitter: Fitter, studies: Sequence[Study], label: str) -> None:
    """Complete the studies. They advance together, so that each round's fits fill every core."""
    rounds = range(max((study.rounds for study in studies), default=0))
    for _ in track(rounds, "Tuning rounds", len(rounds)) if len(rounds) > 1 else rounds:
        asked = [(study, variant) for study in studies for variant in study.ask()]
        tasks = [Task(s.candidate, variant, fold.train) for s, variant in asked for fold in s.folds]
        outcomes = (entry.outcome for entry in run_tasks(fitter, tasks, label))
        for study, variant in asked:
            study.tell(variant, [next(outcomes) for _ in study.folds], fitter.data.y)


def counted_by_forest(fitter: Fitter, study: Study) -> Study:
    """Under `choose: forest`, the study at the one count that is best for a forest in its folds."""
    candidate, seed = study.candidate, fitter.data.seed
    if candidate.selector.choose != "forest":
        return study
    forest = Study(
        candidate.as_forest(bool(fitter.data.n_classes)), study.folds, study.metric, seed
    )
    run_studies(fitter, [forest], "Counting features")
    return Study(candidate.with_count(forest.best().variant.count), study.folds, study.metric, seed)


def _tpe(seed: int, random_trials: int) -> Any:
    import optuna

    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
    # Optuna announces every new study, and only its verbosity can stop that.
    with ExitStack() as stack:
        stack.callback(optuna.logging.set_verbosity, optuna.logging.get_verbosity())
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        return optuna.create_study(sampler=sampler)


def _proposed(trial: Any, candidate: Candidate) -> Variant:
    count = candidate.counts[trial.suggest_int("n_features ", 0, len(candidate.counts) - 1)]
    return Variant(count, {n: _suggested(trial, n, own) for n, own in candidate.space.items()})


def _suggested(trial: Any, name: str, values: list[Any] | Range) -> Any:
    if not isinstance(values, Range):
        return values[trial.suggest_categorical(name, range(len(values)))]
    limits = values.low, values.high
    if is_whole(values):
        return trial.suggest_int(name, *limits, step=values.step or 1, log=values.log)
    return float(f"{trial.suggest_float(name, *limits, step=values.step, log=values.log):.4g}")
