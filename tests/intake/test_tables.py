"""Tables of features as flights, and plots that have a row and a column but no shape."""

import datetime as dt
from contextlib import chdir

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from projects import editing

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.datasets import trial as trials
from aerotrait.datasets.field_layout import outlines
from aerotrait.datasets.flight_features import feature_columns
from aerotrait.datasets.table_flights import table_flight
from aerotrait.datasets.trait_copies import copies
from aerotrait.field.records import measurements
from aerotrait.field.tables import remembered
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.folds import resolve, split
from aerotrait.pipeline.planner import Planner
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.search import Validation

COUNT = 40
AT = np.arange(COUNT)
RANDOM = np.random.default_rng(0)
SOWN = dt.date(2024, 4, 1)
DAYS = {"2024-05-21": 50, "2024-06-15": 75}
PLOTS = pd.DataFrame(
    {"Plot": 101 + AT, "Row": 1 + AT % 4, "Range": 1 + AT // 4, "Variety": [*"abcdefgh"] * 5}
)
YIELD = RANDOM.normal(6000, 900, COUNT).round(1)
NDVI = {day: RANDOM.uniform(0.3, 0.9, COUNT).round(5) for day in DAYS}
NIR = {day: RANDOM.uniform(0.2, 0.5, COUNT).round(5) for day in DAYS}
LONG = pd.concat(PLOTS.assign(Date=d, NDVI=NDVI[d], NIR=NIR[d], Yield=YIELD) for d in DAYS)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    # Versioning and expectations have their own tests, and take most of a second each.
    monkeypatch.setattr("aerotrait.api.add.version_inputs", lambda *_: None)
    monkeypatch.setattr(measurements, "validate", lambda _: [])
    (folder := tmp_path / "farm").mkdir()
    (folder / "params.yaml").write_text("traits: {yield: {}}\n", encoding="utf-8")
    with chdir(folder):
        yield folder


@pytest.fixture
def add(tmp_path):
    def added(tables, **hints):
        for name, table in tables.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            table.to_csv(tmp_path / name, index=False)
        return aerotrait.add([tmp_path / name for name in tables], **hints)

    return added


def loaded(name="farm"):
    home = ProjectFolder()
    return trials.load_trial(home, Planner(home, home.params()).trial(name))


def flown(name="farm"):
    trial, flights = loaded(name), ProjectFolder().params().flights.values()
    own = (flight for flight in flights if flight.trial == name)
    return {str(flight.date): table_flight(trial, flight.table, flight.date) for flight in own}


def wide(heading):
    named = {"NDVI": NDVI, "NIR": NIR}
    columns = {heading(name, day): own[day] for name, own in named.items() for day in DAYS}
    return {"t.csv": PLOTS.assign(Yield=YIELD, **columns)}


def by_layer(day):
    rows = (
        PLOTS[["Plot"]].assign(**{"Layer name": name, "Mean index value": own[day], "Area": 9 + AT})
        for name, own in {"NDVI": NDVI, "NIR": NIR}.items()
    )
    return pd.concat(rows)


BOOK = {"book.csv": PLOTS.assign(Yield=YIELD)}
FORMS = {
    "long": {"t.csv": LONG},
    "shuffled beside a book": BOOK
    | {"t.csv": LONG[["Date", "NIR", "Plot", "NDVI"]].sample(frac=1, random_state=0)},
    "days": {"t.csv": LONG.assign(Date=LONG["Date"].map(DAYS)).rename(columns={"Date": "DAP"})},
    "named mosaics": {"t.csv": LONG.assign(Date="ortho_" + LONG["Date"] + ".tif")},
    "wide": wide(lambda name, day: f"{name}_{day}"),
    "wide from R": wide(lambda name, day: f"X{day.replace('-', '.')}_{name}"),
    "wide from QGIS": wide(lambda name, day: f"{name.lower()}_{day.replace('-', '')}_mean"),
    "wide in days": wide(lambda name, day: f"{name}_{DAYS[day]}DAP"),
    "rows of layers": BOOK | {f"{day}/statistics.csv": by_layer(day) for day in DAYS},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_flights_and_records(add, form):
    assert add(FORMS[form], sown=SOWN).open_points == []
    found = flown()
    assert list(found) == list(DAYS)
    for day, flight in found.items():
        assert sorted(feature_columns(flight.features)) == ["band_nir_mean", "vi_ndvi_mean"]
        assert flight.features["vi_ndvi_mean"].tolist() == NDVI[day].tolist()
        assert flight.features["band_nir_mean"].tolist() == NIR[day].tolist()
    trial = loaded()
    assert trial.measurements("yield")["value"].to_numpy() == pytest.approx(YIELD)
    assert not trial.is_repeated("yield")


def test_one_file_holds_several_trials_and_is_added_once(add, project):
    both = pd.concat([LONG.assign(Trial="north"), LONG.assign(Trial="south", NDVI=-LONG["NDVI"])])
    add({"t.csv": both.assign(Sown=SOWN)})
    written = (project / "params.yaml").read_text()
    add({"t.csv": both.assign(Sown=SOWN)})
    assert (project / "params.yaml").read_text() == written
    assert len(list(project.rglob("*.csv"))) == 1
    assert loaded("south").settings.sown == SOWN
    assert loaded("south").records.unused.empty
    for day, flight in flown("south").items():
        assert flight.features["vi_ndvi_mean"].tolist() == (-NDVI[day]).tolist()


def test_bare_statistics_are_named_by_their_file(add):
    day = min(DAYS)
    zonal = PLOTS[["Plot"]].assign(
        _count=900 + AT % 7, _sum=AT**2, _mean=NDVI[day], _stdev=NIR[day]
    )
    add(BOOK | {f"ndvi_{day}.csv": zonal})
    assert feature_columns(flown()[day].features) == ["vi_ndvi_mean", "vi_ndvi_std"]


@pytest.mark.parametrize(
    ("table", "question"),
    [
        (LONG.rename(columns={"NIR": "Chlorophyll"}), "--kind features or --kind records"),
        (FORMS["days"]["t.csv"], "--sown"),
        (PLOTS.assign(NDVI=NDVI[min(DAYS)], NIR=NIR[min(DAYS)]), "--date"),
        (wide(lambda name, day: f"{name}_{DAYS[day]}")["t.csv"], "not plainly dates or days"),
    ],
)
def test_what_a_table_leaves_open_is_asked(add, table, question):
    assert question in "".join(add(BOOK | {"t.csv": table}).open_points)
    assert not ProjectFolder().params().flights


def test_a_layer_with_zonal_statistics_is_plots_and_flights(tmp_path):
    shapes = shapely.box(500_000 + 3 * AT, 5e6, 500_002 + 3 * AT, 5e6 + 5)
    zonal = gpd.GeoDataFrame(FORMS["wide from QGIS"]["t.csv"], geometry=shapes, crs=32614)
    zonal.to_file(tmp_path / "zonal.gpkg")
    aerotrait.add([tmp_path / "zonal.gpkg"], kind="features", sown=SOWN)
    assert loaded().plots.area.tolist() == [10] * COUNT
    assert flown()[max(DAYS)].features["vi_ndvi_mean"].tolist() == NDVI[max(DAYS)].tolist()


def test_the_user_settles_what_a_table_is(add):
    add({"t.csv": LONG.rename(columns={"NIR": "Volume"})}, kind="features", sown=SOWN)
    assert feature_columns(flown()[min(DAYS)].features) == ["vi_ndvi_mean", "table_volume_mean"]


def test_another_sowing_date_does_not_shift_or_repeat_the_flights(add, project):
    add(FORMS["days"], sown=SOWN)
    with pytest.raises(AerotraitError, match="already, dated"):
        add(FORMS["days"], sown="2024-04-09")
    with editing(project) as params:
        params["trials"]["farm"]["sown"] = "2024-04-09"
    with pytest.raises(AerotraitError, match="42 days after"):
        flown()


def test_traits_their_copies_and_the_design_are_no_features(add):
    day = min(DAYS)
    extra = {"GY": YIELD, "t_ha": (YIELD / 1000).round(), "NDRE": np.log(YIELD), "Rep": 1 + AT % 3}
    extra |= {
        "Year": 2024,
        "V1": AT[::-1],
        "Lodging": AT % 7,
        "Volume": YIELD + 2000 * NIR[day] ** -1,
    }
    add(BOOK | {f"{day}.csv": LONG[LONG["Date"] == day].assign(**extra)})
    flight = flown()[day]
    assert list(flight.names) == ["NDVI", "NIR", "Volume"]
    assert set(flight.left_out) == {"Row", "Range", "Yield", *extra} - {"Volume", "Year"}
    assert "being a copy of the trait yield: t_ha, NDRE." in "".join(flight.lines())


def test_what_never_changes_for_a_plot_was_not_flown(add):
    corrected = np.concatenate([50 + AT % 9, [77], 50 + AT[1:] % 9])
    notes = ["3", "hail", "deer", ""] * (COUNT // 2)
    add({"t.csv": LONG.assign(Height=corrected, Notes=notes)}, sown=SOWN)
    assert list(flown()[min(DAYS)].names) == ["NDVI", "NIR"]


@pytest.mark.parametrize("count", [20, 50, 500])
def test_a_good_feature_is_no_copy_and_a_corrected_copy_is_one(count):
    rng = np.random.default_rng(count)
    trait = pd.Series(rng.normal(size=count))
    good = pd.DataFrame(trait.to_numpy()[:, None] + rng.normal(0, 0.3, (count, 30))).add_prefix("f")
    assert copies(good, trait, []) == copies(good, (trait > 0).astype(float), []) == []
    assert copies(good.clip(upper=-1.5), trait, []) == []
    stale = trait.mask(trait.index < (count - 20) // 20, 99)
    same = pd.DataFrame({"unit": 5 - 3 * stale, "rounded": stale.round(1), "log": np.exp(stale)})
    assert copies(same, trait, []) == list(same)


def test_an_absent_plot_is_not_covered_and_a_repeated_one_is_refused(add, project):
    add(BOOK | {"t.csv": LONG.iloc[1:][["Plot", "Date", "NDVI", "NIR"]]}, sown=SOWN)
    first, second = flown().values()
    assert first.features["valid_multispectral"].tolist() == [0] + [1] * (COUNT - 1)
    assert (first.covered, second.covered) == (COUNT - 1, COUNT)
    with editing(project) as params:
        del params["flights"][f"farm_{min(DAYS)}"]["table"]["where"]
    with pytest.raises(AerotraitError, match=r"are of one plot, 102\. Set `where`"):
        flown()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".gpkg"])
def test_our_own_features_keep_their_names_and_values(add, project, suffix):
    from aerotrait.api.extract import _write

    names = ["band_red_p90", "rgb_red_mean", "height_p95", "dsm_p90_p10", "cover"]
    names += ["texture_nir_asm", "thermal_relative_mean", "valid_height"]
    index = pd.Index(PLOTS["Plot"].astype("str"), name="plot_id")
    table = pd.DataFrame(np.random.default_rng(1).random((COUNT, len(names))), index, names)
    add(BOOK)
    _write(table, gpd.GeoSeries(shapely.box(AT, 0, AT + 1, 1), index), project / f"f{suffix}")
    with editing(project) as params:
        own = {"file": f"f{suffix}", "id": "plot_id"}
        params["flights"] = {"f": {"trial": "farm", "date": min(DAYS), "table": own}}
    pd.testing.assert_frame_equal(flown()[min(DAYS)].features[names], table, rtol=1e-14)


def test_a_shared_file_is_parsed_once(add, monkeypatch):
    add(FORMS["shuffled beside a book"], sown=SOWN)
    parsed, parse = [], remembered.read_cells
    # As if each flight were read by a process of its own.
    monkeypatch.setattr(remembered, "_cells", remembered._cells.__wrapped__)
    monkeypatch.setattr(remembered, "_FROM_BYTES", 0)
    monkeypatch.setattr(remembered, "read_cells", lambda *a: parsed.append(a[0].name) or parse(*a))
    assert flown()[max(DAYS)].features["vi_ndvi_mean"].tolist() == NDVI[max(DAYS)].tolist()
    assert parsed.count("t.csv") == 1


def test_rows_and_columns_place_the_plots_but_are_no_metres(add):
    add(BOOK)
    trial = loaded()
    assert trial.plots.geometry.isna().all()
    assert "easting" not in trial.places
    info = trial.places.reset_index().assign(trial="farm")
    samples = Samples(pd.DataFrame({"x": AT}), pd.Series(YIELD), info)
    folds = split(samples, resolve(Validation(folds=5), samples), 0)
    assert [set(PLOTS["Range"][fold.test]) for fold in folds] == [
        {n, n + 1} for n in (1, 3, 5, 7, 9)
    ]


def test_fields_whose_numbers_start_again_lie_side_by_side(add):
    add({"book.csv": BOOK["book.csv"].assign(Range=1 + AT // 4 % 5, Rep=1 + AT // 20)})
    centres = outlines(loaded().plots).centroid
    assert centres.x.to_numpy() == pytest.approx(PLOTS["Range"] + AT // 20)
    assert centres.y.to_numpy() == pytest.approx(PLOTS["Row"])


@pytest.mark.parametrize(
    ("section", "entry", "cause"),
    [
        (
            "flights",
            {"trial": "farm", "date": min(DAYS), "rgb": "a.tif"},
            "imagery needs the plots'",
        ),
        ("experiments", {"trait": "yield", "validation": {"buffer_m": 3}}, "buffer_m needs the"),
        ("maps", {"raster": {}}, "raster needs pixels"),
    ],
)
def test_what_needs_shapes_or_pixels_says_so(add, project, section, entry, cause):
    add(FORMS["long"], sown=SOWN)
    with editing(project) as params:
        params.setdefault(section, {})["new"] = entry
    with pytest.raises(AerotraitError, match=cause):
        ProjectFolder().params()
