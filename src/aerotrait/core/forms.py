"""Results that people write in. What they wrote outlives the next run.

A folder with a form holds the digests of its spreadsheets as they were written. One that differs
from its digest, or has none, is the user's.
"""

import json
import logging
import shutil
from collections.abc import Container
from itertools import count
from pathlib import Path

import xxhash

from aerotrait.core.formats import current_written

log = logging.getLogger(__name__)

TO_MEASURE = "to_measure.csv"
_WRITTEN = ".written.json"
# DVC ignores the forms, so a checkout must not put back their digests either.
_FORMS_WRITTEN = ".to_measure.json"
_SPREADSHEETS = (".csv", ".xlsx", ".xls", ".ods")
_EXCEL_LOCK = "~$"


def keep_edits(folder: Path, draft: Path, merging: bool = False) -> None:
    """Prepare a draft to replace a folder, or to be merged into it, without losing an edit."""
    if merging:
        places = {Path()} if (draft / TO_MEASURE).exists() or (folder / _WRITTEN).exists() else ()
    else:
        marks = [(root, name) for root in (folder, draft) for name in (TO_MEASURE, _WRITTEN)]
        places = {f.parent.relative_to(root) for root, name in marks for f in root.rglob(name)}
    for place in places:
        _keep(folder / place, draft / place, merging)


def _keep(old: Path, new: Path, merging: bool) -> None:
    record = old / _WRITTEN
    present, written = _digests(old), _digests(new)
    earlier = current_written(_read(record) | _read(old / _FORMS_WRITTEN), old, present)
    edited = [
        name for name, d in present.items() if d not in (earlier.get(name), written.get(name))
    ]
    if not (record.exists() or merging):  # an earlier release wrote the folder
        edited = [name for name in edited if name not in written or name == TO_MEASURE]
    new.mkdir(parents=True, exist_ok=True)
    for name in edited:
        if name not in written:
            if not merging:
                shutil.copyfile(old / name, new / name)
        elif name == TO_MEASURE:
            # params.yaml may name it, and its owner may be halfway through the field.
            fresh = _free_name(name, "new", {*edited, *written})
            written[fresh] = written.pop(name)
            (new / name).rename(new / fresh)
            if not merging:
                shutil.copyfile(old / name, new / name)
            log.warning("%s was changed, so it is kept. Today's list is %s.", old / name, fresh)
        else:
            # Old results must not pass for today's.
            aside = _free_name(name, "edited", {*present, *written})
            shutil.copyfile(old / name, new / aside)
            log.warning("%s was changed, so it is kept as %s.", old / name, aside)
    for name in present.keys() - written.keys() - set(edited) if merging else ():
        if name.startswith(f"{Path(TO_MEASURE).stem}_"):  # an earlier list for the Field Book app
            (old / name).unlink()
            (old / name).with_suffix(".trt").unlink(missing_ok=True)
    _write(earlier | written if merging else written, new)


def set_aside(file: Path) -> None:
    """Make room for a new result, where the user has changed the old one."""
    aside = _free_name(file.name, "edited", {own.name for own in file.parent.iterdir()})
    file.rename(file.with_name(aside))
    log.warning("%s was changed, so it is kept as %s.", file, aside)


def _read(record: Path) -> dict[str, str]:
    return json.loads(record.read_bytes()) if record.exists() else {}


def _write(digests: dict[str, str], folder: Path) -> None:
    forms = {name: d for name, d in digests.items() if name.startswith(Path(TO_MEASURE).stem)}
    others = {name: d for name, d in digests.items() if name not in forms}
    for record, own in ((_FORMS_WRITTEN, forms), (_WRITTEN, others)):
        (folder / record).write_bytes(json.dumps(own, indent=2, sort_keys=True).encode())


def _digests(folder: Path) -> dict[str, str]:
    return {
        file.name: xxhash.xxh3_128_hexdigest(file.read_bytes())
        for file in sorted(folder.glob("*"))
        if file.suffix.lower() in _SPREADSHEETS and not file.name.startswith(_EXCEL_LOCK)
    }


def _free_name(name: str, word: str, taken: Container[str]) -> str:
    stem, suffix = Path(name).stem, Path(name).suffix
    names = (f"{stem}.{word}{number if number > 1 else ''}{suffix}" for number in count(1))
    return next(each for each in names if each not in taken)
