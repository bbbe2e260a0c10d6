"""A challenger against the champion's own settings, both on today's records, flights and folds.

The champion's stored accuracy cannot serve: it was measured on other records.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.datasets.joining import sample_table
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.datasets.trial import load_trial
from aerotrait.maps.predictions import recipe_features
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.skill import paired_test, sample_errors
from aerotrait.settings import paths
from aerotrait.settings.groups import families_needed
from aerotrait.settings.plans import SamplesPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import Card

Errors = tuple[list[np.ndarray], np.ndarray]
"""The challenger's and the champion's errors on the same samples, and each sample's unit."""


def rematch(project: ProjectFolder, challenger: Card, champion: Card) -> dict[str, float]:
    """Both mean errors, and the one-sided p-value that the challenger's is the larger."""
    raise_all(check_search(champion.search, bool(challenger.trait.classes)))
    if ("satellite" in challenger.metrics) != ("satellite" in champion.metrics):
        raise AerotraitError("One learns from flights, and the other from scenes.")
    if (challenger.season_axis is None) != (champion.season_axis is None):
        raise AerotraitError("One learns from single flights, and the other from a season.")
    today = {"validation": challenger.search.validation.model_copy(update={"beside": []})}
    run = _on_scenes if "satellite" in champion.metrics else _on_flights
    errors, units = run(project, challenger, champion, today)
    test = paired_test(errors[0], errors[1], units)
    half = np.nan_to_num(test["p_value"], nan=1) / 2
    return {
        "error": float(errors[0].mean()),
        "champion_error": float(errors[1].mean()),
        "error_difference": test["error_difference"],
        "p_worse": float(half if test["error_difference"] > 0 else 1 - half),
    }


def _on_flights(
    project: ProjectFolder, challenger: Card, champion: Card, today: dict[str, Any]
) -> Errors:
    new, old = (
        SampleTable.read(project / paths.SAMPLES / challenger.name),
        _champions_table(project, champion),
    )
    samples = usable(new.samples(challenger.trait))
    keys = [pd.MultiIndex.from_frame(info[samples.naming]) for info in (old.info, samples.info)]
    features = old.features.set_axis(keys[0]).reindex(keys[1]).set_axis(samples.features.index)
    first, second = (
        run_search(own, search.model_copy(update=today), challenger.seed, project.cache)
        for own, search in (
            (samples, new.search(challenger.search)),
            (Samples(features, samples.target, samples.info), old.search(champion.search)),
        )
    )
    tested = first.nested.tested
    both = keys[1].isin(keys[0])[tested]
    errors = [sample_errors(samples.y[tested], found.outputs)[both] for found in (first, second)]
    return errors, first.design.units[both]


def _on_scenes(
    project: ProjectFolder, challenger: Card, champion: Card, today: dict[str, Any]
) -> Errors:
    """Which records have a scene does not depend on a recipe, so both have the same samples."""
    from aerotrait.pipeline.scene_training import replay

    first, second = (
        replay(
            project,
            card.model_copy(update={"seed": challenger.seed, "trait": challenger.trait}),
            today,
        )
        for card in (challenger, champion)
    )
    pair = [
        pd.Series(sample_errors(f.tested.y, f.outputs), f.tested.info.index)
        for f in (first, second)
    ]
    both = pair[0].index.isin(pair[1].index)
    if not both.any():
        raise AerotraitError("They hold out different fields.")
    return [each[pair[0].index[both]].to_numpy() for each in pair], first.design.units[both]


def _champions_table(project: ProjectFolder, champion: Card) -> SampleTable:
    """Today's samples, with the champion's groups of features, made by its recipe."""
    own: dict[str, Any] = {"groups": champion.search.groups}
    own |= {"season": champion.season_axis} if champion.season_axis else {}
    plan = SamplesPlan.read(project, champion.name).model_copy(update=own)
    trials = {name: load_trial(project, trial) for name, trial in plan.survey.trials.items()}
    families = families_needed(plan.groups)

    @cache
    def features_of(name: str) -> pd.DataFrame:
        flight = plan.survey.flights[name]
        return recipe_features(trials[flight.trial], name, flight, champion.recipe, families)

    return sample_table(plan, trials, features_of)[0]
