"""A study's observations as a long table of its plots' readings."""

from collections.abc import Iterator

import pandas as pd

from aerotrait.brapi.fetching import Fetched
from aerotrait.brapi.loose import text
from aerotrait.brapi.units import NAME, UNIT, plots_of_parts
from aerotrait.brapi.variables import HEADING, VARIABLE, Scale, scales
from aerotrait.core.errors import listing
from aerotrait.core.wording import counted
from aerotrait.field.records.predictions import is_prediction
from aerotrait.field.tables.notation import is_missing, rough_numbers

VALUE, SENT = "value", "serverReading"
"""What is used, and what the server had. They differ where the user has corrected the first,
or it is in doubt."""
STAMP, PLANT, OBSERVATION = "observationTimeStamp", "plant", "observationDbId"
COLUMNS = [UNIT, HEADING, VALUE, "unit", STAMP, PLANT, "collector", OBSERVATION, VARIABLE, SENT]
_FIELDS = [UNIT, VALUE, STAMP, "collector", OBSERVATION, VARIABLE]


def observation_table(
    study: Fetched, plots: pd.DataFrame, variables: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """A row of text for each value that was measured on a plot or its plants, and what is not."""
    rows = [[text(own, key) for key in _FIELDS] for own in study.observations]
    table = pd.DataFrame(rows, columns=_FIELDS, dtype="str")
    ours = [name for name in table["collector"].unique() if is_prediction("", name)]
    nameless = table[VARIABLE] == ""
    measured = table[VARIABLE].isin(variables[VARIABLE]) & ~table["collector"].isin(ours)
    notes = [*_left(~measured & ~nameless, "that aerotrait predicted")]
    notes += _left(nameless, "of no variable")
    table = table[measured].merge(variables[[VARIABLE, HEADING, "unit"]], on=VARIABLE)
    table[STAMP] = table[STAMP].str.replace("_", " ").mask(is_missing(table[STAMP]), "")
    known = scales(variables)
    for heading, values in table.groupby(HEADING)[VALUE]:
        table.loc[values.index, VALUE] = _plain(values, known[str(heading)])
    table, of_plants = _of_plots(table[table[VALUE] != ""], study, plots)
    table = table.assign(**{SENT: table[VALUE]})[COLUMNS]
    table = table.sort_values([HEADING, STAMP, PLANT, OBSERVATION, VALUE], ignore_index=True)
    return table, notes + of_plants


def _plain(values: pd.Series, scale: Scale) -> pd.Series:
    """A category's value for its label, "" for no value, and numbers that no spreadsheet runs."""
    labelled = {label: value for value, label in scale.categories.items() if label}
    is_category = values.isin(list(scale.categories))
    values = values.mask(~is_category & values.isin(list(labelled)), values.map(labelled))
    signed = values.str.fullmatch(r"[+-](?:\.\d+|\d+\.|\d*\.?\d+[eE][+-]?\d\d?)")
    values[signed] = values[signed].map(lambda own: f"{float(own):.15f}".rstrip("0").rstrip("."))
    return values.mask(is_missing(values) & ~values.isin(list(scale.categories)), "")


def _of_plots(
    table: pd.DataFrame, study: Fetched, plots: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Plants are readings of their plot, unless whole plots have the variable too: the yield of
    one plant is not on the scale of a plot's."""
    names = {text(own, UNIT): text(own, NAME) or text(own, UNIT) for own in study.units}
    is_plot = table[UNIT].isin(plots[UNIT])
    parent = table[UNIT].map(plots_of_parts(study.units, plots)).astype("str")
    doubled = parent.notna() & table[VARIABLE].isin(table[VARIABLE][is_plot])
    orphans = ~is_plot & parent.isna()
    notes = [
        *_left(orphans, "on plants or other units that name no plot", table[HEADING]),
        *_left(doubled, "on plants, as whole plots have the same variable", table[HEADING]),
    ]
    plant = table[UNIT].map(names).mask(is_plot, "")
    table = table.assign(**{UNIT: parent.fillna(table[UNIT]), PLANT: plant})
    return table[~orphans & ~doubled], notes


def _left(rows: pd.Series, why: str, headings: pd.Series | None = None) -> Iterator[str]:
    if rows.any():
        which = "" if headings is None else f": {listing(headings[rows].unique())}"
        yield f"{counted(int(rows.sum()), 'observation')} {why}{which}."


def out_of_range(
    observations: pd.DataFrame, known: dict[str, Scale], column: str = VALUE
) -> pd.Series:
    """Which values the server's own scales rule out."""
    numbers = rough_numbers(observations[column])
    low = observations[HEADING].map({name: own.low for name, own in known.items()})
    high = observations[HEADING].map({name: own.high for name, own in known.items()})
    return (numbers < low.astype(float)) | (numbers > high.astype(float))
