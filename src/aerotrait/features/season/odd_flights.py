"""Flights that disagree with the rest of their season, told from the features alone.

Light, soil and senescence change a field a great deal, so each test asks for what they cannot do.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from aerotrait.core.rules import is_few, is_most
from aerotrait.settings.feature_names import FeatureName

Flown = Mapping[str, tuple[float, pd.DataFrame]]
"""Each flight's position in the season and its features by plot ID, by the flight's name."""
_Reasons = Iterator[tuple[str, str]]

_LEVELS = ("mean", "median", "", "of_means", "p95", "p90", "p75")
_GREENNESS = (
    *(("vi", "ndvi"), ("cover", ""), ("table", "cover"), ("vi", "gndvi"), ("vi", "ndre")),
    *(("rgb", "gli"), ("vi", "gli"), ("rgb", "ngrdi"), ("vi", "ngrdi")),
)
_VISIBLE = ("blue", "green", "red")
# Red over dry soil is up to twenty times that over a closed canopy. Per cent are a hundred times.
_OTHER_SCALE = 25
_CLEARLY = 1.15
_GLARE = 2.5
# A flight with less than this share of the greenness of those beside it shows a crop that was cut.
_CUT = 0.8
# As NDVI.
_SNOW, _SOIL, _CROP, _CLOSED = 0.03, 0.12, 0.25, 0.6
_FEWEST_PLOTS = 30
_AGREED = 0.6
_MOST_COLUMNS = 24


def odd_flights(flown: Flown) -> dict[str, str]:
    """Why each such flight cannot be believed. They are never most of the season.

    >>> ndvi = {"may": 0.5, "june": 1.0, "july": 0.7}
    >>> odd_flights({n: (len(n), pd.DataFrame({"vi_ndvi_mean": [v]})) for n, v in ndvi.items()})
    {'june': 'its vi_ndvi_mean is about 1, which no field gives, so check the scale of its bands'}
    """
    # What was green before the sowing is another crop.
    names = sorted((name for name in flown if flown[name][0] >= 0), key=lambda name: flown[name][0])
    levels = _level_columns(column for name in names for column in flown[name][1])
    tables = {name: _mostly_known(flown[name][1], levels.values()) for name in names}
    odd: dict[str, str] = {}
    medians = pd.DataFrame([tables[name].median() for name in names], names, [*levels.values()])
    for test in (_scales, _band_order, _snow):
        found = odd | dict(test(medians.drop(index=list(odd)).astype(float), levels))
        odd = odd if is_most(len(found) / max(len(names), 1)) else found
    others = {name: table for name, table in tables.items() if name not in odd}
    return odd | dict(_shuffled(others, greenness_column(levels.values())))


def greenness_column(columns: Iterable[str]) -> str | None:
    """The one that best shows the canopy come and go.

    >>> greenness_column(["band_red_mean", "cover", "vi_ndvi_std", "vi_ndvi_mean"])
    'vi_ndvi_mean'
    """
    levels = _level_columns(columns)
    return next((levels[key] for key in _GREENNESS if key in levels), None)


def levels_alone(table: pd.DataFrame) -> pd.DataFrame:
    """All that a flight is judged and lined up by."""
    return table[[name for name in table if FeatureName.parse(name).statistic in _LEVELS]]


def _level_columns(columns: Iterable[str]) -> dict[tuple[str, str], str]:
    """For each family and image, the column that gives a plot's level."""
    names = [(FeatureName.parse(column), column) for column in sorted(set(columns))]
    return {
        (name.family or "", name.image): column
        for statistic in reversed(_LEVELS)
        for name, column in names
        if name.statistic == statistic and name.family not in ("texture", "elevation")
    }


