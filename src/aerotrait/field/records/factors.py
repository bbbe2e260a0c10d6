"""Telling a column of sites or treatments from one of measurements, whatever its heading."""

import numpy as np
import pandas as pd

from aerotrait.core.rules import is_most
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.notation import is_missing, rough_numbers

_NEARLY_ALL = 0.9
_FEW = 0.2
_TELLING_TIES = 5
"""Chance avoids this many expected ties in under 1% of books."""
_MOST_SITES = 100


def is_factor(texts: pd.Series, used: pd.DataFrame, stacked: bool) -> bool:
    """Whether a few labels divide the readings of plot after plot, or of the few listed again.

    The arguments have an item for each row and record, in the order of the sheet: its text in the
    column, and the number of its `record`, its `trait` and `value`, and whether a counter has
    `numbered` it. Another measurement also differs between a plot's rows, but by chance, so numbers
    count as labels only where they follow a pattern. With `stacked`, that pattern has to be the
    whole list of plots once for each label.
    """
    table = used[["record", "trait", "value", "numbered"]].assign(text=texts)[texts != ""]
    return any(_divides(readings, stacked) for _, readings in table.groupby("trait"))


def _divides(readings: pd.DataFrame, stacked: bool) -> bool:
    spellings = pd.Series(readings["text"].unique())
    if is_most(len(spellings) / len(readings)) or spellings.str.contains(r"\d:\d\d").any():
        return False
    label = pd.Series(pd.factorize(id_keys(readings["text"]))[0])
    record = readings["record"].reset_index(drop=True)
    labels, size = label.groupby(record).nunique(), label.groupby(record).size()
    split = labels > 1
    if not split.any():
        return False
    if _is_stacked(label, record, split):
        return True
    if stacked:
        return False
    numbered = readings["numbered"].reset_index(drop=True)
    words = spellings.str.contains(r"^[^\d.,+-]").all()
    if _are_whole(spellings) and _is_dealt_out(readings.assign(label=label.array), spellings):
        return True
    again = _listed_again(label, record, numbered)
    every = again[size >= size[again].min()].all()
    if again.any() and ((words and every) or _are_codes(spellings, label)):
        return True
    if words and not numbered.all():
        return bool(split[size > 1].mean() > _NEARLY_ALL)
    # Sites are about as many as one plot has. A measurement takes many more values than that.
    few = label.nunique() < 1.5 * labels.max()
    return bool(few and (split & _is_orderly(label, record))[size > 1].mean() > _NEARLY_ALL)


def _listed_again(label: pd.Series, record: pd.Series, numbered: pd.Series) -> pd.Series:
    """For each record, whether it has a whole plot's readings under each of several labels.

    Where each site measures its own sample of plots, only the few that they share look like this.
    """
    counts = label.groupby([record, label]).size().groupby(level=0)
    split, size = counts.size() > 1, counts.sum()
    usual = size[~split].median()
    whole = split & (size >= 1.5 * usual) & (counts.min() >= usual / 2)
    again = whole & _is_orderly(label, record) & ~numbered.groupby(record).all()
    # A measurement differs as readily between the readings of a plot that has no more than usual.
    return again & is_most(again[split].mean()) & (split.mean() <= _FEW)


def _are_codes(spellings: pd.Series, label: pd.Series) -> bool:
    """Whether whole numbers or words come in blocks. In any other order they may be scores."""
    in_blocks = (label.diff() != 0).sum() <= min(3 * label.nunique(), len(label) / 3)
    return _are_whole(spellings) and bool(in_blocks or _are_scattered(spellings))


def _are_whole(spellings: pd.Series) -> bool:
    return not spellings.str.contains(r"\d[.,]\d*[1-9]").any()


def _are_scattered(spellings: pd.Series) -> bool:
    """Whether whole numbers leave most steps between them unused, as no scale of scores does."""
    numbers = pd.to_numeric(spellings, errors="coerce").dropna().abs()
    steps = np.diff(np.unique(numbers[numbers < 1e15].astype("int64")))
    return bool(len(steps) > 1 and np.median(steps) > 3 * np.gcd.reduce(steps))


def _is_dealt_out(readings: pd.DataFrame, spellings: pd.Series) -> bool:
    """Whether labels are shared out among each plot's rows more evenly than by chance.

    A small book shows too little of that, so the codes or their effect on the trait must add to it.
    """
    label, record = readings["label"], readings["record"]
    ties = _ties_avoided(label, record)
    if readings["numbered"].all():
        return ties >= 2 * _TELLING_TIES
    if ties >= _TELLING_TIES or _repeats_in_runs(label, record):
        return True
    return ties > 0 and (_are_scattered(spellings) or (ties >= 1 and _shifts_trait(readings)))


def _ties_avoided(label: pd.Series, record: pd.Series) -> float:
    """How often a measurement would tie within a plot, if the labels hardly ever do, or else 0."""
    counts = label.groupby([record, label]).size().groupby(level=0)
    several, labels = counts.sum() > 1, counts.size()
    even = (labels > 1) & (counts.min() == counts.max())
    chance = (label.value_counts(normalize=True) ** 2).sum()
    expected = float(chance * (labels * (labels - 1) / 2)[even].sum())
    return expected if (several & ~even).sum() <= expected / 10 else 0.0


def _shifts_trait(readings: pd.DataFrame) -> bool:
    """Whether the trait differs between labels within plots, by an F test."""
    readings = readings.dropna(subset="value")
    labels, record = readings["label"].nunique(), readings["record"]
    spare = len(readings) - record.nunique() - labels + 1
    if spare < 1 or labels > _MOST_SITES:
        return False
    table = pd.get_dummies(readings["label"], dtype=float).assign(value=readings["value"])
    within = (table - table.groupby(record).transform("mean")).to_numpy()
    design, value = within[:, :-1], within[:, -1]
    fitted = design @ np.linalg.lstsq(design, value)[0]
    return bool((fitted**2).sum() * spare > 4 * (labels - 1) * ((value - fitted) ** 2).sum())


def _repeats_in_runs(label: pd.Series, record: pd.Series) -> bool:
    """Whether a plot's label never changes, except between whole runs of readings."""
    run = (label.groupby(record).diff() != 0).groupby(record).cumsum()
    runs = label.groupby([record, run]).size().groupby(level=0)
    split = runs.size() > 1
    return bool(split.sum() >= 3 and (runs.min()[split] > 1).all())


def follows_order(texts: pd.Series, record: pd.Series) -> bool:
    """Whether a row's place among those of its plot explains much of how a column differs."""
    texts, record = texts[~is_missing(texts)], record[~is_missing(texts)]
    numbers = rough_numbers(texts)
    rank = (texts if numbers.isna().any() else numbers).rank()
    within = rank - rank.groupby(record).transform("mean")
    by_place = within.groupby(record.groupby(record).cumcount()).transform("mean")
    return bool(within.any() and is_most((by_place**2).sum() / (within**2).sum()))


def _is_stacked(label: pd.Series, record: pd.Series, split: pd.Series) -> bool:
    """Whether each label has one block of rows, and a plot comes again in another block."""
    in_blocks = (label.diff() != 0).sum() == label.nunique()
    returns = (record.diff() != 0).groupby(record).sum() > 1
    return bool(in_blocks and (split & returns).any())


def _is_orderly(label: pd.Series, record: pd.Series) -> pd.Series:
    """For each record, whether its labels come one after another, or equally often."""
    runs = (label.groupby(record).diff() != 0).groupby(record).sum()
    counts = label.groupby([record, label]).size().groupby(level=0)
    return (runs == counts.size()) | (counts.min() == counts.max())
