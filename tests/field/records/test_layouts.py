"""Headers of several rows, and headings or cells that hold a date."""

import datetime as dt
import json
from pathlib import Path

import openpyxl
import pytest

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.field.records.recognise import recognise_table

FIRST, SECOND = "2024-06-03", "2024-06-14"
VISITS = [("1", FIRST, "40"), ("1", SECOND, "60"), ("2", FIRST, "42"), ("2", SECOND, "62")]
MEANS = [("1", "", "50"), ("2", "", "52")]
ROWS = "1,40,60\n2,42,62\n"
BESIDE = "1,40,3,60,4\n2,42,3,62,4\n"


@pytest.fixture
def merged(save):
    def write(rows, *ranges):
        workbook = openpyxl.load_workbook(save({"a": rows}))
        for cells in ranges:
            workbook["a"].merge_cells(cells)
        workbook.save("merged.xlsx")
        return Path("merged.xlsx").read_bytes()

    return write


@pytest.mark.parametrize(
    "content",
    [
        f"plot,height,\n,{FIRST},{SECOND}\n{ROWS}",
        f"plot,height,height\n,{FIRST},{SECOND}\n{ROWS}",
        f",Height (cm),\nplot,3/6/2024,14/6/2024\n{ROWS}",
        f"Trial 7\nplot,height,\nplot,3 June 2024,14 June 2024\n,cm,cm\n{ROWS}",
        f"plot,{FIRST},,{SECOND},\n,height,lai,height,lai\n{BESIDE}",
        f"Date,{FIRST},,{SECOND},\nplot,height,lai,height,lai\n{BESIDE}",
        f"plot,height,,,\n,{FIRST},,{SECOND},\n,1,2,1,2\n1,39,41,59,61\n2,42,,62,62\n",
        f"plot,Height (cm) {FIRST},Height {SECOND} [cm]\n{ROWS}",
        f"plot,height_cm_2024_06_03,20240614_height_cm\n{ROWS}",
        f'plot,"height (cm, 3 June 2024)",height (14 June 2024)\n{ROWS}',
        f"plot,height 03/06/2024 cm,height 14/06/2024 cm\n{ROWS}",
        f"plot,height {FIRST},height SD {FIRST},height {SECOND},height SD {SECOND}\n{BESIDE}",
        f"plot,height {FIRST} plant 1,height {FIRST} plant 2,height {SECOND}\n"
        "1,39,41,60\n2,42,,62\n",
        f'plot,height\n1,"40,{FIRST} 09:00:00-0500|60,{SECOND} 23:30:00-0500"\n'
        f'2,"41,{FIRST}|43,{FIRST}|NA,2024-06-08|62,{SECOND}T08:00:00Z"\n3,\n',
        f"plot;height\n1;40,0,{FIRST} 09:00\n1;60,{SECOND}\n2;62,{SECOND} | 42,{FIRST}\n",
    ],
)
def test_every_visit_is_read(understood, content):
    assert sorted(understood(content)) == VISITS


@pytest.mark.parametrize(
    "labels", [("Rep 1", "Rep 2"), ("plant_1", "plant_2"), (1, 2), ("Leaf A", "Leaf B")]
)
@pytest.mark.parametrize("ranges", [(), ("B1:C1",), ("A1:A2", "B1:C1")])
def test_readings_under_one_heading_are_averaged(understood, merged, labels, ranges):
    rows = [["plot", "height"], [None, *labels], [1, 40, 60], [2, 42, 62]]
    assert understood(merged(rows, *ranges), name="book.xlsx") == MEANS


def test_a_merge_ends_where_the_workbook_says(understood, merged):
    days = [dt.date(2024, 6, 3), dt.date(2024, 6, 14)]
    rows = [[None, "height"], ["plot", *days, "yield"], [1, 40, 60, 7], [2, 42, 62, 8]]
    book = merged(rows, "B1:C1")
    assert sorted(understood(book, name="book.xlsx")) == VISITS
    assert understood(book, ["yield"], "book.xlsx") == [("1", "", "7"), ("2", "", "8")]


def test_a_mean_beside_its_readings_is_not_another_reading(records_of):
    found = records_of("plot,height,,\n,Rep 1,Rep 2,Mean\n101,40,60,50\n102,1,2,1.5\n").table
    assert found[["value", "readings"]].to_numpy().tolist() == [[50, 2], [1.5, 2]]


@pytest.mark.parametrize(
    "labels", [("North", "South"), (30, 60), (2023, 2024), ("R1", "R2"), ("3 June", "14 June")]
)
def test_other_columns_under_one_heading_have_to_be_chosen(understood, labels):
    book = "plot,height,\n,{},{}\n".format(*labels) + ROWS
    with pytest.raises(AerotraitError, match=f"2 columns.*height {labels[0]}, height {labels[1]}"):
        understood(book)
    assert understood(book, columns={"height": f"height {labels[1]}"})[0] == ("1", "", "60")


def test_a_row_without_an_id_is_not_part_of_the_header(understood):
    with pytest.raises(AerotraitError, match="row 3: a row without a plot ID"):
        understood(f"plot,height,\n,Rep 1,Rep 2\n,1,2\n{ROWS}")


def test_a_heading_merged_over_unnamed_columns_is_refused(understood, merged):
    with pytest.raises(AerotraitError, match="2 columns"):
        understood(merged([["plot", "height"], [1, 40, 60]], "B1:C1"), name="book.xlsx")


