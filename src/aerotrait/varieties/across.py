"""Several trials as one: value = trial + variety + variety × trial + the trial's own error.

This is the second stage of a two-stage analysis (Smith, Cullis and Gilmour 2001, Aust N Z J Stat
43:129-145). Each trial's estimates are unshrunk again, and weighted by their precision.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from aerotrait.core.threads import on_one_thread
from aerotrait.varieties.design_matrix import indicators
from aerotrait.varieties.estimates import RELIABILITIES, Estimates
from aerotrait.varieties.series import Series

ALL_TRIALS = "(all)"
_POOLED = dict.fromkeys(["plots", "plots_measured", "plots_outside_domain"], "sum")
_POOLED |= {"known": "any", "listed": "any", "adjusted_for_block": "all"}
_LEAST_RELIABILITY = 1e-3
# How far a trial's scale may move towards the others', as a logarithm.
_MOST_POOLING = 0.25
_ANOTHER_UNIT = 8


def linked_groups(varieties: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """The sets of trials that shared varieties connect. Nothing compares one set with another.

    >>> linked_groups({"north": "AB", "east": "XY", "south": "BC"})
    [['north', 'south'], ['east']]
    """
    from scipy.sparse.csgraph import connected_components

    grown = pd.Series({trial: list(own) for trial, own in varieties.items()}).explode().dropna()
    trial = pd.Index(list(varieties)).get_indexer(grown.index)
    pairs = indicators(trial, len(varieties)).T @ indicators(pd.factorize(grown)[0])
    groups = pd.Series(list(varieties)).groupby(connected_components(pairs @ pairs.T)[1])
    return [list(own) for _, own in groups]


@on_one_thread()
def combine(trials: Mapping[str, Estimates]) -> Estimates:
    """Each variety's value in the average of these trials, for others like them."""
    if len(trials) == 1:
        (only,) = trials.values()
        return Estimates(only.table.assign(trials=only.table["known"].astype(int)), only.summary)
    rows = _on_one_scale(trials)
    told = rows[rows["reliability"] > _LEAST_RELIABILITY]
    table = rows.groupby("variety").agg({n: how for n, how in _POOLED.items() if n in rows})
    table["trials"] = told.groupby("variety").size().reindex(table.index, fill_value=0)
    names, model = pd.Index(told["variety"].unique()), _series(told, rows).likeliest()
    found, genetic = model.posterior()
    mean = found["effect"].mean()
    found = found.set_axis(names).reindex(table.index)
    found = found.fillna({"effect": mean, "variance": genetic, "alone": genetic})
    level, scale = told.groupby("trial")[["level", "scale"]].first().mean()
    table = table.assign(
        estimate=level + scale * found["effect"],
        variance=scale**2 * found["variance"],
        effect=scale * (found["effect"] - mean),
        contrast_variance=scale**2 * found["variance"],
        genetic_variance=scale**2 * genetic,
        separable=bool((table["trials"] > 1).any()),
        stability_sd=scale * model.scatter().set_axis(names),
        **_reliabilities(rows, 1 - found["alone"] / genetic, genetic, model.interaction),
    )
    table = table.join(_blues(rows, model.interaction, scale))
    low, high = told.groupby("trial")["level"].first().agg(["min", "max"])
    unlike = f"The trials' means run from {low:.3g} to {high:.3g}. See that they are in one unit."
    measured = table["reliability_measured"][table["plots_measured"] > 0]
    summary = {
        "varieties": len(table),
        **table[["plots", "plots_measured"]].sum(),
        "mean": level + scale * mean,
        "heritability": measured.mean() if table["separable"].all() else np.nan,
        "variance_variety": model.genetic * scale**2,
        "variance_variety_by_trial": model.interaction * scale**2,
        **table[RELIABILITIES].mean(),
        "note": unlike if 0 < _ANOTHER_UNIT * low < high else "",
    }
    return Estimates(table, summary)


def _on_one_scale(trials: Mapping[str, Estimates]) -> pd.DataFrame:
    """Every trial's rows, with its `level` and the `scale` on which its varieties differ.

    A site where a trait hardly showed has small errors too, and on the trait's own scale would seem
    to prove that all varieties are alike. Scales that differ only by chance are pooled.
    """
    rows = pd.concat({name: own.table for name, own in trials.items()}, names=["trial"])
    rows = rows.reset_index().assign(level=lambda own: own["estimate"] - own["effect"])
    rows.loc[~rows["known"], ["reliability", "reliability_measured"]] = 0
    own = np.log(rows.groupby("trial")["genetic_variance"].mean() / _breadth(rows)) / 2
    error = 1 / (2 * (rows["reliability"] ** 2).groupby(rows["trial"]).sum() + 1e-9)
    real = max(own.var() - error.median(), 0)
    pooled = np.average(own, weights=1 / (real + error))
    step = ((pooled - own) * error / (real + error)).clip(-_MOST_POOLING, _MOST_POOLING)
    return rows.assign(scale=rows["trial"].map(np.exp(own + step)))


