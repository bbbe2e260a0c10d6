"""What is ambiguous or broken is refused, with its cause and its remedy."""

import numpy as np
import pytest
import rasterio.shutil
from imagery.scenes import (
    BANDS,
    SHAPE,
    TRANSFORM,
    boxes,
    colours,
    extract,
    reflectance,
    surface,
    tilted_plots,
    write,
)
from pydantic import ValidationError
from rasterio import Affine

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.schema.layers import Layers

PLOTS = tilted_plots()


def refused(message, plots=PLOTS, **layers):
    with pytest.raises(AerotraitError, match=message):
        extract(plots, **layers)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_bands_are_never_guessed_from_their_count(tmp_path, count):
    path = write(tmp_path / "m.tif", reflectance()[:count], photometric="rgb")
    refused(rf"m\.tif does not say which of its {count} bands.*Set bands", multispectral=path)


def test_bands_must_fit_the_file(tmp_path):
    path = write(tmp_path / "m.tif", reflectance())
    refused("has 5 bands.*names 4", multispectral={"file": path, "bands": BANDS[1:]})
    write(path, np.concatenate([reflectance()[1:], np.full((1, *SHAPE), 255, "float32")]))
    refused("is called nir.*it is alpha", multispectral={"file": path, "bands": BANDS})


def test_settings_may_not_silently_contradict_the_file(tmp_path):
    own = ["Blue", "Green", "Red", "NIR", "Rededge"]
    layer = {"file": write(tmp_path / "m.tif", reflectance(), descriptions=own), "bands": BANDS}
    refused("calls its band 4 nir, but the settings call it rededge", multispectral=layer)
    table = extract(PLOTS, multispectral=layer | {"ignore_descriptions": True})
    assert (table["band_nir_mean"] > table["band_rededge_mean"]).all()


def test_unnamed_band_files(tmp_path):
    paths = [write(tmp_path / f"{n}.tif", band) for n, band in enumerate(reflectance())]
    refused("says which band it is", multispectral={"file": tmp_path, "bands": BANDS})
    table = extract(boxes((0, 0, 9, 9)), multispectral={"files": paths, "bands": BANDS})
    assert table["band_red_mean"].item() == pytest.approx(reflectance()[2, :9, :9].mean())


def test_band_files_on_unrelated_scales(tmp_path):
    write(tmp_path / "red.tif", reflectance()[2])
    write(tmp_path / "nir.tif", (reflectance()[4] * 32768).astype("uint16"))
    refused("scales that cannot be related", multispectral=tmp_path)


def test_a_folder_of_several_flights(tmp_path):
    write(tmp_path / "june_dsm.tif", surface())
    write(tmp_path / "july_dsm.tif", surface(1), transform=TRANSFORM @ Affine.scale(1.03))
    refused("more than one flight", dsm=tmp_path)


@pytest.mark.parametrize("scale", [1, 32768, 1e-9])
def test_a_scale_that_gives_no_reflectance(tmp_path, scale):
    path = write(tmp_path / "m.tif", (reflectance() * 32768).astype("uint16"), descriptions=BANDS)
    refused("should run from 0 to 1", multispectral={"file": path, "scale": scale})


@pytest.mark.parametrize("picture", [colours(), colours()[0], colours().astype("float32")])
def test_a_picture_is_no_surface(tmp_path, picture):
    refused(r"dsm\.tif is a picture", dsm=write(tmp_path / "dsm.tif", picture))


def test_elevations_in_an_open_unit(tmp_path):
    whole = write(tmp_path / "a.tif", (surface() * 100).astype("uint16"))
    refused("whole numbers.*unit", dsm=whole)
    refused("coordinates in feet.*unit", dsm=write(tmp_path / "b.tif", surface(), crs="EPSG:2266"))


