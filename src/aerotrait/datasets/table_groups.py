"""Columns of a user's table that divide its plots into groups, though nobody named them."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from aerotrait.core.errors import listing
from aerotrait.core.rules import is_few
from aerotrait.field.user_table import UserTable
from aerotrait.modelling.samples import COORDINATES, Samples
from aerotrait.modelling.strata import FEW_VALUES, explaining_tags

log = logging.getLogger(__name__)

_CURVE_DEGREE, _JUMPS_BY_CHANCE = 3, 0.001


def unnamed_groups(
    table: UserTable,
    target: pd.Series,
    info: pd.DataFrame,
    taken: Sequence[str],
    treatments: Sequence[str],
) -> pd.DataFrame:
    """The labels in the columns not `taken` that explain the trait, to judge skill within."""
    used = {*taken, *info, *COORDINATES}
    free = {name: table.texts(name) for name in table.sheet.distinct if name not in used}
    labels = pd.DataFrame({n: own for n, own in free.items() if _is_label(own, target)}, info.index)
    samples = Samples(labels[[]], target, info.join(labels)).take(target.notna().to_numpy())
    known, seen = ([n for n in names if n in info] for names in (("trial", "date"), treatments))
    found = [name for name in explaining_tags(samples, known, seen) if name in labels]
    if found:
        log.info("Taking %s for groups of plots, since they explain the trait.", listing(found))
    return labels[found]


def _is_label(texts: pd.Series, target: pd.Series) -> bool:
    """Words, or whole numbers that are codes and no other measurement."""
    numbers = pd.to_numeric(texts, "coerce").dropna().astype(float)
    if (count := numbers.nunique()) <= FEW_VALUES:
        return True
    if (numbers % 1).any() or count > len(numbers) / FEW_VALUES:
        return False
    in_runs = bool(is_few((numbers.diff() != 0).mean()))
    return in_runs or _follows_no_curve(numbers, target)


def _follows_no_curve(numbers: pd.Series, target: pd.Series) -> bool:
    """A trait changes smoothly with another measurement, but jumps from one code to the next."""
    y = target.cat.codes.where(target.notna()) if target.dtype == "category" else target
    x, y = numbers.rank(method="dense").align(y.dropna().astype(float), join="inner")
    added, left = x.nunique() - _CURVE_DEGREE - 1, len(x) - x.nunique()
    if min(added, left) < 1:
        return False
    curve = np.polynomial.Polynomial.fit(x, y, _CURVE_DEGREE)(x.to_numpy())
    means = y.groupby(x).transform("mean")
    limit = stats.f.isf(_JUMPS_BY_CHANCE, added, left) * added / left
    return bool(((means - curve) ** 2).sum() > limit * ((y - means) ** 2).sum())
