"""A stage redoes only the jobs whose inputs changed."""

import datetime as dt
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.core.aside import setting_aside
from aerotrait.core.recalling import recalled, recalling

DONE = []


def shown(value):
    DONE.append(value)
    return repr(value)


def stage(folder, *values):
    """The results, and how many of them were worked out."""
    DONE.clear()
    with recalling(folder, "aerotrait.core.errors"):
        return list(recalled([partial(shown, value) for value in values])), len(DONE)


@dataclass
class Holder:
    value: object


def unlike():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": ["x", None]})
    classes = partial(pd.Categorical, ["low"])
    return [
        *(table, table.rename(columns={"a": "c"}), table.set_axis([1, 0]), table[["b", "a"]]),
        *(table.assign(a=[1, 2]), table.assign(a=[1.0, np.nan]), table.assign(b=["x", "nan"])),
        *(table["a"], table["a"].rename("c"), table["a"].astype("Float64")),
        *(pd.Series(classes(["low", "high"])), pd.Series(classes(["high", "low"]))),
        *(gpd.GeoSeries([shapely.Point(0, north)]) for north in (0, 1e-9)),
        *(np.zeros((2, 3)), np.zeros((3, 2)), np.zeros((2, 3), int)),
        *(np.int64(1), np.int64(2), dt.date(2025, 1, 1), dt.date(2025, 1, 2)),
        *(Holder(table), Holder(None), {"a": 1}, {"a": "1"}, [1, [2]], [[1], 2]),
    ]


def test_any_difference_makes_another_job(tmp_path):
    expected = list(map(repr, unlike()))
    assert stage(tmp_path, *unlike()) == (expected, len(expected))
    assert len(list(tmp_path.iterdir())) == len(expected)
    assert stage(tmp_path, *unlike()) == (expected, 0)


@given(st.lists(st.sets(st.integers(0, 5)), max_size=4))
def test_only_what_the_last_run_lacked_is_done_and_no_more_is_kept(tmp_path_factory, runs):
    folder, before = tmp_path_factory.mktemp("recalled"), set()
    for own in runs:
        assert stage(folder, *own) == (list(map(repr, own)), len(own - before))
        assert len(list(folder.iterdir())) == len(before := own)


def test_a_spoilt_result_is_worked_out_again(tmp_path):
    stage(tmp_path, 1, 2)
    (file := next(tmp_path.iterdir())).write_bytes(file.read_bytes()[:-1])
    assert stage(tmp_path, 1, 2) == (["1", "2"], 1)


def test_a_value_that_cannot_be_told_from_another_is_refused(tmp_path):
    with pytest.raises(AttributeError):
        stage(tmp_path, object())


def test_a_function_with_inputs_of_its_own_is_refused(tmp_path):
    with recalling(tmp_path, "aerotrait.core.errors"), pytest.raises(AttributeError, match="local"):
        list(recalled([partial(lambda: tmp_path)]))


def test_other_code_or_another_library_does_it_again(tmp_path, monkeypatch):
    stage(tmp_path, 1)
    for name in ("code_digest", "_versions"):
        monkeypatch.setattr(f"aerotrait.core.recalling.{name}", lambda *_: "another")
        assert [stage(tmp_path, 1), stage(tmp_path, 1)] == [(["1"], 1), (["1"], 0)]


def test_a_stage_that_is_stopped_keeps_what_it_finished(tmp_path):
    stage(tmp_path, 1)
    with pytest.raises(ZeroDivisionError), recalling(tmp_path, "aerotrait.core.errors"):
        list(recalled([partial(shown, 2), partial(divmod, 1, 0)]))
    assert stage(tmp_path, 1, 2, 3) == (["1", "2", "3"], 1)


def test_outside_a_stage_nothing_is_kept():
    DONE.clear()
    assert [*recalled([partial(shown, 1)]), *recalled([partial(shown, 1)])] == ["1", "1"]
    assert DONE == [1, 1]


def test_what_is_set_aside_is_made_once_and_leaves_no_file(tmp_path):
    DONE.clear()
    with setting_aside(tmp_path) as aside:
        assert [aside.get(n, partial(shown, n)) for n in (1, 2, 1, 3, 2)] == [*"12132"]
    assert (DONE, list(tmp_path.iterdir())) == ([1, 2, 3], [])
