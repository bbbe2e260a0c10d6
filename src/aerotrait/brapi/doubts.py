"""The values of a study that are stored, and not used unless the user enters them."""

import pandas as pd
from scipy import special

from aerotrait.brapi.observations import PLANT, SENT, STAMP, out_of_range
from aerotrait.brapi.stored import Tables
from aerotrait.brapi.units import UNIT
from aerotrait.brapi.variables import HEADING, scales
from aerotrait.field.tables.notation import rough_numbers

BEYOND = "their scale rules them out"
VISITS = "they seem to be of several visits, and need dates on the server"
_STRAYS, _STRAY_SHARE = 2, 0.05
_CHANCE = 0.001


def doubts(tables: Tables) -> pd.Series:
    """Why each observation is not used, or ""."""
    seen = tables.observations
    found = pd.Series("", seen.index, "str").mask(_strays(tables), BEYOND)
    undated = seen[(seen[STAMP] == "") & (seen[PLANT] == "") & (found == "")]
    repeats = undated[undated.duplicated([UNIT, HEADING], keep=False)]
    mixed = [name for name, own in repeats.groupby(HEADING) if _are_visits(own)]
    return found.mask(seen.index.isin(undated.index[undated[HEADING].isin(mixed)]), VISITS)


def usable_values(tables: Tables) -> pd.Series:
    return tables.observations[SENT].mask(doubts(tables) != "", "")


def _strays(tables: Tables) -> pd.Series:
    """A trait's `range` needs both limits, so the few values beyond a single one are found here.

    Where many are, the limit is the likelier to be wrong, as is a 0 that stands for none.
    """
    single = {name: own for name, own in scales(tables.variables).items() if not own.range}
    beyond = out_of_range(tables.observations, single, SENT)
    by_variable = beyond.groupby(tables.observations[HEADING])
    allowed = (_STRAY_SHARE * by_variable.transform("size")).clip(lower=_STRAYS)
    return beyond & (by_variable.transform("sum") <= allowed)


def _are_visits(repeats: pd.DataFrame) -> bool:
    """Readings of one day are at least as alike within a plot as between plots (an F test).

    Those of a growing crop are not, whatever order the server has them in.
    """
    numbers = rough_numbers(repeats[SENT]).dropna()
    means = numbers.groupby(repeats[UNIT]).transform("mean")
    plots = repeats.loc[numbers.index, UNIT].nunique()
    within, between = ((numbers - means) ** 2).sum(), ((means - numbers.mean()) ** 2).sum()
    if plots < 2 or not within > 0:
        return False
    free = plots - 1, len(numbers) - plots
    return bool(special.fdtr(*free, between / free[0] / (within / free[1])) < _CHANCE)
