"""Opening a user's table, and reading a trait's column in it as numbers or as classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.field.user_table import UserTable
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.base import as_list
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook

MAX_CLASSES = 30


def open_table(
    table: pd.DataFrame | Path | str, trait: Any, ids: Any, reading: Mapping[str, Any]
) -> UserTable:
    """Read as a field book is, from the sheet that has the trait."""
    file = Path("the table") if isinstance(table, pd.DataFrame) else Path(table)
    book = parse_settings(FieldBook, {"file": file, "id": trait, **reading})
    return UserTable(table if isinstance(table, pd.DataFrame) else file, book, as_list(ids or ()))


def as_numbers(table: UserTable, trait: str, classes: Sequence[str] | None) -> pd.Series:
    """Words count as their positions among the `classes`."""
    name = table.name_of(trait, "trait")
    words = table.scores(name)
    if classes is None or not words.dropna().str.contains(r"[^\d\s.,+-]").any():
        if (numbers := table.numbers(name)) is None:
            raise AerotraitError(
                f"{name} holds words ({listing(words.dropna().unique(), 5)}). If they are ordered "
                "scores, list them from the lowest under `classes`."
            )
        return numbers
    order = {key: at for at, key in enumerate(spelling_keys(pd.Series(classes)))}
    positions = spelling_keys(words).map(order).astype(float)
    for row, word in words[words.notna() & positions.isna()].items():
        raise AerotraitError(
            f"{table.sheet.row_prefix} {row}: {name} = {word} is not among `classes`. Correct the "
            "cell, or add it."
        )
    return positions


def as_target(
    table: UserTable, name: str, classify: bool, classes: Mapping[str, Sequence[Any]] | None
) -> pd.Series:
    """What a model is to learn: numbers, or ordered classes."""
    if not (classify or classes):
        if (numbers := table.numbers(name)) is None:
            raise AerotraitError(f"{name} holds words, not numbers. To learn them, set `classify`.")
        return numbers
    texts = table.scores(name)
    numbers = table.numbers(name) if texts.dropna().str.fullmatch(r"[\d.,+-]+").all() else None
    values = texts if numbers is None else numbers
    if classes is None:
        found = sorted(values.dropna().unique())
        if len(found) > MAX_CLASSES:
            raise AerotraitError(
                f"{name} has {len(found)} different values, too many for classes. Bin them with "
                "`classes`, or leave `classify` out."
            )
        classes = {value if numbers is None else f"{value:g}": [value] for value in found}
    binned = parse_settings(Trait, {"classes": classes}).classes or {}
    labels = values.map({score: label for label, scores in binned.items() for score in scores})
    if len(stray := texts[values.notna() & labels.isna()]):
        raise AerotraitError(
            f"{table.sheet.row_prefix} {stray.index[0]}: {name} = {stray.iloc[0]} is in no class. "
            "Correct the cell, or add it to `classes`."
        )
    return labels.astype(pd.CategoricalDtype(list(binned), ordered=True))