def test_other_rasters_are_no_colour_mosaic(tmp_path):
    refused("given as rgb", rgb=write(tmp_path / "a.tif", surface()))
    refused("given as rgb", rgb=write(tmp_path / "b.tif", reflectance(), photometric="rgb"))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_four_bands_are_no_colour_mosaic_with_alpha(tmp_path, dtype):
    values = (reflectance()[1:] * 512).astype(dtype)
    refused("set bands", rgb=write(tmp_path / "a.tif", values, photometric="rgb", alpha=True))


def test_plots_that_miss(tmp_path):
    path = write(tmp_path / "d.tif", surface())
    refused(r"None of the 4 plots lies on .*d\.tif.*true CRS", PLOTS.translate(500), dsm=path)
    refused("None of the 4 plots", PLOTS.set_crs(32633, allow_override=True), dsm=path)
    refused("on the background", dsm=write(path, surface() * np.nan))


def test_a_picture_without_georeferencing(tmp_path):
    path = write(tmp_path / "c.tif", colours(), crs=None, transform=None)
    degrees = boxes((8, 47, 8.1, 47.1), transform=Affine.identity(), crs=4326)
    refused("not georeferenced", degrees, rgb=path)


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.99])
@pytest.mark.parametrize("options", [{}, {"compress": "lzw"}, {"tiled": True}])
def test_a_truncated_file(tmp_path, options, kept):
    path = write(tmp_path / "d.tif", surface(shape=(512, 512)), **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    refused(r"d\.tif cannot be read", dsm=path)


@pytest.mark.parametrize("kept", np.linspace(0.9, 0.9999, 12))
def test_a_file_cut_short_in_its_mask(tmp_path, kept):
    mask = np.random.default_rng(0).random(SHAPE) > 0.3
    path = write(tmp_path / "c.tif", colours(), mask=mask)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    refused(r"c\.tif cannot be read", rgb=path)


@pytest.mark.parametrize("compress", ["deflate", "jpeg"])
def test_a_corrupt_block(tmp_path, compress):
    path = write(tmp_path / "c.tif", colours(shape=(1024, 1024)), tiled=True, compress=compress)
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    path.write_bytes(content)
    refused(r"c\.tif cannot be read", boxes((0, 0, 1024, 1024)), rgb=path)


def test_a_broken_file_in_a_folder_or_behind_a_vrt(tmp_path):
    path = write(tmp_path / "tiles_of/a_dsm.tif", surface())
    (path.parent / "b_dsm.tif").write_bytes(path.read_bytes()[:900])
    refused(r"b_dsm\.tif cannot be read", dsm=path.parent)
    rasterio.shutil.copy(path, tmp_path / "d.vrt", driver="VRT")
    path.unlink()
    refused(r"d\.vrt cannot be read.*a_dsm\.tif", dsm=tmp_path / "d.vrt")
    refused("does not exist", dsm=path)


def test_a_raster_beyond_the_limits(tmp_path):
    band = '<VRTRasterBand dataType="Float32" band="1"/>'
    text = f'<VRTDataset rasterXSize="2000000" rasterYSize="900">{band}</VRTDataset>'
    (tmp_path / "d.vrt").write_text(text, encoding="utf-8")
    refused("The limit is 1,000,000 a side", dsm=tmp_path / "d.vrt")


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"file": "m.tif", "bands": ["gren"]}, 'Did you mean "green"'),
        ({"file": "m.tif", "bands": ["red", "R"]}, "red is named twice"),
        ({"file": "m.tif", "files": ["a.tif"]}, "not both"),
        ({"bands": BANDS}, "either file"),
    ],
)
def test_settings_are_checked(layer, message):
    with pytest.raises(ValidationError, match=message):
        Layers(multispectral=layer)


def test_settings_survive_json():
    files = {"Red edge": "a.tif", "nir": "b.tif"}
    layers = Layers(multispectral={"files": files, "scale": "1/4"}, dsm="d.tif")
    assert layers.multispectral.scale == 0.25
    assert Layers.model_validate(layers.model_dump(mode="json")) == layers
