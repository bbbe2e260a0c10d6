"""A simulated soybean yield trial, flown with an RGB camera and scored by eye for lodging."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import map_coordinates
from scipy.special import ndtri

from aerotrait.core.tables import write_csv
from aerotrait.examples.geometry import Layout
from aerotrait.examples.painting import Painter, Points, leaf_reflectances, varied
from aerotrait.examples.survey import measured_plots, readings, write_plots
from aerotrait.settings.schema.simulation import Simulation

CROP_ROWS = 4
# The study's plots in each class, and the unrounded scores at the edges of the classes.
CLASS_COUNTS = {"none": 964, "medium": 206, "high": 85, "severe": 11}
SCORE_EDGES = [0.75, 1.75, 2.75, 3.75, 5.0]
SCORING_ERROR = 0.15
WIND_DEG = 35.0
# The undersides of leaves, which show where plants lie down, are pale.
UNDERSIDE = {"blue": 0.085, "green": 0.15, "red": 0.10}
_LATTICE = 509


def simulate(settings: Simulation, seed: int, flights: Path, plots: Path, records: Path) -> None:
    """Write the mosaic, the plot layer, the field book and truth.csv."""
    rng = np.random.default_rng(seed)
    layout = Layout(settings.rows, settings.ranges, 3.2, 3.6, gap_m=0.6, rotation_deg=4.0)
    truth = plant(layout, rng)
    painter = LodgedPainter(layout, _as_seen(truth, rng), rng, CROP_ROWS)
    painter.write_rgb(flights / "rgb.tif", settings.resolution_m)
    write_plots(truth[["plot"]], layout.polygons(), plots / "plots.geojson")
    scored = measured_plots(truth, settings.measured, rng)
    scores = (2 * readings(scored["score"], SCORING_ERROR, rng)).round().clip(2, 10) / 2
    write_csv(scored[["plot"]].assign(LODG=scores), records / "field_book.csv")
    write_csv(truth, records / "truth.csv")


def plant(layout: Layout, rng: np.random.Generator) -> pd.DataFrame:
    """Each plot's true score and class. Weak lines on rich soil lodge most."""
    weakness = pd.Series(rng.normal(0, 1, layout.size) + 0.4 * layout.trend())
    shares = np.cumsum([0, *CLASS_COUNTS.values()]) / sum(CLASS_COUNTS.values())
    place = (weakness.rank() - 0.5) / layout.size
    # Scores thin out towards the top of each class, as they do over the whole scale.
    score = np.interp(-np.log(1 - place), -np.log(1 - 0.999 * shares), SCORE_EDGES)
    lodging = pd.cut(score, [*SCORE_EDGES[:-1], np.inf], labels=[*CLASS_COUNTS])
    return pd.DataFrame({"plot": 1001 + np.arange(layout.size), "score": score, "lodging": lodging})


def _as_seen(truth: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The canopy weeks before it is scored. Lines also differ in colour, width and leaf size."""
    size = len(truth)
    score = truth["score"] + rng.normal(0, 0.2, size)
    return pd.DataFrame(
        {
            "height_m": varied(0.9, 0.1, size, rng),
            "cover": rng.normal(0.8, 0.04, size).clip(0.6, 0.92),
            "down": np.interp(score, [1, 2, 3, 4, 5], [0.01, 0.15, 0.38, 0.65, 0.95]),
            "roughness": varied(0.16, 0.15, size, rng),
            **leaf_reflectances(rng.normal(42, 4, size), 0.5, rng),
        }
    )


@dataclass(frozen=True)
class LodgedPainter(Painter):
    """Rows that lie down in patches, over the share `down` of each plot.

    A patch hides the gaps between rows, and is streaked with pale leaves and shade along the wind.
    """

    @cached_property
    def _lattice(self) -> np.ndarray:
        return self.rng.normal(0, 1, (_LATTICE, _LATTICE))

    def _mottle(self, at: Points, along_m: float, across_m: float) -> np.ndarray:
        """Smooth noise with a standard deviation of about 1, in blobs of this size."""
        turned = (at.easting + 1j * at.northing) * np.exp(1j * np.radians(WIND_DEG))
        places = np.array([turned.real / along_m, turned.imag / across_m]) % (_LATTICE - 1)
        return np.asarray(1.5 * map_coordinates(self._lattice, places, order=1))

    def _reflectance(self, at: Points, bands: list[str]) -> np.ndarray:
        limit = ndtri(self.canopy["down"].to_numpy())[at.plot]
        down = (at.plot >= 0) & (self._mottle(at, 0.7, 0.45) < limit)
        at = replace(at, crown=np.maximum(at.crown, down), shadow=at.shadow & ~down)
        streaks = self._mottle(at, 0.5, 0.09)
        leaves = self.canopy[bands].to_numpy().T[:, at.plot]
        pale = np.array([UNDERSIDE[band] for band in bands])[:, None, None] / leaves
        fallen = pale ** streaks.clip(0, 1) * np.exp(0.5 * streaks.clip(max=0))
        roughness = self.canopy["roughness"].to_numpy()[at.plot]
        standing = np.exp(roughness * self._mottle(at, 0.1, 0.1) * (at.crown > 0))
        return np.asarray(super()._reflectance(at, bands) * np.where(down, fallen, standing))
