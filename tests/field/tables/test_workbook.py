import numpy as np
import openpyxl
import pandas as pd

from aerotrait.field.grid import Layout, draw_grid
from aerotrait.field.records.measurements import read_records
from aerotrait.field.tables import workbook
from aerotrait.field.tables.workbook import field_book_template, was_saved_since, write_workbook
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import Trial

TEXTS = ["007", "2466E153", "=1+1", "{=A1}", "http://example.org", "<r><t>x</t></r>", "Müller"]


def grid():
    corners = [(5e5, 5e6), (5e5 + 10, 5e6), (5e5 + 10, 5e6 + 24), (5e5, 5e6 + 24)]
    return draw_grid(corners, "EPSG:32614", Layout(ranges=4, rows=5, gaps_m=(1, 0.3)))


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    kinds = {
        "=h": [1.5, np.inf],
        "rank": pd.array([None, 2], dtype="Int64"),
        "in": pd.array([True, None], dtype="boolean"),
        "class": pd.Categorical(["1", None]),
        "date": pd.to_datetime(["2024-06-03", None]),
    }
    sheets = {
        "ids": pd.DataFrame({"plot_id": TEXTS}),
        "kinds": pd.DataFrame(kinds),
        "none": pd.DataFrame(),
    }
    for name in ("a.xlsx", "b.xlsx"):
        write_workbook(sheets, tmp_path / name)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert [(cell.value, cell.data_type) for cell in book["ids"]["A"][1:]] == [
        (t, "s") for t in TEXTS
    ]
    assert list(book["kinds"].values) == [
        tuple(kinds),
        (1.5, None, True, "1", pd.Timestamp("2024-06-03")),
        (None, 2, None, None, None),
    ]
    assert book["kinds"]["A1"].data_type == "s"
    assert (tmp_path / "a.xlsx").read_bytes() == (tmp_path / "b.xlsx").read_bytes()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_long_table_continues_on_another_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 2)
    write_workbook({"plots": pd.DataFrame({"n": [1, 2, 3]})}, tmp_path / "a.xlsx")
    sheets = pd.read_excel(tmp_path / "a.xlsx", sheet_name=None, engine="openpyxl")
    assert {name: own["n"].tolist() for name, own in sheets.items()} == {
        "plots": [1, 2],
        "plots 2": [3],
    }


def test_a_filled_in_template_is_read_back(tmp_path):
    plots = grid().head(3).assign(plot_id=TEXTS[:3], variety="Glenn", site=list("abc"), HT="old")
    traits = {"height": Trait(column="HT", unit="cm"), "rate": Trait(unit="g/(m2 d)")}
    book = field_book_template(plots, traits)
    assert list(book) == ["plot_id", "row", "range", "variety", "date", "HT (cm)", "rate"]
    filled = book.assign(**{"date": "2024-06-03", "HT (cm)": [80, 81, 82], "rate": [1, None, None]})
    write_workbook({"to_measure": filled}, tmp_path / "book.xlsx")
    trial = Trial(
        plots={"file": "plots.gpkg", "id": "plot_id"},
        records={"file": tmp_path / "book.xlsx", "id": "plot_id"},
    )
    table = read_records(trial, traits, plots, None).table
    assert table["plot_id"].tolist() == [*TEXTS[:3], "007"]
    assert table["value"].tolist() == [80, 81, 82, 1]


def test_a_workbook_that_another_program_saved_is_known(tmp_path):
    write_workbook({"plots": pd.DataFrame({"n": [5.0]})}, file := tmp_path / "a.xlsx")
    assert not was_saved_since(file) and not was_saved_since(tmp_path / "none.xlsx")
    openpyxl.load_workbook(file).save(file)
    assert was_saved_since(file)
