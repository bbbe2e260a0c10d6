"""Taking in what the Field Book app exports: zipped, in two layouts, and again every day."""

import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd

from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import replacing
from aerotrait.core.rules import is_few
from aerotrait.field.records.recognise import Guess
from aerotrait.field.tables.app_ids import APP_ID
from aerotrait.field.tables.cells import MAX_TABLE_BYTES, refuse_beyond
from aerotrait.field.tables.notation import is_missing
from aerotrait.field.tables.sheets import Sheet, read_sheets
from aerotrait.intake.corrections import UNSPELLED, put_in_place
from aerotrait.intake.draft import Draft
from aerotrait.intake.ledger import files_in
from aerotrait.settings.project import ProjectFolder

_DATABASE, _TABLE = "_database.csv", "_table.csv"
_READING = ["trait", "value", "timestamp"]


def with_app_exports(project: ProjectFolder, given: list[Path]) -> list[Path]:
    """The paths with the app's zips opened, and with the exports in folders named."""
    inside = (path for folder in filter(Path.is_dir, given) for path in files_in(folder))
    exports = [path for path in inside if path.name.endswith((_DATABASE, _TABLE))]
    opened = [own for path in given for own in _unzipped(project, path) or [path]]
    return [*opened, *(path for path in exports if _has_app_ids(path) and path not in given)]


def _has_app_ids(path: Path) -> bool:
    with path.open("rb") as file:
        return APP_ID.encode() in file.readline(10_000)


def _unzipped(project: ProjectFolder, path: Path) -> list[Path]:
    """Each field's database layout, which has all that its table has, or else that."""
    if not (path.suffix.lower() == ".zip" and zipfile.is_zipfile(path)):
        return []
    with zipfile.ZipFile(path) as packed:
        members = {Path(own.filename).name: own for own in packed.infolist()}
        if any(name.lower().endswith(".shp") for name in members):
            return []
        tables = [name for name in members if name.endswith(_TABLE)]
        names = [name for name in members if name.endswith(_DATABASE)]
        names += [name for name in tables if name.removesuffix(_TABLE) + _DATABASE not in members]
        folder = project.cache / "unzipped" / input_digest(path)[:8] if names else Path()
        for name in names:
            refuse_beyond(f"{path}, {name}", members[name].file_size, MAX_TABLE_BYTES, "bytes")
            try:
                content = packed.read(members[name])
            except (zipfile.BadZipFile, RuntimeError) as error:
                raise AerotraitError(f"{path} cannot be read ({error}). Export it again.") from None
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
    return [folder / name for name in names]


def app_trial(draft: Draft, sheet: Sheet) -> str | None:
    """The trial that the IDs of one of our field files name."""
    if APP_ID not in sheet.distinct:
        return None
    named = [name for name in sheet.texts("trial", "id").unique() if name]
    known = [name for name in named if name in draft.layers]
    if len(named) == 1 and (known or draft.hints.trial):
        if known and draft.hints.trial not in (None, *known):
            raise AerotraitError(f"{sheet.place} is of trial {known[0]}. Leave out --trial.")
        return known[0] if known else draft.only_trial("A field book")
    raise AerotraitError(
        f"{sheet.place} has plots of {listing(named) or 'no trial'}, and the project has "
        f"{listing(draft.layers) or 'no trial'}. Export each field by itself, and if its trial "
        "has been renamed, give the new name with --trial."
    )


def add_as_export(draft: Draft, trial: str, path: Path, guess: Guess) -> bool:
    """Deal with an export that is empty or repeats an earlier one, and say if it was either."""
    if (new := _readings(draft, guess.sheet)) is None:
        return False
    if new.empty and set(guess.traits) <= set(draft.so_far().trials[trial].plot_tags()):
        draft.ask(f"{path} has no values. Record some in Field Book, and add what that exports.")
        return True
    replaced = False
    for book in list(draft.books[trial]):
        old = None
        with suppress(AerotraitError):
            old = _readings(draft, read_sheets(book)[0])
        if old is None or not _is_same_work(old, new):
            continue
        was = book.file.as_posix()
        if replaced:
            if not _would_lose(old, new):
                draft.ask(f"{path} has all of {was} too. Take that out of the trial's `records`.")
        elif "timestamp" in old and "timestamp" not in new:
            draft.ask(
                f"{path} was not added: it repeats {was} without the dates and repeated values. "
                "If it has new values, export the field in the Database format."
            )
            return True
        elif _is_older(new, old) and not draft.hints.replace:
            draft.ask(
                f"{path} was not added: it is an earlier export than {was}, or has fewer values. "
                "If it is the right one, add it with --replace."
            )
            return True
        elif draft.hints.replace or not _would_lose(old, new):
            replaced = True
            put_in_place(
                draft, trial, book.file, path, _changed(old, new), UNSPELLED | guess.spelling
            )
    return replaced


def _readings(draft: Draft, sheet: Sheet) -> pd.DataFrame | None:
    """`plot`, `trait`, `value` and any `timestamp`, or None if the table is no export."""
    if APP_ID not in sheet.distinct:
        return None
    cells = sheet.rows.set_axis(sheet.headings, axis=1)[sheet.distinct]
    cells = cells.assign(plot=sheet.texts(APP_ID, "id"))
    if set(_READING) <= set(cells):
        found = cells[["plot", *_READING]]
    else:
        traits = [own.column or name for name, own in draft.params.traits.items()]
        found = cells.filter(["plot", *traits]).melt("plot", var_name="trait")
    return found[~is_missing(found["value"].astype("str"))]


def _is_same_work(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Another tablet has other plots or values, and never the same moments."""
    if "timestamp" in old and "timestamp" in new:
        return not old.merge(new, on=["plot", "trait", "timestamp"]).empty
    alike = old.merge(new).drop_duplicates(["plot", "trait"])
    fewest = min(len(own.drop_duplicates(["plot", "trait"])) for own in (old, new))
    return fewest > 0 and not is_few(len(alike) / fewest)


def _is_older(new: pd.DataFrame, old: pd.DataFrame) -> bool:
    earlier = "timestamp" in old and new["timestamp"].max() < old["timestamp"].max()
    return earlier or len(new) < len(old)


def _would_lose(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """The app leaves out hidden traits, and a second visit overwrites the first's values."""
    is_dated = "timestamp" in old and "timestamp" in new
    old, new = (own.assign(day=own["timestamp"].str[:10] if is_dated else "") for own in (old, new))
    keys = ["plot", "trait", "day"]
    kept = old[keys].merge(new[keys].drop_duplicates().assign(kept=1), how="left").fillna(0)
    return bool(is_few(kept.groupby(["trait", "day"])["kept"].mean()).any())


def _changed(old: pd.DataFrame, new: pd.DataFrame) -> int:
    keys = ["plot", "trait", "value"]
    return len(old) - len(old[keys].merge(new[keys].drop_duplicates()))
