"""Field books against a plot layer: joining, validation and users' suites."""

import json
from importlib.resources import files
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest

from aerotrait.core.errors import AerotraitError
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.matching import is_repeated
from aerotrait.field.records.measurements import read_records
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import Trial

DEFAULT_SUITES = Path(str(files("aerotrait.examples") / "template" / "expectations"))
LODGING = {"lodging": {"classes": {"upright": [0, 1, "none"], "lodged": [2, 3]}}}
BOOK = "plot,HT,name,height\n101,30,Glenn,80\n102,45,Faller,\n103,NA,,70\n"


def values(records):
    return dict(zip(records.table["plot_id"], records.table["value"], strict=True))


def between(column, **limits):
    return {"type": "expect_column_values_to_be_between", "kwargs": {"column": column, **limits}}


@pytest.fixture
def suite(save):
    def write(*rules, text=None, **more):
        Path("suites").mkdir(exist_ok=True)
        save(
            text or json.dumps({"name": "mine", "expectations": rules, **more}), "suites/mine.json"
        )
        return Path("suites")

    return write


def test_readings_are_averaged_counted_and_traced(records_of):
    found = records_of("plot,height\n0101,80\n102,\n 101.0 ,83\n103,7\n", suites=DEFAULT_SUITES)
    assert found.table.drop(columns="date").to_numpy().tolist() == [
        ["101", "height", 81.5, 2, "book.csv, rows 2, 4"],
        ["103", "height", 7.0, 1, "book.csv, row 5"],
    ]
    assert found.table["date"].isna().all()
    assert found.unused.empty
    assert all(check["success"] for check in json.loads(json.dumps(found.checks)))
    assert {Path(check["suite"]).name for check in found.checks} == {"traits", "field_books.json"}


def test_classes_take_the_mode_and_a_tie_goes_to_the_higher(records_of):
    book = "plot,lodging\n101,0\n101,1.0\n101,3\n102,1\n102,Lodged\n103,None\n"
    assert values(records_of(book, LODGING)) == {"101": 0, "102": 1, "103": 0}


def test_every_failure_is_in_one_error(records_of):
    rows = [["Trial 7"], ["plot", "spad", "lodging"], [101, 431, 1], [102, "x", 7], [999, 50, 0]]
    with pytest.raises(AerotraitError) as caught:
        records_of({"SPAD": rows}, {"spad": {"range": [0, 100]}, **LODGING})
    for line in (
        'book.xlsx, sheet "SPAD", row 3: plot 101 has spad = 431, outside 0-100.\n'
        "Correct the cell, or widen traits.spad.range in params.yaml.",
        "row 4: plot 102 has spad = x, which is not a number",
        "row 4: plot 102 has lodging = 7, which is in none of its classes",
        "row 5: plot 999 has spad = 50, but is not in the plot layer",
    ):
        assert line in str(caught.value)


def test_extreme_but_possible_values_are_kept(records_of):
    found = records_of("plot,height\n101,-9\n102,3\n103,999\n", {"height": {"range": [-9, 999]}})
    assert values(found) == {"101": -9, "102": 3, "103": 999}


def test_every_record_left_out_has_its_reason(records_of):
    book = (
        "site,plot,date,height\nA,101,2024-06-03,80\nB,101,2024-06-03,60\nA,102,2024-06-03,-9\n"
        "A,103,2024-06-03,5\nA,999,2024-06-03,6\nA,101,2023-06-03,7\nA,Mean,,50\n"
    )
    trial = {"tags": {"site": "A"}, "sown": "2024-05-01", "exclude": {"where": {"name": "fill"}}}
    found = records_of(book, trial=trial, missing=-9, skip_unknown_ids=True)
    assert values(found) == {"101": 80}
    assert found.unused[["source", "value", "reason"]].to_numpy().tolist() == [
        ["book.csv, row 3", "60", "the trial's site is A"],
        ["book.csv, row 4", "-9", "the value is a code for missing"],
        ["book.csv, row 5", "5", "the plot is excluded"],
        ["book.csv, row 6", "6", "the plot layer has no such plot"],
        ["book.csv, row 7", "7", "it is dated before sowing"],
        ["book.csv, row 8", "50", "the row is a summary, not a plot"],
    ]


def test_records_of_skipped_fillers_are_unused(records_of):
    plots = {"file": "plots.geojson", "id": "plot", "skip": {"ids": "FILL"}}
    found = records_of(
        "plot,height\n1,5\nfill,6\n", trial={"plots": plots}, ids=["1", "FILL", "FILL"]
    )
    assert found.unused["reason"].tolist() == ["the plot is excluded"]


