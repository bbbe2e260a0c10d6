"""Figures of what a model relies on."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aerotrait.core.wording import short
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.report.style import (
    COLOURS,
    MISSING,
    MUTED,
    SEQUENTIAL,
    Subject,
    label_rows,
    new_figure,
    styled,
)

_SHOWN = 15


@styled
def importance(
    features: pd.DataFrame, families: pd.DataFrame, metrics: Metrics, subject: Subject
) -> Figure:
    """The loss from shuffling each leading feature, and each family as a whole."""
    leading = features.dropna(subset="importance").head(_SHOWN)
    rows = max(len(leading), len(families))
    title = f"{subject.name}: permutation importance"
    figure = new_figure(title, subject, (8, 1.6 + 0.22 * rows))
    colours = dict(zip(families["family"], [*COLOURS[:7], *[MUTED] * len(families)], strict=False))
    lost = "Brier skill" if metrics.main_metric == "kappa" else "R²"
    sizes = families["family"] + " (" + families["n_features"].astype("str") + ")"
    panels = [(leading, leading["feature"], "One feature"), (families, sizes, "A whole family")]
    for axes, (own, names, name) in zip(figure.subplots(1, 2), panels, strict=True):
        bars = {"color": list(own["family"].map(colours)), "error_kw": {"linewidth": 0.8}}
        axes.barh(range(len(own)), own["importance"], xerr=own["importance_sd"], **bars)
        label_rows(axes, names)
        axes.set(title=name, xlabel=f"{lost} lost when shuffled (± SD)", ylim=(rows - 0.5, -0.5))
    return figure


@styled
def shap_summary(table: pd.DataFrame, subject: Subject) -> Figure:
    """Each plot's SHAP value for the leading features; for classes, those of the highest."""
    effect = f"the predicted {subject.label}"
    if "class" in table:
        highest = table["class"].unique()[-1]
        table = table[table["class"] == highest]
        effect = f"the probability of {short([highest])[0]}"
    table = table[~table["feature"].isin(["(other features)", "(base value)"])]
    size = table["shap"].abs().groupby(table["feature"]).mean()
    leading = size.sort_values(ascending=False, kind="stable").index[:_SHOWN]
    shape = (7, max(2.8, 1.5 + 0.26 * len(leading)))
    figure = new_figure(f"{subject.name}: SHAP values", subject, shape)
    axes = figure.subplots()
    _swarms(axes, table[table["feature"].isin(leading)], leading)
    axes.axvline(0, color=MUTED, linewidth=0.8, zorder=0)
    axes.set_xlabel(f"Effect on {effect}; a dot for each plot")
    label_rows(axes, leading)
    return figure


def _swarms(axes: Axes, table: pd.DataFrame, features: pd.Index) -> None:
    effects, rows = table["shap"].to_numpy(), features.get_indexer(table["feature"])
    # Dots with nearly the same effect pile up on alternate sides of their row.
    place = table.groupby([rows, np.round(80 * effects / (np.ptp(effects) or 1))]).cumcount()
    tallest = place.groupby(rows).transform("max").clip(lower=6)
    offset = 0.8 * np.ceil(place / 2) * (-1) ** (place % 2) / tallest
    ranks = table.groupby("feature")["value"].rank(pct=True)
    look: dict[str, Any] = {"s": 7, "linewidths": 0, "rasterized": True, "plotnonfinite": True}
    dots = axes.scatter(effects, rows + offset, c=ranks, cmap=SEQUENTIAL, vmin=0, vmax=1, **look)
    dots.set_cmap(dots.get_cmap().with_extremes(bad=MISSING))
    bar = axes.figure.colorbar(dots, ax=axes, label="The feature's value", aspect=35)
    bar.set_ticks([0, 1], labels=["low", "high"])
