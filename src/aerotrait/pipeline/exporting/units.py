"""What a breeding database calls a trial's plots."""

from collections.abc import Iterator

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.tables import unguarded
from aerotrait.datasets.trial import Trial
from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.ids import match_ids
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.settings.schema.trials import Table

UNIT_ID, UNIT_NAME = "observationUnitDbId", "observationUnitName"
# With the headings that Breedbase's and DeltaBreed's own downloads have for them.
_HEADINGS = {
    UNIT_ID: ("observationunitdbid", "obsunitid", "plotobsunitid"),
    UNIT_NAME: ("observationunitname", "expunitid", "plotname"),
    "studyDbId": ("studydbid",),
    "studyName": ("studyname", "env"),
    "germplasmDbId": ("germplasmdbid",),
    "germplasmName": ("germplasmname", "accessionname"),
}


def units_of(trial: Trial) -> pd.DataFrame:
    """BrAPI's IDs and names by plot, from the study's stored table or else the trial's files."""
    units = pd.DataFrame(index=trial.plots.index, columns=list(_HEADINGS), dtype="str")
    for found in _sources(trial):
        units = units.fillna(found)
    if link := trial.settings.brapi:
        units["studyDbId"] = link.study
    if tag := variety_tag(trial.plots.columns):
        units["germplasmName"] = units["germplasmName"].fillna(trial.plots[tag])
    for column in (UNIT_ID, UNIT_NAME):
        if len(twins := units[column].dropna().loc[lambda own: own.duplicated(keep=False)]):
            raise AerotraitError(
                f"The plots {listing(twins.index[twins == twins.iloc[0]])} of trial {trial.name} "
                f"have the same {column}, {twins.iloc[0]}. Correct its plot layer or field book."
            )
    return units


def _sources(trial: Trial) -> Iterator[pd.DataFrame]:
    """A column that differs between a plot's rows, as for its plants, says nothing of that plot."""
    link, plots = trial.settings.brapi, trial.plots.index.to_series()
    own = [trial.settings.plots, *trial.settings.records]
    for table in [Table(file=link.plots, id=link.id)] if link else own:
        for sheet in read_sheets(table):
            if not (columns := _columns(sheet.headings)):
                continue
            rows = sheet.rows.loc[sheet.matches(table.where), list(columns.values())].apply(
                unguarded
            )
            ids = match_ids(sheet.ids(table.id)[rows.index], plots, sheet.row_prefix)
            by_plot = rows.set_axis(list(columns), axis=1).where(lambda r: r != "").groupby(ids)
            yield by_plot.first().where(by_plot.nunique() == 1)


def _columns(headings: list[str]) -> dict[str, int]:
    keys = list(map(name_key, headings))
    found = {name: [keys.index(k) for k in own if k in keys] for name, own in _HEADINGS.items()}
    return {name: own[0] for name, own in found.items() if own}
