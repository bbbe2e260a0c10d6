"""Figures of how well an experiment predicts the plots that it held out."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.wording import score
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.report.style import (
    COLOURS,
    MOST_VECTOR_MARKS,
    MUTED,
    Subject,
    label_rows,
    matrix,
    new_figure,
    short,
    styled,
)

_MARKERS = "os^Dv"
_MOST_TAG_ROWS = 40


@styled
def observed_predicted(predictions: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    """The nested predictions against the measurements; for classes, the confusion matrix."""
    if metrics.main_metric == "kappa":
        return _confusion(predictions, metrics, subject)
    figure = new_figure(f"{subject.name}: held-out plots", subject, (5.6, 5.6))
    axes = figure.subplots()
    axes.set_title(f"Nested {metrics.validation} validation\n{metrics.accuracy}")
    both = predictions[["observed", "predicted"]]
    low, high = both.min().min(), both.max().max()
    margin = 0.05 * (high - low) or 1
    limits = (low - margin, high + margin)
    handles: list[Any] = axes.plot(limits, limits, color=MUTED, linewidth=0.8)
    labels = ["1:1"]
    dots: dict[str, Any] = {"s": 16, "alpha": 0.6, "rasterized": len(both) > MOST_VECTOR_MARKS}
    # A pooled fit can look good just by telling trials or dates apart, which the colours reveal.
    tags = [t for t in metrics.within_tags if predictions[t].nunique() <= 5]
    parts = both.groupby(predictions[tags[0]], dropna=False) if tags else [("plots", both)]
    for (name, own), colour, marker in zip(parts, COLOURS, _MARKERS + "P", strict=False):
        handles.append(axes.scatter(*own.to_numpy().T, color=colour, marker=marker, lw=0, **dots))
        labels.append(f"{short([name])[0]} (n = {len(own):,})")
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.set(xlabel=f"Measured {subject.label}", ylabel=f"Predicted {subject.label}")
    axes.legend(handles, labels, loc="upper left")
    return figure


def _confusion(predictions: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    chances = [name for name in predictions if name.startswith("probability_")]
    classes = [name.removeprefix("probability_") for name in chances]
    counts = pd.crosstab(*(predictions[side].astype("str") for side in ("observed", "predicted")))
    counts = counts.reindex(index=classes, columns=classes, fill_value=0)
    shares = counts.div(counts.sum(axis=1), axis=0)
    texts = counts.map(str)
    if len(classes) <= 8:
        texts += shares.map("\n{:.0%}".format)
    side = max(5.6, 2 + 0.35 * len(classes))
    figure = new_figure(f"{subject.name}: held-out plots", subject, (side, side))
    axes = figure.subplots()
    axes.set_title(f"Nested {metrics.validation} validation\n{metrics.accuracy}", size=9)
    matrix(axes, shares, texts, (0, 1), room=48 // len(classes))
    axes.set(xlabel=f"Predicted {subject.name}", ylabel=f"Measured {subject.name}")
    return figure


@styled
def class_curves(curves: pd.DataFrame, classes: pd.DataFrame, subject: Subject) -> Figure:
    """ROC and precision-recall curves of each class against the rest."""
    height = 4.2 + 0.18 * -(-len(classes) // 2)
    figure = new_figure(f"{subject.name}: each class against the rest", subject, (8, height))
    roc, precision = figure.subplots(1, 2)
    roc.plot((0, 1), (0, 1), color=MUTED, linewidth=0.8, linestyle=":")
    lines, labels = [], []
    for at, own in enumerate(classes.dropna(subset="roc_auc").to_dict("records")):
        look = {"color": COLOURS[at % 6], "linestyle": ("-", "--", "-.")[at // 6 % 3]}
        points = dict(list(curves[curves["class"] == own["class"]].groupby("curve")[["x", "y"]]))
        lines += roc.plot(*points["roc"].to_numpy().T, **look)
        precision.plot(*points["precision_recall"].to_numpy().T, drawstyle="steps-post", **look)
        chance = own["support"] / classes["support"].sum()
        precision.axhline(chance, color=look["color"], linewidth=0.8, linestyle=":")
        areas = f"AUC {score(own['roc_auc'])}, AP {score(own['average_precision'])}"
        labels.append(f"{short([own['class']], 20)[0]} (n = {own['support']}): {areas}")
    roc.set(title="ROC (dotted: chance)", xlabel="False positive rate", ylabel="True positive rate")
    precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision")
    for axes in (roc, precision):
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    figure.legend(lines, labels, loc="outside lower center", ncols=2)
    return figure


@styled
def errors_by_tag(table: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    """The nested error for each value of each tag, beside that of all plots."""
    shown, unit = table.head(_MOST_TAG_ROWS), f" ({subject.unit})" if subject.unit else ""
    panels = {"rmse": f"RMSE{unit}", "bias": f"Bias{unit}"}
    if metrics.main_metric == "kappa":
        panels = {"accuracy": "Accuracy", "kappa": "Kappa"}
    cut = f" (the first {len(shown)} of {len(table)})" if len(shown) < len(table) else ""
    size = (8, 1.6 + 0.22 * len(shown))
    figure = new_figure(f"{subject.name}: errors by tag{cut}", subject, size)
    colours = np.array(COLOURS[:2])[pd.factorize(shown["by"])[0] % 2]
    row = figure.subplots(1, 2, sharey=True)
    for axes, (metric, label) in zip(row, panels.items(), strict=True):
        axes.barh(range(len(shown)), shown[metric], color=colours)
        axes.axvline(metrics.nested.get(metric, 0), color="black", linestyle=":", linewidth=1)
        axes.set(xlabel=f"{label}\ndotted: all plots")
        axes.locator_params(axis="x", nbins=5)
    # Crossed values speak for themselves, and need the room.
    tags = (shown["by"] + ": ").mask(shown["by"].str.contains(" × "), "")
    named = zip(short(tags + shown["value"], 44), shown["n_samples"], strict=True)
    label_rows(row[0], (f"{name} (n = {count})" for name, count in named), 64)
    return figure
