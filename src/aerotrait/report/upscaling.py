"""Pictures of the step from drone to satellite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from aerotrait.core.wording import number, score
from aerotrait.report.field_map import frame_map
from aerotrait.report.style import COLOURS, MISSING, SEQUENTIAL, Subject, new_figure, styled
from aerotrait.satellite.upscaling.comparison import MODELS


@dataclass(frozen=True)
class FieldImages:
    """One field as several models map it. The images span the same ground."""

    title: str
    size_m: tuple[float, float]
    images: Mapping[str, np.ndarray]


@styled
def side_by_side(fields: Sequence[FieldImages], subject: Subject) -> Figure:
    """A row for each field, on one colour scale, and a column for each model."""
    columns = len(fields[0].images)
    title = "Fields that none of the models has seen"
    figure = new_figure(title, subject, (3.1 * columns + 1.2, 2.9 * len(fields) + 0.5))
    colours = mpl.colormaps[SEQUENTIAL].with_extremes(bad=MISSING)
    for field, row in zip(
        fields, figure.subplots(len(fields), columns, squeeze=False), strict=True
    ):
        limits = np.array([np.nanpercentile(each, [1, 99]) for each in field.images.values()])
        scale, (width_m, height_m) = Normalize(limits.min(), limits.max()), field.size_m
        for axes, (name, image) in zip(row, field.images.items(), strict=True):
            extent = (0, width_m, 0, height_m)
            drawn = axes.imshow(image, colours, scale, extent=extent, interpolation="nearest")
            mean = number(float(np.nanmean(image)))
            axes.set_title(f"{MODELS[name]}\n{field.title}: mean {mean}", fontsize=8)
            frame_map(axes, width_m)
        figure.colorbar(drawn, ax=row, label=subject.label, shrink=0.8, extend="both")
    return figure


@styled
def against_measurements(
    predictions: pd.DataFrame, table: pd.DataFrame, subject: Subject
) -> Figure:
    """Observed against predicted for each model of a comparison, on the records that all share."""
    shared = predictions.dropna(subset=list(table["model"]))
    columns = min(len(table), 3)
    rows = -(-len(table) // columns)
    title = f"The same {len(shared)} held-out measurements"
    figure = new_figure(title, subject, (3.2 * columns + 0.3, 3.3 * rows + 0.3))
    panels = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True).ravel()
    for axes, row in zip(panels, table.itertuples(), strict=False):
        axes.scatter(shared["observed"], shared[row.model], 9, COLOURS[0], alpha=0.6, linewidths=0)
        axes.axline((shared["observed"].min(),) * 2, slope=1, color="grey", linewidth=0.8)
        accuracy = f"R² {score(row.r2)}, RMSE {number(row.rmse)}"
        axes.set_title(f"{MODELS[row.model]}\n{accuracy}", fontsize=9)
    for axes in panels[len(table) :]:
        axes.set_visible(False)
    figure.supxlabel(f"Measured {subject.label}", fontsize=9)
    figure.supylabel(f"Predicted {subject.label}", fontsize=9)
    return figure
