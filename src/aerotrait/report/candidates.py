"""Figures that compare an experiment's candidates."""

from itertools import takewhile

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from aerotrait.core.wording import metric_name, p_value, score
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.report.style import (
    COLOURS,
    MUTED,
    Subject,
    label_rows,
    matrix,
    new_figure,
    short,
    styled,
)

_MOST_BARS = 15
_MOST_CURVES = 6
_MOST_REPEATS = 40


def scored_candidates(comparison: pd.DataFrame) -> pd.DataFrame:
    """The rows of candidates under a plain validation scheme."""
    plain = (comparison["validation"] != "nested") & (comparison["algorithm"] != "baseline")
    return comparison[plain].dropna(subset="group")


def row_labels(table: pd.DataFrame) -> list[str]:
    """The columns that say what each row is about, which come ahead of the first count."""
    return [*takewhile(lambda name: name not in ("n_samples", "n_pixels", "support"), table)]


@styled
def matrices(comparison: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    """The algorithm × group matrix under each scheme, and in the inner folds of the nested one."""
    metric, scored = metrics.main_metric, scored_candidates(comparison)
    panels = {f"{name} validation": own for name, own in scored.groupby("validation", sort=False)}
    if (inner := f"inner_{metric}") in comparison:
        nested = comparison.dropna(subset=["group", inner])
        panels["nested: inner folds"] = nested.assign(**{metric: nested[inner]})
    rows, columns = scored["algorithm"].unique(), scored["group"].unique()
    width = max(6.4, 1.6 + len(panels) * max(1.7, 0.2 + 0.46 * len(columns)))
    title = f"{subject.name}: {metric_name(metric)} of each algorithm and feature group"
    figure = new_figure(title, subject, (width, 1.9 + 0.32 * len(rows)))
    nested_score = score(metrics.nested.get(metric))
    several = scored.duplicated(["validation", "algorithm", "group"]).any()
    figure.supxlabel(
        ("Each cell shows its best selector and resampler.\n" if several else "")
        + f"The best cell is optimistic: quote the nested estimate, {nested_score}.",
        fontsize=8,
    )
    highest = np.nanmax([0.1, *(own[metric].max() for own in panels.values())])
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (name, own) in zip(grid, panels.items(), strict=True):
        cells = own.groupby(["algorithm", "group"])[metric].max().unstack()
        cells = cells.reindex(index=rows, columns=columns)
        matrix(axes, cells, cells.map(lambda v: "<−9" if v < -9 else score(v)), (0, highest))
        axes.set_title(name)
    return figure


@styled
def ablation(table: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    """The leading method on each group, with the paired test against the leading group."""
    metric, is_leader = metrics.main_metric, table["candidate"] == table["against"]
    size = (7, 1.7 + 0.32 * len(table))
    figure = new_figure(f"{subject.name}: what each feature group gives", subject, size)
    axes = figure.subplots()
    axes.barh(range(len(table)), table[metric], color=np.where(is_leader, COLOURS[0], MUTED))
    axes.set_title(f"{table['against'].iloc[0]}, and its method on the other groups", size=9)
    axes.set_xlim(_score_limits(table[metric]))
    axes.set_xlabel(f"{metric_name(metric)} under {metrics.validation} validation")
    sizes = zip(short(table["group"], 24), table["n_features"], strict=True)
    label_rows(axes, (f"{group} ({count:,} features)" for group, count in sizes), 44)
    tests = ["leader" if np.isnan(p) else p_value(p) for p in table["p_holm"]]
    beside = axes.secondary_yaxis("right")
    texts = [f"{score(value)}  {test}" for value, test in zip(table[metric], tests, strict=True)]
    beside.set_ticks(list(range(len(table))), texts)
    beside.tick_params(length=0)
    beside.spines["right"].set_visible(False)
    figure.supxlabel("p: paired t-test of errors against the leader, Holm-corrected.", fontsize=8)
    return figure


def _score_limits(scores: pd.Series) -> tuple[float, float]:
    """From 0, or from the lowest score; below −1 they only say that a model failed."""
    return max(-1, np.nanmin([0, scores.min() * 1.05])), np.nanmax([0.1, scores.max() * 1.05])


@styled
def selection(table: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    """How many outer folds chose each candidate, and each of their parts."""
    chosen, is_whole = table["selections"] > 0, table["level"] == "candidate"
    wholes, parts = table[chosen & is_whole].nlargest(_MOST_BARS, "selections"), table[~is_whole]
    parts = parts.groupby("level", sort=False).head(6)
    panels = [(wholes, wholes["name"]), (parts, parts["level"] + ": " + parts["name"])]
    panels = [panel for panel in panels if len(panel[0])]
    size = (8, 1.5 + 0.24 * max(len(wholes), len(parts)))
    figure = new_figure(f"{subject.name}: what the outer folds chose", subject, size)
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (own, names) in zip(row, panels, strict=True):
        colours = np.array(COLOURS[:2])[pd.factorize(own["level"])[0] % 2]
        axes.barh(range(len(own)), own["selections"], color=colours)
        label_rows(axes, names)
        axes.set_ylim(max(len(wholes), len(parts)) - 0.5, -0.5)
        axes.set(xlim=(0, metrics.n_folds), xlabel=f"Outer folds, of {metrics.n_folds}")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


@styled
def feature_counts(table: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    """The inner score against the number of features, for the best candidates of each selector."""
    best = table.sort_values("inner_score", ascending=False).drop_duplicates("candidate")
    best = best.assign(place=best.groupby("selector").cumcount()).sort_values(
        "place", kind="stable"
    )
    names = best["candidate"].head(_MOST_CURVES)
    figure = new_figure(f"{subject.name}: accuracy by number of features", subject, (7, 4.6))
    axes, lines = figure.subplots(), []
    for name, colour, marker in zip(names, COLOURS, "os^DvP", strict=False):
        own = table[table["candidate"] == name].sort_values("n_features")
        lines += axes.plot(own["n_features"], own["inner_score"], color=colour, marker=marker, ms=4)
        kept = own.loc[own["selections"].idxmax()]
        axes.plot(kept["n_features"], kept["inner_score"], "o", ms=12, mfc="none", mec=colour)
    counts = np.unique(table.loc[table["candidate"].isin(names), "n_features"])
    if counts.max() > 30:
        axes.set_xscale("log")
        counts = counts[np.unique(np.round(3 * np.log2(counts) / 2), return_index=True)[1]]
    axes.set_xticks(counts, map(str, counts))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(bottom=max(-1, axes.get_ylim()[0]) if axes.get_ylim()[1] > 0 else None)
    metric = "R²" if metrics.main_metric == "r2" else "The score (class_metric)"
    axes.set_xlabel("Features (ringed: the count that most folds chose)")
    axes.set_ylabel(f"{metric} in the inner folds")
    figure.legend(lines, short(names, 44), loc="outside lower center", ncols=2)
    return figure


@styled
def repeats(table: pd.DataFrame, metrics: Metrics, subject: Subject) -> Figure:
    """Each subset's own search, beside the search across all on the same samples."""
    metric, shown = metrics.main_metric, table.head(_MOST_REPEATS)
    tags, rows = row_labels(table), range(len(shown))
    size = (7, 1.9 + 0.3 * len(shown))
    figure = new_figure(f"{subject.name}: a model for each {' and '.join(tags)}", subject, size)
    axes = figure.subplots()
    axes.hlines(rows, shown[f"{metric}_lower"], shown[f"{metric}_upper"], color=COLOURS[0])
    axes.plot(shown[metric], rows, "o", color=COLOURS[0], label="its own model, 95% interval")
    if (across := f"across_{metric}") in shown:
        axes.plot(shown[across], rows, "D", color=COLOURS[1], ms=5, label="the model across all")
    label_rows(axes, (" × ".join(map(str, own)) for own in shown[tags].to_numpy()))
    axes.set_xlim(left=max(-1, axes.get_xlim()[0]) if axes.get_xlim()[1] > 0 else None)
    axes.set_xlabel(f"Nested {metric_name(metric)}")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
