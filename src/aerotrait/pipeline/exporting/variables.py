"""The variables that a trial's predictions go under."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from aerotrait.brapi.posting import Variable, is_named
from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.trial import Trial
from aerotrait.field.records.predictions import (
    is_prediction,
    prediction_name,
    short_prediction_name,
)
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.pipeline.exporting.files import TERM
from aerotrait.pipeline.exporting.values import Predicted
from aerotrait.settings.schema.trials import Table

_ID, _NAME = "observationVariableDbId", "observationVariableName"


def variable_for(
    predicted: Predicted, table: pd.DataFrame, trial: Trial, to: str, names: Mapping[str, str]
) -> Variable:
    """Under the name that the user gave, or that the study's server had, or else our own."""
    trait, card, known = predicted.trait, predicted.model.card, _known(trial)
    own = short_prediction_name(trait) if to == "deltabreed" else prediction_name(trait)
    if trait in names:
        _require_its_own(names[trait], trial, known)
    # A date that was counted from a stand-in for the sowing is made up.
    is_counted = predicted.flight.startswith(f"{trial.name}_day")
    variable = Variable(
        name=names.get(trait, own),
        trait=trait,
        settings=card.trait,
        description=predicted.description,
        version=predicted.version,
        date=None if is_counted and trial.settings.has_stand_in_sowing else predicted.date,
        is_of_the_day=not card.season_axis
        and trial.traits.get(trait, card.trait).repeated is not False,
        table=table[table["left_out"].isna()].drop(columns="left_out"),
        is_chosen=trait in names,
    )
    match [name for name in known if is_named(variable, name)]:
        case [name] if to != "deltabreed" or len(name) <= len(own) or trait in names:
            return replace(variable, name=name, db_id=known[name])
    return variable


def _known(trial: Trial) -> dict[str, str]:
    """The IDs of the variables that were stored with the trial's study, by their names."""
    if not (link := trial.settings.brapi):
        return {}
    sheet = read_sheets(Table(file=link.variables, id=[_ID]), keyed=False)[0]
    return dict(zip(sheet.texts(_NAME, "brapi"), sheet.texts(_ID, "brapi"), strict=True))


def _require_its_own(name: str, trial: Trial, known: Mapping[str, str]) -> None:
    if not is_prediction(name):
        raise AerotraitError(
            f'"{name}" could come back as a measurement. Give the variable a name with the words '
            f'"predicted" and "aerotrait", or one like {short_prediction_name("height")}.'
        )
    if not (term := TERM.search(name)):
        return
    books = (sheet.names for book in trial.settings.records for sheet in read_sheets(book))
    columns = (own.column or "" for own in trial.traits.values())
    for other in (*known, *columns, *(heading for own in books for heading in own)):
        if (theirs := TERM.search(other)) and theirs[1] == term[1] and not is_prediction(other):
            raise AerotraitError(
                f'{term[1]} is the term of "{other}", so Breedbase would store the predictions '
                "among those measurements. Give them a term of their own."
            )
