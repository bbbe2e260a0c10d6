"""The commands that need no project."""

import json
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from projects import FLIGHT, command

import aerotrait

PLOTS = "data/plots/simulated/soybean-traits/plots.geojson"
QUICK = ("--algorithms", "ridge", "--set", "explain=false")


def extract(project, *arguments):
    layers = [f"--{kind}={FLIGHT}/{kind}.tif" for kind in ("multispectral", "rgb", "dsm")]
    return command(project, "extract", "--plots", PLOTS, "--id", "plot", *layers, *arguments)


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pd.read_csv), ("parquet", pd.read_parquet), ("gpkg", gpd.read_file)],
)
def test_extract_gives_the_papers_289_features_as_the_pipeline_does(
    finished, tmp_path, suffix, read
):
    output = tmp_path / f"features.{suffix}"
    result = extract(finished, "--families", "bands,vi,rgb,dsm,elevation", "-o", output)
    assert result.exit_code == 0, result.output
    table = read(output)
    assert table.filter(regex="^(band|vi|rgb|dsm|elevation)_").shape == (100, 289)
    staged = pd.read_parquet(finished / "data/features/march.parquet")
    np.testing.assert_allclose(table["vi_ndvi_p75"], staged["vi_ndvi_p75"])


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pd.read_csv), ("parquet", pd.read_parquet), ("gpkg", gpd.read_file)],
)
def test_extract_puts_the_tags_after_the_id(finished, tmp_path, suffix, read):
    plots = gpd.read_file(finished / PLOTS).sample(frac=1, random_state=0)
    names = [None, *("v" + plots["plot"].astype(str))[1:]]
    plots.assign(NAME=names, DOSE="high").to_file(tmp_path / "p.gpkg")
    options = ["extract", "--plots", tmp_path / "p.gpkg", "--id=plot", f"--dsm={FLIGHT}/dsm.tif"]
    options += ["--families", "dsm", "-o", tmp_path / f"f.{suffix}"]
    command(finished, *options, "--tag", "variety=NAME", "--set", "plots.tags.dose=DOSE")
    table = read(tmp_path / f"f.{suffix}")
    assert list(table)[:3] == ["plot_id", "variety", "dose"]
    assert table["plot_id"].astype(str).tolist() == plots["plot"].astype(str).tolist()
    assert table["variety"].fillna("").tolist() == ["", *names[1:]]
    assert "Rename it" in command(finished, *options, "--tag", f"{list(table)[3]}=NAME").output


def test_extract_takes_a_recipe_and_finds_the_planted_cover(finished, tmp_path):
    options = ["--mask", "threshold", "--indices", "ndvi,lift", "--formula", "lift=nir-rededge"]
    files = ["--review", tmp_path / "review", "-o", tmp_path / "f.csv"]
    result = extract(finished, *options, "--set", "features.statistics=[mean]", *files)
    assert result.exit_code == 0, result.output
    table = pd.read_csv(tmp_path / "f.csv")
    difference = table["band_nir_mean"] - table["band_rededge_mean"]
    np.testing.assert_allclose(table["vi_lift_mean"], difference, rtol=1e-4)
    truth = pd.read_csv(finished / "data/records/simulated/soybean-traits/truth.csv")
    assert (table["cover"] - truth["cover"]).abs().median() < 0.03
    assert list((tmp_path / "review").glob("mask_*.png"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "f.txt"], ".parquet"),
        (["--families", "band", "-o", "f.csv"], '"bands"'),
        (["--set", "plots.bufer_m=1", "-o", "f.csv"], '"buffer_m"'),
        (["--set", "rbg=x.tif", "-o", "f.csv"], '"rgb"'),
    ],
)
def test_extract_refuses_clearly(finished, arguments, message):
    result = extract(finished, *arguments)
    assert result.exit_code == 1
    assert message in result.output


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    features = pd.DataFrame(rng.normal(size=(60, 3)), columns=["f1", "f2", "f3"])
    return features.assign(
        plot=range(60),
        field=np.arange(60) // 10,
        note="fine",
        x=np.arange(60.0),
        y=0.0,
        fit=3 * features["f1"] + rng.normal(0, 0.3, 60),
    )


def compare(folder, *arguments):
    result = command(folder, "compare", "t.csv", *QUICK, *arguments, "-o", "out")
    assert result.exit_code == 0, result.output
    return json.loads((folder / "out/metrics.json").read_text(encoding="utf-8"))


def test_compare_writes_an_experiments_files_and_keeps_the_users(tmp_path, table):
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine.txt").touch()
    metrics = compare(tmp_path, "--trait", "fit", "--features", "f*", "--xy", "x,y")
    assert metrics["validation"] == "spatial"
    # The noise has 1% of the variance. "f*" also matches the trait, which would give R² = 1.
    assert 0.95 < metrics["nested"]["r2"] < 0.999
    files = {path.name for path in (tmp_path / "out").iterdir()}
    assert files >= {"mine.txt", "comparison.csv", "predictions.csv", "observed_predicted.png"}


