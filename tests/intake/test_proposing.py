"""`add` writes a project that runs, and guesses nothing that could mislead."""

import datetime as dt
import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import command, editing
from ruamel.yaml import YAML

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.spectra import likely_order
from aerotrait.settings.params import load_params

AT = np.arange(24)
RANDOM = np.random.default_rng(0)
SOIL = {"blue": 0.07, "green": 0.1, "red": 0.13, "rededge": 0.16, "nir": 0.21}
LEAF = {"blue": 0.025, "green": 0.06, "red": 0.025, "rededge": 0.18, "nir": 0.5}
ORDER = ["red", "green", "blue", "nir", "rededge"]
BOOK = pd.DataFrame(
    {
        "Plot": 101 + AT,
        "Entry": 1 + AT % 12,
        "Name": [*"abcdefghijk", "CHECK_1"] * 2,
        "Rep": 1 + AT // 12,
        "Row": 1 + AT % 4,
        "Col": 1 + AT // 4,
        "N rate": 60 * (AT % 3),
        "Harvest date": ["2025-08-01", "2025-08-02"] * 12,
        "Height (cm)": RANDOM.integers(60, 90, 24),
        "Lodging": RANDOM.integers(1, 9, 24),
        "yield_t_ha": [-9, *RANDOM.normal(7, 1, 23).round(2)],
    }
)


@pytest.fixture(autouse=True)
def _same_draws_whatever_ran_before():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def spectra(order, cover):
    cover = np.asarray(cover)
    shade = RANDOM.uniform(0.7, 1.1, cover.shape)
    return np.array([shade * (cover * LEAF[b] + (1 - cover) * SOIL[b]) for b in order], "float32")


def mosaic(path, order=ORDER, leaves=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    grid = rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_020)
    with rasterio.open(path, "w", "GTiff", 40, 40, len(order), 32614, grid, "float32") as file:
        file.write(spectra(order, leaves * RANDOM.random((40, 40)).round()))
    return path


def survey(folder, flights, book=BOOK):
    folder.mkdir()
    east, north = 500_001 + 3 * (AT // 4), 5_000_001 + 3 * (AT % 4)
    shapes = shapely.box(east, north, east + 2, north + 2)
    gpd.GeoDataFrame({"PLOT": 101 + AT}, geometry=shapes, crs=32614).to_file(folder / "plots.gpkg")
    book.to_csv(folder / "book.csv", index=False)
    for name in flights:
        mosaic(folder / f"{name}.tif")
    return folder


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setattr("aerotrait.api.add.version_inputs", lambda *_: None)
    monkeypatch.setattr("aerotrait.api.add.align_added", lambda _: None)  # the mosaics are noise
    (folder := tmp_path / "farm").mkdir()
    (folder / "params.yaml").write_text("seed: 1\n", encoding="utf-8")
    with chdir(folder):
        yield folder


@pytest.fixture
def own(tmp_path):
    return survey(tmp_path / "own", ["2025-06-01_DAP30", "2025-07-01_DAP60"])


def weights(name="best"):
    return {trait: aim.weight for trait, aim in load_params().selections[name].traits.items()}


def append(text):
    with Path("params.yaml").open("a", encoding="utf-8") as stream:
        stream.write(text)


def test_a_folder_becomes_a_whole_project_once(own, project):
    assert aerotrait.add([own]).open_points == []
    params = load_params()
    assert {name: (t.unit, t.better, t.missing) for name, t in params.traits.items()} == {
        "yield": ("t/ha", "higher", ["-9"]),
        "height": ("cm", None, []),
        "lodging": ("", "lower", []),
    }
    trial = params.trials["farm"]
    assert trial.records[0].tags == {"variety": "Name", "rep": "Rep", "row": "Row", "column": "Col"}
    assert trial.sown == dt.date(2025, 5, 2)
    assert [flight.multispectral.bands for flight in params.flights.values()] == [ORDER] * 2
    assert params.models_of(params.maps["farm"]) == ["yield", "height", "lodging"]
    assert weights() == {"yield": 1, "height": 0, "lodging": 0}
    assert params.selections["best"].checks == ["CHECK_1"]

    text = (project / "params.yaml").read_text(encoding="utf-8")
    kept = re.sub(r"    lodging:\n(      .*\n)+|, lodging: 0", "", text)
    (project / "params.yaml").write_text(kept, encoding="utf-8")
    assert "lodging" not in load_params().traits
    aerotrait.add([own])
    assert (project / "params.yaml").read_text(encoding="utf-8") == kept


def test_answers_and_options_say_the_same(own, project):
    answers = {
        "the varieties?": ["Sorte", "entry"],
        "are traits": ["grain=yield_t_ha, height"],
        "Which Height": ["lower"],
        "weights": ["grain=3, height"],
        "checks": ["12"],
        "share": ["4"],
    }

    def ask(question, guess):
        return next((own.pop(0) for key, own in answers.items() if key in question and own), "")

    aerotrait.add([own], ask=ask)
    assert not any(answers.values())
    asked = load_params()
    assert weights() == {"grain": 3, "height": 1}
    (project / "params.yaml").write_text("seed: 1\n", encoding="utf-8")
    options = "--variety Entry --trait grain=yield_t_ha --trait Height --better height=lower "
    options += "--weight grain=3 --weight height=1 --check 12 --keep 4"
    assert command(project, "add", own, *options.split()).exit_code == 0
    assert load_params() == asked


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="There is no pseudo-terminal.")
def test_on_a_terminal_enter_takes_each_guess(own, project):
    ours, theirs = os.openpty()
    os.write(ours, b"\n" * 20)
    program = [sys.executable, "-c", "from aerotrait.cli.main import main; main()", "add", own]
    subprocess.run(program, stdin=theirs, stdout=theirs, stderr=theirs, check=True)
    shown = os.read(ours, 100_000).decode()
    os.close(ours), os.close(theirs)
    assert f"5 bands? [{','.join(ORDER)}]" in shown
    assert weights() == {"yield": 1, "height": 0, "lodging": 0}


