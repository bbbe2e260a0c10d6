"""A field book as users save it reads like a clean one, or says what to set."""

import datetime as dt
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aerotrait.core.errors import AerotraitError
from aerotrait.field.tables import cells

CLEAN = [("101", "", "81.5"), ("102", "", "1234.5")]
JUNE_3, JUNE_14 = "2024-06-03", "2024-06-14"
DATED = [("101", JUNE_3, "81"), ("102", JUNE_14, "79")]
VISITS = [("101", JUNE_3, "40"), ("101", JUNE_14, "60")]
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(
    "content",
    [
        "plot,height\n101,81.5\n102,1234.5\n",
        "plot;height\r\n101;81,5\r\n102;1.234,5\r\n",
        "plot\theight\r101\t81,5\r102\t1\u00a0234,5",
        "plot|height\n101|81.5\n102|1'234.5\n",
        'plot,height\n101,81.5\n102,"1,234.5"\n',
        "\ufeffsep=;\n PLOT ; Height ;\n 101.0 ; 8.15e1 ;\n;;\n102;1234.5;\n;;\n",
        "Trial 7, Casselton\nPlot,5 m2\n\nrep,plot,name,height\n1,101,a,81.5\n1,102,b,1234.5\n",
        "Design,,Traits\nplot,rep,height\n101,1,81.5\n102,1,1234.5\n",
        "plot,height\n,cm\n101,81.5 cm\n102,1234.5cm\n",
        "plot,height\nno.,cm\n101,81.5\n102,1234.5\n",
        "plot,Height (cm)\n101,８１．５\n102,1234.5\n103,NA\n104,.\n105,-\n106,#DIV/0!\n107\n",
        "plot,height\n101,80\n101.0,83\n102,1234.5\nMean,466\n,\nMeasured by hand\n",
        "plot,rep,height\n101,1,81.5\nplot,rep,height\n102,2,1234.5\n,LSD (5%),3\n",
        "plot;height;variété\n101;81,5;Apache\n102;1234,5;Récital\n".encode("cp1252"),
        "plot\theight\n101\t81.5\n102\t1234.5\n".encode("utf-16"),
        {
            "Notes": [["Sown late"]],
            "Data": [[], [None, "plot", "height"], [None, 101, 81.5], [None, "102", "1234,5"]],
        },
        "plot,leaf,height\n101,top,80\n101,low,83\n102,top,1234\n102,low,1235\n",
        "plot,variable,value\n101,height,81.5\n101,note,thin\n102,Height,1234.5\n",
    ],
)
def test_ordinary_forms_read_like_the_clean_file(understood, content):
    assert understood(content) == CLEAN


@pytest.mark.parametrize(
    ("content", "book", "expected"),
    [
        ("plot,height\n1,1.234\n", {}, "1.234"),
        ("plot;height\n1;500 103,125\n", {}, "500103.125"),
        ("plot;height\n1;1,234\n2;0,5\n", {}, "1.234"),
        ("plot;height\n1;1.234\n2;987,5\n", {}, "1234"),
        ("plot;height;lai\n1;1,234;2,5\n", {}, "1.234"),
        ("plot;height;lai\n1;1.234;2,5\n2;987;3\n", {}, "1234"),
        ('plot,height,lai\n1,"1,234",2.5\n', {}, "1234"),
        ("plot;height\n1;1.234\n", {"decimal": ","}, "1234"),
        ("plot;height\n1;1,234\n", {"decimal": ","}, "1.234"),
        ({"a": [["plot", "height"], [1, 1.234], [2, "2,5"]]}, {}, "1.234"),
    ],
)
def test_three_digits_after_a_mark_are_decided_by_evidence(understood, content, book, expected):
    assert understood(content, **book)[0][2] == expected


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-06-03", "2024-06-14"),
        ("03/06/2024", "14/06/2024"),
        ("6/3/24 9:05 AM", "6/14/24 1:00 PM"),
        ("3.6.2024", "14.6.2024"),
        ("2024/6/3", "2024年6月14日"),
        ("3 June 2024", "14-Jun-24"),
        ("20240603", "45457"),
        ("2024-06-03 23:59:01.123-05:00", "2024-06-14T00:10:00+12:00"),
    ],
)
def test_dates_in_any_clear_form(understood, dates):
    assert understood("plot,Date,height\n101,{},81\n102,{},79\n".format(*dates)) == DATED


