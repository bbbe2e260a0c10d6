"""One registered model applied to flights, with features made by the model's own recipe."""

from collections.abc import Mapping, Sequence

import pandas as pd

from aerotrait.core.errors import AerotraitError, about
from aerotrait.datasets.rows import Rows, flight_rows, season_days, season_rows
from aerotrait.datasets.trial import Trial
from aerotrait.features.extract import explain_missing, extract_features
from aerotrait.features.season.columns import base_columns
from aerotrait.features.texture.pixel_sizes import pixel_sizes, require_pixel_m
from aerotrait.settings.groups import families_needed
from aerotrait.settings.plans import Survey
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.tracking.packaged import PackagedModel


def model_rows(model: PackagedModel, survey: Survey, trials: Mapping[str, Trial]) -> list[Rows]:
    """What a model sees of each flight, or of each trial's season. Nothing missing is made up."""
    card, columns, blocks = model.card, model.estimator.feature_names, []
    for trial in (trials[name] for name in survey.trials):
        flights = survey.flights_of(trial.name)
        if card.season_axis:
            flights = {n: flights[n] for n in season_days(trial, flights, card.season_axis)}
        require_pixel_m(pixel_sizes(flights, columns), card.texture_pixel_m, card.recipe.texture)
        if card.season_axis:
            wanted = base_columns(columns)
            tables = {
                n: recipe_features(trial, n, f, card.recipe, wanted) for n, f in flights.items()
            }
            blocks.append(season_rows(trial, flights, tables, card.season_axis, columns))
            continue
        for name, flight in flights.items():
            table = recipe_features(trial, name, flight, card.recipe, columns)
            if lacking := [column for column in columns if column not in table]:
                why = explain_missing(lacking, flight.layers(), card.recipe)
                raise AerotraitError(f"Flight {name} cannot be scored. {why}")
            blocks.append(flight_rows(trial, name, flight, table, columns))
    return blocks


def recipe_features(
    trial: Trial, name: str, flight: Flight, recipe: Recipe, members: Sequence[str]
) -> pd.DataFrame:
    """A flight's features by a given recipe, for the families of some columns or patterns."""
    families = families_needed({"wanted": members})
    with about(f"Flight {name}"):
        return extract_features(
            trial.plots.geometry, flight.layers(), recipe, families, trial.project.cache
        )