def test_a_trait_of_unknown_direction_ranks_nothing(tmp_path):
    book = BOOK.drop(columns=["yield_t_ha", "Lodging"]).rename(columns={"Height (cm)": "HT"})
    aerotrait.add([survey(tmp_path / "own", ["2025-06-01"], book)])
    assert (load_params().selections, load_params().traits["height"].unit) == ({}, "")
    with pytest.raises(AerotraitError, match="--better height"):
        aerotrait.add(weights={"HT": 1})
    aerotrait.add(better={"HT": 75}, units={"HT": "in"})
    height = load_params().traits["height"]
    assert (weights(), height.better, height.unit) == ({"height": 1}, 75, "in")


def test_a_mistyped_yield_holds_the_selection_back_until_it_is_corrected(tmp_path):
    typed = BOOK.assign(yield_t_ha=["7,o", *BOOK["yield_t_ha"][1:]])
    own = survey(tmp_path / "own", ["2025-06-01"], typed)
    assert "7,o" in "".join(aerotrait.add([own]).open_points)
    assert not load_params().selections
    BOOK.to_csv(own / "book.csv", index=False)
    aerotrait.add([own / "book.csv"])
    assert weights()["yield"] == sum(weights().values()) == 1
    assert "yield" in load_params().experiments


def test_units_in_cells_and_a_typeset_code_are_read(tmp_path):
    book = BOOK.assign(
        yield_t_ha=["\u22129", *BOOK["yield_t_ha"][1:]], Stem=[f"{n} mm" for n in AT]
    )
    aerotrait.add([survey(tmp_path / "own", [], book)])
    traits = load_params().traits
    assert (traits["stem"].unit, traits["yield"].missing) == ("mm", ["-9"])


def test_a_plot_layer_is_a_book_only_when_the_user_says_so(tmp_path):
    own = survey(tmp_path / "own", ["2025-06-01"])
    (own / "book.csv").unlink()
    gpd.read_file(own / "plots.gpkg").assign(YLD=3.5 + AT % 7).to_file(own / "plots.gpkg")
    assert "--trait YLD" in aerotrait.add([own]).open_points[0]
    aerotrait.add(traits=["YLD"])
    assert list(load_params().maps) == ["farm"]