def test_ids_that_differ_only_in_spelling_stay_apart(records_of):
    ids = ["1", "01", "R02-C3"]
    found = records_of("plot,height\n01,5\n1,6\nr2 c03,7\n", ids=ids)
    assert values(found) == {"01": 5, "1": 6, "R02-C3": 7}
    for book in ("plot,height\n001,5\n", "plot,height\n1,5\n1,6\nR02-C3,7\n"):
        with pytest.raises(AerotraitError, match="could be any of the plots 1, 01"):
            records_of(book, ids=ids)


@pytest.mark.parametrize(
    ("content", "keywords", "message"),
    [
        ("site,plot,height\nA,101,80\nB,102,60\n", {}, "several trials: site is A, B"),
        ("site,plot,height\nA,101,80\n", {"where": {"site": "C"}}, "not there: C"),
        (
            {"A": [["plot", "height"], [101, 2]], "B": [["plot", "height"], [101, 3]]},
            {"sheet": ["A", "B"]},
            "height twice",
        ),
        ({"A": [["plot", "height"], [101, 2]]}, {"sheet": "AA"}, 'no sheet "AA"'),
        (
            "plot,height (in)\n101,30\n",
            {"traits": {"height": {"unit": "cm"}}},
            "in in, and traits.height.unit",
        ),
        ("plot,height\n101,30\n", {"columns": {"height": "HT"}}, 'no "HT"'),
        ("plot,height\n101,30\n", {"columns": {"hieght": "height"}}, 'Did you mean "height"'),
        (
            "plot,date,height\n101,2025-07-01,30\n",
            {"trial": {"sown": "2024-05-01"}},
            "another season",
        ),
        (
            "plot,name,height\n101,a,\n101,b,3\n",
            {"tags": {"variety": "name"}},
            "row 3: plot 101 has variety = b",
        ),
        ("plot,height\n", {"suites": DEFAULT_SUITES}, "at least one row"),
        (
            "year,plot,height\n2023,101,80\n",
            {"trial": {"tags": {"year": 2024}}},
            "year 2023, and the trial's tag is 2024",
        ),
        ("variety,plot,height\na,998,80\nb,999,60\n", {}, "plot 998 .* not in the plot layer"),
        (
            "plot,date,height\n101,1924-06-03,3\n",
            {"suites": DEFAULT_SUITES},
            "row 2: plot 101 has date = 1924",
        ),
        ("plot,height\n", {"file": "absent.csv"}, "absent.csv does not exist"),
    ],
)
def test_mistakes_are_named(records_of, content, keywords, message):
    with pytest.raises(AerotraitError, match=message):
        records_of(content, **keywords)


def test_two_files_are_averaged_only_on_a_known_day(records_of, save):
    books = [{"file": save(f"plot,height\n101,{h}\n", f"{h}.csv"), "id": "plot"} for h in (40, 60)]
    with pytest.raises(AerotraitError, match="height twice"):
        records_of(None, trial={"records": books})
    found = records_of(None, trial={"records": [{**book, "date": "2024-06-03"} for book in books]})
    assert values(found) == {"101": 50}
    assert found.table["source"][0] == "40.csv, row 2; 60.csv, row 2"


def test_days_after_sowing_become_dates(records_of):
    found = records_of(
        "plot,DAP,height\n101,33,5\n", trial={"sown": "2024-05-01"}, days_after_sowing="DAP"
    )
    assert found.table["date"].tolist() == [pd.Timestamp("2024-06-03")]


def test_tags_and_absent_traits(records_of):
    found = records_of(BOOK, {"height": {}, "yield": {}}, tags={"variety": "Name"})
    assert set(found.table["trait"]) == {"height"}
    assert found.tags.to_dict("list") == {"plot_id": ["101", "102"], "variety": ["Glenn", "Faller"]}


