"""Whether the columns that seem to join a field book to its plots really do.

Any two files that count their rows have the same numbers. A match of such numbers is therefore
held against everything else that the files share.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.rules import is_few, is_most
from aerotrait.field.tables import headings
from aerotrait.field.tables.columns import (
    is_running,
    position_pairs,
)
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.sheets import Sheet

_NEARLY_ALL = 0.8
_DECIMAL = r"-?\d*[.,]\d*[1-9]\d*"
_DESIGN = (*headings.FIXED_FOR_A_PLOT, *headings.REPLICATE, "row", "col", "column", "name")


@dataclass(frozen=True)
class Join:
    """The columns that hold the plot IDs on either side."""

    layer: list[str]
    book: list[str]
    doubt: str = ""
    """Why they may pair records with the wrong plots, to follow the book's name in a message."""
    choices: tuple[str, ...] = ()
    """The book's columns that could then be meant."""


@dataclass(frozen=True)
class _Pair:
    """Columns of the two files that hold the same values, with those values as keys."""

    join: Join
    ours: pd.Series
    theirs: pd.Series

    @property
    def is_low(self) -> bool:
        """Whether its values are the numbers from about 1, which any two files can share."""
        numbers = pd.to_numeric(self.ours[self.ours != ""].drop_duplicates(), errors="coerce")
        return bool(numbers.notna().all() and numbers.max() <= 2 * len(numbers))

    @property
    def is_named(self) -> bool:
        return _names_plots(self.join.layer) and _names_plots(self.join.book)

    @property
    def identifies(self) -> bool:
        """Whether it could be the ID: a plot's own value, and no variety or treatment."""
        distinct = self.ours[self.ours != ""].nunique() >= _NEARLY_ALL * len(self.ours)
        return _names_plots(self.join.layer) or (distinct and not _is_design(self.join.layer))

    @property
    def counts_rows(self) -> bool:
        """Whether either side numbers its rows, under a name that promises no more."""
        sides = ((self.ours, self.join.layer), (self.theirs, self.join.book))
        return self.is_low and any(is_running(k) and not _names_plots(n) for k, n in sides)


def settle_join(layer: Sheet, book: Sheet, likely: Join) -> Join:
    """The join that the files bear out, which may be another than the `likely` one."""
    first = _pair(layer, book, likely)
    matched = bool(first.theirs.isin(first.ours[first.ours != ""]).any())
    others = [pair for pair in _shared(layer, book) if pair.join != likely]
    running = is_running(first.ours) and is_running(first.theirs)
    if matched and not (first.is_low or (running and not first.is_named)):
        others = [pair for pair in others if pair.join == Join(likely.book, likely.book)]
    elif better := _better(first, others, matched):
        return better
    # A column that merely counts rows neither bears out a join nor contradicts one.
    witnesses = [p for p in others if not p.counts_rows or p.join.book == likely.book]
    against = [pair for pair in witnesses if _agreement(first, pair) < _NEARLY_ALL]
    if first.is_named and not running:
        against = [p for p in against if not (is_running(p.ours) and is_running(p.theirs))]
    ours, theirs = listing(likely.layer), listing(likely.book)
    if not matched:
        return replace(likely, doubt=f"has none of the plot layer's {ours} in its {theirs}")
    if against:
        rivals = tuple(dict.fromkeys(",".join(pair.join.book) for pair in against))
        doubt = f"matches the plot layer's {ours} by {theirs}, but differs in {listing(rivals)}"
        choices = [",".join(pair.join.book) for pair in (first, *against) if pair.identifies]
        return replace(likely, doubt=doubt, choices=tuple(dict.fromkeys(choices)))
    if first.counts_rows and not witnesses:
        doubt = f"matches the plot layer's {ours} by {theirs}, but that may only count the rows"
        return replace(likely, doubt=doubt)
    return likely


def namesake_join(layer: Sheet, book: Sheet, names: list[str]) -> Join | None:
    """The join by columns that the user chose, if the layer has them too, with those values."""
    if not all(len(layer.candidates(name)) == 1 for name in names):
        return None
    pair = _pair(layer, book, Join(names, names))
    return None if pair.theirs.empty or is_few(pair.theirs.isin(pair.ours).mean()) else pair.join


def _better(first: _Pair, others: list[_Pair], matched: bool) -> Join | None:
    """A join that cannot be a counter's, provided that all such joins agree."""
    if first.is_named and matched:
        better = [p for p in others if p.is_named and not p.is_low]
    else:
        better = [p for p in others if p.identifies and (p.is_named or not p.is_low)]
    better = sorted(better, key=lambda pair: (not pair.is_named, len(pair.join.book)))
    agreed = better and all(_agreement(better[0], other) >= _NEARLY_ALL for other in better)
    return better[0].join if agreed else None


def _agreement(one: _Pair, other: _Pair) -> float:
    """The share of the book's rows that the two pairs send to the same plot."""
    both = pd.MultiIndex.from_arrays([one.theirs, other.theirs])
    same = pd.Series(both.isin(pd.MultiIndex.from_arrays([one.ours, other.ours])), one.theirs.index)
    known = one.theirs.isin(one.ours) & other.theirs.isin(other.ours) & (other.theirs != "")
    return float(same[known].mean()) if known.any() else 0.0


def _shared(layer: Sheet, book: Sheet) -> Iterator[_Pair]:
    """Columns with the same values: under one name, or too particular to be alike by chance."""
    labels = [(names, keys, set(keys) - {""}) for names, keys in _labels(layer)]
    for book_names, theirs in _labels(book):
        values = set(theirs) - {""}
        for names, ours, held in labels:
            if len(values & held) < max(2, _NEARLY_ALL * min(len(values), len(held))):
                continue
            pair = _Pair(Join(names, book_names), ours, theirs)
            namesakes = pair.is_named or [*map(name_key, names)] == [*map(name_key, book_names)]
            # Scores of one name may be of two visits, and so say nothing about the join.
            label = pair.identifies or _is_design(names) or not all(map(str.isdigit, held))
            particular = pair.identifies and not pair.is_low and is_most(len(values) / len(held))
            if (namesakes and label) or particular:
                yield pair


def _labels(sheet: Sheet) -> Iterator[tuple[list[str], pd.Series]]:
    """The columns that could name or describe a plot, as measurements with decimals cannot."""
    for at, name in enumerate(sheet.headings):
        if name in sheet.distinct and not sheet.rows[at].head(200).str.fullmatch(_DECIMAL).any():
            yield [name], id_keys(sheet.rows[at])
    for names in position_pairs(sheet)[:1]:
        yield names, id_keys(sheet.ids(names))


def _pair(layer: Sheet, book: Sheet, join: Join) -> _Pair:
    return _Pair(join, id_keys(layer.ids(join.layer)), id_keys(book.ids(join.book)))


def _names_plots(names: list[str]) -> bool:
    return len(names) > 1 or name_key(names[0]) in headings.PLOT


def _is_design(names: list[str]) -> bool:
    return len(names) == 1 and headings.is_about(names[0], _DESIGN)