def test_appended_sections_take_the_place_of_the_proposed(own, project):
    aerotrait.add([own])
    append("traits:\n  grain: {column: yield_t_ha, range: [-9, 20]}\n  lodging: {}\n")
    append("experiments:\n  grain: {}\nmaps:\n  all: {}\n")
    params = load_params()
    assert (list(params.experiments), list(params.maps)) == (["grain"], ["all"])
    assert list(YAML(typ="safe").load(project / "params.yaml")["maps"]) == ["all"]  # as DVC does
    assert (params.traits["yield"].range, params.traits["lodging"].better) == ((-9, 20), "lower")
    before = (project / "params.yaml").read_text(encoding="utf-8")
    aerotrait.add([mosaic(own / "2025-07-20.tif")])
    after = (project / "params.yaml").read_text(encoding="utf-8")
    assert after.partition("<<:")[2] == before.partition("<<:")[2]


def test_programs_that_rewrite_params_keep_their_changes(own, project):
    from dvc.utils.hydra import apply_overrides  # what `dvc exp run -S` calls

    aerotrait.add([own])
    apply_overrides("params.yaml", ["+experiments.yield.explain=false", "traits.height.unit=in"])
    params = load_params()
    assert (params.experiments["yield"].explain, params.traits["height"].unit) == (False, "in")
    with editing(project) as written:
        written |= {"traits": {"tall": {"column": "Height"}}, "experiments": {"tall": {}}}
    assert load_params().traits["yield"].column == "yield_t_ha"


@pytest.mark.parametrize("is_deleted", [True, False])
def test_add_goes_on_in_the_block_once_its_alias_is_lost(own, project, is_deleted):
    from dvc.utils.hydra import apply_overrides

    aerotrait.add([own])
    file = project / "params.yaml"
    if is_deleted:
        file.write_text(re.sub("\nproposed:.*", "", file.read_text("utf-8")), encoding="utf-8")
    else:
        apply_overrides("params.yaml", ["seed=2"])
    aerotrait.add(traits=["N rate"], keep=3)
    assert weights() == {"yield": 1, "height": 0, "lodging": 0, "n_rate": 0}
    assert file.read_text("utf-8").count("yield_t_ha") == 1
    assert "<<: &proposed" in file.read_text("utf-8")


def test_a_design_shows_in_any_language_and_an_unknown_yield_stops_the_ranking(tmp_path):
    book = BOOK[["Plot", "Name", "Lodging"]].assign(
        Gen=["F5", "F6"] * 12,
        toisto=1 + AT // 10,
        typpi=60 * (AT % 3),
        numero=(AT % 12) ** 2 % 50,
        sato=7000 + AT * 7 % 24 * 13,
        YR=1 + AT**2 % 7,
        **{"Rust (9=best)": 1 + AT**2 % 5},
    )
    added = aerotrait.add([survey(tmp_path / "own", ["2025-06-01"], book)])
    params = load_params()
    assert params.trials["farm"].records[0].tags == {"variety": "Name"}
    ways = {name: own.better for name, own in params.traits.items()}
    assert ways == {"lodging": "lower", "sato": None, "rust": None}
    assert "labels: toisto, typpi, numero, YR" in " ".join(added.done)
    assert not params.selections
    aerotrait.add(better={"sato": "higher"})
    assert weights() == {"sato": 1, "lodging": 0, "rust": 0}


def test_proposed_traits_stay_out_of_a_selection_of_the_users(own):
    aerotrait.add([own])
    append("traits: {grain: {column: yield_t_ha}}\nselections: {mine: {}}\n")
    assert weights("mine") == {"grain": 1}


