"""The work on the ground in a simulated trial: its plot layer and its hand measurements."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

MISSING_SHARE = 0.02


def write_plots(attributes: pd.DataFrame, shapes: gpd.GeoSeries, target: Path) -> None:
    """Write a GeoJSON layer. It is in degrees, so not in the mosaics' coordinate system."""
    target.parent.mkdir(parents=True, exist_ok=True)
    layer = gpd.GeoDataFrame(attributes, geometry=shapes)
    layer.to_crs("EPSG:4326").to_file(target, layer="simulated")


def measured_plots(truth: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """The rows of a simple random sample of the plots, in their order."""
    plots = truth["plot"].drop_duplicates()
    return truth[truth["plot"].isin(plots.sample(min(count, len(plots)), random_state=rng))]


def readings(truth: pd.Series, error: float, rng: np.random.Generator) -> pd.Series:
    """What an instrument with this standard error gives. A few readings are lost."""
    read = truth + rng.normal(0, error, len(truth))
    return read.mask(rng.random(len(truth)) < MISSING_SHARE)
