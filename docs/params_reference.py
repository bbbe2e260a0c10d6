"""Write docs/reference/params.md from the schema. Run it with `make docs`."""

import ast
import inspect
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.root import Params

PAGE = Path(__file__).parent / "reference" / "params.md"
INTRODUCTION = """\
# params.yaml

<!-- Written by `make docs` from the docstrings in src/aerotrait/settings/schema. Edit those. -->

Every key of a project's settings. An unknown key is an error that names the nearest valid one.

- Paths are relative to the project's folder. Dates go in quotes: `"2025-06-30"`.
- Most lists of one can be written as that one item.
- NAME is a name of your own, of letters, digits, `_` and `-`.
- Where the Default column is empty, the key is unset, and its meaning says what then happens.
- `defaults` holds [settings shared by many entries](../how-to/add-files.md#many-trials).
"""
_WORDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true/false"}
_LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

Block = type[Settings]


def reference() -> str:
    """The whole page: a section for each block of settings, in the order of params.yaml."""
    places: dict[Block, list[str]] = {}
    _visit(Params, "", places)
    schema = Params.model_json_schema()
    schemas = {**schema["$defs"], Params.__name__: schema}
    listed: dict[type, Block] = {}
    sections = (_section(block, own, schemas, listed) for block, own in places.items())
    return "\n".join([INTRODUCTION, *sections])


def _visit(block: Block, place: str, places: dict[Block, list[str]]) -> None:
    """Note where each block is used. The keys of one that recurs are followed only once."""
    places.setdefault(block, []).append(place)
    if len(places[block]) == 1:
        for key, field in block.model_fields.items():
            for inner, suffix in _blocks_in(field.annotation):
                _visit(inner, f"{place}.{key}{suffix}".lstrip("."), places)


def _blocks_in(annotation: Any) -> Iterator[tuple[Block, str]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation, ""
    step = ".NAME" if getattr(annotation, "__origin__", None) is dict else ""
    for argument in get_args(annotation):
        yield from ((block, step + suffix) for block, suffix in _blocks_in(argument))


def _section(
    block: Block, places: list[str], schemas: dict[str, Any], listed: dict[type, Block]
) -> str:
    """`listed` holds, for each class that declares keys, the first block that had them."""
    where = ", ".join(f"`{place}`" for place in places if place)
    depth = "###" if places[0].removesuffix(".NAME").count(".") else "##"
    rows, shared = [], defaultdict(list)
    for key, field in sorted(block.model_fields.items(), key=lambda f: not f[1].is_required()):
        declaring = next(base for base in block.__mro__ if key in inspect.get_annotations(base))
        if (first := listed.setdefault(declaring, block)) is block:
            kind = _type(schemas[block.__name__]["properties"][key])
            cells = (f"`{key}`", kind, _default(field), _meaning(declaring, key, field))
            rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        else:
            shared[first.__name__].append(f"`{key}`")
    parts = [f"{depth} {block.__name__}", f"{where}. {_summary(block)}".removeprefix(". ")]
    parts += [f"As in {_link(name)}: {', '.join(keys)}." for name, keys in shared.items()]
    if rows:
        parts.append("\n".join(["| Key | Type | Default | Meaning |", "|---|---|---|---|", *rows]))
    return "\n\n".join(parts) + "\n"


def _link(block_name: str) -> str:
    return f"[{block_name}](#{block_name.lower()})"


def _summary(block: Block) -> str:
    return " ".join(inspect.cleandoc(block.__doc__ or "").split())


def _meaning(declaring: type, key: str, field: FieldInfo) -> str:
    """The docstring under a key. pydantic can read them, but would at every command's start."""
    (definition,) = ast.parse(inspect.getsource(declaring)).body
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(text)) if name == key:
                return " ".join(text.split())
    block, _ = next(_blocks_in(field.annotation))
    return _summary(block)


def _type(schema: dict[str, Any]) -> str:
    """A JSON schema in words.

    >>> _type({"type": "array", "items": {"type": "integer", "minimum": 1}})
    'list of whole number ≥ 1'
    """
    if reference := schema.get("$ref"):
        return _link(reference.rpartition("/")[2])
    if "anyOf" in schema:
        return ", or ".join(_type(each) for each in schema["anyOf"] if each.get("type") != "null")
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if "prefixItems" in schema:
        return f"pair of {_type(schema['prefixItems'][0])}"
    if schema.get("type") in ("array", "object"):
        inner = schema.get("items") or schema.get("additionalProperties")
        shape = "list" if schema["type"] == "array" else "mapping"
        return f"{shape} of {_type(inner)}" if isinstance(inner, dict) else shape
    bounds = " and ".join(
        f"{sign} {schema[key]:,}" for key, sign in _LIMITS.items() if key in schema
    )
    return f"{schema.get('format') or _WORDS[schema['type']]} {bounds}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, Settings) or value in (None, "", [], {}):
        return ""
    return "`" + re.sub(r'"([a-z]\w*)"(?<!"true")', r"\1", json.dumps(value)) + "`"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
