"""The cells of a large table, kept on disk so that each stage need not parse it again."""

from pathlib import Path

import pandas as pd

from aerotrait.core.digests import code_digest, digest_of, input_digest
from aerotrait.core.files import read_json, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.field.tables.cells import Cells, read_cells
from aerotrait.settings.schema.trials import Table

# A smaller file is parsed about as fast as its cells are fetched.
_FROM_BYTES = 200_000


def remembered_cells(table: Table, cache: Path | None) -> list[Cells]:
    """What `read_cells` gives."""
    file = table.file
    if cache is None or not file.is_file() or file.stat().st_size < _FROM_BYTES:
        return read_cells(file, table, table.sheet)
    asked = [str(file), table.encoding, table.separator, table.sheet]
    folder = cache / "tables" / digest_of(asked, input_digest(file, cache), code_digest(__name__))
    if (index := folder / "sheets.json").exists():
        return [_fetched(folder / str(at), *own) for at, own in enumerate(read_json(index))]
    found = read_cells(file, table, table.sheet)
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
