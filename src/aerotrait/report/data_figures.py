"""Figures of the measurements: their correlations with features, and the treatments."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from aerotrait.core.wording import p_value, score
from aerotrait.report.descriptive import in_order
from aerotrait.report.style import (
    COLOURS,
    DIVERGING,
    Subject,
    label_columns,
    matrix,
    new_figure,
    short,
    styled,
)
from aerotrait.report.treatments import ALPHA

_FEATURES_SHOWN = 15
_SUBSETS_SHOWN = 13


def _stars(p: float) -> str:
    return "**" if p < 0.01 else "*" if p < ALPHA else ""


@styled
def correlation_figure(table: pd.DataFrame, subject: Subject) -> Figure:
    """The features that correlate most over all samples, and how they do in each subset."""
    subset = (table["by"] + ": ").where(table["by"] != "", "") + table["value"]
    overall = table[table["by"] == ""].set_index("feature")["r"].dropna()
    rows = overall.abs().sort_values(ascending=False, kind="stable").index[:_FEATURES_SHOWN]
    counts = subset.groupby(table["by"], sort=False).nunique()
    whole_tags = counts.index[counts.cumsum() <= _SUBSETS_SHOWN]
    columns = subset[table["by"].isin(whole_tags)].unique()
    shown = table.assign(subset=subset)[table["feature"].isin(rows)]
    shown["text"] = shown["r"].map(score) + shown["p_value"].map(_stars)
    cells, texts = (
        shown.pivot(index="feature", columns="subset", values=name).loc[rows, columns]
        for name in ("r", "text")
    )
    size = (max(5, 2.4 + 0.62 * len(columns)), 1.5 + 0.22 * len(rows) + 0.7 * (len(columns) > 1))
    figure = new_figure(f"{subject.name}: the most correlated features", subject, size)
    axes = figure.subplots()
    matrix(axes, cells, texts, (-1, 1), DIVERGING)
    figure.colorbar(axes.collections[0], ax=axes, label="Pearson's r", aspect=30)
    figure.supxlabel(f"* p < 0.05, ** p < 0.01, uncorrected for {len(overall):,} features.", size=8)
    return figure


@styled
def treatment_figure(plots: pd.DataFrame, tests: pd.DataFrame, subject: Subject) -> Figure:
    """Box plots of each tag's values over all plots, with their letters."""
    panels = list(tests[tests["within"] == ""].groupby("by", sort=False))
    wide = len(panels) == 1 or max(len(own) for _, own in panels) > 8
    columns = 1 if wide else 2
    rows = -(-len(panels) // columns)
    figure = new_figure(f"{subject.name} by treatment", subject, (7.4, 0.6 + 3 * rows))
    for at, (tag, own) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, at)
        groups = [plots.loc[plots[tag] == level, "observed"] for level in own["value"]]
        _boxes(axes, groups, np.arange(len(own)), list(own["letters"]), 0.6, COLOURS[4])
        label_columns(axes, own["value"], 70 // columns // len(own) - 1)
        test, p = own.iloc[0][["test", "p_value"]]
        axes.set_title(f"{short([tag])[0]}: {test}" + ("" if np.isnan(p) else f", {p_value(p)}"))
        axes.set_ylabel(subject.label)
    return figure


@styled
def crossed_figure(plots: pd.DataFrame, tests: pd.DataFrame, subject: Subject) -> Figure:
    """Two crossed tags: letters compare along the axis, and stars the colours at one place."""
    crossed = tests[tests["within"] != ""]
    along, by = crossed.iloc[0][["by", "within"]]
    places, kinds = in_order(plots[along]), in_order(plots[by])
    marks = crossed[crossed["by"] == along].set_index(["at", "value"])["letters"]
    p = crossed[crossed["by"] == by].groupby("at")["p_value"].first()
    figure = new_figure(f"{subject.name} by {along} and {by}", subject, (7.4, 4.4))
    axes, width = figure.subplots(), 0.8 / len(kinds)
    colours = [COLOURS[at] for at in (4, 1, 2, 3, 6, 5, 0)] + ["white"]
    for at, kind in enumerate(kinds):
        own = plots[plots[by] == kind]
        groups = [own.loc[own[along] == place, "observed"] for place in places]
        positions = np.arange(len(places)) - 0.4 + width * (at + 0.5)
        texts = [marks.get((kind, place), "") for place in places]
        _boxes(axes, groups, positions, texts, 0.85 * width, colours[at])
    starred = [f"{place} {_stars(p.get(place, 1))}" for place in places]
    label_columns(axes, starred, 70 // len(places))
    note = "Letters compare boxes of one colour. * p < 0.05, ** p < 0.01 between adjoining boxes."
    axes.set(ylabel=subject.label, xlabel=along, xlim=(-0.5, len(places) - 0.5))
    axes.set_title(note, size=8)
    keys = [Patch(facecolor=colour, edgecolor="black") for colour in colours[: len(kinds)]]
    figure.legend(keys, short(kinds, 20), title=by, loc="outside lower center", ncols=4)
    return figure


def _boxes(
    axes: Axes,
    groups: list[pd.Series],
    positions: np.ndarray,
    marks: list[str],
    width: float,
    colour: str,
) -> None:
    axes.boxplot(
        groups,
        positions=positions,
        widths=width,
        patch_artist=True,
        boxprops={"facecolor": colour},
        medianprops={"color": "black"},
        flierprops={"markersize": 3},
    )
    above: dict[str, Any] = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center"}
    for group, position, mark in zip(groups, positions, marks, strict=True):
        if mark:
            axes.annotate(mark, (position, group.max()), rotation=90 * (len(mark) > 4), **above)
    axes.margins(y=0.14)
