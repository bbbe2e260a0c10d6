"""Telling a column of sites or treatments from one of measurements, whatever its heading."""

import pandas as pd

from aerotrait.field.ids import id_keys

_NEARLY_ALL = 0.9
_FEW = 0.2


def is_factor(texts: pd.Series, used: pd.DataFrame, stacked: bool) -> bool:
    """Whether a few labels divide the readings of plot after plot, or of the few listed again.

    The arguments have an item for each reading, in the order of the sheet: its text in the column,
    and the number of its `record`, its `trait`, and whether a counter has `numbered` it. Another
    measurement also differs between a plot's rows, but by chance, so numbers count as labels only
    where they follow a pattern. With `stacked`, that pattern has to be the whole list of plots once
    for each label.
    """
    table = used[["record", "trait", "numbered"]].assign(text=texts)[texts != ""]
    return any(_divides(readings, stacked) for _, readings in table.groupby("trait"))


def _divides(readings: pd.DataFrame, stacked: bool) -> bool:
    spellings = pd.Series(readings["text"].unique())
    if len(spellings) > len(readings) / 2 or spellings.str.contains(r"\d:\d\d").any():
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
    words = spellings.str.contains(r"^[^\d.,+-]").all()
    again = _listed_again(label, record, readings["numbered"].reset_index(drop=True))
    every = again[size >= size[again].min()].all()
    if again.any() and ((words and every) or _are_codes(spellings, label)):
        return True
    if words:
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
    return again & (again.sum() > split.sum() / 2) & (split.mean() <= _FEW)


def _are_codes(spellings: pd.Series, label: pd.Series) -> bool:
    """Whether whole numbers or words come in blocks. In any other order they may be scores."""
    if spellings.str.contains(r"\d[.,]\d*[1-9]").any():
        return False
    return bool((label.diff() != 0).sum() <= min(3 * label.nunique(), len(label) / 3))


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
