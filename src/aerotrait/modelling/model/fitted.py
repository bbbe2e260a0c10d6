"""Fitted candidates, and the average of several."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.modelling.model.archives import pack, unpack
from aerotrait.modelling.model.predictors import Network, Predictor, Wrapped
from aerotrait.modelling.model.preparation import Preparation
from aerotrait.modelling.samples import feature_matrix

# Rows are prepared and predicted in parts that stay in the processor's cache.
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Decoding:
    """From an estimator's outputs to the trait: `outputs @ matrix + offset`.

    It restores a quantity's unit, and gives classes that a training set lacked a probability of 0.
    """

    matrix: np.ndarray
    offset: np.ndarray

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        return outputs @ self.matrix + self.offset


@dataclass(frozen=True, eq=False)
class Fitted:
    """One candidate after one fit, from raw feature values to the trait."""

    preparation: Preparation
    predictor: Predictor
    decoding: Decoding

    def outputs(self, prepared: np.ndarray) -> np.ndarray:
        """What it says of rows that its `preparation` was applied to."""
        return self.decoding.apply(self.predictor.predict(prepared))

    def to_bytes(self) -> bytes:
        predictor = {self.predictor.stored_as: self.predictor}
        return pack(preparation=self.preparation, **predictor, decoding=self.decoding)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Fitted":
        parts = unpack(data)
        preparation, decoding = parts.pop("preparation"), parts.pop("decoding")
        ((role, values),) = parts.items()
        return cls(Preparation(**preparation), _predictor(role)(**values), Decoding(**decoding))


def _predictor(role: str) -> Any:
    if role == "trees":
        from aerotrait.modelling.model.trees import Trees

        return Trees
    return {each.stored_as: each for each in (Network, Wrapped)}[role]


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted candidate, with the names of the columns that it reads."""

    name: str
    columns: list[str]
    fitted: Fitted


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The average of one or more fitted candidates."""

    members: list[Member]

    @cached_property
    def feature_names(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.columns))

    def outputs(self, features: pd.DataFrame) -> np.ndarray:
        """Rows × 1 for a quantity, or rows × classes of probabilities. Every gap is imputed."""
        X = feature_matrix(features[self.feature_names])
        parts = np.array_split(X, 1 + len(X) // _ROWS_AT_ONCE)
        return np.concatenate([self._mean(part) for part in parts])

    def _mean(self, X: np.ndarray) -> np.ndarray:
        each: dict[Member, np.ndarray] = {}
        for preparation, members in self._preparations:
            prepared = preparation.apply(X)
            each |= {member: member.fitted.outputs(prepared) for member in members}
        return np.mean([each[member] for member in self.members], axis=0)

    @cached_property
    def _preparations(self) -> list[tuple[Preparation, list[Member]]]:
        """Each distinct preparation, made to read `feature_names`, with the members that use it."""
        position = {name: number for number, name in enumerate(self.feature_names)}
        shared: dict[bytes, tuple[Preparation, list[Member]]] = {}
        for member in self.members:
            own = member.fitted.preparation
            own = replace(own, kept=np.array([position[member.columns[k]] for k in own.kept]))
            shared.setdefault(pack(preparation=own), (own, []))[1].append(member)
        return list(shared.values())
