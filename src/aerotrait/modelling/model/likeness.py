"""The ways in which two plots of one trial can be alike, each a term of the refit.

No measurement of the trial has a part in them, so a measured plot can be left out exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_most
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.modelling.model.domain import distances
from aerotrait.modelling.model.preparation import informative
from aerotrait.modelling.samples import feature_matrix

PLACE = ["field", "row", "column"]
# Each term's usual variance, against that of a plot's own error, and the standard deviation of its
# logarithm. With ten measured plots these carry the refit; with a hundred they hardly matter.
TERMS = {
    "prediction": (0.05, 1.5),
    "features": (0.3, 1.2),
    "faint features": (0.4, 1.2),
    "curved features": (0.7, 1.2),
    "neighbours": (0.2, 1.0),
    "trend": (0.3, 1.5),
    "row": (0.05, 1.0),
    "column": (0.03, 1.0),
    "variety": (0.5, 1.0),
}
# A row of numbers starts with three leads, in the trait's unit: the prediction, the variety's
# earlier record, and that record as far as this season's flights show it.
LEADS = slice(3)
_VALUE, _RECORD, _SEEN, _FIELD, _ROW, _COLUMN, _VARIETY, _FEATURES = range(8)
_COMPONENTS = 60
_MOST_PLOTS_COMPARED = 1500
_ROWS_AT_ONCE = 2000
# In standard deviations. One wild reading would otherwise be a component of its own.
_WILD = 4
# In plots: how far neighbours and the field's trend reach.
_NEAR, _FAR = 3, 10
# In widths of the predictions' middle four fifths: five standard deviations of a bell curve.
_ABSURD = 2
_CURVE = 2.0
_FEWEST_RECORDS = 20
_RIDGE = 20


@dataclass(frozen=True, eq=False)
class NewPlots:
    """What is known of a trial's plots, besides a model's predictions. All by one index."""

    features: pd.DataFrame
    places: pd.DataFrame | None = None
    """`field`, `row` and `column`, as numbers."""
    varieties: pd.Series | None = None
    earlier: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """By variety: how far above their trials' means its plots were, as `earlier_records` gives."""

    def take(self, rows: np.ndarray) -> "NewPlots":
        places, varieties = (
            None if own is None else own.iloc[rows] for own in (self.places, self.varieties)
        )
        return NewPlots(self.features.iloc[rows], places, varieties, self.earlier)


def earlier_records(values: pd.Series, varieties: pd.Series, trials: pd.Series) -> pd.Series:
    """Each variety's mean difference from its trials, drawn in if it was in few of them.

    >>> trial = pd.Series(["a", "a", "b", "b"])
    >>> earlier_records(pd.Series([1, 3, 10, 14]), pd.Series([*"xyxy"]), trial).to_dict()
    {'x': -1.0, 'y': 1.0}
    """
    apart = values - values.groupby(trials).transform("mean")
    each = apart.groupby([spelling_keys(varieties), trials]).mean().groupby(level=0)
    return each.sum() / (each.count() + 1)