def test_next_season_is_mapped_once_it_spans_the_models_days(own, tmp_path):
    aerotrait.add([own])
    before = load_params().experiments
    later = survey(tmp_path / "later", ["30DAP"], BOOK.rename(columns={"yield_t_ha": "GY (t/ha)"}))
    with pytest.raises(AerotraitError, match="--trial NAME --sown"):
        aerotrait.add([later / "30DAP.tif"])
    assert (
        "span days 30 to 60"
        in aerotrait.add([later], trial="new", sown="2026-05-10").open_points[0]
    )
    aerotrait.add([mosaic(later / "58DAP.tif", leaves=0)], trial="new")
    params = load_params()
    assert params.flights["new_2026-07-07"].multispectral.bands == ORDER
    assert params.select_flights(params.maps["new"].flights) == ["new_2026-06-09", "new_2026-07-07"]
    assert (params.experiments, params.selections["best"].trials) == (before, ["farm", "new"])
    aerotrait.add(trial="new", learn=True)
    assert load_params().experiments["yield"].flights == {"trial": ["farm", "new"]}


def test_a_users_experiment_that_would_learn_from_a_new_trial_is_pointed_out(
    own, tmp_path, project
):
    aerotrait.add([own])
    with editing(project) as params:
        params["experiments"] = {"yield": {}}
    later = survey(tmp_path / "later", ["2026-06-01", "2026-07-01"])
    added = aerotrait.add([later], ask=lambda question, guess: guess, sown="2026-05-02")
    assert "take in the flights of farm_2026" in added.open_points[0]


def test_another_order_than_the_remembered_one_is_asked(own):
    aerotrait.add([own])
    (point,) = aerotrait.add([mosaic(own / "2025-07-20.tif", list(SOIL))]).open_points
    assert "suggest blue,green,red,rededge,nir" in point
    assert load_params().flights["farm_2025-07-20"].multispectral.bands is None


@pytest.mark.parametrize(
    "order", ["blue,green,red,rededge,nir", "green,red,rededge,nir", "red,green,nir,rededge"]
)
def test_the_usual_orders_show_in_soil_and_leaves(order):
    bands = tuple(order.split(","))
    assert likely_order(spectra(bands, np.linspace(0, 1, 400))) == (bands, True)


CAMERAS = [list(SOIL), list(SOIL)[1:], ["blue", "green", "red", "nir"]]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(CAMERAS).flatmap(st.permutations),
    st.lists(st.floats(0.3, 3), min_size=5, max_size=5),
    st.sampled_from([(0, 0), (0.8, 1), (0, 0.3), (0, 1)]),
)
def test_an_order_is_sure_only_when_right_whatever_the_exposures(order, gains, cover):
    pixels = spectra(order, np.linspace(*cover, 400))
    found = likely_order(pixels * np.array(gains)[: len(order), None])
    assert not (found and found.sure) or found.bands == tuple(order)


def test_days_without_a_sowing_date_move_once_it_is_given(tmp_path):
    flown = (BOOK.iloc[:, :6].assign(DAP=day, Yield=5 + AT % 7) for day in (30, 60))
    table = pd.concat(flown).assign(
        Trial="east_2024", NDVI=RANDOM.random(48), NIR=RANDOM.random(48)
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    assert "count from 2024-01-01" in "".join(aerotrait.add([tmp_path / "t.csv"]).done)
    assert list(load_params().experiments) == ["yield"]
    aerotrait.add(sown="2024-05-01")
    params = load_params()
    assert [str(own.date) for own in params.flights.values()] == ["2024-05-31", "2024-06-30"]
    assert params.trials["east_2024"].tags == {}


def test_the_wheat_trials_folder_as_it_is(wheat):
    assert aerotrait.add([wheat], in_place=True).open_points == []
    params = load_params()
    trial = params.trials["farm"]
    assert (trial.plots.file.name, trial.sown) == ("Shapefile.shp", dt.date(2021, 5, 7))
    assert [book.file.name for book in trial.records] == ["EX_DATA.csv"]
    assert {own.column for own in params.traits.values()} == {"YLD", "MAT_DAY", "DH", "HT", "LODG"}
    orders = [flight.multispectral.bands for flight in params.flights.values()]
    assert orders == [["red", "green", "blue", "rededge", "nir"]] * 15
