"""The figure of the varieties' curves over a season."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from aerotrait.report.style import COLOURS, Subject, new_figure, styled

_MOST_CURVES = 300
FLOWN_LABELS = {"canopy_height": "canopy height (m)", "ndvi": "NDVI", "gli": "GLI"}


@styled
def season_figure(curves: pd.DataFrame, dates: pd.DataFrame, subject: Subject) -> Figure:
    """Each variety's curve, over the heritability by date. The subject's unit names the axis."""
    traits = list(dates["trait"].unique())
    title = f"Varieties over the season: {subject.name}"
    figure = new_figure(title, subject, (max(3.2 * len(traits), 5), 5))
    panels = figure.subplots(2, len(traits), sharex=True, squeeze=False, height_ratios=[2, 1])
    for (above, below), trait in zip(panels.T, traits, strict=True):
        own = curves[curves["trait"] == trait].pivot(
            index="variety", columns="day", values="estimate"
        )
        some = own.iloc[:: 1 + len(own) // _MOST_CURVES].to_numpy()
        lines = np.stack([np.broadcast_to(own.columns, some.shape), some], axis=-1)
        above.add_collection(
            LineCollection(list(lines), colors=COLOURS[0], linewidth=0.5, alpha=0.3)
        )
        above.plot(own.median(), color="black", marker="o", markersize=3, label="median variety")
        above.set_ylabel(FLOWN_LABELS.get(trait, trait))
        by_day = dates[dates["trait"] == trait]
        below.plot(
            by_day["day"], by_day["heritability"], color=COLOURS[5], marker="o", markersize=3
        )
        below.set(ylim=(-0.03, 1.03), xlabel=subject.unit, ylabel="heritability")
    panels[0, 0].legend()
    return figure
