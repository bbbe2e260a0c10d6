"""Which pixels a flight labels, and which folds they stay out of."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from satellite.archives import DAY, NORTH, WEST, boxes, clipped, safe, write

from aerotrait.features.sentinel.recipe import scene_recipe
from aerotrait.satellite.upscaling.chain import _Places, _reader
from aerotrait.satellite.upscaling.pixel_labels import Averager, Region
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.satellite import Labels, SceneSource

BANDS = ("green", "red", "rededge", "nir")


def mosaic(path, ndvi, pixel_m=0.5, east_m=0):
    red = np.full(ndvi.shape, 0.08)
    images = np.array([red * 1.2, red, red * 2, red * (1 + ndvi) / (1 - ndvi)], "float32")
    write(path, images, pixel_m, BANDS, corner=(WEST + east_m, NORTH))


@pytest.mark.parametrize(
    ("tag", "fields", "bounded", "expected"),
    [
        ("trial", ["A", "A"], False, {"A"}),
        ("trial", [], True, {"A"}),
        ("site", [], True, {"north"}),
        ("year", [], True, {"2023"}),
        ("farm", ["hill", "hill"], True, {"hill"}),
        ("field", ["one", "two"], False, {"one", "two"}),
        ("field", ["one", "two"], True, set()),
    ],
)
def test_ground_without_a_quadrat_is_held_out_with_what_it_belongs_to(
    tag, fields, bounded, expected, tmp_path
):
    mosaic(tmp_path / "a west.tif", np.full((200, 200), 0.8))
    mosaic(tmp_path / "b east.tif", np.full((200, 200), 0.8), 0.51, 100.1)
    tags = {"trial": "A", "year": "2023", "site": "north"}
    flight = Flight(trial="A", date=DAY, tags=tags, multispectral={"file": str(tmp_path)})
    quadrats = boxes((2, 2, 2.05, 2.05), (5, 5, 5.05, 5.05)).to_crs(4326)[: len(fields)]
    plots = pd.DataFrame({"trial": "A", "flight": "f", "field": fields, "outline": quadrats})
    boundaries = boxes((1, 1, 9, 9), (11, 1, 19, 9)).to_crs(4326) if bounded else None
    _, east = _Places(plots, boundaries, tag).regions("f", flight)
    assert east.plots.empty
    assert east.fields == expected


def test_a_pixel_with_soil_under_the_mask_gets_no_label_but_one_with_a_gap_does(tmp_path, caplog):
    # Of three pixels, the first has a bare fifth, and the second a fifth that was not imaged.
    ndvi = np.random.default_rng(0).normal(0.8, 0.01, (20, 60))
    ndvi[:4, :20], ndvi[:4, 20:40] = 0.15, np.nan
    mosaic(tmp_path / "flight.tif", ndvi)
    flight = Flight(trial="A", date=DAY, multispectral={"file": str(tmp_path / "flight.tif")})
    trial = SimpleNamespace(plots=boxes((0, 0, 1, 1)))
    read = _reader(trial, flight, Recipe(mask="threshold"), ["vi_ndvi_mean"])
    safe(tmp_path / "in", suffix="tif")
    clips = clipped(tmp_path / "out", folder=tmp_path / "in")
    model = SimpleNamespace(predict=lambda cells: (np.full(len(cells), 300.0), True))
    recipe = scene_recipe(SceneSource(folder="any"), {})
    region = Region("one", "A", "f", DAY, boxes((0, 0, 3, 1)), frozenset(), trial.plots)
    found = Averager([model], [], Labels(experiment="drone"), recipe, 1).label(region, clips, read)
    np.testing.assert_array_equal(found.labels[:, 0], [np.nan, 300, 300])
    assert "1 of 3 pixels get no label" in caplog.text
