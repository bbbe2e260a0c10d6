"""Plots that are drawn as one polygon for each crop row."""

import numpy as np
import pandas as pd
import shapely

from aerotrait.core.rules import is_few
from aerotrait.field.plots.metres import as_complex

WIDEST_GAP_M = 1.5
"""Between neighbouring rows of one plot."""
WIDEST_PLOT = 3.0
"""Times its length. Anything wider is a range of plots under one number."""
_SLIVER_M = 0.01


def joined_rows(metric: np.ndarray, ids: pd.Series, along: np.ndarray) -> np.ndarray:
    """Each ID's polygon, or None where its features are not rows that lie side by side.

    `along` is a unit step in the direction of each feature.
    """
    codes = pd.factorize(ids)[0]
    counts, first = np.bincount(codes), np.unique(codes, return_index=True)[1]
    order = np.argsort(codes, kind="stable")
    whole = shapely.geometrycollections(metric[order], indices=codes[order])
    # Rounded corners leave slivers between rows that were drawn edge to edge.
    grown = shapely.buffer(whole, _SLIVER_M, join_style="mitre")
    joined = shapely.buffer(grown, -_SLIVER_M, join_style="mitre")
    rows = _side_by_side(metric, codes, along[first]) & ~_hold_others(whole, metric, codes)
    if not is_few((counts == 1).mean()):
        # Among whole plots, two that share an ID are a mistake or fillers.
        rows &= shapely.area(whole) < 1.25 * np.median(shapely.area(whole[counts == 1]))
    return np.where(counts == 1, metric[first], np.where(rows, joined, np.array(None)))


def _side_by_side(metric: np.ndarray, codes: np.ndarray, along: np.ndarray) -> np.ndarray:
    owner = shapely.get_coordinates(metric, return_index=True)[1]
    local = as_complex(metric) * along[codes[owner]].conj()
    corners = pd.DataFrame({"length": local.real, "width": local.imag})
    rows, plots = (
        corners.groupby(by).max() - corners.groupby(by).min() for by in (owner, codes[owner])
    )
    filled, count = rows["width"].groupby(codes).sum(), np.bincount(codes)
    abreast = plots["length"] < 1.25 * rows["length"].groupby(codes).max()
    close = plots["width"].between(0.7 * filled, filled + (count - 1) * WIDEST_GAP_M)
    return np.array(abreast & close & (plots["width"] <= WIDEST_PLOT * plots["length"]))


def _hold_others(whole: np.ndarray, metric: np.ndarray, codes: np.ndarray) -> np.ndarray:
    centres = shapely.STRtree(shapely.centroid(metric))
    plot, feature = centres.query(shapely.convex_hull(whole), "contains")
    return np.isin(np.arange(len(whole)), plot[codes[feature] != plot])
