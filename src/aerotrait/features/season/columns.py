"""Season features: each plot's values on a fixed time axis, and summaries of its curves."""

import logging
from collections.abc import Iterable, Sequence
from fnmatch import filter as matching
from functools import partial

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, raise_all
from aerotrait.features.coverage import layer_of
from aerotrait.features.season.axis import (
    can_stand_in,
    fit_axis,
    reachable,
    span_problems,
    usable_days,
)
from aerotrait.settings.feature_names import SUMMARIES, FeatureName, day_position, split_positions
from aerotrait.settings.groups import RELATIVE_THERMAL, STRUCTURE, USUAL_FAMILIES
from aerotrait.settings.schema.season import SeasonAxis

__all__ = ["base_columns", "enough_season", "fit_axis", "season_features", "season_groups"]

log = logging.getLogger(__name__)

# Rates are taken over this share of the axis. Between two flights a day apart they would measure
# the change of light, which another year's interpolated values do not have.
RATE_SHARE = 0.2
LATE_SHARE = 1 / 3
# A plot's level, top and spread. Over many days the other statistics mostly repeat these, and the
# extremes add the noise of single pixels.
MAIN_STATISTICS = ("mean", "p90", "std")
_USUAL = {own: FeatureName(own, "", "*") for own in USUAL_FAMILIES} | {"thermal": RELATIVE_THERMAL}
_ANY_DAY = "d*[0-9]"
_ANY_SPLIT = ["typ*[0-9]", "rel*[0-9]"]
_COLUMNS_AT_ONCE = 16
_ANY_DISTANCE = 1e9
# A value is wild if it is so many times further out than the plots between these tails span.
_WILD, _TAIL = 10, 0.05

FlightTables = Sequence[tuple[float, pd.DataFrame]]


def season_features(
    tables: FlightTables,
    axis: SeasonAxis,
    columns: Sequence[str] | None = None,
    typical: Sequence[pd.Series] | None = None,
) -> pd.DataFrame:
    """One row for each plot of a trial, from each flight's position and features by plot ID.

    For training, leave `columns` out: the result has every column that these flights can give.
    For scoring, pass the model's: only their days need be spanned, and a lacking one is an error.
    `typical` is each flight's `typical_plot`, for rows that are not the trial's plots.

    >>> flights = [(d, pd.DataFrame({"cover": [c]})) for d, c in [(10, 0.25), (20, 0.75)]]
    >>> season_features(flights, SeasonAxis(axis=[15]))
       cover_d15
    0        0.5
    """
    flown = usable_days((day for day, _ in tables), axis)
    raise_all(span_problems(flown, needed := _needed_days(axis, columns), axis))
    usual: FlightTables = []
    if axis.line_up:
        pairs = zip(tables, typical or [typical_plot(table) for _, table in tables], strict=True)
        usual = [(day, own.to_frame(0).T) for (day, _), own in pairs if day in flown]
    tables = [(day, table) for day, table in tables if day in flown]
    plots = tables[0][1].index.append([table.index for _, table in tables[1:]]).unique()
    names = list(dict.fromkeys(name for _, table in tables for name in table))
    names = names if columns is None else base_columns(columns)
    if usual and axis.relative:
        both = zip(tables, usual, strict=True)
        tables = [(day, _whole_spectra(table, own, names)) for (day, table), (_, own) in both]
    blocks = [
        _block(tables, usual, plots, names[first : first + _COLUMNS_AT_ONCE], axis, needed)
        for first in range(0, len(names), _COLUMNS_AT_ONCE)
    ]
    features = pd.concat([pd.DataFrame(index=plots), *(table for table, _ in blocks)], axis=1)
    features = features if columns is None else _required(features, columns)
    _note_held([cell for _, held in blocks for cell in held], features, axis)
    return features


def typical_plot(table: pd.DataFrame) -> pd.Series:
    """The mean of a flight's plots, without the wild values of a ratio over nearly zero.

    A median or trimmed mean would not keep sums, as of `nir - green`. What is left over would tell
    the trial, and a linear model would give that an enormous weight.
    """
    values = table.astype(float).where(np.isfinite)
    low, high = values.quantile(_TAIL), values.quantile(1 - _TAIL)
    reach = _WILD * (high - low)
    values = values.where((values >= low - reach) & (values <= high + reach))
    # Where all plots are alike, a sum's rounding would pass for a feature once it is scaled.
    return values.mean().clip(values.min(), values.max())