@pytest.mark.parametrize(
    ("content", "book"),
    [
        ("plot,h1,h2\n101,40,60\n", {"columns": {"height": {"h1": JUNE_3, "h2": JUNE_14}}}),
        ("plot,height_2024-06-03,Height 20240614\n101,40,60\n", {}),
        ("plot,when,height\n101,3/6/2024,40\n101,14/6/2024,60\n", {"date": "when"}),
        (
            "plot,sowing date,sampling date,height\n"
            "101,2024-05-01,2024-06-03,40\n101,2024-05-01,2024-06-14,60\n",
            {},
        ),
        (
            "plot,date,a,b\n101,2024-06-03,39,41\n101,2024-06-14,60,\n",
            {"columns": {"height": ["a", "b"]}},
        ),
        (
            "plot,date,what,x\n101,2024-06-03,height,40\n101,2024-06-14,height,60\n",
            {"trait_column": "what", "value_column": "x"},
        ),
        (
            '"plot","row","trait","value","timestamp","person","location","number"\n'
            '"101","1","height","39","2024-06-03 09:00:01.123-05:00","A B","46.8; -97.2","1"\n'
            '"101","1","height","41","2024-06-03 09:00:09.123-05:00","A B","46.9; -97.2","2"\n'
            '"101","1","photo","a.jpg","2024-06-03 09:01:01.123-05:00","A B","","1"\n'
            '"101","1","height","60","2024-06-14 19:30:01.123-05:00","A B","46.8; -97.3","3"\n',
            {},
        ),
        (
            "observationTimeStamp,observationUnitDbId,observationUnitName,v1,v2\n,,,height,lai\n"
            "2024-06-03T10:00:00Z,u9,101,40,\n2024-06-05T10:00:00Z,u9,101,,2\n2024-06-14T10:00:00Z,u9,101,60,\n",
            {"id": "observationUnitName"},
        ),
        (
            {
                "one": [["plot", "date", "height"], [101, dt.date(2024, 6, 3), 40]],
                "two": [["height", "plot", "date"], [60, 101, dt.datetime(2024, 6, 14, 9)]],
            },
            {"sheet": ["one", "Two"]},
        ),
    ],
)
def test_visits_in_any_layout(understood, content, book):
    assert understood(content, **book) == VISITS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("plot;height\n1;1.234\n", "row 2: height = 1.234 could .* `decimal"),
        ('plot,height\n1,"1,234"\n', "`decimal"),
        ("plot;height\n1;2,5\n2;1.234\n", "row 3: .*`decimal"),
        ("plot;height;lai\n1;1.234;2,5\n2;2.345;3\n", "`decimal"),
        ({"a": [["plot", "height"], [1, 2.5], [2, "1,234"]]}, 'sheet "a", row 3.*`decimal'),
        ("plot,date,height\n1,03/06/2024,5\n", "3 June 2024 or 6 March 2024. Set `date_order"),
        ("plot,date,height\n1,03.06.2024,5\n2,04.04.2024,5\n", "date_order"),
        ("plot,date,height\n1,13/06/2024,5\n2,06/14/2024,5\n", "another order"),
        ("plot,date,height\n1,3 June,5\n", 'row 2: plot 1 is dated "3 June"'),
        ("plot,date,height\n1,2024-02-30,5\n", "not a whole date"),
        (
            {"a": [["plot", "date", "height"], [1, dt.date(2024, 3, 6), 2], [2, "14/06/2024", 3]]},
            "swapped day and month",
        ),
        ("plot,height 03/06/2024\n1,5\n", "not clear"),
        ("plot,height\n1,81,5\n2,80\n", "row 2 has 3 cells"),
        ('plot,height\n1,"81\n2,80\n', "row 2: a quotation mark"),
        ("plot,height,height\n1,2,3\n", "2 columns that could be"),
        ("plot,height (cm),height (in)\n1,2,3\n", "2 columns that could be"),
        (
            "title\n\nplot,height\n\n1,ca. 80\n2,inf\n3,10²\n4,5\n",
            "(?s)row 5: plot 1 has height = ca. 80.*row 6.*row 7",
        ),
        ("plot,height\n1,80\n,81\n", "row 3: a row without a plot ID"),
        ("plot,height\n1,80\n2,-9\n", "row 3: .* code for a missing value"),
        ("plot,height\n1,80\n2,75\n3,9999\n", "row 4: .* code for a missing value"),
        ("plott,height\n1,80\n", 'no column "plot".*"plott"'),
        ("plot,HT\n1,80\n", "none of the traits"),
        ("", "is empty"),
        (b"PK\x03\x04\x00\x00\x01\x02" * 50, "not a text file"),
        ({"A": [["plot", "height"], [1, 2]], "B": [["plot", "height"], [1, 3]]}, "Set `sheet`"),
        ("site,plot,height\nA,101,80\nB,101,60\n", "rows 2 and 3: .* site = A and B.*`where"),
        ("saison,plot,height\n2023,101,80\n2024,101,60\n", "`where"),
        ("Env_ID,plot,height\n1,101,80\n2,101,60\n", "Env_ID = 1 and 2"),
        ("地点,plot,height\n北,1,80\n南,1,60\n北,2,81\n南,2,61\n", "Choose one with `where"),
        ("site,plot,height\nA,1,80\n,2,81\nB,1,60\n,2,61\n", "row 3 has no site"),
        ("Site A\nplot,height\n101,80\n\nSite B\n101,60\n", "two tables"),
        ("plot,date,height\n1,Mon 03/06/2024,5\n", "date_order"),
        ("variety,plot,height\nGlenn,101,80\nFaller,101,60\n", "variety = Glenn and Faller"),
        ("DAP,plot,height\n30,101,20\n60,101,60\n", "days_after_sowing: DAP"),
        ("cut on,plot,height\n2024-06-03,101,20\n2024-07-03,101,60\n", "date: cut on"),
        ("plot,height\n101,80\n\nSite B\nplot,height\n101,60\n", "two tables"),
        ("plot,height,lai\n101,80,2\nplot,lai,height\n102,3,60\n", "row 3 starts another table"),
        ("date,plot,height\n2023-07-01,101,80\n2024-06-01,101,60\n", "another season.*`between"),
        ("date,plot,height\n2024-06-01,1,8\n,2,6\n2024-07-01,1,9\n,2,7\n", "Fill in the dates"),
        ("plot,trait,value,unit\n1,height,80,cm\n1,height,0.8,m\n", "in m, and .* in cm"),
    ],
)
def test_what_is_unclear_or_wrong_is_named(understood, content, message):
    with pytest.raises(AerotraitError, match=message):
        understood(content)


