"""Finished fits and rankings on disk, so that a search resumes where it stopped."""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

_WAIT_S = 60
_DAMAGED = ("SQLITE_NOTADB", "SQLITE_CORRUPT")
# Every edit of a field book starts a new file, so the old ones must not pile up.
_KEPT_UNUSED_S = 30 * 24 * 3600


class Store:
    """Bytes by key, in an SQLite file that several processes may share. Without a file, nothing.

    The store only saves time, so a damaged file is replaced and a full disk stops only the saving.
    """

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._connection: sqlite3.Connection | None = None
        if file is not None:
            with self._or_giving_up():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
                _remove_unused(file.parent)
                self._connection = sqlite3.connect(file, timeout=_WAIT_S)
                self._connection.execute("PRAGMA synchronous = OFF")
                self._connection.execute(
                    "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, content BLOB)"
                )

    def get(self, key: str) -> bytes | None:
        if self._connection is not None:
            with self._or_giving_up():
                query = self._connection.execute("SELECT content FROM results WHERE key = ?", [key])
                return next((row[0] for row in query.fetchall()), None)
        return None

    def put(self, entries: Iterable[tuple[str, bytes]]) -> None:
        if self._connection is not None:
            with self._or_giving_up(), self._connection:
                self._connection.executemany("REPLACE INTO results VALUES (?, ?)", entries)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _or_giving_up(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            log.warning(f"Cannot keep finished fits in {self._file} ({error}). Going on without.")
            self.close()
            if self._file and getattr(error, "sqlite_errorname", "") in _DAMAGED:
                self._file.unlink(missing_ok=True)


def _remove_unused(folder: Path) -> None:
    for file in folder.glob("*.sqlite"):
        with suppress(OSError):  # Another search may be removing it too.
            if time.time() - file.stat().st_mtime > _KEPT_UNUSED_S:
                file.unlink()
