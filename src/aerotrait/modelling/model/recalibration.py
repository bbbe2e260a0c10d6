"""Checking a model on a new flight's few measurements, and learning from them where that helps.

Light, growth stage and processing shift a new flight's features, so its values are often biased
though they still rank the plots. A correction and a refit are tried with each measured plot left
out in turn.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

# SciPy is imported where it is used: a flight without measurements need not wait for it.
import numpy as np
import pandas as pd

from aerotrait.core.rules import is_few
from aerotrait.core.wording import number
from aerotrait.modelling.model.adapted import (
    Adapted,
    Correction,
    Errors,
    chances_of,
    classes_of,
    numbers_of,
    with_chances,
    with_values,
)
from aerotrait.modelling.model.intervals import SET_SEPARATOR, quantile_of, residuals_of
from aerotrait.modelling.model.likeness import Encoding, NewPlots
from aerotrait.modelling.model.refit import Refit, refit
from aerotrait.modelling.prediction_scores import correlation, defined, scores

FEWEST_MEASURED = 5
# A change has to remove this share of the squared error. Less is within the reach of chance.
_WORTHWHILE = 0.1
# A few plots say little about the slope. It starts at 1 with this standard deviation, and stays
# positive so that the plots keep their order.
_SLOPE_SD = 0.4
_LOWEST_SLOPE = 0.1
_SIGNIFICANCE = 0.05
# How sure it takes to be, that one set of errors is smaller than another.
_SURE = 0.99
# The chance that any of a flight's sound measurements is taken for a slip.
_FALSE_ALARM = 0.01
_MOST_SCREENED = 250
# The other plots' errors are stated too, if they are expected to be this much larger.
_UNFAIR = 1.1


@dataclass(frozen=True, eq=False)
class Recalibration:
    """The predictions to use, what was done and why, and the same change for other rows."""

    table: pd.DataFrame
    report: dict[str, Any]
    adapted: Adapted | None = None
    clauses: tuple[str, str] = ("", "")
    """With a change, the summary's two parts: the accuracy without it, and with it."""


class _Tried(NamedTuple):
    correction: Correction
    left_out: pd.DataFrame
    details: dict[str, Any]
    helps: bool


class _Learned(NamedTuple):
    """A refit, and what it says of the measured plots that it can see, each left out in turn."""

    encoding: Encoding
    fitted: Refit
    seen: np.ndarray
    value: np.ndarray
    deviation: np.ndarray


def recalibrate(
    predicted: pd.DataFrame,
    measured: pd.Series,
    level: float,
    plots: NewPlots | None = None,
    doubted: bool = False,
) -> Recalibration:
    """Score one flight's `predicted` table on its `measured` plots, and improve it by them.

    `measured` has the same index, and is missing for plots that the predictions depend on. With
    the `plots`, a refit is tried beside the correction. It is taken without proof if the model
    is `doubted` here. In a changed table, a measured plot has the value that the others give it.
    """
    rows = np.flatnonzero(measured.notna().to_numpy() & predicted["value"].notna().to_numpy())
    report: dict[str, Any] = {"n_measured": len(rows), "corrected": False}

    def unchanged(summary: str) -> Recalibration:
        return Recalibration(predicted, report | {"summary": summary})

    if not len(rows):
        return unchanged("No measured plot has a prediction, so nothing was checked.")
    kind = _Classes if "set" in predicted else _Quantity
    check = kind(predicted.iloc[rows], measured.iloc[rows], level)
    report["before"] = before = check.accuracy(check.given)
    found = f"On {len(rows)} measured plots, {check.describe(before)}"
    if len(rows) < FEWEST_MEASURED:
        return unchanged(f"{found}; a correction takes at least {FEWEST_MEASURED}.")
    learned = _learn(check, numbers_of(predicted), rows, plots) if plots else None
    correction, left_out, details, helps = check.correction(before)
    table = correction.apply(predicted)
    table.iloc[rows] = left_out
    adapted, how, notes = Adapted(correction), f"with the {details['changed']} corrected", ""
    if plots and learned:
        errors, refitted = check.errors(learned), left_out.copy()
        refitted.iloc[learned.seen] = errors.table(
            check.given.iloc[learned.seen], learned.value, learned.deviation
        )
        ours, line, own = (check.losses(t)[check.sound] for t in (refitted, left_out, check.given))
        if _is_preferred(ours, line, own, doubted):
            adapted = Adapted(correction, learned.encoding, learned.fitted, errors)
            table = adapted.predict(predicted, plots.features, plots.places, plots.varieties)
            table.iloc[rows] = refitted
            details |= {"changed": check.everything, "refitted": True}
            how, helps = "refitted to them and leaving each out in turn", True
    if not helps:
        return unchanged(f"{found}; leaving each out shows that a correction would not help.")
    after = check.accuracy(table.iloc[rows])
    if adapted.errors and "rmse" in after:
        widths = (table["upper"] - table["lower"]).to_numpy() / 2 / adapted.errors.reach
        if len(others := widths[measured.isna().to_numpy() & np.isfinite(widths)]):
            after["expected_rmse"] = expected = float(np.sqrt(np.mean(others**2)))
            if expected > _UNFAIR * after["rmse"]:
                notes += f" They are no fair sample: elsewhere, expect {number(expected)} or more."
    if slips := list(map(str, check.given.index[~check.sound])):
        details["odd_plots"] = slips
        notes += (
            f" Check the record of plot {slips[0]}: it is too far from what the others show to be "
            "learned from, though it counts as an error."
        )
    gain = f"{how}, {check.describe(after)}"
    summary = f"{found}; {gain}.{notes}"
    report |= {"corrected": True, **details, "after": after, "summary": summary}
    return Recalibration(table, report, adapted, (found, gain))


