"""A variety analysis in a breeder's words."""

import math
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.wording import counted, number
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.across import ALL_TRIALS
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.results.slips import record_lines
from aerotrait.varieties.selection import BORDERLINE, CHECK, KEEP, UNTESTED

_MOST_TRIALS = 6
_WORTH_SAYING = 0.02


def summary(found: VarietyTables) -> list[str]:
    return [*trial_lines(found), *selection_lines(found)]


def selection_lines(found: VarietyTables) -> Iterator[str]:
    table = found.selection
    decided = table.groupby("decision", sort=False)["variety"].agg(list)
    entries = (table["decision"] != CHECK).sum()
    yield f"{table['selected'].sum():,} of {entries:,} varieties are selected, on {aims_of(found)}."
    for decision, label in ((KEEP, "Keep"), (BORDERLINE, "Borderline"), (UNTESTED, "No data")):
        if names := decided.get(decision):
            yield f"{label} ({len(names):,}): {listing(names)}."
    if "group" in table:
        yield f"{table['group'].max()} groups of trials share no variety, and are ranked apart."
    for row in found.gain.to_dict("records"):
        yield _gain(row, found.traits.get(row["trait"], Trait()).unit)


def aims_of(found: VarietyTables) -> str:
    aims = {trait: _aim(found, trait) for trait in found.varieties["trait"].unique()}
    shown = [trait for trait, aim in aims.items() if not aim]
    counted = [f"{trait} ({aim})" for trait, aim in aims.items() if aim]
    return "; ".join(counted + [f"{listing(shown, 20)} only for information"] * bool(shown))


def _aim(found: VarietyTables, trait: str) -> str:
    aim = found.aim(trait)
    better = "higher" if aim.better is None else aim.better
    parts = [f"{better} is better" if isinstance(better, str) else f"nearest to {better:g}"]
    parts = parts + [f"weight {aim.weight:g}"] * (aim.weight != 1) if aim.weight else []
    limits = (("at least", aim.min), ("at most", aim.max))
    parts += [f"{word} {limit:g}" for word, limit in limits if limit is not None]
    return ", ".join(parts)


def _gain(row: dict[str, Any], unit: str) -> str:
    width = row["upper"] - row["lower"]
    decimals = max(1 - math.floor(math.log10(width)), 0) if width > 0 else 2
    gain, lower, upper = (f"{row[k]:+z,.{decimals}f}" for k in ("gain", "lower", "upper"))
    checks = f" The checks average {number(row['mean_checks'])}." * pd.notna(row["mean_checks"])
    return (
        f"Expected change in {row['trait']}: {f'{gain} {unit}'.strip()} ({lower} to {upper}), from "
        f"{number(row['mean_candidates'])} to {number(row['mean_selected'])}.{checks}"
    )


def trial_lines(found: VarietyTables, traits: Collection[str] | None = None) -> Iterator[str]:
    """How far each trait, or each of these, can be trusted, and what the features bought."""
    several = found.trials["trial"].nunique() > 1
    trials = found.trials if traits is None else found.trials[found.trials["trait"].isin(traits)]
    for trait, rows in trials.groupby("trait", sort=False):
        for row in rows.tail(_MOST_TRIALS).to_dict("records"):
            place = "all trials" if row["trial"] == ALL_TRIALS else row["trial"]
            yield f"{trait}{f' in {place}' * several}: {_trial(row)}"


def _trial(row: dict[str, Any]) -> str:
    has = {key for key, value in row.items() if pd.notna(value) and value != ""}
    text = f"{row['plots_measured']:,} of {counted(row['plots'], 'plot')} have a value"
    text += f", heritability {row['heritability']:.2f}." if "heritability" in has else "."
    if "reliability" in has and row["reliability"] > row["reliability_measured"] + _WORTH_SAYING:
        text += f" Reliability is {row['reliability']:.2f} with the drone and "
        text += f"{row['reliability_measured']:.2f} without"
        saved = "plots_saved" in has and row["plots_saved"]
        text += f", as if {saved:,} more plots were measured." if saved else "."
    if "visits" in has:
        text += f" It is the mean of {row['visits']:.0f} visits."
    if "tags_unused" in has:
        text += f" Not adjusted for {row['tags_unused']}, which goes with the variety."
    return f"{text} {row['note']}" if "note" in has else text


def caution_lines(found: VarietyTables) -> Iterator[str]:
    yield from record_lines(found.odd_records)
    if len(names := found.similar_names):
        pairs = listing(names["variety"] + " and " + names["may_be"], 3)
        yield f"These names are alike, and are kept apart: {pairs}."
