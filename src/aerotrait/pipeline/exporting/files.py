"""A trial's predictions in the file that each kind of database imports."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aerotrait.brapi.posting import Variable, timestamp
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.tables import write_csv
from aerotrait.field.records.predictions import SHORT_LENGTH, prediction_name
from aerotrait.field.tables.workbook import write_workbook
from aerotrait.pipeline.exporting.units import UNIT_ID, UNIT_NAME

TERM = re.compile(r"\|\s*([^|\s:]+:[^|\s]+)\s*$")
"""Breedbase finds a variable by this ending alone."""
# DeltaBreed wants each of these in an upload, though it finds a plot by its ObsUnitID.
_DELTABREED = (
    *("Germplasm Name", "Germplasm GID", "Test (T) or Check (C)", "Exp Title", "Exp Description"),
    *("Exp Unit", "Exp Type", "Env", "Env Location", "Env Year", "Exp Unit ID", "Exp Replicate #"),
    *("Exp Block #", "Row", "Column", "Lat", "Long", "Elevation", "RTK", "Treatment Factors"),
    "ObsUnitID",
)
_DELTABREED_FROM = {
    "germplasmName": "Germplasm Name",
    "studyName": "Env",
    UNIT_NAME: "Exp Unit ID",
    UNIT_ID: "ObsUnitID",
}
_PART_LENGTH = 30


@dataclass(frozen=True, eq=False)
class Upload:
    """What one trial has for a database."""

    trial: str
    units: pd.DataFrame
    """By plot ID, for the plots that have any value."""
    variables: Sequence[Variable]

    def values(self, missing: str = "") -> pd.DataFrame:
        columns = {own.name: own.table["value"] for own in self.variables}
        return pd.DataFrame(columns).reindex(self.units.index).fillna(missing)

    def lacking(self, column: str) -> str:
        plots = self.units.index[self.units[column].isna()]
        which = "The plots" if len(plots) == len(self.units) else f"The plots {listing(plots, 3)}"
        return f"{which} of trial {self.trial} have no {column}" if len(plots) else ""


def write_brapi(upload: Upload, stem: Path) -> Iterator[str]:
    """An observation table: a row for each plot and moment, and the names in a second header."""
    values, units = upload.values(), upload.units
    units = units.fillna({UNIT_NAME: units.index.to_series()})
    units = units[[name for name in units if name == UNIT_ID or units[name].notna().any()]]
    blocks = [pd.DataFrame([{own.name: own.name for own in upload.variables}])]
    for day in dict.fromkeys(own.date for own in upload.variables):
        own = values[[each.name for each in upload.variables if each.date == day]]
        blocks.append(
            units.join(own).assign(observationTimeStamp=timestamp(day))[own.ne("").any(axis=1)]
        )
    table = pd.concat(blocks).reindex(columns=["observationTimeStamp", *units, *values])
    ids = {own.name: own.db_id or own.name for own in upload.variables}
    write_csv(table.rename(columns=ids), stem.with_name(f"{stem.name}.csv"), for_people=False)
    if lack := upload.lacking(UNIT_ID):
        yield f"{lack}, which BrAPI asks for. {_WHERE_FROM}"
    if unknown := [own.name for own in upload.variables if not own.db_id]:
        yield f"The names of {listing(unknown)} stand in for their IDs, which --look-up fetches."


def write_breedbase(upload: Upload, stem: Path) -> Iterator[str]:
    """The simple phenotyping spreadsheet. It skips a cell with a full stop."""
    names = upload.units[UNIT_NAME].fillna(upload.units.index.to_series())
    table = pd.concat([names.rename("observationunit_name"), upload.values(".")], axis=1)
    write_workbook({"values": table}, stem.with_name(f"{stem.name}.xlsx"))
    if lack := upload.lacking(UNIT_NAME):
        yield f"{lack}, so their IDs stand in. Upload only if Breedbase calls these very plots so."
    for own in (own for own in upload.variables if not TERM.search(own.name)):
        yield (
            f'Breedbase will refuse the column "{own.name}" until it has a term. Have a curator '
            f"add a variable of that name, and export again with --look-up, or with --variable "
            f'"{own.trait}={own.name}|ITS:TERM".'
        )


def write_deltabreed(upload: Upload, stem: Path) -> Iterator[str]:
    """An upload that appends to an experiment, and the ontology terms that it needs."""
    if lack := upload.lacking(UNIT_ID):
        raise AerotraitError(f"{lack}, which DeltaBreed finds them by. {_WHERE_FROM}")
    table = upload.units.rename(columns=_DELTABREED_FROM).reindex(columns=_DELTABREED)
    values = upload.values()
    for own in upload.variables:
        if len(own.name) > SHORT_LENGTH or set(own.name) & set(".[]"):
            raise AerotraitError(
                f'DeltaBreed cannot have a variable "{own.name}". Give it at most {SHORT_LENGTH} '
                "characters, and no full stop or square bracket."
            )
        stamps = pd.Series(timestamp(own.date), table.index).where(values[own.name] != "")
        table = table.assign(**{own.name: values[own.name], f"TS:{own.name}": stamps})
    write_csv(table, stem.with_name(f"{stem.name}.csv"), for_people=False)
    terms = pd.DataFrame(map(_term, upload.variables))
    write_csv(terms, ontology := stem.with_name(f"{stem.name}_ontology.csv"), for_people=False)
    if new := [own.name for own in upload.variables if not own.db_id]:
        yield f"If DeltaBreed lacks {listing(new)}, import {ontology.name} as an ontology first."


def _term(variable: Variable) -> dict[str, object]:
    classes = variable.settings.classes
    return {
        "Name": variable.name,
        "Full name": prediction_name(variable.trait),
        "Term Type": "Phenotype",
        "Description": variable.description,
        "Synonyms": "",
        "Status": "active",
        "Tags": "aerotrait",
        "Trait entity": "Plot",
        "Trait attribute": variable.trait[:_PART_LENGTH],
        "Method description": "Predicted by aerotrait",
        "Method class": "Estimation",
        "Method formula": "",
        "Scale class": "Nominal" if classes else "Numerical",
        "Units": "" if classes else variable.settings.unit or "none",
        "Scale decimal places": "",
        "Scale lower limit": "",
        "Scale upper limit": "",
        "Scale categories": "; ".join(classes or ()),
    }


_WHERE_FROM = "Add the study from its server, or the database's own download of it as a field book."
WRITERS: dict[str, Callable[[Upload, Path], Iterator[str]]] = {
    "brapi": write_brapi,
    "breedbase": write_breedbase,
    "deltabreed": write_deltabreed,
}
"""Each writes beside a stem, and gives what the user has still to see to."""