@pytest.mark.parametrize(
    ("content", "book", "expected"),
    [
        ("plot,date,height\n1,03/06/2024,5\n", {"date_order": "mdy"}, ("1", "2024-03-06", "5")),
        ("plot,height\n1,5\n", {"date": dt.date(2024, 6, 3)}, ("1", JUNE_3, "5")),
        ("plot,height\n1,5\n2,-9.0\n3,dead\n", {"missing": [-9, "Dead"]}, ("1", "", "5")),
        ("site,plot,height\nA,1,5\nB,1,x\n", {"where": {"site": "a"}}, ("1", "", "5")),
        (
            "date,plot,height\n2023-07-01,1,8\n2024-06-03,1,5\n",
            {"between": ["2024-01-01", "2024-12-31"]},
            ("1", JUNE_3, "5"),
        ),
        ("range,row,height\n1.0,22,5\n", {"id": ["range", "row"]}, ("1_22", "", "5")),
        ("plot,date,height\n1,late,5\n", {"date": "none"}, ("1", "", "5")),
        ("plot,height\nNE,\nSE,5\n", {}, ("SE", "", "5")),
        ("plot,height\n2466E153,5\n", {}, ("2466E153", "", "5")),
        (
            "plot,Höhe\n007,5\n".encode("cp850"),
            {"encoding": "cp850", "columns": {"height": "höhe"}},
            ("007", "", "5"),
        ),
        ("plot,height\n1,Lodged\n1,upright\n1,lodged\n", {}, ("1", "", "Lodged")),
    ],
)
def test_one_setting_decides(understood, content, book, expected):
    assert understood(content, **book) == [expected]


