"""The trained model: what is registered, stored and applied to new plots."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json, replacing, write_json
from aerotrait.core.formats import MODEL_FORMAT, require_readable
from aerotrait.core.rules import is_few, is_most
from aerotrait.modelling.model.archives import pack, unpack
from aerotrait.modelling.model.domain import Domain
from aerotrait.modelling.model.fitted import Ensemble, Fitted, Member
from aerotrait.modelling.model.intervals import Calibration, set_names
from aerotrait.modelling.samples import feature_matrix

T = TypeVar("T")

_MANIFEST = "model.json"
_UNCERTAINTY = "uncertainty.npz"
# Preparing a table copies it several times. Small parts keep the copies small and the cores busy.
_CELLS_AT_ONCE = 1 << 19
_FEWEST_ROWS = 500


@dataclass(frozen=True, eq=False)
class TraitModel:
    """The candidates refitted on all samples, with what it takes to say how far to trust them.

    `fold_models[k - 1]` was chosen and fitted without outer fold k.
    """

    final: Ensemble
    fold_models: list[Ensemble]
    calibration: Calibration
    domain: Domain
    classes: list[str] | None = None

    @cached_property
    def feature_names(self) -> list[str]:
        """The columns that `predict` needs."""
        ensembles = [self.final, *self.fold_models]
        return list(dict.fromkeys(name for each in ensembles for name in each.feature_names))

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """`value`, `lower`, `upper`, `dissimilarity` and `in_domain` for each row.

        For classes, the `value` is the likeliest one, and `probability_<class>` and the plausible
        `set` replace the bounds. A row that lacks most of the features, such as a plot off the
        mosaic, gets no value: imputation would give it a plausible one that nothing supports.
        """
        return self.held_out(features, pd.Series(np.nan, features.index))

    def held_out(
        self, features: pd.DataFrame, fold: pd.Series, level: bool = False
    ) -> pd.DataFrame:
        """As `predict`, but a row with a `fold` number is left to the model that never saw it.

        Pass a whole flight. Outside the domain each fold's model drifts by its own amount, which
        would show as blocks on a map, so there they are all brought to the final model's level.
        Set `level` to do so anywhere, as ranking these rows among the others needs: a fold's model
        may never have seen their site.
        """
        every, dissimilarity = self._outputs(self._needed(features))
        blind, in_domain = np.isnan(dissimilarity), dissimilarity <= self.domain.threshold
        folds = fold.to_numpy(dtype=float, na_value=np.nan)
        if len(trained := np.flatnonzero(~np.isnan(folds))):
            drifted = level or (not blind.all() and is_few(in_domain[~blind].mean()))
            own = _levelled(every, every[~blind].mean(axis=0)) if drifted else every
            every[trained] = own[trained, folds[trained].astype(int), None]
        every[blind] = np.nan
        table = self._table(every[:, 0], every[:, 1:])
        table = table.assign(dissimilarity=dissimilarity, in_domain=in_domain)
        return table.set_axis(features.index)

    def moved_features(self, features: pd.DataFrame) -> pd.DataFrame:
        """What sets these plots apart from the training samples: `feature` and `shift`."""
        return self.domain.moved(self._needed(features))

    def _needed(self, features: pd.DataFrame) -> pd.DataFrame:
        if absent := [name for name in self.feature_names if name not in features.columns]:
            raise AerotraitError(
                f"The model needs features that are not there: {listing(absent)}. Add the layer or "
                "band that they come from, or train a model without them."
            )
        return features[self.feature_names]

    def _outputs(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Rows × (final, then fold models) × outputs, and the dissimilarity (NaN if blind)."""
        size = max(_CELLS_AT_ONCE // features.shape[1], _FEWEST_ROWS)
        edges = np.linspace(0, len(features), 2 + len(features) // size, dtype=int)
        parts = [features.iloc[start:end] for start, end in pairwise(edges)]
        outputs, dissimilarity = zip(*_side_by_side(self._part_outputs, parts), strict=True)
        return np.concatenate(outputs), np.concatenate(dissimilarity)

    def _part_outputs(self, part: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        table = pd.DataFrame(feature_matrix(part), columns=part.columns, copy=False)
        each = [model.outputs(table) for model in (self.final, *self.fold_models)]
        blind = is_most(table[self.final.feature_names].isna().to_numpy().mean(axis=1))
        return np.stack(each, axis=1), np.where(blind, np.nan, self.domain.dissimilarity(table))

    def _table(self, outputs: np.ndarray, by_fold: np.ndarray) -> pd.DataFrame:
        table = output_table(outputs, self.classes, "value")
        if self.classes:
            table["set"] = set_names(self.calibration.sets(by_fold), outputs, self.classes)
        else:
            lower, upper = self.calibration.bounds(by_fold[:, :, 0]).T
            table["lower"] = np.minimum(lower, outputs[:, 0])
            table["upper"] = np.maximum(upper, outputs[:, 0])
        return table

    def save(self, folder: Path) -> None:
        """Write the model as a folder of its own, replacing any that is there."""
        ensembles = [self.final, *self.fold_models]
        listed = [[{"name": m.name, "columns": m.columns} for m in e.members] for e in ensembles]
        manifest = {"format": MODEL_FORMAT, "classes": self.classes, "ensembles": listed}
        with replacing(Path(folder)) as draft:
            write_json(manifest, draft / _MANIFEST)
            (draft / _UNCERTAINTY).write_bytes(
                pack(calibration=self.calibration, domain=self.domain)
            )
            for fold, ensemble in enumerate(ensembles):
                for number, member in enumerate(ensemble.members):
                    _member_file(draft, fold, number).write_bytes(member.fitted.to_bytes())

    @classmethod
    def load(cls, folder: Path) -> "TraitModel":
        try:
            return cls._load(Path(folder))
        except (OSError, EOFError, ValueError, KeyError, BadZipFile) as error:
            raise AerotraitError(
                f"The model in {folder} is missing or damaged ({error}). Restore it with "
                "`dvc pull` or `dvc checkout`, or train it again."
            ) from error

    @classmethod
    def _load(cls, folder: Path) -> "TraitModel":
        manifest = read_json(folder / _MANIFEST)
        require_readable(folder, manifest["format"], MODEL_FORMAT)

        def fitted(fold: int, number: int) -> Fitted:
            return Fitted.from_bytes(_member_file(folder, fold, number).read_bytes())

        final, *fold_models = (
            Ensemble([Member(**entry, fitted=fitted(fold, n)) for n, entry in enumerate(entries)])
            for fold, entries in enumerate(manifest["ensembles"])
        )
        parts = unpack((folder / _UNCERTAINTY).read_bytes())
        calibration, domain = Calibration(**parts["calibration"]), Domain(**parts["domain"])
        return cls(final, fold_models, calibration, domain, manifest["classes"])


def _side_by_side(function: Callable[[pd.DataFrame], T], parts: list[pd.DataFrame]) -> list[T]:
    # Any thread but the main one is among several already, as in a server or a Dask worker.
    if len(parts) == 1 or threading.current_thread() is not threading.main_thread():
        return [function(part) for part in parts]
    from threadpoolctl import threadpool_limits

    from aerotrait.core.parallel import parallel_map

    with threadpool_limits(1):
        return list(parallel_map(function, parts, "Predicting", threads=True))


def _levelled(outputs: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each model's outputs, moved from its own mean to the first model's."""
    if outputs.shape[2] == 1:
        return outputs - means + means[0]
    odds = (outputs + 1e-9) * (means[0] + 1e-9) / (means + 1e-9)
    return odds / odds.sum(axis=2, keepdims=True)


def _member_file(folder: Path, fold: int, number: int) -> Path:
    return folder / (f"fold-{fold}-member-{number}.npz" if fold else f"member-{number}.npz")


def output_table(outputs: np.ndarray, classes: list[str] | None, name: str) -> pd.DataFrame:
    """Outputs as a column called `name`, followed by the probability of each class."""
    if not classes:
        return pd.DataFrame({name: outputs[:, 0]})
    table = pd.DataFrame(outputs, columns=[f"probability_{each}" for each in classes])
    likeliest = pd.Series(np.array(classes)[outputs.argmax(axis=1)], dtype="str")
    table.insert(0, name, likeliest.mask(np.isnan(outputs[:, 0])))
    return table
