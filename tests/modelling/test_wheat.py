"""Accuracy, coverage and the domain on the public wheat trial."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from modelling.planted import with_target

from aerotrait.features.extract import extract_features
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.recalibration import recalibrate
from aerotrait.modelling.samples import Samples
from aerotrait.settings.groups import families_needed
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.search import Search

pytestmark = pytest.mark.slow

# The default algorithms without the forest, which takes most of their time.
KERNELS = Search(
    algorithms=["weighted_ridge", "weighted_gp"], validation={"beside": []}, explain=False
)


@pytest.fixture(scope="module")
def height(wheat):
    """A function from the day of a flight to its samples of plant height."""
    plots = gpd.read_file(wheat / "Shapefile/Shapefile.shp").set_index("PLOT")
    measured = pd.read_csv(wheat / "EX_DATA.csv").set_index("PLOT")["HT"][plots.index.astype(int)]
    centres = plots.centroid.reset_index(drop=True)
    info = pd.DataFrame({"trial": "wheat", "plot_id": plots.index.astype(str)})

    def on(day):
        mosaic, dsm = (next(wheat.glob(f"{kind}/*_DAP_{day}_*")) for kind in ("5band", "DSM"))
        layers = Layers(
            multispectral={"file": mosaic, "bands": "blue,green,red,rededge,nir"}, dsm=dsm
        )
        features = extract_features(plots.geometry, layers, Recipe(), families_needed())
        parts = (each.reset_index(drop=True) for each in (features, measured.astype(float)))
        return Samples(*parts, info.assign(easting=centres.x, northing=centres.y))

    return on


def test_height_is_predicted_and_shuffled_height_is_not(height):
    samples = height(80)
    nested = run_experiment(samples, KERNELS, 42).metrics["nested"]
    assert nested["r2"] >= 0.45
    assert nested["has_skill"]
    shuffled = with_target(samples, np.random.default_rng(0).permutation(samples.y))
    nested = run_experiment(shuffled, KERNELS, 42).metrics["nested"]
    assert nested["r2"] < 0.05
    assert not nested["has_skill"]


def test_hidden_plots_are_covered_and_in_the_domain_and_an_early_flight_is_not(height):
    samples, early, rows = height(80), height(16).features, []
    for seed in range(20):
        hidden = np.random.default_rng(seed).permutation(len(samples)) < len(samples) / 3
        model = run_experiment(samples.take(~hidden), KERNELS, 42).model
        found = model.predict(samples.features[hidden])
        covered = samples.target[hidden].between(found["lower"], found["upper"])
        inside = found["in_domain"], model.predict(early)["in_domain"]
        rows.append([each.mean() for each in (covered, found["upper"] - found["lower"], *inside)])
    coverage, width, inside, early_inside = np.mean(rows, axis=0)
    assert 0.88 <= coverage <= 0.95
    assert width < np.ptp(np.percentile(samples.y, [5, 95]))
    assert inside > 0.85
    assert early_inside < 0.02


def test_twenty_plots_restore_the_intervals_of_another_flight(height):
    result, other = run_experiment(height(80), KERNELS, 42), height(67)
    table = result.model.held_out(other.features, result.predictions["fold"])
    assert other.target.between(table["lower"], table["upper"]).mean() < 0.8
    covered = []
    for seed in range(30):
        measured = np.random.default_rng(seed).permutation(len(other)) < 20
        found = recalibrate(table, other.target.where(measured), 0.9).table
        covered.append(other.target.between(found["lower"], found["upper"])[~measured].mean())
    assert 0.86 < np.mean(covered) < 0.95
