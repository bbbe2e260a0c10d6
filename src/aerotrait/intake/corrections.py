"""Telling a corrected field book from a new one, and putting it in its earlier version's place."""

from pathlib import Path

from aerotrait.core.errors import AerotraitError
from aerotrait.field.records.overlap import Likeness, likeness
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.intake.draft import Draft
from aerotrait.settings import paths
from aerotrait.settings.schema.trials import FieldBook

_NEARLY_ALL, _HALF = 0.9, 0.5
_UNLIKE = Likeness(covered=0.0, same=0.0, changed=0)


def add_as_correction(draft: Draft, trial: str, path: Path) -> bool:
    """Deal with a file that may be a version of one of the trial's books, and say if it was."""
    books = draft.books[trial]
    found = {at: _compare(book, path) for at, book in enumerate(books)}
    namesakes = [at for at, book in enumerate(books) if book.file.name == path.name]
    alike = [at for at, own in found.items() if own.same >= _HALF and own.covered >= _NEARLY_ALL]
    only = list(found) if draft.hints.replace and len(books) == 1 else []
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
        _replace(draft, trial, books[at].file, path, found[at])
    return True


def _compare(book: FieldBook, path: Path) -> Likeness:
    try:
        old, new = read_sheets(book), read_sheets(book.model_copy(update={"file": path}))
        return likeness(old, new, book.id)
    except AerotraitError:
        return _UNLIKE


def _doubt(old: Path, new: Path, found: Likeness) -> str:
    """Why replacing could lose records: it may be another visit, another scorer or a stale copy."""
    if not old.exists():
        return ""
    if found.covered < _NEARLY_ALL:
        return f"lacks plots, dates or columns of {old.as_posix()}"
    if found.same < (_HALF if old.name == new.name else _NEARLY_ALL):
        return f"differs from {old.as_posix()} in {found.changed} of its values"
    if new.stat().st_mtime < old.stat().st_mtime:
        return f"is an older version of {old.as_posix()}"
    return ""


def _replace(draft: Draft, trial: str, old: Path, new: Path, found: Likeness) -> None:
    """The book keeps its settings. A file outside data/ is the user's own, and is never written."""
    entries, books, kept = draft.book_entries(trial), draft.books[trial], old
    if draft.intake.holds(old) and old.name == new.name and old.exists():
        kept = draft.intake.overwrite(new, old)
    else:
        target = draft.intake.take(new, paths.RECORDS / trial)
        for entry, book in zip(entries, books, strict=True):
            if book.file == old:
                entry["file"] = target.as_posix()
        draft.editor.set(("trials", trial, "records"), entries)
    books[:] = [b.model_copy(update={"file": new}) if b.file == old else b for b in books]
    earlier = f", with {found.changed} value(s) changed. That is kept as {kept.as_posix()}"
    draft.added.done.append(
        f"Trial {trial}: {new} takes the place of {old.as_posix()}{earlier * old.exists()}."
    )
