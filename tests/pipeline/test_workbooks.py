"""The workbooks, as a user opens them."""

import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import command, plots_csv

from aerotrait.pipeline.sheets.glossary import OWN_TAG, Term
from aerotrait.pipeline.sheets.readable import Sheet

BOOKS = ["results.xlsx", "maps/march/plots.xlsx", "selections/best/selection.xlsx"]


def sheets(project, name="results.xlsx"):
    file = project / "outputs" / name
    return pd.read_excel(file, sheet_name=None, engine="openpyxl", dtype={"plot_id": str})


def test_the_decision_comes_first_and_agrees_with_the_tables(selected):
    book = sheets(selected)
    assert list(book) == ["selection", "varieties", "plots", "notes", "columns"]
    exact = pd.read_csv(selected / "outputs/selections/best/selection.csv")
    shown = book["selection"]
    assert shown[["variety", "decision"]].equals(exact[["variety", "decision"]])
    errors = pd.read_csv(selected / "outputs/selections/best/varieties.csv")
    error = errors.query("trait == 'spad'")["standard_error"].median()
    np.testing.assert_allclose(shown["spad (SPAD)"], exact["spad"], atol=error / 4)
    assert shown["spad (SPAD)"].equals(shown["spad (SPAD)"].round(1))
    assert book["notes"]["notes"][0].startswith("SIMULATED")


def test_plots_have_their_one_value_and_traits_without_a_model(selected):
    shown, exact = sheets(selected)["plots"], plots_csv(selected)
    assert shown["plot_id"].equals(exact["plot_id"])
    np.testing.assert_allclose(shown["spad, predicted (SPAD)"], exact["spad_value"], atol=0.5)
    np.testing.assert_array_equal(shown["spad, measured (SPAD)"], exact["spad_measured"])
    assert shown["height, measured (cm)"].count() == 60
    assert shown["beware"].notna().equals(~exact["spad_in_domain"])
    assert not exact["spad"].equals(exact["spad"].round(6))


@pytest.mark.parametrize("name", BOOKS)
def test_every_column_is_explained_and_rounded(selected, name):
    *tables, (last, columns) = sheets(selected, name).items()
    assert last == "columns"
    listed = list(zip(columns["sheet"], columns["column"], strict=True))
    assert listed == [(sheet, column) for sheet, table in tables for column in table]
    assert set(columns["column"][columns["meaning"] == OWN_TAG]) <= {"rep", "year"}
    for _, table in tables:
        numbers = table.select_dtypes(float).drop(columns=["easting", "northing"], errors="ignore")
        assert numbers.equals(numbers.map(lambda value: float(f"{value:.5g}")))


def test_what_the_user_saved_in_it_outlives_the_next_run(selected, tmp_path):
    project = shutil.copytree(selected, tmp_path / "copy")
    book = openpyxl.load_workbook(file := project / "outputs/results.xlsx")
    book["selection"]["Z2"] = "cross this one"
    book.save(file)
    assert "results.edited.xlsx" in command(project, "stage", "report").output
    kept = openpyxl.load_workbook(file.with_suffix(".edited.xlsx"))
    assert kept["selection"]["Z2"].value == "cross this one"
    assert file.read_bytes() == (selected / "outputs/results.xlsx").read_bytes()


@given(st.floats(-1e6, 1e6), st.floats(1e-4, 1e4))
def test_rounding_moves_a_value_by_at_most_a_quarter_of_its_error(value, error):
    sheet = Sheet()
    sheet.add("x", pd.Series([value, np.nan]), Term("", "trait"), error)
    shown, blank = sheet.columns["x"]
    assert abs(shown - value) <= error / 4 * (1 + 1e-6) and np.isnan(blank)
    assert shown == round(shown, int(sheet.decimals["x"][0]))
