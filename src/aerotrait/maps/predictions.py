"""One registered model applied to flights or scenes, with features made by its own recipe."""

import logging
from collections.abc import Callable, Mapping, Sequence

import pandas as pd
from cachetools import LRUCache, cached

from aerotrait.core.digests import digest_of
from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.core.rules import is_most
from aerotrait.datasets.flight_features import naming_causes
from aerotrait.datasets.rows import Rows, flight_rows, season_days, season_rows
from aerotrait.datasets.sample_table import KINDS, Kind
from aerotrait.datasets.scenes import scene_features
from aerotrait.datasets.table_flights import table_flight
from aerotrait.datasets.trial import Trial, Trials
from aerotrait.features.extract import explain_missing, extract_features
from aerotrait.features.season.columns import base_columns
from aerotrait.features.season.lining import flight_columns
from aerotrait.features.texture.pixel_sizes import pixel_sizes, require_pixel_m
from aerotrait.settings.groups import families_needed
from aerotrait.settings.plans import Scene, Survey
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.season import SeasonAxis
from aerotrait.tracking.card import Card
from aerotrait.tracking.packaged import PackagedModel

log = logging.getLogger(__name__)

_FLIGHTS_HELD = 32

FeaturesOf = Callable[[Trial, str, Flight, Recipe, Sequence[str]], pd.DataFrame]


def kind_of(card: Card) -> Kind:
    """That of the samples that a model learned from."""
    return "season" if card.season_axis else "scenes" if card.metrics.satellite else "rows"


def model_rows(
    model: PackagedModel, survey: Survey, trials: Trials, features_of: FeaturesOf | None = None
) -> list[Rows]:
    """What a model sees of each flight, scene or season. Nothing missing is made up."""
    card, columns, blocks = model.card, model.estimator.feature_names, []
    features_of = features_of or recipe_features
    if (kind_of(card) == "scenes") != bool(survey.scenes):
        given, other = (
            ("scenes", "flights") if survey.scenes else ("flights", "an entry of `scenes`")
        )
        raise AerotraitError(
            f"It learned from {KINDS[kind_of(card)]}, so {given} cannot be scored with it. "
            f"Name {other} instead, or another model."
        )
    for trial in (trials[name] for name in survey.trials):
        flights = survey.flights_of(trial.name)
        if card.season_axis:
            flights = {n: flights[n] for n in season_days(trial, flights, card.season_axis)}
        require_pixel_m(pixel_sizes(flights, columns), card.texture_pixel_m, card.recipe.texture)
        if card.season_axis:
            blocks.append(
                _season(trial, flights, card.season_axis, card.recipe, columns, features_of)
            )
            continue
        for name, flight in flights.items():
            table = features_of(trial, name, flight, card.recipe, columns)
            if lacking := [column for column in columns if column not in table]:
                why = (
                    f"It lacks a band for {listing(lacking, 3)}. Use scenes with the model's bands."
                    if survey.scenes
                    else explain_missing(lacking, flight.layers(), card.recipe)
                )
                raise AerotraitError(f"Flight {name} cannot be scored. {why}")
            blocks.append(flight_rows(trial, name, flight, table, columns))
    if survey.scenes:
        _warn_of_shared_pixels(blocks)
    return blocks


def _season(
    trial: Trial,
    flights: Mapping[str, Flight],
    axis: SeasonAxis,
    recipe: Recipe,
    columns: list[str],
    features_of: FeaturesOf,
) -> Rows:
    wanted, needed = flight_columns(axis, columns), base_columns(columns)
    tables = {n: features_of(trial, n, f, recipe, wanted) for n, f in flights.items()}
    with naming_causes(flights, recipe, lambda n: [c for c in needed if c not in tables[n]]):
        return season_rows(trial, flights, tables, axis, columns)


def _warn_of_shared_pixels(blocks: list[Rows]) -> None:
    """Plots in one pixel get one value, which says nothing of the varieties in them."""
    shared = {
        rows.trial.name
        for rows in blocks
        if is_most(rows.features[rows.left_out.isna()].duplicated(keep=False).mean())
    }
    if shared:
        log.warning(
            "Most plots of %s share their pixel with another, so the scenes cannot tell them "
            "apart. Do not rank plots or varieties by these values.",
            listing(sorted(shared)),
        )


def shared_features() -> FeaturesOf:
    """`recipe_features` for the models of one map, which mostly read the same."""

    def key(_: Trial, name: str, __: Flight, recipe: Recipe, members: Sequence[str]) -> str:
        return digest_of(name, recipe, families_needed({"wanted": members}))

    return cached(LRUCache(_FLIGHTS_HELD), key)(recipe_features)


def recipe_features(
    trial: Trial, name: str, flight: Flight, recipe: Recipe, members: Sequence[str]
) -> pd.DataFrame:
    """A flight's features by a given recipe, for the families of some columns or patterns."""
    families = families_needed({"wanted": members})
    with about(f"Flight {name}"):
        if isinstance(flight, Scene):
            return scene_features(flight, trial.plots.geometry, recipe)
        if flight.table:
            return table_flight(trial, flight.table, flight.date).features
        return extract_features(
            trial.plots.geometry, flight.layers(), recipe, families, trial.project.cache
        )
