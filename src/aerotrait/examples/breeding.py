"""A simulated yield trial of wheat lines and checks, in replicates, flown through its season."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from aerotrait.core.tables import write_csv
from aerotrait.examples.geometry import Layout
from aerotrait.examples.painting import SOIL, Painter, leaf_reflectances, varied
from aerotrait.examples.survey import measured_plots, readings, write_plots
from aerotrait.settings.schema.simulation import Simulation

CROP_ROWS = 3
FLOWN_DAYS = (30, 45, 60, 75, 90)
"""After sowing."""
# Known varieties are good ones: their merit in vigour, staying green and height.
CHECKS = {"CHECK-A": (0.8, 0.5, 0.0), "CHECK-B": (0.2, 0.9, -0.8), "CHECK-C": (0.6, -0.2, 0.7)}


def simulate(settings: Simulation, seed: int, flights: Path, plots: Path, records: Path) -> None:
    """Write each flight's mosaic and DSM, the plot layer, the field book and truth.csv."""
    rng = np.random.default_rng(seed)
    layout = Layout(settings.rows, settings.ranges, 1.2, 3.0, gap_m=0.5, rotation_deg=6.0)
    truth = plant(layout, rng, settings.replicates)
    for day in FLOWN_DAYS:
        painter = Painter(layout, as_seen(truth, day, rng), rng, CROP_ROWS)
        folder = flights / f"day{day}"
        painter.write_multispectral(folder / "multispectral.tif", [*SOIL], settings.resolution_m)
        painter.write_dsm(folder / "dsm.tif", settings.resolution_m)
    design = truth[["plot", "variety", "rep", "row", "column"]]
    write_plots(design, layout.polygons(), plots / "plots.geojson")
    sample = measured_plots(truth, settings.measured, rng)
    book = sample[["plot"]].assign(
        YLD=readings(sample["yield"], 0.2, rng).round(2),
        HT=readings(sample["height"], 2.0, rng).round(),
    )
    write_csv(book, records / "field_book.csv")
    write_csv(truth, records / "truth.csv")


def plant(layout: Layout, rng: np.random.Generator, replicates: int) -> pd.DataFrame:
    """Each plot's true values, and under `variety_` what its variety gives on average soil."""
    count = -(-layout.size // replicates)
    lines = rng.normal(0, 1, (count, 3))
    merit = np.array([*CHECKS.values(), *lines])[:count]
    names = np.array([*CHECKS, *(f"L{number + 1:03}" for number in range(count))])
    entry = np.concatenate([rng.permutation(count) for _ in range(replicates)])[: layout.size]
    vigour, green, tall = merit[entry].T
    # The rest of a variety's yield, such as the size of its ears, is hidden from the camera.
    hidden = rng.normal(0, 0.25, count)[entry]
    soil = layout.trend() + rng.normal(0, 0.4, layout.size)
    own_yield, own_height = 6.5 + 0.4 * vigour + 0.3 * green + hidden, 85 + 7 * tall + 2 * vigour
    row, column = np.divmod(np.arange(layout.size), layout.rows)
    return pd.DataFrame(
        {
            "plot": 1001 + np.arange(layout.size),
            "variety": names[entry],
            "rep": 1 + np.arange(layout.size) // count,
            "row": 1 + row,
            "column": 1 + column,
            "yield": own_yield + 0.45 * soil,
            "height": own_height + 3 * soil,
            "variety_yield": own_yield,
            "variety_height": own_height,
            "closing_day": 36 - 2.5 * vigour - 2 * soil,
            "ripening_day": 90 + 3 * green + 1.5 * soil,
        }
    )


def as_seen(truth: pd.DataFrame, day: int, rng: np.random.Generator) -> pd.DataFrame:
    """The canopy on a day: it closes, grows to its height, and then yellows."""
    closed = expit((day - truth["closing_day"]) / 9)
    green = expit((truth["ripening_day"] - day) / 7)
    grown = expit((day - 48) / 8)
    return pd.DataFrame(
        {
            "height_m": varied(grown * truth["height"] / 100, 0.04, len(truth), rng),
            "cover": varied(0.9 * closed, 0.03, len(truth), rng).clip(0.05, 0.95),
            **leaf_reflectances(15 + 35 * green, 0.38 + 0.12 * green, rng, noise=0.4),
        }
    )
