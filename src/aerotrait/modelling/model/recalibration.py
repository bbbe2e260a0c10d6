"""Checking a model on a new flight's few measurements, and correcting it where that helps.

Light, growth stage and processing shift a new flight's features, so its values are often biased
though they still rank the plots. A correction is tried with each measured plot left out in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.rules import is_few
from aerotrait.modelling.model.intervals import SET_SEPARATOR, quantile_of, residuals_of, set_names
from aerotrait.modelling.model.trait_model import output_table
from aerotrait.modelling.prediction_scores import correlation, defined, scores

FEWEST_MEASURED = 5
# A correction has to remove this share of the squared error. Less is within the reach of chance.
_WORTHWHILE = 0.1
# A few plots say little about the slope. It starts at 1 with this standard deviation, and stays
# positive so that the plots keep their order.
_SLOPE_SD = 0.4
_LOWEST_SLOPE = 0.1
_SIGNIFICANCE = 0.05
_PROBABILITY = "probability_"

Adjustment = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Recalibration:
    """The predictions to use, what was done and why, and the same correction for other rows."""

    table: pd.DataFrame
    report: dict[str, Any]
    apply: Adjustment
    clauses: tuple[str, str] = ("", "")
    """With a correction, the summary's two parts: the accuracy without it, and with it."""


def recalibrate(predicted: pd.DataFrame, measured: pd.Series, level: float) -> Recalibration:
    """Score one flight's `predicted` table on its `measured` plots, and correct it if that helps.

    `measured` has the same index, and is missing for plots that the predictions depend on. In a
    corrected table, a measured plot has the value that the other measurements give it.
    """
    rows = np.flatnonzero(measured.notna().to_numpy() & predicted["value"].notna().to_numpy())
    report: dict[str, Any] = {"n_measured": len(rows), "corrected": False}

    def unchanged(summary: str) -> Recalibration:
        return Recalibration(predicted, report | {"summary": summary}, lambda table: table)

    if not len(rows):
        return unchanged("No measured plot has a prediction, so nothing was checked.")
    kind = _Classes if "set" in predicted else _Quantity
    check = kind(predicted.iloc[rows], measured.iloc[rows], level)
    report["before"] = before = check.accuracy(check.given)
    found = f"On {len(rows)} measured plots, {check.describe(before)}"
    if len(rows) < FEWEST_MEASURED:
        return unchanged(f"{found}; a correction takes at least {FEWEST_MEASURED}.")
    if (correction := check.correction(before)) is None:
        return unchanged(f"{found}; leaving each out shows that a correction would not help.")
    apply, left_out, details = correction
    table, after = apply(predicted), check.accuracy(left_out)
    table.iloc[rows] = left_out
    gain = f"with the {details['changed']} corrected, {check.describe(after)}"
    summary = f"{found}; {gain}."
    report |= {"corrected": True, **details, "after": after, "summary": summary}
    return Recalibration(table, report, apply, (found, gain))


Correction = tuple[Adjustment, pd.DataFrame, dict[str, Any]]


class _Quantity:
    def __init__(self, given: pd.DataFrame, measured: pd.Series, level: float) -> None:
        self.given, self.y, self.level = given, measured.to_numpy(dtype=float), level

    def accuracy(self, table: pd.DataFrame) -> dict[str, float]:
        value, lower, upper = table[["value", "lower", "upper"]].to_numpy().T
        found = scores(self.y, value[:, None]) | {"r": correlation(self.y, value)}
        if not np.isnan(lower).any():
            found["coverage"] = float(np.mean((lower <= self.y) & (self.y <= upper)))
            found["interval_width"] = float(np.mean(upper - lower))
        return defined(found)

    @staticmethod
    def describe(found: dict[str, float]) -> str:
        return f"RMSE is {found['rmse']:.3g} and bias {found['bias']:+.2g}"

    def correction(self, before: dict[str, float]) -> Correction | None:
        """New values and intervals if they are closer, or new intervals if those fall short."""
        value, n = self.given["value"].to_numpy(), len(self.y)
        offsets, slopes = _lines(value, self.y)
        errors = offsets[:-1] + slopes[:-1] * value - self.y
        changed, reach = "values and intervals", self._reach(errors, n - 1)
        if np.mean(errors**2) >= (1 - _WORTHWHILE) * before["rmse"] ** 2:
            offsets, slopes = np.zeros(n + 1), np.ones(n + 1)
            changed, reach = "intervals", self._reach(value - self.y, n)
            # Outside the domain the model's own intervals get no benefit of the doubt.
            outside = is_few(self.given["in_domain"].mean())
            too_narrow = outside and 2 * reach > before.get("interval_width", 0)
            if not (too_narrow or _falls_short(before, n, self.level)):
                return None

        def moved(table: pd.DataFrame, which: int | slice = -1) -> pd.DataFrame:
            new = offsets[which] + slopes[which] * table["value"]
            return table.assign(value=new, lower=new - reach, upper=new + reach)

        details = {"changed": changed, "offset": float(offsets[-1]), "slope": float(slopes[-1])}
        return moved, moved(self.given, slice(-1)), details

    def _reach(self, errors: np.ndarray, freedom: int) -> float:
        """Half an interval's width, for normal errors: the ranks of so few would be too coarse."""
        from scipy.special import stdtrit  # a flight without measurements need not wait for it

        return float(stdtrit(freedom, (1 + self.level) / 2) * np.sqrt(np.mean(errors**2)))


