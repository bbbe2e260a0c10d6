"""The inner loop: choosing a candidate's feature count and settings within one training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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


def run_tasks(
    fitter: Fitter, tasks: Sequence[Task], label: str
) -> list[tuple[np.ndarray, Outcome]]:
    """Select each task's columns on its own training rows, and fit it. Gives both results."""
    requests = [_rankings(task) for task in tasks]
    orders = iter(fitter.rank([ranking for each in requests for ranking in each]))
    columns = [
        _selected(task, [next(orders) for _ in each])
        for task, each in zip(tasks, requests, strict=True)
    ]
    fits = [
        Fit(
            task.train,
            each,
            task.candidate.resampler,
            task.candidate.setup(task.variant),
            task.keep,
        )
        for task, each in zip(tasks, columns, strict=True)
        if not isinstance(each, str)
    ]
    outcomes = iter(fitter.run(fits, label))
    return [
        (np.array([]), Outcome(failure=each)) if isinstance(each, str) else (each, next(outcomes))
        for each in columns
    ]


def _rankings(task: Task) -> list[Ranking]:
    candidate, selector = task.candidate, task.candidate.selector
    if selector.name == NONE:
        return []
    partial = [count for count in candidate.counts if count and count < len(candidate.columns)]
    depth = max(partial, default=64) if selector.name == "mrmr" else 0
    fewest = min(count or 1 for count in candidate.counts) if selector.name == "rfe" else 1
    methods = [selector.name, "cfs"] if selector.counts == "cfs" else [selector.name]
    return [
        Ranking(task.train, candidate.columns, m, selector.measure, depth, fewest) for m in methods
    ]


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
    scores: dict[str, float] = field(default_factory=dict)
    failure: str | None = None


def loss(found: dict[str, float], metric: str) -> float:
    """What the inner folds minimise. An undefined score comes last."""
    value = found["rmse"] if "rmse" in found else 1 - found.get(metric, np.nan)
    return value if np.isfinite(value) else np.finfo(float).max / 1e6


class Study:
    """The trials of one candidate on the inner folds of one training set."""

    def __init__(self, candidate: Candidate, folds: list[Fold], metric: str, seed: int) -> None:
        self.candidate, self.folds, self.metric = candidate, folds, metric
        self.trials: list[Trial] = []
        self._sampler = _Sampler(candidate, seed) if candidate.is_sequential else None

    @property
    def rounds(self) -> int:
        return self._sampler.rounds if self._sampler else 1

    def ask(self) -> list[Variant]:
        """The variants to try next: none once the study is complete."""
        if len(self.trials) >= self.candidate.n_variants:
            return []
        return self._sampler.ask() if self._sampler else self.candidate.grid()

    def tell(self, variant: Variant, outcomes: list[Outcome], y: np.ndarray) -> None:
        """Score a variant from its fits on each fold."""
        held_out = [
            outcome.outputs[fold.test]
            for fold, outcome in zip(self.folds, outcomes, strict=True)
            if outcome.outputs is not None
        ]
        if failure := next((each.failure for each in outcomes if each.failure), None):
            trial = Trial(variant, failure=failure)
        else:
            outputs = np.concatenate(held_out)
            observed = np.concatenate([y[fold.test] for fold in self.folds])
            trial = Trial(variant, scores(observed, outputs))
        self.trials.append(trial)
        if self._sampler:
            self._sampler.tell(None if failure else loss(trial.scores, self.metric))

    def best(self) -> Trial:
        """The trial to use: the best, or the one with the fewest features within 95% of it."""
        ranked = sorted(
            (trial for trial in self.trials if not trial.failure),
            key=lambda trial: loss(trial.scores, self.metric),
        )
        if not ranked:
            return self.trials[0]
        if self.candidate.selector.choose == "best":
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
        outcomes = (outcome for _, outcome in run_tasks(fitter, tasks, label))
        for study, variant in asked:
            study.tell(variant, [next(outcomes) for _ in study.folds], fitter.data.y)


class _Sampler:
    """Optuna's TPE. It is seeded, so a resumed search replays its trials from the stored fits.

    The first, random trials are the same in every outer fold, and share their inner fits.
    """

    def __init__(self, candidate: Candidate, seed: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._candidate = candidate
        self._random = min(_MOST_RANDOM_TRIALS, (candidate.tuning.trials + 1) // 2)
        self.rounds = 1 + candidate.tuning.trials - self._random
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=self._random)
        self._study = optuna.create_study(sampler=sampler)
        self._told = 0

    def ask(self) -> list[Variant]:
        return [self._variant(self._study.ask()) for _ in range(1 if self._told else self._random)]

    def tell(self, value: float | None) -> None:
        self._study.tell(self._told, np.inf if value is None else float(f"{value:.10g}"))
        self._told += 1

    def _variant(self, trial: Any) -> Variant:
        counts = self._candidate.counts
        count = counts[trial.suggest_int("n_features ", 0, len(counts) - 1)]
        return Variant(count, dict(self._settings(trial)))

    def _settings(self, trial: Any) -> Iterator[tuple[str, Any]]:
        for name, values in self._candidate.space.items():
            if not isinstance(values, Range):
                yield name, values[trial.suggest_categorical(name, range(len(values)))]
            elif is_whole(values):
                step = values.step or 1
                yield (
                    name,
                    trial.suggest_int(name, values.low, values.high, step=step, log=values.log),
                )
            else:
                value = trial.suggest_float(
                    name, values.low, values.high, step=values.step, log=values.log
                )
                yield name, float(f"{value:.4g}")
