"""Reading params.yaml, with errors in the user's terms."""

import datetime as dt
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.settings import paths
from aerotrait.settings.references import STAGED_SECTIONS, broken_references
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.layers import IMAGERY_KEYS, RASTER_KEYS
from aerotrait.settings.schema.root import Defaults, Params
from aerotrait.settings.schema.studies import STUDY_KEYS

S = TypeVar("S", bound=Settings)

MAX_BYTES = 2_000_000
PROPOSED = "proposed"
_ANY_RASTER = RASTER_KEYS[0]
_FILE_KEYS = {"file", "files"}


def load_params(path: Path = paths.PARAMS, root: Path = Path()) -> Params:
    """Read and check a project's settings. One error lists everything that is wrong with them."""
    params, problems = inspect_params(path, root)
    raise_all(problems)
    assert params is not None
    return params


def inspect_params(path: Path, root: Path = Path()) -> tuple[Params | None, list[str]]:
    """The settings, where they fit the schema, and every problem found in them.

    The files that they name are taken to lie under `root`.
    """
    return inspect_mapping(read_yaml(path), path, root)


def inspect_mapping(raw: dict[Any, Any], path: Path, root: Path) -> tuple[Params | None, list[str]]:
    """The same for what the file at `path` holds, or is about to."""
    problems = [*_rejected_by_dvc(raw), *_inferred_against_defaults(raw)]
    raw = {key: value for key, value in raw.items() if value is not None}
    try:
        params = Params.model_validate(_with_defaults(_with_proposed(raw)), context=root.joinpath)
    except ValidationError as error:
        return None, [f"{path}: {text}" for text in problems + _explain(error)]
    return params, [f"{path}: {text}" for text in (*problems, *broken_references(params))]


def parse_settings(kind: type[S], given: Mapping[str, Any]) -> S:
    """Settings from a command's options or a function's arguments; None means the default."""
    try:
        return kind.model_validate({k: value for k, value in given.items() if value is not None})
    except ValidationError as error:
        raise AerotraitError("\n".join(_explain(error))) from None


