import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imagery.scenes import BANDS, SHAPE, TRANSFORM, boxes, extract, reflectance, write

from aerotrait.imagery.band_names import bands_described, split_band, told_apart
from aerotrait.imagery.bands import described_bands
from aerotrait.imagery.header import Header
from aerotrait.imagery.sources import find_images
from aerotrait.settings.schema.layers import Multispectral

FIVE = {"Blue": 475, "Green": 560, "Red": 668, "Red edge": 717, "Near infrared": 842}
DUAL = {
    **{"Blue-444": "coastal", "Blue": "blue", "Green-531": "green1", "Green": "green"},
    **{"Red-650": "skip", "Red": "red", "Red edge-705": "skip", "Red edge": "rededge"},
    **{"Red edge-740": "rededge2", "NIR": "nir"},
}


def named(texts):
    return told_apart(bands_described(texts), texts)


@pytest.mark.parametrize(
    "form",
    [
        "B{at}_{name}",
        "{name}_{at}",
        "Band {at}: {name} ({nm} nm, calibrated)",
        "{name} [{nm}±16nm] SR",
        "RedEdge-MX {name} v2",
        "green_valley_{name}_final",
        "ndvi_trial_{name}",
    ],
)
def test_words_and_codes_around_a_name(form):
    texts = [form.format(at=at, name=name, nm=FIVE[name]) for at, name in enumerate(FIVE, 1)]
    assert named(texts) == BANDS


@given(st.permutations(list(DUAL)), st.sampled_from(["-", "", " ", "_"]), st.booleans())
def test_a_ten_band_camera_in_any_order(order, mark, all_numbered):
    usual = FIVE | {"NIR": 842} if all_numbered else {}
    texts = [(f"{t}-{usual[t]}" if t in usual else t).replace("-", mark) for t in order]
    assert named(texts) == [DUAL[text] for text in order]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Green 560", "Red 650", "RE 730 nm", "NIR 860"], BANDS[1:]),
        (["475 nm", "560nm", "Band 3 (668 nm)", "717.5 nm", "842 nm"], BANDS),
        (["Red Edge 1", "Red Edge 2", "NIR 1", "NIR 2"], ["rededge", "rededge2", "nir", "nir2"]),
        (["green_i", "green", "SWIR 1"], [None, "green", "swir1"]),
        (["Green NDVI", "Excess green", "Red edge index"], [None] * 3),
        (["red_river_1", "red_river_2"], [None] * 2),
        (["red_river_dsm"], [None]),
        (["Red", "Red"], ["red", "red"]),
    ],
)
def test_other_descriptions(tmp_path, texts, expected):
    path = write(tmp_path / "m.tif", np.ones((len(texts), 2, 2), "float32"), descriptions=texts)
    assert described_bands(Header(path)) == expected


def test_a_tiles_number_is_no_part_of_its_band():
    assert [split_band(name)[0] for name in ("f_green_1_2", "f_nir_2_1")] == ["green", "nir"]


def test_ten_bands_are_read_from_a_stack_or_a_folder(tmp_path):
    planted = dict(zip(DUAL, np.linspace(0.02, 0.47, 10), strict=True))
    values = np.array([np.full(SHAPE, value, "float32") for value in planted.values()])
    stack = write(tmp_path / "stack.tif", values, descriptions=list(DUAL))
    for text, band in zip(DUAL, values, strict=True):
        write(tmp_path / f"bands/f_transparent_reflectance_{text.lower()}.tif", band)
    for source in (stack, tmp_path / "bands"):
        table = extract(boxes((0, 0, 9, 9)), ["bands"], multispectral=source)
        for text in (text for text, band in DUAL.items() if band in BANDS):
            assert table[f"band_{DUAL[text]}_mean"].item() == pytest.approx(planted[text])


@pytest.mark.parametrize("tiles", [1, 2])
def test_a_folder_gives_the_second_bands_too(tmp_path, tiles):
    names = {"coastal": "blue-444", "blue": "blue", "green1": "green-531", "green": "green"}
    names |= {"red": "red", "skip": "red-650", "rededge2": "red edge-740", "rededge": "red edge"}
    for tile in range(tiles):
        place = TRANSFORM * TRANSFORM.translation(64 * tile, 0)
        for name in names.values():
            write(
                tmp_path / f"part{tile}_reflectance_{name}.tif", reflectance()[0], transform=place
            )
    images = find_images(Multispectral(file=tmp_path))
    found = [{s.names[0]: s.header.path.stem.split("_")[-1] for s in own} for own in images]
    assert found == [{band: name for band, name in names.items() if band != "skip"}] * tiles
