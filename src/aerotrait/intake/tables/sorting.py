"""Which of the tables given to `aerotrait add` hold features, and which start trials."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.tables.app_ids import APP_ID
from aerotrait.field.tables.cells import is_table, is_vector
from aerotrait.imagery.byproducts import PHOTO_SUFFIXES, SUFFIXES
from aerotrait.intake.draft import Draft
from aerotrait.intake.tables.recognise import Kind, Table
from aerotrait.intake.tables.trials import start_trials

_RASTERS = {*SUFFIXES} - {*PHOTO_SUFFIXES}


def sort_tables(
    draft: Draft, named: list[Path], inside: list[Path]
) -> tuple[list[Table], list[Table]]:
    """The tables of features, and the others that were read.

    Those in a folder count only if no mosaics are given, whose flights they would repeat.
    """
    hints = draft.hints
    given = any(path.suffix.lower() in _RASTERS for path in (*named, *inside))
    flights = (own for own in draft.params.flights.values() if hints.trial in (None, own.trial))
    kind_of = partial(_kind, draft, given or any(not own.table for own in flights))
    paths = [p for p in named if _is_table(p) or (is_vector(p) and hints.kind == "features")]
    tables = [Table.read(path, hints.id) for path in paths]
    found = [] if given else list(_readable(draft, inside))
    if any(table.is_timed and kind_of(table) == "features" for table in found):
        tables += found
    flown, books = [], []
    for table in tables:
        if (kind := kind_of(table)) == "doubtful" and not table.has_numbered_visits:
            kind = _asked(draft, table)
        if kind == "features" and (hints.date or _stands_alone(table)):
            flown.append(table)
        elif kind == "doubtful":
            draft.ask(_question(table), table.path)
        else:
            books.append(table)
            if kind == "features" and not given:
                draft.ask(f"{table.path} may have features too. To use them, add it with --date.")
    return flown, books


def possible_layers(draft: Draft, named: list[Path], flown: list[Table]) -> list[Path]:
    """Features may come with the shapes or coordinates of a new trial that has no other layer."""
    others = [path for path in named if path not in {table.path for table in flown}]
    is_new = draft.trial not in draft.layers if draft.trial else not draft.layers
    if not is_new or any(map(is_vector, others)):
        return others
    return others + [own.path for own in flown if is_vector(own.path) or draft.hints.size_m][:1]


def add_table_plots(draft: Draft, flown: list[Table], books: list[Table]) -> None:
    """A list of plots has them all, which a table of flights need not."""
    for table in (*sorted(books, key=lambda own: -len(own.sheet.rows)), *flown):
        if is_table(table.path) and not (table.guess.is_field_map or APP_ID in table.sheet.names):
            start_trials(draft, table, beside_flights=bool(flown))
    if len(draft.started) == 1:
        draft.trial = draft.trial or draft.started[0]


def _kind(draft: Draft, beside_mosaics: bool, table: Table) -> Kind:
    hints = draft.hints
    if table.guess.is_field_map or hints.kind == "records" or hints.replace:
        return "records"
    if APP_ID in table.sheet.names:
        return "records"
    if table.has_numbered_visits and not beside_mosaics:
        return "doubtful"
    if hints.kind == "features" or not is_table(table.path):
        return "features"
    return table.kind(draft.trait_keys(), beside_mosaics)


def _asked(draft: Draft, table: Table) -> Kind:
    names = listing(table.changing or table.measured, 4)
    seen = draft.questions.confirm(f"Were {names} in {table.path} seen from the air?", None)
    return "doubtful" if seen is None else "features" if seen else "records"


def _stands_alone(table: Table) -> bool:
    """A book with some indices among its traits stays a book, unless it dates them."""
    return table.is_timed or table.is_all_aerial or not is_table(table.path)


def _question(table: Table) -> str:
    if table.has_numbered_visits:
        return (
            f"The numbers in the headings of {table.path} are not plainly dates or days. Write "
            "them as NDVI_2024-06-03 or NDVI_45DAP, or add a field book with --kind records."
        )
    return (
        f"Were {listing(table.changing or table.measured, 4)} in {table.path} seen from the air, "
        "or measured by hand? Add it again with --kind features or --kind records."
    )


def _is_table(path: Path) -> bool:
    return is_table(path) or path.suffix.lower() == ".parquet"


def _readable(draft: Draft, files: list[Path]) -> Iterator[Table]:
    # Photogrammetry writes its logs and calibrations as .txt.
    for path in (path for path in files if _is_table(path) and path.suffix.lower() != ".txt"):
        with suppress(AerotraitError):
            if (table := Table.read(path, draft.hints.id)).guess.id:
                yield table
