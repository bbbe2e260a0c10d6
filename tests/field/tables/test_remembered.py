"""A table is parsed once for all who read it, and again as soon as it says something else."""

import os

import pytest

from aerotrait.core.errors import AerotraitError
from aerotrait.field.tables import remembered
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.settings.schema.trials import Table


@pytest.fixture
def book(tmp_path):
    (file := tmp_path / "book.csv").write_text("plot,row,ht\n1,7,80\n2,8,90\nMean,,85\n", "utf-8")
    return Table(file=file, id="plot")


def test_many_trials_share_one_parsing(book, monkeypatch):
    parsed, parse = [], remembered.read_cells
    monkeypatch.setattr(remembered, "read_cells", lambda *a: parsed.append(a[0]) or parse(*a))
    for row in ("7", "8"):
        own = Table(file=book.file, id="row", where={"row": row})
        (sheet,) = read_sheets(own)
        assert sheet.ids(own.id)[sheet.matches(own.where)].tolist() == [row]
    assert read_sheets(book)[0].ids(book.id).tolist() == ["1", "2", "Mean"]
    assert parsed == [book.file]


def test_a_correction_that_keeps_the_size_and_the_time_is_read(book):
    assert read_sheets(book)[0].texts("ht", "").iloc[0] == "80"
    before = book.file.stat()
    book.file.write_bytes(book.file.read_bytes().replace(b"80", b"70"))
    os.utime(book.file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_sheets(book)[0].texts("ht", "").iloc[0] == "70"


def test_one_readers_changes_and_settings_do_not_reach_the_next(book):
    (sheet,) = read_sheets(book)
    ids, notes = sheet.ids(book.id), sheet.notes(book.id)
    ids.iloc[0] = notes.iloc[0] = "changed"
    assert read_sheets(Table(file=book.file, id="plot", decimal=","))[0].decimal == ","
    (again,) = read_sheets(book)
    assert (again.decimal, again.ids(book.id).iloc[0]) == (None, "1")
    assert again.notes(book.id).notna().tolist() == [False, False, True]


def test_a_faulty_table_is_refused_every_time(book):
    book.file.write_text("plot,ht\n1,80\n2,90,5\n3,70\n", "utf-8")
    for _ in range(2):
        with pytest.raises(AerotraitError, match="row 3 has 3 cells"):
            read_sheets(book.model_copy(update={"separator": ","}))
