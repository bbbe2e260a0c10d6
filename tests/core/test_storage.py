import ast
import csv
import datetime as dt
import hashlib
import io
import os
import runpy

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.core import digests
from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import adding_to, replacing
from aerotrait.core.tables import csv_text, read_parquet


def test_a_failed_write_leaves_the_old_folder_and_no_draft(tmp_path):
    (tmp_path / "result").mkdir()
    (tmp_path / "result/old").touch()
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "result") as draft:
        draft.mkdir()
        (draft / "new").touch()
        raise OSError("full")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["old", "result"]


def test_a_replaced_folder_keeps_nothing_and_a_users_folder_keeps_their_files(tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "old").touch()
    with replacing(tmp_path / "ours") as first, adding_to(tmp_path / "theirs") as second:
        first.mkdir()
        (first / "new").touch()
        (second / "new").touch()
    assert [path.name for path in (tmp_path / "ours").iterdir()] == ["new"]
    assert sorted(path.name for path in (tmp_path / "theirs").iterdir()) == ["new", "old"]


@given(st.text("=+-@\t1A(.,\"' ", min_size=1, max_size=6))
def test_no_cell_of_a_csv_is_a_formula(text):
    rows = list(csv.reader(io.StringIO(csv_text(pd.DataFrame({text: [text], "n": [-1.5]})))))
    for cell in (rows[0][0], rows[1][0]):
        assert cell in (text, "'" + text)
        assert cell[0] not in "=+-@\t" or cell[1:].replace(".", "").replace(",", "").isdigit()
    assert rows[1][1] == "-1.5"


@given(
    decimals=st.lists(st.floats(), min_size=3, max_size=3),
    text=st.text('a0,"\n é;', min_size=1, max_size=4),
)
def test_a_csv_reads_back_as_the_one_that_pandas_writes(decimals, text):
    table = pd.DataFrame(
        {
            "id, as text": ["007", None, text],
            "decimals": decimals,
            "single": np.array([0.1, np.nan, 3], "float32"),
            "whole": [1.0, 0.0, 255.0],
            "rank": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "class": pd.Categorical(["low", None, "high"]),
            "day": pd.to_datetime(["2024-06-01", None, "2024-06-03"]),
            "mixed": [dt.date(2024, 6, 1), 2.5, None],
            "empty": np.nan,
        }
    )
    ours, theirs = (
        pd.read_csv(io.StringIO(each), dtype={"id, as text": "str"})
        for each in (csv_text(table), table.to_csv(index=False))
    )
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-14, atol=0)


def test_only_the_cells_that_need_quotes_get_them():
    table = pd.DataFrame({"id": ["a", "b"], "class": ["low, high", None], "rank": [1, 2]})
    assert csv_text(table.assign(z=0.5)) == 'id,class,rank,z\na,"low, high",1,0.5\nb,,2,0.5\n'
    assert csv_text(table[["class"]]) == 'class\n"low, high"\n""\n'


def test_a_code_digest_follows_every_import_of_ours_and_skips_only_docstrings():
    modules = digests._modules()
    for module, file in modules.items():
        text, named, docstrings = file.read_text(encoding="utf-8"), set(), set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, module
                named |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                docstrings.add(node.lineno)
        assert digests._loaded_with(module) | {"aerotrait"} >= named & modules.keys(), module
        found = digests._STRING_OR_COMMENT.finditer("\n" + text)
        skipped = {text.count("\n", 0, each.start()) + 1 for each in found if each[0][0] == "\n"}
        assert skipped <= docstrings, module


CODE = {
    "__init__.py": "",
    "stage.py": "from aerotrait.a.one import f\nfrom aerotrait.a.two import g\n\nf('# 1')\n",
    "a/__init__.py": '"""A package."""\n',
    "a/one.py": "f = g = print\n",
    "a/two.py": "f = g = repr\n",
}
MOVED = "from aerotrait.a.two import g\nfrom aerotrait.b.first import f\n\nf('# 1')\n"