def read_yaml(path: Path, yaml: YAML | None = None) -> dict[Any, Any]:
    """The file's mapping, read by the parser that DVC uses."""
    if not path.is_file():
        raise AerotraitError(
            f"There is no {path.name} in {path.resolve().parent}. Go to the project's folder, "
            "or make a project with `aerotrait init DIR`."
        )
    if path.stat().st_size > MAX_BYTES:
        raise AerotraitError(f"{path} is over {MAX_BYTES:,} bytes. Split the project.")
    try:
        raw = (yaml or YAML(typ="safe")).load(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise AerotraitError(f"{path} is not UTF-8, which DVC needs. Save it as UTF-8.") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        raise AerotraitError(
            f"{where}: {getattr(error, 'problem', error)}. Correct the YAML there: check the "
            "indentation and brackets, and put text with : { } or # in quotes."
        ) from None
    if not isinstance(raw, dict | None):
        raise AerotraitError(f"{path} must hold sections such as `trials:` and `flights:`.")
    return {} if raw is None else raw


def _rejected_by_dvc(raw: dict[Any, Any]) -> Iterator[str]:
    for section in STAGED_SECTIONS:
        if section in raw and raw[section] is None:
            yield f"{section} is empty, which DVC rejects. Write `{section}: {{}}` or remove it."
    yield from _unquoted_dates(raw, ())


def _unquoted_dates(node: Any, place: tuple[object, ...]) -> Iterator[str]:
    if isinstance(node, dt.date):
        yield f'{_dotted(place)}: DVC cannot read an unquoted date. Write "{node}" in quotes.'
    elif isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _unquoted_dates(value, (*place, key))


def _inferred_against_defaults(raw: dict[Any, Any]) -> Iterator[str]:
    """A layer's own key wins, but one that `add` inferred may be what a default is to correct."""
    shared = _block(_block(raw, "defaults"), "flights")
    for name, kind in product(flights := _block(raw, "flights"), shared):
        layer, common = _block(_block(flights, name), kind), _block(shared, kind)
        for key in ("scale", "unit", "fill") if "inferred_from" in layer else ():
            if key in layer and common.get(key, layer[key]) != layer[key]:
                yield (
                    f"flights.{name}.{kind}: `add` inferred {key}: {layer[key]}, and `defaults` "
                    f"says {common[key]}. Remove that {key}, or to keep it, its inferred_from."
                )


def _block(node: Any, key: Any) -> dict[Any, Any]:
    found = node.get(key) if isinstance(node, dict) else None
    return found if isinstance(found, dict) else {}


def _with_proposed(raw: dict[Any, Any]) -> dict[Any, Any]:
    """The user's own `traits` replace the proposed ones, but for those that are still in use.

    Such a trait is read as the user reads its column, and keeps the way in which it is better.
    """
    first = blocks[0] if isinstance(blocks := raw.get(PROPOSED), list) and blocks else None
    own, proposed = _block(raw, "traits"), _block(first, "traits")
    experiments, selections = _block(raw, "experiments"), _block(raw, "selections")
    used = {str(_block(experiments, name).get("trait", name)) for name in experiments}
    used.update(*(_block(selections[name], "traits") for name in selections))
    by_column = {str(_block(own, name).get("column", name)): name for name in own}
    kept = {}
    for name in (name for name in proposed if name in used and isinstance(own.get(name, {}), dict)):
        first = _block(proposed, name)
        column = str(first.get("column", name))
        twin = name if name in own else by_column.get(column)
        read = first if twin is None else {"column": column} if twin != name else {}
        kept[name] = {"better": first.get("better")} | read | _block(own, twin)
    if not kept.keys() - own.keys():
        return raw | {"traits": own | kept} if kept else raw
    # A selection that names no traits ranks by the user's, as it would without these.
    chosen = {name: {"traits": list(own)} | _block(selections, name) for name in selections}
    return raw | {"traits": own | kept, "selections": chosen}


def _with_defaults(raw: dict[Any, Any]) -> dict[Any, Any]:
    shared = raw.get("defaults")
    merged = dict(raw)
    for section in Defaults.model_fields:
        if isinstance(entries := raw.get(section), dict):
            common = shared.get(section) if isinstance(shared, dict) else None
            merged[section] = {
                name: _entry(section, name, own, common if isinstance(common, dict) else {}, merged)
                for name, own in entries.items()
            }
    for section in ("traits", "selections"):
        if isinstance(entries := raw.get(section), dict):
            merged[section] = {name: own or {} for name, own in entries.items()}
    return merged


def _entry(section: str, name: Any, own: Any, common: dict[str, Any], raw: dict[Any, Any]) -> Any:
    if not isinstance(own := {} if own is None else own, dict):
        return own
    if section == "flights":
        common = {k: v for k, v in common.items() if k in own or not _is_partial_layer(k, v)}
        # A flight has a table or imagery, and takes the defaults of its own kind.
        other = IMAGERY_KEYS if "table" in own else ["table"] if own.keys() & IMAGERY_KEYS else []
        common = {k: value for k, value in common.items() if k not in other}
    if section == "experiments" and own.get("study") is not None:
        # The keys that it stands for count as the entry's own.
        common = {k: value for k, value in common.items() if k not in STUDY_KEYS}
    entry = _merge(common, own)
    if section == "trials":
        return _fill(entry, {**_block(entry, "tags"), "trial": name})
    if section == "flights":
        trials = raw.get("trials")
        trial = trials.get(str(entry.get("trial"))) if isinstance(trials, dict) else None
        date = str(entry.get("date"))
        words = {"year": date[:4], **_block(trial, "tags"), **_block(entry, "tags")}
        return _fill(entry, {**words, "flight": name, "trial": entry.get("trial"), "date": date})
    return entry


def _is_partial_layer(key: str, value: Any) -> bool:
    if key == "index" and isinstance(value, dict):
        return all(_is_partial_layer(_ANY_RASTER, layer) for layer in value.values())
    return key in (*RASTER_KEYS, "table") and isinstance(value, dict) and not _FILE_KEYS & {*value}


def _merge(common: Any, own: Any, key: str = "") -> Any:
    if isinstance(common, dict) and isinstance(own, list) and key == "records":
        return [_merge(common, book) for book in own]
    if isinstance(common, dict) and isinstance(own, dict) and key == "index":
        shared = {k: v for k, v in common.items() if not _is_partial_layer(_ANY_RASTER, v)}
        return shared | {k: _merge(common.get(k), layer, _ANY_RASTER) for k, layer in own.items()}
    if isinstance(common, dict) and key in RASTER_KEYS and isinstance(own, str | dict):
        own = {"file": own} if isinstance(own, str) else own
        if _FILE_KEYS & {*own}:
            common = {k: value for k, value in common.items() if k not in _FILE_KEYS}
    # A choice of groups or flights is one setting, not a block of them.
    if isinstance(common, dict) and isinstance(own, dict) and key not in ("groups", "flights"):
        return {**common, **{k: _merge(common.get(k), value, k) for k, value in own.items()}}
    return own


def _fill(node: Any, words: dict[str, Any]) -> Any:
    if isinstance(node, str):
        return re.sub(r"\{(\w+)\}", lambda found: str(words.get(found[1], found[0])), node)
    if isinstance(node, dict):
        return {key: _fill(value, words) for key, value in node.items()}
    return [_fill(item, words) for item in node] if isinstance(node, list) else node


def _explain(error: ValidationError) -> list[str]:
    found = [(_place(detail), detail) for detail in error.errors()]
    messages: dict[str, str] = {}
    for place, detail in found:
        # Where a key takes several forms, only the form that the user was trying is of interest.
        if detail["type"].endswith("_type") and any(
            other[: len(place)] == place and (other != place or not its["type"].endswith("_type"))
            for other, its in found
        ):
            continue
        messages.setdefault(_dotted(place), _sentence(detail))
    return [f"{place}: {text}" if place else text for place, text in messages.items()]


def _place(detail: ErrorDetails) -> tuple[object, ...]:
    parts = detail["loc"][:-2] if detail["loc"][-1:] == ("[key]",) else detail["loc"]
    forms = r".*\[.*|str|int|float|bool"
    return tuple(part for part in parts if not re.fullmatch(forms, str(part)))


def _sentence(detail: ErrorDetails) -> str:
    if detail["type"] == "missing":
        return "is missing. Add it."
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    if detail["type"] in ("model_type", "dict_type"):
        return f"must be a block of keys, as in {{key: value}}, not {detail['input']!r}."
    return f"{detail['msg'].replace('Input should', 'must')}, not {detail['input']!r}."


def _dotted(place: tuple[object, ...]) -> str:
    return ".".join(str(part) for part in place)
