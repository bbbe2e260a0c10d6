"""Plot IDs: always text, and matched across files as a person would match them."""

from collections.abc import Iterable, Sequence

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_few

_SUMMARY = r"(?:(?:grand|trial|overall) )?(?:mean|average|median|total|subtotal|sum)(?:[ :(].*)?"
_STATISTIC = r"lsd.*|(?:avg|min|max|minimum|maximum|sd|se|stdev|std|cv|count)[ .:%]*(?:\(.*\))?"


def is_summary(ids: pd.Series) -> pd.Series:
    """Which cells label a row of totals or means. Among NE, NW and SW, SE is a quadrat."""
    words = ids.str.lower()
    statistics = words.str.fullmatch(_STATISTIC)
    numbered = words[~statistics & (words != "")].str.contains(r"\d")
    return words.str.fullmatch(_SUMMARY) | (statistics & (not is_few(numbered.mean())))


def at_foot(marked: pd.Series) -> pd.Series:
    """Which of the marked rows have only marked rows under them."""
    return marked[::-1].cummin()[::-1]


def without_point(ids: pd.Series) -> pd.Series:
    """IDs without the `.0` or thousands separator that a number gains in some programs."""
    ungrouped = ids.str.replace("^([1-9]\\d{0,2})[,\u00a0\u202f](\\d{3})$", r"\1\2", regex=True)
    return ungrouped.str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)


def joined_ids(parts: Sequence[pd.Series]) -> pd.Series:
    """One ID from several columns, such as range and row. It is empty if any part is."""
    if len(parts) == 1:
        return parts[0]
    ids = without_point(parts[0])
    complete = ids != ""
    for part in parts[1:]:
        ids = ids + "_" + without_point(part)
        complete &= part != ""
    return ids.where(complete, "")


def id_keys(ids: pd.Series | Iterable[str]) -> pd.Series:
    """What is left of each ID without case, padding zeros and the choice of separator.

    >>> id_keys(["0101", "101.0", "R01-C2", "r1 c02", "2466E153", "1.01"]).tolist()
    ['101', '101', 'r1_c2', 'r1_c2', '2466e153', '1.01']
    """
    ids = pd.Series(ids, dtype="str")
    codes, distinct = pd.factorize(ids.fillna(""))
    keys = (
        without_point(pd.Series(distinct, dtype="str"))
        .str.normalize("NFKC")
        .str.lower()
        .str.strip()
    )
    for pattern, replacement in (
        (r"^(\d+)[.,]0+$", r"\1"),
        (r"(\S)[\s_/:–-]+(\S)", r"\1_\2"),
        (r"(\S)[\s/:–-]+(\S)", r"\1_\2"),  # matches cannot overlap, as in 1-2-3
        (r"([a-z])_(\d)", r"\1\2"),
        (r"(\d)_([a-z])$", r"\1\2"),
        (r"(^|[^\d.])0+(\d)", r"\1\2"),
    ):
        keys = keys.str.replace(pattern, replacement, regex=True)
    return keys.take(codes).set_axis(ids.index)


def match_ids(ids: pd.Series, plot_ids: pd.Series, place: str) -> pd.Series:
    """Each ID as the plot layer spells it, or missing where the layer has no such plot.

    Plots whose IDs differ only in spelling, such as 01 and 1, have to be spelled exactly.
    """
    exact = pd.Index(plot_ids).get_indexer(ids) >= 0
    by_key = pd.Series(plot_ids.array, index=id_keys(plot_ids).array)
    alike = by_key.index.duplicated(keep=False)
    if exact.all() and not alike.any():
        return ids
    keys = id_keys(ids)
    if alike.any():
        _refuse_lookalikes(ids, keys, by_key[alike], place)
    return ids.where(exact, by_key[~alike].reindex(keys).set_axis(ids.index))


def _refuse_lookalikes(ids: pd.Series, keys: pd.Series, alike: pd.Series, place: str) -> None:
    doubtful = keys.isin(alike.index) & ~ids.isin(alike)
    # A spreadsheet that drops zeros leaves one spelling on the rows of both plots.
    rows = ids.map(ids.value_counts())
    usual = rows[~keys.isin(alike.index)].median()
    doubtful |= keys.isin(alike.index[~alike.isin(ids)]) & (rows > (usual if usual > 0 else 1))
    if doubtful.any():
        row = doubtful.idxmax()
        raise AerotraitError(
            f'{place} {row}: the ID "{ids[row]}" could be any of the plots '
            f"{listing(alike[[keys[row]]])}. Store the IDs as text, spelled as in the plot layer."
        )
