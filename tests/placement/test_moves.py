"""The keys that move a layer: what they do to it, and how they are written."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from rasterio import Affine

from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.placement.aligning.moves import nudge_flight
from aerotrait.placement.coarse import coarse_image, grid_around
from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.params import load_params
from aerotrait.settings.schema.layers import Multispectral


def write(path, values, west, north, pixel_m):
    transform = Affine(pixel_m, 0, west, 0, -pixel_m, north)
    profile = dict(zip(("count", "height", "width"), values.shape, strict=True))
    with rasterio.open(
        path, "w", "GTiff", **profile, dtype="float32", crs="EPSG:32614", transform=transform
    ) as file:
        file.write(values)
    return path


@pytest.mark.parametrize("pixel_m", [0.02, 0.05, 0.125])
@pytest.mark.parametrize("tiles", [1, 2])
def test_a_layer_turns_about_its_middle_and_the_coarse_image_shows_it(tmp_path, pixel_m, tiles):
    side, metre = round(20 / pixel_m), round(1 / pixel_m)
    values = np.full((2, side, side), 0.1, np.float32)
    values[1, 9 * metre : 11 * metre, 17 * metre : 19 * metre] = 0.4  # 8 m east of the middle
    files = [
        write(tmp_path / f"{at}.tif", part, 500_000 + 20 * at / tiles, 4_000_020, pixel_m)
        for at, part in enumerate(np.split(values, tiles, axis=2))
    ]
    layer = Multispectral(
        files=files, bands=["red", "nir"], shift_m=(1, -2), turn_deg=5, stretch=1.05
    )
    area = gpd.GeoSeries([shapely.box(500_000, 4_000_000, 500_020, 4_000_020)], crs=32614)
    found = coarse_image(open_mosaic(layer), grid_around(area, 0.2, margin_m=3))
    crop = np.nan_to_num(found.crop)
    row, column = ((own * crop).sum() / crop.sum() + 0.5 for own in np.indices(crop.shape))
    expected = 500_011 + 8.4 * np.cos(np.radians(5)), 4_000_008 + 8.4 * np.sin(np.radians(5))
    assert found.grid.transform @ (column, row) == pytest.approx(expected, abs=0.02)
    assert (crop.max(), found.pixel_m) == pytest.approx((0.6, 0.2), abs=1e-4)


PARAMS = """\
defaults:
  flights: {trial: north, dsm: "{flight}/dsm.tif", thermal: {shift_m: [-1, 2]}}
trials:
  north: {plots: {file: plots.gpkg, id: plot}}
flights:
  may:
    date: "2025-05-01"
    multispectral: &camera {file: may.tif, bands: [red, nir]}
    rgb:
      file: rgb.tif  # from the contractor
      shift_m: [-1, 2]
    thermal: thermal.tif
    index: {ndvi: ndvi.tif}
    ground: bare.tif
    mask: {file: mask.tif}
  june:
    date: "2025-06-01"
    multispectral: {<<: *camera, file: june.tif}
"""


def test_a_nudge_moves_one_flight_however_its_layers_are_written(tmp_path):
    (path := tmp_path / "params.yaml").write_text(PARAMS)
    before, editor = load_params(path).flights, ParamsEditor(path)
    nudge_flight(editor, "may", before["may"], 1, -2)
    editor.save()
    may, june = load_params(path).flights.values()
    moved = may.multispectral, may.dsm, may.index["ndvi"], may.mask
    assert {own.shift_m for own in moved} == {(1, -2)}
    assert {own.shift_m for own in (may.rgb, may.thermal, may.ground)} == {(0, 0)}
    assert june == before["june"] and may.input_files() == before["may"].input_files()
    assert "# from the contractor" in path.read_text()
