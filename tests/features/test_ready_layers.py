"""Indices, temperatures and heights that another program has computed."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from imagery.scenes import BANDS, SHAPE, boxes, colours, extract, reflectance, write

from aerotrait.cli.main import main
from aerotrait.core.errors import AerotraitError
from aerotrait.features.coverage import is_covered
from aerotrait.features.grid_cells import CellFeatures
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.season.columns import season_features, season_groups
from aerotrait.settings.groups import resolve_groups
from aerotrait.settings.params import load_params
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.season import SeasonAxis

PLOTS = boxes(*[(left, 8, left + 16, 40) for left in range(0, 64, 16)])
NDVI, CELSIUS = np.array([0.6, 0.7, 0.8, 0.9]), np.array([24.0, 25, 27, 32])


def painted(values, dtype="float32"):
    return np.tile(np.repeat(values, 16), (SHAPE[0], 1)).astype(dtype)


def test_an_index_of_a_stack_is_found_by_its_description_or_number(tmp_path):
    stack = np.stack([painted(NDVI / 2), painted(NDVI)])
    file = write(tmp_path / "stack.tif", stack, descriptions=["NDRE", "Index NDVI"])
    found = extract(PLOTS, index={"NDVI": file, "own": {"file": file, "band": 1}})
    assert found["vi_ndvi_p90"].to_numpy() == pytest.approx(NDVI)
    assert found["vi_own_mean"].to_numpy() == pytest.approx(NDVI / 2)
    with pytest.raises(AerotraitError, match="not clear which is gndvi"):
        extract(PLOTS, index={"gndvi": file})
    with pytest.raises(AerotraitError, match="describes that band as ndre"):
        extract(PLOTS, index={"ndvi": {"file": file, "band": 1}})


@pytest.mark.parametrize("names", ["", "ndre,ndvi="])
def test_a_stack_on_the_command_line(tmp_path, names):
    stack = np.stack([painted(NDVI / 2), painted(NDVI)])
    file = write(tmp_path / "s.tif", stack, descriptions=[None] * 2 if names else ["NDRE", "NDVI"])
    PLOTS.rename_axis("id").reset_index().to_file(tmp_path / "plots.gpkg")
    words = ["--plots", tmp_path / "plots.gpkg", "--id", "id", "-o", tmp_path / "out.csv"]
    result = CliRunner().invoke(main, ["extract", "--index", f"{names}{file}", *map(str, words)])
    assert result.exit_code == 0, result.output
    assert pd.read_csv(tmp_path / "out.csv")["vi_ndre_mean"].to_numpy() == pytest.approx(NDVI / 2)


def test_a_ready_index_replaces_the_computed_one_and_has_its_own_coverage(tmp_path):
    stack = {"file": write(tmp_path / "m.tif", reflectance()), "bands": BANDS}
    ndvi = write(tmp_path / "i.tif", painted([np.nan, *NDVI[1:]]))
    given = {"multispectral": stack, "index": {"ndvi": ndvi}}
    found = extract(PLOTS, **given)
    assert found["vi_ndvi_mean"].to_numpy()[1:] == pytest.approx(NDVI[1:])
    assert is_covered(found, Layers(**given), ["vi_ndre_mean"]).all()
    assert is_covered(found, Layers(**given), ["vi_ndvi_mean"]).tolist() == [False, *[True] * 3]


def test_stray_pixels_and_undeclared_background_are_no_index_values(tmp_path):
    values = painted(NDVI)
    values[10, ::3], values[30:] = 40, 0
    found = extract(PLOTS, index={"ndvi": write(tmp_path / "i.tif", values)})
    assert found["vi_ndvi_mean"].to_numpy() == pytest.approx(NDVI)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (painted(NDVI * 10_000, "int16"), "whole numbers"),
        (painted(NDVI * 200, "uint8"), "is a picture"),
        (colours(), "is a picture"),
        (painted(NDVI * 200), "between -1 and 1"),
    ],
)
def test_what_is_not_an_index_is_refused(tmp_path, values, message):
    with pytest.raises(AerotraitError, match=message):
        extract(PLOTS, index={"ndvi": write(tmp_path / "i.tif", values)})


def test_an_index_in_whole_numbers_with_a_scale(tmp_path):
    file = write(tmp_path / "i.tif", painted(np.rint(100 * NDVI + 100), "uint8"))
    found = extract(PLOTS, index={"ndvi": {"file": file, "scale": 0.01, "offset": -1}})
    assert found["vi_ndvi_mean"].to_numpy() == pytest.approx(NDVI)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (painted(CELSIUS), {}),
        (painted(CELSIUS + 273.15), {}),
        (painted(100 * CELSIUS + 27_315, "uint16"), {}),
        (painted(10 * CELSIUS, "int16"), {"scales": [0.1]}),
        (painted(CELSIUS * 1.8 + 32), {"units": ["°F"]}),
        (np.stack([painted(NDVI), painted(CELSIUS)]), {"descriptions": ["NIR", "LWIR"]}),
    ],
)
def test_temperatures_come_out_in_celsius(tmp_path, values, options):
    found = extract(PLOTS, ["thermal"], thermal=write(tmp_path / "t.tif", values, **options))
    assert found["thermal_mean"].to_numpy() == pytest.approx(CELSIUS, abs=1e-3)
    assert found["thermal_relative_mean"].to_numpy() == pytest.approx(CELSIUS - 26, abs=1e-3)


@pytest.mark.parametrize(("fill", "zero"), [(0, 0), (-273.15, 0), (0, 273.15)])
def test_an_undeclared_fill_is_no_temperature(tmp_path, fill, zero):
    values = painted(CELSIUS + zero)
    values[:12] = fill
    found = extract(PLOTS, ["thermal"], thermal=write(tmp_path / "t.tif", values))
    assert found["thermal_mean"].to_numpy() == pytest.approx(CELSIUS, abs=1e-3)


@pytest.mark.parametrize("values", [CELSIUS * 1.8 + 32, CELSIUS * 100, CELSIUS / 40])
def test_temperatures_in_an_unknown_unit_are_refused(tmp_path, values):
    with pytest.raises(AerotraitError, match="Set the layer's unit"):
        extract(PLOTS, ["thermal"], thermal=write(tmp_path / "t.tif", painted(values)))


def test_a_ready_index_masks_the_soil_out_of_temperatures(tmp_path):
    soil = np.arange(SHAPE[0])[:, None] % 4 == 0
    ndvi = write(tmp_path / "i.tif", np.where(soil, 0.15, painted(NDVI)))
    thermal = write(tmp_path / "t.tif", np.where(soil, 45, painted(CELSIUS)))
    families, recipe = ["thermal", "cover"], {"mask": "threshold"}
    found = extract(PLOTS, families, recipe, index={"ndvi": ndvi}, thermal=thermal)
    assert found["thermal_mean"].to_numpy() == pytest.approx(CELSIUS)
    assert found["cover"].tolist() == [0.75] * 4


def test_cells_and_pixels_are_relative_to_the_plots_canopy(tmp_path):
    thermal, ndvi = (
        write(tmp_path / f"{n}.tif", painted(v)) for n, v in enumerate([CELSIUS, NDVI])
    )
    mosaics = Mosaics(PLOTS, Layers(thermal=thermal, index={"ndvi": ndvi}), Recipe())
    cells = CellFeatures(mosaics, columns := ["thermal_relative_mean", "vi_ndvi_mean"])
    assert cells.of_shapes(PLOTS[3:])[columns].to_numpy()[0] == pytest.approx([6, 0.9])
    assert cells.of_pixels(cells.grid())[columns].to_numpy()[0] == pytest.approx([-2, 0.6])


def test_default_groups_leave_out_what_follows_the_air(tmp_path):
    found = extract(PLOTS, ["thermal"], thermal=write(tmp_path / "t.tif", painted(CELSIUS)))
    axis = SeasonAxis(axis=[10, 20])
    season = season_features([(10, found), (20, found)], axis)
    for groups in (
        resolve_groups(None, found),
        resolve_groups(season_groups(season, axis), season),
    ):
        assert {name[:17] for own in groups.values() for name in own} == {"thermal_relative_"}


def test_a_height_model_is_taken_as_it_stands(tmp_path):
    metres = np.array([0, 0.4, 0.8, 1.2])
    found = extract(PLOTS, ["height"], height=write(tmp_path / "m.tif", painted(metres)))
    assert found["height_p95"].to_numpy() == pytest.approx(metres)
    in_cm = write(tmp_path / "cm.tif", painted(100 * metres))
    with pytest.raises(AerotraitError, match=r"60 m tall.*give it as dsm"):
        extract(PLOTS, ["height"], height=in_cm)
    found = extract(PLOTS, ["height"], height={"file": in_cm, "unit": "cm"})
    assert found["height_p95"].to_numpy() == pytest.approx(metres)


def test_defaults_reach_the_indices_that_a_flight_has(tmp_path):
    (tmp_path / "params.yaml").write_text(
        """
trials: {t: {plots: {file: p.gpkg, id: id}}}
defaults: {flights: {trial: t, index: {ndvi: {scale: 0.0001}}, thermal: {unit: kelvin}}}
flights:
  a: {date: "2025-06-01", index: {ndvi: "{flight}.tif"}}
  b: {date: "2025-06-02", thermal: b.tif}
"""
    )
    first, second = load_params(tmp_path / "params.yaml").flights.values()
    assert (first.index["ndvi"].file.name, first.index["ndvi"].scale) == ("a.tif", 0.0001)
    assert (first.thermal, second.index, second.thermal.unit) == (None, {}, "kelvin")
