"""Writing results so that a reader sees the old file or the whole new one, never a part."""

import errno
import json
import os
import secrets
import shutil
import socket
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from aerotrait.core.errors import AerotraitError
from aerotrait.core.forms import keep_edits

_SCRATCH = f".partial-{zlib.crc32(socket.gethostname().encode()):x}"
_NEARLY_FULL_BYTES = 1_000_000


def _scratch_name() -> str:
    return f"{_SCRATCH}-{os.getpid()}-{secrets.token_hex(3)}"


def remove_abandoned_drafts(folder: Path) -> None:
    """Undo what this machine's killed processes were writing, anywhere under a folder."""
    _undo(folder.rglob(f"{_SCRATCH}-*"))


def _undo(drafts: Iterable[Path]) -> None:
    for left in list(drafts):
        _, _, pid, _, *set_aside = left.name.split("-", 4)
        if not psutil.pid_exists(int(pid)):
            if set_aside and left.exists() and not left.with_name(*set_aside).exists():
                left.rename(left.with_name(*set_aside))
            shutil.rmtree(left, ignore_errors=True)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """An empty folder from which files can be renamed into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    # Drafts within drafts would soon pass the 260 characters that Windows allows a path.
    outer = [each for each in (folder, *folder.parents) if each.name.startswith(_SCRATCH)]
    scratch = (outer[-1].parent if outer else folder) / _scratch_name()
    scratch.mkdir()  # on Windows, what is made under `mkdtemp` stays private after the rename
    try:
        yield scratch
    except Exception as error:
        if not isinstance(error, AerotraitError):
            _require_room(folder, _NEARLY_FULL_BYTES)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _require_room(folder: Path, least: int = 1) -> None:
    """On a full disk, GDAL fails in words of its own, or leaves a file cut short with no error."""
    total, _, free = shutil.disk_usage(folder)
    if total and free < least:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it takes the target's place on success.

    Spreadsheets that the user changed beside a form are kept: see `forms`.
    """
    with _scratch(target.parent) as scratch:
        draft = scratch / target.name
        yield draft
        _require_room(scratch)
        if draft.is_dir():
            _undo(target.parent.glob(f"{_SCRATCH}-*"))
            keep_edits(target, draft)
        if draft.is_dir() and target.is_dir():
            _swap(draft, target)
        else:
            os.replace(draft, target)  # noqa: PTH105


def _swap(draft: Path, target: Path) -> None:
    """A folder cannot be renamed over another, so the old one steps aside until the new is in."""
    aside = target.with_name(f"{_scratch_name()}-{target.name}")
    try:
        target.rename(aside)
        os.replace(draft, target)  # noqa: PTH105
    finally:
        if not target.exists():
            aside.rename(target)
        shutil.rmtree(aside, ignore_errors=True)


def write_json(content: Any, target: Path) -> None:
    """Write JSON whose bytes depend on the content alone, on every platform."""
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


@contextmanager
def adding_to(folder: Path, keep: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files move into `folder` on success.

    Use it for a folder that the user chose: unlike `replacing`, it leaves their other files alone.
    It refuses to overwrite the inputs in `keep`.
    """
    with _scratch(folder) as scratch:
        yield scratch
        _require_room(scratch)
        keep_edits(folder, scratch, merging=True)
        drafts = list(scratch.iterdir())
        refuse_overwriting([folder / draft.name for draft in drafts], keep)
        for draft in drafts:
            draft.replace(folder / draft.name)


def refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    kept = {path.resolve() for path in inputs}
    for output in outputs:
        if output.resolve() in kept:
            raise AerotraitError(f"{output} is one of the inputs. Write somewhere else.")
