"""The `register` stage: new models into the registry, and the versions that each map uses."""

from dataclasses import asdict
from typing import Any

from aerotrait.core.errors import about
from aerotrait.core.files import replacing, write_json
from aerotrait.pipeline.dvc_file import complete_lock
from aerotrait.pipeline.registering.adapting import adapt_maps
from aerotrait.pipeline.registering.promotion import CONSIDERED_TAG, consider
from aerotrait.pipeline.registering.revisions import name_revisions, note_state
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan, SceneMapPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.mirror import mirror, mirrored_names, refill_all
from aerotrait.tracking.registry import CHAMPION, Registered
from aerotrait.tracking.resolved import resolved_file
from aerotrait.tracking.resolving import decision_of, resolve
from aerotrait.tracking.runs import close_abandoned_runs
from aerotrait.tracking.store import open_store
from aerotrait.tracking.upgrading import upgrade


def register(project: ProjectFolder) -> None:
    """Safe to run any number of times: a version is identified by its digest."""
    complete_lock(project)  # this stage always runs, and after extraction
    experiments = TrainingPlan.read_all(project)
    maps, scene_maps = MapPlan.read_all(project), SceneMapPlan.read_all(project)
    with open_store(project) as store:
        refill_all(store)
        for plan in experiments:
            close_abandoned_runs(store, plan.name)
            consider(Registered(store, plan.name), project / paths.TRAINED / plan.name)
        resolved = adapt_maps(store, maps)
        for chosen in scene_maps:
            with about(f"Map {chosen.name}"):
                resolved[chosen.name] = resolve(store, chosen.models)
        entries = [entry for own in resolved.values() for entry in own]
        used = [e.name for e in entries] + [each.name for e in entries for each in e.adapted]
        names = sorted({*mirrored_names(project), *used, *(plan.name for plan in experiments)})
        write_json({"models": names}, project / paths.REGISTRY_COPY / "models.json")
        for name in names:
            upgrade(Registered(store, name))
        # By digest: a person can move an alias to a version of other data.
        today = [(a.name, a.digest) for e in entries for a in e.adapted if not a.chosen]
        today += [(p.name, Registered(store, p.name).tags()[CONSIDERED_TAG]) for p in experiments]
        note_state(store, today)
        for name in names:
            mirror(Registered(store, name))
        name_revisions(store)
        with replacing(project / paths.RESOLVED) as draft:
            for name, own in resolved.items():
                write_json(list(map(asdict, own)), draft / resolved_file(name).name)
            standing = {plan.name: _standing(Registered(store, plan.name)) for plan in experiments}
            write_json(standing, draft / paths.STANDING.name)


def _standing(model: Registered) -> dict[str, Any]:
    champion = model.versions().get(model.aliases().get(CHAMPION, 0))
    return {
        "accuracy": champion.tags.get("accuracy") if champion else None,
        "aliases": model.aliases(),
        "pinned": model.is_pinned(),
        "decision": decision_of(model),
    }
