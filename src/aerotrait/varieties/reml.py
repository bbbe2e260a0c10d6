"""Variance components by restricted maximum likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aerotrait.varieties.equations import ERROR, VARIETY, Effects, Equations, System, Variances

_TOLERANCE = 1e-3
_MOST_STEPS = 200
# The plain update finds the neighbourhood of the optimum that SpATS would reach.
_PLAIN_STEPS = 3
# How far one step may change a variance, as a share of itself.
_STEP_LIMITS = (-0.9, 9.0)
# Of the values' variance. The update creeps towards zero, and could not leave it.
_FLOOR, _ERROR_FLOOR = 1e-8, 1e-6
_NO_DIMENSION = 1e-4


@dataclass(frozen=True, eq=False)
class Fit:
    """Several columns of values count as one trial, seen as each of them with equal chance."""

    system: System
    values: np.ndarray

    @property
    def variances(self) -> Variances:
        return self.system.variances

    def at(self, variances: Variances) -> "Fit":
        """The same values, with these variances in place of its own."""
        return Fit(System(self.system.equations, {**self.variances, **variances}), self.values)

    @cached_property
    def effects(self) -> Effects:
        return self.system.solve(self.values)

    @cached_property
    def squares(self) -> dict[str, float]:
        """Each term's sum of squared effects, over its variance."""
        found, places = self.effects, self.system.equations.places
        parts = {term: found.others[place] for term, place in places.items()}
        parts |= {VARIETY: found.varieties, ERROR: found.residuals}
        return {
            term: float(np.vdot(parts[term], parts[term]) / self.values.shape[1] / variance)
            for term, variance in self.variances.items()
        }

    @cached_property
    def deviance(self) -> float:
        return self.system.log_determinant + sum(self.squares.values())


def fit_reml(equations: Equations, values: np.ndarray, varieties_fixed: bool = False) -> Fit:
    """The likeliest variances for standardised values, which have a column for each draw."""
    usual = dict.fromkeys([*equations.places, *([] if varieties_fixed else [VARIETY]), ERROR], 1.0)
    usual |= dict.fromkeys(usual.keys() & {"row", "column"}, 0.01)
    fit = Fit(System(equations, usual), values)
    for _ in range(_PLAIN_STEPS):
        fit = _moved(fit, _plain_step(fit))
    for _ in range(_MOST_STEPS):
        step = _newton_step(fit)
        trials = (_moved(fit, own) for own in (step, step / 3, _plain_step(fit)))
        better = next((own for own in trials if own.deviance <= fit.deviance), None)
        if better is None:
            break
        fit, gain = better, fit.deviance - better.deviance
        if gain < _TOLERANCE and step.max() < _STEP_LIMITS[1]:
            break
    return fit


def _moved(fit: Fit, step: np.ndarray) -> Fit:
    moved = zip(fit.variances.items(), step, strict=True)
    variances = {term: max(variance * (1 + by), _FLOOR) for (term, variance), by in moved}
    variances[ERROR] = max(variances[ERROR], _ERROR_FLOOR)
    return fit.at(variances)


def _balance(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each term's effective dimension and squares, which are equal at the optimum."""
    dimensions = np.array([fit.system.dimensions[term] for term in fit.variances])
    return dimensions.clip(1e-9), np.array(list(fit.squares.values()))


def _plain_step(fit: Fit) -> np.ndarray:
    dimensions, squares = _balance(fit)
    return np.asarray(np.where(dimensions > 1e-8, squares / dimensions - 1, 0).clip(-1 + 1e-6))


def _newton_step(fit: Fit) -> np.ndarray:
    """The relative changes that the average information suggests, within the limits."""
    dimensions, squares = _balance(fit)
    information = _average_information(fit) + np.diag(1e-3 * dimensions)
    lowest = np.where(dimensions > _NO_DIMENSION, _STEP_LIMITS[0], 0)
    highest = np.where(dimensions > 1e-8, _STEP_LIMITS[1], 0)
    slope, step = dimensions - squares, np.zeros(len(dimensions))
    for _ in range(_MOST_STEPS):
        before = step.copy()
        for at, row in enumerate(information):
            free = step[at] - (slope[at] + row @ step) / row[at]
            step[at] = min(max(free, lowest[at]), highest[at])
        if np.abs(step - before).max() < 1e-4:
            break
    return step


def _average_information(fit: Fit) -> np.ndarray:
    """Gilmour, Thompson and Cullis 1995, Biometrics 51:1440-1450, from the first column."""
    own, found = fit.system.equations, fit.effects
    masks = np.column_stack([own.places.get(term, own.fixed & False) for term in fit.variances])
    parts = own.columns.times(masks * found.others[:, :1])
    apart = {VARIETY: found.varieties[own.variety, 0], ERROR: found.residuals[:, 0]}
    for at, term in enumerate(fit.variances):
        parts[:, at] = apart.get(term, parts[:, at])
    return np.asarray(parts.T @ fit.system.solve(parts).residuals / fit.system.error)
