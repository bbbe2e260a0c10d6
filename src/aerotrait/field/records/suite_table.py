"""The table that a user's suite sees: a field book's own columns, `plot_id` and `date`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.rules import is_most
from aerotrait.field.records.books import Page
from aerotrait.field.records.suites import Rule, Suite
from aerotrait.field.records.validation import Check, not_null
from aerotrait.field.records.values import MISSING_CODE
from aerotrait.field.tables.notation import is_missing
from aerotrait.field.tables.numbers import parse_numbers
from aerotrait.settings.schema.traits import Trait

_ON_TEXT = re.compile("regex|like_pattern|lengths|strftime|json|dateutil")
_ON_NUMBERS = re.compile("between|increasing|decreasing|z_scores|greater_than")


def suite_checks(
    suite: Suite, pages: Sequence[Page], traits: Mapping[str, Trait]
) -> Iterator[Check]:
    """A check for each expectation of a suite on each sheet that has its columns."""
    pages = [page for page in pages if _applies(suite, page)]
    # Another trial may have measured these.
    optional = {*traits, *(trait.column for trait in traits.values())}
    for rule in suite.rules:
        columns = _columns(rule)
        fitting = [page for page in pages if all(_has(page, name) for name in columns)]
        if rule["type"] == "expect_column_to_exist":
            fitting = pages
        if pages and not fitting and not optional.intersection(columns):
            names = [name for page in pages for name in page.sheet.names]
            absent = next((name for name in columns if not _has(pages[0], name)), columns[0])
            raise AerotraitError(
                f'{suite.path} has an expectation on "{absent}", and {pages[0].sheet.place} has no '
                f"such column. {suggestion(absent, names)} To keep a suite to some field books, "
                'give it "meta": {"files": "PATTERN"}.'
            )
        for page in fitting:
            yield from _checks(suite, rule, page, traits)


def _applies(suite: Suite, page: Page) -> bool:
    path = page.book.file
    return any(fnmatch(name, p) for p in suite.files for name in (path.name, path.as_posix()))


def _columns(rule: Rule) -> list[str]:
    kwargs = rule["kwargs"]
    single = [kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs]
    whole_table = rule["type"].startswith("expect_table")
    return [str(name) for name in single + ([] if whole_table else kwargs.get("column_list", []))]


def _has(page: Page, name: str) -> bool:
    own = {"plot_id", "date", *(source.trait for source in page.sources)}
    return name in own or page.sheet.find(name) is not None


def _checks(suite: Suite, rule: Rule, page: Page, traits: Mapping[str, Trait]) -> Iterator[Check]:
    subjects = [name for name in _columns(rule) if _has(page, name)]
    rows, written = _as_written(page, subjects, traits)
    table = _as_values(page, rule, rows, written, traits)
    limits = {key: value for key, value in rule["kwargs"].items() if not key.startswith("column")}
    demand = rule.get("description") or f"{rule['type']} {json.dumps(limits, ensure_ascii=False)}"

    def check(rule: Rule, table: pd.DataFrame, fault: str) -> Check:
        def describe(index: Any) -> str:
            cells = ", ".join(f"{name} = {written[name][index] or 'nothing'}" for name in subjects)
            place = f"{page.sheet.row_prefix} {rows['row'][index]}"
            return f"{place}: plot {rows['id'][index]} has {cells}, {fault}."

        remedy = f"Correct the field book, or change the expectation in {suite.path}."
        subject = ", ".join(_columns(rule))
        return Check(page.sheet.place, str(suite.path), subject, rule, table, describe, remedy)

    yield check(rule, table, f"which fails: {demand}")
    for name in subjects:
        # Text among numbers would otherwise pass as a missing value.
        filled = table[~_absent(page, name, written[name], traits)]
        if filled[name].dtype.kind == "f" and filled[name].isna().any():
            numeric = {**not_null(name), "severity": rule["severity"]}
            yield check(numeric, filled, "which is not a number")


def _as_written(
    page: Page, subjects: list[str], traits: Mapping[str, Trait]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that a rule is about, and their cells under the names that the rule uses.

    These are the sheet's rows about this trial's plots. For a trait that has no column of its
    own, as in a long table, they are its readings.
    """
    sheet = page.sheet
    trait = next((name for name in subjects if name in traits and not _is_plain(page, name)), None)
    if trait:
        rows = page.used[page.used["trait"] == trait].reset_index(drop=True)
    else:
        rows = page.plot_rows.rename_axis("row").reset_index()
    text = sheet.rows.loc[rows["row"]].set_axis(rows.index)
    own = {"plot_id": rows["plot_id"], "date": rows["date"].astype("str")}
    for name in subjects:
        if name == trait:
            own[name] = rows["text"]
        elif name.lower() in ("plot_id", "date"):
            own[name] = own.pop(name.lower())
        else:
            own[name] = text[_position(page, name)]
    # Great Expectations ignores case, and would take the first of "HT" and "ht".
    taken = {name.lower() for name in own} | {""}
    others = {name: text[at] for at, name in enumerate(sheet.headings) if name.lower() not in taken}
    return rows, pd.DataFrame(others | own).fillna("")


