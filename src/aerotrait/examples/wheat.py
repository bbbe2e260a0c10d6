"""A simulated nitrogen trial of winter wheat, flown at two stages and from two altitudes."""

from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from aerotrait.core.tables import write_csv
from aerotrait.examples.geometry import CRS, Layout
from aerotrait.examples.painting import SOIL, Painter, leaf_reflectances, varied
from aerotrait.examples.survey import measured_plots, readings, write_plots
from aerotrait.settings.schema.simulation import Simulation

CROP_ROWS = 12
REFERENCE_POINTS = 300
# `response` is how much SPAD changes with a standard deviation of nitrogen status.
STAGES = pd.DataFrame(
    [("2023-02-20", 45.5, 2.0, 0.45, 0.15), ("2023-03-20", 49.8, 4.6, 0.7, 0.4)],
    index=["green-up", "jointing"],
    columns=["date", "spad", "response", "cover", "height_m"],
)
# What each adds to a plot's nitrogen status.
RATES_KG_HA = {0: -1.9, 150: -0.3, 240: 0.3, 330: 0.7}
VARIETIES = {"A": 0.35, "B": 0.25, "C": -0.25, "D": -0.35}
METHODS = {"broadcast": 0.0, "furrow": 0.2, "spaced furrow": 0.1, "coated urea": 0.35}


def simulate(settings: Simulation, seed: int, flights: Path, plots: Path, records: Path) -> None:
    """Write four mosaics, the plot layer, the field book, reference points and truth.csv."""
    rng = np.random.default_rng(seed)
    layout = Layout(settings.rows, settings.ranges, 3.0, 4.0, gap_m=0.5, rotation_deg=8.0)
    design = _split_plots(layout.size, rng)
    truth = plant(design, layout, rng)
    for stage, own in truth.groupby("stage", sort=False):
        painter = Painter(layout, _as_seen(own, rng), rng, CROP_ROWS)
        for altitude_m, coarser in ((20, 1), (40, 2)):
            replace(painter, subpixels=coarser).write_multispectral(
                flights / f"{stage}_{altitude_m}m.tif", [*SOIL], coarser * settings.resolution_m
            )
        _write_reference(painter, records / f"{stage}_points.geojson")
    write_plots(design, layout.polygons(), plots / "plots.geojson")
    visits = measured_plots(truth, settings.measured, rng)
    book = visits[["plot", "date"]].assign(SPAD=readings(visits["spad"], 0.8, rng).round(1))
    write_csv(book, records / "field_book.csv")
    write_csv(truth, records / "truth.csv")


def plant(design: pd.DataFrame, layout: Layout, rng: np.random.Generator) -> pd.DataFrame:
    """Each plot's true values at each stage, which follow its treatment and the soil."""
    status = design["nitrogen"].map(RATES_KG_HA) + design["variety"].map(VARIETIES)
    status += design["method"].map(METHODS) + 0.2 * layout.trend() + rng.normal(0, 0.3, layout.size)
    return pd.concat(
        design[["plot"]].assign(
            stage=name,
            date=stage["date"],
            spad=stage["spad"] + stage["response"] * (status + rng.normal(0, 0.25, layout.size)),
            cover=varied(stage["cover"] + 0.05 * status, 0.06, layout.size, rng).clip(0.2, 0.95),
            height_m=stage["height_m"] * (1 + 0.08 * status),
        )
        for name, stage in STAGES.iterrows()
    ).reset_index(drop=True)


def _split_plots(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Blocks of 24 plots: four rates split by variety, and two varieties split by method."""
    main_plots = [[(rate, variety, "broadcast") for variety in VARIETIES] for rate in RATES_KG_HA]
    main_plots += [[(240, variety, method) for method in METHODS] for variety in "BD"]
    rows = [
        (block + 1, *main_plots[main][sub])
        for block in range(size // 24 + 1)
        for main in rng.permutation(len(main_plots))
        for sub in rng.permutation(4)
    ]
    design = pd.DataFrame(rows[:size], columns=["block", "nitrogen", "variety", "method"])
    return design.assign(plot=101 + design.index)


def _as_seen(truth: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    chlorophyll = truth["spad"] + rng.normal(0, 0.9, len(truth))
    leaves = leaf_reflectances(chlorophyll, 0.36 + 0.15 * truth["cover"], rng, noise=0.45)
    return truth[["height_m", "cover"]].assign(**leaves)


def _write_reference(painter: Painter, target: Path) -> None:
    """Points in the plots, with what truly lies there, to check the mask against."""
    layout, rng = painter.layout, painter.rng
    corners = np.array(layout.corners())[:, rng.integers(layout.size, size=REFERENCE_POINTS)]
    across, along = corners + rng.random(corners.shape) * [[layout.width_m], [layout.length_m]]
    easting, northing = layout.to_map @ (across, along)
    classes = np.where(painter.is_canopy(easting, northing), "canopy", "background")
    points = gpd.GeoSeries.from_xy(easting, northing, crs=CRS)
    write_plots(pd.DataFrame({"class": classes}), points, target)