def _lines(value: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offset and slope from value to measurement without each plot in turn, then with all."""
    x, error = value - value.mean(), (y - value) - (y - value).mean()
    terms = np.array([np.ones(len(x)), x, error, x * x, x * error, error * error])
    n, sx, se, xx, xe, ee = terms.sum(axis=1, keepdims=True) - np.pad(terms, [(0, 0), (0, 1)])
    xx, xe, ee = xx - sx * sx / n, xe - sx * se / n, ee - se * se / n
    noise = np.maximum(ee - xe**2 / np.where(xx > 0, xx, np.inf), 0) / (n - 2)
    weight = xx + noise / _SLOPE_SD**2
    tilt = np.maximum(xe / np.where(weight > 0, weight, np.inf), _LOWEST_SLOPE - 1)
    return (y - value).mean() + se / n - tilt * (value.mean() + sx / n), 1 + tilt


def _falls_short(before: dict[str, float], n: int, level: float) -> bool:
    """Whether fewer measurements are covered than chance can explain."""
    from scipy.special import bdtr

    covered = round(before.get("coverage", 1) * n)
    return bool(bdtr(covered, n, level) < _SIGNIFICANCE)


class _Classes:
    def __init__(self, given: pd.DataFrame, measured: pd.Series, level: float) -> None:
        self.columns = [name for name in given if name.startswith(_PROBABILITY)]
        self.classes = [name.removeprefix(_PROBABILITY) for name in self.columns]
        self.given, self.level = given, level
        self.y = pd.Index(self.classes).get_indexer(measured.astype("str"))

    def accuracy(self, table: pd.DataFrame) -> dict[str, float]:
        pairs = zip(self.y, table["set"], strict=True)
        covered = [self.classes[k] in names.split(SET_SEPARATOR) for k, names in pairs]
        found = scores(self.y, table[self.columns].to_numpy())
        return defined(found | {"coverage": float(np.mean(covered))})

    @staticmethod
    def describe(found: dict[str, float]) -> str:
        return f"{found['accuracy']:.0%} of the classes are right"

    def correction(self, before: dict[str, float]) -> Correction | None:
        """Weigh each class by how much more often it was measured than expected."""
        given, truth = self.given[self.columns].to_numpy(), np.eye(len(self.classes))[self.y]
        seen, expected = truth.sum(axis=0) + 1, given.sum(axis=0) + 1
        weights, without = seen / expected, (seen - truth) / (expected - given)
        tried, changed = _weighted(given, without), "classes and sets"
        closer = ((tried - truth) ** 2).sum() < (1 - _WORTHWHILE) * ((given - truth) ** 2).sum()
        if not closer or np.mean(tried.argmax(axis=1) == self.y) <= before["accuracy"]:
            doubted = is_few(self.given["in_domain"].mean()) and before["coverage"] < self.level
            if not (doubted or _falls_short(before, len(self.y), self.level)):
                return None
            weights = without = np.ones(len(self.classes))
            tried, changed = given, "sets"
        limit = quantile_of(residuals_of(self.y, tried), self.level)

        def moved(table: pd.DataFrame, by: np.ndarray = weights) -> pd.DataFrame:
            new = _weighted(table[self.columns].to_numpy(dtype=float), by)
            fresh = output_table(new, self.classes, "value")
            fresh["set"] = set_names(1 - new <= limit + 1e-9, new, self.classes)
            return table.assign(**{name: fresh[name].array for name in fresh})

        details = {
            "changed": changed,
            "weights": dict(zip(self.classes, weights.tolist(), strict=True)),
        }
        return moved, moved(self.given, without), details


def _weighted(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    odds = probabilities * weights
    return odds / odds.sum(axis=1, keepdims=True)
