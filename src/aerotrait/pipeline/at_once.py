"""A map, or the plots to measure next, made now and without the stages."""

import logging
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.datasets.flight_features import feature_columns
from aerotrait.datasets.rows import flight_rows
from aerotrait.datasets.trial import Trial, load_trials
from aerotrait.maps.mapping import load_models, make_map
from aerotrait.maps.plot_map import PlotMap
from aerotrait.maps.predictions import recipe_features
from aerotrait.modelling.model.sampling import plots_to_measure
from aerotrait.pipeline.planner import Planner
from aerotrait.placement.aligning.guard import require_in_place
from aerotrait.satellite.clipping import clear_scenes, clip_aside
from aerotrait.settings.groups import families_needed
from aerotrait.settings.params import parse_settings
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.references import broken_subject
from aerotrait.settings.schema.maps import Map
from aerotrait.settings.schema.traits import Trait
from aerotrait.tracking.mirror import refill_all
from aerotrait.tracking.resolving import NAME_A_VERSION, resolve_for_map
from aerotrait.tracking.store import open_store

log = logging.getLogger(__name__)


def plan_now(planner: Planner, given: dict[str, Any]) -> MapPlan:
    """From a map's keys. Scenes that it needs are clipped into the cache."""
    project, settings = planner.project, parse_settings(Map, given)
    raise_all(list(broken_subject(planner.params, settings)))
    plan = planner.map("now", settings)
    if plan.survey.scenes is None:
        require_in_place(project, planner.params, plan.survey.flights)
        return plan
    archive, trials = (
        planner.params.scenes[plan.survey.scenes].archive(),
        load_trials(project, plan.survey),
    )
    clipped = clip_aside(project, archive, plan.survey, trials)
    return plan.of_scenes(clear_scenes(plan.survey, trials, clipped))


def map_now(planner: Planner, plan: MapPlan) -> PlotMap:
    with open_store(planner.project) as store:
        refill_all(store)
        resolved = resolve_for_map(store, plan)
        if all(entry.version is None for entry in resolved):
            raise_all([f"{e.name} cannot be used: {e.reason} {NAME_A_VERSION}" for e in resolved])
        models = load_models(store, resolved)
    return make_map(planner.project, plan, models, resolved)


def next_plots(planner: Planner, plan: MapPlan) -> tuple[Trial, list[str], dict[str, Trait]]:
    """By the plan's model on the last flight or scene, or without a model by all of them."""
    name, *others = {flight.trial for flight in plan.survey.flights.values()}
    if others:
        raise AerotraitError(
            "A field book is of one trial. Name flights of one trial, or with scenes set `trials`."
        )
    if not plan.settings.models:
        trial = load_trials(planner.project, plan.survey)[name]
        return trial, _spread(planner, plan, trial), trial.traits
    plot_map = map_now(planner, plan)
    card, scored = plot_map.models[0].packaged.card, next(iter(plot_map.scores.values()))[-1]
    if plan.settings.wanted_r2:
        if (curve := scored.findings.learning_curve) is None:
            raise AerotraitError(
                f"{card.name} learned from {scored.rows.flight}, or all its plots are measured, so "
                "no accuracy can be asked for. Give a count."
            )
        if card.trait.classes or (curve.source and curve.needed is None):
            raise AerotraitError(f"{curve.summary} Give a count, or ask for less.")
        log.info("%s", curve.summary)
    return scored.rows.trial, list(scored.to_measure), {card.trait_name: card.trait}


def _spread(planner: Planner, plan: MapPlan, trial: Trial) -> list[str]:
    blocks, recipe = [], planner.recipe(plan.survey.scenes)
    for name, flight in plan.survey.flights.items():
        table = recipe_features(trial, name, flight, recipe, families_needed())
        rows = flight_rows(trial, name, flight, table, feature_columns(table))
        blocks.append(rows.features[rows.left_out.isna()].add_prefix(f"{name}."))
    # Few plots are clear of cloud in every scene.
    features = pd.concat(blocks, axis=1, join="outer" if plan.survey.scenes else "inner")
    measured = pd.Series(features.index.isin(trial.records.table["plot_id"]), features.index)
    if measured.all():
        raise AerotraitError(
            "Every plot has a record already. Name a model to choose for its trait."
        )
    count = plan.settings.measure_next or 0
    return list(plots_to_measure(features, count, measured, None, planner.params.seed))
