import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from aerotrait.core.errors import AerotraitError
from aerotrait.features.formulas import parse
from aerotrait.features.indices import INDICES, WAVELENGTHS, chosen, list_indices, pinned
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import BANDS

PIXELS = dict(zip(BANDS, np.random.default_rng(0).uniform(0.02, 0.6, (13, 50)), strict=True))
SYMBOLS = {
    **{"A": "coastal", "B": "blue", "G1": "green1", "G": "green", "Y": "yellow", "R": "red"},
    **{"RE1": "rededge", "RE2": "rededge2", "RE3": "rededge3", "N": "nir", "N2": "nir2"},
    **{"S1": "swir1", "S2": "swir2"},
}


@pytest.fixture(scope="module")
def spyndex_value():
    import spyndex

    constants = {name: constant.default for name, constant in spyndex.constants.items()}
    given = constants | WAVELENGTHS | {symbol: PIXELS[band] for symbol, band in SYMBOLS.items()}

    def value(name, **changes):
        with np.errstate(all="ignore"):
            return spyndex.computeIndex(name, given | changes)

    known = {name for name, value in given.items() if value is not None}
    value.possible = {name for name, row in spyndex.indices.items() if set(row.bands) <= known}
    return value


def test_the_whole_catalogue_agrees_with_spyndex(spyndex_value):
    mark = "Awesome Spectral Indices: "
    rows = {i.source.split(mark)[1][:-1]: i for i in list_indices() if mark in i.source}
    assert set(rows) == spyndex_value.possible
    for name, index in rows.items():
        np.testing.assert_allclose(parse(index.formula)(PIXELS), spyndex_value(name), err_msg=name)


@pytest.mark.parametrize(
    ("name", "theirs", "changes"),
    [
        ("rvi", "SR", {}),
        ("ndre", "NDREI", {}),
        ("savi", "SAVI", {"L": 0.5}),
        ("gsavi", "GSAVI", {"L": 0.5}),
        ("mnli", "MNLI", {"L": 0.5}),
        ("arvi", "NDVI", {"R": 2 * PIXELS["red"] - PIXELS["blue"]}),
        ("sarvi", "SAVI", {"R": 2 * PIXELS["red"] - PIXELS["blue"], "L": 0.5}),
        ("mtci", "MTCI", {"RE2": PIXELS["nir"]}),
        ("redvi", "DVI", {"R": PIXELS["rededge"]}),
        ("gdvi_green", "DVI", {"R": PIXELS["green"]}),
        ("sr_rededge", "SR", {"R": PIXELS["rededge"]}),
        ("msrre", "MSR", {"R": PIXELS["rededge"]}),
        ("sipi_blue", "SIPI", {"A": PIXELS["blue"]}),
        ("psri_green", "PSRI", {"B": PIXELS["green"], "RE2": PIXELS["rededge"]}),
        ("nrbdi", "IKAW", {}),
        ("rbndvi", "GBNDVI", {"G": PIXELS["red"]}),
    ],
)
def test_the_papers_variants_agree_with_spyndex(spyndex_value, name, theirs, changes):
    np.testing.assert_allclose(parse(INDICES[name])(PIXELS), spyndex_value(theirs, **changes))


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "osavi_116": 0.58 / 0.86, "msr_root": 5 / (6**0.5 + 1), "msr_blue": 0.55 / 0.25,
        "lci": 0.3 / 0.7, "mndblue": -0.25 / 0.65, "pndvi": 0.2, "spvi": 0.4 * (1.85 - 0.18),
        "bgratio": 0.2, "exg_norm": 0.875, "exr_norm": -0.275, "exb_norm": -0.45, "exgr_norm": 1.15,
        "cive": 0.11025 - 0.506875 + 0.0482 + 18.78745, "ipca": 0.0497 + 0.1922 + 0.1371,
        "saturation": 0.625, "intensity": 0.4 / 3, "kndvi": np.tanh(25 / 49),
    }.items(),
)  # fmt: skip
def test_worked_values(name, expected):
    pixel = {"blue": 0.05, "green": 0.25, "red": 0.1, "rededge": 0.3, "nir": 0.6}
    assert parse(INDICES[name])(pixel) == pytest.approx(expected)