def _is_plain(page: Page, trait: str) -> bool:
    """Whether one column has the trait's name, and holds its values as they are."""
    readings = page.readings[page.readings["trait"] == trait]
    rewritten = readings["event"].any() or readings["stamp"].notna().any()
    return len(page.sheet.candidates(trait)) == 1 and not rewritten


def _position(page: Page, name: str) -> int:
    found = page.sheet.find(name)
    return next(s.column for s in page.sources if s.trait == name) if found is None else found


def _as_values(
    page: Page, rule: Rule, rows: pd.DataFrame, written: pd.DataFrame, traits: Mapping[str, Trait]
) -> pd.DataFrame:
    """The columns that a rule mentions as numbers, where most cells are and it is not on text."""
    if rule["type"].startswith("expect_table_column"):
        return pd.DataFrame(columns=[name for name in page.sheet.headings if name])
    table = written.copy()
    condition = json.dumps(rule["kwargs"].get("row_condition", ""), ensure_ascii=False)
    in_condition = [name for name in written if re.search(rf"\b{re.escape(name)}(?!\w)", condition)]
    for name in {*_columns(rule), *in_condition}.intersection(written):
        absent = _absent(page, name, written[name], traits)
        table[name] = written[name].mask(absent)
        is_subject = name in _columns(rule)
        if name.lower() == "plot_id" or (is_subject and _wants_text(rule)):
            continue
        if name.lower() == "date":
            table[name] = rows["date"].dt.date.astype(object)
            continue
        numbers = _numbers(page, name, rows[~absent])
        wanted = is_subject and _ON_NUMBERS.search(rule["type"]) and numbers.notna().any()
        if numbers.empty or wanted or is_most(numbers.notna().mean()):
            table[name] = numbers.reindex(table.index)
    return table


def _numbers(page: Page, name: str, rows: pd.DataFrame) -> pd.Series:
    if "trait" in rows and (rows["trait"] == name).all():
        return rows["number"]
    column = _position(page, name)
    numbers = parse_numbers(page.sheet, column, rows["row"].unique(), [page.sheet.unit(column)])
    return numbers.loc[rows["row"]].set_axis(rows.index)


def _absent(page: Page, name: str, texts: pd.Series, traits: Mapping[str, Trait]) -> pd.Series:
    """Which cells hold no value, counting the codes of the field book and of a trait."""
    columns = page.sheet.candidates(name)
    names = [source.trait for source in page.sources if source.column in columns]
    codes = [*page.book.missing, *(code for trait in names for code in traits[trait].missing)]
    coded = page.readings[page.readings["trait"].isin(names)]
    spellings = coded["text"][coded["reason"] == MISSING_CODE].unique()
    return is_missing(texts) | texts.isin([*codes, *spellings])


def _wants_text(rule: Rule) -> bool:
    values = rule["kwargs"].get("value_set") or []
    return bool(_ON_TEXT.search(rule["type"])) or any(isinstance(value, str) for value in values)