def _breadth(rows: pd.DataFrame) -> pd.Series:
    """How much of the largest trial's variance each trial's varieties span there.

    Advanced lines differ less because they were chosen, and not because of the site.
    """
    largest = rows[rows["trial"] == rows["trial"].mode()[0]].set_index("variety")
    there = largest.reindex(rows["variety"]).set_axis(rows.index)
    each = there[["effect", "contrast_variance"]].groupby(rows["trial"])
    spans = each["effect"].var() + each["contrast_variance"].mean()
    shared = each["effect"].count() / each.size()
    return 1 + (shared * (spans / spans[largest["trial"].iloc[0]] - 1)).fillna(0)


def _error(rows: pd.DataFrame, reliability: str) -> pd.Series:
    return rows["genetic_variance"] / rows["scale"] ** 2 * (1 / rows[reliability] - 1)


def _series(told: pd.DataFrame, rows: pd.DataFrame) -> Series:
    error, (variety, names) = _error(told, "reliability"), pd.factorize(told["variety"])
    by_features = (1 - error / _error(told, "reliability_measured")).fillna(0).clip(0, 1)
    return Series(
        variety,
        pd.factorize(told["trial"])[0],
        pd.factorize(_cohorts(rows).reindex(names))[0],
        (told["effect"] / told["reliability"] / told["scale"]).to_numpy(),
        error.to_numpy(),
        (error * by_features).to_numpy(),
    )


def _cohorts(rows: pd.DataFrame) -> pd.Series:
    """Each variety's largest trial. Lines that were advanced thus stay with those they were chosen
    from, or their luck in the first stage would pass for merit. Checks, grown in all, have none."""
    size = rows.groupby("trial")["variety"].transform("size")
    each = rows.assign(size=size).sort_values(["size", "trial"]).groupby("variety")["trial"]
    home, everywhere = each.last(), each.size() == rows["trial"].nunique()
    return home.mask(everywhere | (home[~everywhere].nunique() < 2))


def _reliabilities(
    rows: pd.DataFrame, found: pd.Series, genetic: float, interaction: float
) -> dict[str, pd.Series]:
    """The one that was `found`, and in proportion those without features and with every plot."""
    plain = {}
    for name in RELIABILITIES:
        precision = (1 / (interaction + _error(rows, name))).groupby(rows["variety"]).sum()
        plain[name] = 1 - 1 / (1 + genetic * precision)
    factor = (found / plain["reliability"]).where(plain["reliability"] > _LEAST_RELIABILITY, 1)
    return {name: (factor * own).clip(0, 1) for name, own in plain.items()}


def _blues(rows: pd.DataFrame, interaction: float, scale: float) -> pd.DataFrame:
    """Weighted least squares for variety + trial, on the trials' own BLUEs."""
    rows = rows[rows["blue"].notna() & (rows["reliability_measured"] > 0)]
    if rows.empty:
        return pd.DataFrame(columns=["blue", "blue_error"], dtype=float)
    weights = (1 / (interaction + _error(rows, "reliability_measured"))).to_numpy()
    (variety, names), trial = pd.factorize(rows["variety"]), pd.factorize(rows["trial"])[0]
    table = (indicators(variety).T @ (indicators(trial) * weights[:, None])).toarray()
    totals = table.sum(axis=1)
    # Where the measured varieties link no trials, each trial stays at its own mean.
    means = np.bincount(trial, weights * rows["blue"]) / table.sum(axis=0)
    centred = ((rows["blue"] - means[trial]) * scale / rows["scale"]).to_numpy()
    own, shares = np.bincount(variety, weights * centred) / totals, table / totals[:, None]
    inverse = np.linalg.pinv(np.diag(table.sum(axis=0)) - table.T @ shares, 1e-9, hermitian=True)
    levels = inverse @ (-table.T @ own)
    error = scale * np.sqrt((1 / totals + ((shares @ inverse) * shares).sum(axis=1)).clip(0))
    return pd.DataFrame({"blue": means.mean() + own - shares @ levels, "blue_error": error}, names)


def averaged(visits: list[Estimates]) -> Estimates:
    """The mean over a trait's visits to one trial. They see the same plots, so their errors are
    taken as the same too, and do not average out."""
    if len(visits) == 1:
        return visits[0]
    each = pd.concat(own.table for own in visits).groupby(level=0)
    most = ["plots", "plots_measured", "known", "listed", "separable"]
    table = each.mean().assign(**each[most].max(), blue=each["blue"].mean(skipna=False))
    rows = pd.DataFrame(own.summary for own in visits)
    summary = rows.iloc[-1].to_dict() | rows.select_dtypes(float).mean().to_dict()
    return Estimates(table, summary | {"visits": len(visits)})
