"""The models that the report speaks of: those on the maps, and each experiment's champion."""

from collections.abc import Sequence

from aerotrait.core.files import read_json
from aerotrait.maps.trait_map import TraitMap
from aerotrait.report.standings import Standing
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import CONTENT, Card
from aerotrait.tracking.registry import CHALLENGER, CHAMPION, has_pin
from aerotrait.tracking.resolved import copy_of_model, latest_trainings


def read_standings(
    project: ProjectFolder, maps: Sequence[TraitMap] = ()
) -> dict[tuple[str, int], Standing]:
    """By model and version, from the copy of the registry."""
    keys = {(model.card.name, model.version) for found in maps for model in found.models}
    keys |= {(t.name, n) for t in latest_trainings(project) if (n := t.champion or t.version)}
    return {key: _standing(project, *key).on(maps) for key in sorted(keys)}


def _standing(project: ProjectFolder, name: str, version: int) -> Standing:
    index = read_json(project / paths.REGISTRY_COPY / name / "registry.json")
    tags = {int(number): own["tags"] for number, own in index["versions"].items()}
    champion, latest = (index["aliases"].get(alias) for alias in (CHAMPION, CHALLENGER))
    card = Card.read(copy_of_model(project, name, tags[version]["digest"]) / CONTENT)
    decisions = {n: tags[n]["decision"] for n in (version, latest) if "decision" in tags.get(n, ())}
    return Standing(card, version, champion, has_pin(index["aliases"], index["tags"]), decisions)
