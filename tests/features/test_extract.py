"""Extraction against plain NumPy on the same pixels."""

import logging
import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from imagery.scenes import (
    BANDS,
    CRS,
    TRANSFORM,
    assert_same,
    boxes,
    colours,
    extract,
    inside,
    reflectance,
    surface,
    tilted_plots,
    write,
)

from aerotrait.core.errors import AerotraitError
from aerotrait.features.coverage import is_covered
from aerotrait.features.extract import explain_missing, mosaic_features
from aerotrait.features.indices import INDICES
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.zonal import measure as zonal
from aerotrait.imagery import zones
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.rasters import File
from aerotrait.settings.groups import family_of
from aerotrait.settings.schema.features import DEFAULT_DESCRIPTORS, DEFAULT_INDICES, Recipe
from aerotrait.settings.schema.layers import Layers

PLOTS = tilted_plots()
FOUR = BANDS[1:]
STRIPS = Blocks(1, 64, 4)


@pytest.fixture
def flight(tmp_path):
    return {
        "multispectral": write(tmp_path / "m.tif", reflectance()[1:], descriptions=FOUR),
        "rgb": write(tmp_path / "c.tif", colours()),
        "dsm": write(tmp_path / "d.tif", surface()),
    }


def nine(values):
    values = values[np.isfinite(values)]
    found = {"mean": values.mean(), "median": np.median(values), "std": values.std()}
    found |= {"min": values.min(), "max": values.max()}
    return found | {f"p{p}": np.percentile(values, p) for p in (10, 25, 75, 90)}


def by_numpy(pixels):
    row = {}
    spectra = dict(zip(FOUR, reflectance()[1:, pixels].astype(float), strict=True))
    channels = dict(zip(["red", "green", "blue"], colours()[:, pixels] / 255, strict=True))
    asked = ("band", FOUR, spectra), ("vi", DEFAULT_INDICES, spectra)
    for prefix, names, bands in (*asked, ("rgb", DEFAULT_DESCRIPTORS, channels)):
        for name in names:
            with np.errstate(all="ignore"):
                values = eval(INDICES.get(name, name), {}, bands)
            row |= {f"{prefix}_{name}_{key}": value for key, value in nine(values).items()}
    z = surface()[pixels].astype(float)
    of = nine(z) | {
        "p5": np.percentile(z, 5),
        "p95": np.percentile(z, 95),
        "cv": z.std() / z.mean(),
    }
    row |= {"dsm_std": of.pop("std"), "dsm_range": np.ptp(z), "dsm_iqr": of["p75"] - of["p25"]}
    for name in ("p90_p10", "p95_p5", "p90_median", "median_p10", "max_median"):
        row[f"dsm_{name}"] = np.subtract(*(of[end] for end in name.split("_")))
    return row | {f"elevation_{key}": value for key, value in of.items()}


@pytest.mark.parametrize("path", ["sorted", "compiled", "in pieces"])
def test_the_289_features_agree_with_numpy(flight, monkeypatch, path):
    if path == "in pieces":
        monkeypatch.setattr(zones, "HUGE_PX", 100)
        monkeypatch.setattr(zonal, "pieces", lambda window, _: zones.pieces(window, STRIPS, 64))
    if path == "compiled":
        monkeypatch.setattr(zonal, "_COMPILED_FROM_VALUES", 0)
        monkeypatch.setattr(zonal, "_LONG_ROW_PX", 0)
    table = extract(PLOTS, **flight)
    assert (table.index.name, list(table.index)) == ("plot_id", list(PLOTS.index))
    assert list(table.columns[289:]) == ["valid_multispectral", "valid_rgb", "valid_dsm"]
    expected = pd.DataFrame([by_numpy(inside(plot)) for plot in PLOTS])
    assert expected.shape[1] == 289
    assert_same(table[expected.columns], expected, 1e-5)


@given(seed=st.integers(0, 10**6), strips=st.booleans())
def test_windows_and_order_do_not_matter(tmp_path_factory, seed, strips):
    random, shape = np.random.default_rng(seed), (90, 120)
    values = np.where(random.random(shape) < 0.2, np.nan, surface(seed, shape))
    layout = {"blockysize": 1} if strips else {"tiled": True, "blockxsize": 16, "blockysize": 16}
    path = write(tmp_path_factory.mktemp("w") / "d.tif", values, **layout)
    corners, sizes = random.uniform(10, 55, (30, 2)), random.uniform(3, 25, (30, 2))
    plots = boxes(*np.hstack([corners, corners + sizes])).rotate(random.uniform(0, 20))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTRAIT_CORES", "2")
        for name in ("_TILED_CELL_PX", "_STRIPED_CELL_PX"):
            patch.setattr(zones, name, (16, 16))
        table = extract(plots, dsm=path, min_valid=0.01)
    own = [values[inside(plot, shape=shape)].astype(float) for plot in plots]
    np.testing.assert_allclose(table["valid_dsm"], [np.isfinite(z).mean() for z in own])
    np.testing.assert_allclose(table["dsm_std"], [np.nanstd(z) for z in own], rtol=1e-9)
    np.testing.assert_allclose(table["elevation_p75"], [np.nanpercentile(z, 75) for z in own])