@pytest.mark.parametrize(
    ("heading", "encoding"), [("Höhe", "cp1252"), ("Variété", "cp1252"), ("Высота", "cp1251")]
)
def test_one_accented_heading_over_many_numbers(understood, heading, encoding):
    book = f"plot;{heading}\n" + "".join(f"{plot};81,5\n" for plot in range(200))
    assert understood(book.encode(encoding), [heading])[0] == ("0", "", "81.5")


def test_a_stray_null_byte_is_passed_over(understood):
    book = "plot,height\n\0" + "".join(f"{plot},81.5\n" for plot in range(200))
    assert understood(book)[0] == ("0", "", "81.5")


def test_a_merged_id_covers_its_rows_and_hidden_sheets_are_left_alone(understood, save, tmp_path):
    rows = [["plot", "height"], [101, 80], [None, 83], [102, 1234.5]]
    workbook = openpyxl.load_workbook(save({"new": rows, "old": rows}))
    workbook["new"].merge_cells("A2:A3")
    workbook["old"].sheet_state = "hidden"
    workbook.save("merged.xlsx")
    assert understood((tmp_path / "merged.xlsx").read_bytes(), name="book.xlsx") == CLEAN


def test_a_damaged_workbook_is_named(understood, save, tmp_path):
    whole = (tmp_path / save({"a": [["plot", "height"], [1, 2]]})).read_bytes()
    with pytest.raises(AerotraitError, match=r"cut\.xlsx cannot be read as a workbook"):
        understood(whole[: len(whole) // 2], name="cut.xlsx")


def test_a_file_past_the_limit_is_refused(understood, monkeypatch):
    monkeypatch.setattr(cells, "MAX_ROWS", 3)
    with pytest.raises(AerotraitError, match="5 lines, and the limit is 3"):
        understood("plot,height\n" + "1,2\n" * 4)


@reusing_files
@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(-(10**7), 10**7)), min_size=1, max_size=12),
    st.sampled_from([2, 3, 4]),
    st.sampled_from([(",", ".", ""), (";", ",", "."), ("\t", ",", " "), ("\t", ".", ",")]),
)
def test_readings_are_averaged_in_any_locale(understood, readings, places, locale):
    separator, mark, group = locale
    marks = str.maketrans({".": mark, ",": group})
    lines = [
        f"{plot}{separator}" + f"{cents / 100 + 0.25:,.{places}f}".translate(marks)
        for plot, cents in readings
    ]
    found = understood(
        "\n".join([f"plot{separator}height", *lines]), decimal=mark if places == 3 else None
    )
    means = pd.DataFrame(readings).groupby(0)[1].mean() / 100 + 0.25
    assert {int(plot): float(value) for plot, _, value in found} == pytest.approx(means.to_dict())


@reusing_files
@given(
    st.lists(st.dates(dt.date(2024, 4, 1), dt.date(2024, 9, 30)), min_size=1, max_size=3),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y-%m-%d", "%d %b %Y"]),
)
def test_a_date_is_right_or_refused(understood, days, pattern):
    lines = [f"{plot},{day:{pattern}},1" for plot, day in enumerate(days)]
    try:
        found = understood("\n".join(["plot,date,height", *lines]))
    except AerotraitError as error:
        assert "date_order" in str(error)
    else:
        assert [date for _, date, _ in found] == [day.isoformat() for day in days]


