"""The columns of a book or plot layer that hold the varieties and the design."""

from collections.abc import Iterator, Sequence

import pandas as pd
from scipy.special import chdtr

from aerotrait.field.tables import headings
from aerotrait.field.tables.labels import spelling_keys, without_gaps
from aerotrait.field.tables.names import matching, name_key
from aerotrait.field.tables.notation import line_numbers, rough_numbers
from aerotrait.field.tables.sheets import Sheet
from aerotrait.intake.draft import Hints
from aerotrait.intake.questions import NONE
from aerotrait.settings.schema.trials import place_tags

_LINES = {
    "row": ("row", "rownumber", "rowno", "fieldrow", "reihe", "fila", "ligne", "linha"),
    "column": (
        *("column", "col", "colnumber", "columnnumber", "fieldcolumn"),
        *("spalte", "colonne", "columna", "coluna", "colonna"),
    ),
    "range": ("range", "rangenumber", "fieldrange"),
}
_DEALT = {
    "rep": (*headings.REPLICATE, "repetition", "répétition", "repetición", "repetição"),
    "block": ("block", "bloc", "bloque", "bloco", "blocco", "blk", "blocknumber"),
    "subblock": ("subblock", "iblock", "incompleteblock"),
    "treatment": headings.TREATMENT,
}
_NAMES = ("designation", "gid", "name")
_ALSO_GROUPS = ("gen", "line", "hybrid")  # a generation, a line of the field, or yes and no
_OF_A_CHECK = ("check", "checks", "ischeck", "control", "iscontrol", "entrytype", "checktype")
_TOO_EVEN = 0.001  # the chance that measured values would be spread as evenly
_FEWEST_REPEATED = 5
_YES = ("1", "yes", "y", "true", "x", "c", "ck", "chk", "check", "control")


def plot_labels(sheet: Sheet, ids: Sequence[str], fixed: bool = True) -> pd.DataFrame:
    """The columns by plot ID. If `fixed`, only those that have one value for each plot."""
    plots = sheet.ids(ids)
    rows = sheet.notes(ids).isna() & (plots != "")
    texts = {name: without_gaps(sheet.texts(name, "tags")[rows]) for name in sheet.distinct}
    labels = pd.DataFrame(texts, plots.index[rows], dtype="str").set_axis(plots[rows])
    if fixed and not labels.index.is_unique:
        keys = labels.apply(spelling_keys).groupby(level=0).nunique()
        labels = labels.loc[:, keys.max() <= 1]
    return labels.groupby(level=0, sort=False).first()


def named(labels: pd.DataFrame, name: str) -> str | None:
    return next((labels.columns[at] for at in matching(name, list(labels.columns))), None)


def line_tags(labels: pd.DataFrame, hints: Hints) -> dict[str, str]:
    """The tags of a row and a column, or none."""
    found = {}
    for tag, keys in _LINES.items():
        hint = getattr(hints, tag, hints.column and NONE)
        names = [named(labels, hint)] if hint else [n for n in labels if name_key(str(n)) in keys]
        if numbered := [n for n in names if n and line_numbers(labels[n].fillna("")).count()]:
            found[tag] = str(numbered[0])
    pairs = [pair for pair in place_tags(found) if found[pair[0]] != found[pair[1]]]
    return {tag: found[tag] for tag in pairs[0]} if pairs else {}


def dealt_tags(labels: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    """Each replicate, block or treatment: which it is, the name of its tag, and its column."""
    for name in map(str, labels):
        for part, words in _DEALT.items():
            if headings.is_about(name, words) and 1 < labels[name].nunique() < labels[name].count():
                yield part, name_key(name) if name_key(name) in headings.DESIGN else part, name


def is_dealt(numbers: pd.Series, varieties: pd.Series | None = None) -> bool:
    """Whether each plot's number looks handed out and not measured, whatever its heading says.

    Such whole numbers are used equally often, count up through the book, or go with the variety.

    >>> [is_dealt(pd.Series(own)) for own in ([0, 60, 120] * 4, [1, 1, 1, 2, 2], [1, 3, 1, 1, 2])]
    [True, True, False]
    """
    counts = numbers.value_counts()
    if len(counts) < 2 or (numbers % 1 != 0).any():
        return False
    counting = numbers.min() in (0, 1) and numbers.max() - numbers.min() == len(counts) - 1
    if counting and (numbers.is_monotonic_increasing or numbers.is_unique):
        return True
    unevenness = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    if counts.mean() >= 2 and chdtr(len(counts) - 1, unevenness) < _TOO_EVEN:
        return True
    if varieties is None:
        return False
    by_variety = numbers.groupby(varieties).agg(["size", "nunique", "first"])
    repeated = by_variety[by_variety["size"] > 1]
    return bool(repeated["first"].nunique() >= _FEWEST_REPEATED and repeated["nunique"].max() == 1)


def variety_columns(labels: pd.DataFrame) -> dict[str, tuple[bool, int]]:
    """The columns that could name the varieties, with keys that sort the likeliest first.

    A bare "name" such as "Plot 7" is the plot's, and the gid of a GIS counts its features.
    """
    found, words = {}, (*headings.VARIETY, *_NAMES)
    for name in map(str, labels):
        values = labels[name].dropna()
        ranks = [at for at, word in enumerate(words) if headings.is_about(name, (word,))]
        if ranks and values.nunique() > 1:
            worded = bool(rough_numbers(values).hasnans)
            numbered = (
                values.is_unique and values.str.replace(r"\d+", "", regex=True).nunique() == 1
            )
            bare = name_key(name) in _NAMES and worded and not numbered
            if bare or ranks[0] < len(headings.VARIETY):
                found[name] = not worded, ranks[0]
    most = max((labels[name].nunique() for name in found), default=0)
    fewer = (name for name in found if 2 * labels[name].nunique() <= most)
    groups = [name for name in fewer if headings.is_about(name, _ALSO_GROUPS)]
    return {name: key for name, key in found.items() if name not in groups}


def likely_checks(labels: pd.DataFrame, variety: str) -> list[str]:
    """The varieties that are called checks, or that a column marks as such."""
    names = labels[variety].dropna()
    marked = names.str.contains(r"(?i)(?<![a-z])(?:check|chk)(?![a-z])")
    for column in (name for name in labels if name_key(str(name)) in _OF_A_CHECK):
        is_yes = labels[column].fillna("").str.lower().str.removesuffix(".0").isin(_YES)
        marked |= is_yes[names.index].groupby(names).transform("all")
    found = sorted(names[marked].unique())
    return found if len(found) < names.nunique() / 2 else []
