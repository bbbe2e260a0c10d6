"""A trait learned again from a trial's own measured plots, starting from a model's predictions.

It is a Gaussian process. Its terms' weights are not tuned: many sets are drawn from their priors,
and each counts by how likely it makes the measurements. Both the fit and that likelihood can leave
a plot out in closed form, so a left-out value owes nothing to its plot, not even through a weight.
"""

from dataclasses import dataclass
from functools import cache

# SciPy is imported where it is used: a flight without measurements need not wait for it.
import numpy as np

from aerotrait.core.threads import on_one_thread
from aerotrait.modelling.model.likeness import LEADS, TERMS, Encoding

_SETS = 256
# The share of each lead's differences that is expected to hold, and its standard deviation. In one
# set of so many, the model is taken to know nothing of this trial, and in another, little.
_CARRIED = ((0.7, 0.25), (0.3, 0.2), (0.15, 0.3))
_USELESS_ONE_IN = 8
# The standard deviation of a logarithm that all terms share, since the error may be large or small.
_TOGETHER = 0.8
# Up to this many plots weigh the sets and shape the intervals, and up to this many are fitted.
_MOST_WEIGHED, _MOST_FITTED = 250, 3000
_CELLS_AT_ONCE = 1 << 20
# Against a plot's own error, a variance that is as good as knowing nothing of the trial's level.
FREE_LEVEL = 1e4


@dataclass(frozen=True, eq=False)
class Refit:
    """Values for the rows that an `Encoding` gives."""

    points: np.ndarray
    """The measured plots, in a random order."""
    pulls: np.ndarray
    """Terms × measured plots: what being like each adds to a value."""
    level: float
    slopes: np.ndarray
    """Of the leads."""
    weights: np.ndarray
    """The terms' variances, against that of a plot's own error."""

    @on_one_thread()
    def predict(self, encoding: Encoding, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each plot's value, and its error's standard deviation against a plot's own.

        That grows with the distance from the measured plots, in the field and in the features.
        """
        first = self.points[:_MOST_WEIGHED]
        inverse = _bordered(covariance(encoding, self.weights, first))
        values, variances = [], []
        for part in np.array_split(points, 1 + len(points) * len(self.points) // _CELLS_AT_ONCE):
            value = self.level + part[:, LEADS] @ self.slopes
            alike = np.zeros((len(part), len(first)))
            terms = encoding.terms(part, self.points)
            for term, pull, weight in zip(terms, self.pulls, self.weights, strict=True):
                value, alike = value + term @ pull, alike + weight * term[:, : len(first)]
            alike = np.column_stack([alike, np.ones(len(part))])
            own = 1 + self.weights @ encoding.own_terms(part)
            values.append(value)
            variances.append(own - ((alike @ inverse) * alike).sum(axis=1))
        return np.concatenate(values), np.sqrt(np.concatenate(variances))


@on_one_thread()
def refit(
    encoding: Encoding, points: np.ndarray, y: np.ndarray
) -> tuple[Refit, np.ndarray, np.ndarray]:
    """The refit, and what `predict` would give each of these plots had it not been measured."""
    order = np.random.default_rng(0).permutation(len(y))
    points, y = points[order], y[order]
    weights, slopes = _drawn()
    few, many = slice(_MOST_WEIGHED), slice(_MOST_FITTED)
    found, value = _averaged(encoding, points[few], y[few], weights, slopes)
    deviation = np.diag(_bordered(covariance(encoding, found.weights, points[few])))[:-1] ** -0.5
    if len(y) > _MOST_WEIGHED:
        settled = found.weights[None], found.slopes[None]
        found, value = _averaged(encoding, points[many], y[many], *settled)
        others, further = found.predict(encoding, points[_MOST_WEIGHED:])
        value = np.append(value, others[_MOST_FITTED - _MOST_WEIGHED :])
        deviation = np.append(deviation, further)
    return found, value[order.argsort()], deviation[order.argsort()]


@on_one_thread()
def most_telling(
    encoding: Encoding, points: np.ndarray, done: np.ndarray, count: int
) -> np.ndarray:
    """The rows to measure next. Each most reduces the refit's expected error on all the others."""
    from scipy import linalg

    weights = np.array([usual for usual, _ in TERMS.values()])
    left = covariance(encoding, weights, points) + FREE_LEVEL
    pulls = linalg.solve(left[np.ix_(done, done)], left[np.ix_(done, ~done)], assume_a="pos")
    left = left[np.ix_(~done, ~done)] - left[np.ix_(~done, done)] @ pulls
    chosen: list[int] = []
    for _ in range(min(count, len(left))):
        own = np.diag(left).clip(1e-9)
        gains = np.einsum("ij,ij->j", left, left) / own - own
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best] / own[best])
    return np.flatnonzero(~done)[chosen]


