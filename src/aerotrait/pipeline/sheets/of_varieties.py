"""The sheets of a variety analysis."""

from collections.abc import Mapping

import pandas as pd

from aerotrait.pipeline.sheets.glossary import COULD_RANK, Term, term_of
from aerotrait.pipeline.sheets.readable import Sheet
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.results.frames import VarietyTables

_CHANCES = {"p_top": "chance of a place", "p_beats_checks": "chance to beat the best check"}
_INDEX = Term(
    "The traits together, by the selection's weights. 0 is the average variety, more is better, "
    "and 1 is a genetic standard deviation in every trait.",
    "share",
)
_HEADINGS = {
    **{name: name for name in ("list", "trait", "unit", "group", "variety", "estimate")},
    **{"lower": "low", "upper": "high", "percent_of_checks": "% of checks"},
    **{"rank": "rank", "could": "could rank", "reliability": "reliability"},
    **{"blue": "measured mean", "plots": "plots", "plots_measured": "plots measured"},
    "simulated": "simulated",
}
_TERMS = {
    "list": Term("The selection, or else the trial, in which the varieties are compared."),
    "lower": Term("The true value lies between this and the next column 9 times in 10.", "trait"),
    "could": Term(COULD_RANK),
}
# A 90% interval is so many standard errors wide.
_INTERVAL = 3.3


def with_unit(heading: str, trait: Trait) -> str:
    return f"{heading} ({trait.unit})" if trait.unit else heading


def analysis_sheet(name: str, table: pd.DataFrame, varieties: pd.DataFrame) -> Sheet:
    """One of an analysis' tables under its own columns, rounded by the `varieties`' errors."""
    if name == "gain":
        return Sheet.of(name, table, (table["upper"] - table["lower"]) / _INTERVAL)
    key = "model" if "model" in table else "trait"
    if key not in table or "standard_error" not in varieties:
        return Sheet.of(name, table)
    return Sheet.of(name, table, table[key].map(_errors(varieties, key)))


def selection_sheet(found: VarietyTables, simulated: bool = False) -> Sheet:
    """Variety × trait, best first."""
    table, errors = found.selection, _errors(found.varieties, "trait")
    sheet = Sheet.of("selection", table.filter(["variety", "group", "rank", "decision"]))
    for name, error in errors.items():
        trait, estimate = found.traits.get(str(name), Trait()), term_of("selection", "estimate")
        if trait.classes:
            counted = ", ".join(f"{at} is {own}" for at, own in enumerate(trait.classes))
            estimate = estimate._replace(meaning=f"{estimate.meaning} {counted}.")
        sheet.add(with_unit(str(name), trait), table[name], estimate, error)
        if (percent := table.get(f"{name}_percent_of_checks")) is not None and percent.count():
            sheet.add(f"{name}, % of checks", percent, term_of("selection", "percent_of_checks"))
    if len(errors) > 1:
        sheet.add("index", table["index"], _INDEX)
    for name in (name for name in _CHANCES if name in table):
        term = term_of("selection", name)._replace(form="whole")
        sheet.add(f"{_CHANCES[name]} (%)", 100 * table[name], term)
    sheet.add("could rank", _could_rank(table), Term(COULD_RANK))
    for name in (name for name in ("fails", "lacks") if table[name].ne("").any()):
        sheet.add(name, table[name], term_of("selection", name))
    if simulated:
        sheet.add("simulated", pd.Series(True, table.index), term_of("selection", "simulated"))
    return sheet


def varieties_sheet(lists: Mapping[str, VarietyTables], simulated: bool) -> Sheet:
    """Variety by variety for each trait, under plain headings."""
    blocks = []
    for name, found in lists.items():
        rows, units = found.varieties, {n: own.unit for n, own in found.traits.items() if own.unit}
        error, unit = (rows["trait"].map(own) for own in (_errors(rows, "trait"), units))
        blocks.append(rows.assign(list=name, unit=unit, error=error, could=_could_rank(rows)))
    table, sheet = pd.concat(blocks, ignore_index=True), Sheet()
    table = table.drop(columns=[name for name in ("list", "group") if table[name].nunique() < 2])
    table = table.assign(simulated=True) if simulated else table
    for name in (name for name in _HEADINGS if name in table and table[name].count()):
        term = _TERMS.get(name) or term_of("varieties", name)
        sheet.add(_HEADINGS[name], table[name], term, table["error"])
    return sheet


def _errors(varieties: pd.DataFrame, key: str) -> pd.Series:
    """For each trait. Where little is known, estimates differ by less, and must still differ."""
    each = varieties.groupby(key, sort=False)
    spread = each["estimate"].std()
    return each["standard_error"].median().clip(upper=spread.where(spread > 0)).astype(float)


def _could_rank(table: pd.DataFrame) -> pd.Series:
    return table["rank_best"].astype("str") + " to " + table["rank_worst"].astype("str")
