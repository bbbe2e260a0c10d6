"""Maps and analyses taken apart into what is drawn: one column on one date."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from aerotrait.core.wording import amount, counted
from aerotrait.field.plots.layer import has_shapes
from aerotrait.maps.findings import Findings
from aerotrait.maps.plot_values import LEARNED_FROM
from aerotrait.maps.relative import joint_column, joint_labels
from aerotrait.maps.trait_map import PARCELS, ModelColumn, TraitMap
from aerotrait.report.style import Subject
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import place_tags
from aerotrait.tracking.card import Card
from aerotrait.varieties.analysis import Analysis

NO_SKILL = "It was not shown to tell plots apart better than a guess."
_UNLIKE = "This flight is unlike the training data:"
_SIDES = "High and Low are above and below this field's mean prediction."


@dataclass(frozen=True)
class Layer:
    """One column of a map, on one flight."""

    map: str
    column: str
    trial: str
    flight: str
    rows: pd.DataFrame
    """The map's table for that flight, in the order of the trial's plots."""
    subject: Subject
    classes: tuple[str, ...] = ()
    level: float | None = None
    pair: tuple[str, str] | None = None
    """The two columns whose joint classes it shows."""
    date: str = ""
    note: str = ""
    warning: str = ""
    origin: str = ""
    """The caption of a picture that travels without the report."""
    lines: tuple[str, str] | None = None
    """For plots without shapes, the tags of their row and column."""

    @property
    def stands_in(self) -> pd.Series:
        """The plots that have no fair prediction, and are drawn by their measurement."""
        why = self.rows.get(f"{self.column}_left_out", pd.Series("", self.rows.index))
        return why.eq(LEARNED_FROM)

    @property
    def drawn(self) -> pd.Series:
        values = self.rows[self.column]
        if not self.stands_in.any():
            return values
        return values.mask(self.stands_in, self.rows[f"{self.column}_measured"])


def layers_of(found: TraitMap) -> dict[tuple[str, str], Layer]:
    """Those of a map of plots, by column and flight: each model's, and each pair's."""
    rows = dict(list(found.shown.groupby("flight", sort=False)))
    layers = {
        (model.column, flight): _layer(found, model, flight, rows[flight])
        for model in found.models
        for flight in found.findings[model.column]
    }
    for pair, flight in itertools.product(found.pairs, found.sources):
        first, second = (layers.get((column, flight)) for column in pair)
        if first and second:
            layers[joint_column(pair), flight] = replace(
                first,
                column=joint_column(pair),
                subject=Subject(joint_column(pair), simulated=found.simulated),
                classes=tuple(joint_labels(pair)),
                level=None,
                pair=pair,
                note=_SIDES,
                warning=first.warning or second.warning,
                origin=_SIDES,
            )
    return layers


def _layer(found: TraitMap, model: ModelColumn, flight: str, rows: pd.DataFrame) -> Layer:
    card, findings = model.card, found.findings[model.column][flight]
    name, accuracy = f"{card.name} version {model.version}", card.metrics.accuracy
    note = f"{name}. Nested validation: {accuracy}."
    origin = f"{name}, data {card.data_digest[:8]}, commit {card.commit[:11]}"
    origin += f"\nNested validation: {accuracy}"
    if check := check_of(findings, card):
        note += f" This flight: {check}."
    if findings.measured:
        origin += "\n" + textwrap.fill(f"This flight: {findings.measured.summary}", 110)
    if findings.unlike:
        origin += f"\n{_UNLIKE} the nested figure does not hold."
    if findings.outlook:
        origin += "\n" + textwrap.fill(findings.outlook.summary, 110)
    if count := rows[f"{model.column}_left_out"].eq(LEARNED_FROM).sum():
        said = f"The {counted(count, 'plot')} that it learned from show their measurement."
        note, origin = f"{note} {said}", f"{origin}\n{said}"
    why = _UNLIKE if findings.unlike else "On a trial that the model has not seen,"
    warning = "" if findings.intervals_hold else f"{why} the intervals do not hold."
    plots = found.plots[rows["trial"].iloc[0]]
    return Layer(
        *(found.plan.name, model.column, rows["trial"].iloc[0], flight, rows),
        subject=Subject(card.trait_name, card.trait.unit, found.simulated),
        classes=tuple(card.trait.classes or ()),
        level=card.search.level,
        date=str(found.flights[flight].date),
        note=note,
        warning=warning if card.metrics.has_skill else f"A weak model. {NO_SKILL}",
        origin=origin,
        lines=None if has_shapes(plots) else place_tags(plots.columns)[0],
    )


def parcel_layers(found: TraitMap, parcels: pd.Index) -> Iterator[Layer]:
    """Those of a map of `parcels`: each model's, on each day that shows some of them clear."""
    for model in found.models:
        card, name = model.card, model.column
        scored = found.table.assign(**{f"{name}_in_domain": ~found.unlike_means(name)})
        subject = Subject(card.trait_name, card.trait.unit, found.simulated)
        origin = f"{card.name} version {model.version}\nNested validation: {card.metrics.accuracy}"
        for date, rows in scored.dropna(subset=name).groupby("date"):
            yield Layer(
                *(found.plan.name, name, PARCELS, str(date)),
                rows=rows.set_index("parcel_id").reindex(parcels),
                subject=subject,
                level=card.search.level,
                date=str(date),
                note=origin.replace("\n", ". ") + ".",
                warning="" if card.metrics.has_skill else f"A weak model. {NO_SKILL}",
                origin=origin,
            )


def analysed_layers(
    analysis: Analysis, plots: pd.Index, traits: Mapping[str, Trait], simulated: bool
) -> Iterator[Layer]:
    """For each trait of a trial and each visit, the `_raw` values, `_trend` and `_residual`."""
    for (trial, name), part in analysis.parts():
        trait, summary = traits.get(name, Trait()), part.summaries.iloc[0]
        note = "" if name in traits else "These values come from the flights."
        if trait.classes:
            note = f"The classes count from 0: {', '.join(trait.classes)}."
        adjusted = summary.get("adjusted_for")
        if isinstance(adjusted, str) and adjusted != "field trend":
            note += f" The analysis adjusts for: {adjusted or 'nothing'}."
        subject, note = Subject(name, trait.unit, simulated), note.strip()
        for date, own in part.plots.groupby("date"):
            rows = own.set_index("plot_id").reindex(plots).add_prefix(f"{name}_")
            yield Layer("", name, trial, str(date), rows, subject, date=str(date), note=note)


def check_of(found: Findings, card: Card) -> str:
    """How the values on the map did on a new flight's own measured plots, if it has any."""
    check = found.measured
    # A correction that was found but turned off is not what the map shows.
    if not check or not (shown := check.after if found.corrected else check.before):
        return ""
    if card.trait.classes:
        result = f"{shown['accuracy']:.0%} got the right class"
    else:
        result = f"values were off by {amount(shown['mae'], card.trait.unit)} on average"
    plots = counted(check.n_measured, "measured plot")
    if found.corrected:
        return f"{check.changed} were corrected by {plots}, after which {result}"
    return f"checked on {plots}, where {result}"


def latest_first(layers: Iterable[Layer]) -> Iterator[list[Layer]]:
    """The layers in tiers: each column's latest flight of each trial, then the one before, ..."""
    series: dict[tuple[str, str, str], list[Layer]] = {}
    for layer in sorted(layers, key=lambda own: own.date):
        series.setdefault((layer.map, layer.column, layer.trial), []).insert(0, layer)
    return (list(filter(None, tier)) for tier in itertools.zip_longest(*series.values()))
