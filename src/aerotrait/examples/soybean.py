"""A simulated soybean nursery, flown once, with chlorophyll and height measured on some plots."""

from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.core.tables import write_csv
from aerotrait.examples.geometry import Layout
from aerotrait.examples.painting import Painter, leaf_reflectances, varied
from aerotrait.examples.survey import measured_plots, readings, write_plots
from aerotrait.settings.schema.simulation import Simulation

BANDS = ["green", "red", "rededge", "nir"]


def simulate(settings: Simulation, seed: int, flights: Path, plots: Path, records: Path) -> None:
    """Write the mosaics, the plot layer, the field book and truth.csv into the three folders."""
    rng = np.random.default_rng(seed)
    layout = Layout(settings.rows, settings.ranges)
    truth = plant(layout, rng, settings.replicates)
    painter = Painter(layout, _as_seen(truth, rng), rng)
    painter.write_multispectral(flights / "multispectral.tif", BANDS, settings.resolution_m)
    painter.write_rgb(flights / "rgb.tif", settings.resolution_m * 0.8 / 1.4)
    painter.write_dsm(flights / "dsm.tif", settings.resolution_m / 1.4)
    write_plots(truth[["plot", "line", "rep"]], layout.polygons(), plots / "plots.geojson")
    write_csv(_field_book(truth, settings.measured, rng), records / "field_book.csv")
    write_csv(truth, records / "truth.csv")


def plant(layout: Layout, rng: np.random.Generator, replicates: int = 1) -> pd.DataFrame:
    """Each plot's true values: its line's own merit, plus a trend in fertility over the field."""
    trend = layout.trend()
    merit = rng.multivariate_normal([0, 0], [[1, -0.2], [-0.2, 1]], layout.size).T
    lines = -(-layout.size // replicates)
    line = np.arange(layout.size)
    if replicates > 1:
        line = np.concatenate([rng.permutation(lines) for _ in range(replicates)])[: layout.size]
        merit = 0.85 * merit[:, line] + rng.normal(0, 0.5, merit.shape)
    height_cm = (44 + 12 * merit[1] + 4 * trend).clip(12, 95)
    return pd.DataFrame(
        {
            "plot": 1001 + np.arange(layout.size),
            "line": [f"L{number + 1:03}" for number in line],
            "rep": 1 + np.arange(layout.size) // lines,
            "spad": (43 + 8 * merit[0] + 3 * trend).clip(10, 85),
            "height": height_cm,
            "cover": (0.4 + 0.005 * height_cm + rng.normal(0, 0.08, layout.size)).clip(0.2, 0.95),
        }
    )


def _as_seen(truth: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The canopy from above, where lines differ in more than the two traits."""
    chlorophyll = truth["spad"] + rng.normal(0, 4, len(truth))
    return pd.DataFrame(
        {
            "height_m": varied(truth["height"] / 100, 0.1, len(truth), rng),
            "cover": truth["cover"],
            **leaf_reflectances(chlorophyll, 0.42 + 0.0015 * truth["height"], rng),
        }
    )


def _field_book(truth: pd.DataFrame, measured: int, rng: np.random.Generator) -> pd.DataFrame:
    sample = measured_plots(truth, measured, rng)
    book = pd.DataFrame({"plot": sample["plot"]})
    for column, trait, error in (("SPAD", "spad", 2.0), ("PH", "height", 2.5)):
        book[column] = readings(sample[trait], error, rng).clip(lower=1).round(1)
    return book
