"""A study's records as tables, and the differences between two fetches."""

import pandas as pd
import pytest
from brapi_server import breedbase
from hypothesis import given, settings
from hypothesis import strategies as st

from aerotrait.brapi.changes import changes
from aerotrait.brapi.fetching import Fetched
from aerotrait.brapi.observations import observation_table
from aerotrait.brapi.stored import Tables
from aerotrait.brapi.units import plot_table
from aerotrait.brapi.variables import variable_table

DATABASE = breedbase(varieties=2)
UNITS, SEEN = DATABASE["observationunits"][:6], DATABASE["observations"][:12]


def fetched(units=UNITS, observations=SEEN):
    variables = {own["observationVariableDbId"]: own for own in DATABASE["variables"]}
    return Fetched("", DATABASE["studies"][0], units, observations, variables, {})


def tables(study):
    plots, variables = plot_table(study), variable_table(study, {})
    return Tables(plots, variables, observation_table(study, plots, variables)[0])


def placed(**position):
    return plot_table(fetched([UNITS[0] | {"observationUnitPosition": position}])).iloc[0]


@pytest.mark.parametrize(
    ("x", "y", "row", "column"),
    [
        ("GRID_COL", "GRID_ROW", "7", "3"),
        ("GRID_ROW", "GRID_COL", "3", "7"),
        ("planted_row", "PLANTED_INDIVIDUAL", "3", "7"),
        (None, "GRID_COL", "3", "7"),
        (None, None, "7", "3"),
        ("LATITUDE", "LONGITUDE", "", ""),
    ],
)
def test_the_types_say_which_of_x_and_y_is_the_row(x, y, row, column):
    types = {"positionCoordinateXType": x, "positionCoordinateYType": y}
    plot = placed(positionCoordinateX=3, positionCoordinateY="7", **types)
    assert (plot["row"], plot["column"]) == (row, column)
    assert plot["shape"] == ("" if row else "POINT (7 3)")


@pytest.mark.parametrize(
    "shape",
    [
        {},
        [],
        "[",
        5,
        {"geometry": None},
        {"type": "Point", "coordinates": [0, 0]},
        {"type": "Disc"},
    ],
)
def test_what_is_no_shape_gives_none(shape):
    assert placed(geoCoordinates=shape)["shape"] == ""


def test_the_servers_order_does_not_show():
    ours, theirs = tables(fetched()), tables(fetched(UNITS[::-1], SEEN[::-1]))
    pd.testing.assert_frame_equal(ours.plots, theirs.plots)
    assert ours.observations.to_numpy().tolist() == theirs.observations.to_numpy().tolist()


def test_a_date_that_a_spreadsheet_has_respelled_is_no_change():
    def dated(text):
        return tables(fetched(observations=[SEEN[0] | {"value": text}]))

    assert changes(dated("13/06/2025"), dated("2025-06-13")).empty
    assert changes(dated("13/06/2025"), dated("2025-06-14"))["after"].tolist() == ["2025-06-14"]


@settings(max_examples=6)
@given(
    st.lists(st.sampled_from(["same", "changed", "removed", "added"]), min_size=12, max_size=12),
    st.booleans(),
)
def test_planted_changes_are_found_also_under_new_ids(fates, renumbered):
    before = [own for own, fate in zip(SEEN, fates, strict=True) if fate != "added"]
    after = [
        own | {"value": "1"} if fate == "changed" else own
        for own, fate in zip(SEEN, fates, strict=True)
        if fate != "removed"
    ]
    after = [own | {"observationDbId": own["observationDbId"] + "x" * renumbered} for own in after]
    found = changes(tables(fetched(observations=before)), tables(fetched(observations=after)))
    planted = {
        (fate, own["observationUnitName"][-3:], own["observationVariableName"])
        for own, fate in zip(SEEN, fates, strict=True)
        if fate != "same"
    }
    assert sorted(found[["change", "plot", "variable"]].itertuples(index=False)) == sorted(planted)
