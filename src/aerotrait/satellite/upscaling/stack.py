"""A satellite model that learns from drone predictions, and is judged on field measurements.

Each fold has labels of its own, from the drone model that never saw its test fields. So the
samples are a stack: the measurements, which are tested and never trained on, and then one copy of
the training pixels for each fold and for the final model. The usual search runs on that, and its
residuals, and so the intervals, hold the drone model's error as well as the satellite's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.model.fitted import Ensemble
from aerotrait.modelling.samples import FEWEST_PLOTS, Samples
from aerotrait.modelling.search.folds import Fold
from aerotrait.modelling.search.nested import Findings
from aerotrait.satellite.upscaling.folds import FieldFolds
from aerotrait.satellite.upscaling.pixel_labels import Labelled
from aerotrait.settings.schema.satellite import Labels
from aerotrait.settings.schema.search import Search

T = TypeVar("T")


class Stack(NamedTuple):
    samples: Samples
    folds: list[Fold]
    final: np.ndarray
    """The rows that the final model learns from."""


@dataclass(frozen=True, eq=False)
class Upscaling:
    """Field measurements with their pixels' features, and the pixels that flights have labelled."""

    ground: Samples
    regions: Sequence[Labelled]
    split: FieldFolds
    settings: Labels
    drone: Findings
    fields: pd.DataFrame
    """Each flown field, with its scene and its number of labelled pixels, or why it has none."""

    @cached_property
    def features(self) -> pd.DataFrame:
        features = pd.concat([each.features for each in self.regions], ignore_index=True)
        return features.reindex(columns=self.ground.features.columns)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.concatenate([each.labels for each in self.regions])

    def of_regions(self, values: Sequence[object]) -> np.ndarray:
        """One value for each region, repeated for its pixels."""
        return np.repeat(np.array(values), [len(each.pixels) for each in self.regions])

    def stack(self, pixels: str) -> Stack:
        """The samples and folds for training on `all` pixels, or on those at `quadrats`."""
        at_quadrats = np.concatenate([each.pixels["quadrat"] for each in self.regions])
        allowed = at_quadrats if pixels == "quadrats" else self._sampled()
        chosen = []
        for number, held in enumerate([*self.split.held_out, frozenset()]):
            free = self.of_regions([not each.region.fields & held for each in self.regions])
            chosen.append(np.flatnonzero(allowed & free & np.isfinite(self.labels[:, number])))
            if len(chosen[-1]) < FEWEST_PLOTS:
                raise AerotraitError(
                    f"Only {len(chosen[-1])} labelled pixels lie outside the fields being tested, "
                    f"and a model needs {FEWEST_PLOTS}. If a mosaic shows several fields, give "
                    "labels.boundaries; otherwise fly more fields, or lower labels.min_cover."
                )
        rows, ground = np.concatenate(chosen), self.ground
        copy = np.repeat(np.arange(-1, len(chosen)), [len(ground), *map(len, chosen)])
        info = pd.concat(_info(each, self.split.tag) for each in self.regions)
        samples = Samples(
            pd.concat([ground.features, self.features.iloc[rows]], ignore_index=True),
            pd.Series(np.append(ground.y, self.labels[rows, copy[len(ground) :]])),
            pd.concat([ground.info, info.iloc[rows]], ignore_index=True),
        )
        folds = [
            Fold(copy == number, np.pad(fold.test, (0, len(rows))))
            for number, fold in enumerate(self.split.folds(ground))
        ]
        return Stack(samples, folds, copy == len(folds))

    def run(self, method: Callable[..., T], search: Search, cache: Path, pixels: str = "") -> T:
        """What `run_search` or `run_experiment` makes of the stack."""
        samples, folds, final = self.stack(pixels or self.settings.pixels)
        search = search.model_copy(update={"validation": self.split.validation})
        return method(samples, search, self.drone.seed, cache, folds=folds, final=final)

    @cached_property
    def _folds(self) -> np.ndarray:
        return self.of_regions([-1 if each.fold is None else each.fold for each in self.regions])

    def held_out_labels(self) -> np.ndarray:
        """Each pixel's label in the fold that holds it out."""
        folds = self._folds
        return np.where(folds >= 0, self.labels[np.arange(len(folds)), folds], np.nan)

    def held_out_pixels(self, by_fold: Sequence[Ensemble]) -> np.ndarray:
        """What a satellite model says of each pixel in that fold."""
        found = np.full(len(self._folds), np.nan)
        for fold in np.unique(self._folds[self._folds >= 0]):
            own = self._folds == fold
            found[own] = by_fold[fold].outputs(self.features[own])[:, 0]
        return found

    def _sampled(self) -> np.ndarray:
        """Which pixels may be trained on. Labels have no say in it, so no test field has."""
        order = np.random.default_rng(self.drone.seed).permutation(len(self.labels))
        return order < self.settings.max_pixels


def _info(labelled: Labelled, tag: str) -> pd.DataFrame:
    region, pixels = labelled.region, labelled.pixels
    place = pixels["row"].astype("str") + " " + pixels["column"].astype("str")
    own = {"trial": region.trial, "flight": labelled.clip.scene, "date": str(labelled.clip.date)}
    # The inner folds hold out whole fields too.
    own[tag] = " + ".join(sorted(region.fields)) or region.name
    return pd.DataFrame({"plot_id": f"{region.flight} {region.name} " + place}).assign(**own)
