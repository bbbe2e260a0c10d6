"""What a trial's measured plots add to a registered model, as a value that can be stored."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

# SciPy is imported where it is used: a flight without measurements need not wait for it.
import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import replacing
from aerotrait.modelling.model.archives import pack, unpack
from aerotrait.modelling.model.intervals import set_names
from aerotrait.modelling.model.likeness import Encoding, NewPlots, tamed
from aerotrait.modelling.model.refit import Refit
from aerotrait.modelling.model.trait_model import output_table

_PROBABILITY = "probability_"


@dataclass(frozen=True, eq=False)
class Correction:
    """It needs only the model's predictions, and so suits raster cells as well as plots."""

    reach: float
    """Half an interval's width. For classes: 1 − the least probability of one in a set."""
    offset: float = 0.0
    slope: float = 1.0
    weights: np.ndarray | None = None
    """Of the classes."""

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.weights is None:
            return with_values(table, self.offset + self.slope * table["value"], self.reach)
        return with_chances(table, chances_of(table) * self.weights, self.reach)


@dataclass(frozen=True, eq=False)
class Errors:
    """The size of a refit's errors, from the plots that it left out."""

    scale: float
    """Times the refit's deviation, a plot's standard error."""
    reach: float
    """Half an interval's width in standard errors. For classes, as in a `Correction`."""

    def table(self, given: pd.DataFrame, value: np.ndarray, deviation: np.ndarray) -> pd.DataFrame:
        """The `given` predictions with a refit's in their place. Classes count as 0, 1, 2, ..."""
        from scipy.special import ndtr

        error = self.scale * deviation
        if not (classes := classes_of(given)):
            return with_values(given, value, self.reach * error)
        limits = np.array([-np.inf, *np.arange(len(classes) - 1) + 0.5, np.inf])
        below = ndtr((limits - value[:, None]) / error[:, None])
        return with_chances(given, np.diff(below), self.reach)


@dataclass(frozen=True, eq=False)
class Adapted:
    """A correction, and the refit that takes its place on plots if that did better."""

    correction: Correction
    encoding: Encoding | None = None
    refit: Refit | None = None
    errors: Errors | None = None

    @property
    def feature_names(self) -> list[str]:
        """The columns that `predict` needs, of the trial's own flights."""
        return self.encoding.columns if self.encoding else []

    @property
    def uses_records(self) -> bool:
        """Whether it knows what some of the varieties did in earlier trials."""
        return bool(self.encoding and self.encoding.records.any())

    def predict(
        self,
        predicted: pd.DataFrame,
        features: pd.DataFrame,
        places: pd.DataFrame | None = None,
        varieties: pd.Series | None = None,
    ) -> pd.DataFrame:
        """The registered model's `predicted` table, adapted. All have the same rows in one order.

        `places` has `field`, `row` and `column`. A plot without a place or variety gets an average
        one, and a plot that lacks most of the `features` gets the correction.
        """
        table = self.correction.apply(predicted)
        if self.encoding and self.refit and self.errors:
            if not classes_of(predicted):
                value = tamed(numbers_of(predicted), self.encoding.value_range)
                table = self.correction.apply(predicted.assign(value=value))
            plots = NewPlots(features, places, varieties)
            points = self.encoding.points(numbers_of(predicted), plots)
            rows = np.flatnonzero(np.isfinite(points[:, 0]))
            found = self.refit.predict(self.encoding, points[rows])
            table.iloc[rows] = self.errors.table(predicted.iloc[rows], *found)
        return table

    def to_bytes(self) -> bytes:
        return pack(**{role: part for role, part in vars(self).items() if part})

    def save(self, file: Path) -> None:
        """Write one .npz archive."""
        with replacing(Path(file)) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, file: Path) -> "Adapted":
        kinds = {"correction": Correction, "encoding": Encoding, "refit": Refit, "errors": Errors}
        try:
            parts = unpack(Path(file).read_bytes())
            return cls(**{role: kinds[role](**values) for role, values in parts.items()})
        except (OSError, EOFError, ValueError, KeyError, BadZipFile) as error:
            raise AerotraitError(
                f"The adapted model {file} is missing or damaged ({error}). Restore it with "
                "`dvc pull` or `dvc checkout`, or make its map again."
            ) from error


def classes_of(table: pd.DataFrame) -> list[str]:
    return [name.removeprefix(_PROBABILITY) for name in table if name.startswith(_PROBABILITY)]


def chances_of(table: pd.DataFrame) -> np.ndarray:
    return table[[_PROBABILITY + name for name in classes_of(table)]].to_numpy(float)


def numbers_of(table: pd.DataFrame) -> np.ndarray:
    """The values, or each plot's expected position among the classes."""
    if classes := classes_of(table):
        return chances_of(table) @ np.arange(len(classes))
    return table["value"].to_numpy(float)


def with_values(
    table: pd.DataFrame, value: np.ndarray | pd.Series, reach: np.ndarray | float
) -> pd.DataFrame:
    return table.assign(value=value, lower=value - reach, upper=value + reach)


def with_chances(table: pd.DataFrame, odds: np.ndarray, limit: float) -> pd.DataFrame:
    chances, classes = odds / odds.sum(axis=1, keepdims=True), classes_of(table)
    fresh = output_table(chances, classes, "value")
    fresh["set"] = set_names(1 - chances <= limit + 1e-9, chances, classes)
    return table.assign(**{name: fresh[name].array for name in fresh})