def test_a_trial_without_records_has_empty_tables_of_the_same_types(records_of):
    empty, full = records_of(None), records_of(BOOK)
    assert empty.table.empty
    assert empty.table.dtypes.equals(full.table.dtypes)
    assert list(empty.tags) == ["plot_id"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (between("HT", max_value=40), r"book.csv, row 3: plot 102 has HT = 45, which fails"),
        (between("ht", max_value=40), "plot 102 has ht = 45"),
        (between("height", min_value=75), "row 4: plot 103 has height = 70"),
        (
            {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "HT"}},
            "row 4: plot 103",
        ),
        (
            {
                "type": "expect_column_values_to_be_in_set",
                "kwargs": {"column": "name", "value_set": ["Glenn"]},
            },
            "name = Faller",
        ),
        (
            {
                "type": "expect_column_values_to_match_regex",
                "kwargs": {"column": "plot", "regex": "^10[12]$"},
            },
            "row 4",
        ),
        (
            {
                "type": "expect_column_mean_to_be_between",
                "kwargs": {"column": "HT", "max_value": 5},
            },
            "found 37.5",
        ),
        (
            {
                "type": "expect_column_pair_values_a_to_be_greater_than_b",
                "kwargs": {
                    "column_A": "HT",
                    "column_B": "height",
                    "ignore_row_if": "either_value_is_missing",
                },
            },
            "HT = 30, height = 80",
        ),
        (
            {"type": "expect_column_to_exist", "kwargs": {"column": "rep"}},
            "expect_column_to_exist on rep",
        ),
        (
            between("HT", max_value=20, row_condition='name=="Faller"', condition_parser="pandas"),
            r"^book.csv, row 3",
        ),
        (between("HTT", max_value=40), 'mine.json has an expectation on "HTT".*"HT"'),
        (between("name", max_value=40), "cannot be run|name = Glenn"),
        (between("HT", maximum=40), "mine.json, expectation 1 is not valid"),
        ({"type": "expect_column_values_to_be_betwen", "kwargs": {}}, "Did you mean"),
        ({"column": "HT"}, "expectation 1 has to be"),
    ],
)
def test_a_users_own_rule(records_of, suite, rule, message):
    with pytest.raises(AerotraitError, match=message):
        records_of(BOOK, suites=suite(rule))


@pytest.mark.parametrize("text", ['{"expectations": [}', "[]", '{"name": "x"}'])
def test_a_malformed_suite_is_named(records_of, suite, text):
    with pytest.raises(AerotraitError, match=r"mine\.json is not"):
        records_of(BOOK, suites=suite(text=text))


def test_text_does_not_slip_through_a_rule_on_numbers(records_of, suite):
    with pytest.raises(AerotraitError, match="row 3: plot 102 has HT = 4o"):
        records_of(BOOK.replace("45", "4o"), suites=suite(between("HT", max_value=50)))


def test_a_rule_on_a_trait_sees_its_readings_in_a_long_table(records_of, suite):
    book = "plot,trait,value\n101,lai,500\n101,height,80\n102,height,-9\n103,height,99\n"
    with pytest.raises(
        AerotraitError, match=r"^book.csv, row 5: plot 103 has height = 99[^\n]*\nCorrect"
    ):
        records_of(book, suites=suite(between("height", min_value=0, max_value=90)), missing=-9)


def test_rules_that_do_not_stop_the_run(records_of, suite, caplog):
    rules = [
        between("HT", max_value=40, mostly=0.5),
        between("yield", max_value=1),
        between("height", min_value=75),
        {**between("HT", max_value=40), "severity": "warning"},
    ]
    found = records_of(BOOK, {"height": {"missing": 70}, "yield": {}}, suites=suite(*rules))
    assert [check["success"] for check in found.checks[-3:]] == [True, True, False]
    assert "plot 102 has HT = 45" in caplog.text
    elsewhere = suite(between("SPAD", max_value=1), meta={"files": "spad*.csv"})
    assert len(records_of(BOOK, suites=elsewhere).table) == 2


def test_a_suite_saved_by_great_expectations_is_read(records_of, suite):
    import great_expectations as gx

    rule = gx.expectations.ExpectColumnValuesToBeBetween(column="HT", max_value=40)
    saved = gx.ExpectationSuite(name="mine", expectations=[rule]).to_json_dict()
    with pytest.raises(AerotraitError, match="plot 102 has HT = 45"):
        records_of(BOOK, suites=suite(text=json.dumps(saved)))


def test_moving_quadrats_come_with_their_records(save):
    rows = "1,2024-05-01,-97.1,46.9,2\n1,2024-05-01,-97.1,46.9,4\n1,2024-05-04,-97.2,46.9,5\n"
    table = {"file": save("quadrat,date,lon,lat,lai\n" + rows), "id": ["quadrat", "date"]}
    trial = Trial(plots={**table, "size_m": 0.5}, records=table)
    found = read_records(trial, {"lai": Trait()}, read_plots(trial.plots), None)
    assert values(found) == {"1_2024-05-01": 3, "1_2024-05-04": 5}
    assert is_repeated(found.table)


