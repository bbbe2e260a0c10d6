"""Writing and reading the product's own tables."""

import codecs
import io
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from aerotrait.core.files import replacing
from aerotrait.core.formats import TABLE_FORMAT, require_readable

_FORMAT_KEY = b"aerotrait_format"
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = r"^(?![+-]?\d+(?:[.,]\d+)?$)(?=[=+\-@\t\r])"


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    return _spelled(table).decode()


def write_csv(table: pd.DataFrame, target: Path, for_people: bool = True) -> None:
    """Write UTF-8. Excel reads it as such only after a byte order mark, which ASCII can spare."""
    text = _spelled(table)
    with replacing(target) as draft:
        draft.write_bytes(codecs.BOM_UTF8 + text if for_people and not text.isascii() else text)


def _spelled(table: pd.DataFrame) -> bytes:
    """Arrow spells decimals ten times as fast as pandas, but cannot quote just some cells."""
    columns = {str(at): _cells(column) for at, (_, column) in enumerate(table.items())}
    header = pd.DataFrame(columns=_as_text(table.columns.to_series()))
    header.to_csv(file := io.BytesIO(), index=False, lineterminator="\n")
    texts = (column for column in columns.values() if column.dtype.kind != "f")
    if len(columns) < 2 or any(column.str.contains(r'[,"\r\n]').any() for column in texts):
        pd.DataFrame(columns).to_csv(file, header=False, index=False, lineterminator="\n")
    else:
        options = csv.WriteOptions(include_header=False, quoting_style="none")
        csv.write_csv(pa.table(columns), file, options)
    return file.getvalue()


def _cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "O":
        return _as_text(column)
    # Arrow writes 1.0 as 1, and a column of those would be read back as integers.
    decimals = column.dtype.kind == "f" and (column > np.floor(column)).any()
    return column if decimals else column.astype("str")


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.astype("string[python]").str.replace(_FORMULA, "'", regex=True)


def write_parquet(table: pd.DataFrame, target: Path) -> None:
    """Store a table with the version of its format."""
    arrow = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
    metadata = {**arrow.schema.metadata, _FORMAT_KEY: str(TABLE_FORMAT).encode()}
    # Decimals seldom repeat, and finding that out takes five times as long as writing them.
    repeating = [own.name for own in arrow.schema if not pa.types.is_floating(own.type)]
    with replacing(target) as draft:
        pq.write_table(arrow.replace_schema_metadata(metadata), draft, use_dictionary=repeating)


def read_parquet(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    """Read a table that `write_parquet` stored."""
    with pq.ParquetFile(path) as stored:
        version = int((stored.schema_arrow.metadata or {}).get(_FORMAT_KEY, TABLE_FORMAT))
        require_readable(path, version, TABLE_FORMAT)
        return stored.read(columns, use_threads=False).to_pandas(use_threads=False)


def write_layers(layers: Mapping[str, Any], target: Path) -> None:
    """Write GeoDataFrames as the named layers of one GeoPackage."""
    with replacing(target) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        for name, layer in layers.items():
            *columns, fid, geometry = _distinct([*layer.columns, "fid", "geom"])
            named = layer.set_axis(columns, axis=1).set_geometry(
                columns[layer.columns.get_loc(layer.geometry.name)]
            )
            options = {"index": False, "use_arrow": True, "FID": fid, "GEOMETRY_NAME": geometry}
            named.to_file(draft, layer=name, driver="GPKG", **options)


def _distinct(names: Iterable[str]) -> list[str]:
    """Names that differ in more than case, as a GeoPackage's columns must.

    >>> _distinct(["Rep", "FID", "rep", "fid"])
    ['Rep', 'FID', 'rep_', 'fid_']
    """
    taken: dict[str, str] = {}
    for name in names:
        while name.lower() in taken:
            name += "_"
        taken[name.lower()] = name
    return list(taken.values())


def read_output(file: Path, text: Iterable[str]) -> pd.DataFrame:
    """One of our CSV files, with these columns as text and without the quotes against formulas."""
    table = pd.read_csv(file, dtype=dict.fromkeys(text, "str"), keep_default_na=False, na_values="")
    for name in table.select_dtypes("str"):
        table[name] = unguarded(table[name])
    return table


def guarded(text: str) -> str:
    """Text as our CSV files hold it."""
    return re.sub(_FORMULA, "'", text)


def unguarded(texts: pd.Series) -> pd.Series:
    """Cells of one of our CSV files, without the quotes against formulas."""
    return texts.str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
