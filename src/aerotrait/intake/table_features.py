"""Adding the flights that a table of features holds."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import FLIGHT_APART_DAYS, LONGEST_SEASON_DAYS, is_few
from aerotrait.field.tables import headings
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key, split_unit
from aerotrait.intake.books import add_book, joining_ids
from aerotrait.intake.draft import Draft, as_name, one_or_list
from aerotrait.intake.sowing import asked_sowing, is_stand_in, stand_in_sowing
from aerotrait.intake.tables.recognise import Table, Visit
from aerotrait.intake.tables.trials import as_written, by_trial
from aerotrait.settings import paths
from aerotrait.settings.schema.trials import FeatureTable


def add_table_flights(draft: Draft, table: Table) -> None:
    draft.ledger.account_for(table.path)
    if not draft.layers:
        raise AerotraitError(
            f"{table.path} has features, but does not say which plot is where. Add with it a plot "
            "layer, or a table with each plot's ID, row and column."
        )
    parts = by_trial(draft, table)
    if len(table.trials) > 1 and not draft.hints.trial:
        known = [part.label for part in parts.values()]
        if strange := [part.label for part in table.trials if part.label not in known]:
            draft.ask(
                f"{table.path} has rows of {listing(strange)}, which the project has no plots for. "
                "Add each one's plot layer with --trial and that name, and then this table again."
            )
    elif not parts and len(table.trials) > 1:
        labels = listing(part.label for part in table.trials)
        raise AerotraitError(f"{table.path} has rows of {labels}, and none of {draft.trial}.")
    for trial, part in (
        parts or ({} if len(table.trials) > 1 else _by_plots(draft, table))
    ).items():
        if ids := joining_ids(draft, trial, part.path, part.guess):
            _add_records(draft, trial, part)
            _add_flights(draft, trial, part, ids, shared=len(parts) != 1)


def _by_plots(draft: Draft, table: Table) -> dict[str, Table]:
    """Without a label, the trials whose plots the table has, and in whose season it was flown."""
    trials, (part,) = draft.trials("A table of features"), table.trials
    if len(trials) == 1 or not table.guess.id:
        return {draft.only_trial("A table of features"): part}
    ids = {*id_keys(table.sheet.ids(table.guess.id))}
    plots = {trial: {*id_keys(draft.plots(trial)["plot_id"])} for trial in trials}
    plots = {t: own & ids for t, own in plots.items() if not is_few(len(own & ids) / len(own))}
    if len(set().union(*plots.values())) < sum(map(len, plots.values())):
        dates = [visit.date for visit in table.visits(_order(table)) if visit.date]
        plots = {t: own for t, own in plots.items() if any(_in_season(draft, t, d) for d in dates)}
    if not plots or len(set().union(*plots.values())) < sum(map(len, plots.values())):
        raise AerotraitError(f"{table.path} needs a trial. Choose --trial from: {listing(trials)}.")
    return dict.fromkeys(plots, part)


def _order(table: Table) -> Any:
    return table.guess.spelling.get("date_order")


def _in_season(draft: Draft, trial: str, date: dt.date) -> bool:
    settings, sown = draft.params.trials.get(trial), draft.sown.get(trial)
    if settings and settings.perennial:
        return True
    if sown:
        return 0 <= (date - sown).days <= LONGEST_SEASON_DAYS
    flown = [own.date for own in draft.params.flights.values() if own.trial == trial]
    return all(abs((date - day).days) <= FLIGHT_APART_DAYS for day in flown)


def _add_records(draft: Draft, trial: str, part: Table) -> None:
    """What has one value for each plot was measured by hand. A book of its own comes first."""
    traits = draft.trait_keys()
    lasting = [name for name in part.measured if part.is_series and name not in part.changing]
    named = [
        name
        for name in part.measured
        if name_key(name) in traits or {*headings.words_of(name)} & {*headings.BY_HAND}
    ]
    if (found := list(dict.fromkeys([*lasting, *named]))) and not draft.books[trial]:
        keys = {} if set(named) & set(part.changing) else {"date": "none"}
        add_book(draft, trial, part.path, part.guess, as_written(part.where) | keys, found)
        if traits and traits.isdisjoint(name_key(split_unit(name)[0]) for name in found):
            draft.ask(
                f"None of {listing(found)} in {part.path} is headed as one of the project's "
                f"traits. Under trials.{trial}.records, name theirs with `columns`, or remove it."
            )


def _add_flights(draft: Draft, trial: str, part: Table, ids: list[str], shared: bool) -> None:
    hints, visits = draft.hints, part.visits(_order(part))
    if len(visits) > 1 and (hints.date or hints.name):
        raise AerotraitError(
            f"--date and --name are for one flight, and {part.path} has {len(visits)}."
        )
    if len(visits) > 1 and part.label == "" and len(draft.layers) > 1 and not draft.trial:
        visits = [v for v in visits if not v.date or _in_season(draft, trial, v.date)]
    dated = dict(_dated(draft, trial, part, visits))
    common = {k: v for k, v in part.guess.spelling.items() if k in FeatureTable.model_fields}
    common |= {part.sheet.cells.kind: part.sheet.cells.name} if part.guess.sheets else {}
    new = 0
    for date, visit in dated.items():
        if (name := _name(draft, trial, date, part.path, visit)) is None:
            continue
        folder = name if len(visits) == 1 else "tables" if shared else trial
        keys = visit.keys | as_written(part.where | visit.keys.get("where", {}))
        target = draft.intake.take_once(part.path, paths.FLIGHTS / folder)
        table = {"file": target, "id": one_or_list(ids), **keys, **part.keys(), **common}
        tags = {"tags": hints.tags} if hints.tags else {}
        draft.editor.set(("flights", name), {"trial": trial, "date": date, "table": table, **tags})
        new += 1
    if dated:
        features = part.changing if part.is_series else part.measured
        span = f"{min(dated)}" + (f" to {max(dated)}" if len(dated) > 1 else "")
        draft.added.done.append(
            f"Trial {trial}: {len(dated)} flight{'s' * (len(dated) > 1)} ({span}) from {part.path}"
            + (f", with {listing(features, 6)}." if new else ", there already.")
        )


def _dated(
    draft: Draft, trial: str, part: Table, visits: list[Visit]
) -> Iterator[tuple[dt.date, Visit]]:
    sown = draft.hints.sown or draft.sown.get(trial) or part.sown(_order(part))
    if sown and trial not in draft.sown:
        draft.set_sown(trial, sown)
    if not sown and not draft.hints.date and any(v.day is not None and not v.date for v in visits):
        sown = asked_sowing(draft, trial) or stand_in_sowing(draft, trial, part.new_year())
    for visit in visits:
        date = draft.hints.date or visit.date
        if not date and visit.day is None:
            draft.ask(
                f"Nothing says when {part.path} was flown. Add it again with --date YYYY-MM-DD."
            )
        elif not (date := date or (sown and sown + dt.timedelta(visit.day or 0))):
            draft.ask(
                f"{part.path} counts days after sowing, so its flights were not added. Add it "
                f"again with --trial {trial} --sown YYYY-MM-DD. Unless you use the weather, a day "
                "near the true one gives the same results."
            )
        elif draft.hints.trial or trial in draft.started or _in_season(draft, trial, date):
            yield date, visit
        else:
            raise AerotraitError(
                f"{part.path} has a flight of {date}, another season than that of {trial}. A new "
                "season is a new trial: add its tables with --trial NEW_NAME."
            )


def _name(draft: Draft, trial: str, date: dt.date, path: Path, visit: Visit) -> str | None:
    """A name for a new flight, or None if the project has it."""
    for name, flight in draft.params.flights.items():
        if flight.trial != trial or not (own := flight.table):
            continue
        is_same = draft.intake.same(path, own.file)
        if flight.date == date and is_same:
            return None
        if flight.date == date and own.file.name == path.name and not draft.hints.name:
            raise AerotraitError(
                f"Flight {name} is in {own.file.as_posix()}, which differs from {path}. If this is "
                "a newer version, copy it over that file and add it again; for a second flight, "
                "give a --name."
            )
        rows = visit.keys.get("where", {}).items() <= own.where.items()
        if is_same and not visit.date and rows and own.visit == visit.keys.get("visit"):
            raise AerotraitError(
                f"{path} is in flight {name} already, dated {flight.date}. To change that, edit "
                "the flights' dates and the trial's `sown` in params.yaml."
            )
    counted = not visit.date and visit.day is not None and is_stand_in(draft, trial)
    first = draft.hints.name or as_name(f"{trial}_day{visit.day}" if counted else f"{trial}_{date}")
    for name in [first] if draft.hints.name else [first, as_name(f"{first}_{path.stem}")]:
        if draft.editor.get("flights", name) is None:
            return name
    raise AerotraitError(f"There is a flight {name} already. Add {path} by itself, with a --name.")
