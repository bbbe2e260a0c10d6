"""Where each plot stands within its field: z-scores, and joint classes of two traits."""

import numpy as np
import pandas as pd


def in_range(values: pd.Series, limits: tuple[float, float] | None) -> pd.Series:
    """Whether each prediction is a possible value; missing where there is no prediction."""
    inside = values.between(*(limits or (-np.inf, np.inf)))
    return inside.astype("boolean").mask(values.isna())


def z_scores(values: pd.Series, valid: pd.Series) -> pd.Series:
    """Standard scores over one field. Invalid values get none, and do not shift the others.

    >>> z_scores(pd.Series([1.0, 3.0, -50.0]), pd.Series([True, True, False])).tolist()
    [-1.0, 1.0, nan]
    """
    kept = values.where(valid.fillna(False).astype(bool))
    return (kept - kept.mean()) / (kept.std(ddof=0) if kept.nunique() > 1 else np.nan)


def joint_column(pair: tuple[str, str]) -> str:
    return f"{pair[0]}_{pair[1]}_class"


def joint_labels(pair: tuple[str, str]) -> list[str]:
    return [f"{a} {pair[0]}, {b} {pair[1]}" for a in ("High", "Low") for b in ("High", "Low")]


def joint_classes(first: pd.Series, second: pd.Series, names: tuple[str, str]) -> pd.Series:
    """The four High/Low classes of two z-scores. High is above the field's mean."""
    codes = (2 * (first <= 0) + (second <= 0)).where(first.notna() & second.notna(), -1)
    return pd.Series(pd.Categorical.from_codes(codes, joint_labels(names)), first.index)
