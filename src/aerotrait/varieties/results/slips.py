"""Records that look mistyped, in words."""

from collections.abc import Iterator

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.wording import number

MISTYPED = "it looks mistyped; the trial's `trust` puts it back"
_MOST_RECORDS = 5


def record_lines(odd: pd.DataFrame) -> Iterator[str]:
    if odd.empty:
        return
    gross, doubtful = odd[odd["left_out"]], odd[~odd["left_out"]]
    for row in gross.head(_MOST_RECORDS).itertuples():
        yield (
            f"{row.source}: {row.trait} = {row.value:g} is left out as a typing error, since about "
            f"{number(row.expected)} is expected. Correct the cell, or if it is right, put "
            f'"{row.plot_id}" in the list `trust`.'
        )
    if len(gross) > _MOST_RECORDS:
        yield f"{len(gross) - _MOST_RECORDS} more records are left out in the same way."
    if len(doubtful):
        shown = (f"{r.trait} = {r.value:g} ({r.source})" for r in doubtful.itertuples())
        yield f"These records are doubtful, and are kept: {listing(shown, 3)}."
