"""Making a study a trial's field book, and keeping it so."""

from typing import Any

import pandas as pd

from aerotrait.brapi.observations import PLANT, STAMP, VALUE, out_of_range
from aerotrait.brapi.stored import LAYERS, OBSERVATIONS, PLOTS, VARIABLES, Tables, book_file
from aerotrait.brapi.units import ENTRY, UNIT, VARIETY, own_id
from aerotrait.brapi.variables import HEADING, scales
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.wording import counted
from aerotrait.field.plots.layer import skipped_ids
from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.ids import id_keys, joined_ids
from aerotrait.intake.draft import Draft, one_or_list
from aerotrait.intake.questions import UnsaidError
from aerotrait.intake.studies.choosing import links
from aerotrait.intake.studies.joining import refuse_another_site, study_ids, trial_ids
from aerotrait.intake.studies.layers import has_points
from aerotrait.intake.studies.staging import Staging
from aerotrait.settings import paths
from aerotrait.settings.schema.databases import StudyLink
from aerotrait.settings.schema.trials import FieldBook

_FILLER = "filler"


def add_studies(draft: Draft, staged: list[Staging]) -> None:
    for own in staged:
        _add_study(draft, own)
    for trial in draft.reshaped.keys() - {own.trial for own in staged}:
        _join_stored(draft, trial, links(draft)[trial])


def _add_study(draft: Draft, staging: Staging) -> None:
    """Once the trial has its plots. A second time, only what the study has added is written."""
    trial, plots, link = staging.trial, staging.tables.plots, staging.link
    if trial not in draft.layers:
        raise _unplaced(staging)
    is_joined = link and trial not in draft.reshaped
    ids = link.id if link and is_joined else study_ids(draft, trial, plots, staging.folder / PLOTS)
    found = trial_ids(draft, trial, plots, ids)
    if not is_joined or (staging.earlier and not staging.earlier.plots.equals(plots)):
        refuse_another_site(draft, trial, plots, found)
    if link and link.server != staging.study.server:
        draft.editor.set(("trials", trial, "brapi", "server"), staging.study.server)
    link, at = (link, draft.study_book(trial)) if link else _start(draft, staging, ids)
    if at is not None:
        if not is_joined:
            _join(draft, trial, at, ids)
        file = staging.folder / OBSERVATIONS
        draft.books[trial][at] = draft.books[trial][at].model_copy(update={"file": file})
        draft.given_books[trial, at] = None
        draft.scales[trial, at] = scales(staging.tables.variables)
        _skip_unplaced(draft, trial, at, plots, found)
    for name, target in {
        PLOTS: link.plots,
        VARIABLES: link.variables,
        OBSERVATIONS: book_file(link),
    }.items():
        staging.store(draft, staging.folder / name, target)
    _exclude_fillers(draft, staging, found)
    _point_out(draft, staging)


def _join_stored(draft: Draft, trial: str, link: StudyLink) -> None:
    """Join a study that the project has to the plot layer that has just come, with no server."""
    plots = Tables.read(link).plots
    ids = study_ids(draft, trial, plots, link.plots)
    found = trial_ids(draft, trial, plots, ids)
    refuse_another_site(draft, trial, plots, found)
    if (at := draft.study_book(trial)) is not None:
        _join(draft, trial, at, ids)
        _skip_unplaced(draft, trial, at, plots, found)


def _unplaced(staging: Staging) -> AerotraitError:
    name, plots = staging.study.name, staging.tables.plots
    if has_points(plots):
        return UnsaidError(
            f"The study {name} has points. Give the side of their quadrats with --size-m.",
            "size_m",
            f"The study {name} has points. How long is the side of their quadrats, in metres?",
        )
    listed = (staging.folder / PLOTS).as_posix()
    lacking = " or ".join(own for own in ("row", "column") if (plots[own] == "").any())
    return AerotraitError(
        f"The study {name} does not say where its plots lie: most have no shape, and no "
        f"{lacking or 'whole row and column'}. Give your plot layer in the same command, or a "
        f"table of each plot's row and column. {listed} lists the plots."
    )


def _start(draft: Draft, staging: Staging, ids: list[str]) -> tuple[StudyLink, int]:
    trial, folder = staging.trial, paths.RECORDS / staging.trial / "brapi"
    keys: dict[str, Any] = {"server": staging.study.server, "study": staging.study.id}
    keys |= {"plots": folder / PLOTS, "id": one_or_list(ids), "variables": folder / VARIABLES}
    draft.editor.set(("trials", trial, "brapi"), keys)
    tagged = (tag for own in (draft.layers[trial], *draft.books[trial]) for tag in own.tags)
    tags = {variety_tag(tagged) or "variety": VARIETY}
    book: dict[str, Any] = {"file": folder / OBSERVATIONS, "id": one_or_list(ids), "tags": tags}
    draft.editor.set(("trials", trial, "records"), [*draft.book_entries(trial), book])
    draft.books[trial].append(FieldBook(**book))
    return StudyLink(**keys), len(draft.books[trial]) - 1


