"""Sending predictions to a study. Only what the server lacks is sent, so none goes twice."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from aerotrait.brapi.client import Client, Record
from aerotrait.brapi.transport import RefusedError, UncertainWriteError
from aerotrait.brapi.unseen import TAKEN_S, UNANSWERED_S, Unseen
from aerotrait.core.errors import AerotraitError, listing, raise_all
from aerotrait.core.progress import track
from aerotrait.field.records.predictions import (
    COLLECTOR,
    is_prediction,
    is_prediction_of,
)
from aerotrait.field.tables.names import name_key, split_unit, units_differ
from aerotrait.settings.schema.traits import Trait

ADD, UPDATE, SAME = "add", "update", "there already"
OTHERS, STALE = "another collector's, left alone", "no longer predicted, left alone"
BATCH = 200
_UNIT, _VARIABLE = "observationUnitDbId", "observationVariableDbId"
_NAME, _STAMP = "observationVariableName", "observationTimeStamp"
_BY_FILE = "Upload a file instead: `aerotrait export --to deltabreed`, or `--to breedbase`."


@dataclass(frozen=True, eq=False)
class Variable:
    """A trait's predictions for the plots of one trial."""

    name: str
    trait: str
    settings: Trait
    description: str
    version: str
    """Of the model."""
    date: dt.date | None
    is_of_the_day: bool
    """Whether another day's predictions stand beside these, or else give way to them."""
    table: pd.DataFrame
    """`value`, `lower` and `upper` as text, for each plot ID that has a value."""
    db_id: str = ""
    is_chosen: bool = False
    """Whether the user gave its name."""


@dataclass(frozen=True)
class Change:
    action: str
    plot_id: str
    record: Record
    """The observation as it would be sent."""
    before: Record


def timestamp(day: dt.date | None) -> str:
    """At noon, which stays on its day where a server drops the time zone."""
    return f"{day}T12:00:00Z" if day else ""


def _is_named(variable: Variable, name: str) -> bool:
    """Whether a database's variable is the one for these predictions."""
    if variable.is_chosen:
        keys = (name_key(own) for own in (name, name.rpartition("|")[0]))
        return is_prediction(name) and name_key(variable.name) in keys
    return is_prediction_of(name, variable.trait)


def planned(
    client: Client, study: str, units: pd.Series, variables: Sequence[Variable], unseen: Unseen
) -> list[Change]:
    """What posting would do, given each plot's observationUnitDbId. Nothing is sent."""
    _require_writes(client)
    variables = as_on_server(client, variables)
    known = {str(own.get(_UNIT)) for own in client.find("observationunits", studyDbId=study)}
    plots = {plot for own in variables for plot in own.table.index}
    if strangers := [plot for plot in units.index if plot in plots and units[plot] not in known]:
        raise AerotraitError(
            f"Study {study} on {client.address} has no plot {listing(strangers, 3)}. Add the study "
            "again, or exclude those plots."
        )
    held = defaultdict(list)
    for own in client.find("observations", studyDbId=study):
        held[str(own.get(_VARIABLE)), str(own.get(_UNIT))].append(own)
    changes = [own for each in variables for own in _changes(each, study, units.dropna(), held)]
    unseen.wait_for((own.record for own in changes if own.action != ADD), 0)
    unseen.refuse_repeats(own.record for own in changes)
    return changes


def _require_writes(client: Client) -> None:
    """A server that lists no calls is given the benefit of the doubt."""
    try:
        calls = client.one("serverinfo").get("calls") or []
    except RefusedError:
        return
    ours = [own for own in calls if str(own.get("service")).strip("/") == "observations"]
    if ours and not any("POST" in (own.get("methods") or ()) for own in ours):
        raise AerotraitError(f"{client.address} takes no observations over BrAPI. {_BY_FILE}")


def as_on_server(client: Client, variables: Sequence[Variable]) -> list[Variable]:
    """With the names and IDs that they have there. It has to have them all."""
    every, found, problems = client.find("variables"), [], []
    for variable in variables:
        own = [each for each in every if _is_named(variable, str(each.get(_NAME)))]
        found += [replace(variable, name=one[_NAME], db_id=str(one[_VARIABLE])) for one in own]
        if problem := _unfit(variable, own):
            problems.append(f"{client.address} {problem}")
    raise_all(problems)
    return found


