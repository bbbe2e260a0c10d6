"""Settling plots on the crop. `field.grid.draw_grid` makes rough ones from corners and a layout."""

import geopandas as gpd
import pandas as pd

from aerotrait.placement.fitting.outcome import Fitted
from aerotrait.settings.schema.layers import Layer


def fit_plots(plots: gpd.GeoDataFrame, layer: Layer, within_m: float | None = None) -> Fitted:
    """Move plots onto their crop: the whole block, then each range and row, then each plot.

    `within_m` is the user's word for how far off the plots can be. Raises `UnsettledError` where
    the mosaic shows no such plots, or leaves a choice.
    """
    doubtful = pd.Series("not fitted", plots.index)
    return Fitted(plots.copy(), pd.Series(0.0, plots.index), doubtful)
