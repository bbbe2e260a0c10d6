"""The sheets of plots and parcels."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from aerotrait.core.wording import UNLIKE, said_of
from aerotrait.datasets.trial import Trial
from aerotrait.maps.relative import joint_column
from aerotrait.maps.trait_map import ModelColumn, TraitMap
from aerotrait.pipeline.sheets.glossary import ENDINGS, PARCEL_ENDINGS, Term, matching, term_of
from aerotrait.pipeline.sheets.of_varieties import with_unit
from aerotrait.pipeline.sheets.readable import Sheet

_HEADINGS = {
    **{"_measured": "measured", "": "predicted", "_lower": "low", "_upper": "high"},
    **{"_set": "could be", "_rank": "rank"},
}
_PAIR = Term("High or Low in each of two traits: above or below the flight's mean prediction.")
_BEWARE = Term("Why a prediction is missing, or is less sure than its interval says.")


def map_sheet(found: TraitMap, table: pd.DataFrame) -> Sheet:
    """A map's table under its own columns."""
    kind, endings = ("plots", ENDINGS) if found.of_plots else ("parcels", PARCEL_ENDINGS)
    sheet, errors, pairs = Sheet(), errors_of(found), [*map(joint_column, found.pairs)]
    models = sorted(found.models, key=lambda own: -len(own.column))
    for column in map(str, table):
        term, error = _PAIR if column in pairs else term_of(kind, column), np.nan
        for model in (own for own in models if column.startswith(own.column)):
            if column not in pairs and (own := matching(endings, column[len(model.column) :])):
                term, error = _filled_in(own, model), errors[model.column]
                break
        sheet.add(column, table[column], term, error)
    return sheet


def errors_of(found: TraitMap) -> dict[str, float]:
    """What each model's values are rounded by. A weak model's must still differ."""
    errors = {}
    for model in found.models:
        name, table = model.column, found.table
        if model.card.trait.classes:
            errors[name] = 0.1  # of a plot's place among the classes
            continue
        reach = (table[f"{name}_upper"] - table[f"{name}_lower"]).median() / 2
        sizes = np.array([model.card.metrics.nested["rmse"], reach, table[name].std()], float)
        errors[name] = sizes[sizes > 0].min(initial=np.inf)
    return errors


def plots_sheet(table: pd.DataFrame, trials: Sequence[Trial], found: TraitMap | None) -> Sheet:
    """A few columns for each trait, under plain headings: what is predicted, and what measured."""
    tags = dict.fromkeys(tag for trial in trials for tag in trial.plots.columns.drop("geometry"))
    labels = [name for name in ("trial", "flight") if name in table and table[name].nunique() > 1]
    sheet = Sheet.of("plots", table.reindex(columns=["plot_id", *labels, *tags]))
    models, errors = (found.models, errors_of(found)) if found else ([], {})
    for model in models:
        for ending in (own for own in _HEADINGS if model.column + own in table):
            heading, values = f"{model.column}, {_HEADINGS[ending]}", table[model.column + ending]
            if ending in ("", "_measured"):
                heading = with_unit(heading, model.card.trait)
            if values.count() or not ending:
                sheet.add(heading, values, _filled_in(ENDINGS[ending], model), errors[model.column])
    _add_measured(sheet, table, trials, {model.card.trait_name for model in models})
    if (warnings := _warnings(table, models)).count():
        sheet.add("beware", warnings, _BEWARE)
    if "simulated" in table:
        sheet.add("simulated", table["simulated"], term_of("plots", "simulated"))
    return sheet


def measured_once(trial: Trial, trait: str) -> bool:
    """A trait that is measured again and again has no one value to show."""
    return len(trial.measurements(trait)) > 0 and not trial.is_repeated(trait)


def _add_measured(
    sheet: Sheet, table: pd.DataFrame, trials: Sequence[Trial], modelled: set[str]
) -> None:
    """The traits that no model maps."""
    plots, term = pd.MultiIndex.from_frame(table[["trial", "plot_id"]]), ENDINGS["_measured"]
    for name, trait in trials[0].traits.items():
        once = [own for own in trials if measured_once(own, name)]
        if once and name not in modelled:
            parts = {t.name: t.matched(name, None, 0)[0].set_index("plot_id") for t in once}
            values = pd.concat(parts)["value"].reindex(plots).set_axis(table.index)
            values = values.map(dict(enumerate(trait.classes))) if trait.classes else values
            own = term._replace(meaning=term.meaning.format(name=name))
            sheet.add(with_unit(f"{name}, measured", trait), values, own)


def _warnings(table: pd.DataFrame, models: Iterable[ModelColumn]) -> pd.Series:
    reasons = pd.DataFrame(index=table.index)
    for model in models:
        name = model.column
        reason = table[f"{name}_left_out"].astype("str")
        flags = {"in_range": "given an impossible value", "in_domain": UNLIKE}
        for flag in (flag for flag in flags if f"{name}_{flag}" in table):
            is_false = table[f"{name}_{flag}"].astype("boolean").eq(False).fillna(False)
            reason = reason.mask(reason.isna() & is_false, flags[flag])
        reasons[name] = reason
    texts = {
        at: " ".join(f"{names}: the plot is {why}." for why, names in said_of(own))
        for at, row in reasons.dropna(how="all").to_dict("index").items()
        if (own := {str(name): why for name, why in row.items() if pd.notna(why)})
    }
    return pd.Series(texts, table.index, dtype="str")


def _filled_in(term: Term, model: ModelColumn) -> Term:
    card = model.card
    meaning = term.meaning.format(name=card.trait_name, level=f"{card.search.level:.0%}")
    if term in (ENDINGS[""], PARCEL_ENDINGS[""]):
        meaning += f" Its unit is {card.trait.unit}." * bool(card.trait.unit)
        meaning += f" {card.metrics.verdict}" * (not card.metrics.has_skill)
    return term._replace(meaning=meaning)
