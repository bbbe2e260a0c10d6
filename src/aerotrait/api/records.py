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
    """Read a field book as a project would.

    Use it to see how its dates, numbers and gaps are understood, or to get it as a tidy table.

    Parameters
    ----------
    file : path
        A CSV file or workbook, wide or long.
    id : str or list of str
        The column of plot IDs.
    traits : list of str
        The traits, as the file names them.
    sown : date or str, optional
        A trait that is recorded as dates comes out as days after this.
    **settings
        A field book's other keys in params.yaml, such as `sheet`, `date` and `missing`.

    Returns
    -------
    DataFrame
        `plot_id`, `date`, `trait` and `value`: a number, or the word of a score.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("book.csv").write_text("Plot;HT (cm)\\n101;81,5\\n102;n/a\\n103;77\\n")
    >>> aerotrait.records("book.csv", id="Plot", traits=["HT"])[["plot_id", "value"]]
      plot_id  value
    0     101   81.5
    1     103   77.0
    """
    book = parse_settings(FieldBook, {"file": file, "id": id, **settings})
    understood = understand_book(book, traits, parse_settings(_Sowing, {"sown": sown}).sown)
    for reason, unused in understood.unused.groupby("reason", sort=False):
        log.warning(
            "%d records are not used: %s (%s).", len(unused), reason, listing(unused["source"], 3)
        )
    return understood.table[["plot_id", "date", "trait", "value"]]
