"""How a refit's accuracy on the unmeasured plots grows with the number that are measured."""

import numpy as np
import pandas as pd
from scipy import linalg

from aerotrait.core.threads import on_one_thread
from aerotrait.modelling.model.likeness import Encoding, NewPlots
from aerotrait.modelling.model.refit import FREE_LEVEL, covariance, refit

FEWEST_FOR_A_CURVE = 20
_COUNTS = (10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 600, 800)
_MOST_PLOTS = 1000
_MOST_MEASURED = 250
# This share of the plots stays unmeasured, to judge by.
_JUDGED = 0.2


@on_one_thread()
def learning_curve(value: np.ndarray, y: np.ndarray, plots: NewPlots) -> pd.DataFrame | None:
    """The expected `r2` and `rmse` for some numbers of `plots`. None if `y` has too few values.

    A refit's errors depend on which plots are measured, and not on their values. So the measured
    plots give the terms' weights and the errors' size, and the others are added at random.
    """
    random, encoding = np.random.default_rng(0), Encoding.learn(value, plots)
    order = random.permutation(np.flatnonzero(np.isfinite(value)))
    measured = np.isfinite(y[order])
    order = np.append(order[measured][:_MOST_MEASURED], random.permutation(order))
    order = pd.unique(order)[:_MOST_PLOTS]
    points, y = encoding.points(value[order], plots.take(order)), y[order]
    points, y = (own[np.isfinite(points[:, 0])] for own in (points, y))
    known = np.flatnonzero(np.isfinite(y))[:_MOST_MEASURED]
    counts = np.array([n for n in _COUNTS if n <= (1 - _JUDGED) * len(y)])
    if len(known) < FEWEST_FOR_A_CURVE or not len(counts) or not np.ptp(y[known]):
        return None
    fitted, left_out, deviation = refit(encoding, points[known], y[known])
    scale = np.mean(((left_out - y[known]) / deviation) ** 2)
    values, deviations = fitted.predict(encoding, points)
    values[known], deviations[known] = y[known], 0
    total = values.var() + scale * np.mean(deviations**2)
    # Row j of the root holds what each earlier plot takes from the variance of plot j.
    squares = linalg.cholesky(covariance(encoding, fitted.weights, points) + FREE_LEVEL).T ** 2
    errors = scale * np.array([squares[n:, n:].sum(axis=1).mean() for n in counts])
    errors = np.minimum.accumulate(errors)
    return pd.DataFrame({"plots": counts, "r2": 1 - errors / total, "rmse": np.sqrt(errors)})
