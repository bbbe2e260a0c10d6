"""The trials that a table is about, and those that it starts."""

from functools import cache
from typing import Any

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key
from aerotrait.intake.draft import Draft, as_name, one_or_list
from aerotrait.intake.tables.design import line_tags, plot_labels
from aerotrait.intake.tables.recognise import Table, Where
from aerotrait.settings import paths
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.trials import PlotLayer


def by_trial(draft: Draft, table: Table) -> dict[str, Table]:
    """A table's parts that are of the project's trials, as far as its own labels say."""
    found = {name: part for part in table.trials if (name := trial_of(draft, part))}
    if draft.trial and len(table.trials) == 1:
        return {draft.trial: table.trials[0]} if draft.trial in draft.layers else {}
    return {name: part for name, part in found.items() if draft.hints.trial in (None, name)}


def trial_of(draft: Draft, part: Table) -> str | None:
    """The trial that has a part's label for its name, or that chooses its plots by it."""
    labels = _keys(*(values[0] for values in part.where.values()))
    label = as_name(part.label).casefold()
    for name, layer in draft.layers.items() if labels else ():
        chosen = _keys(*(value for values in layer.where.values() for value in values))
        if name.casefold() == label or labels == chosen:
            return name
    return None


@cache
def _keys(*labels: str) -> frozenset[str]:
    return frozenset(id_keys(labels))


def as_written(where: Where) -> dict[str, Any]:
    return {"where": {name: one_or_list(own) for name, own in where.items()}} if where else {}


def start_trials(draft: Draft, table: Table, beside_flights: bool) -> None:
    """Start those of a table's trials that the project lacks, if it has rows and columns."""
    hinted, parts = draft.hints.trial, table.trials
    if hinted and len(parts) > 1:
        parts = [part for part in parts if as_name(part.label).casefold() == hinted.casefold()]
        if not parts and hinted not in draft.layers:
            raise AerotraitError(
                f"{table.path} has several trials. Leave out --trial to add them all, or choose "
                f"it from: {listing((as_name(part.label) for part in table.trials), 20)}."
            )
    if not (hinted or _may_start(draft, table, beside_flights)):
        return
    for part in (part for part in parts if hinted or not trial_of(draft, part)):
        name = hinted or as_name(part.label or draft.project.root.absolute().name)
        if name not in draft.layers and part.guess.id and (tags := _place(draft, part)):
            _start(draft, name, part, tags, alone=len(table.trials) == 1)


def _may_start(draft: Draft, table: Table, beside_flights: bool) -> bool:
    """A table that labels its trial otherwise than the project's do is most likely their book."""
    if not draft.layers or draft.trial:
        return not draft.layers
    keys = set(map(name_key, table.trials[0].where))
    tabled = [set(map(name_key, own.where)) for own in draft.layers.values() if own.shapeless]
    return bool(keys and keys in tabled) or (
        not tabled and beside_flights and len(table.trials) > 1
    )


def _start(draft: Draft, name: str, part: Table, tags: dict[str, str], alone: bool) -> None:
    guess, ids = part.guess, part.guess.id or []
    keys: dict[str, Any] = {"id": one_or_list(ids), **as_written(part.where), "tags": tags}
    keys |= {"sheet": guess.sheet.cells.name} if guess.sheets else {}
    keys |= {key: value for key, value in guess.spelling.items() if key in PlotLayer.model_fields}
    draft.set_layer(name, parse_settings(PlotLayer, {"file": part.path, **keys}))
    count = len(draft.plots(name))
    target = draft.intake.take_once(part.path, paths.PLOTS / (name if alone else ""))
    draft.editor.set(("trials", name, "plots"), {"file": target, **keys})
    draft.ledger.account_for(part.path)
    draft.started.append(name)
    draft.added.done.append(
        f"Trial {name}: {count} plots without shapes from {part.path}, by {listing(ids)}."
    )
    if not draft.hints.sown and (sown := part.sown(guess.spelling.get("date_order"))):
        draft.set_sown(name, sown)


def _place(draft: Draft, part: Table) -> dict[str, str]:
    """The tags of the row and the column, without which a table gives no plots."""
    return line_tags(plot_labels(part.sheet, part.guess.id or [], fixed=False), draft.hints)
