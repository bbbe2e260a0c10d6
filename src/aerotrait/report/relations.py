"""How two traits go together, in the measurements and in the predictions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.wording import counted, score
from aerotrait.report.descriptive import FEWEST_PLOTS, pearson
from aerotrait.report.style import COLOURS, MOST_VECTOR_MARKS, Subject, new_figure, styled


def paired_values(rows: pd.DataFrame, pair: tuple[str, str]) -> dict[str, pd.DataFrame]:
    """Two models' columns of a map's table: measured, predicted there, and predicted everywhere."""

    def both(suffix: str) -> pd.DataFrame:
        return rows[[f"{name}{suffix}" for name in pair]].astype(float).set_axis(pair, axis=1)

    # Impossible values have no z-score.
    predicted, measured = both("").where(both("_z").notna()), both("_measured").dropna()
    unseen = predicted.loc[measured.index]
    found = {"Measured": measured, "Predicted, held out": unseen, "Predicted, all": predicted}
    return {name: own.dropna() for name, own in found.items() if len(own.dropna()) >= FEWEST_PLOTS}


def correlation_of(pair: pd.DataFrame) -> float | None:
    r = pearson(pair.to_numpy()[:, :1], pair.to_numpy()[:, 1])[0]
    return None if np.isnan(r) else float(r)


@styled
def relation_figure(
    panels: dict[str, pd.DataFrame], title: str, subjects: tuple[Subject, Subject]
) -> Figure:
    figure = new_figure(title, subjects[0], (max(5, 0.5 + 2.6 * len(panels)), 3.6))
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (name, own) in zip(row, panels.items(), strict=True):
        many = len(own) > MOST_VECTOR_MARKS
        dots = {"s": 4 if many else 12, "alpha": 0.5, "linewidths": 0, "rasterized": many}
        axes.scatter(*own.to_numpy().T, color=COLOURS[name == "Measured"], **dots)
        axes.set_title(f"{name}\nr = {score(correlation_of(own))}, {counted(len(own), 'plot')}")
        axes.set_xlabel(subjects[0].label)
    row[0].set_ylabel(subjects[1].label)
    return figure
