"""Validating the readings of a field book: what `traits` implies, and the users' suites."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import LONGEST_SEASON_DAYS
from aerotrait.field.records.books import Page
from aerotrait.field.records.suites import Outcome, Rule, run_expectations
from aerotrait.field.records.values import USUAL_CODES, filling_code, likely_codes
from aerotrait.settings.schema.traits import Trait

logger = logging.getLogger(__name__)

SHOWN_FAILURES = 20
"""A message names at most this many rows for each expectation."""
_NOT_NULL = "expect_column_values_to_not_be_null"
_BETWEEN = "expect_column_values_to_be_between"


@dataclass(frozen=True)
class Check:
    """An expectation, the rows that it is about, and how to word a failure."""

    place: str
    suite: str
    subject: str
    """The trait or column."""
    rule: Rule
    table: pd.DataFrame
    fault: Callable[[Any], str]
    """Describes the failing row that has this index."""
    remedy: str


def implied_checks(page: Page, traits: Mapping[str, Trait]) -> Iterator[Check]:
    """The checks that need no suite: a known plot, a real date, and each trait's values."""
    used = page.used
    rows = used.drop_duplicates("row")

    def check(subject: str, rule: Rule, table: pd.DataFrame, fault: str, remedy: str) -> Check:
        def describe(index: Any) -> str:
            cell = table.loc[index]
            plot = f"plot {cell['id']}" if cell["id"] else "a row without a plot ID"
            return f"{cell['place']} {cell['row']}: {plot} " + fault.format(**cell)

        seen = table[[rule["kwargs"]["column"]]]
        return Check(page.sheet.place, "traits", subject, rule, seen, describe, remedy)

    named = rows["id"] != ""
    yield check(
        "plot_id",
        not_null("plot_id"),
        rows[~named],
        "has {trait} = {text}.",
        "Fill in the ID, or remove the row.",
    )
    yield check(
        "plot_id",
        not_null("plot_id"),
        rows[named],
        "has {trait} = {text}, but is not in the plot layer.",
        "Correct the ID or the `id` column, or set `skip_unknown_ids: true` for this file.",
    )
    yield check(
        "date",
        not_null("date"),
        used[used["date_text"] != ""].drop_duplicates("row"),
        'is dated "{date_text}", which is not a whole date.',
        "Write it as year-month-day, or set `date` or `date_order` for this file.",
    )
    for name, readings in used.groupby("trait", sort=False):
        for rule, table, fault, remedy in _value_rules(str(name), traits[str(name)], readings):
            escaped = fault.replace("{", "{{").replace("}", "}}")
            yield check(str(name), rule, table, "has {trait} = {text}, " + escaped, remedy)


def not_null(column: str) -> Rule:
    return {"type": _NOT_NULL, "kwargs": {"column": column}}


def _value_rules(
    name: str, trait: Trait, readings: pd.DataFrame
) -> Iterator[tuple[Rule, pd.DataFrame, str, str]]:
    code = f"If it stands for no measurement, list it under traits.{name}.missing."
    if trait.classes:
        scores = [str(s).removesuffix(".0") for held in trait.classes.values() for s in held]
        fault = f"which is in none of its classes ({listing(scores, 12)})."
        remedy = f"Correct the cell, or add the score to traits.{name}.classes in params.yaml."
    elif readings["event"].any():
        fault, remedy = "which is not a date, as the others are.", "Write it as year-month-day."
    else:
        fault = "which is not a number."
        remedy = f"Correct the cell, or set traits.{name}.unit or .classes in params.yaml."
    yield not_null("value"), readings, fault, f"{remedy} {code}"
    if trait.range:
        low, high = trait.range
        limits = {"column": "number", "min_value": low, "max_value": high}
        remedy = f"Correct the cell, or widen traits.{name}.range in params.yaml."
        outside = readings["number"][~readings["number"].between(low, high)]
        days = " days after sowing" if readings["event"].any() else ""
        fault = f"outside {low:g}{' to ' if low < 0 else '-'}{high:g}{days}."
        remedy += f" {code}" if outside.isin(USUAL_CODES).any() else ""
        yield {"type": _BETWEEN, "kwargs": limits}, readings, fault, remedy
    elif readings["event"].any():
        outside = (readings["number"] < 0) | (readings["number"] > LONGEST_SEASON_DAYS)
        yield (
            not_null("value"),
            readings.assign(value=readings["value"].mask(outside))[readings["value"].notna()],
            f"which is not within {LONGEST_SEASON_DAYS} days after sowing.",
            f"Correct the cell or `sown`, or set a traits.{name}.range in days that holds it.",
        )
    if not trait.classes and (codes := _undeclared_codes(readings, trait)).any():
        yield (
            not_null("value"),
            readings.assign(value=readings["value"].mask(codes))[readings["value"].notna()],
            "which looks like a code for a missing value.",
            f"{code} If it is real, set a traits.{name}.range that holds it, or that ends there "
            "if most plots have it.",
        )


