"""A scale is inferred only where the values leave no doubt."""

import numpy as np
import pytest
import rasterio
from imagery.scenes import BANDS, SHAPE, boxes, colours, extract, write

from aerotrait.imagery.describe import describe
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.settings.schema.layers import Multispectral

WHOLE = boxes((0, 0, *SHAPE[::-1]))
RED = colours()[0].mean() / 255
SOIL, LEAVES = [0.08, 0.11, 0.14, 0.17, 0.21], [0.03, 0.08, 0.04, 0.25, 0.5]


def in_bits(bits, exposure=1):
    return np.rint(colours() / 255 * exposure * (2**bits - 1)).astype("uint16")


@pytest.mark.parametrize(
    ("bits", "exposure"), [(10, 1), (12, 1), (13, 1), (14, 1), (14, 0.4), (14, 1.15), (16, 0.2)]
)
def test_colours_that_fit_in_14_bits_need_a_scale(tmp_path, caplog, bits, exposure):
    path = write(tmp_path / "c.tif", in_bits(bits, exposure))
    assert "rgb_red_mean" not in extract(WHOLE, rgb=path)
    assert "1/16383 for 14" in caplog.text
    found = extract(WHOLE, rgb={"file": path, "scale": f"1/{2**bits - 1}"})
    assert found["rgb_red_mean"].item() == pytest.approx(RED * exposure, rel=1e-3)


def test_a_dark_picture_of_12_bits_is_not_taken_for_8(tmp_path):
    values = in_bits(12, 0.06)
    values[:, 0] = 1500
    assert "rgb_red_mean" not in extract(WHOLE, rgb=write(tmp_path / "c.tif", values))


@pytest.mark.parametrize(
    ("bits", "exposure", "options"),
    [(8, 1, {}), (16, 1, {}), (16, 0.35, {}), (12, 1, {"nbits": 12}), (14, 1, {"nbits": 14})],
)
def test_a_depth_that_the_file_or_its_values_show(tmp_path, bits, exposure, options):
    found = extract(WHOLE, rgb=write(tmp_path / "c.tif", in_bits(bits, exposure), **options))
    assert found["rgb_red_mean"].item() == pytest.approx(RED * exposure, rel=1e-3)


def field(cover, ground=SOIL):
    rng = np.random.default_rng(0)
    spectra = np.array([ground, LEAVES])[(rng.random(SHAPE) < cover).astype(int)]
    return (np.moveaxis(spectra, -1, 0) * rng.normal(1, 0.05, (5, *SHAPE))).astype("float32")


@pytest.mark.parametrize("cover", [0, 0.3, 0.6, 1])
@pytest.mark.parametrize("first", [0, 1], ids=["with blue", "without"])
def test_bands_each_exposed_to_mid_grey_are_not_reflectance(tmp_path, caplog, cover, first):
    values = field(cover)[first:]
    values *= 0.45 / values.mean(axis=(1, 2), keepdims=True)
    path = write(tmp_path / "m.tif", values, descriptions=BANDS[first:])
    found = extract(WHOLE, multispectral=path)
    assert "vi_ndvi_mean" in found
    assert "band_red_mean" not in found
    assert "set the layer's scale to 1" in caplog.text
    assert "do not look like reflectance" in describe(Multispectral(file=path)).notes[0]
    insisted = extract(WHOLE, multispectral={"file": path, "scale": 1})
    assert insisted["band_red_mean"].item() == pytest.approx(0.45)


@pytest.mark.parametrize(
    ("ground", "cover"),
    [
        pytest.param([0.22, 0.32, 0.42, 0.46, 0.5], 0, id="pale sand"),
        pytest.param([0.1, 0.17, 0.2, 0.16, 0.11], 0.1, id="muddy paddy"),
        pytest.param([0.55, 0.56, 0.56, 0.55, 0.54], 0.15, id="white mulch"),
        pytest.param([0.12, 0.2, 0.3, 0.36, 0.42], 0, id="straw"),
    ],
)
def test_unusual_fields_are_still_reflectance(tmp_path, ground, cover):
    path = write(tmp_path / "m.tif", field(cover, ground), descriptions=BANDS)
    assert open_mosaic(Multispectral(file=path)).scale == 1


def test_public_mosaics_as_floats(tmp_path, real_data, wheat):
    for path in wheat.glob("5band/*.tif"):
        assert open_mosaic(Multispectral(file=path, bands=BANDS)).scale == 1
    with rasterio.open(real_data / "rasters/d2s/test_multispectral.tif") as file:
        grey = write(tmp_path / "m.tif", (file.read() / 65535).astype("float32"))
    assert open_mosaic(Multispectral(file=grey, bands=BANDS)).scale is None