def test_jobs_can_be_sent_to_workers(flight, monkeypatch):
    def elsewhere(function, jobs, *_, **__):
        return [pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(j))) for j in jobs]

    expected = extract(PLOTS, recipe={"mask": "threshold"}, **flight)
    monkeypatch.setattr(zones, "parallel_map", elsewhere)
    pd.testing.assert_frame_equal(extract(PLOTS, recipe={"mask": "threshold"}, **flight), expected)


def test_no_vertical_offset_changes_the_dsm_family(tmp_path):
    low, high = (write(tmp_path / f"{n}.tif", surface().astype(float) + n) for n in (0, 1500))
    assert_same(extract(PLOTS, ["dsm"], dsm=high), extract(PLOTS, ["dsm"], dsm=low), 1e-9)


def test_an_undefined_pixel_is_missing(tmp_path):
    red, nir = np.array([[[0, 0, 0.1, 0.2]], [[0, 0.4, 0.3, 0.2]]], "float32")
    path = write(tmp_path / "m.tif", np.array([red, nir]), descriptions=["red", "nir"])
    row = extract(boxes((0, 0, 4, 1)), multispectral=path).iloc[0]
    assert row[["vi_ndvi_mean", "vi_rvi_mean", "vi_rvi_max"]].tolist() == pytest.approx([0.5, 2, 3])


def test_a_zero_denominator_stays_zero_on_scaled_whole_numbers(tmp_path):
    pixels = np.array([[[10, 30]], [[70, 90]], [[80, 20]]], "uint8")
    recipe = {"descriptors": ["vari"]}
    table = extract(boxes((0, 0, 2, 1)), recipe=recipe, rgb=write(tmp_path / "c.tif", pixels))
    assert table[["rgb_vari_min", "rgb_vari_max"]].iloc[0].tolist() == pytest.approx([0.6, 0.6])


def test_the_index_of_the_mean_bands(flight):
    recipe = {"indices": ["ndvi", "savi"], "statistics": ["of_means"]}
    row = extract(PLOTS, ["bands", "vi"], recipe, **flight).iloc[0]
    _, _, red, _, nir = reflectance()[:, inside(PLOTS.iloc[0])].mean(axis=1, dtype=float)
    assert row["vi_ndvi_of_means"] == pytest.approx((nir - red) / (nir + red))
    assert row["vi_savi_of_means"] == pytest.approx(1.5 * (nir - red) / (nir + red + 0.5))
    assert (row["band_nir_mean"], len(row)) == (pytest.approx(nir), 7)


def test_own_formulas_and_percentiles(flight):
    recipe = {"formulas": {"Mine": "Green / red ^ 2"}, "statistics": "p3"}
    table = extract(PLOTS, recipe=recipe, **flight)
    red, green, _ = colours()[:, inside(PLOTS.iloc[0])] / 255
    assert table["rgb_mine_p3"].iloc[0] == pytest.approx(np.percentile(green / red**2, 3))
    assert {"vi_mine_p3", "vi_ndvi_p3"} < set(table.columns)


def test_uncovered_plots_stay_in_the_table(flight):
    plots = boxes((0, 0, 9, 9), (57, 0, 67, 9), (61, 0, 71, 9), (500, 0, 509, 9))
    plots = pd.concat([plots, gpd.GeoSeries([None, shapely.Polygon()], ["a", "b"], crs=CRS)])
    table = extract(plots, **flight)
    assert table["valid_rgb"].tolist() == pytest.approx([1, 0.7, 0.3, 0, 0, 0])
    assert table["vi_ndvi_mean"].notna().tolist() == [True, True, False, False, False, False]
    assert is_covered(table, Layers(), ["dsm_std"]).tolist() == table["dsm_std"].notna().tolist()
    assert is_covered(table, Layers(min_valid=0.9), ["dsm_std"]).sum() == 1


def test_coverage_is_judged_on_the_layers_that_are_used(flight, tmp_path):
    table = extract(PLOTS, **flight | {"dsm": write(tmp_path / "half.tif", surface()[:24])})
    assert is_covered(table, Layers(), ["vi_ndvi_mean", "rgb_exg_max"]).all()
    assert not is_covered(table, Layers(), ["vi_ndvi_mean", "dsm_std"]).iloc[-1]


