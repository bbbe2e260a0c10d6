"""The table that an experiment learns from."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, suggestion

log = logging.getLogger(__name__)

FEWEST_PLOTS = 10
COORDINATES = ["easting", "northing"]
GRID = ["grid_column", "grid_row"]


@dataclass(frozen=True)
class Samples:
    """Measured samples: one row each in `features`, `target` and `info`, with the same index.

    `target` is float, or an ordered Categorical of class names. `info` has `trial` and `plot_id`,
    which together name a plot; several rows may share one. It may have `flight`, and `easting`
    and `northing` in metres, comparable within a trial. Plots without shapes have `grid_row` and
    `grid_column` instead. Every other column is a text tag.
    """

    features: pd.DataFrame
    target: pd.Series
    info: pd.DataFrame

    def __len__(self) -> int:
        return len(self.target)

    @property
    def classes(self) -> list[str] | None:
        """The class names, lowest first, or None for a quantity."""
        if isinstance(self.target.dtype, pd.CategoricalDtype):
            return [str(name) for name in self.target.cat.categories]
        return None

    @cached_property
    def X(self) -> np.ndarray:
        return feature_matrix(self.features)

    @cached_property
    def y(self) -> np.ndarray:
        """The measurements, or each sample's position in `classes`."""
        if self.classes:
            return self.target.cat.codes.to_numpy(dtype=np.int64)
        return self.target.to_numpy(dtype=np.float64, na_value=np.nan)

    @property
    def truth(self) -> np.ndarray:
        """The outputs of a perfect model: the measurement, or probability 1 for the class."""
        return np.eye(len(self.classes))[self.y] if self.classes else self.y[:, None]

    @cached_property
    def plots(self) -> np.ndarray:
        """A number for each sample's plot."""
        return self.codes(["trial", "plot_id"])

    @property
    def n_plots(self) -> int:
        return len(np.unique(self.plots))

    @property
    def located(self) -> bool:
        return set(COORDINATES) <= set(self.info)

    @property
    def placed(self) -> bool:
        """Whether it is known which plots are neighbours, if not how far apart."""
        return self.located or set(GRID) <= set(self.info)

    @property
    def tags(self) -> list[str]:
        return [name for name in self.info if name not in ("plot_id", *COORDINATES, *GRID)]

    @property
    def naming(self) -> list[str]:
        """The columns of `info` that tell the samples apart."""
        return [name for name in ("trial", "plot_id", "flight") if name in self.info]

    def rows_by(self, tags: list[str]) -> list[np.ndarray]:
        """The positions of the samples with each combination of these tags."""
        return list(pd.Series(self.y).groupby(self.codes(tags)).indices.values())

    def codes(self, tags: Sequence[str]) -> np.ndarray:
        """Number the combinations of these tags from 0, whatever the order of the rows."""
        by = list(dict.fromkeys(tags)) or np.zeros(len(self))
        return self.info.groupby(by, dropna=False, observed=True).ngroup().to_numpy()

    def count(self, tags: Sequence[str]) -> int:
        """How many combinations of these tags there are."""
        return int(self.codes(tags).max(initial=-1)) + 1

    def take(self, rows: np.ndarray) -> "Samples":
        """The samples at these positions, or under this mask. They keep their index."""
        return Samples(self.features.iloc[rows], self.target.iloc[rows], self.info.iloc[rows])

    def require_tags(self, tags: Iterable[str], key: str) -> None:
        """Refuse a tag, named under the setting `key`, that the samples lack."""
        for tag in tags:
            if tag not in self.info:
                raise AerotraitError(
                    f'{key} names the tag "{tag}", which the samples do not have. '
                    f"{suggestion(tag, self.tags)}"
                )


def feature_matrix(features: pd.DataFrame) -> np.ndarray:
    """The features as floats, with NaN for whatever is not finite."""
    values = np.array(features.to_numpy(dtype=np.float64, na_value=np.nan), order="C")
    values[np.isinf(values)] = np.nan
    return values


def usable(samples: Samples) -> Samples:
    """The samples that have a measurement and a feature. Raises if no model can come of them."""
    measured = samples.y >= 0 if samples.classes else np.isfinite(samples.y)
    seen = ~np.isnan(samples.X).all(axis=1)
    if measured.any() and not seen.any():
        raise AerotraitError(
            "No measured plot has any feature value. Check that the plots lie on the imagery."
        )
    if (blind := measured & ~seen).any():
        names = listing(samples.info["plot_id"][blind].unique())
        log.warning(f"Left out {blind.sum()} measured samples with no feature values: {names}.")
    kept = samples.take(measured & seen)
    if kept.n_plots < FEWEST_PLOTS:
        raise AerotraitError(
            f"Only {kept.n_plots} plots have both a measurement and features, and validating a "
            f"model takes at least {FEWEST_PLOTS}. Measure more plots, or check that the IDs in "
            "the field book match the plot layer."
        )
    if len(np.unique(kept.y)) < 2:
        raise AerotraitError(
            f"Every measurement is {kept.target.iloc[0]}, so there is nothing to learn. Check the "
            "trait's column, or measure plots that differ."
        )
    return kept
