"""The fields that each fold holds out, and the drone models that have seen none of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.threads import quietly_on_one_thread
from aerotrait.modelling.model.domain import Domain
from aerotrait.modelling.model.fitted import Ensemble
from aerotrait.modelling.results.explanations import rough_importance
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.folds import Fold, inner_folds, resolve, split
from aerotrait.modelling.search.nested import Findings, OuterFold
from aerotrait.modelling.search.searching import run_search
from aerotrait.settings.schema.search import Search, Validation


@dataclass(frozen=True)
class FieldFolds:
    """One split by field, which every model of a comparison shares."""

    validation: Validation
    tag: str
    held_out: list[frozenset[str]]

    @classmethod
    def of(cls, validation: Validation, drone: Samples, ground: Samples, seed: int) -> "FieldFolds":
        """Split the flown fields as the drone experiment would, and deal out the others."""
        tag = validation.group or validation.leave_out or "trial"
        named = {} if validation.leave_out else {"group": tag}
        validation = validation.model_copy(update={"beside": [], **named})
        for samples in (ground, drone):
            samples.require_tags([tag], "validation")
            if samples.info[tag].isna().any() or samples.codes(["trial", "plot_id", tag]).max() > (
                samples.plots.max()
            ):
                raise AerotraitError(
                    f'With labels, the tag "{tag}" has to give every plot one field. Fill it in, '
                    "or set validation.group to the tag that does."
                )
        validation = resolve(validation, drone)
        flown = [set(drone.info[tag][fold.test]) for fold in split(drone, validation, seed)]
        seen = set(ground.info[tag])
        if validation.scheme != "holdout":
            for number, field in enumerate(sorted(seen - set(drone.info[tag]))):
                flown[number % len(flown)].add(field)
        if not (held_out := [frozenset(fields) for fields in flown if fields & seen]):
            raise AerotraitError(
                "No test field has a record with a clear scene. Raise validation.test_share."
            )
        return cls(validation, tag, held_out)

    def folds(self, samples: Samples) -> list[Fold]:
        tests = (samples.info[self.tag].isin(fields).to_numpy() for fields in self.held_out)
        return [Fold(~test, test) for test in tests]

    def search(self, samples: Samples, search: Search, seed: int, cache: Path | None) -> Findings:
        own = search.model_copy(update={"validation": self.validation})
        return run_search(samples, own, seed, cache, self.folds(samples))


@dataclass(frozen=True)
class Labeller:
    """A drone model and its domain, both made of the same training fields alone."""

    model: Ensemble
    domain: Domain

    def predict(self, cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's value, and whether the cell is in the domain."""
        inside = self.domain.dissimilarity(cells) <= self.domain.threshold
        return self.model.outputs(cells)[:, 0], inside


def labellers(drone: Findings, seed: int) -> list[Labeller]:
    """One for each outer fold, and last the one that has seen every field."""
    return [
        Labeller(drone.ensemble(outer), domain_of(drone, outer, seed))
        for outer in (*drone.nested.outer, drone.final)
    ]


def domain_of(findings: Findings, outer: OuterFold, seed: int) -> Domain:
    """The domain of one fold's model, from its training rows, with whole fields held out."""
    samples, nested, train = findings.samples, findings.nested, outer.fold.train
    model, own = findings.ensemble(outer), samples.take(train)
    inner = inner_folds(samples, train, [o.fold for o in nested.outer], nested.validation, seed)
    importance = rough_importance(model, own, seed)
    with quietly_on_one_thread():
        masks = [(fold.train[train], fold.test[train]) for fold in inner]
        return Domain.learn(own.features[model.feature_names], importance, masks)
