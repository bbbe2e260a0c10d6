import datetime as dt

import pytest

from aerotrait.core.errors import AerotraitError
from aerotrait.features.season.columns import fit_axis
from aerotrait.features.season.position import season_positions
from aerotrait.settings.schema.season import Season, Weather

SOWN = dt.date(2025, 5, 1)
TABLE = """date,tmin,tmax,gdd,total
2025-05-01,10,20,15,100
2025-05-02,10,20,15,115
2025-05-03,2,8,5,120
2025-05-04,20,40,30,150
"""


@pytest.fixture
def positions(tmp_path):
    def of(days, table=TABLE, season=None, **weather):
        (tmp_path / "weather.csv").write_text(table, encoding="utf-8")
        dates = [SOWN + dt.timedelta(day) for day in days]
        settings = Season(unit="degree_days", **season or {})
        return season_positions(
            dates, SOWN, settings, Weather(file=tmp_path / "weather.csv", **weather)
        )

    return of


@pytest.mark.parametrize(
    "columns", [{}, {"degree_days": "gdd"}, {"degree_days": "total", "cumulative": True}]
)
def test_degree_days_by_hand(positions, columns):
    assert positions([3, -2, 1, 2], **columns) == [50, 0, 15, 20]


def test_a_table_as_a_european_station_exports_it(positions):
    table = "Station 12\nDate;Tmin (°C);Tmax (°C)\n30.04.2025;1;2\n02.05.2025;9,5;20,5\n"
    assert positions([1], table) == [15]


def test_base_and_cap(positions):
    assert positions([1, 2, 3], season={"base_c": 10, "cap_c": 30}) == [5, 5, 20]


def test_the_table_need_not_reach_flights_after_the_cutoff(positions):
    found = positions([1, 2, 9], season={"cutoff": 25})
    assert fit_axis({"t": found}, Season(unit="degree_days", cutoff=25)).axis == [15, 20]


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        (TABLE.replace("2025-05-03,2,8,5,120\n", ""), {}, "no value for 2025-05-03"),
        (TABLE.replace(",2,8,", ",,8,"), {}, "no value for 2025-05-03"),
        (TABLE.replace("05-03", "05-02"), {}, "several rows for 2025-05-02"),
        (TABLE.replace(",20,40,", ",68,104,"), {}, "in °C"),
        (TABLE, {"degree_days": "total"}, "cumulative"),
        (TABLE, {"degree_days": "gdd", "cumulative": True}, "not a running total"),
        (TABLE, {"tmin": "tmn"}, 'Did you mean "tmin"'),
    ],
)
def test_a_faulty_table_is_refused(positions, table, columns, message):
    with pytest.raises(AerotraitError, match=message):
        positions([3], table, **columns)


def test_a_gap_in_running_totals_does_not_hide_a_flight_before_the_cutoff(positions):
    table, columns = TABLE.replace(",120", ","), {"degree_days": "total", "cumulative": True}
    with pytest.raises(AerotraitError, match="no value for 2025-05-03"):
        positions([2, 3], table, {"cutoff": 30}, **columns)


def test_sowing_date_and_weather_are_asked_for():
    with pytest.raises(AerotraitError, match="sown"):
        season_positions([SOWN], None, Season())
    with pytest.raises(AerotraitError, match="weather"):
        season_positions([SOWN], SOWN, Season(unit="degree_days"))
