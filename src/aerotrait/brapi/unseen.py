"""The observations that were posted, and that their server has not yet been seen to hold.

A server may list a new observation only later, or go on storing it after a time-out. To send it
again meanwhile would store it twice.
"""

import json
import time
from collections.abc import Iterable
from pathlib import Path

from aerotrait.brapi.client import Record
from aerotrait.core.digests import digest_of
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import write_json
from aerotrait.core.wording import counted

TAKEN_S, UNANSWERED_S = 24 * 3600, 600
"""How long to wait for what the server said it took, and for what it gave no answer to."""
_KEY = ("observationVariableDbId", "observationUnitDbId", "observationTimeStamp")


class Unseen:
    def __init__(self, cache: Path, server: str, study: str) -> None:
        self.server, self.file = server, cache / "posted" / f"{digest_of(server, study)}.json"

    def wait_for(self, records: Iterable[Record], seconds: float) -> None:
        """With 0 seconds, they are forgotten."""
        before, now = self._read(), time.time()
        after = before | dict.fromkeys(map(_key, records), now + seconds)
        if (after := {key: until for key, until in after.items() if until > now}) != before:
            write_json(after, self.file)

    def refuse_repeats(self, records: Iterable[Record]) -> None:
        known = self._read()
        if waits := [known[key] - time.time() for key in map(_key, records) if key in known]:
            minutes = max(waits) // 60 + 1
            wait = f"{minutes / 60:.0f} hours" if minutes > 90 else counted(int(minutes), "minute")
            raise AerotraitError(
                f"{self.server} was sent {counted(len(waits), 'value')} that it does not show yet. "
                "Some servers take a while, and would then hold them twice. Repeat the command "
                f"later: they are sent again in {wait}, or once you delete {self.file.as_posix()}."
            )

    def _read(self) -> dict[str, float]:
        known = json.loads(self.file.read_bytes()) if self.file.exists() else {}
        return {key: until for key, until in known.items() if until > time.time()}


def _key(record: Record) -> str:
    return " ".join(record.get(key, "") for key in _KEY)