def covariance(encoding: Encoding, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Of these plots' measurements."""
    total = np.zeros((len(points), len(points)))
    for weight, term in zip(weights, encoding.terms(points, points), strict=True):
        total += weight * term
    np.fill_diagonal(total, 1 + weights @ encoding.own_terms(points))
    return total


def _averaged(
    encoding: Encoding, points: np.ndarray, y: np.ndarray, weights: np.ndarray, slopes: np.ndarray
) -> tuple[Refit, np.ndarray]:
    """The sets' fits by their likelihoods, and the same without each plot in turn."""
    if len(weights) == 1:
        matrices = iter([covariance(encoding, weights[0], points)])
    else:
        terms = np.array(list(encoding.terms(points, points)), dtype=float)
        terms[:, range(len(y)), range(len(y))] = encoding.own_terms(points)
        matrices = (np.tensordot(own, terms, 1) + np.eye(len(y)) for own in weights)
    rests = y - y.mean() - slopes @ points[:, LEADS].T
    solved = (_solve(matrix, rest) for matrix, rest in zip(matrices, rests, strict=True))
    pulls, precisions, levels, volumes = (np.array(each) for each in zip(*solved, strict=True))
    # The size of the errors is integrated out, so that the trait's unit does not matter.
    misfit = (pulls * rests).sum(axis=1)
    chances = _chances(volumes, misfit, len(y) - 1)
    misfits = misfit[:, None] - pulls**2 / precisions
    without = _chances(volumes[:, None] + np.log(precisions), misfits, len(y) - 2)
    found = Refit(
        points,
        (chances[:, None] * weights).T @ pulls,
        float(y.mean() + chances @ levels),
        chances @ slopes,
        np.exp(chances @ np.log(weights)),
    )
    return found, y - (without * pulls / precisions).sum(axis=0)


def _solve(matrix: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """With a free level: each plot's pull and left-out precision, the level, a log determinant."""
    from scipy import linalg

    root = linalg.lapack.dtrtri(linalg.cholesky(matrix, lower=True, check_finite=False), 1)[0]
    ones, white = root.sum(axis=1), root @ rest
    total = ones @ ones
    level = ones @ white / total
    precisions = np.einsum("ij,ij->j", root, root) - (ones @ root) ** 2 / total
    volume = np.log(total) - 2 * np.log(np.diag(root)).sum()
    return (white - level * ones) @ root, precisions, level, volume


def _chances(volumes: np.ndarray, misfits: np.ndarray, freedom: int) -> np.ndarray:
    logs = -(volumes + freedom * np.log(np.maximum(misfits, 1e-300))) / 2
    odds = np.exp(logs - logs.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def _bordered(matrix: np.ndarray) -> np.ndarray:
    """The inverse of the kriging equations, whose last row is that of the free level."""
    whole = np.pad(matrix, (0, 1), constant_values=1)
    whole[-1, -1] = 0
    return np.linalg.inv(whole)


@cache
def _drawn() -> tuple[np.ndarray, np.ndarray]:
    """The sets of weights, and of slopes. Each draw comes with its mirror image."""
    noise = np.random.default_rng(0).standard_normal((_SETS // 2, len(TERMS) + len(_CARRIED) + 1))
    noise = np.vstack([noise, -noise])
    usual, spread = np.array(list(TERMS.values())).T
    slope, doubt = np.array(_CARRIED).T
    weights = usual * np.exp(spread * noise[:, : len(TERMS)] + _TOGETHER * noise[:, [-1]])
    slopes = np.maximum(slope + doubt * noise[:, len(TERMS) : -1], 0)
    slopes[::_USELESS_ONE_IN, 0] = 0
    slopes[1::_USELESS_ONE_IN, 0] /= 4
    return weights, slopes
