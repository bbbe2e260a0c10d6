"""Nested validation: within each outer fold, everything is chosen from its training rows alone."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.model.fitted import Ensemble, Fitted, Member
from aerotrait.modelling.prediction_scores import mean_scores, scores
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.candidates import Candidate, Variant
from aerotrait.modelling.search.fitter import Fitter
from aerotrait.modelling.search.folds import Fold, inner_folds, split
from aerotrait.modelling.search.tuning import (
    Entry,
    Study,
    Task,
    counted_by_forest,
    loss,
    run_studies,
    run_tasks,
)
from aerotrait.modelling.skill import Design
from aerotrait.settings.schema.search import Search, Validation

_CLASS_SCORE_MARGIN = 0.2


@dataclass(eq=False)
class OuterFold:
    """One outer fold, filled in as the search goes."""

    fold: Fold
    studies: dict[Candidate, Study]
    entries: dict[Candidate, Entry] = field(default_factory=dict)
    chosen: list[Candidate] = field(default_factory=list)

    def variant(self, candidate: Candidate) -> Variant:
        study = self.studies.get(candidate)
        return study.best().variant if study else candidate.grid()[0]

    def failure(self, candidate: Candidate) -> str | None:
        study, entry = self.studies.get(candidate), self.entries.get(candidate)
        return (study and study.best().failure) or (entry and entry.outcome.failure) or None

    def inner_loss(self, candidate: Candidate) -> float:
        study = self.studies[candidate]
        return loss(study.best().scores, study.metric)

    def outputs(self, candidate: Candidate | None = None) -> np.ndarray:
        """What one candidate, or by default the fold's own choice, says of every sample."""
        members = [candidate] if candidate else self.chosen
        return np.array([self.entries[each].outcome.outputs for each in members]).mean(axis=0)


def _failure(folds: list[OuterFold], candidate: Candidate) -> str | None:
    return next(filter(None, (each.failure(candidate) for each in folds)), None)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Every candidate under one validation scheme."""

    samples: Samples
    validation: Validation
    outer: list[OuterFold]

    @property
    def fold_of(self) -> np.ndarray:
        """The outer fold that holds each sample out, from 0; -1 if none does."""
        tests = np.array([each.fold.test for each in self.outer])
        return np.where(tests.any(axis=0), tests.argmax(axis=0), -1)

    @property
    def tested(self) -> np.ndarray:
        return self.fold_of >= 0

    def failure(self, candidate: Candidate) -> str | None:
        return _failure(self.outer, candidate)

    def selections(self) -> Counter[Candidate]:
        return Counter(candidate for each in self.outer for candidate in each.chosen)

    def pooled(self, outputs: Callable[[OuterFold], np.ndarray]) -> np.ndarray:
        """The outputs of the tested samples, each from the fold that held it out."""
        held_out = np.concatenate([outputs(each)[each.fold.test] for each in self.outer])
        rows = np.concatenate([np.flatnonzero(each.fold.test) for each in self.outer])
        return held_out[np.argsort(rows)]

    def out_of_fold(self, candidate: Candidate | None = None) -> np.ndarray:
        """One candidate's held-out outputs, or by default those of each fold's own choice."""
        return self.pooled(lambda each: each.outputs(candidate))

    def baseline(self) -> np.ndarray:
        """Each fold's training mean, or its class shares, whose likeliest is the majority."""
        truth = self.samples.truth
        return self.pooled(lambda o: np.broadcast_to(truth[o.fold.train].mean(0), truth.shape))

    def training_scores(self, candidate: Candidate | None = None) -> dict[str, float]:
        """The mean over the folds of the scores on their own training rows."""
        trained = ((each.fold.train, each.outputs(candidate)) for each in self.outer)
        return mean_scores([scores(self.samples.y[at], outputs[at]) for at, outputs in trained])


@dataclass(frozen=True, eq=False)
class Findings:
    """A finished search: its samples, its nested evaluation and the refit on all samples."""

    samples: Samples
    search: Search
    seed: int
    candidates: list[Candidate]
    nested: Evaluation
    beside: list[Evaluation]
    final: OuterFold
    new_varieties: np.ndarray | None = None
    """Like `outputs`, from models that saw no plot of the sample's variety."""
    new_trials: Evaluation | None = None
    """One whose folds hold out whole trials. It may be `nested` itself."""

    @cached_property
    def tested(self) -> Samples:
        return self.samples.take(self.nested.tested)

    @cached_property
    def trained(self) -> Samples:
        """The samples that the final model is fitted on."""
        return self.samples.take(self.final.fold.train)

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.nested.out_of_fold()

    @cached_property
    def design(self) -> Design:
        # Samples that are only for training carry a model's labels, not measurements.
        measured = self.samples if self.final.fold.train.all() else self.tested
        return Design.of(self.tested, self.nested.validation, self.search.treatments, measured)

    @cached_property
    def working(self) -> list[Candidate]:
        return [each for each in self.candidates if not self.nested.failure(each)]

    @property
    def leader(self) -> Candidate:
        """The winner, or the ensemble's best member."""
        return self.final.chosen[0]

    def ensemble(self, outer: OuterFold) -> Ensemble:
        """The model that a fold chose, as fitted on its training rows."""
        members = []
        for candidate in outer.chosen:
            entry = outer.entries[candidate]
            fitted = cast(Fitted, entry.outcome.model)
            # A member asks only for the columns that passed its screening.
            kept = fitted.preparation.kept
            names = list(self.samples.features.columns[entry.columns[kept]])
            preparation = replace(fitted.preparation, kept=np.arange(len(kept)))
            members.append(Member(candidate.name, names, replace(fitted, preparation=preparation)))
        return Ensemble(members)


