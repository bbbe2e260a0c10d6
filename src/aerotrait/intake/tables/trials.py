"""The trials that a table is about, and those that it starts."""

from typing import Any

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.tables import headings
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.labels import without_gaps
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.notation import is_missing, line_numbers, rough_numbers
from aerotrait.intake.draft import Draft, as_name, one_or_list
from aerotrait.intake.tables.recognise import Table, Where
from aerotrait.settings import paths
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.trials import PlotLayer, place_tags

_LINES = {
    "row": ("row", "rownumber", "rowno", "fieldrow", "reihe"),
    "column": ("column", "col", "colnumber", "columnnumber", "fieldcolumn", "spalte"),
    "range": ("range", "rangenumber", "fieldrange"),
}


def by_trial(draft: Draft, table: Table) -> dict[str, Table]:
    """A table's parts that are of the project's trials, as far as its own labels say."""
    found = {name: part for part in table.trials if (name := trial_of(draft, part))}
    if draft.trial and len(table.trials) == 1:
        return {draft.trial: table.trials[0]} if draft.trial in draft.layers else {}
    return {name: part for name, part in found.items() if draft.hints.trial in (None, name)}


def trial_of(draft: Draft, part: Table) -> str | None:
    """The trial that has a part's label for its name, or that chooses its plots by it."""
    labels = {*id_keys([values[0] for values in part.where.values()])}
    for name, layer in draft.layers.items() if labels else ():
        chosen = {*id_keys([value for values in layer.where.values() for value in values])}
        if name.casefold() == as_name(part.label).casefold() or labels == chosen:
            return name
    return None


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
        if name not in draft.layers and part.guess.id and (tags := _tags(part)):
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
        f"Trial {name}: {count} plots without shapes from {part.path}, by {listing(ids)}, with "
        f"the tags {listing(tags)}."
    )
    if not draft.hints.sown and (sown := part.sown(guess.spelling.get("date_order"))):
        draft.set_sown(name, sown)


def _tags(part: Table) -> dict[str, str]:
    """The row and column, and with them the variety and the design."""
    sheet = part.sheet
    rows = sheet.notes(part.guess.id or []).isna() & (sheet.ids(part.guess.id or []) != "")
    texts = {name: sheet.texts(name, "tags")[rows] for name in sheet.distinct}
    found = {tag: [n for n in sheet.headed(keys) if n in texts] for tag, keys in _LINES.items()}
    lines = {t: own[0] for t, own in found.items() if own and line_numbers(texts[own[0]]).count()}
    if not (pairs := place_tags(lines)):
        return {}
    tags = {tag: lines[tag] for tag in pairs[0]}
    free = [
        name for name in texts if name not in (part.guess.id or []) and name not in tags.values()
    ]
    # Breeders' gid names the germplasm, and that of a GIS counts the features.
    worded = [n for n in sheet.headed(["gid"]) if n in free and rough_numbers(texts[n]).hasnans]
    if variety := headings.variety_tag(free) or next(iter(worded), None):
        tags["variety"] = variety
    plots = sheet.ids(part.guess.id or [])[rows]
    for name in (name for name in free if headings.is_about(name, headings.DESIGN)):
        labels = without_gaps(texts[name].mask(is_missing(texts[name]), ""))
        if labels.nunique() > 1 and labels.groupby(plots).nunique().max() == 1:
            tags[name_key(name)] = name
    return tags