@pytest.mark.parametrize("family", ["vi", "rgb"])
@pytest.mark.parametrize("paper", ["soybean-traits", "wheat-spad", "tea-physiology", "rye-biomass"])
def test_no_index_of_a_paper_repeats_another(paper, family):
    formulas = chosen(Recipe(indices=[paper], descriptors=[paper]), family)
    with np.errstate(all="ignore"):
        sums = {round(np.nansum(formula(PIXELS)), 6) for formula in formulas.values()}
    assert len(sums) == len(formulas)


@pytest.mark.parametrize("degrees", range(0, 360, 30))
def test_hue(degrees):
    pixel = dict(
        zip(["red", "green", "blue"], colorsys.hsv_to_rgb(degrees / 360, 0.6, 0.8), strict=True)
    )
    assert parse(INDICES["hue"])(pixel) == pytest.approx(degrees, abs=1e-4)


def test_each_paper_has_all_its_indices():
    counts = {"soybean-traits": (16, 10), "wheat-spad": (17, 0), "tea-physiology": (50, 18)}
    for paper, expected in (counts | {"rye-biomass": (3, 0)}).items():
        recipe = Recipe(indices=paper, descriptors=paper)
        assert (len(chosen(recipe, "vi")), len(chosen(recipe, "rgb"))) == expected
    assert "wheat-spad (as SR)" in next(i for i in list_indices() if i.name == "sr_rededge").papers


@given(st.floats(0.001, 1000))
def test_what_depends_on_the_scale_is_known(scale):
    scaled = {band: values * scale for band, values in PIXELS.items()}
    for formula in map(parse, INDICES.values()):
        if formula.degree is not None:
            expected = formula(PIXELS) * scale**formula.degree
            np.testing.assert_allclose(formula(scaled), expected, rtol=1e-7, err_msg=formula.text)


def test_a_missing_pixel_stays_missing_in_every_index():
    nothing = {band: np.array([np.nan]) for band in BANDS}
    assert [name for name, text in INDICES.items() if not np.isnan(parse(text)(nothing))] == []


@pytest.mark.parametrize(
    "text",
    [
        *("open('notes.txt')", "nir.mean()", "nir[0]", "nir if red else 0", "nir > red", "'nir'"),
        *("sqrt(nir, red)", "sqrt(x=nir)", "(nir - red", "", "1 + 2", "nir / (1 / 0)", "nir ** 0"),
        *("9 ** 9 ** 9 * nir", "nir + " * 200 + "nir", "-" * 480 + "nir", "nri - red", "1j * nir"),
    ],
)
def test_formulas_beyond_the_allow_list_are_refused(text):
    with pytest.raises(AerotraitError, match="cannot be used"):
        parse(text)


def test_mistakes_in_a_recipe_are_named():
    with pytest.raises(AerotraitError, match='Did you mean "ndvi"'):
        pinned(Recipe(indices=["ndvii"]))
    with pytest.raises(AerotraitError, match="needs more than red, green and blue"):
        pinned(Recipe(descriptors=["ndvi"]))
    with pytest.raises(AerotraitError, match="names no band"):
        pinned(Recipe(formulas={"mine": "value * 2"}))
    with pytest.raises(ValidationError, match='Did you mean "median"'):
        Recipe(statistics=["medain"])
    with pytest.raises(ValidationError, match="cannot name a formula"):
        Recipe(formulas={"nir": "nir * 2"})


def test_a_pinned_recipe_outlasts_the_catalogue(monkeypatch):
    recipe = Recipe(indices="wheat-spad", descriptors="all", formulas={"mine": "red / blue"})
    expected = [list(chosen(recipe, family).items()) for family in ("vi", "rgb")]
    stored = Recipe.model_validate(pinned(recipe).model_dump(mode="json"))
    monkeypatch.setitem(INDICES, "ndvi", "nir")
    assert [list(chosen(stored, family).items()) for family in ("vi", "rgb")] == expected
