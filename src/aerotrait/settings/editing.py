"""Adding to params.yaml without losing its comments, quotes or order."""

import datetime as dt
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
    def __init__(self, path: Path) -> None:
        self.path, self.yaml = path, YAML()
        self.yaml.preserve_quotes, self.yaml.width = True, 10_000
        self.yaml.indent(mapping=2, sequence=4, offset=2)
        self.document = read_yaml(path, self.yaml)
        self._as_read = path.read_bytes()
        # YAML gives nothing back for a file that has only comments.
        self.preamble = "" if self.document else path.read_text(encoding="utf-8-sig")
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
            parent, depth = parent[place[depth - 1]], depth + 1
        for key in reversed(place[depth:]):
            value = {key: value}
        trailing = _detach_trailing_comments(parent) if depth > 1 else ""
        parent[place[depth - 1]] = _styled(value, depth)
        _attach_trailing_comments(parent, trailing)

    def save(self) -> None:
        # Copying a season's mosaics takes long enough for someone to edit the file meanwhile.
        if self.path.read_bytes() != self._as_read:
            raise AerotraitError(
                f"{self.path} was changed while this command ran, and is left as it is now. "
                "Run the command again."
            )
        with replacing(self.path) as draft, draft.open("w", encoding="utf-8") as stream:
            stream.write(self.preamble.rstrip("\n") + "\n" if self.preamble.strip() else "")
            self.yaml.dump(self.document, stream)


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
