"""Where a flight falls in the season: days after sowing, or degree-days from a weather table."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import ValidationError

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.tables.cells import read_cells
from aerotrait.field.tables.dates import parse_dates
from aerotrait.field.tables.numbers import parse_numbers
from aerotrait.field.tables.sheets import Sheet, as_sheet
from aerotrait.settings.schema.season import Season, Weather
from aerotrait.settings.schema.trials import Spelling

_AIR_C, _ONE_DAY = (-60, 60), (0, 100)


def season_positions(
    dates: Sequence[dt.date], sown: dt.date | None, season: Season, weather: Weather | None = None
) -> list[float]:
    """The position of each of a trial's flights on the season's axis.

    Degree-days are summed from the day after sowing to the day of the flight, and rounded.

    >>> season_positions([dt.date(2021, 7, 26)], dt.date(2021, 5, 7), Season())
    [80.0]
    """
    if sown is None:
        raise AerotraitError("Season features need the sowing date. Set the trial's `sown`.")
    days = [(date - sown).days for date in dates]
    if season.unit == "days":
        return [float(day) for day in days]
    if weather is None:
        raise AerotraitError(
            "The season is in degree-days, but the trial has no `weather`. Give it a table of "
            "daily temperatures, as weather: {file: data/records/weather.csv}."
        )
    last = max([0, *days])
    totals = _totals(weather, season, pd.date_range(sown, periods=last + 1))
    at = np.maximum(days, 0).astype(int)
    found, at_least = totals.to_numpy()[at].round(), totals.ffill().to_numpy()[at].round()
    # A flight after the cut-off is not used, so the table need not reach it.
    unused = at_least > (np.inf if season.cutoff is None else season.cutoff)
    if (np.isnan(found) & ~unused).any():
        raise AerotraitError(
            f"{weather.file} has no value for {listing(totals.attrs['missing'], 5)}. Degree-days "
            f"need every day from sowing ({sown}) to the last flight: fill in those days."
        )
    return [float(total) for total in at_least]


def _totals(weather: Weather, season: Season, days: pd.DatetimeIndex) -> pd.Series:
    """The degree-days since the first of `days`, which are NaN from the first gap on."""
    if weather.degree_days:
        limits = (0, np.inf) if weather.cumulative else _ONE_DAY
        daily = _read(weather, [weather.degree_days], limits, days).iloc[:, 0]
    else:
        air = _read(weather, [weather.tmin, weather.tmax], _AIR_C, days).clip(upper=season.cap_c)
        daily = (air.mean(axis=1, skipna=False) - season.base_c).clip(lower=0)
    if weather.degree_days and weather.cumulative:
        totals = daily - daily.iloc[0]
        if not totals.dropna().is_monotonic_increasing:
            raise AerotraitError(
                f'"{weather.degree_days}" in {weather.file} falls at times, so it is not a running '
                "total. Remove weather.cumulative, or correct the column."
            )
    else:
        daily.iloc[0] = 0
        totals = daily.cumsum(skipna=False)
    totals.attrs["missing"] = list(days[daily.isna()].date)
    return totals


def _read(
    weather: Weather, columns: list[str], limits: tuple[float, float], days: pd.DatetimeIndex
) -> pd.DataFrame:
    sheet = _sheet(weather)
    dated = sheet.column(weather.date, "weather.date")
    dates = parse_dates(sheet.rows[dated], weather.date_order, sheet.row_prefix, sheet.typed(dated))
    numbers = {
        name: parse_numbers(sheet, sheet.column(name, "weather"), sheet.rows.index, ["°C"])
        for name in columns
    }
    table = pd.DataFrame(numbers).set_axis(pd.DatetimeIndex(dates))
    table = table[table.index.isin(days)]
    if len(twice := table.index[table.index.duplicated()].unique()):
        raise AerotraitError(
            f"{weather.file} has several rows for {listing(twice.date, 3)}. Give each trial a "
            "table with one row a day."
        )
    if len(wrong := table[((table < limits[0]) | (table > limits[1])).any(axis=1)]):
        raise AerotraitError(
            f"{weather.file}, {wrong.index[0].date()}: {wrong.iloc[0].to_dict()} is outside "
            f"{limits[0]:g} to {limits[1]:g}. Give temperatures in °C, leave missing values empty, "
            "and set weather.cumulative for running totals."
        )
    return table.reindex(days)


def _sheet(weather: Weather) -> Sheet:
    try:
        spelling = Spelling(**{key: getattr(weather, key) for key in Spelling.model_fields})
    except ValidationError as error:
        raise AerotraitError(f"{weather.file}: {error.errors()[0]['msg']}") from None
    found = read_cells(weather.file, spelling, [weather.sheet] if weather.sheet else [])
    sheets = [as_sheet(cells, [weather.date], weather.decimal) for cells in found]
    dated = [sheet for sheet in sheets if sheet.candidates(weather.date)]
    if len(dated) > 1 or not sheets:
        raise AerotraitError(
            f'{weather.file} has {len(dated)} sheets with a column "{weather.date}". Name the '
            "trial's own in weather.sheet."
        )
    return (dated or sheets)[0]
