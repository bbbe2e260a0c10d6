"""Naming the variable of a prediction, and knowing one again, so that it never counts as measured.

The mark is in the name, since that is all that every database and spreadsheet keeps.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xxhash

from aerotrait.field.tables import headings
from aerotrait.field.tables.names import name_key, split_unit
from aerotrait.field.tables.sheets import Sheet

COLLECTOR = "aerotrait"
"""Who is said to have observed a prediction."""
SHORT_LENGTH = 16
"""The longest name that DeltaBreed gives a variable."""
_SHORT_MARK = "aeroPred_"
_COLLECTORS = ("collector", "person", "operator")
# As plots.csv and the workbooks head a model's columns.
_OF_A_MODEL = re.compile(
    r"(.+?)(?:_in_domain|_out_of_fold|_value_lower|_value_set|, predicted(?: \(.*\))?)"
)
_ENDINGS = (
    r"(?:_value)?(?:_lower|_upper|_set|_probability_.+)?|"
    r"_(?:in_domain|in_range|dissimilarity|out_of_fold|uncorrected|z|rank)|"
    r", (?:predicted(?: \(.*\))?|low|high|could be|rank)"
)


def prediction_name(trait: str) -> str:
    """The variable that holds a trait's predictions.

    >>> prediction_name("height")
    'height predicted by aerotrait'
    """
    return f"{trait} predicted by {COLLECTOR}"


def short_prediction_name(trait: str) -> str:
    """The same in 16 plain characters. A name that is cut ends in a digest of the whole.

    >>> short_prediction_name("height"), len(short_prediction_name("height of the ear"))
    ('aeroPred_height', 16)
    """
    room = SHORT_LENGTH - len(_SHORT_MARK)
    plain = re.sub("[^A-Za-z0-9_]", "", unicodedata.normalize("NFKD", trait))
    if plain != trait or len(plain) > room:
        plain = plain[: room - 3] + xxhash.xxh3_64_hexdigest(trait.encode())[:3]
    return _SHORT_MARK + plain


def is_prediction(name: str, collector: str | None = None) -> bool:
    """Whether a variable's name, or an observation's collector, marks a prediction of ours.

    Others' predictions, such as protein by NIR, are what their owners measure by.

    >>> is_prediction("Height.predicted.by.aerotrait|CO_321:0000001"), is_prediction("aeroPred_ht")
    (True, True)
    >>> is_prediction("Predicted protein"), is_prediction("height", collector="aerotrait")
    (False, True)
    """
    key = name_key(name)
    marked = (COLLECTOR in key and "predicted" in key) or name_key(_SHORT_MARK) in key
    return marked or name_key(collector or "") == COLLECTOR


def is_prediction_of(name: str, trait: str) -> bool:
    """Whether a database's variable is a trait's prediction, with or without a unit or a term.

    >>> [is_prediction_of(f"{own} predicted by aerotrait|CO:1", "ht") for own in ("HT", "ear ht")]
    [True, False]
    """
    ours = {name_key(own(trait)) for own in (prediction_name, short_prediction_name)}
    bare = split_unit(name)[0]
    return not ours.isdisjoint(map(name_key, (name, bare, split_unit(bare)[0])))


def without_predictions(sheet: Sheet) -> Sheet:
    """A table less our predictions: its columns of them are blank, and its rows of them gone."""
    return sheet.once("without predictions", partial(_blanked, sheet))


def _blanked(sheet: Sheet) -> Sheet:
    described = zip(sheet.headings, sheet.subheadings, strict=True)
    names = {at: (*own, *sheet.parts_of(at)) for at, own in enumerate(described)}
    results = _result_columns(sheet.headings)
    columns = [at for at, own in names.items() if own[0] in results or any(map(is_prediction, own))]
    marked, variables = _marked_rows(sheet)
    if not (columns or marked.any()):
        return sheet
    rows = sheet.rows[~marked].copy()
    rows[columns] = ""

    def blanked(cells: Sequence[Any], blank: Any) -> list[Any]:
        return [blank if at in columns else own for at, own in enumerate(cells)]

    withheld = [*(name for at in columns for name in names[at][:2] if name), *variables]
    return replace(
        sheet,
        headings=blanked(sheet.headings, ""),
        subheadings=blanked(sheet.subheadings, ""),
        parts=blanked(sheet.parts, ()),
        rows=rows,
        predictions=tuple(dict.fromkeys(withheld)),
    )


def _marked_rows(sheet: Sheet) -> tuple[pd.Series, list[str]]:
    """The rows of a long table that hold predictions, and what it calls their variables."""
    marked, variables = pd.Series(False, sheet.rows.index), sheet.named(headings.TRAIT)
    for at in variables:
        marked |= sheet.rows[at].isin(list(filter(is_prediction, sheet.rows[at].unique())))
    for at in sheet.named(_COLLECTORS):
        marked |= sheet.rows[at].str.casefold() == COLLECTOR
    names = [name for at in variables for name in sheet.rows.loc[marked, at].unique()]
    return marked, names or [f"the rows collected by {COLLECTOR}"] * bool(marked.any())


def _result_columns(names: Sequence[str]) -> set[str]:
    """The predictions in our own results, which are known by the columns that go with them."""
    if {"model", "in_domain", "rank_best"} <= set(names):
        return {"value", "lower", "upper", "rank", "rank_best", "rank_worst"}
    if {"trial", "plot_id", "observed", "predicted"} <= set(names):  # an experiment's
        return {name for name in names if re.match("predicted|lower|upper|probability_", name)}
    models = {found[1] for name in names if (found := _OF_A_MODEL.fullmatch(name))}
    ours = (re.compile(f"{re.escape(model)}(?:{_ENDINGS})") for model in models)
    found_with = [[name for name in names if own.fullmatch(name)] for own in ours]
    return {name for own in found_with if len(own) > 1 for name in own}
