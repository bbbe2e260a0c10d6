"""Where proposals stand in params.yaml.

They are merged in from a block of their own. YAML allows a key once, so sections at the top level
would make the file unreadable as soon as a user appended their own. This way theirs take over.
"""

import copy
from typing import Any

from ruamel.yaml.comments import CommentedSeq

from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.params import PROPOSED

_STARTER = "traits"  # only a block with something in it can have a comment
# The alias is in a list, which DVC does not look into: it would undo `exp run -S +KEY` there.
_EMPTY = f"""
<<: &{PROPOSED}
  # Yours to edit. A section of your own at the left margin replaces the one here.
  {_STARTER}: {{}}
{PROPOSED}: [*{PROPOSED}]  # only points to the block above, so edit that
settled: []  # traits that `add` does not propose again
"""


class Sections:
    def __init__(self, editor: ParamsEditor) -> None:
        self.editor = editor

    def is_users(self, *sections: str) -> bool:
        """Whether the user wrote any of these sections. Then nothing goes into it unasked."""
        document: Any = self.editor.document
        if PROPOSED in document and not document.merge:  # a program has written the file anew
            return True
        return any(key in sections for key, _ in document.non_merged_items())

    def set(self, section: str, *place: str, value: Any) -> None:
        editor = self.editor if self.is_users(section) else self._block()
        editor.set((section, *place), value)

    def holding(self, section: str, name: str) -> ParamsEditor:
        """A proposed trait may still be in use beside the user's own section, which lacks it."""
        is_theirs = self.is_users(section) and name in (self.editor.get(section) or ())
        return self.editor if is_theirs else self._block()

    @property
    def settled(self) -> list[str]:
        return list(self.editor.get("settled") or ())

    def settle(self, names: list[str]) -> None:
        """Note traits that the user has been offered, so that one they delete stays deleted."""
        if new := [name for name in dict.fromkeys(names) if name not in self.settled]:
            self._block()
            (own := self.editor.document.setdefault("settled", CommentedSeq())).extend(new)
            own.fa.set_flow_style()

    def _block(self) -> ParamsEditor:
        """An editor of the proposed sections, which are started if need be."""
        document: Any = self.editor.document
        if PROPOSED not in document and not document.merge:
            self.editor.document = self.editor.yaml.load(self.editor.text() + _EMPTY)
            self.editor.preamble = ""
        elif document.merge and (self.editor.get(PROPOSED) or [None])[0] is not document.merge[0]:
            # The user has deleted the alias, or `dvc exp run -S` has made a copy of it.
            document.merge[0].yaml_set_anchor(PROPOSED)
            document[PROPOSED] = CommentedSeq([document.merge[0]])
            document[PROPOSED].fa.set_flow_style()
        inner = copy.copy(self.editor)
        inner.document = self.editor.get(PROPOSED)[0]
        return inner
