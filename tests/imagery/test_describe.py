"""Descriptions and overviews, and the public rasters."""

import numpy as np
import pytest
import rasterio
from imagery.scenes import (
    BANDS,
    TRANSFORM,
    boxes,
    colours,
    extract,
    reflectance,
    surface,
    tilted_plots,
    write,
)
from rasterio import Affine

from aerotrait.imagery import describe as describing
from aerotrait.imagery.describe import describe
from aerotrait.imagery.overview import overview
from aerotrait.imagery.rasters import File
from aerotrait.settings.schema.layers import Layers, Multispectral, Rgb, Surface


def test_bands_ranges_and_coverage(tmp_path):
    values = (reflectance()[::-1] * 32768).astype("uint16")
    values[:, :, :10] = 0
    path = write(tmp_path / "m.tif", values, nodata=0)
    layer = Multispectral(file=path, bands=BANDS[::-1], scale="1/32768")
    found = describe(layer, boxes((0, 0, 40, 9), (20, 0, 30, 9), (54, 0, 74, 9), (99, 0, 109, 9)))
    assert found.coverage.tolist() == [0.75, 1, 0.5, 0]
    assert found.resolution_m == pytest.approx((0.1, 0.1))
    assert (found.bands[-1].name, found.bands[-1].source) == ("nir", "band 1 of m.tif")
    assert found.bands[-1].median == pytest.approx(np.median(reflectance()[4, :, 10:]))
    assert found.notes == []
    assert "10 × 10 cm" in found.lines()[0]


def test_doubts_are_noted(tmp_path):
    path = write(tmp_path / "m.tif", (reflectance()[::-1] * 32768).astype("uint16"))
    notes = " ".join(describe(Multispectral(file=path, bands=BANDS)).notes)
    assert "Set the layer's scale" in notes
    assert "brighter than nir" in notes
    assert "Are the two swapped?" in notes


@pytest.mark.parametrize("layout", [{"tiled": True}, {"blockysize": 1}])
def test_a_large_raster_is_only_sampled(tmp_path, monkeypatch, layout):
    values = surface(shape=(2048, 2048))
    values[:512] = np.nan
    corners = [(x, y) for y in range(0, 2048, 64) for x in range(0, 2048, 64)]
    plots = boxes(*[(x, y, x + 50, y + 50) for x, y in corners])
    read, sizes = File._read, []
    monkeypatch.setattr(describing, "_BUDGET_BYTES", values.nbytes // 4)
    monkeypatch.setattr(
        File, "_read", lambda *args: sizes.append(args[2].width * args[2].height) or read(*args)
    )
    coverage = describe(Surface(file=write(tmp_path / "d.tif", values, **layout)), plots).coverage
    assert sum(sizes) <= values.size / 4
    assert (coverage == [y >= 512 for _, y in corners]).mean() > 0.9


@pytest.mark.parametrize("form", ["tiles", "strips", "overviews", "images"])
def test_an_overview_shows_each_part_where_it_lies(tmp_path, form):
    values = colours(shape=(4, 6)).repeat(100, axis=1).repeat(100, axis=2)
    values[:, :100, :100] = 0
    layout = {"blockysize": 1} if form == "strips" else {"tiled": True}
    if form == "images":
        east = TRANSFORM @ Affine.translation(300.1, 0)
        write(tmp_path / "east.tif", values[:, :, 300:], transform=east)
    path = write(
        tmp_path / "c.tif", values[:, :, : 300 if form == "images" else 600], nodata=0, **layout
    )
    if form == "overviews":
        with rasterio.open(path, "r+") as file:
            file.build_overviews([2, 4, 16])
    picture = overview(Rgb(file=tmp_path), max_px=60)
    assert picture.rgba.shape == (40, 60, 4)
    assert picture.transform.almost_equals(TRANSFORM @ Affine.scale(10))
    np.testing.assert_array_equal(
        picture.rgba[5::10, 5::10, :3], values[:, 50::100, 50::100].transpose(1, 2, 0)
    )
    assert (picture.rgba[..., 3] == 0).sum() == 100


def test_a_close_up_is_pixel_for_pixel(tmp_path):
    layer = Rgb(file=write(tmp_path / "c.tif", colours()))
    picture = overview(layer, around=boxes((50, 10, 66, 26)))
    assert picture.transform.almost_equals(TRANSFORM @ Affine.translation(46, 6))
    np.testing.assert_array_equal(picture.rgba[:, :18, 1], colours()[1, 6:30, 46:])
    assert picture.rgba[..., 3].any(axis=0).tolist() == [True] * 18 + [False] * 6
    assert not overview(layer, around=boxes((500, 10, 516, 26))).rgba.any()
    assert describe(layer).quick_overview


def test_every_kind_of_layer_has_an_overview(tmp_path):
    stack = write(tmp_path / "m.tif", reflectance()[1:], descriptions=BANDS[1:])
    layers = Layers(multispectral=stack, dsm=write(tmp_path / "d.tif", surface()))
    for layer, shown in zip(layers.rasters().values(), [reflectance()[4], surface()], strict=True):
        red = overview(layer).rgba[..., 0]
        assert np.corrcoef(red.ravel(), shown.ravel())[0, 1] > 0.99
    assert describe(layers.dsm, tilted_plots()).coverage.eq(1).all()


SWISS = "swiss-lai/scenes/Witzwil/S2A_MSIL2A_20220623T103031_N0400_R108_T32TLT_20220623T170319.SAFE"
S2_BANDS = "blue,green,red,rededge,skip,skip,nir,skip,skip,skip"


@pytest.mark.parametrize(
    ("name", "key", "settings", "column", "divisor", "valid"),
    [
        ("rasters/d2s/test.tif", "dsm", {}, "elevation", 1, lambda a: a[0] > -32767),
        ("rasters/plantcv/gray.tif", "dsm", {}, "elevation", 1, lambda a: a[0] > -32767),
        ("rasters/plantcv/rgb.tif", "rgb", {}, "rgb_red", 255, lambda a: a[3] > 0),
        ("rasters/plantcv/rgb_uint16.tif", "rgb", {}, "rgb_red", 65535, lambda a: a[3] > 0),
        ("rasters/webodm/orthophoto.tif", "rgb", {}, "rgb_red", 255, lambda a: a[3] > 0),
        ("rasters/pliman/orthosmall.tif", "rgb", {}, "rgb_red", 255, lambda a: (a < 255).any(0)),
        (
            "rasters/plantcv/615.tif",
            "multispectral",
            {"bands": BANDS},
            "band_blue",
            1,
            lambda a: (a > -1e4).all(0),
        ),
        (
            "rasters/d2s/test_multispectral.tif",
            "multispectral",
            {"bands": BANDS, "scale": "1/32768"},
            "band_blue",
            32768,
            lambda a: a[5] > 0,
        ),
        (
            f"{SWISS}/SRF_S2.tiff",
            "multispectral",
            {"bands": S2_BANDS},
            "band_blue",
            1,
            lambda a: a[0] < 1e19,
        ),
    ],
)
def test_public_rasters(real_data, name, key, settings, column, divisor, valid):
    with rasterio.open(real_data / name) as file:
        values = file.read()
        whole = boxes((0, 0, file.width, file.height), transform=file.transform, crs=file.crs)
    row = extract(whole, min_valid=0.01, **{key: {"file": real_data / name, **settings}}).iloc[0]
    assert row[f"valid_{key}"] == pytest.approx(valid(values).mean())
    assert row[f"{column}_mean"] == pytest.approx(
        values[0][valid(values)].mean(dtype=float) / divisor
    )
