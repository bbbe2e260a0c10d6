"""The traits that flights give by themselves: greenness, cover and height, and their seasons."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from aerotrait.features.season.columns import curve_summaries
from aerotrait.settings.feature_names import SUMMARIES

FEWEST_DATES = 3
# The share of the plots that have to have a date, or to be seen before they reach half.
_MOST_PLOTS = 0.9
# A curve that has lost less of its range than this by the last flight has not begun to senesce.
_FALL = 0.1


def season_traits(curves: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each plot's summaries, from a table of plots × days for each trait.

    With too few dates for a curve, the trait itself is its value on the last.
    """
    found = {}
    for name, curve in curves.items():
        curve = curve.loc[:, curve.count() >= _MOST_PLOTS * curve.count().max()]
        if curve.shape[1] < FEWEST_DATES:
            found[name] = curve.iloc[:, -1]
            continue
        filled = curve.interpolate("index", axis=1, limit_area="inside")
        days, values, typical = curve.columns.to_numpy(float), filled.to_numpy(), curve.median()
        own = pd.DataFrame(curve_summaries(days, values), curve.index, SUMMARIES)
        found |= {f"{name}_{summary}": own[summary] for summary in ("peak", "area")}
        if name == "cover" and (values[:, 0] < own["peak"] / 2).mean() >= _MOST_PLOTS:
            found["cover_half_day"] = _half_day(days, values, own["peak"])
        fell = typical.max() - typical.iloc[-1] > _FALL * np.ptp(typical)
        if fell and name not in ("cover", "canopy_height"):
            found[f"{name}_senescence"] = own["senescence"]
    return pd.DataFrame(found)


def _half_day(days: np.ndarray, values: np.ndarray, peak: pd.Series) -> pd.Series:
    """When each plot first reached half of its own peak, between the flights around that.

    >>> _half_day(np.array([10, 20, 30]), np.array([[0, 0.2, 1.0]]), pd.Series([1.0])).tolist()
    [23.75]
    """
    after = (values >= peak.to_numpy()[:, None] / 2).argmax(axis=1).clip(1)
    low, high = (values[np.arange(len(values)), at] for at in (after - 1, after))
    share = ((peak / 2 - low) / np.where(high > low, high - low, np.inf)).clip(0, 1)
    return (days[after - 1] + share * (days[after] - days[after - 1])).where(peak > 0)
