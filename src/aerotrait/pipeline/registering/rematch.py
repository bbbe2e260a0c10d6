"""A challenger against the champion's own settings, both on today's records, flights and folds.

The champion's stored accuracy cannot serve: it was measured on other records.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.aside import setting_aside
from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.datasets.joining import FeatureSource, match_records, sample_table
from aerotrait.datasets.sample_table import KINDS, SampleTable
from aerotrait.datasets.trial import load_trials
from aerotrait.maps.predictions import kind_of, recipe_features
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.skill import paired_test, sample_errors
from aerotrait.satellite.upscaling.chain import label_pixels
from aerotrait.settings import paths
from aerotrait.settings.groups import families_needed
from aerotrait.settings.plans import SamplesPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.satellite import Labels
from aerotrait.settings.schema.search import Search
from aerotrait.tracking.card import Card


def rematch(project: ProjectFolder, challenger: Card, champion: Card) -> dict[str, float]:
    """Both mean errors, and the one-sided p-value that the challenger's is the larger."""
    raise_all(check_search(champion.search, bool(challenger.trait.classes)))
    own, its = KINDS[kind_of(challenger)], KINDS[kind_of(champion)]
    if own != its:
        raise AerotraitError(f"One learns from {own}, and the other from {its}.")
    plan = SamplesPlan.read(project, challenger.name)
    old_plan = _champions_plan(plan, champion)
    new, old = SampleTable.read(project / paths.SAMPLES / plan.name), _table(project, old_plan)
    samples = usable(new.samples(challenger.trait))
    known = old.features.set_axis(_keys(samples, old.info))
    features = known.reindex(_keys(samples, samples.info)).set_axis(samples.features.index)
    old_samples = Samples(features, samples.target, samples.info)
    first = _errors(project, plan, samples, new.search(challenger.search), challenger)
    second = _errors(project, old_plan, old_samples, old.search(champion.search), challenger)
    both = first[first.index.isin(second.index) & first.index.isin(known.index)]
    if both.empty:
        raise AerotraitError("They hold out different fields.")
    errors = [each.loc[both.index, "error"].to_numpy() for each in (first, second)]
    test = paired_test(errors[0], errors[1], both["unit"].to_numpy())
    half = np.nan_to_num(test["p_value"], nan=1) / 2
    return {
        "error": float(errors[0].mean()),
        "champion_error": float(errors[1].mean()),
        "error_difference": test["error_difference"],
        "p_worse": float(half if test["error_difference"] > 0 else 1 - half),
    }


def _keys(samples: Samples, info: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(info[samples.naming])


def _errors(
    project: ProjectFolder, plan: SamplesPlan, samples: Samples, search: Search, today: Card
) -> pd.DataFrame:
    """Each tested sample's error and unit, on the folds of today's model."""
    validation = today.search.validation.model_copy(update={"beside": []})
    search = search.model_copy(update={"validation": validation})
    if plan.labelling:
        upscaling = label_pixels(project, plan, samples, TrainingPlan.read(project, plan.name))
        found = upscaling.run(run_search, search, project.cache)
    else:
        found = run_search(samples, search, today.seed, project.cache)
    errors = {"error": sample_errors(found.tested.y, found.outputs), "unit": found.design.units}
    return pd.DataFrame(errors, _keys(samples, found.tested.info))


def _champions_plan(plan: SamplesPlan, champion: Card) -> SamplesPlan:
    """Today's records and imagery, with the champion's features and labels."""
    own: dict[str, Any] = {"groups": champion.search.groups, "recipe": champion.recipe}
    own |= {"season": champion.season_axis or plan.season, "labelling": None}
    if stored := (champion.metrics.satellite or {}).get("labels"):
        if plan.labelling is None:
            raise AerotraitError("It learned from labels, which the experiment no longer has.")
        settings = Labels(**stored | {"boundaries": plan.labelling.settings.boundaries})
        own["labelling"] = plan.labelling.model_copy(update={"settings": settings})
    return plan.model_copy(update=own)


def _table(project: ProjectFolder, plan: SamplesPlan) -> SampleTable:
    trials, families = load_trials(project, plan.survey), families_needed(plan.groups)

    @cache
    def features_of(name: str) -> pd.DataFrame:
        flight = plan.survey.flights[name]
        return recipe_features(trials[flight.trial], name, flight, plan.recipe, families)

    with setting_aside(project.cache) as aside:
        return sample_table(match_records(plan, trials), FeatureSource(features_of, aside))[0]