def _learn(
    check: "_Quantity | _Classes", value: np.ndarray, rows: np.ndarray, plots: NewPlots
) -> _Learned | None:
    """It marks a slip in `check.sound`. That may be true, so it still widens the intervals."""
    from scipy.special import stdtrit

    encoding = Encoding.learn(value, plots)
    points = encoding.points(value[rows], plots.take(rows))
    seen = np.flatnonzero(np.isfinite(points[:, 0]))
    points, y = points[seen], check.y[seen].astype(float)
    if len(y) < FEWEST_MEASURED or not np.ptp(y):
        return None
    fitted, left_out, deviation = refit(encoding, points, y)
    squares = ((left_out - y) / deviation) ** 2
    others = np.arange(len(y)) != squares.argmax()
    if isinstance(check, _Quantity) and np.ptp(y[others]) and _stands_out(squares):
        # A slip spoils the others' errors too, so it is judged against a refit without it.
        without, values, deviations = refit(encoding, points[others], y[others])
        scale = np.sqrt(np.mean(((values - y[others]) / deviations) ** 2))
        (own,), (spread,) = without.predict(encoding, points[~others])
        limit = stdtrit(len(y) - 2, 1 - _FALSE_ALARM / 2 / len(y))
        if abs(own - y[squares.argmax()]) > limit * scale * spread:
            fitted, check.sound[seen[~others]] = without, False
            left_out[others], deviation[others] = values, deviations
            left_out[~others], deviation[~others] = own, spread
    return _Learned(encoding, fitted, seen, left_out, deviation)


def _stands_out(squares: np.ndarray) -> bool:
    """Whether the largest error is worth a second refit. Among hundreds, one slip does no harm."""
    return FEWEST_MEASURED < len(squares) <= _MOST_SCREENED and squares.max() > 3 * squares.mean()


def _is_preferred(refitted: np.ndarray, line: np.ndarray, own: np.ndarray, doubted: bool) -> bool:
    """From each plot's loss by the refit, by the correction and by the model as it is.

    So few plots choose badly between close rivals. The refit holds both of the others, so they
    have to prove better. Only against a model that is not in doubt is the burden on the refit.
    """
    if _is_clearly_less(line, refitted) or _is_clearly_less(own, refitted):
        return False
    worthwhile = refitted.mean() < (1 - _WORTHWHILE) * own.mean()
    return doubted or worthwhile or _is_clearly_less(refitted, own)


def _is_clearly_less(losses: np.ndarray, others: np.ndarray) -> bool:
    from scipy.special import stdtrit

    gains = others - losses
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > stdtrit(len(gains) - 1, _SURE) * error)


def _scale(learned: _Learned, y: np.ndarray) -> float:
    return float(np.sqrt(np.mean(((learned.value - y[learned.seen]) / learned.deviation) ** 2)))


