"""A plot's one value: what it is ranked by, and what every picture and table for people shows.

The model's own prediction flatters a plot that it learned from, so there the value comes from the
model that never saw the plot. plots.csv has both: the model's as `<name>`, and this `<name>_value`.
"""

from collections.abc import Iterable

import pandas as pd

LEARNED_FROM = "among those that the model learned from, and `holdout` keeps no model without them"
_PREDICTED = "^(value|lower|upper|set|probability_.*)$"


def value_columns(values: pd.DataFrame) -> pd.DataFrame:
    """The `values`, with their intervals or chances, under their endings in plots.csv."""
    own = values.filter(regex=_PREDICTED)
    return own.rename(columns=lambda end: end if end == "value" else f"value_{end}")


def one_value(table: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """plots.csv for people: each model's `<name>` is the value, with `<name>_measured` beside it.

    The other predictions of the same plot are gone.

    >>> table = pd.DataFrame({"a": [9.0], "a_measured": [9.5], "a_value": [7.0]})
    >>> one_value(table, ["a"]).to_dict("records")
    [{'a': 7.0, 'a_measured': 9.5}]
    """
    table = table.copy()
    for name in (name for name in columns if f"{name}_value" in table):
        if (seen := table[name].notna() & table[f"{name}_value"].isna()).any():
            why = table[f"{name}_left_out"].astype("str")
            table[f"{name}_left_out"] = why.mask(seen, LEARNED_FROM)
        for own in [own for own in table if f"{own}_".startswith(f"{name}_value_")]:
            if (plain := name + own.removeprefix(f"{name}_value")) in table:
                table[plain] = table.pop(own)
        table = table.drop(columns=f"{name}_out_of_fold", errors="ignore")
        measured = table.pop(f"{name}_measured")
        table.insert(list(table).index(name) + 1, f"{name}_measured", measured)
    return table