def test_compare_keeps_groups_and_repeated_plots_on_one_side(tmp_path, table):
    pd.concat([table, table]).to_csv(tmp_path / "t.csv", index=False)
    for unit, options in (("plot_id", []), ("field", ["--group", "field"])):
        compare(tmp_path, "--trait", "fit", "--features", "f?", *options)
        held_out = pd.read_csv(tmp_path / "out/predictions.csv")
        assert held_out.groupby(unit)["fold"].nunique().eq(1).all()
        assert held_out["plot_id"].nunique() == 60


def test_compare_gives_no_credit_for_knowing_the_site(table):
    site = np.arange(60) % 2
    sites = table.assign(Site=site, f1=site + table["f1"] / 100, fit=10 * site + table["x"] % 3 / 3)
    nested = aerotrait.compare(sites, "fit", "f?", algorithms="ridge").metrics["nested"]
    assert nested["r2"] > 0.9
    assert not nested["has_skill"]


def test_compare_classifies_from_python(table):
    scores = table.assign(score=np.digitize(table["fit"], [-2, 0, 2]))
    classes = {"low": [0, 1], "high": [2, 3]}
    result = aerotrait.compare(
        scores, "score", "f?", classes=classes, algorithms="logistic_regression"
    )
    assert result.model.classes == ["low", "high"]
    assert result.metrics["nested"]["kappa"] > 0.7


def test_compare_names_a_stray_word(tmp_path, table):
    table.astype({"f2": object}).replace({"f2": {table["f2"][4]: "0.3x"}}).to_csv(
        tmp_path / "t.csv", index=False
    )
    result = command(
        tmp_path, "compare", "t.csv", "--trait", "fit", "--features", "f?", "-o", "out"
    )
    assert result.exit_code == 1
    assert 't.csv, row 6: f2 is "0.3x"' in result.output


def test_records_prints_the_book_as_understood(tmp_path):
    text = "Trial 7\n\nPlot;Datum;SPAD\n0101;03.06.2025;40,5\n0101;03.06.2025;41,5\n"
    text += "102;24.06.2025;NA\n"
    (tmp_path / "b.csv").write_text(text, encoding="utf-8")
    result = command(
        tmp_path, "records", "b.csv", "--id", "plot", "--traits", "SPAD", "--date", "Datum"
    )
    assert result.stdout == "plot_id,date,trait,value\n0101,2025-06-03,SPAD,41\n"


def test_grid_reproduces_the_wheat_trials_layer(tmp_path, wheat):
    theirs = gpd.read_file(wheat / "Shapefile/Shapefile.shp")
    outline = theirs.union_all().minimum_rotated_rectangle.exterior.coords[:4]
    arguments = ["grid", "--corners", " ".join(f"{x},{y}" for x, y in outline), "-o", "g.gpkg"]
    arguments += ["--mosaic", next((wheat / "5band").glob("*DAP_80*"))]
    result = command(tmp_path, *arguments, "--field-map", wheat / "EX_MAP.csv")
    assert result.exit_code == 0, result.output
    ours = (
        gpd.read_file(tmp_path / "g.gpkg")
        .set_index("plot_id")
        .loc[theirs["PLOT"].astype(int).astype(str)]
    )
    assert ours.geometry.array.contains(
        theirs.centroid.set_crs(ours.crs, allow_override=True).array
    ).all()
    assert (tmp_path / "g_preview.png").exists()
    swapped = ["--corners", " ".join(f"{y},{x}" for x, y in outline), "--overwrite"]
    assert (
        "not on the mosaic"
        in command(tmp_path, *arguments, *swapped, "--rows=2", "--ranges=2").output
    )
    assert "exists" in command(tmp_path, *arguments, "--rows", 2, "--ranges", 2).output


def test_grid_fits_a_layer_or_asks_with_a_picture(tmp_path, wheat):
    theirs = gpd.read_file(wheat / "Shapefile/Shapefile.shp")
    theirs.set_geometry(theirs.translate(0.8, 0.4)).to_file(tmp_path / "rough.shp")
    mosaic = next((wheat / "5band").glob("*DAP_41*"))
    arguments = ["grid", "--fit", "--plots", "rough.shp", "--mosaic", mosaic, "-o", "g.gpkg"]
    asked = command(tmp_path, *arguments).output
    assert "g_question.png" in asked and not (tmp_path / "g.gpkg").exists()
    assert (tmp_path / "g_question.png").exists()
    result = command(tmp_path, *arguments, "--choose", asked.partition("m west (")[2][0])
    assert result.exit_code == 0, result.output
    ours = gpd.read_file(tmp_path / "g.gpkg").set_crs(theirs.crs, allow_override=True)
    assert ours.centroid.distance(theirs.centroid).max() < 0.4
    for name in ("PLOT", "NAME", "HT"):
        assert ours[name].tolist() == theirs[name].tolist()


def test_indices_lists_what_a_camera_allows(tmp_path):
    output = command(tmp_path, "indices", "--bands", "red,nir").output
    assert "ndvi=(nir-red)/(nir+red)" in output.replace(" ", "").splitlines()
    assert not aerotrait.indices(["red", "nir"])["bands"].str.contains("green|blue|edge").any()


def test_help_imports_nothing_heavy():
    probe = (
        "import sys, aerotrait.cli.main; print({'numpy', 'pydantic', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
