"""Telling a corrected field book from a new one, and putting it in its earlier version's place."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from aerotrait.core.errors import AerotraitError
from aerotrait.core.rules import is_few
from aerotrait.field.records.overlap import Likeness, likeness
from aerotrait.field.records.recognise import recognise_table
from aerotrait.field.tables.cells import is_table
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.intake.draft import Draft
from aerotrait.settings import paths
from aerotrait.settings.schema.trials import FieldBook, PlotLayer

_NEARLY_ALL = 0.9
UNSPELLED: dict[str, Any] = {
    key: FieldBook.model_fields[key].default
    for key in ("encoding", "separator", "decimal", "check_decimal", "date_order")
}


def add_as_correction(draft: Draft, trial: str, path: Path, spelling: dict[str, Any]) -> bool:
    """Deal with a file that may be a version of one of the trial's books, and say if it was."""
    books, spelling = draft.books[trial], UNSPELLED | spelling
    compared = [_compare(book, path, spelling) for book in books]
    found = [own for own, _ in compared]
    namesakes = [at for at, book in enumerate(books) if book.file.name == path.name]
    alike = [at for at, own in enumerate(found) if not is_few(own.same) and _covers(own)]
    only = [0] if draft.hints.replace and len(books) == 1 else []
    if not (candidates := namesakes or alike or only):
        if draft.hints.replace and books:
            raise AerotraitError(
                f"{path} is like none of the books of trial {trial}. Give it the name of the one "
                "that it replaces, or leave out --replace."
            )
        return False
    at = max(candidates, key=lambda at: found[at].same)
    if not draft.hints.replace and (doubt := _doubt(books[at].file, path, found[at])):
        draft.ask(
            f"{path} {doubt}, so it was not added. If it corrects that book, add it with "
            "--replace. If it is another book, give it its own name and a column of dates."
        )
    else:
        put_in_place(draft, trial, books[at].file, path, found[at].changed, compared[at][1])
    return True


def _compare(
    book: FieldBook, path: Path, spelling: dict[str, Any]
) -> tuple[Likeness, dict[str, Any]]:
    """How like a book the file is, and the keys of its `spelling` that the book has to take.

    What the user set by hand, where the book left it open, holds only for much the same cells.
    """
    with suppress(AerotraitError):
        old = read_sheets(book)
        shown = UNSPELLED | (recognise_table(book.file).spelling if is_table(book.file) else {})
        if book.encoding not in (None, shown["encoding"]) and _is_older(spelling["encoding"]):
            spelling = spelling | {"encoding": book.encoding}
        keys = {key: value for key, value in spelling.items() if value != shown[key]}
        found = likeness(old, read_sheets(book.model_copy(update={"file": path, **keys})), book.id)
        alike = _covers(found) and found.same >= _NEARLY_ALL and not found.respelled
        return found, keys if alike else spelling
    return Likeness(), spelling


def _is_older(encoding: str | None) -> bool:
    """Encodings from before Unicode are hard to tell apart, so the user's word on them stands."""
    return encoding is not None and not encoding.startswith("utf")


def _covers(found: Likeness) -> bool:
    return found.covered >= _NEARLY_ALL


def _doubt(old: Path, new: Path, found: Likeness) -> str:
    """Why replacing could lose records: it may be another visit, another scorer or a stale copy."""
    if not old.exists():
        return ""
    if not _covers(found):
        return f"lacks plots, dates or columns of {old.as_posix()}"
    if is_few(found.same) or (old.name != new.name and found.same < _NEARLY_ALL):
        return f"differs from {old.as_posix()} in {found.changed} of its values"
    if new.stat().st_mtime < old.stat().st_mtime:
        return f"is an older version of {old.as_posix()}"
    return ""


def put_in_place(
    draft: Draft, trial: str, old: Path, new: Path, changed: int, keys: dict[str, Any]
) -> None:
    """The book keeps its other settings. A file outside data/ is the user's, and is not written."""
    entries, books, kept = draft.book_entries(trial), draft.books[trial], old
    changes = dict(keys)
    if draft.intake.holds(old) and old.name == new.name and old.exists():
        kept = draft.intake.overwrite(new, old)
        if draft.layers[trial].file == old:
            layer = {key: keys[key] for key in keys if key in PlotLayer.model_fields}
            _change(draft.editor.get("trials", trial, "plots") or {}, layer)
    else:
        changes["file"] = draft.intake.take(new, paths.RECORDS / trial).as_posix()
    for at, book in enumerate(books):
        if book.file == old:
            _change(entries[at], changes)
            books[at] = book.model_copy(update={**keys, "file": new})
            draft.given_books[trial, at] = None
    # Entries that are written out have been changed in place, which keeps their comments.
    if any(entries) and not draft.editor.get("trials", trial, "records"):
        draft.editor.set(("trials", trial, "records"), entries)
    earlier = f", with {changed} value(s) changed. That is kept as {kept.as_posix()}"
    draft.added.done.append(
        f"Trial {trial}: {new} takes the place of {old.as_posix()}{earlier * old.exists()}."
    )


def _change(entry: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if value:
            entry[key] = value
        else:
            entry.pop(key, None)
