"""A prediction never comes back as a measurement, whichever way it is read."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.core.errors import AerotraitError
from aerotrait.field.records.predictions import (
    is_prediction,
    is_prediction_of,
    prediction_name,
    short_prediction_name,
)
from aerotrait.field.records.recognise import recognise_table
from aerotrait.field.user_table import UserTable
from aerotrait.settings.schema.trials import FieldBook

REFUSED = "holds predictions of aerotrait"
NAMES = [
    "height predicted by aerotrait",
    "Height.predicted.by.aerotrait",
    "height (predicted by aerotrait)",
    "height predicted by aerotrait|CO_321:0009999",
    "height|predicted by aerotrait|COMP:0000015",
    "AEROPRED_HEIGHT",
]
MEASURED = [("101", "", "80"), ("102", "", "91")]


@given(st.text(min_size=1, max_size=30))
def test_both_names_of_any_trait_are_known_again(trait):
    long, short = prediction_name(trait), short_prediction_name(trait)
    assert all(is_prediction(own) and is_prediction_of(own, trait) for own in (long, short))
    assert len(short) <= 16 and short.isascii() and short.isidentifier()


def test_traits_that_start_alike_keep_their_own_short_names():
    traits = ["height", "height_june", "height_july", "höhe", "hohe"]
    assert len(set(map(short_prediction_name, traits))) == len(traits)


@pytest.mark.parametrize("name", NAMES)
def test_a_column_of_predictions_is_passed_over_and_cannot_be_named(understood, name):
    book = f"plot,{name},height\n101,70,80\n102,71,91\n103,72,\n"
    assert understood(book) == MEASURED
    assert recognise_table(Path("book.csv")).traits == ["height"]
    with pytest.raises(AerotraitError, match=REFUSED):
        understood(book, [name])
    with pytest.raises(AerotraitError, match=REFUSED):
        understood(book, columns={"height": ["height", name]})
    with pytest.raises(AerotraitError, match=REFUSED):
        understood(f"plot,{name}\n101,70\n102,71\n")


def test_rows_of_predictions_go_by_their_variable_or_their_collector(understood):
    rows = ["101,height,80,Ana", "102,height,91,", "103,height,72,aerotrait"]
    rows += ["101,height (predicted by aerotrait),70,Ana"]
    assert (
        understood("\n".join(["plot,observationVariableName,value,collector", *rows])) == MEASURED
    )


def test_a_brapi_table_is_known_by_the_names_under_its_ids(understood):
    book = "observationUnitDbId,v1,v2\n,height,aeroPred_height\n101,80,70\n102,91,71\n"
    assert understood(book, id="observationUnitDbId") == MEASURED
    with pytest.raises(AerotraitError, match=REFUSED):
        understood(book, ["v2"], id="observationUnitDbId")


def test_what_others_predict_is_a_measurement(understood):
    names = ["protein, predicted", "pred_damage", "Predicted oil"]
    book = pd.DataFrame({"plot": [101], **dict.fromkeys(names, 12)}).to_csv(index=False)
    assert understood(book, names) == [("101", "", "12")] * 3


def test_predictions_are_neither_features_nor_the_trait_of_a_table():
    frame = pd.DataFrame({"plot": [1, 2], "ndvi": [0.5, 0.6], "aeroPred_ht": [70.0, 71.0]})
    table = UserTable(frame, FieldBook(file=Path("table"), id=["ndvi"]))
    assert list(table.features(["*"], ["plot"])) == ["ndvi"]
    for read in (table.numbers, lambda name: table.features([name], [])):
        with pytest.raises(AerotraitError, match=REFUSED):
            read("aeroPred_ht")
