"""The variables that a trial's predictions go under."""

from collections.abc import Mapping

import pandas as pd

from aerotrait.brapi.posting import Variable, named_unit
from aerotrait.brapi.stored import read_variables
from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.trial import Trial
from aerotrait.field.records.predictions import (
    is_prediction,
    prediction_name,
    short_prediction_name,
)
from aerotrait.field.tables.names import units_differ
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.pipeline.exporting.files import TERM
from aerotrait.pipeline.exporting.values import Predicted


def variable_for(
    predicted: Predicted, table: pd.DataFrame, trial: Trial, to: str, names: Mapping[str, str]
) -> Variable:
    """Under the name that the user gave, or else our own."""
    trait, card = predicted.trait, predicted.model.card
    own = short_prediction_name(trait) if to == "deltabreed" else prediction_name(trait)
    if trait in names:
        _require_its_own(names[trait], trial)
        if units_differ(card.trait.unit, unit := named_unit(names[trait])):
            raise AerotraitError(
                f'"{names[trait]}" is in {unit}, and the predictions are in {card.trait.unit}. '
                "Units are not converted: name another variable."
            )
    # A date that was counted from a stand-in for the sowing is made up.
    is_counted = predicted.flight.startswith(f"{trial.name}_day")
    return Variable(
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


def _require_its_own(name: str, trial: Trial) -> None:
    if not is_prediction(name):
        raise AerotraitError(
            f'"{name}" could come back as a measurement. Give the variable a name with the words '
            f'"predicted" and "aerotrait", or one like {short_prediction_name("height")}.'
        )
    if not (term := TERM.search(name)):
        return
    books = (sheet.names for book in trial.settings.records for sheet in read_sheets(book))
    columns = (own.column or "" for own in trial.traits.values())
    link = trial.settings.brapi
    known = read_variables(link.variables)["observationVariableName"] if link else []
    for other in (*known, *columns, *(heading for own in books for heading in own)):
        if (theirs := TERM.search(other)) and theirs[1] == term[1] and not is_prediction(other):
            raise AerotraitError(
                f'{term[1]} is the term of "{other}", so Breedbase would store the predictions '
                "among those measurements. Give them a term of their own."
            )