@pytest.mark.parametrize("name", ["EX_DATA.csv", "Shapefile/Shapefile.shp"])
def test_wheat_records_agree_with_pandas(wheat, name):
    plots = {"file": wheat / "Shapefile/Shapefile.shp", "id": "PLOT"}
    trial = Trial(plots=plots, records={"file": wheat / name, "id": "PLOT"})
    found = read_records(trial, {"YLD": Trait()}, read_plots(trial.plots), DEFAULT_SUITES)
    expected = pd.read_csv(wheat / "EX_DATA.csv", dtype={"PLOT": str}).set_index("PLOT")["YLD"]
    assert values(found) == pytest.approx(expected.dropna().to_dict())


def test_swiss_points_are_plots_and_records(real_data):
    path = real_data / "swiss-lai/in-situ_glai.gpkg"
    table = {"file": path, "id": ["parcel", "point_id", "date"]}
    trial = Trial(plots={**table, "size_m": 10}, records=table)
    plots = read_plots(trial.plots)
    found = read_records(trial, {"lai": Trait()}, plots, DEFAULT_SUITES)
    points = gpd.read_file(path).dropna(subset="lai")
    assert found.table["readings"].sum() == len(points)
    assert (found.table["value"] * found.table["readings"]).sum() == pytest.approx(
        points["lai"].sum()
    )
    assert plots.to_crs(2056).area.to_numpy() == pytest.approx(100, rel=0.002)


@pytest.mark.parametrize(
    ("year", "trial", "flown"),
    [
        ("2023", {"sown": "2024-04-01"}, ()),
        ("2025", {"sown": "2024-04-01"}, ()),
        ("23", {}, [2024]),
        ("2022/23", {"sown": "2023-10-01"}, [2024]),
        ("2023-24", {"sown": "2024-10-01"}, ()),
        ("2023", {"perennial": True}, [2024, 2025]),
    ],
)
def test_another_years_book_is_refused_unless_chosen(records_of, year, trial, flown):
    book = f"Year,plot,height\n{year},101,80\n"
    with pytest.raises(AerotraitError, match=f"row 2 has Year = {year}, .*`where: {{Year: {year}"):
        records_of(book, trial=trial, flown=flown)
    assert values(records_of(book, trial=trial, flown=flown, where={"Year": year})) == {"101": 80}


@pytest.mark.parametrize(
    ("year", "trial", "flown"),
    [
        ("2023", {"sown": "2023-10-01"}, [2024]),
        ("2024", {"sown": "2023-10-01"}, ()),
        ("2023-24", {}, [2024]),
        ("2", {}, [2024]),
        ("2024", {"sown": "2015-04-01", "perennial": True}, ()),
    ],
)
def test_the_year_of_sowing_or_flying_is_the_trials(records_of, year, trial, flown):
    found = records_of(f"Year,plot,height\n{year},101,80\n", trial=trial, flown=flown)
    assert values(found) == {"101": 80}


def test_rows_of_a_long_table_that_no_trait_reads_are_listed(records_of):
    book = (
        "site,plot,trait,value\nA,101,Höhe,80\nA,102,HÃ¶he,70\nA,103,Höhe (cm),60\nA,103,,61\n"
        "A,101,photo,a.jpg\nA,102,photo,NA\nB,101,photo,b.jpg\n"
    )
    found = records_of(book, {"height": {"column": "Höhe"}}, where={"site": "A"}, encoding="utf-8")
    assert values(found) == {"101": 80}
    assert found.unused.drop(columns=["date", "trait"]).to_numpy().tolist() == [
        ["book.csv, row 3", "102", "70", 'its trait is written "HÃ¶he", not "Höhe"'],
        ["book.csv, row 4", "103", "60", 'its trait is written "Höhe (cm)", not "Höhe"'],
        ["book.csv, row 5", "103", "61", "it names no trait"],
        ["book.csv, row 6", "101", "a.jpg", "it is of another trait"],
    ]


def test_a_mistyped_trait_is_read_once_it_is_listed(records_of):
    book = "plot,trait,value\n101,height,80\n102,hieght,70\n"
    assert records_of(book).unused["trait"].tolist() == ["hieght"]
    found = records_of(book, columns={"height": ["height", "hieght"]})
    assert values(found) == {"101": 80, "102": 70}
    assert found.unused.empty