class _Quantity:
    everything = "values and intervals"

    def __init__(self, given: pd.DataFrame, measured: pd.Series, level: float) -> None:
        self.given, self.y, self.level = given, measured.to_numpy(dtype=float), level
        self.sound = np.ones(len(given), bool)

    def accuracy(self, table: pd.DataFrame) -> dict[str, float]:
        value, lower, upper = table[["value", "lower", "upper"]].to_numpy().T
        found = scores(self.y, value[:, None]) | {"r": correlation(self.y, value)}
        if not np.isnan(lower).any():
            found["coverage"] = float(np.mean((lower <= self.y) & (self.y <= upper)))
            found["interval_width"] = float(np.mean(upper - lower))
        return defined(found)

    @staticmethod
    def describe(found: dict[str, float]) -> str:
        bias = "+" * (found["bias"] > 0) + number(found["bias"])
        return f"RMSE is {number(found['rmse'])} and bias {bias}"

    def losses(self, table: pd.DataFrame) -> np.ndarray:
        return (table["value"].to_numpy() - self.y) ** 2

    def errors(self, learned: _Learned) -> Errors:
        return Errors(_scale(learned, self.y), self._reach(np.ones(1), len(learned.seen) - 1))

    def correction(self, before: dict[str, float]) -> _Tried:
        """New values and intervals if they are closer, or new intervals if those fall short."""
        value, n = self.given["value"].to_numpy(), len(self.y)
        # A slip is left out of every line, and itself takes the last: that of all the others.
        which = np.append(np.where(self.sound, self.sound.cumsum() - 1, -1), -1)
        offsets, slopes = (own[which] for own in _lines(value[self.sound], self.y[self.sound]))
        errors = offsets[:-1] + slopes[:-1] * value - self.y
        changed, reach, helps = self.everything, self._reach(errors, n - 1), True
        own = self.losses(self.given)[self.sound]
        if np.mean(errors[self.sound] ** 2) >= (1 - _WORTHWHILE) * own.mean():
            offsets, slopes = np.zeros(n + 1), np.ones(n + 1)
            changed, reach = "intervals", self._reach(value - self.y, n)
            # Outside the domain the model's own intervals get no benefit of the doubt.
            outside = is_few(self.given["in_domain"].mean())
            too_narrow = outside and 2 * reach > before.get("interval_width", 0)
            helps = bool(too_narrow or _falls_short(before, n, self.level))
        line = {"offset": float(offsets[-1]), "slope": float(slopes[-1])}
        left_out = with_values(self.given, offsets[:-1] + slopes[:-1] * value, reach)
        correction = Correction(reach, line["offset"], line["slope"])
        return _Tried(correction, left_out, {"changed": changed, **line}, helps)

    def _reach(self, errors: np.ndarray, freedom: int) -> float:
        """Half an interval's width, for normal errors: the ranks of so few would be too coarse."""
        from scipy.special import stdtrit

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
    everything = "classes and sets"

    def __init__(self, given: pd.DataFrame, measured: pd.Series, level: float) -> None:
        self.given, self.level, self.classes = given, level, classes_of(given)
        self.y = pd.Index(self.classes).get_indexer(measured.astype("str"))
        self.truth = np.eye(len(self.classes))[self.y]
        self.sound = np.ones(len(given), bool)

    def accuracy(self, table: pd.DataFrame) -> dict[str, float]:
        pairs = zip(self.y, table["set"], strict=True)
        covered = [self.classes[k] in names.split(SET_SEPARATOR) for k, names in pairs]
        return defined(scores(self.y, chances_of(table)) | {"coverage": float(np.mean(covered))})

    @staticmethod
    def describe(found: dict[str, float]) -> str:
        return f"{found['accuracy']:.0%} of the classes are right"

    def losses(self, table: pd.DataFrame) -> np.ndarray:
        return np.asarray(((chances_of(table) - self.truth) ** 2).sum(axis=1))

    def errors(self, learned: _Learned) -> Errors:
        scale, given = _scale(learned, self.y), self.given.iloc[learned.seen]
        chances = chances_of(Errors(scale, 1).table(given, learned.value, learned.deviation))
        return Errors(scale, self._limit(self.y[learned.seen], chances))

    def correction(self, before: dict[str, float]) -> _Tried:
        """Weigh each class by how much more often it was measured than expected."""
        given, changed, helps = chances_of(self.given), self.everything, True
        seen, expected = self.truth.sum(axis=0) + 1, given.sum(axis=0) + 1
        weights = seen / expected
        tried = with_chances(self.given, given * (seen - self.truth) / (expected - given), 1)
        closer = self.losses(tried).sum() < (1 - _WORTHWHILE) * self.losses(self.given).sum()
        if not closer or self.accuracy(tried)["accuracy"] <= before["accuracy"]:
            doubted = is_few(self.given["in_domain"].mean()) and before["coverage"] < self.level
            helps = bool(doubted or _falls_short(before, len(self.y), self.level))
            weights, tried, changed = np.ones(len(self.classes)), self.given, "sets"
        limit = self._limit(self.y, chances_of(tried))
        named = dict(zip(self.classes, weights.tolist(), strict=True))
        left_out = with_chances(tried, chances_of(tried), limit)
        details = {"changed": changed, "weights": named}
        return _Tried(Correction(limit, weights=weights), left_out, details, helps)

    def _limit(self, y: np.ndarray, chances: np.ndarray) -> float:
        return min(quantile_of(residuals_of(y, chances), self.level), 1.0)