@dataclass(frozen=True, eq=False)
class Encoding:
    """From a plot's prediction, features, place and variety to one row of numbers."""

    columns: list[str]
    centre: np.ndarray
    scale: np.ndarray
    rotation: np.ndarray
    """From standardised features to their components, whose variances sum to 1."""
    sizes: np.ndarray
    """The components' standard deviations."""
    varieties: list[str]
    records: np.ndarray
    seen: np.ndarray
    """From the components to the earlier record, as far as this season's flights show it."""
    value_mean: float
    value_sd: float
    value_range: np.ndarray
    """Of the middle four fifths of the predictions."""

    @classmethod
    def learn(cls, value: np.ndarray, plots: NewPlots) -> "Encoding":
        some = np.flatnonzero(np.isfinite(value))
        some = np.random.default_rng(0).permutation(some)[:_MOST_PLOTS_COMPARED]
        middle = np.quantile(value[some], [0.1, 0.9])
        value = tamed(value, middle)
        X = feature_matrix(plots.features.iloc[some])
        kept = informative(X) if X.size else np.zeros(0, bool)
        X = X[:, kept]
        centre, scale = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
        X = np.clip(X, centre - _WILD * scale, centre + _WILD * scale)
        centre, scale = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
        keys = _keys(plots.varieties, len(value))
        names = sorted(set(keys.dropna()))
        records = plots.earlier.reindex(names)
        record = keys.iloc[some].map(records).to_numpy(float)
        known = np.isfinite(record)
        records = (records - (record[known].mean() if known.any() else 0)).fillna(0)
        record = keys.iloc[some].map(records).fillna(0).to_numpy(float)
        Z = _standardised(X, centre, scale)
        rotation, sizes = _components(Z)
        seen = np.zeros(len(sizes))
        if known.sum() >= _FEWEST_RECORDS:
            points = Z[known] @ rotation
            points -= points.mean(axis=0)
            penalty = _RIDGE * np.eye(len(sizes)) / max(len(sizes), 1)
            seen = np.linalg.solve(points.T @ points + penalty, points.T @ record[known])
            seen *= record.std() / (np.std(Z @ rotation @ seen) or 1)
        return cls(
            *(list(plots.features.columns[kept]), centre, scale, rotation, sizes),
            *(names, records.to_numpy(float), seen),
            *(float(value[some].mean()), float(value[some].std()) or 1.0, middle),
        )

    def points(self, value: np.ndarray, plots: NewPlots) -> np.ndarray:
        """A row for each plot. One that lacks its prediction or most features starts with NaN."""
        if absent := [name for name in self.columns if name not in plots.features]:
            raise AerotraitError(
                f"The adapted model needs features that are not there: {listing(absent)}. It is "
                "for the flights of the trial that it was adapted to."
            )
        points = np.full((len(value), _FEATURES + len(self.sizes)), np.nan)
        points[:, _VALUE] = tamed(value, self.value_range) - self.value_mean
        for start in range(0, len(value) if self.columns else 0, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            X = feature_matrix(plots.features.iloc[part][self.columns])
            points[part, _FEATURES:] = _standardised(X, self.centre, self.scale) @ self.rotation
            points[part, _VALUE][is_most(np.isnan(X).mean(axis=1))] = np.nan
        if plots.places is not None:
            points[:, _FIELD:_VARIETY] = plots.places[PLACE].to_numpy(float, na_value=np.nan)
        codes = pd.Index(self.varieties).get_indexer(_keys(plots.varieties, len(value)))
        points[:, _VARIETY] = np.where(codes < 0, np.nan, codes)
        points[:, _RECORD] = np.append(self.records, 0)[codes]
        points[:, _SEEN] = points[:, _FEATURES:] @ self.seen
        return points

    def terms(self, first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
        """How alike each of the `first` plots is to each of the `second`, for each of `TERMS`."""
        for ours, theirs in zip(self._straight(first), self._straight(second), strict=True):
            yield ours @ theirs.T
        yield np.exp(-((distances(first[:, _FEATURES:], second[:, _FEATURES:]) / _CURVE) ** 2))
        field, row, column, variety = (
            np.abs(first[:, [k]] - second[:, k]) for k in (_FIELD, _ROW, _COLUMN, _VARIETY)
        )
        here = (field == 0) & np.isfinite(row + column)
        apart = np.where(here, np.sqrt(row**2 + column**2), 100 * _FAR)
        yield np.exp(-apart / _NEAR)
        yield (1 + apart / _FAR) * np.exp(-apart / _FAR)
        yield here & (row == 0)
        yield here & (column == 0)
        yield variety == 0

    def own_terms(self, points: np.ndarray) -> np.ndarray:
        """Terms × plots: each plot against itself. An unknown place or variety is still one."""
        straight = [(each**2).sum(axis=1) for each in self._straight(points)]
        return np.vstack([*straight, np.ones((len(TERMS) - len(straight), len(points)))])

    def _straight(self, points: np.ndarray) -> list[np.ndarray]:
        features = points[:, _FEATURES:]
        faint = features / np.sqrt(self.sizes * self.sizes.sum())
        return [points[:, [_VALUE]] / self.value_sd, features, faint]


def tamed(value: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """A model can go wild on a few plots of a new trial, such as those that a flight missed.

    No measured plot may show that. So far predictions are reined in, and absurd ones say nothing.
    """
    if not (width := middle[1] - middle[0]):
        return value
    absurd = np.abs(value - middle.mean()) > _ABSURD * width
    reined = np.clip(value, middle[0] - width / 2, middle[1] + width / 2)
    return np.where(absurd, middle.mean(), reined)


def _keys(varieties: pd.Series | None, count: int) -> pd.Series:
    return pd.Series([None] * count, dtype="str") if varieties is None else spelling_keys(varieties)


def _standardised(X: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.clip((X - centre) / scale, -_WILD, _WILD))


def _components(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not Z.size:
        return np.zeros((0, 0)), np.zeros(0)
    wide = Z.shape[1] > len(Z)
    squares, vectors = np.linalg.eigh(Z @ Z.T if wide else Z.T @ Z)
    top = np.flatnonzero(squares > 1e-9 * squares[-1])[::-1][:_COMPONENTS]
    squares, vectors = squares[top], vectors[:, top]
    rotation = Z.T @ vectors / np.sqrt(squares) if wide else vectors
    return rotation / np.sqrt(squares.sum() / len(Z)), np.sqrt(squares / squares.sum())
