"""Ranking plots and varieties by predicted values, with the ranks that each could really have."""

import logging

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, stdtrit

from aerotrait.field import headings
from aerotrait.field.names import name_key
from aerotrait.mapping.two_way import TwoWay, connected_groups, fit_two_way

logger = logging.getLogger(__name__)

_DRAWS = (200, 2000)
_DRAWN_VALUES = 10_000_000
# Fewer measured replicates than this say too little about how errors average out.
_MIN_ERROR_DF = 20
# A tag with more levels than this is a label, such as a seed lot, and not a treatment.
_MOST_LEVELS = 12
_BLOCK_TAGS = (("rep", "replicate"), ("block",))


def rank_plots(values: pd.Series, lower: pd.Series, upper: pd.Series, level: float) -> pd.DataFrame:
    """`rank` (1 is the highest value), and the `rank_best` and `rank_worst` that it could be.

    True values are drawn from the intervals, which hold them with probability `level`, and each
    draw is ranked. A plot without finite bounds could have any rank; one without a value has none.

    >>> values = pd.Series([10.0, 30.0, 11.0])
    >>> rank_plots(values, values - 2, values + 2, 0.9).to_numpy().tolist()
    [[3, 2, 3], [1, 1, 1], [2, 2, 3]]
    """
    known = np.flatnonzero(values.notna())
    known = known[np.argsort(values.to_numpy(float)[known], kind="stable")]
    centre, low, high = (each.to_numpy(float)[known] for each in (values, lower, upper))
    ranks = np.full((len(values), 3), np.nan)
    if len(known):
        rank = 1 + len(centre) - np.searchsorted(centre, centre, "right")
        best, worst = _rank_bounds(centre, centre - low, high - centre, level)
        ranks[known] = np.column_stack([rank, np.minimum(best, rank), np.maximum(worst, rank)])
    return pd.DataFrame(ranks, values.index, ["rank", "rank_best", "rank_worst"]).astype("Int64")


