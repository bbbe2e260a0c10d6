"""Which of a study's columns holds the IDs of a trial's plots, and whether that can be right."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

from aerotrait.brapi.stored import LAYERS
from aerotrait.brapi.units import SHAPE, VARIETY, identifies
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_few, is_most
from aerotrait.field.plots.layer import has_shapes, read_attributes
from aerotrait.field.records.recognise import recognise_table
from aerotrait.field.tables.ids import id_keys, joined_ids
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.field.tables.names import choose
from aerotrait.intake.books import joining_ids
from aerotrait.intake.draft import Draft
from aerotrait.intake.proposing.measured import sheets_of
from aerotrait.intake.tables.design import plot_labels

_LEAST_AGREEMENT = 0.75
_FARTHEST_M = 100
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


def refuse_another_site(draft: Draft, trial: str, plots: pd.DataFrame, ids: pd.Series) -> None:
    """Every site has a plot 101. Its variety, or else its place, shows whether it is this one."""
    if draft.hints.variety == VARIETY:
        return
    plots = plots.set_axis(id_keys(ids.fillna("")))[ids.notna().to_numpy()]
    theirs = spelling_keys(plots[VARIETY]).dropna()
    is_worded, agreed = theirs.nunique() > 1 and not theirs.str.isdecimal().all(), False
    for file, labels in _labels(draft, trial) if is_worded else ():
        labels = labels.set_axis(id_keys(labels.index.to_series()))
        ours = labels[~labels.index.duplicated()].reindex(theirs.index).apply(spelling_keys)
        named = [name for name in ours if is_most(ours[name].dropna().isin(theirs).mean())]
        agreement = {name: (ours[name] == theirs).sum() / ours[name].count() for name in named}
        if agreement and max(agreement.values()) < _LEAST_AGREEMENT:
            name = max(named, key=agreement.__getitem__)
            plot = (ours[name].notna() & (ours[name] != theirs)).idxmax()
            raise AerotraitError(
                f"The study and the {name} of {file} differ on the variety of "
                f"{1 - agreement[name]:.0%} of the plots, such as {plot}. It looks like another "
                "site or year, or like rows taken for columns. Check --study, --trial and --id. If "
                f"that file's names are out of date, give --variety {VARIETY}."
            )
        agreed |= bool(agreement)
    if not agreed and (apart_m := _distance_m(draft, trial, plots[SHAPE])) > _FARTHEST_M:
        raise AerotraitError(
            f"The study's plots lie {apart_m:,.0f} m from those of {draft.layers[trial].file}. It "
            "looks like another site or year. Check --study and --trial. If the server's places "
            f"are wrong, give --variety {VARIETY}."
        )


def _labels(draft: Draft, trial: str) -> Iterator[tuple[Path, pd.DataFrame]]:
    """What the trial's other files say of each plot."""
    yield draft.layers[trial].file, read_attributes(draft.layers[trial])
    for at, book in enumerate(draft.books[trial]):
        for sheet in sheets_of(book) if at != draft.study_book(trial) else ():
            yield book.file, plot_labels(sheet, book.id)


def _distance_m(draft: Draft, trial: str, shapes: pd.Series) -> float:
    """The median, or 0 if either has no places. One point for all plots is only the station's."""
    ours, shapes = draft.plots(trial), shapes[shapes != ""]
    is_placed = has_shapes(ours) and ours.crs is not None and not ours.crs.is_engineering
    if not is_placed or shapes.nunique() < 2 or draft.layers[trial].file.name in LAYERS:
        return 0
    here = ours.geometry.to_crs(4326).set_axis(id_keys(ours["plot_id"]))
    here = here[~here.index.duplicated()][shapes.index]
    ends = (shapely.bounds(own) for own in (here.to_numpy(), shapely.from_wkt(shapes.to_numpy())))
    centres = np.hstack([(own[:, :2] + own[:, 2:]) / 2 for own in ends])
    return float(np.median(Geod(ellps="WGS84").inv(*centres.T)[2]))