def test_a_plot_smaller_than_a_pixel(flight):
    row = extract(boxes((4.8, 2.1, 5.2, 2.3)), **flight).iloc[0]
    assert row["elevation_mean"] == pytest.approx(surface()[2, 4:6].mean(dtype=float), rel=1e-9)
    assert row["valid_dsm"] == 1


def test_families_without_a_layer_are_skipped(flight):
    table = extract(PLOTS, ["vi", "rgb", "height"], rgb=flight["rgb"])
    assert {family_of(column) for column in table} == {"rgb", None}
    assert extract(PLOTS, ["vi"], rgb=flight["rgb"]).shape == (4, 0)
    with pytest.raises(AerotraitError, match='Did you mean "bands"'):
        extract(PLOTS, ["band"], **flight)


@pytest.mark.parametrize(("dtype", "factor"), [("uint16", 512), ("f4", 100), ("f4", 2**-14)])
def test_raw_numbers_never_pass_for_reflectance(flight, tmp_path, caplog, dtype, factor):
    raw = write(tmp_path / "raw.tif", (reflectance()[1:] * factor).astype(dtype), descriptions=FOUR)
    with caplog.at_level(logging.WARNING):
        table = extract(PLOTS, multispectral=raw)
    given = {column.split("_")[1] for column in table.columns[:-1]}
    assert given == {"ndvi", "gndvi", "ndre", "rvi", "ngrdi", "cig", "cire", "mtci"}
    assert_same(table, extract(PLOTS, **flight)[table.columns])
    assert all(part in caplog.text for part in ("Set the layer's scale", "band_nir", "vi_osavi"))
    why = explain_missing(["vi_osavi_mean", "band_nir_p10"], Layers(multispectral=raw), Recipe())
    assert why.count("Set the layer's scale") == 1


def test_what_is_missing_is_named(flight):
    layers, recipe = Layers(multispectral=flight["multispectral"]), Recipe(indices="evi")
    assert "has no blue band" in explain_missing(["vi_evi_mean", "band_blue_max"], layers, recipe)
    assert "no rgb layer" in explain_missing(["rgb_exg_mean"], layers, recipe)
    assert "no dsm or points layer" in explain_missing(["height_p95"], layers, recipe)


def test_an_optional_family_that_fails_is_left_out_alone(flight):
    # The texture of an index needs a range, which this recipe lacks.
    mosaics, skipped = Mosaics(PLOTS, Layers(**flight), Recipe(texture={"layers": "ndvi"})), {}
    table = mosaic_features(mosaics, ["bands"], None, ["texture", "vi"], skipped.setdefault)
    pd.testing.assert_frame_equal(table, extract(PLOTS, ["bands", "vi"], **flight))
    assert list(skipped) == ["texture"]
    with pytest.raises(AerotraitError, match=r"texture\.ranges"):
        mosaic_features(mosaics, ["texture"], optional=["vi"])


@pytest.fixture
def reads(monkeypatch):
    """The names of the files whose pixels are read."""
    names, read = set(), File._read
    monkeypatch.setattr(File, "_read", lambda *args: names.add(args[0].path.name) or read(*args))
    return names


def test_the_cache_computes_only_what_is_missing(flight, tmp_path, reads):
    cache = tmp_path / "cache"
    extract(PLOTS, ["bands", "vi", "dsm"], cache=cache, **flight)
    reads.clear()
    cached = extract(PLOTS, ["vi", "dsm"], {"descriptors": "exg"}, cache, min_valid=0.9, **flight)
    assert not reads
    extract(PLOTS, ["vi", "rgb"], cache=cache, **flight)
    assert reads == {"c.tif"}
    pd.testing.assert_frame_equal(cached, extract(PLOTS, ["vi", "dsm"], **flight), check_exact=True)


@pytest.mark.parametrize("change", ["file", "plots", "formula", "shift", "mask", "limits"])
def test_the_cache_follows_every_change(flight, tmp_path, change):
    call = {"plots": PLOTS, "recipe": {"mask": "threshold"}, **flight}
    call["mask"] = {"thresholds": {"ndvi": 0.55}}
    before = extract(cache=tmp_path / "cache", **call)
    if change == "file":  # the mask of the other layers comes from it
        write(flight["multispectral"], reflectance(1)[1:], descriptions=FOUR)
    call |= {
        "plots": {"plots": PLOTS.translate(TRANSFORM.a)},
        "formula": {"recipe": {"mask": "threshold", "formulas": {"rvi": "red / nir"}}},
        "shift": {"dsm": {"file": flight["dsm"], "shift_m": [0.1, 0]}},
        "mask": {"recipe": {}},
        "limits": {"mask": {"thresholds": {"ndvi": 0.6}}},
    }.get(change, {})
    after = extract(cache=tmp_path / "cache", **call)
    pd.testing.assert_frame_equal(after, extract(**call))
    assert not after.equals(before)
