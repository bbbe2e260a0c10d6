"""Finding a table's header, which can have several rows and cells that span columns."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from aerotrait.field.tables.cells import Cells
from aerotrait.field.tables.dates import split_date
from aerotrait.field.tables.headings import is_numbered_reading
from aerotrait.field.tables.names import is_unit, matching
from aerotrait.field.tables.notation import NUMBER_LIKE, is_missing

HEADER_ROWS = 100
"""The header is looked for in this many rows from the top."""
_MOST_TIERS = 3


def find_header(
    cells: Cells, text: pd.DataFrame, ids: Sequence[str], keyed: bool
) -> tuple[list[str], list[str], list[tuple[str, ...]], pd.DataFrame]:
    """A sheet's `headings`, `subheadings`, `parts` and `rows`, from rows that are not empty."""
    at = _position(text.head(HEADER_ROWS), ids)
    main = text.iloc[at].tolist()
    key = (matching(ids[0], main) or [0])[0] if ids and keyed else 0
    first = last = at
    if _is_lower_tier(text.iloc[at + 1 :].head(HEADER_ROWS), main, key, keyed):
        last += 1
    while last - first + 1 < _MOST_TIERS and _continues(text, first, last, key):
        last += 1
    while last - first + 1 < _MOST_TIERS and _is_upper_tier(text, first, main, key):
        first -= 1
    tiers = _spread(text.iloc[first : last + 1], cells.merged, text.iloc[last + 1 :], key)
    parts = [tuple(filter(None, dict.fromkeys(column))) for column in zip(*tiers, strict=True)]
    subheadings = text.iloc[last].tolist() if last > at else [""] * len(main)
    if at and last == at and matching("observationUnitDbId", main):
        return main, text.iloc[at - 1].tolist(), [], text.iloc[at + 1 :]
    headings = _names(tiers[at - first], parts, first < at)
    return headings, subheadings, parts if last > first else [], text.iloc[last + 1 :]


def _position(top: pd.DataFrame, ids: Sequence[str]) -> int:
    """The first row with the most different words, among those that name the ID if any do."""
    scores = []
    for row in top.to_numpy().tolist():
        words = {text for text in row if text and not NUMBER_LIKE.fullmatch(text)}
        has_ids = bool(ids) and all(name in row or matching(name, list(words)) for name in ids)
        scores.append((has_ids, len(words)))
    # A table that starts again lower down, with one more column, is still headed by the first.
    has_ids, most = max(scores)
    enough = min(most, max(3, 0.6 * most)) if has_ids else most
    return next(at for at, score in enumerate(scores) if score >= (has_ids, enough))


def _is_lower_tier(rows: pd.DataFrame, main: list[str], key: int, keyed: bool) -> bool:
    """Whether the first of the rows under the headings holds units or names."""
    if len(rows) < 2:
        return False
    first = rows.iloc[0]
    if first.str.fullmatch(NUMBER_LIKE.pattern).any():
        return False
    numbers = rows.apply(lambda column: column.str.fullmatch(NUMBER_LIKE.pattern))
    words_over_numbers = ~is_missing(first) & numbers.iloc[1:].any()
    if not keyed:
        return bool(words_over_numbers.any())
    if is_missing(first)[key] or first[key] == main[key]:
        return True
    unlike_ids = rows[key].head(2).str.contains(r"\d").tolist() == [False, True]
    return bool(unlike_ids and words_over_numbers.drop(key).any())


def _continues(text: pd.DataFrame, first: int, last: int, key: int) -> bool:
    """Whether the next row has no ID, and labels the columns that a heading spans."""
    if last + 2 >= len(text) or text.iloc[last + 1, key] not in ("", text.iloc[first, key]):
        return False
    row = text.iloc[last + 1]
    numbers = row.str.fullmatch(NUMBER_LIKE.pattern)
    # Numbers under headings that span nothing are the values of a row that lacks its ID.
    top = text.iloc[last if numbers.any() else first]
    continued = ((top == "") | (top == top.shift())) & (row != "")
    spanned = continued | continued.shift(-1, fill_value=False)
    return bool(continued.any() and spanned[numbers].all())


def _is_upper_tier(text: pd.DataFrame, first: int, main: list[str], key: int) -> bool:
    """Whether the row above says what the columns hold, and is not a title or a note."""
    if first == 0 or text.index[first] - text.index[first - 1] > 1:
        return False
    above = text.iloc[first - 1].tolist()
    if not any(above[:key] + above[key + 1 :]) or not any(above[1:]):
        return False
    names = list(filter(None, main))
    if above[key] == main[key] or len(set(names)) < len(names) or any(map(_is_label, names)):
        return True
    return not above[key] and not any(split_date(name)[1] for name in above)


def _is_label(name: str) -> bool:
    """Whether a heading says only when or which reading, and not of what."""
    return bool(NUMBER_LIKE.fullmatch(name)) or is_numbered_reading(name) or not split_date(name)[0]


def _spread(
    header: pd.DataFrame, merged: frozenset[tuple[int, int]], body: pd.DataFrame, key: int
) -> list[list[str]]:
    """The rows of a header, with each cell repeated over the columns that it spans.

    A text file has no merged cells: there a heading runs on over the labels under it.
    """
    tiers: list[list[str]] = header.to_numpy().tolist()
    merging = {row for row, _ in merged}
    for level, (number, tier) in enumerate(zip(header.index, tiers, strict=True)):
        for at in range(1, len(tier)):
            if tier[at] or not tier[at - 1] or at == key:
                continue
            if number in merging:
                spans = (number, at) in merged and bool((body[at] != "").any())
            else:
                spans = all(upper[at] == upper[at - 1] for upper in tiers[:level]) and any(
                    lower[at] and lower[at - 1] not in ("", tier[at - 1])
                    for lower in tiers[level + 1 :]
                )
            tier[at] = tier[at - 1] if spans else ""
    return tiers


def _names(main: list[str], parts: list[tuple[str, ...]], under_another: bool) -> list[str]:
    """A heading for each column: one cell if that names it alone, or else all its cells."""
    counts = Counter(part for column in parts for part in column)
    in_main = Counter(main)

    def name(heading: str, column: tuple[str, ...]) -> str:
        if heading and in_main[heading] == 1 and not (under_another and _is_label(heading)):
            return heading
        own = (part for part in column if counts[part] == 1 and not _is_label(part))
        return next((part for part in own if not is_unit(part)), " ".join(column))

    return list(map(name, main, parts))
