"""The versions of what a project stores, and every migration from an earlier one.

Raise a version when an older release could misread the new form. A model's card holds its trait,
recipe, season and search under the keys of params.yaml, so renaming or removing one of those, or
adding one whose default is not the old behaviour, takes a new version and a step in `_CARD_STEPS`.
"""

import hashlib
import io
import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from aerotrait.core.errors import AerotraitError

TABLE_FORMAT = 1
MODEL_FORMAT = 2
CARD_FORMAT = 2
MIRROR_FORMAT = 1

OUR_PACKAGE = __name__.partition(".")[0]
"""The code that a model carries has another name than aerotrait."""

Stored = dict[str, Any]

_PREDICTORS_OF_FORMAT_1 = {"Network": "network", "Trees": "trees", "Wrapped": "skops"}
# Format 1 stored our estimators under these modules, and params.yaml could name them so.
_MODULES_OF_FORMAT_1 = re.compile(r"aerotrait\.modelling\.(estimators|kernels)\b")


def require_readable(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise AerotraitError(
            f"{path} has format {found}, and this aerotrait reads up to {newest}. "
            "Upgrade aerotrait."
        )


def current_card(card: Stored) -> Stored:
    """A model's card of any earlier format, in today's."""
    for version in range(card["format"], CARD_FORMAT):
        card = _CARD_STEPS[version](card) | {"format": version + 1}
    return card


def _card_with_method(card: Stored) -> Stored:
    """Method 1 came with `treatments`. What a user's own estimator was like is not known."""
    return card | {"method": 1 if "treatments" in card["search"] else 0, "inputs": {}}


_CARD_STEPS = {1: _card_with_method}


def current_parts(parts: dict[str, Stored]) -> dict[str, Stored]:
    """The parts of a model's archive. Format 1 gave each the name of its class, as `type`."""
    types = {role: values.pop("type", None) for role, values in parts.items()}
    return {_PREDICTORS_OF_FORMAT_1.get(types[role], role): parts[role] for role in parts}


def current_modules(text: str) -> str:
    """Import paths with our estimators where they are today."""
    return _MODULES_OF_FORMAT_1.sub(rf"{OUR_PACKAGE}.modelling.search.\1", text)


def current_skops(data: bytes) -> bytes:
    """One of our own estimators, as format 1 stored it through skops."""
    with ZipFile(io.BytesIO(data)) as old, ZipFile(stream := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, current_modules(part.decode()) if name == "schema.json" else part)
    return stream.getvalue()


def earlier_hash(file: Path) -> str | None:
    """What stands for a file in the digests that were stored beside models of format 1.

    Those of large files are as they are today.
    """
    small = file.stat().st_size < 32 << 20
    return hashlib.sha256(file.read_bytes()).hexdigest() if small else None


def current_written(stored: dict[str, str], folder: Path, today: dict[str, str]) -> dict[str, str]:
    """The record of a folder's spreadsheets, with today's hash for those that nobody changed."""
    earlier = [name for name in today if len(stored.get(name, "")) > len(today[name])]
    return stored | {n: today[n] for n in earlier if stored[n] == earlier_hash(folder / n)}
