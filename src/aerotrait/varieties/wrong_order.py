"""Finding a field book that is joined to the plots the wrong way round."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from aerotrait.core.threads import on_one_thread
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.equations import ERROR, VARIETY, System
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import TrialModel

_FEWEST_VALUES = 30
_COMPONENTS = 30
# Another order has to explain this much more of the variance, and beyond any chance.
_MORE_EXPLAINED, _EVIDENCE = 0.15, 20
# The variance allowed to each term of the trend, over that of a plot by itself.
_TREND = 25.0
_PENALTIES = np.logspace(-2, 4, 13)


@on_one_thread()
def better_order(
    places: pd.DataFrame | None, values: np.ndarray, covariates: Covariates
) -> str | None:
    """How else the values could be laid on the plots, if the covariates agree far better with that.

    The plots come in the order of their IDs. Only what is particular to each plot is compared,
    since one field trend can match another's mirror image by chance.
    """
    known = np.isfinite(values)
    if known.sum() < _FEWEST_VALUES or not values[known].std():
        return None
    vectors, sizes = covariates.components
    columns = (vectors * sizes)[:, :_COMPONENTS]
    system = _trend_alone(places, known)
    found = {}
    for name, at in (("", np.arange(len(values))), *_orders(places, known)):
        found[name] = _evidence(system, columns[at[known]], values[known])
    name, df = max(found, key=found.__getitem__), system.equations.residual_df(False)
    given, best = (1 - np.exp(-found[own] / df) for own in ("", name))
    if best - given < _MORE_EXPLAINED or found[name] - found[""] < _EVIDENCE:
        return None
    return f"{name} (they then explain {best:.0%} of the differences, and now {given:.0%})"


def _orders(places: pd.DataFrame | None, known: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """For each plot, the plot that its value would belong to."""
    plots = np.arange(len(known))
    yield "the plots in reverse order", plots[::-1]
    among = plots.copy()
    among[known] = plots[known][::-1]
    yield "the values in reverse order", among
    for step, way in ((1, "back"), (-1, "on")):
        yield f"every value moved {way} by one plot", np.roll(plots, step)
    if places is None:
        return
    places, mirrors = places.reset_index(drop=True), []
    for line, along in (("row", "column"), ("column", "row")):
        forwards = places.sort_values(["field", line, along]).index
        backwards = places.sort_values(["field", line, along], ascending=[True, True, False]).index
        mirrors.append(mirror := pd.Series(backwards, forwards).sort_index().to_numpy())
        yield f"every {line} reversed", mirror
        odd = places.groupby("field")[line].rank("dense").to_numpy() % 2 == 1
        for first, turned in (("first", odd), ("second", ~odd)):
            name = f"every other {line} reversed, from the {first} on"
            yield name, np.where(turned, mirror, plots)
    yield "the field turned half round", mirrors[0][mirrors[1]]


def _trend_alone(places: pd.DataFrame | None, known: np.ndarray) -> System:
    if places is None:
        places = pd.DataFrame({"field": 0, "row": np.arange(len(known)), "column": 0})
    layout = Layout(pd.Series("", places.index), places)
    equations = TrialModel(layout, np.where(known, 0.0, np.nan)).equations
    return System(equations, dict.fromkeys([*equations.places, VARIETY], _TREND) | {ERROR: 1.0})


def _evidence(system: System, columns: np.ndarray, values: np.ndarray) -> float:
    """The fall in the REML deviance that the columns bring as one more random term."""
    both = np.column_stack([columns, values - values.mean()])
    products = both.T @ system.solve(both).residuals
    sizes, vectors = np.linalg.eigh(products[:-1, :-1])
    penalties = _PENALTIES[:, None] * sizes.mean() + 1e-30
    explained = ((products[-1, :-1] @ vectors) ** 2 / (sizes + penalties)).sum(axis=1)
    left = (1 - explained / max(products[-1, -1], 1e-30)).clip(1e-12)
    cost = np.log1p(sizes.clip(0) / penalties).sum(axis=1)
    return max(0.0, float((-system.equations.residual_df(False) * np.log(left) - cost).max()))