def test_showing_a_book_imports_nothing_heavy(save):
    code = (
        "import sys, aerotrait.field.records.matching, aerotrait.field.records.measurements as m;"
        "m.understand_book(m.FieldBook(file='book.csv', id='plot'), ['height']);"
        "print(sorted({'great_expectations', 'geopandas'} & set(sys.modules)))"
    )
    save("plot,height\n1,2\n")
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def twice(heading, labels, order, readings=1):
    """Plots 101-106 under each label, with heights of 50, 90, ..."""
    rows = [
        (label, plot, 50 + 40 * at)
        for at, label in enumerate(labels)
        for plot in range(101, 107)
        for _ in range(readings)
    ]
    rows = sorted(rows, key=lambda row: row[1]) if order == "by plot" else rows
    return "\n".join([f"{heading},plot,height", *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize("order", ["stacked", "by plot"])
@pytest.mark.parametrize(
    ("heading", "labels", "readings"),
    [
        ("locationDbId", (1, 2), 1),
        ("TRIAL_INSTANCE", (1, 2), 1),
        ("Occ", (1, 2), 1),
        ("Test number", (1, 2), 3),
        ("Sample site", (1, 2), 1),
        ("N rate", (0, 120), 2),
        ("Zadoks", (30, 65), 1),
    ],
)
def test_numeric_codes_are_averaged_only_on_request(understood, heading, labels, readings, order):
    book = twice(heading, labels, order, readings)
    with pytest.raises(AerotraitError, match=f"not averaged.*`where: {{{heading}: "):
        understood(book)
    assert understood(book, where={heading: labels[1]})[0] == ("101", "", "90")
    assert understood(book, where={heading: list(labels)})[0] == ("101", "", "70")


def test_plot_numbers_that_restart_in_each_replicate_are_not_averaged(understood):
    with pytest.raises(AerotraitError, match="not averaged"):
        understood(twice("Rep", (1, 2), "stacked"))
    assert understood(twice("Rep", (1, 2), "by plot"))[0] == ("101", "", "70")


def test_sites_that_share_only_some_plots_are_not_averaged(understood):
    sites = {7: range(1, 9), 12: range(7, 12), 31: range(20, 24), 40: range(30, 34)}
    rows = [
        f"{site},{plot},{site + n}"
        for site, plots in sites.items()
        for plot in plots
        for n in (0, 1)
    ]
    with pytest.raises(AerotraitError, match="plot 7 has height for both Lok = 7 and 12"):
        understood("\n".join(["Lok,plot,height", *rows]))


@pytest.mark.parametrize("order", ["stacked", "by plot"])
@pytest.mark.parametrize("heading", ["Read", "Plant no.", "leaves", "obs", "#", "No", "Messung"])
def test_numbered_readings_are_averaged(understood, heading, order):
    assert understood(twice(heading, (1, 2), order))[0] == ("101", "", "70")


@pytest.mark.parametrize("readings", [2, 3, 5, 10])
@pytest.mark.parametrize("order", [["plot", "visit"], ["visit", "plot"]])
def test_other_measurements_do_not_keep_readings_apart(understood, readings, order):
    random = np.random.default_rng(readings)
    table = pd.MultiIndex.from_product([range(24), range(readings)], names=["plot", "visit"])
    table = table.to_frame(index=False).sort_values(order).drop(columns="visit")
    rows = np.arange(len(table))
    table = table.assign(
        height=random.integers(50, 90, len(table)),
        lai=random.normal(3, 1, len(table)).round(1),
        line=rows,
        clock=[f"9:{row // 5:02}" for row in rows],
        **{f"score{top}": random.integers(0, top, len(table)) for top in (2, 3, 5, 9, 40)},
    )
    found = {int(plot): float(value) for plot, _, value in understood(table.to_csv(index=False))}
    assert found == pytest.approx(table.groupby("plot")["height"].mean().to_dict())


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_without_its_result_is_named(understood, tmp_path, engine):
    table = pd.DataFrame({"plot": [101, 102], "a": [0, 2], "height": [5, "=B3*2"]})
    table.to_excel(tmp_path / "made.xlsx", index=False, engine=engine)
    content = (tmp_path / "made.xlsx").read_bytes()
    with pytest.raises(AerotraitError, match=r"row 3: height is the formula =B3\*2.*save it"):
        understood(content, name="book.xlsx")
    assert understood(content, ["a"], "book.xlsx") == [("101", "", "0"), ("102", "", "2")]


def test_a_formulas_stored_result_is_read(understood, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "made.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["plot", "height"])
        sheet.write(1, 0, 101)
        sheet.write_formula(1, 1, "=2*40", value=80)
    content = (tmp_path / "made.xlsx").read_bytes()
    assert understood(content, name="book.xlsx") == [("101", "", "80")]


def sampled_sites(codes, order, readings, shared=(3, 17)):
    """Each site measures 12 plots of its own. Only the second has some of the first's too."""
    rng, rows = np.random.default_rng(0), []
    for at, code in enumerate(codes):
        plots = [*range(1 + at, 12 * len(codes) + 1, len(codes))]
        plots += [1 + len(codes) * (n % 12) for n in shared] * (at == 1)
        rows += [(code, plot, 50 + 20 * at, rng.random()) for plot in sorted(plots)]
    table = pd.DataFrame(rows, columns=["Lok", "plot", "height", "chance"])
    table = table.sort_values(order, kind="stable") if order else table
    return table.loc[table.index.repeat(readings)].drop(columns="chance")


@pytest.mark.parametrize("readings", [1, 3])
@pytest.mark.parametrize(
    ("codes", "order"),
    [
        *((("CAS", "PRO"), order) for order in (None, "plot", "chance")),
        *((codes, None) for codes in ((1, 2), (7, 12, 31, 40), ("21CAS", "21PRO", "21LAN"))),
    ],
)
@pytest.mark.parametrize("shared", [(3,), (3, 17)])
def test_sites_that_share_one_or_two_plots(understood, codes, order, readings, shared):
    book = sampled_sites(codes, order, readings, shared).to_csv(index=False)
    with pytest.raises(AerotraitError, match=r"not averaged.*`where: {Lok: "):
        understood(book)
    assert {value for *_, value in understood(book, where={"Lok": codes[0]})} == {"50"}


def test_a_plot_that_ends_one_site_and_starts_the_next(understood):
    rows = [f"{at},{plot},{50 + at}" for at in range(3) for plot in range(9 * at, 9 * at + 10)]
    with pytest.raises(AerotraitError, match="plot 9 has height for both Lok = 0 and 1"):
        understood("\n".join(["Lok,plot,height", *rows]))


def test_a_counter_shows_that_a_few_plots_were_read_twice(understood):
    table = sampled_sites((1, 2, 3), "plot", 1).rename(columns={"Lok": "score"})
    book = table.assign(plant=table.groupby("plot").cumcount() + 1).to_csv(index=False)
    assert ("10", "", "60") in understood(book)


@pytest.mark.parametrize("seed", range(8))
def test_scores_do_not_keep_unequal_numbers_of_readings_apart(understood, seed):
    rng = np.random.default_rng(seed)
    plots = np.repeat(np.arange(40), rng.integers(1 + seed % 3, 6, 40))
    scores = {f"score{top}": rng.integers(0, top, len(plots)) for top in (2, 3, 5, 9)}
    table = pd.DataFrame({"plot": plots, "height": rng.integers(50, 90, len(plots)), **scores})
    found = [float(value) for *_, value in understood(table.to_csv(index=False))]
    assert found == pytest.approx(table.groupby("plot")["height"].mean().tolist())


@pytest.mark.parametrize("scores", [[1, 2, 3, 4, 5], [58, 59, 60, 61]])
@pytest.mark.parametrize("count", [1, 3])
def test_a_score_may_change_when_a_plot_is_measured_again(understood, scores, count):
    drawn = np.random.default_rng(0).integers(0, len(scores), 60)
    table = pd.DataFrame({"plot": range(60), "height": 60, "score": np.take(scores, drawn)})
    again = table[:count].assign(height=62, score=np.take(scores, drawn[:count] - 1))
    found = understood(pd.concat([table, again]).to_csv(index=False))
    assert [value for *_, value in found] == ["61"] * count + ["60"] * (60 - count)


def test_wheat_plots_that_were_measured_again_are_averaged(understood, wheat):
    table = pd.read_csv(wheat / "EX_DATA.csv")[["PLOT", "HT", "YLD", "DH", "MAT_DAY", "LODG"]]
    again = table[:3].assign(**{name: table[name] + 1 for name in table.columns[1:]})
    found = understood(pd.concat([table, again]).to_csv(index=False), ["HT"])
    assert float(found[0][2]) == table["HT"][0] + 0.5
