"""Simulated tea plantations at three elevations, flown and measured in each of four seasons."""

from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.core.tables import write_csv
from aerotrait.examples.geometry import Layout
from aerotrait.examples.painting import SOIL, Painter, leaf_reflectances, varied
from aerotrait.examples.survey import measured_plots, readings, write_plots
from aerotrait.settings.schema.simulation import Simulation

# The sites are surveyed in turn, each for a year. `growth` and `stress` are in standard deviations.
SITES = pd.DataFrame(
    [(2021, -0.5, 0.3), (2022, 0.15, 0.0), (2023, 0.35, -0.3)],
    index=["low", "mid", "high"],
    columns=["year", "growth", "stress"],
)
SEASONS = pd.DataFrame(
    [("01-15", -0.4, 0.4), ("04-15", 0.1, -0.5), ("07-15", 0.4, 0.3), ("10-15", -0.1, -0.2)],
    index=["winter", "spring", "summer", "autumn"],
    columns=["day", "growth", "stress"],
)
# Each trait's column in the field book, and the standard error of its instrument.
INSTRUMENTS = {"lai": ("LAI", 0.4), "pri": ("PRI", 0.006), "phi_psii": ("PhiPSII", 0.03)}


def simulate(settings: Simulation, seed: int, flights: Path, plots: Path, records: Path) -> None:
    """Write each site's mosaics, zones and field book, and one truth.csv.

    Each range of a site is a plantation, with `rows` zones. `measured` counts zones of one site.
    """
    rng = np.random.default_rng(seed)
    truths = []
    for number, site in enumerate(SITES.index):
        origin = (300_000.0 + 9_000 * number, 2_030_000.0)
        layout = Layout(settings.rows, settings.ranges, 2.0, 2.0, 0.6, 12.0 - 9 * number, origin)
        zones = _zones(site, layout)
        truth = plant(site, zones, rng)
        for season, own in truth.groupby("season", sort=False):
            _fly(layout, own, settings.resolution_m, flights / f"{site}_{season}", rng)
        write_plots(zones, layout.polygons(), plots / f"{site}.geojson")
        visits = measured_plots(truth, settings.measured, rng)
        write_csv(_field_book(visits, rng), records / f"{site}.csv")
        truths.append(truth)
    write_csv(pd.concat(truths), records / "truth.csv")


def plant(site: str, zones: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each zone's true values in each season. Conventional plantations carry more leaf."""
    size, here = len(zones), SITES.loc[site]
    conventional = np.where(zones["farming"] == "conventional", 1, -1)
    lasting = rng.normal(0, 0.45, (2, size))[:, zones["plantation"].factorize()[0]]
    lasting += rng.normal(0, 0.4, (2, size))
    visits = []
    for name, season in SEASONS.iterrows():
        growth, stress = lasting + rng.normal(0, 0.5, (2, size))
        growth += here["growth"] + season["growth"] + 0.22 * conventional
        stress += here["stress"] + season["stress"] + 0.14 * conventional
        traits = {
            "lai": (4.5 + 1.8 * growth).clip(0.5, 10),
            "pri": 0.021 - 0.017 * stress + rng.normal(0, 0.01, size),
            "phi_psii": (0.43 - 0.15 * stress + rng.normal(0, 0.04, size)).clip(0.08, 0.83),
        }
        date = f"{here['year']:.0f}-{season['day']}"
        visits.append(zones[["plot"]].assign(season=name, date=date, stress=stress, **traits))
    return pd.concat(visits, ignore_index=True)


def _zones(site: str, layout: Layout) -> pd.DataFrame:
    plantation, zone = np.divmod(np.arange(layout.size), layout.rows)
    names = pd.Series([f"{site[0].upper()}{number + 1}" for number in plantation])
    return pd.DataFrame(
        {
            "plot": [f"{name}-{number + 1}" for name, number in zip(names, zone, strict=True)],
            "plantation": names,
            "farming": np.where(plantation % 2, "agroecological", "conventional"),
        }
    )


def _fly(
    layout: Layout, truth: pd.DataFrame, resolution_m: float, folder: Path, rng: np.random.Generator
) -> None:
    """Stressed leaves are yellower, and a deep canopy is brighter in NIR and darker in red."""
    size, closure = len(truth), 1 - np.exp(-truth["lai"].to_numpy() / 5)
    chlorophyll = 44 - 7 * truth["stress"] + rng.normal(0, 2, size)
    canopy = pd.DataFrame(leaf_reflectances(chlorophyll, 0.28 + 0.4 * closure, rng, noise=0.7))
    canopy["red"] *= 1.35 - 0.6 * closure
    canopy["cover"] = varied(0.5 + 0.35 * closure, 0.05, size, rng).clip(max=0.9)
    canopy["height_m"] = 0.4
    Painter(layout, canopy, rng).write_multispectral(folder / "bands.tif", [*SOIL], resolution_m)
    # The colour camera is not calibrated, so its white balance differs between flights.
    canopy[["red", "green", "blue"]] *= varied(1.0, 0.05, 3, rng)
    Painter(layout, canopy, rng).write_rgb(folder / "rgb.tif", resolution_m)


def _field_book(visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    book = visits[["plot", "date"]].copy()
    for trait, (column, error) in INSTRUMENTS.items():
        book[column] = readings(visits[trait], error, rng).round(4)
    return book.assign(LAI=book["LAI"].clip(lower=0.1), PhiPSII=book["PhiPSII"].clip(0.01, 0.9))
