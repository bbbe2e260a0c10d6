"""A user's table of features as the samples of an experiment, for `aerotrait compare`."""

import logging
from collections.abc import Sequence
from functools import partial

import geopandas as gpd
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.datasets.slipped_records import gross_errors
from aerotrait.datasets.table_groups import unnamed_groups
from aerotrait.field.plots.layer import centres_m
from aerotrait.field.tables.headings import DATE, VISIT, variety_tag
from aerotrait.field.tables.labels import one_spelling, without_gaps
from aerotrait.field.user_table import UserTable
from aerotrait.modelling.samples import Samples
from aerotrait.settings.schema.base import as_list
from aerotrait.settings.schema.search import Search
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.screening import Trust

log = logging.getLogger(__name__)

# A perennial's plot is the same plot next year, so years and seasons count as dates.
_OCCASIONS = {
    "trial": ("trial", "trialname", "trialid", "site", "sitename", "studyname", "nursery"),
    "date": (*DATE, *VISIT, "year", "season", "flight"),
}


def table_samples(
    table: UserTable,
    target: pd.Series,
    patterns: Sequence[str],
    search: Search,
    tags: Sequence[str],
    xy: Sequence[str] | None,
    trust: Trust,
) -> Samples:
    """The `target`, under its column's name, with the features that match the `patterns`."""
    crossed = [tag for own in search.errors_by or () for tag in own]
    wanted = [search.validation.group, search.validation.leave_out, *search.repeat_over, *crossed]
    tags = [*tags, *filter(None, wanted), *search.treatments]
    taken = [table.name_of(n, "the command") for n in (target.name, *table.ids, *tags, *(xy or ()))]
    columns = table.features(patterns, taken)
    info = _info(table, tags, xy).assign(**_variety(table, tags, taken))
    if trust is not True and target.dtype != "category":
        target = _without_slips(table, target, info, [*map(str, as_list(trust or []))])
    # A pattern such as * also matches a site's number.
    named = [name for name in columns if name in patterns or columns[name].mod(1).any()]
    info = info.join(unnamed_groups(table, target, info, [*taken, *named], search.treatments))
    return Samples(*(part.reset_index(drop=True) for part in (columns, target, info)))


def _without_slips(
    table: UserTable, target: pd.Series, info: pd.DataFrame, trust: Trust
) -> pd.Series:
    """As in a project, each trial and date is screened by itself."""
    rows = pd.DataFrame({"value": target, "record": info.index})
    rows["source"] = f"{table.sheet.row_prefix} " + info.index.astype(str)
    rows["variety"] = info[tag].fillna("") if (tag := variety_tag(info.columns)) else ""
    mistyped = []
    for _, own in rows.groupby([info[role] for role in _OCCASIONS if role in info]):
        visit = own.set_index(info["plot_id"][own.index])
        mistyped += gross_errors(visit, partial(Layout, visit["variety"]), trust, target.name)
    return target.mask(target.index.isin(mistyped))


def _info(table: UserTable, tags: list[str], xy: Sequence[str] | None) -> pd.DataFrame:
    numbered = "row " + table.rows.to_series().astype("str")
    plots = table.sheet.ids(table.ids).loc[table.rows] if table.ids else numbered
    info = pd.DataFrame({"trial": "table", "plot_id": plots.mask(plots == "", numbered)})
    for role, headings in _OCCASIONS.items():
        # Without them, a model would get credit for merely knowing the site or the date.
        if names := table.varying(headings):
            log.info("Taking %s for the %s.", listing(names), role)
            info[role] = table.sheet.ids(names).loc[table.rows]
    info = info.assign(**{tag: table.texts(tag) for tag in dict.fromkeys(tags) if tag not in info})
    return info if xy is None else info.join(_centres(table, xy))


def _variety(table: UserTable, tags: list[str], taken: list[str]) -> dict[str, pd.Series]:
    """The column of varieties, if there is one: among the tags, or not `taken` for another use."""
    sheet, headings = table.sheet, table.sheet.headings
    free = [name for name in headings if headings.count(name) == 1 and name not in taken]
    if (name := variety_tag([*tags, *free])) is None:
        return {}
    if name not in tags:
        log.info("Taking %s for the variety.", name)
    texts = sheet.rows[sheet.column(name, "tags")].loc[table.rows]
    return {name: one_spelling(without_gaps(texts))}


def _centres(table: UserTable, xy: Sequence[str]) -> pd.DataFrame:
    if len(xy) != 2:
        raise AerotraitError("`xy` takes two columns: easting and northing.")
    names = [table.name_of(name, "xy") for name in xy]
    easting, northing = (table.numbers(name) for name in names)
    if easting is None or northing is None or easting.isna().any() or northing.isna().any():
        raise AerotraitError(f"{listing(names)} must hold a number in every row. Fill them in.")
    if names[0].lower().startswith("lat"):
        easting, northing = northing, easting
    degrees = any(name.lower().startswith("lat") for name in names)
    points = gpd.points_from_xy(easting, northing, crs="EPSG:4326" if degrees else None)
    return centres_m(gpd.GeoDataFrame(geometry=points, index=table.rows))
