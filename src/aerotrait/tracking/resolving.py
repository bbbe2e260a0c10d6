"""Which version a reference to a model means today."""

from collections.abc import Iterable

from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking.registry import CHALLENGER, Registered
from aerotrait.tracking.resolved import ResolvedModel
from aerotrait.tracking.store import Store


def decision_of(model: Registered) -> str:
    """What was decided about the latest trained version, and why."""
    challenger = model.aliases().get(CHALLENGER)
    return "" if challenger is None else model.versions()[challenger].tags.get("decision", "")


NAME_A_VERSION = "To use a version all the same, write NAME/1, or run `aerotrait promote NAME 1`."


def resolve(store: Store, references: Iterable[str]) -> list[ResolvedModel]:
    """The version that each of NAME, NAME@alias and NAME/3 means today, or why there is none."""
    return [_resolved(store, text) for text in dict.fromkeys(references)]


def _resolved(store: Store, text: str) -> ResolvedModel:
    reference = ModelReference.parse(text)
    model = Registered(store, reference.name)
    if (number := model.resolve(reference)) is None:
        return ResolvedModel(
            text, model.name, None, reason=f"it has no champion. {decision_of(model)}"
        )
    return ResolvedModel(text, model.name, number, model.versions()[number].tags.get("digest"))