def _rank_bounds(
    centre: np.ndarray, below: np.ndarray, above: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    count, tail = len(centre), (1 - level) / 2
    bounded = np.isfinite(below) & np.isfinite(above)
    below, above = (np.where(bounded, side, 0) / ndtri(1 - tail) for side in (below, above))
    random = np.random.default_rng(0)
    ranks = np.empty((np.clip(_DRAWN_VALUES // count, *_DRAWS), count), dtype=np.int32)
    for drawn in ranks:
        noise = random.standard_normal(count)
        truth = centre + noise * np.where(noise < 0, below, above)
        drawn[np.argsort(-truth)] = np.arange(1, count + 1)
    ranks.sort(axis=0)
    cut = int(tail * len(ranks))
    return np.where(bounded, ranks[cut], 1), np.where(bounded, ranks[-1 - cut], count)


def rank_varieties(table: pd.DataFrame, column: str, level: float) -> pd.DataFrame | None:
    """Each variety's mean, adjusted for trial, flight, treatment and block, highest first.

    `table` has a row for each plot and flight, with `trial`, `plot_id`, `flight`, the tags, and
    `column` with its `_lower` and `_upper`; `_measured`, `_in_range` and `_in_domain` are used if
    present. The result is None without a `variety` tag. Varieties are ranked within each `group`
    of trials that share some, since nothing compares one group with another.
    """
    plots = _plot_means(table, column, level)
    if plots is None:
        return None
    variety, names = pd.factorize(plots["variety"], sort=True)
    blocks, adjusted = _blocks(plots, variety)
    fit = fit_two_way(plots["value"].to_numpy(), variety, blocks)
    by_variety = plots.assign(adjusted=adjusted).groupby(variety)
    margin = _margin(plots, variety, fit, level)
    ranked = pd.DataFrame(
        {
            "variety": names,
            "group": fit.groups + 1,
            "estimate": fit.means,
            "lower": fit.means - margin,
            "upper": fit.means + margin,
            "plots": by_variety.size(),
            "trials": by_variety["trial"].nunique(),
            "plots_outside_domain": by_variety["outside"].sum(),
            "adjusted_for_block": by_variety["adjusted"].all(),
        }
    )
    ranks = pd.concat(
        rank_plots(own["estimate"], own["lower"], own["upper"], level)
        for _, own in ranked.groupby("group")
    )
    if (groups := ranked["group"].max()) > 1:
        logger.warning(
            "%s: the trials fall into %d groups that share no variety, and are ranked apart.",
            column,
            groups,
        )
    ranked = ranked.iloc[:, :2].join(ranks).join(ranked.iloc[:, 2:])
    return ranked.sort_values(["group", "rank", "variety"], ignore_index=True)


def _tag(table: pd.DataFrame, *names: str) -> pd.Series:
    found = [name for name in table if name.casefold() in names]
    return table[found[0]].astype("str") if found else pd.Series(index=table.index, dtype="str")


def _plot_means(table: pd.DataFrame, column: str, level: float) -> pd.DataFrame | None:
    """One row for each plot: its flights are looks at one plot, not replicates."""

    def flag(name: str) -> pd.Series:
        given = table.get(f"{column}_{name}", pd.Series(True, table.index))
        return given.astype("boolean").fillna(True).astype(bool)

    variety = _tag(table, "variety")
    rows = table.assign(_variety=variety, _outside=~flag("in_domain"))
    rows = rows[variety.notna() & (variety != "") & table[column].notna() & flag("in_range")]
    if rows.empty:
        return None
    plot = rows.groupby(["trial", "plot_id"]).ngroup().to_numpy()
    flight = rows.groupby(["trial", "flight"]).ngroup().to_numpy()
    over_flights = fit_two_way(rows[column].to_numpy(float), plot, flight)
    width = (rows[f"{column}_upper"] - rows[f"{column}_lower"]).fillna(np.inf)
    measured = rows.get(f"{column}_measured", pd.Series(np.nan, rows.index))
    error = measured - rows[column] if measured.dtype.kind in "fi" else np.nan * width
    each = pd.DataFrame(
        {
            "trial": rows["trial"],
            "variety": rows["_variety"],
            "rep": _tag(rows, *_BLOCK_TAGS[0]).fillna(""),
            "block": _tag(rows, *_BLOCK_TAGS[1]).fillna(""),
            "treatment": _treatments(rows, column),
            "outside": rows["_outside"],
            "error_sd": width / (2 * ndtri((1 + level) / 2)),
            "error": error - error.groupby(flight).transform("mean"),
        }
    )
    how = dict.fromkeys(each, "first") | {"outside": "any", "error_sd": "mean", "error": "mean"}
    # Flights that share no plot are as separate as two trials are.
    return each.groupby(plot).agg(how).assign(value=over_flights.means, field=over_flights.groups)


def _treatments(rows: pd.DataFrame, column: str) -> pd.Series:
    """Each plot's levels of the other tags that differ between the plots of one variety."""
    design = {"trial", "flight", "variety", "range", "block", *headings.PLOT, *headings.POSITION}
    combined = pd.Series("", rows.index)
    for tag in rows.select_dtypes(["str", "object"]):
        if name_key(tag) in design or tag == column or tag.startswith(f"{column}_"):
            continue
        within = rows.groupby(["trial", "_variety"])[tag].nunique().max() > 1
        if within and rows.groupby("trial")[tag].nunique().max() <= _MOST_LEVELS:
            combined += "\n" + rows[tag].fillna("")
    return combined


def _blocks(plots: pd.DataFrame, variety: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each plot's block, and whether that is the block that its tags give.

    Blocks that no variety links, as in a nursery without checks, cannot be told from the
    varieties in them. Such a field is adjusted by replicate, or failing that as a whole.
    """
    labels = plots[["field", "treatment", "rep", "block"]].copy()
    for coarsen in ("block", "rep", "treatment", None):
        blocks = labels.groupby(list(labels)).ngroup().to_numpy()
        groups = pd.Series(connected_groups(variety, blocks)[1][blocks], labels.index)
        split = groups.groupby(labels["field"]).transform("nunique") > 1
        if not split.any():
            break
        labels.loc[split, coarsen] = ""
    tagged = (plots[["rep", "block"]] != "").any(axis=1)
    return blocks, (tagged & (labels == plots[list(labels)]).all(axis=1)).to_numpy()


def _margin(plots: pd.DataFrame, variety: np.ndarray, fit: TwoWay, level: float) -> np.ndarray:
    """Half of each interval: the scatter between replicates, plus the error of prediction."""
    tail = (1 - level) / 2
    if fit.residual_df:
        scatter = fit.residual_variance * stdtrit(fit.residual_df, tail) ** 2
    else:
        # With nothing replicated, every difference between plots could be the field's.
        centred = plots["value"] - plots.groupby("field")["value"].transform("mean")
        scatter = float(np.mean(centred**2)) * ndtri(tail) ** 2
    error = (plots["error_sd"] ** 2).groupby(variety).mean().fillna(np.inf).to_numpy()
    # A model can misjudge a variety in all its plots alike, so only the part of the error that
    # measured replicates show to be each plot's own is reduced by replication.
    own = np.minimum(_own_error_variance(plots["error"], variety, tail), error)
    error = error - own + own * fit.variance_factors
    return np.sqrt(scatter * fit.variance_factors + error * ndtri(tail) ** 2)


def _own_error_variance(errors: pd.Series, variety: np.ndarray, tail: float) -> float:
    """A lower confidence bound on the variance of prediction errors within a variety."""
    within = (errors - errors.groupby(variety).transform("mean")).dropna()
    df = len(within) - len(np.unique(variety[errors.notna()]))
    return float((within**2).sum() / chdtri(df, tail)) if df >= _MIN_ERROR_DF else 0.0
