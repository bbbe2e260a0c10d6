"""The order in which to walk to some of a field's plots."""

import pandas as pd


def walking_order(places: pd.DataFrame) -> pd.Index:
    """Field by field and row by row, entering each row at the end that is nearer.

    With every plot of a row wanted, that is a serpentine.

    >>> places = pd.DataFrame({"field": 1, "row": [1, 1, 3, 3], "column": [1, 9, 2, 7]}, [*"abcd"])
    >>> walking_order(places).tolist()
    ['a', 'b', 'd', 'c']
    """
    order: list[str] = []
    for _, field in places.sort_values("column", kind="stable").groupby("field"):
        here = field["column"].min()
        for _, columns in field.groupby("row")["column"]:
            turned = abs(columns.iloc[-1] - here) < abs(columns.iloc[0] - here)
            walked = columns[::-1] if turned else columns
            order += list(walked.index)
            here = walked.iloc[-1]
    return pd.Index(order, name=places.index.name)
