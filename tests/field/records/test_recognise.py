from pathlib import Path

import pytest

from aerotrait.field.plots.coordinates import coordinate_columns
from aerotrait.field.records.recognise import recognise_layer, recognise_table


@pytest.mark.parametrize(
    ("content", "plot_ids", "expected"),
    [
        (
            "Trial 7\n\nrep;Plot No.;name;Height (cm)\n1;101;a;8,5\n",
            [],
            (["Plot No."], False, ["Height (cm)"]),
        ),
        ("code,lai\n0101,2\n0102,3\n", ["101", "102"], (["code"], False, ["lai"])),
        ("entry,plot,score\n1,2,1\n2,1,2\n", ["1", "2"], (["plot"], False, ["score"])),
        ("row,range,lai\n5,1,2\n6,1,3\n", ["1_5", "1_6"], (["range", "row"], False, ["lai"])),
        ("a,b\nx,2\ny,3\n", [], (None, False, ["b"])),
        ("plot,trait,value\n1,lai,2\n1,note,wet\n", [], (["plot"], False, ["lai"])),
        (
            "plot_id,trait,value,timestamp,person,location,number\n"
            "1,lai,2,2024-06-03 09:00:01.123-05:00,,,1\n",
            [],
            (["plot_id"], False, ["lai"]),
        ),
        (
            "observationTimeStamp,observationUnitDbId,observationUnitName,77\n,,,lai\n2024-06-03T10:00:00Z,9,A1,2\n",
            [],
            (["observationUnitName"], False, ["lai"]),
        ),
        ("201,202,203\n101,102,103\n", [], (None, True, [])),
        ("", [], (None, False, [])),
    ],
)
def test_tables(save, content, plot_ids, expected):
    guess = recognise_table(Path(save(content)), plot_ids)
    assert (guess.id, guess.is_field_map, guess.traits) == expected


def test_workbooks_and_coordinates(save):
    gps = [["plot", "lat", "lon"], [1, 47.1, 7.1], [2, 47.2, 7.1]]
    guess = recognise_table(Path(save({"Notes": [["Sown late"]], "GPS": gps})))
    assert (guess.sheets, guess.traits) == ([], [])
    assert [guess.sheet.headings[at] for at in coordinate_columns(guess.sheet)] == ["lon", "lat"]
    assert recognise_table(Path(save({"A": gps[:2], "B": gps}))).sheets == ["A", "B"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"id": [1, 2, 3], "Plot": [7, 8, 9]}, ["Plot"]),
        ({"plot": [1, 1, 2], "range": [1, 2, 2], "row": [1, 1, 2]}, ["range", "row"]),
        ({"tag": ["a1", "a2", "a3"], "lai": [1.5, 2, 3]}, ["tag"]),
        ({"name": ["a", "a", "b"], "lai": [1.5, 2, 3]}, None),
        ({}, None),
    ],
)
def test_layers(strips, tmp_path, columns, expected):
    strips[["geometry"]].assign(**columns).to_file(tmp_path / "a.gpkg")
    assert recognise_layer(tmp_path / "a.gpkg").id == expected


def test_real_files(real_data, wheat):
    layer = recognise_layer(wheat / "Shapefile/Shapefile.shp")
    book = recognise_table(wheat / "EX_DATA.csv", layer.ids)
    assert layer.id == book.id == ["PLOT"]
    assert layer.traits == book.traits == ["MAT_DAY", "DH", "HT", "LODG", "YLD"]
    assert recognise_table(wheat / "EX_MAP.csv", layer.ids).is_field_map
    subplots = recognise_layer(real_data / "spad-table/DS4_Subplots.gpkg")
    table = recognise_table(real_data / "spad-table/DS_4_Fielddata.csv", subplots.ids)
    assert subplots.id == table.id == ["layer"]
    swiss = recognise_layer(real_data / "swiss-lai/in-situ_glai.gpkg")
    assert swiss.has_shapes("Point")
    assert swiss.id is None
