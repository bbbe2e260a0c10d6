"""Which of a study's columns holds the IDs of a trial's plots, and whether that can be right."""

from pathlib import Path

import pandas as pd

from aerotrait.brapi.stored import LAYERS
from aerotrait.brapi.units import VARIETY, identifies
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_few, is_most
from aerotrait.field.plots.layer import read_attributes
from aerotrait.field.records.recognise import recognise_table
from aerotrait.field.tables.ids import id_keys, joined_ids
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.field.tables.names import choose
from aerotrait.intake.books import joining_ids
from aerotrait.intake.draft import Draft

_LEAST_AGREEMENT = 0.75
_LACK = "The study's plots have no column"


def study_ids(draft: Draft, trial: str, plots: pd.DataFrame, file: Path) -> list[str]:
    """They are settled as for any field book. `file` holds the `plots`."""
    layer, points = draft.layers[trial], len(draft.added.open_points)
    if layer.file.name in LAYERS:
        return layer.id
    ids = joining_ids(draft, trial, file, recognise_table(file, draft.plots(trial)["plot_id"]))
    if not ids:
        raise AerotraitError(
            f"The study's plots cannot be matched to those of trial {trial}. "
            + " ".join(draft.added.open_points[points:])
        )
    return [choose(name, list(plots.columns), _LACK) for name in ids]


def trial_ids(draft: Draft, trial: str, plots: pd.DataFrame, ids: list[str]) -> pd.Series:
    """Each of the study's plots as the trial's layer spells it, or missing if that lacks it."""
    theirs = joined_ids([plots[choose(name, list(plots.columns), _LACK)] for name in ids])
    if not identifies(theirs[theirs != ""]):
        raise AerotraitError(
            f"Several plots of the study have the same {listing(ids)}, by which trial {trial} "
            f"knows them: {listing(theirs[id_keys(theirs).duplicated()].unique())}. Correct that "
            "on the server, or give the plot layer their observationUnitName and join by that."
        )
    ours = draft.plots(trial)["plot_id"]
    found = id_keys(theirs).map(dict(zip(id_keys(ours), ours, strict=True)))
    if is_few(found.count() / min(len(ours), len(theirs))):
        raise AerotraitError(
            f"Only {found.count()} plots of trial {trial} are in the study, by its {listing(ids)}. "
            "Check --study and --trial."
        )
    return found


def refuse_other_varieties(draft: Draft, trial: str, plots: pd.DataFrame, ids: pd.Series) -> None:
    """Every site has a plot 101. A layer that names the varieties shows whether it is this one."""
    if draft.hints.variety == VARIETY:
        return
    theirs = spelling_keys(plots[VARIETY]).set_axis(ids)[ids.notna().to_numpy()].dropna()
    attributes = read_attributes(draft.layers[trial]).reindex(theirs.index).apply(spelling_keys)
    is_worded = theirs.nunique() > 1 and not theirs.str.isdecimal().all()
    named = [name for name in attributes if is_most(attributes[name].dropna().isin(theirs).mean())]
    agreement = {
        name: (attributes[name] == theirs).sum() / attributes[name].count() for name in named
    }
    if is_worded and agreement and max(agreement.values()) < _LEAST_AGREEMENT:
        name = max(named, key=agreement.__getitem__)
        plot = (attributes[name].notna() & (attributes[name] != theirs)).idxmax()
        raise AerotraitError(
            f"The study and the {name} of {draft.layers[trial].file} differ on the variety of "
            f"{1 - agreement[name]:.0%} of the plots, such as {plot}. It looks like another site "
            "or year, or like rows taken for columns. Check --study, --trial and --id. If the "
            f"layer's names are out of date, give --variety {VARIETY}."
        )