def _undeclared_codes(readings: pd.DataFrame, trait: Trait) -> pd.Series:
    """Each column and visit is judged by itself too, since a code can be a later visit's value."""
    numbers = readings["number"].mask(readings["event"].astype(bool))
    if trait.range:
        numbers = numbers.where(numbers.between(*trait.range))
    codes = filling_code(numbers, trait.range) | (likely_codes(numbers) & (not trait.range))
    for _, visit in numbers.groupby([readings["date"], readings["column"]], dropna=False):
        codes[visit.index] |= filling_code(visit, trait.range)
    return codes


def validate(checks: Sequence[Check]) -> list[dict[str, Any]]:
    """Run checks with Great Expectations. Raise one error for all failures, or list outcomes."""
    checks = [check for check in checks if len(check.table) or check.suite != "traits"]
    outcomes = run_expectations([(check.table, check.rule) for check in checks])
    _raise_failures(checks, outcomes)
    return [
        {
            "source": check.place,
            "suite": check.suite,
            "expectation": check.rule["type"],
            "column": check.subject,
            "rows": len(check.table),
            "success": outcome.success,
        }
        for check, outcome in zip(checks, outcomes, strict=True)
    ]


def require_readable(checks: Sequence[Check]) -> None:
    """Raise for cells that could not be understood at all. This needs no Great Expectations."""
    checks = [check for check in checks if check.rule["type"] == _NOT_NULL]
    unread = [check.table.index[check.table.isna().any(axis=1)].tolist() for check in checks]
    _raise_failures(checks, [Outcome(not rows, rows) for rows in unread])


def _raise_failures(checks: Sequence[Check], outcomes: Sequence[Outcome]) -> None:
    problems = []
    for check, outcome in zip(checks, outcomes, strict=True):
        if outcome.success:
            continue
        message = _message(check, outcome)
        if outcome.error or check.rule.get("severity", "critical") == "critical":
            problems.append(message)
        else:
            logger.warning("%s", message)
    if problems:
        raise AerotraitError("\n".join(problems))


def _message(check: Check, outcome: Outcome) -> str:
    subject = f"{check.rule['type']} on {check.subject or 'the table'}"
    if outcome.error:
        return (
            f"{check.suite}: {subject} cannot be run on {check.place} "
            f"({outcome.error.strip().rstrip('.')}). Correct the expectation."
        )
    lines = [check.fault(index) for index in outcome.rows[:SHOWN_FAILURES]]
    if len(outcome.rows) > SHOWN_FAILURES:
        lines.append(f"... and {len(outcome.rows) - SHOWN_FAILURES} more rows like these.")
    if not lines:
        found = f" (found {outcome.observed[:200]})" if outcome.observed else ""
        lines = [f"{check.place} fails: {check.rule.get('description') or subject}{found}."]
    return "\n".join([*lines, check.remedy])
