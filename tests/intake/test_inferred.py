"""What `add` infers is written down, and is not believed of a file that takes another's place."""

import shutil

import numpy as np
import pytest
from imagery.scenes import BANDS, SHAPE, boxes, colours, extract, reflectance, surface, write
from projects import editing

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.settings.params import load_params

PLOTS = boxes((0, 0, 20, 20), (30, 5, 50, 25))
SEEN = np.indices(SHAPE)[1] >= 5
WARM = surface() - 240
SIXTEEN_BITS = colours().astype("uint16") * 257
GREY = 0.45 * reflectance() / reflectance().mean(axis=(1, 2), keepdims=True)
NAMED = {"descriptions": BANDS}
FAMILIES = ["bands", "rgb", "elevation", "thermal"]
# The values of each layer, how they are stored, and the keys that they call for.
PLANTED = {
    "multispectral": (reflectance(), NAMED, {"scale": 1, "fill": []}),
    "rgb": (SIXTEEN_BITS * SEEN, {"photometric": "rgb"}, {"scale": 1 / 65535, "fill": [0]}),
    "dsm": (np.where(SEEN, surface(), 9999), {}, {"unit": "m", "fill": [9999]}),
    "thermal": (WARM + 273.15, {"nodata": -9999}, {"unit": "kelvin"}),
}


def add_all(folder, settings=""):
    for key, (values, options, _) in PLANTED.items():
        write(folder / f"2025-06-03/{key}.tif", values, **options)
    PLOTS.rename("geometry").rename_axis("plot").reset_index().to_file(folder / "plots.gpkg")
    (folder / "params.yaml").write_text(f"{settings}\n", encoding="utf-8")
    aerotrait.add([folder / "2025-06-03", folder / "plots.gpkg"], project=folder, trial="farm")
    return folder


@pytest.fixture(scope="module")
def added(tmp_path_factory):
    return add_all(tmp_path_factory.mktemp("added"))


@pytest.fixture
def project(added, tmp_path):
    return shutil.copytree(added, tmp_path / "farm")


def layer_of(project, key):
    (flight,) = load_params(project / "params.yaml").flights.values()
    own = flight.rasters()[key].model_dump(exclude_unset=True)
    return own | {"file": project / own["file"]}


def features(key, layer):
    return extract(PLOTS, FAMILIES, **{key: layer})


@pytest.mark.parametrize("key", PLANTED)
def test_the_keys_are_written_and_change_no_feature(added, key):
    layer = layer_of(added, key)
    assert {k: layer[k] for k in layer.keys() - {"file", "inferred_from"}} == PLANTED[key][2]
    assert features(key, layer).equals(features(key, layer["file"]))


def test_a_key_that_the_user_changes_is_followed(project):
    with editing(project) as params:
        params["flights"]["farm_2025-06-03"]["dsm"].update(unit="cm", fill=[])
    found = features("dsm", layer_of(project, "dsm"))
    assert found["valid_dsm"].tolist() == [1, 1]
    assert found.loc["p1", "elevation_mean"] == pytest.approx(surface()[5:25, 30:50].mean() / 100)


def test_defaults_are_not_overruled(tmp_path):
    add_all(tmp_path, "defaults: {flights: {dsm: {unit: ft}}}")
    assert layer_of(tmp_path, "dsm")["unit"] == "ft"


@pytest.mark.parametrize(
    ("key", "values", "options", "named"),
    [
        ("multispectral", (reflectance() * 32768).astype("uint16"), NAMED, "scale: 1"),
        ("multispectral", reflectance(), NAMED | {"scales": [0.5] * 5}, "scale: 1"),
        ("multispectral", reflectance(), NAMED | {"offsets": [0.1] * 5}, "scale: 1"),
        ("multispectral", GREY, NAMED, "scale: 1"),
        ("rgb", colours() * SEEN, {}, "scale: 1/65535, and now shows scale: 1/255"),
        ("rgb", SIXTEEN_BITS // 16 * SEEN, {}, "scale: 1/65535"),
        ("rgb", np.where(SEEN, SIXTEEN_BITS, 65535), {}, r"fill: \[0\].*\[65535\]"),
        ("dsm", PLANTED["dsm"][0], {"units": ["ft"]}, "unit: m, and now shows unit: ft"),
        ("dsm", PLANTED["dsm"][0], {"crs": "EPSG:32614+8228"}, "unit: m"),
        ("dsm", (surface() * 100).astype("uint16"), {}, "unit: m and fill"),
        ("dsm", surface() * SEEN, {}, r"fill: \[9999\]"),
        ("thermal", WARM, {}, "unit: kelvin, and now shows unit: celsius"),
    ],
)
def test_an_export_of_another_kind_is_refused(project, key, values, options, named):
    layer = layer_of(project, key)
    write(layer["file"], values, **options)
    with pytest.raises(AerotraitError, match=f"has changed since it was added with {named}"):
        features(key, layer)


def test_a_new_export_of_the_same_kind_is_read(project):
    layer = layer_of(project, "multispectral")
    write(layer["file"], reflectance(1), nodata=-10000, **NAMED)
    found = features("multispectral", layer)
    assert found.loc["p0", "band_red_mean"] == pytest.approx(reflectance(1)[2, :20, :20].mean())