def _join(draft: Draft, trial: str, at: int, ids: list[str]) -> None:
    """A layer of the user's takes over from the study's table, whose tags move to the book."""
    if (old := draft.reshaped.get(trial)) is not None:
        settings = draft.params.trials[trial]
        flights = (own for own in draft.params.flights.values() if own.trial == trial)
        refers = settings.exclude or len(settings.records) > 1 or any(flights)
        if refers and ids != old.id:
            raise AerotraitError(
                f"Trial {trial} knows its plots by {listing(old.id)}, and so do its other files "
                "and exclusions. Give the plot layer an attribute of those, and name it with --id."
            )
        draft.set_in_book(trial, at, "tags", draft.books[trial][at].tags | old.tags)
        draft.set_in_book(trial, at, "id", one_or_list(ids))
        draft.editor.set(("trials", trial, "brapi", "id"), one_or_list(ids))
    if (layer := draft.layers[trial]).file.name not in LAYERS:
        draft.added.done.append(
            f"Trial {trial}: the study's {listing(ids)} is the plot layer's {listing(layer.id)}."
        )


def _skip_unplaced(
    draft: Draft, trial: str, at: int, plots: pd.DataFrame, found: pd.Series
) -> None:
    book, layer = draft.books[trial][at], draft.layers[trial]
    skipped = id_keys(joined_ids([plots[name] for name in book.id if name in plots] or [found]))
    lacking = plots[found.isna() & ~skipped.isin(id_keys(list(skipped_ids(layer))))]
    if len(lacking) and not book.skip_unknown_ids:
        draft.set_in_book(trial, at, "skip_unknown_ids", True)
    if len(lacking := lacking[lacking[ENTRY] != _FILLER]):
        why = "have no place on the server" if layer.file.name in LAYERS else "are not in the layer"
        draft.ask(
            f"Trial {trial} goes without {counted(len(lacking), 'plot')} of the study that {why}: "
            f"{listing(lacking[own_id(plots)])}."
        )
    if len(others := draft.plots(trial)["plot_id"].loc[lambda ids: ~ids.isin(found)]):
        draft.added.done.append(f"Trial {trial}: the study has no plot {listing(others)}.")


def _exclude_fillers(draft: Draft, staging: Staging, found: pd.Series) -> None:
    """Only those that are new, since the user may have let one back in."""
    trial, plots, earlier = staging.trial, staging.tables.plots, staging.earlier
    known = earlier.plots[UNIT][earlier.plots[ENTRY] == _FILLER] if earlier else []
    settings = draft.params.trials.get(trial)
    listed = settings.exclude.ids if settings and settings.exclude else []
    fillers = found[(plots[ENTRY] == _FILLER) & ~plots[UNIT].isin(known)].dropna()
    if new := [plot for plot in fillers if plot not in listed]:
        draft.editor.set(("trials", trial, "exclude", "ids"), [*listed, *new])
        draft.added.done.append(f"Trial {trial}: the fillers {listing(new)} are excluded.")


def _point_out(draft: Draft, staging: Staging) -> None:
    trial, tables = staging.trial, staging.tables
    values = tables.observations[tables.observations[VALUE] != ""]
    known = scales(tables.variables)
    outside = values[out_of_range(values, known)]
    for is_ranged, own in outside.groupby(outside[HEADING].map(lambda own: bool(known[own].range))):
        outcome = "That stops a run unless the trait's `range` or `missing` allows it."
        outcome = outcome if is_ranged else "They are used, unless the trait has a `range`."
        draft.ask(f"Trial {trial} has {staging.cited(own)}, outside the server's limits. {outcome}")
    undated = values[values[STAMP] == ""]
    if len(again := undated[undated.duplicated([UNIT, HEADING, PLANT])]):
        draft.ask(
            f"Plots of {trial} have several values of {listing(again[HEADING].unique())} with no "
            "date, which are averaged. If they are of different visits, date them on the server."
        )
    if plants := list(values[HEADING][values[PLANT] != ""].unique()):
        draft.added.done.append(f"Trial {trial}: a plot's {listing(plants)} is its plants' mean.")
    entries = tables.plots.groupby(VARIETY)["germplasmDbId"].nunique()
    if shared := list(entries.index[entries > 1]):
        draft.ask(
            f"In {trial}, different germplasm has the name {listing(shared)}, and counts as one "
            f"variety. To keep it apart: `aerotrait add --trial {trial} --variety germplasmDbId`."
        )