@pytest.mark.parametrize(
    ("edits", "counts"),
    [
        ({"a/one.py": '"""Why\nso."""\n\n# It\'s so.\nf = g = print  # "both\n'}, False),
        ({"stage.py": MOVED, "b/__init__.py": "", "b/first.py": CODE["a/one.py"]}, False),
        ({"a/unused.py": "h = 1"}, False),
        ({"a/__init__.py": "SCALE = 2"}, True),
        ({"stage.py": CODE["stage.py"].replace("# 1", "# 2")}, True),
        ({"a/one.py": CODE["a/two.py"], "a/two.py": CODE["a/one.py"]}, True),
    ],
    ids=["prose", "moved", "unused", "package", "string", "swapped"],
)
def test_a_code_digest_follows_what_runs(tmp_path, edits, counts):
    def digest(files, package):
        for name, text in files.items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_text(text, encoding="utf-8")
        fresh = runpy.run_path(digests.__file__)["code_digest"]  # without what it remembers
        fresh.__wrapped__.__globals__["_PACKAGE"] = package
        return fresh("aerotrait.stage")

    before = digest(CODE, tmp_path / "before/aerotrait")
    assert (digest(CODE | edits, tmp_path / "after/aerotrait") != before) == counts


def test_a_file_has_its_xxh3_and_is_still_known_by_its_earlier_sha256(tmp_path):
    (file := tmp_path / "m.tif").write_bytes(b"a")
    now, then = (
        digests.digest_of([".tif"], [method(b"a").hexdigest()])
        for method in (xxhash.xxh3_128, hashlib.sha256)
    )
    assert input_digest(file) == now
    assert digests.has_digest(file, now) and digests.has_digest(file, then)
    file.write_bytes(b"b")
    assert not digests.has_digest(file, then)


def test_a_table_from_a_newer_release_is_refused(tmp_path):
    table = pa.table({"a": [1]}).replace_schema_metadata({"aerotrait_format": "99"})
    pq.write_table(table, tmp_path / "t.parquet")
    with pytest.raises(AerotraitError, match="Upgrade"):
        read_parquet(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("main", "other"),
    [("p.shp", "p.dbf"), ("P.SHP", "P.PRJ"), ("m.tif", "m.tif.aux.xml"), ("m.vrt", "part.tif")],
)
def test_a_digest_covers_the_files_that_an_input_needs(tmp_path, main, other):
    vrt = '<VRTDataset><SourceFilename relativeToVRT="1">part.tif</SourceFilename></VRTDataset>'
    (tmp_path / main).write_text(vrt, encoding="utf-8")
    (tmp_path / other).write_bytes(b"1")
    before = input_digest(tmp_path / main)
    (tmp_path / "unrelated.dbf").write_bytes(b"1")
    assert input_digest(tmp_path / main) == before
    (tmp_path / other).write_bytes(b"2")
    assert input_digest(tmp_path / main) != before


def test_a_large_file_is_read_once_but_an_edit_that_keeps_its_time_is_seen(tmp_path, monkeypatch):
    reads, real_hash = [], digests._hash
    monkeypatch.setattr(digests, "_hash", lambda path: reads.append(path) or real_hash(path))
    monkeypatch.setattr(digests, "_SETTLED_AFTER_S", -1)
    file = tmp_path / "m.tif"
    file.write_bytes(b"a" * 2**20)
    first, stat = input_digest(file, tmp_path), file.stat()
    assert (input_digest(file, tmp_path), len(reads)) == (first, 1)
    while file.stat().st_ctime_ns == stat.st_ctime_ns:
        file.write_bytes(b"b" * 2**20)
        os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert input_digest(file, tmp_path) != first


def test_a_users_package_counts_by_every_file_and_not_by_its_comments(tmp_path, monkeypatch):
    (tmp_path / "breeders_own").mkdir()
    (tmp_path / "breeders_own/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    def digest(helper):
        (tmp_path / "breeders_own/helper.py").write_text(helper, encoding="utf-8")
        return digests.users_code_digest("breeders_own")

    assert digest("K = 1\n") == digest("# Why.\nK = 1  # one\n") != digest("K = 2\n")
    assert digest('K = (\n    """a"""\n)\n') != digest('K = (\n    """b"""\n)\n')
    assert digests.users_code_digest("sklearn") == ""
