"""Which of the tables given to `aerotrait add` hold features, and which start trials."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.tables.cells import is_table
from aerotrait.imagery.byproducts import PHOTO_SUFFIXES, SUFFIXES
from aerotrait.intake.draft import Draft
from aerotrait.intake.tables.recognise import Table
from aerotrait.intake.tables.trials import start_trials


def sort_tables(
    draft: Draft, named: list[Path], inside: list[Path]
) -> tuple[list[Table], list[Table]]:
    """The tables of features, and the others that were read.

    Those in a folder count only if it has no mosaics, whose flights they would repeat.
    """
    rasters = {*SUFFIXES} - {*PHOTO_SUFFIXES}
    tables = [Table.read(path, draft.hints.id) for path in filter(_is_table, named)]
    if not any(path.suffix.lower() in rasters for path in inside):
        found = list(_readable(draft, inside))
        tables += found if any(_has_features(draft, table) for table in found) else []
    flown, others = [], []
    for table in tables:
        if table.guess.is_field_map or draft.hints.kind == "records" or draft.hints.replace:
            others.append(table)
        elif table.has_numbered_visits:
            draft.ask(
                f"The numbers in the headings of {table.path} are not plainly dates or days. Write "
                "them as NDVI_2024-06-03 or NDVI_45DAP, or give each flight's `table` its `visit`.",
                table.path,
            )
        elif draft.hints.kind == "features" or _has_features(draft, table):
            flown.append(table)
        elif table.kind(draft.trait_keys()) == "doubtful":
            names = listing(table.changing or table.measured, 4)
            draft.ask(
                f"Were {names} in {table.path} seen from the air, or measured by hand? Add it "
                "again with --kind features or --kind records.",
                table.path,
            )
        else:
            others.append(table)
    return flown, others


def add_table_plots(draft: Draft, flown: list[Table], others: list[Table]) -> None:
    """A list of plots has them all, which a table of flights need not."""
    for table in (*sorted(others, key=lambda own: -len(own.sheet.rows)), *flown):
        if table.path.suffix.lower() != ".parquet" and not table.guess.is_field_map:
            start_trials(draft, table, beside_flights=bool(flown))
    if len(draft.started) == 1:
        draft.trial = draft.trial or draft.started[0]


def _has_features(draft: Draft, table: Table) -> bool:
    """A book with some indices among its traits stays a book, unless it dates them."""
    if table.path.suffix.lower() == ".parquet":
        return True
    if table.kind(draft.trait_keys()) != "features":
        return False
    return bool(draft.hints.date or table.is_timed or table.is_all_aerial)


def _is_table(path: Path) -> bool:
    return is_table(path) or path.suffix.lower() == ".parquet"


def _readable(draft: Draft, files: list[Path]) -> Iterator[Table]:
    # Photogrammetry writes its logs and calibrations as .txt.
    for path in (path for path in files if _is_table(path) and path.suffix.lower() != ".txt"):
        with suppress(AerotraitError):
            if (table := Table.read(path, draft.hints.id)).guess.id:
                yield table
