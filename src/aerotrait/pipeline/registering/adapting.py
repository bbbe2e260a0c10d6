"""Registering what a map's measured plots make of its models.

`score` comes after the stage that writes models/registry. So the adapting is done here first, and
the map finds the same values. It is done again only when the map's plan or the model has changed.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from aerotrait.core.digests import digest_of, input_digest
from aerotrait.core.errors import AerotraitError, about
from aerotrait.pipeline.registering.sources import origin_of
from aerotrait.pipeline.versioning import git_commit
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking.card import CONTENT
from aerotrait.tracking.origin import now_ms
from aerotrait.tracking.quiet import unsaid
from aerotrait.tracking.registry import CHALLENGER, CHAMPION, Registered
from aerotrait.tracking.resolved import (
    AdaptedVersion,
    ResolvedModel,
    resolved_file,
    resolved_models,
)
from aerotrait.tracking.resolving import resolve, resolve_for_map
from aerotrait.tracking.store import Store

log = logging.getLogger(__name__)

# `score` says what these do again. It finds the flights' features cached, so those speak here.
_SAID_BY_SCORE = tuple(
    f"aerotrait.{name}" for name in ("maps", "modelling", "datasets.rows", "features.season")
)


def adapt_maps(store: Store, plans: list[MapPlan]) -> dict[str, list[ResolvedModel]]:
    """Each map's models, with their adapted versions, which are registered if they are new."""
    # Where maps differ, an adapted model's aliases follow that of the champion with most flights.
    uses = [(plan, text) for plan in plans for text in dict.fromkeys(plan.models)]
    uses.sort(key=lambda use: ("@" not in use[1] and "/" not in use[1], len(use[0].survey.flights)))
    own, resolved = {}, {}
    for plan, text in uses:
        if plan.settings.recalibrate and not ModelReference.parse(text).is_adapted:
            with about(f"Map {plan.name}"):
                own[plan.name, text] = _adapted(store, plan, *resolve(store, [text]))
    today = {a.name: a.version for entry in own.values() for a in entry.adapted}
    for name, version in today.items():
        _follow(Registered(store, name), version or 0)
    trials = {plan.name: plan.survey.trials for plan in plans}
    mapped = {f"{e.name}.{trial}" for (name, _), e in own.items() for trial in trials[name]}
    for name in sorted(mapped - today.keys()):
        _withdraw(Registered(store, name))
    for plan in plans:
        with about(f"Map {plan.name}"):
            resolved[plan.name] = [
                replace(made, adapted=made.adapted + entry.adapted)
                if (made := own.get((plan.name, entry.reference)))
                else entry
                for entry in resolve_for_map(store, plan)
            ]
    return resolved


def _follow(model: Registered, version: int) -> None:
    if not model.is_pinned():
        model.crown(version)
    model.set_alias(CHALLENGER, version)


def _withdraw(model: Registered) -> None:
    """Today's records give no adaptation, so the earlier ones answer to their numbers alone."""
    for alias in {CHAMPION, CHALLENGER} & model.aliases().keys() if not model.is_pinned() else ():
        model.client.delete_registered_model_alias(model.name, alias)


def _adapted(store: Store, plan: MapPlan, entry: ResolvedModel) -> ResolvedModel:
    if entry.version is None:
        return entry
    project = store.project
    key = digest_of(input_digest(project / plan.path(plan.name)), entry.digest)
    earlier = (
        resolved_models(project, plan.name) if (project / resolved_file(plan.name)).exists() else []
    )
    for known in (each for each in earlier if each.adapted_from == key):
        versions = tuple(
            replace(each, version=Registered(store, each.name).version_with(str(each.digest)))
            for each in known.adapted
            if not each.chosen
        )
        if all(each.version for each in versions):
            return replace(entry, adapted=versions, adapted_from=key)
    try:
        with unsaid("aerotrait", lambda record: record.name.startswith(_SAID_BY_SCORE)):
            return replace(entry, adapted=tuple(_register(store, plan, entry)), adapted_from=key)
    except AerotraitError:
        return entry  # `score` meets the same error, and names the map; the others go on


def _register(store: Store, plan: MapPlan, entry: ResolvedModel) -> Iterator[AdaptedVersion]:
    # This stage runs every time, and seldom needs the estimators.
    from aerotrait.maps.adaptations import adaptation_of
    from aerotrait.maps.mapping import adaptable, load_models

    started_ms = now_ms()
    (model,) = load_models(store, [entry])
    for scores in adaptable(store.project, plan, model):
        if (found := adaptation_of(plan, model, scores, git_commit(store.project))) is None:
            continue
        own, registered = found.lineage, Registered(store, found.lineage.name)
        if (version := registered.version_with(own.digest)) is None:
            trials, flights = (
                {own.trial: plan.survey.trials[own.trial]},
                plan.survey.flights_of(own.trial),
            )
            survey = plan.survey.model_copy(update={"trials": trials, "flights": flights})
            origin = origin_of(store.project, started_ms, survey, inputs=plan.inputs)
            with TemporaryDirectory() as scratch:
                found.save(Path(scratch, "model"))
                origin.write(Path(scratch, "model", CONTENT))
                version = registered.add(Path(scratch, "model"))
            log.info("%s/%d: %s", own.name, version, own.origin)
        yield AdaptedVersion(own.trial, own.name, version, own.digest)
