"""Changing params.yaml keeps what the user wrote, and changes only the entry that is meant."""

import re

import pytest
from ruamel.yaml import YAML

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.editing import ParamsEditor

BLOCKS = """\
trials:
  north:
    plots:
      file: a.shp  # from Ana
      layer: one  # the first
      encoding: utf-8
      buffer_m:  # edges
        along: 0.5  # ends
        across: 0.2
      # how they are named
      id: PLOT
    exclude:
      ids:
        - 101  # hail
        - 102
        - 103  # deer
    # the season
    sown: "2025-04-01"
"""
SHARED = """\
flights:
  may: &may
    date: "2025-05-01"  # early
    rgb: &rgb {file: a.tif}
  june:
    <<: *may
    date: "2025-06-01"
  july:
    rgb: *rgb
"""


@pytest.fixture
def editor_of(tmp_path):
    def make(text):
        (tmp_path / "params.yaml").write_text(text, encoding="utf-8")
        return ParamsEditor(tmp_path / "params.yaml")

    return make


def held(editor):
    return YAML(typ="safe").load(editor.text())


def comments(text):
    return re.findall("#.*", text)


def test_a_block_keeps_its_comments_when_its_values_change(editor_of):
    editor, north = editor_of(BLOCKS), ("trials", "north")
    editor.set((*north, "plots", "file"), "b.gpkg")
    editor.set((*north, "plots", "buffer_m"), {"along": 0.3, "across": 0.1})
    editor.set((*north, "exclude", "ids"), [101, 103, "0104"])
    editor.unset((*north, "plots", "layer"), [])
    editor.unset((*north, "plots", "encoding"))
    assert held(editor)["trials"]["north"] == {
        "plots": {"file": "b.gpkg", "layer": [], "id": "PLOT"}
        | {"buffer_m": {"along": 0.3, "across": 0.1}},
        "exclude": {"ids": [101, 103, "0104"]},
        "sown": "2025-04-01",
    }
    assert comments(editor.text()) == comments(BLOCKS)
    assert re.search(r"103 +# deer", editor.text())


def test_emptying_a_block_keeps_the_comments_around_it(editor_of):
    editor = editor_of(BLOCKS)
    editor.set(("trials", "north", "exclude", "ids"), [])
    editor.set(("trials", "north", "plots", "buffer_m"), 0.2)
    north = held(editor)["trials"]["north"]
    assert (north["exclude"], north["plots"]["buffer_m"]) == ({"ids": []}, 0.2)
    assert {"# the season", "# how they are named", "# edges"} <= set(comments(editor.text()))


def test_an_unset_key_does_not_fall_back_on_the_defaults(editor_of):
    editor = editor_of("defaults: {trials: {plots: {sheet: a}}}\n" + BLOCKS)
    editor.unset(("trials", "north", "plots", "sheet"), [])
    assert held(editor)["trials"]["north"]["plots"]["sheet"] == []


@pytest.mark.parametrize("flight", ["may", "june", "july"])
def test_entries_that_share_a_block_stay_as_they_were(editor_of, flight):
    editor, expected = editor_of(SHARED), YAML(typ="safe").load(SHARED)["flights"]
    editor.set(("flights", flight, "rgb", "shift_m"), [1, 2])
    expected[flight] = expected[flight] | {"rgb": {"file": "a.tif", "shift_m": [1, 2]}}
    assert held(editor)["flights"] == expected
    assert "# early" in editor.text()


def test_a_file_that_changed_meanwhile_is_left_alone(editor_of):
    editor = editor_of(BLOCKS)
    editor.path.write_text("seed: 1\n", encoding="utf-8")
    with pytest.raises(AerotraitError, match="was changed"):
        editor.save()
    assert editor.path.read_text(encoding="utf-8") == "seed: 1\n"
