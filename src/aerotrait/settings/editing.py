"""Changing params.yaml without losing its comments, quotes or order."""

import datetime as dt
import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.tokens import CommentToken

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import replacing
from aerotrait.settings.params import read_yaml

# Sections and their entries take a line per key; anything deeper is written on one line.
_BLOCK_DEPTH = 2


class ParamsEditor:
    def __init__(self, path: Path, draft: str | None = None) -> None:
        """With a `draft`, it carries on from that `text` of an earlier editor, and cannot save."""
        self.path, self.yaml = path, YAML()
        self.yaml.preserve_quotes, self.yaml.width = True, 10_000
        self.yaml.indent(mapping=2, sequence=4, offset=2)
        self.document = read_yaml(path, self.yaml) if draft is None else self.yaml.load(draft)
        self._as_read = path.read_bytes() if draft is None else None
        # YAML gives nothing back for a file that has only comments.
        self._source = path.read_text(encoding="utf-8-sig") if draft is None else draft
        self.preamble = "" if self.document else self._source
        self.document = self.document or CommentedMap()

    def get(self, *place: str) -> Any:
        node: Any = self.document
        for key in place:
            node = node.get(key) if isinstance(node, dict) else None
        return node

    def set(self, place: tuple[str, ...], value: Any) -> None:
        """Write a value at a place such as ("flights", "june", "dsm"), making the way there."""
        parent, depth = self.document, 1
        while depth < len(place) and parent.get(place[depth - 1]):
            parent, depth = self._own(parent, place[depth - 1]), depth + 1
        for key in reversed(place[depth:]):
            value = {key: value}
        trailing = _detach_trailing_comments(parent) if depth > 1 else ""
        self._put(parent, place[depth - 1], value, depth)
        _attach_trailing_comments(parent, trailing)

    def unset(self, place: tuple[str, ...], neutral: Any = None) -> None:
        """Remove a key of a trial or flight.

        It gets the `neutral` value instead where that would drop a comment, or let the value of
        `defaults` or of a merged block through.
        """
        section, _, *inside = place
        parent, key = self.get(*place[:-1]), place[-1]
        inherited = self.get("defaults", section, *inside) is not None
        if not inherited and self.get(*place) is None:
            return
        commented = not inherited and (key in parent.ca.items or _is_block(parent[key]))
        if inherited or commented or parent.merge or len(parent) == 1:
            self.set(place, neutral)
            return
        parent = self.document
        for step in place[:-1]:
            parent = self._own(parent, step)
        del parent[key]

    def text(self) -> str:
        """The file as it would be saved."""
        stream = io.StringIO()
        stream.write(self.preamble.rstrip("\n") + "\n" if self.preamble.strip() else "")
        if self.document:
            self.yaml.dump(self.document, stream)
        return stream.getvalue()

    def save(self) -> None:
        # Copying a season's mosaics takes long enough for someone to edit the file meanwhile.
        if self.path.read_bytes() != self._as_read:
            raise AerotraitError(
                f"{self.path} was changed while this command ran, and is left as it is now. "
                "Run the command again."
            )
        with replacing(self.path) as draft:
            draft.write_text(self.text(), encoding="utf-8")

    def _own(self, parent: Any, key: Any) -> Any:
        """A value that can be changed without changing the entries that share it by an anchor."""
        node = parent[key]
        merged = key not in dict(parent.non_merged_items())
        anchor = node.yaml_anchor() if isinstance(node, CommentedMap | CommentedSeq) else None
        if merged or (anchor and f"*{anchor.value}" in self._source):
            parent[key] = node = _unshared(node)
        return node

    def _put(self, parent: Any, key: Any, value: Any, depth: int) -> None:
        """A block that is written over several lines keeps the comments on what stays in it."""
        old = parent.get(key)
        if not _is_block(old) or isinstance(value, CommentedMap | CommentedSeq):
            parent[key] = _styled(value, depth)
            return
        old = self._own(parent, key)
        trailing = _detach_trailing_comments(old)
        if isinstance(old, dict) and isinstance(value, dict) and value:
            for gone in [each for each in old if each not in value]:
                del old[gone]
            for each, item in value.items():
                self._put(old, each, item, depth + 1)
        elif isinstance(old, list) and isinstance(value, list | tuple) and value:
            for at in reversed(range(len(old))):
                if old[at] not in value and not isinstance(old[at], float):  # IDs come and go
                    del old[at]
            del old[len(value) :]
            for at, item in enumerate(value):
                if at == len(old):
                    old.append(_styled(item, depth + 1))
                elif old[at] != item:
                    old[at] = _styled(item, depth + 1)
        else:
            parent[key] = old = _styled(value, depth)
            parent.ca.items[key] = [None, None, parent.ca.items.get(key, [None] * 4)[2], None]
        _attach_trailing_comments(old if _is_block(old) else parent, trailing)


def _is_block(node: Any) -> bool:
    return isinstance(node, CommentedMap | CommentedSeq) and bool(node) and not node.fa.flow_style()


def _unshared(node: Any) -> Any:
    if isinstance(node, CommentedMap):
        twin: Any = CommentedMap((key, _unshared(item)) for key, item in node.items())
    elif isinstance(node, CommentedSeq):
        twin = CommentedSeq(map(_unshared, node))
    else:
        return node
    if node.fa.flow_style():
        twin.fa.set_flow_style()
    return twin


def _styled(value: Any, depth: int) -> Any:
    if isinstance(value, CommentedMap | CommentedSeq):
        return value
    if isinstance(value, dict | list | tuple):
        node: Any = (
            CommentedMap((key, _styled(item, depth + 1)) for key, item in value.items())
            if isinstance(value, dict)
            else CommentedSeq(_styled(item, depth + 1) for item in value)
        )
        if depth > _BLOCK_DEPTH:
            node.fa.set_flow_style()
        return node
    if isinstance(value, dt.date):
        return DoubleQuotedScalarString(value.isoformat())
    return value.as_posix() if isinstance(value, Path) else value


def _last_slot(node: Any) -> tuple[list[Any], int]:
    """Where ruamel keeps the comments that follow a block: with its very last value."""
    key = list(node)[-1] if isinstance(node, dict) else len(node) - 1
    last = node[key]
    if isinstance(last, CommentedMap | CommentedSeq) and last and not last.fa.flow_style():
        return _last_slot(last)
    return node.ca.items.setdefault(key, [None] * 4), 2 if isinstance(node, dict) else 0


def _detach_trailing_comments(block: Any) -> str:
    """Take off the lines after a block, which are about what comes next."""
    if block.fa.flow_style():
        return ""
    slot, index = _last_slot(block)
    if slot[index] is None:
        return ""
    same_line, _, following = slot[index].value.partition("\n")
    slot[index].value = same_line + "\n"
    if not same_line:
        slot[index] = None
    return str(following)


def _attach_trailing_comments(block: Any, lines: str) -> None:
    if lines:
        slot, index = _last_slot(block)
        if slot[index] is None:
            slot[index] = CommentToken("\n", CommentMark(0))
        slot[index].value += lines