def _mostly_known(table: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """The few plots that have emerged, or are still green, do not speak for a flight."""
    table = table[[column for column in columns if column in table]].astype(float)
    table = table.where(np.isfinite(table)).dropna(how="all")
    return table.loc[:, ~is_few(table.notna().mean())]


def _scales(medians: pd.DataFrame, levels: dict[tuple[str, str], str]) -> _Reasons:
    for (family, image), column in levels.items():
        own = medians[column].dropna()
        if family == "vi" and image in ("ndvi", "gndvi", "ndre") and own.abs().min() < 0.99:
            for name, value in own[own.abs() >= 0.99].items():
                why = "which no field gives, so check the scale of its bands"
                yield str(name), f"its {column} is about {value:.3g}, {why}"
    for (family, image), column in levels.items():
        own = medians[column].dropna()
        if len(own) > 2 and (family == "bands" or (family == "rgb" and image in _VISIBLE)):
            usual = own.quantile(0.5, interpolation="lower")
            far = (own > usual * _OTHER_SCALE) | (own < usual / _OTHER_SCALE)
            for name, value in own[far & (usual > 0)].items():
                found = f"its {column} is about {value:.5g} where the others have {usual:.3g}"
                yield str(name), f"{found}, so check its scale"


def _band_order(medians: pd.DataFrame, levels: dict[tuple[str, str], str]) -> _Reasons:
    """Soil and plants both reflect more in the infrared than in the visible."""
    band = {image: medians[column] for (own, image), column in levels.items() if own == "bands"}
    pairs = [(high, low) for high in ("nir", "rededge") for low in _VISIBLE] + [("green", "blue")]
    always = pd.Series(True, medians.index)
    cases = [(high, low, always) for high, low in pairs]
    if {"nir", "red"} <= band.keys():
        # These two hold only for a closed canopy.
        closed = band["nir"] - band["red"] > _CLOSED * (band["nir"] + band["red"])
        leafy = band.get("rededge", band["nir"]) > 2 * band["red"]
        cases += [("green", "red", closed), ("nir", "rededge", leafy)]
    for high, low, among in cases:
        if {high, low} <= band.keys():
            ratio = (band[high] / band[low])[among].dropna()
            if is_most((ratio > _CLEARLY).mean()):
                for name in ratio.index[ratio < 1 / _CLEARLY**2]:
                    yield name, f"it alone has more {low} than {high}, so check its bands' order"
    if (column := levels.get(("vi", "ndvi"))) and (ndvi := medians[column]).median() > _CROP:
        for name, value in ndvi[ndvi < -_CROP].items():
            yield str(name), f"its {column} is about {value:.2f}, so check its bands' order"


def _snow(medians: pd.DataFrame, levels: dict[tuple[str, str], str]) -> _Reasons:
    hidden = "as under snow, water or cloud"
    if column := levels.get(("vi", "ndvi")):
        ndvi = medians[column].dropna()
        before, after = ndvi.cummax() > _CROP, ndvi[::-1].cummax()[::-1] > _CROP
        # A camera that is not calibrated may give soil no NDVI at all, but then from the start.
        lowest = (ndvi < _SNOW) & (ndvi < ndvi.head(1).sum() - _SOIL)
        for name, value in ndvi[before & (lowest | (after & (ndvi < _SOIL)))].items():
            yield str(name), f"the crop vanishes in it ({column} is about {value:.2f}), {hidden}"
    # Stubble is pale too, but darker than the crop in the infrared.
    nir = medians.get(levels.get(("bands", "nir")), pd.Series(dtype=float))
    stubble = nir.index[nir < nir.median()]
    for column in (levels[own, "blue"] for own in ("bands", "rgb") if (own, "blue") in levels):
        blue = medians[column].dropna()
        for name in blue.index[1:-1]:
            if (times := blue[name] / blue.drop(name).max()) > _GLARE and name not in stubble:
                yield name, f"it is {times:.0f} times as bright as any other, {hidden}"


def _shuffled(tables: dict[str, pd.DataFrame], green: str | None) -> _Reasons:
    """Good and poor plots show again in some other flight, even when senescence reverses them."""
    tables = {n: t for n, t in tables.items() if len(t) >= _FEWEST_PLOTS and (t.std() > 0).any()}
    if len(names := list(tables)) < 3:
        return
    best = _agreement(list(tables.values())).max(axis=1)
    for at, name in enumerate(names):
        beside = [other for other in (at - 1, at + 1) if 0 <= other < len(names)]
        usual, chance = best[beside].min(), max(4 / len(tables[name]) ** 0.5, 0.3)
        is_alone = usual >= _AGREED and best[at] < min(chance, _AGREED * usual)
        if is_alone and _shows_plots(tables, names, at, beside, green):
            found = f"its plots follow no other flight's (r {best[at]:.2f} at most"
            yield name, f"{found}, against {usual:.2f}), so check its plot IDs and position"


def _agreement(tables: list[pd.DataFrame]) -> np.ndarray:
    """For two flights, the strongest rank correlation of any of their columns."""
    plots = tables[0].index.append([table.index for table in tables[1:]]).unique()
    scores = []
    for table in tables:
        ranks = table.iloc[:, :: 1 + table.shape[1] // _MOST_COLUMNS].rank().reindex(plots)
        scores.append(((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy())
    seen = np.array([plots.isin(table.index) for table in tables], float)
    shared = seen @ seen.T
    found = np.array([[np.abs(a.T @ b).max() for b in scores] for a in scores]) / shared.clip(1)
    # Flights of different parts of a field cannot speak against each other.
    found = np.where(shared < _FEWEST_PLOTS, 0, found) * (1 - np.eye(len(tables)))
    return np.where(((shared >= _FEWEST_PLOTS).sum(axis=1) < 3)[:, None], np.nan, found)


def _shows_plots(
    tables: dict[str, pd.DataFrame], names: list[str], at: int, beside: list[int], green: str | None
) -> bool:
    """Bare soil, and a canopy that is closed, dead or cut everywhere, need agree with nothing."""
    if green is None or any(green not in tables[names[each]] for each in (at, *beside)):
        return len(beside) == 2
    own, *others = (tables[names[each]][green] for each in (at, *beside))
    if own.median() < _CUT * min(other.median() for other in others):
        return False
    peak = max(table[green].median() for table in tables.values() if green in table)
    level, spread = own.median() / peak, own.std() / (min(o.std() for o in others) or np.inf)
    if not at:
        return bool(level > 0.8 and spread > 1 / 3)
    return bool(level > 1 / 4 and spread > (1 / 3 if level > _AGREED else 1 / 2))