@dataclass(frozen=True, eq=False)
class Searcher:
    """Carries out one search on one set of samples."""

    samples: Samples
    search: Search
    candidates: list[Candidate]
    fitter: Fitter

    def plan(
        self, validation: Validation, choose: bool, folds: list[Fold] | None = None
    ) -> Evaluation:
        """Lay out the folds. Unless they are to `choose`, only tuned candidates need inner ones."""
        folds = folds or split(self.samples, validation, self.fitter.data.seed)
        studied = [each for each in self.candidates if choose or each.n_variants > 1]
        outer = [OuterFold(f, self._studies(studied, f.train, folds, validation)) for f in folds]
        return Evaluation(self.samples, validation, outer)

    def evaluate(
        self, nested: Evaluation, beside: Sequence[Evaluation] = (), only_chosen: bool = False
    ) -> None:
        """Run the inner loops, let each fold of `nested` choose, and fit every outer fold."""
        every = [each for evaluation in (nested, *beside) for each in evaluation.outer]
        studies = [study for each in every for study in each.studies.values()]
        run_studies(self.fitter, studies, "Choosing models")
        for each in nested.outer:
            each.chosen = self._choose([each])
        pairs = [(each, c) for each in every for c in self.candidates]
        self._fit([(o, c) for o, c in pairs if c in o.chosen or not only_chosen], "Testing models")
        # A choice can still fail on the whole training set. The next best then takes its place.
        while broken := [o for o in nested.outer if any(o.failure(c) for c in o.chosen)]:
            for each in broken:
                each.chosen = self._choose([each])
            self._fit([(each, c) for each in broken for c in each.chosen], "Testing models")

    def refit(self, nested: Evaluation, rows: np.ndarray | None = None) -> OuterFold:
        """The retained candidates, tuned and fitted on these rows or all, as a fold of no test."""
        rows = np.ones(len(self.samples), dtype=bool) if rows is None else rows
        final = OuterFold(Fold(rows, np.zeros_like(rows)), {})
        folds = [each.fold for each in nested.outer]
        while not final.chosen or any(final.failure(each) for each in final.chosen):
            final.chosen = self._choose(nested.outer, final)
            tuned = [c for c in final.chosen if c.n_variants > 1 and c not in final.studies]
            fresh = self._studies(tuned, rows, folds, nested.validation)
            run_studies(self.fitter, list(fresh.values()), "Tuning the model")
            final.studies |= fresh
            self._fit([(final, each) for each in final.chosen], "Fitting the model")
        return final

    def _studies(
        self, studied: list[Candidate], train: np.ndarray, outer: list[Fold], validation: Validation
    ) -> dict[Candidate, Study]:
        seed = self.fitter.data.seed
        inner = inner_folds(self.samples, train, outer, validation, seed) if studied else []
        metric = self.search.class_metric if self.samples.classes else "r2"
        return {c: counted_by_forest(self.fitter, Study(c, inner, metric, seed)) for c in studied}

    def _choose(self, outer: list[OuterFold], final: OuterFold | None = None) -> list[Candidate]:
        """One fold's choice, or that of all for the `final` fit. No fold's test has a say in it.

        It is the winner by the folds' votes and then by mean inner loss, or the candidates that
        are nearly as good as the best.
        """
        working = self._working([*outer, final] if final else outer)
        losses = {each: float(np.mean([own.inner_loss(each) for own in outer])) for each in working}
        votes = Counter(each for own in outer for each in own.chosen)
        if self.search.rule == "winner":
            return [min(losses, key=lambda each: (-votes[each], losses[each]))]
        ranked = sorted(losses, key=losses.__getitem__)[: self.search.ensemble_size]
        best = losses[ranked[0]]
        slack = best * self.search.ensemble_margin
        if self.samples.classes:
            # Near chance the margin would admit anything, and an overconfident member outvotes.
            slack = min(slack, _CLASS_SCORE_MARGIN * max(1 - best, 0))
        return [each for each in ranked if losses[each] <= best + slack]

    def _working(self, folds: list[OuterFold]) -> list[Candidate]:
        failures = {each: _failure(folds, each) for each in self.candidates}
        if all(failures.values()):
            reasons = {reason: each.name for each, reason in reversed(failures.items())}
            lines = [f"  {name}: {reason}" for reason, name in reversed(reasons.items())][:5]
            remedy = "Correct the algorithms' settings, or choose other algorithms or groups."
            raise AerotraitError("\n".join(["Every kind of model failed.", *lines, remedy]))
        return [each for each, failure in failures.items() if not failure]

    def _fit(self, pairs: list[tuple[OuterFold, Candidate]], label: str) -> None:
        pairs = [(outer, candidate) for outer, candidate in pairs if not outer.failure(candidate)]
        tasks = [Task(c, own.variant(c), own.fold.train, c in own.chosen) for own, c in pairs]
        for (outer, each), entry in zip(pairs, run_tasks(self.fitter, tasks, label), strict=True):
            outer.entries[each] = entry
