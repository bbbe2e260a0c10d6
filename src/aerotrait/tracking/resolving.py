"""Which version a reference to a model means today."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.schema.maps import ModelReference, adapted_name
from aerotrait.tracking.registry import CHALLENGER, CHAMPION, Registered
from aerotrait.tracking.resolved import AdaptedVersion, ResolvedModel
from aerotrait.tracking.store import Store


def decision_of(model: Registered) -> str:
    """What was decided about the latest trained version, and why."""
    challenger = model.aliases().get(CHALLENGER)
    return "" if challenger is None else model.versions()[challenger].tags.get("decision", "")


NAME_A_VERSION = "To use a version all the same, write NAME/1, or run `aerotrait promote NAME 1`."


def resolve(store: Store, references: Iterable[str]) -> list[ResolvedModel]:
    """The version that each of NAME, NAME@alias and NAME/3 means today, or why there is none."""
    return [_resolved(store, text) for text in dict.fromkeys(references)]


def resolve_for_map(store: Store, plan: MapPlan) -> list[ResolvedModel]:
    """The trained models of a map, each with the adapted versions that a person chose."""
    return [
        _through_parent(store, entry)
        if ModelReference.parse(entry.reference).is_adapted and entry.version
        else replace(entry, adapted=tuple(_chosen(store, entry, plan)))
        for entry in resolve(store, plan.models)
    ]


def _chosen(store: Store, parent: ResolvedModel, plan: MapPlan) -> Iterator[AdaptedVersion]:
    """A pin holds for the version of the parent that it was adapted from."""
    for trial in plan.survey.trials if plan.settings.recalibrate else ():
        model = Registered(store, adapted_name(parent.name, trial))
        if model.is_set_aside():
            yield AdaptedVersion(trial, model.name, None, None, chosen=True)
        elif model.is_pinned():
            tags = model.versions()[number := model.aliases()[CHAMPION]].tags
            if tags["parent_digest"] == parent.digest:
                yield AdaptedVersion(trial, model.name, number, tags["digest"], chosen=True)


def _through_parent(store: Store, entry: ResolvedModel) -> ResolvedModel:
    tags = Registered(store, entry.name).versions()[entry.version or 0].tags
    parent = Registered(store, ModelReference.parse(tags["parent"]).name)
    if (number := parent.version_with(tags["parent_digest"])) is None:
        raise AerotraitError(
            f"{entry.reference} was adapted from {tags['parent']}, which has been deleted. Name "
            f"{parent.name} instead."
        )
    own = AdaptedVersion(tags["trial"], entry.name, entry.version, entry.digest, chosen=True)
    return ResolvedModel(
        entry.reference, parent.name, number, tags["parent_digest"], adapted=(own,)
    )


def _resolved(store: Store, text: str) -> ResolvedModel:
    reference = ModelReference.parse(text)
    model = Registered(store, reference.name)
    if (number := model.resolve(reference)) is None:
        return ResolvedModel(
            text, model.name, None, reason=f"it has no champion. {decision_of(model)}"
        )
    return ResolvedModel(text, model.name, number, model.versions()[number].tags.get("digest"))
