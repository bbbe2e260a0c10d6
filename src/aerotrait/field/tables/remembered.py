"""A table that many trials and flights share is parsed once: a large one, once for all stages."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd

from aerotrait.core.digests import code_digest, digest_of, input_digest
from aerotrait.core.files import read_json, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.field.tables.cells import MAX_TABLE_BYTES, Cells, read_cells
from aerotrait.settings.schema.trials import Spelling

# A smaller file is parsed about as fast as its cells are fetched.
_FROM_BYTES = 200_000
# A table of flights, with its plots and its field book.
_FILES_IN_MEMORY = 3


def remembered_cells(
    file: Path, spelling: Spelling, sheets: Sequence[str] = (), cache: Path | None = None
) -> list[Cells]:
    """What `read_cells` gives. The same content gives the same objects, so do not change them."""
    try:
        fit = file.is_file() and file.stat().st_size <= MAX_TABLE_BYTES
        digest = fit and input_digest(file, cache)
    except OSError:
        digest = False
    if not digest:
        return read_cells(file, spelling, sheets)  # which says what is wrong with it
    return [*_cells(file, digest, spelling.encoding, spelling.separator, tuple(sheets), cache)]


@lru_cache(_FILES_IN_MEMORY)
def _cells(
    file: Path,
    digest: str,
    encoding: str | None,
    separator: str | None,
    sheets: tuple[str, ...],
    cache: Path | None,
) -> list[Cells]:
    spelling = Spelling(encoding=encoding, separator=separator)
    if cache is None or file.stat().st_size < _FROM_BYTES:
        return read_cells(file, spelling, sheets)
    asked = [str(file), encoding, separator, sheets]
    folder = cache / "tables" / digest_of(asked, digest, code_digest(__name__))
    if (index := folder / "sheets.json").exists():
        return [_fetched(folder / str(at), *own) for at, own in enumerate(read_json(index))]
    found = read_cells(file, spelling, sheets)
    write_json([_kept(cells, folder / str(at)) for at, cells in enumerate(found)], index)
    return found


def _kept(cells: Cells, folder: Path) -> list[object]:
    widths = None if cells.widths is None else cells.widths.to_frame()
    for name, grid in {"text": cells.text, "typed": cells.typed, "widths": widths}.items():
        if grid is not None:
            write_parquet(grid.rename(columns=str), folder / name)
    plain = {key: getattr(cells, key) for key in ("place", "encoding", "separator", "name")}
    marked = {key: sorted(getattr(cells, key)) for key in ("formulas", "merged")}
    return [plain, marked]


def _fetched(folder: Path, plain: dict[str, str], marked: dict[str, list[list[int]]]) -> Cells:
    def grid(name: str) -> pd.DataFrame | None:
        if not (folder / name).exists():
            return None
        stored = read_parquet(folder / name).rename(columns=int)
        return stored.set_axis(pd.RangeIndex(1, len(stored) + 1))

    widths = grid("widths")
    formulas, merged = (frozenset((row, at) for row, at in own) for own in marked.values())
    return Cells(
        text=grid("text"),
        typed=grid("typed"),
        widths=None if widths is None else widths[0],
        formulas=formulas,
        merged=merged,
        **plain,
    )
