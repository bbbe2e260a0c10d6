"""A field book as it is understood."""

import datetime as dt
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.field.records.measurements import understand_book
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.base import Date, Settings
from aerotrait.settings.schema.trials import FieldBook

log = logging.getLogger(__name__)


class _Sowing(Settings):
    sown: Date | None = None


def records(
    file: Path | str,
    id: Sequence[str] | str,
    traits: Sequence[str],
    sown: dt.date | str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """`plot_id, date, trait, value` of some columns. `settings` are a field book's other keys.

    A value is a number, or the word for a trait that is scored in words. A trait that is
    recorded as dates comes out as days after `sown`.
    """
    book = parse_settings(FieldBook, {"file": file, "id": id, **settings})
    understood = understand_book(book, traits, parse_settings(_Sowing, {"sown": sown}).sown)
    for reason, unused in understood.unused.groupby("reason", sort=False):
        log.warning(
            "%d records are not used: %s (%s).", len(unused), reason, listing(unused["source"], 3)
        )
    return understood.table[["plot_id", "date", "trait", "value"]]