def _whole_spectra(table: pd.DataFrame, typical: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A plot that lacks one of a flight's bands takes all its bands and indices from other flights.

    A spectrum that is pieced together from several days is one that no model has seen.
    """
    family = {name: FeatureName.parse(name).family for name in names if name in table}
    bands = [name for name in typical.dropna(axis=1) if family.get(name) == "bands"]
    spectral = table.columns.isin([name for name in family if family[name] in ("bands", "vi")])
    return table.mask(table[bands].isna().any(axis=1).to_numpy()[:, None] & spectral)


def as_flown(tables: FlightTables, axis: SeasonAxis) -> pd.DataFrame:
    """Each flight's features side by side, named by its own position.

    >>> as_flown([(10, pd.DataFrame({"cover": [0.25]}))], SeasonAxis(axis=[15]))
       cover_d10
    0       0.25
    """
    parts = []
    for day in usable_days((day for day, _ in tables), axis):
        mean = pd.concat(table for at, table in tables if at == day).groupby(level=0, sort=False)
        position = day_position(day, axis.unit)
        parts.append(mean.mean().rename(columns=partial(_in_season, position=position)))
    return pd.concat(parts, axis=1).dropna(axis=1, how="all")


def base_columns(season_columns: Iterable[str]) -> list[str]:
    """The per-flight columns that these season columns are made from.

    >>> base_columns(["vi_ndvi_mean_d55", "vi_ndvi_mean_peak_day", "cover_area"])
    ['vi_ndvi_mean', 'cover']
    """
    return list(dict.fromkeys(str(FeatureName.parse(column).at("")) for column in season_columns))


def enough_season(features: pd.DataFrame, axis: SeasonAxis) -> pd.Series:
    """Which plots were seen often enough to be trained on or scored.

    In every layer, they have values on `min_share` of its days, and on the last, which models lean
    on most. When scoring, pass the model's columns only.
    """
    layers = np.array([str(layer_of(column)) for column in features])
    enough = pd.Series(len(layers) > 0, features.index)
    for layer in set(layers):
        enough &= _enough_of_layer(features.loc[:, layers == layer], axis)
    return enough


def _enough_of_layer(features: pd.DataFrame, axis: SeasonAxis) -> pd.Series:
    same = {own: day_position(d, axis.unit) for d in axis.axis for own in split_positions(d)}
    positions = (FeatureName.parse(column).position for column in features)
    suffixes = np.array([same.get(position, position) for position in positions])
    known = features.notna().to_numpy()
    days = [suffix for suffix in _day_suffixes(axis) if suffix in suffixes]
    if not days:
        return pd.Series(known.any(axis=1), features.index)
    seen = np.array([known[:, suffixes == day].any(axis=1) for day in days])
    return pd.Series(seen[-1] & (seen.mean(axis=0) >= axis.min_share), features.index)


def season_groups(columns: Iterable[str], axis: SeasonAxis) -> dict[str, list[str]]:
    """The default groups of a season experiment, as patterns for `resolve_groups`.

    Groups that these columns leave empty or alike are dropped.
    """
    columns = list(columns)
    days = _day_suffixes(axis)
    late_from = axis.axis[-1] - LATE_SHARE * (axis.axis[-1] - axis.axis[0])
    late = [suffix for suffix, day in zip(days, axis.axis, strict=True) if day >= late_from]
    main = [pattern for every in _USUAL.values() for pattern in _main_patterns(every, columns)]
    wanted = {
        "season": (main, [_ANY_DAY]),
        "late": (main, late),
        "last": (list(_USUAL.values()), days[-1:]),
        "structure": ([_USUAL[family] for family in STRUCTURE], [_ANY_DAY]),
        "curves": (main, SUMMARIES),
    }
    if axis.relative:
        # Trials differ for reasons that no flight shows. From plain values, a model would put that
        # down to the features, and rank a trial's plots by it, even backwards.
        wanted = {"season": (main, _ANY_SPLIT)}
    groups: dict[str, list[str]] = {}
    held: list[set[str]] = [set()]
    for name, (starts, ends) in wanted.items():
        patterns = (str(start.at(end)) for start in starts for end in ends)
        matches = {pattern: found for pattern in patterns if (found := matching(columns, pattern))}
        if (chosen := set().union(*matches.values())) not in held:
            groups[name] = list(matches)
            held.append(chosen)
    return groups


def _main_patterns(every: FeatureName, columns: list[str]) -> list[FeatureName]:
    patterns = [every._replace(statistic=f"*{statistic}") for statistic in MAIN_STATISTICS]
    found = [pattern for pattern in patterns if matching(columns, str(pattern.at("*")))]
    # The features of `dsm` are each a spread of their own, not statistics of one layer.
    return found if found and every.family != "dsm" else [every]


def _day_suffixes(axis: SeasonAxis) -> list[str]:
    return [day_position(day, axis.unit) for day in axis.axis]


def _in_season(column: str, position: str) -> str:
    # Taken whole, as a flight's own column may end like a season's: a user's `leaf_area` does.
    return str(FeatureName(None, column, position=position))


def _needed_days(axis: SeasonAxis, columns: Sequence[str] | None) -> list[float]:
    used = {FeatureName.parse(column).position for column in columns or ()}
    if columns is None or used & set(SUMMARIES):
        return axis.axis
    return [
        day for day in axis.axis if used & {day_position(day, axis.unit), *split_positions(day)}
    ]


def _note_held(held: list[tuple[str, float]], columns: Iterable[str], axis: SeasonAxis) -> None:
    """`held` has each per-flight column and day on which some plot's value is another day's."""
    wanted, suffix = set(columns), dict(zip(axis.axis, _day_suffixes(axis), strict=True))
    used = [
        (name, day)
        for name, day in held
        if any(_in_season(name, end) in wanted for end in (suffix[day], *SUMMARIES))
    ]
    if used:
        log.warning(
            "As season.hold allows, the nearest flight stands in for %s where a plot's values of "
            "%s begin later or end earlier.",
            listing(f"{day:g}" for day in sorted({day for _, day in used})),
            listing(dict.fromkeys(name for name, _ in used), 3),
        )


def _required(features: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    if lacking := [column for column in columns if column not in features]:
        raise AerotraitError(
            f"The model needs {listing(lacking, 4)}, but the flights that give "
            f"{listing(base_columns(lacking), 3)} do not span that part of the season. Add "
            "flights that do, or train with a season.start, season.cutoff or groups that do "
            "without it."
        )
    return features[list(columns)]


def _block(
    tables: FlightTables,
    usual: FlightTables,
    plots: pd.Index,
    names: list[str],
    axis: SeasonAxis,
    needed: list[float],
) -> tuple[pd.DataFrame, list[tuple[str, float]]]:
    """The season columns of some per-flight ones, and which of those are held on which day."""
    flown = np.unique([day for day, _ in tables])
    daily = _daily(tables, plots, names)
    values, is_held = _interpolated(flown, daily, axis)
    if usual:
        level, own = _stood_in(flown, daily, _daily(usual, pd.Index([0]), names), axis, needed)
        # It is the tallest plots that lose sight of the ground, and no earlier flight shows that.
        is_height = np.array([FeatureName.parse(name).family == "height" for name in names])
        is_lost = np.isnan(daily[..., -1]) & ~np.isnan(daily[..., -1]).all(axis=0) & is_height
        own[is_lost] = np.nan
        # The model of one trial was trained on the plain lines between each plot's flights.
        plain = np.isnan(own) if axis.relative else ~np.isnan(values)
        values = np.where(plain, values, level + own)
    suffixes = _day_suffixes(axis)
    if len(suffixes) > 1:
        values = np.concatenate([values, curve_summaries(np.array(axis.axis), values)], axis=-1)
        suffixes += SUMMARIES
    if usual and axis.relative:
        own = np.where(np.isnan(own), values[..., : len(axis.axis)] - level, own)
        split = np.stack([np.where(np.isnan(own), np.nan, level), own], axis=-1)
        values = np.concatenate([values, split.reshape(*own.shape[:-1], -1)], axis=-1)
        suffixes += [each for day in axis.axis for each in split_positions(day)]
    labels = [_in_season(name, suffix) for name in names for suffix in suffixes]
    table = pd.DataFrame(values.reshape(len(plots), len(labels)), plots, labels)
    held = [(names[name], axis.axis[day]) for name, day in np.argwhere(is_held.any(axis=0))]
    return table.dropna(axis=1, how="all"), held


def _stood_in(
    flown: np.ndarray, daily: np.ndarray, usual: np.ndarray, axis: SeasonAxis, needed: list[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The typical plot on the axis, and each plot's difference from it.

    That difference lasts far longer than a value does, so it is carried across any gap. It is
    missing for a sensor that saw too little of the season, and a plot unseen in its later half.
    """
    anywhere = axis.model_copy(update={"reach": _ANY_DISTANCE, "hold": _ANY_DISTANCE})
    level, own = (_interpolated(flown, each, anywhere)[0] for each in (usual, daily - usual))
    spans = [can_stand_in(list(flown[known]), needed, axis) for known in ~np.isnan(usual[0])]
    is_late = flown >= np.median(axis.axis) - axis.max_distance()
    is_seen = ~np.isnan(daily[..., is_late]).all(axis=-1) & np.array(spans)
    return level, np.where(is_seen[..., None], own, np.nan)


def _daily(tables: FlightTables, plots: pd.Index, names: list[str]) -> np.ndarray:
    """Plots × columns × days flown."""
    days = np.unique([day for day, _ in tables])
    return np.stack([_mean([t for d, t in tables if d == day], plots, names) for day in days], -1)


def _mean(tables: list[pd.DataFrame], plots: pd.Index, names: list[str]) -> np.ndarray:
    """Flights of one day, averaged where more than one has a value."""
    stack = [table.reindex(index=plots, columns=names).to_numpy(float) for table in tables]
    return np.asarray(np.ma.masked_invalid(stack).mean(axis=0).filled(np.nan))


def _interpolated(
    flown: np.ndarray, values: np.ndarray, axis: SeasonAxis
) -> tuple[np.ndarray, np.ndarray]:
    """Along the last dimension, between the flights that have a value for that plot and column.

    Also gives which values are held from a flight on one side only.
    """
    count, days = len(flown), np.array(axis.axis)
    # Position 0 and count + 1 stand for "no such flight".
    times = np.array([-np.inf, *flown, np.inf])
    padded = np.pad(values, [(0, 0), (0, 0), (1, 1)], constant_values=np.nan)
    known, order = ~np.isnan(padded), np.arange(count + 2)
    previous = np.maximum.accumulate(np.where(known, order, 0), axis=-1)
    following = np.minimum.accumulate(np.where(known, order, count + 1)[..., ::-1], axis=-1)
    before = previous[..., np.searchsorted(times, days, side="right") - 1]
    after = following[..., ::-1][..., np.searchsorted(times, days)]
    since, until = days - times[before], times[after] - days
    left, right = (np.take_along_axis(padded, side, axis=-1) for side in (before, after))
    with np.errstate(invalid="ignore"):
        line = left + (right - left) * (since / (since + until))
    line = np.where(np.isnan(line), np.where(since <= until, left, right), line)
    reached = reachable(since, until, axis)
    return np.where(reached, line, np.nan), reached & np.isinf(since + until)


def curve_summaries(days: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From the values on the axis alone, so that they mean the same whenever a trial was flown."""
    stretch = RATE_SHARE * (days[-1] - days[0])
    # A broken line is steepest over a stretch that begins or ends at one of its corners.
    starts = np.unique(np.clip([days, days - stretch], days[0], days[-1] - stretch))
    weights = [
        np.interp(starts + stretch, days, unit) - np.interp(starts, days, unit)
        for unit in np.eye(len(days))
    ]
    rates = values @ np.array(weights) / stretch
    summaries = [
        np.trapezoid(values, days),
        values.max(axis=-1),
        days[values.argmax(axis=-1)],
        rates.max(axis=-1).clip(min=0),
        (-rates).max(axis=-1).clip(min=0),
    ]
    whole = ~np.isnan(values).any(axis=-1, keepdims=True)
    return np.where(whole, np.stack(summaries, axis=-1), np.nan)
