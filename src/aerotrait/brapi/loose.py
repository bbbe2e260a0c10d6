"""Reading records in which any part may be absent, null, or of another type than BrAPI says."""

from typing import Any


def part(record: Any, *path: str) -> Any:
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def text(record: Any, *path: str) -> str:
    """A value as one line of printable text, or else "".

    >>> text({"a": {"b": 7.0}}, "a", "b"), text({"a": None}, "a", "b"), text(" two\\nlines ")
    ('7', '', 'two lines')
    """
    value = part(record, *path)
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    line = " ".join(value.split()) if isinstance(value, str) else ""
    return line if line.isprintable() else "".join(filter(str.isprintable, line))


def items(record: Any, *path: str) -> list[Any]:
    return value if isinstance(value := part(record, *path), list) else []
