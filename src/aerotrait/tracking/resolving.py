"""Which version a reference to a model means today."""

from collections.abc import Iterable
from typing import Any

from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking.registry import CHALLENGER, Registered
from aerotrait.tracking.store import Store


def decision_of(model: Registered) -> str:
    """What was decided about the latest trained version, and why."""
    challenger = model.aliases().get(CHALLENGER)
    return "" if challenger is None else model.versions()[challenger].tags.get("decision", "")


NAME_A_VERSION = "To use a version all the same, write NAME/1, or run `aerotrait promote NAME 1`."


def resolve(store: Store, references: Iterable[str]) -> list[dict[str, Any]]:
    """The version that each of NAME, NAME@alias and NAME/3 means today, or why there is none."""
    resolved = []
    for text in dict.fromkeys(references):
        reference = ModelReference.parse(text)
        model = Registered(store, reference.name)
        entry: dict[str, Any] = {"reference": text, "name": reference.name}
        if (number := model.resolve(reference)) is None:
            entry |= {"version": None, "reason": f"it has no champion. {decision_of(model)}"}
        else:
            entry |= {"version": number, "digest": model.versions()[number].tags.get("digest")}
        resolved.append(entry)
    return resolved
