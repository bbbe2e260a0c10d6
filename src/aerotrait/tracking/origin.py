"""What a model was made from, and when. A model of an earlier release has none of this."""

import time
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from aerotrait.core.digests import digest_of
from aerotrait.core.errors import listing
from aerotrait.core.files import read_json, write_json

_FILE = "origin.json"
UNCOMMITTED = "uncommitted"
"""In place of a commit, while there is none to name."""
REVISION_TAG = "dvc_revision"
STATES_TAG = "aerotrait.states"
"""What tells a commit that holds the data of a version or an analysis."""
GIT_TAGS = ("git_commit", "git_changes", REVISION_TAG)


def now_ms() -> int:
    return int(time.time() * 1000)


class Source(BaseModel):
    kind: Literal["plot layer", "field book", "flight", "scenes", "table"]
    name: str
    files: dict[str, str]
    """The digest of each, by its path in params.yaml."""

    @property
    def digest(self) -> str:
        digests = list(self.files.values())
        return digests[0] if len(digests) == 1 else digest_of(digests)


class Origin(BaseModel):
    sources: list[Source] = []
    unversioned: list[str] = []
    """The names of the sources that no commit can bring back."""
    changes: list[str] | None = None
    """The files that differed from the commit."""
    started_ms: int = Field(default_factory=now_ms)
    ended_ms: int = Field(default_factory=now_ms)

    @classmethod
    def read(cls, content: Path) -> Self:
        return cls(**read_json(content / _FILE)) if (content / _FILE).exists() else cls()

    def write(self, content: Path) -> None:
        write_json(self.model_dump(mode="json"), content / _FILE)

    @property
    def is_table(self) -> bool:
        """Whether it is of `aerotrait compare`, whose data DVC does not keep."""
        return any(source.kind == "table" for source in self.sources)

    def git_tags(self, commit: str) -> dict[str, str]:
        """The commit, what had changed on top of it, and as yet no commit that holds the result."""
        changes = "not recorded" if self.changes is None else listing(self.changes, 20) or "none"
        changes = "there was no commit yet" if commit == UNCOMMITTED else changes
        tags = {"git_commit": commit, "git_changes": changes}
        return tags if self.is_table else tags | {REVISION_TAG: UNCOMMITTED}