@pytest.mark.parametrize(
    "header",
    [
        "Sown,2024-04-20,\nplot,height,lai",
        ",height,\nplot,height,lai",
        "plot,Canopy,\n,height,lai",
    ],
)
def test_notes_and_groups_above_a_trait_change_nothing(understood, header):
    assert understood(f"{header}\n{ROWS}") == [("1", "", "40"), ("2", "", "42")]


def test_units_of_dated_columns_have_to_agree(understood):
    with pytest.raises(AerotraitError, match=r"in in, and .* in cm"):
        understood(f"plot,height (cm) {FIRST},height_in_{SECOND}\n{ROWS}")


def test_date_order_and_columns_apply_to_dated_headings(understood):
    book = f"plot,HT 3/6/2024,HT 4/6/2024\n{ROWS}"
    found = understood(book, date_order="dmy", columns={"height": "HT"})
    assert sorted(found)[1] == ("1", "2024-06-04", "60")


@pytest.mark.parametrize(
    "place",
    [
        lambda at: json.dumps({"geometry": {"type": "Point", "coordinates": [8, at]}}, indent=1),
        lambda at: f"POINT (8.1 47.{at})",
    ],
)
def test_a_position_is_not_a_site(records_of, place):
    rows = [[101 + at // 2, "height", 10 * at, place(at)] for at in range(4)]
    found = records_of({"a": [["plot", "trait", "value", "location"], *rows]})
    assert found.table["value"].tolist() == [5, 25]


@pytest.mark.parametrize(
    ("sown", "cells", "days"),
    [
        ("2024-05-01", ["2024-06-30", "2024-07-02"], [60, 62]),
        ("2024-05-01", ["30/06/2024", "02/07/2024"], [60, 62]),
        ("2024-05-01", [dt.date(2024, 6, 30), "2 July 2024"], [60, 62]),
        ("2024-05-01", [20240630, 20240702], [60, 62]),
        ("2024-05-01", [45473, 45475], [60, 62]),
        ("2023-12-01", ["31-Dec", "March 1"], [30, 91]),
        ("2024-05-01", [60, 62], [60, 62]),
    ],
)
def test_dates_become_days_after_sowing(save, sown, cells, days):
    file = save({"a": [["plot", "heading"], *enumerate(cells, 1), [3, "NA"], [4, "never"]]})
    found = aerotrait.records(file, "plot", ["heading"], sown=sown, missing="never")
    assert found["value"].tolist() == days


def test_an_event_is_one_record_whenever_it_was_noted(records_of):
    book = (
        "plot,trait,value,timestamp\n101,heading,2024-06-30,2024-07-01 09:00\n"
        "102,heading,2024-07-30,2024-08-01 09:00\n101,height,80,2024-07-01 09:00\n"
    )
    table = records_of(book, {"heading": {}, "height": {}}, {"sown": "2024-05-01"}).table
    assert table["value"].tolist() == [60, 90, 80]
    assert table["date"].isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("last", "sown", "message"),
    [
        ("2024-07-02", None, "holds dates.*`sown`"),
        ("2023-07-02", dt.date(2024, 5, 1), "row 4: .*not within 400 days after sowing"),
        ("2025-07-02", dt.date(2024, 5, 1), "row 4: .*not within 400 days after sowing"),
        ("183", dt.date(2024, 5, 1), "row 4: .*not a date"),
    ],
)
def test_an_events_date_has_to_fit_the_sowing(understood, last, sown, message):
    with pytest.raises(AerotraitError, match=message):
        understood(f"plot,height\n1,2024-06-30\n2,2024-07-01\n3,{last}\n", sown=sown)


def test_numbers_come_back_as_numbers_beside_words(save):
    file = save("plot,height,habit\n1,95,erect\n2,110,flat\n")
    assert aerotrait.records(file, "plot", ["height"])["value"].dtype == "float64"
    both = aerotrait.records(file, "plot", ["height", "habit"])
    assert both["value"].tolist() == [95, 110, "erect", "flat"]


def test_numbered_columns_that_grow_are_visits(understood):
    def book(steps):
        rows = (f"{plot},{50 - step},50,{50 + step}\n" for plot, step in enumerate(steps))
        return "plot,height,,\n,1,2,3\n" + "".join(rows)

    assert {value for *_, value in understood(book([-2, 3] * 6))} == {"50"}
    with pytest.raises(AerotraitError, match="may be different sites, visits"):
        understood(book([20, 30] * 6))


def test_a_timestamp_may_be_followed_by_its_observer(understood):
    cells = f'1,"40,{FIRST} 09:00,ana|60,{SECOND},li wei"\n2,"42,{FIRST},ana|62,{SECOND}"\n'
    assert sorted(understood("plot,height\n" + cells)) == VISITS


def test_traits_are_suggested_by_the_names_that_read_them(save):
    top = f"plot,entry name,sown,date,Height,,Heading,Flowering,SPAD\n,,,,{FIRST},{SECOND},,,\n"
    rows = (
        f'10{n},Line {n},2024-04-20,2024-07-0{n},4{n},6{n},2024-06-1{n},{n} July,"4{n},{FIRST}"\n'
        for n in (1, 2, 3)
    )
    found = recognise_table(Path(save(top + "".join(rows))))
    assert found.traits == ["Height", "Heading", "Flowering", "SPAD"]
