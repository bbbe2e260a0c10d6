"""Where proposals stand in params.yaml.

They are merged in from a block of their own. YAML allows a key once, so sections at the top level
would make the file unreadable as soon as a user appended their own. This way theirs take over.
"""

from typing import Any

from ruamel.yaml.comments import CommentedSeq

from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.params import PROPOSED

_EMPTY = f"""
# Proposed by `aerotrait add`, and yours to edit. A section of your own at the left margin, such
# as `experiments:`, takes the place of the one in here.
{PROPOSED}: &{PROPOSED} {{}}
<<: *{PROPOSED}
settled: []  # traits that `add` does not propose again
"""


class Sections:
    def __init__(self, editor: ParamsEditor) -> None:
        self.editor = editor

    def is_users(self, *sections: str) -> bool:
        """Whether the user wrote any of these sections. Then nothing goes into it unasked."""
        document: Any = self.editor.document
        if PROPOSED in document and not document.merge:  # a program has written the file out anew
            return True
        return any(key in sections for key, _ in document.non_merged_items())

    def get(self, section: str, *place: str) -> Any:
        return self.editor.get(*self._place(section), *place)

    def set(self, section: str, *place: str, value: Any) -> None:
        if not self.is_users(section):
            self._start()
            # `set` would put another mapping in the place of the empty one, without its anchor.
            self.editor.get(PROPOSED).setdefault(section, None)
        self.editor.set((*self._place(section), *place), value)

    def place_of(self, section: str, name: str) -> tuple[str, ...]:
        """A proposed trait may still be in use beside the user's own section, which lacks it."""
        return (
            (*self._place(section), name)
            if name in (self.get(section) or ())
            else (PROPOSED, section, name)
        )

    @property
    def settled(self) -> list[str]:
        return list(self.editor.get("settled") or ())

    def settle(self, names: list[str]) -> None:
        """Note traits that the user has been offered, so that one they delete stays deleted."""
        if new := [name for name in dict.fromkeys(names) if name not in self.settled]:
            self._start()
            (own := self.editor.document.setdefault("settled", CommentedSeq())).extend(new)
            own.fa.set_flow_style()

    def _place(self, section: str) -> tuple[str, ...]:
        return (section,) if self.is_users(section) else (PROPOSED, section)

    def _start(self) -> None:
        if PROPOSED not in self.editor.document:
            self.editor.document = self.editor.yaml.load(self.editor.text() + _EMPTY)
            self.editor.preamble = ""
            self.editor.get(PROPOSED).fa.set_block_style()
