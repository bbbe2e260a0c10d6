"""What the cells of a trait mean: a number, a class, or no measurement."""

import datetime as dt
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from aerotrait.core.rules import is_few
from aerotrait.field.records.events import days_after_sowing
from aerotrait.field.records.readings import Source
from aerotrait.field.tables.notation import is_missing
from aerotrait.field.tables.numbers import parse_numbers
from aerotrait.field.tables.sheets import Sheet
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook

MISSING_CODE = "the value is a code for missing"
USUAL_CODES = [-9, -99, -999, -9999, -99.9, -999.9, 99, 999, 9999, 99999, -10000, -32767, -32768]
FEWEST_FILLED = 5
"""Fewer plots of a visit can have the same value by chance."""


def measured_rows(sheet: Sheet, source: Source, trait: Trait) -> pd.Index:
    """The rows whose cell holds something. "None" and "-" do, where they are scores."""
    texts = sheet.rows[source.column].loc[source.rows]
    return texts.index[~is_missing(texts) | texts.str.lower().isin(_class_positions(trait))]


def read_values(
    sheet: Sheet,
    source: Source,
    rows: pd.Index,
    trait: Trait,
    book: FieldBook,
    sown: dt.date | None,
) -> pd.DataFrame:
    """For each row: its `number`, its `value` (the class's position, if any), whether it is
    `coded` as missing, and whether it is the date of an `event`."""
    sheet.refuse_formulas(source.column, rows)
    number = parse_numbers(sheet, source.column, rows, {trait.unit, source.unit})
    words = sheet.rows[source.column].loc[rows].str.lower()
    coded = is_coded(words, number, [*book.missing, *trait.missing])
    days = days_after_sowing(sheet, source.column, rows[~coded], trait, book.date_order, sown)
    value = number = number if days is None else days.reindex(rows)
    if trait.classes:
        positions = _class_positions(trait)
        value = number.map(positions).fillna(words.map(positions)).astype("float64")
        value = value.fillna(_highest_class(words[value.isna()], positions))
    event = days is not None
    return pd.DataFrame({"number": number, "value": value, "coded": coded, "event": event})


def _highest_class(texts: pd.Series, positions: dict[float | str, float]) -> pd.Series:
    """Field Book joins several scores of a plot by colons. As in any tie, the higher counts."""
    several = texts[texts.str.contains(":")].str.split(":").explode()
    classes = several.map(lambda score: positions.get(_as_score(score))).astype("float64")
    return classes.groupby(level=0).max(skipna=False)


def is_coded(texts: pd.Series, numbers: pd.Series, codes: Sequence[str]) -> pd.Series:
    """Which cells hold one of the declared codes for missing, as a word or as a number."""
    codes = [code.lower() for code in codes]
    return texts.str.lower().isin(codes) | numbers.isin([_as_score(code) for code in codes])


def likely_codes(numbers: pd.Series) -> pd.Series:
    """Usual codes that lie far from every other value, or below zero where nothing else does."""
    usual = numbers.isin(USUAL_CODES)
    if not usual.any():
        return usual
    others = numbers[~usual].dropna()
    if others.empty:
        return usual & (numbers != 99)
    far = numbers.abs() > 5 * others.abs().max()
    far &= (others.nunique() > 1) | (numbers.abs() > 99)
    return usual & (far | ((numbers < 0) & (others.min() >= 0)))


def filling_code(numbers: pd.Series, limits: tuple[float, float] | None = None) -> pd.Series:
    """The codes that fill most of a visit's cells, or a quarter and lie apart from the rest."""
    counts = numbers.value_counts()
    usual = counts.index[counts >= max(FEWEST_FILLED, counts.sum() / 4)]
    codes = [code for code in usual if _is_code(code, counts.index.drop(code).to_numpy(), limits)]
    if codes and is_few(counts[codes].sum() / counts.sum()):
        rest = counts.index.drop(codes).to_numpy()
        apart = rest.max() + np.ptp(rest)
        codes = [code for code in codes if code > apart or code < min(0, rest.min() - 1)]
    return numbers.isin(codes)


def _is_code(code: float, others: np.ndarray, limits: tuple[float, float] | None) -> bool:
    """A scale's end is no code: many plots can have 99% cover, and a score can run from -1 to 1."""
    if limits:
        ends = bool(np.isclose(code, limits, rtol=0.02).any())
    else:
        ends = 99 <= code < 100 and 95 <= others.max(initial=0) <= 100
    alone = (others > 0).all() or ((others >= 0).all() and others.max() > -2 * code)
    below_zero = code < 0 and float(code).is_integer() and alone and not limits
    shaped = code in USUAL_CODES or re.fullmatch(r"-?(?:([6-9])\1{2,}|99+\.9+)", f"{code:.12g}")
    return bool((shaped or below_zero) and not ends)


def _class_positions(trait: Trait) -> dict[float | str, float]:
    """The class of each score. A class's name stands for it too, unless the name is a number."""
    classes = trait.classes or {}
    by_name: dict[float | str, float] = {
        name.lower(): at for at, name in enumerate(classes) if isinstance(_as_score(name), str)
    }
    return by_name | {
        _as_score(score): at for at, scores in enumerate(classes.values()) for score in scores
    }


def _as_score(score: float | str) -> float | str:
    number = pd.to_numeric(score, errors="coerce")
    return str(score).strip().lower() if pd.isna(number) else float(number)
