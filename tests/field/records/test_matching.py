import datetime as dt

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.field.records.matching import is_repeated, match_to_flights, once_per_plot


def day(number):
    return None if number is None else dt.date(2024, 6, 1) + dt.timedelta(days=number)


def table(rows):
    """Records from (plot, day, value)."""
    return pd.DataFrame(
        {
            "plot_id": pd.Series([str(row[0]) for row in rows], dtype="str"),
            "date": pd.Series([day(row[1]) for row in rows], dtype="datetime64[s]"),
            "trait": "spad",
            "value": pd.Series([row[2] for row in rows], dtype="float64"),
            "readings": 1,
            "source": "book.csv",
        }
    )


def visit(plots, number):
    return [(plot, number, number or 0) for plot in plots]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], False),
        (visit(range(20), None), False),
        ([(plot, plot % 3, 1) for plot in range(30)], False),
        (visit(range(20), 0) + visit(range(20, 40), 4), False),
        (visit(range(40), 0) + visit(range(3), 30), False),
        (visit(range(20), 0) + visit(range(20), 2), True),
        (visit(range(20), 0) + visit(range(20, 40), 7), True),
        ([(plot, 3 * plot, 1) for plot in range(20)], True),
        (visit(range(200), 0) + visit(range(10), 10) + visit(range(10), 20), True),
    ],
)
def test_is_repeated(rows, expected):
    assert is_repeated(table(rows)) is expected


def test_repeated_records_go_to_every_flight_of_the_nearest_date():
    records = table([(1, 1, 10), (1, 3, 11), (1, 19, 20), (1, 40, 30), (1, None, 0)])
    flights = {"low": day(0), "high": day(0), "late": day(20)}
    matched, unused = match_to_flights(records, flights, 3, classes=False)
    assert dict(zip(matched["flight"], matched["value"], strict=True)) == {
        "low": 10,
        "high": 10,
        "late": 20,
    }
    assert dict(zip(unused["value"], unused["reason"], strict=True)) == {
        "11": "another visit to the plot is nearer to the flight",
        "30": "no flight within 3 days",
        "0": "it has no date, and the trait is measured repeatedly",
    }


def test_a_harvest_goes_to_every_flight_of_its_season():
    records, flights = table([(1, 90, 5), (2, 91, 6)]), {"a": day(0), "b": day(20)}
    assert len(match_to_flights(records, flights, 3, classes=False)[0]) == 4
    assert match_to_flights(records, flights, 3, classes=False, repeated=True)[0].empty
    matched, unused = match_to_flights(records, {"a": day(-365)}, 3, classes=False)
    assert matched.empty
    assert set(unused["reason"]) == {"it is not of the flights' season"}


def test_one_value_per_plot_never_mixes_visits():
    matched, unused = once_per_plot(table(visit(range(4), 0) + visit(range(3), 30)), classes=False)
    assert matched.to_numpy().tolist() == [[plot, 30, 1] for plot in "012"]
    assert len(unused) == 4


def test_a_plot_measured_again_keeps_the_later_value():
    matched, unused = once_per_plot(table(visit(range(20), 0) + visit([7], 9)), classes=True)
    assert len(matched) == 20
    assert matched.set_index("plot_id")["value"]["7"] == 9
    assert unused["plot_id"].tolist() == ["7"]


@given(
    st.sets(st.tuples(st.integers(0, 5), st.none() | st.integers(0, 60)), max_size=20),
    st.sets(st.integers(0, 60), min_size=1, max_size=4),
    st.booleans(),
)
def test_every_record_is_either_used_or_listed(visits, flown, classes):
    records = table(
        [(plot, number, at) for at, (plot, number) in enumerate(sorted(visits, key=str))]
    )
    flights = {str(number): day(number) for number in flown}
    for matched, unused in (
        match_to_flights(records, flights, 4, classes),
        once_per_plot(records, classes),
    ):
        assert sorted([*set(matched["value"]), *map(float, unused["value"])]) == list(
            records["value"]
        )
