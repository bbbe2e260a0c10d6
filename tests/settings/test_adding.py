import datetime as dt
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.core.dated_names import dates_in
from aerotrait.settings.editing import ParamsEditor

dates = st.dates(dt.date(2005, 1, 1), dt.date(2040, 12, 31))


@given(
    dates, st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%Y_%m_%d", "%d%b%Y", "%B %d, %Y", "%Y%m%d1130"])
)
def test_a_date_that_can_mean_one_day_only_is_read(date, spelling):
    name = f"field3_{date.strftime(spelling)}_30m"
    assert dates_in([name]) == {name: date}


@given(dates, st.sampled_from(["%d.%m.%Y", "%m-%d-%Y", "%d%m%Y", "%Y_site_%m-%d"]))
def test_day_and_month_are_read_rightly_or_not_at_all(date, spelling):
    name = date.strftime(spelling)
    ambiguous = date.day <= 12 and date.day != date.month
    assert dates_in([name]) == {name: None if ambiguous else date}


def test_names_alike_settle_the_order_for_each_other():
    names = ["EX_4_DAP_25_2021_YT_06-01_5band", "EX_10_DAP_52_2021_YT_06-28_5band"]
    assert list(dates_in(names).values()) == [dt.date(2021, 6, 1), dt.date(2021, 6, 28)]


@pytest.mark.parametrize(
    "name",
    [
        "odm_orthophoto",
        "plot_2025",
        "20251340",
        "mayfield_3_2025",
        "2024_06_30m",
        "2024_May_30m",
        "2024_plots_01-20",
    ],
)
def test_other_numbers_are_no_date(name):
    assert dates_in([name]) == {}


def test_a_name_with_two_dates_has_none():
    assert list(dates_in(["sown2024-04-15_flown2024-06-03"]).values()) == [None]


BEFORE = """\
# My trial
seed: 1  # lucky

flights:
  # the first
  may:
    date: '2025-05-01'
    rgb: {file: a.tif}  # blurred

# What we measure
traits:
  height: {unit: cm}
"""
AFTER = """\
# My trial
seed: 1  # lucky

flights:
  # the first
  may:
    date: '2025-05-01'
    rgb: {file: a.tif}  # blurred
    dsm: {file: d.tif}
  june:
    date: "2025-06-01"
    rgb: {file: 'b, c.tif'}

# What we measure
traits:
  height: {unit: cm}
trials:
  a:
    plots: {id: '1'}
"""


def test_comments_stay_with_what_they_are_about(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text(BEFORE, encoding="utf-8")
    editor = ParamsEditor(path)
    editor.set(("flights", "may", "dsm"), {"file": Path("d.tif")})
    editor.set(("flights", "june"), {"date": dt.date(2025, 6, 1), "rgb": {"file": "b, c.tif"}})
    editor.set(("trials", "a", "plots"), {"id": "1"})
    editor.save()
    assert path.read_text(encoding="utf-8") == AFTER


@pytest.mark.parametrize(
    "text", ["# only this\n", "# only this\nflights: {}\n", "flights:  # only this\n"]
)
def test_an_empty_file_or_section_keeps_its_comment(tmp_path, text):
    path = tmp_path / "params.yaml"
    path.write_text(text, encoding="utf-8")
    editor = ParamsEditor(path)
    editor.set(("flights", "june", "rgb"), "a.tif")
    editor.save()
    assert "# only this" in path.read_text(encoding="utf-8")
    assert ParamsEditor(path).get("flights", "june", "rgb") == "a.tif"
