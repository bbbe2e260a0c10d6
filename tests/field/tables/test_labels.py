import logging

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.labels import near_misses, one_spelling

NAMES = ["SY Tepee", "Müller", "1-11", "11-1", "A1", "A01", "1.1", "1.10"]
SLIPS = [
    str.upper,
    str.lower,
    " {} ".format,
    "{}\u200b".format,
    lambda name: name.replace(" ", "\u00a0 ").replace("ü", "u\u0308").replace("A", "\uff21"),
]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["genotype", "VARIETY", "Variety name"], "VARIETY"),
        (["Line code", "Line name", "entry", "name"], "Line name"),
        (["entryNumber", "germplasmName"], "germplasmName"),
        (["NAME", "block"], "NAME"),
        (["Plot name", "Crop name", "variety mean", "baseline", "treatment"], None),
    ],
)
def test_which_tag_names_the_variety(tags, expected):
    assert variety_tag(tags) == variety_tag(reversed(tags)) == expected


@given(st.permutations([(name, slip) for name in NAMES for slip in [*SLIPS, str, str, str]]))
def test_slips_take_the_commonest_spelling_in_any_order(pairs):
    written = pd.Series([slip(name) for name, slip in pairs], index=range(len(pairs), 0, -1))
    expected = pd.Series([name for name, _ in pairs], index=written.index)
    pd.testing.assert_series_equal(one_spelling(written), expected)


def test_ties_numbers_and_blanks():
    for names in (["Glenn", "GLENN"], ["GLENN", "Glenn"]):
        assert set(one_spelling(pd.Series(names))) == {"GLENN"}
    mixed = pd.Series([101.0, 101, "101.0", " ", None], dtype=object)
    assert one_spelling(mixed).fillna("gap").tolist() == ["101"] * 3 + ["gap"] * 2
    assert one_spelling(pd.Series([None, None])).isna().all()


def test_one_note_says_what_was_joined(caplog):
    caplog.set_level(logging.INFO, "aerotrait")
    one_spelling(one_spelling(pd.Series(["Glenn", "Glenn", "glenn", "Faller", "Max", "MAX"])))
    (note,) = caplog.messages
    assert note.endswith('Reading "Max" as "MAX", "glenn" as "Glenn".')


@pytest.mark.parametrize(
    "pair",
    [
        ("SY TEPEE", "TEPEE"),
        ("ELGIN", "ELGIN-ND"),
        ("BS812-66", "BS812_66"),
        ("BS812-66", "BS81266"),
        ("A01", "A1"),
        ("Remy", "Rémy"),
        ("Barlov 2", "Barlow 2"),
        ("GLEN", "GLENN"),
        ("FALELR", "FALLER"),
    ],
)
def test_near_misses(pair):
    assert near_misses([*pair, *pair, "Alpine", "?", ""]) == [pair]


def test_sister_lines_and_joined_spellings_are_no_near_misses():
    sisters = ["BS812-66", "BS812-67", "BS812-6", "BS81-266", "BS812-66-RR", "BS812-66A", "66"]
    sisters += ["NDHWS17-0187-C26", "NDHWS17-0187-H26", "1-11", "11-1", "111", "Line A", "Line B"]
    assert near_misses([*sisters, "Glenn", "GLENN ", "Max", "Rex", "Line 1", "Line 10"]) == []


@given(st.text("abc", min_size=5, max_size=7), st.text("abc", min_size=5, max_size=7))
def test_words_are_near_if_one_slip_apart(one, other):
    def slips(word):
        cuts = [(word[:at], word[at:]) for at in range(len(word))]
        changed = {a + letter + b[1:] for a, b in cuts for letter in ["", *"abc"]}
        return changed | {a + b[1:2] + b[0] + b[2:] for a, b in cuts}

    words = sorted({one, other} | slips(one))
    near = {(a, b) for a in words for b in slips(a) if len(a) >= 5 and b in words and a != b}
    assert near_misses(words) == sorted({tuple(sorted(pair)) for pair in near})


def test_near_misses_of_real_trials(real_data):
    barley = pd.read_csv(real_data / "barley-seasons/plots.csv")["variety"].dropna()
    wheat = pd.read_csv(real_data / "variety-trials/wheat-casselton/input.csv")["variety"]
    assert near_misses([*barley, *wheat]) == [("BS911-119", "BS911_119"), ("SY TEPEE", "TEPEE")]