def named_unit(name: str) -> str:
    """Breedbase has a variable's unit only in its name.

    >>> named_unit("Yield - kg/ha|CO_321:0001218"), named_unit("Height (cm)|CO:1")
    ('kg/ha', 'cm')
    """
    bare, unit = split_unit(name)
    return unit or split_unit(bare)[1] or bare.partition(" - ")[2]


def _unfit(variable: Variable, found: list[Record]) -> str:
    unit, classes = variable.settings.unit, variable.settings.classes
    choose = f'--variable "{variable.trait}=NAME"'
    if not found:
        numbers = f"numbers in {unit}" if unit else "numbers"
        holding = f"the classes {listing(classes)}" if classes else numbers
        return (
            f'has no variable "{variable.name}". Have its curator add one of '
            f"that name for {holding}, or leave the trait out with --model."
        )
    if len(found) > 1:
        names = listing(own[_NAME] for own in found)
        return f"has several variables for {variable.trait}: {names}. Choose one with {choose}."
    scale = found[0].get("scale") or {}
    units = (scale.get("units"), scale.get("scaleName"), named_unit(found[0][_NAME]))
    if stated := next((own for own in units if units_differ(unit, str(own))), ""):
        return (
            f'has "{found[0][_NAME]}" in {stated}, and the predictions are in {unit}. Units are '
            f"not converted: have it corrected, or name another with {choose}."
        )
    return ""


def _changes(
    variable: Variable,
    study: str,
    units: pd.Series,
    held: dict[tuple[str, str], list[Record]],
) -> Iterator[Change]:
    about = {_VARIABLE: variable.db_id, _NAME: variable.name, "studyDbId": study}
    about |= {"collector": COLLECTOR} | (
        {_STAMP: timestamp(variable.date)} if variable.date else {}
    )
    rows = variable.table.fillna("").to_dict("index")
    for plot, unit in units.items():
        record: Record = about | {_UNIT: unit}
        there = [own for own in held.get((variable.db_id, unit), ()) if _is_then(variable, own)]
        ours = [own for own in there if own.get("collector") in (None, "", COLLECTOR)]
        if (row := rows.get(plot)) is None:
            yield from (Change(STALE, str(plot), record, own) for own in ours)
            continue
        more = {"model": variable.version, "lower": row["lower"], "upper": row["upper"]}
        record |= {"value": row["value"], "additionalInfo": {k: v for k, v in more.items() if v}}
        if not there:
            yield Change(ADD, str(plot), record, {})
        for own in there:
            same = _is_same(row["value"], str(own.get("value")))
            action = SAME if same else UPDATE if own in ours else OTHERS
            yield Change(action, str(plot), record, own)


def _is_then(variable: Variable, observation: Record) -> bool:
    """One without a time stamp may be of any day, as some servers keep none."""
    if not (variable.is_of_the_day and variable.date):
        return True
    stamp = pd.to_datetime(observation.get(_STAMP) or "", errors="coerce", utc=True)
    return pd.isna(stamp) or stamp.date() == variable.date


def _is_same(ours: str, theirs: str) -> bool:
    numbers = pd.to_numeric([ours, theirs], errors="coerce")
    return ours == theirs or bool(numbers[0] == numbers[1])


def send(client: Client, changes: Sequence[Change], unseen: Unseen) -> None:
    """Add and update, a batch at a time. A batch whose fate is unknown is never sent again."""
    batches = [
        own[start : start + BATCH]
        for action in (ADD, UPDATE)
        for own in [[change for change in changes if change.action == action]]
        for start in range(0, len(own), BATCH)
    ]
    done = 0
    for batch in track(batches, "Posting", len(batches)):
        try:
            if batch[0].action == ADD:
                _add(client, [own.record for own in batch], unseen)
            else:
                records = {str(own.before["observationDbId"]): own.record for own in batch}
                client.put("observations", records)
        except AerotraitError as error:
            refuses = isinstance(error, RefusedError) and error.is_unsupported
            again = "Repeat the command: it sends only what the server lacks."
            raise AerotraitError(
                f"{error}\n{done:,} of {sum(map(len, batches)):,} values had been sent before "
                f"that. {_BY_FILE if refuses else again}"
            ) from None
        done += len(batch)


def _add(client: Client, records: list[Record], unseen: Unseen) -> None:
    unseen.wait_for(records, UNANSWERED_S)  # first, as the command may be stopped meanwhile
    try:
        client.post("observations", records)
    except AerotraitError as error:
        unseen.wait_for(records, UNANSWERED_S if isinstance(error, UncertainWriteError) else 0)
        raise
    unseen.wait_for(records, TAKEN_S)
