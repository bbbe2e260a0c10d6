"""Accuracy by cut-off date, in a sentence and a figure."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.wording import counted, score
from aerotrait.report.style import COLOURS, MUTED, Subject, new_figure, styled


def forecast_sentence(table: pd.DataFrame) -> str:
    """How early one could have selected, and which flights could be skipped."""
    cutoffs, enough = table[table["kind"] == "cutoff"], table[table["enough"]]
    metric, every = _metric(table), cutoffs.iloc[-1]
    if enough.empty:
        best = score(cutoffs["accuracy"].max())
        return f"No date gave a forecast to select by: {metric} was {best} at best."
    early, least = enough.iloc[0], enough.iloc[-1]
    if early["last"] == every["last"]:
        text = (
            f"Selection had to wait for the last flight, on {_when(every, 'last')} "
            f"({metric} {score(every['accuracy'])})."
        )
    else:
        text = (
            f"You could have selected on {_when(early, 'last')}: {metric} was "
            f"{score(early['accuracy'])}, against {score(every['accuracy'])} with every flight."
        )
    skipped = [f"before {_when(least, 'first')}"] * (least["kind"] == "start")
    skipped += [f"after {_when(early, 'last')}"] * bool(early["last"] < every["last"])
    if not skipped:
        return f"{text} No flight at either end could be skipped."
    return (
        f"{text} Flights {' and '.join(skipped)} could be skipped in a like season, which leaves "
        f"{least['flights']} of {counted(every['flights'], 'flight')} and {metric} "
        f"{score(least['accuracy'])}."
    )


@styled
def forecast_figure(table: pd.DataFrame, subject: Subject) -> Figure:
    figure = new_figure(f"How early, and from how few flights: {subject.name}", subject, (6.5, 4))
    axes, unit = figure.subplots(), table["unit"].iloc[0].replace("_", "-")
    for colour, (kind, own) in zip(COLOURS, table.groupby("kind"), strict=False):
        day, label = "last", "all flights up to this day"
        if kind == "start":
            day, label = "first", f"flights from this day to {own['last'].iloc[0]:g}"
        axes.plot(own[day], own["accuracy"], "o-", color=colour, markersize=4, label=label)
        marked = own[own["enough"]]
        axes.scatter(marked[day], marked["accuracy"], 130, "none", edgecolors="black")
    every = table.loc[table["kind"] == "cutoff", "accuracy"].iloc[-1]
    axes.axhline(every, color=MUTED, linestyle=":", label="every flight")
    axes.set(xlabel=f"{unit} after sowing", ylabel=f"{_metric(table)} of held-out plots")
    axes.set_ylim(min(0, table["accuracy"].min() - 0.05), 1)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _metric(table: pd.DataFrame) -> str:
    return "kappa" if "kappa" in table else "r"


def _when(row: Any, end: str) -> str:
    day = f"{'day' if row['unit'] == 'days' else 'degree-day'} {row[end]:g}"
    return f"{day} ({row[f'{end}_date']})" if f"{end}_date" in row else f"{day} after sowing"
