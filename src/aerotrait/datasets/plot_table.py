"""A user's table as one row for each plot, for `aerotrait analyse`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_most
from aerotrait.field.tables import headings
from aerotrait.field.tables.columns import (
    dates_of_measuring,
    trial_columns,
)
from aerotrait.field.tables.ids import at_foot, id_keys, is_summary
from aerotrait.field.tables.labels import one_spelling, spelling_keys, without_gaps
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.notation import line_numbers
from aerotrait.field.user_table import UserTable
from aerotrait.varieties.layout import Layout, field_map, with_blank_levels

log = logging.getLogger(__name__)

ONE_TRIAL = "trial"
# With more levels, "nitrogen" is a measurement, and "treatment" the variety's own number.
_MOST_TREATMENTS = 8


@dataclass(frozen=True)
class Roles:
    """The columns that say what each row is."""

    variety: str
    id: Sequence[str]
    place: Sequence[str]
    """The row and the column, or neither."""
    blocks: Sequence[str]
    tags: Sequence[str]
    trial: Sequence[str]

    @property
    def labels(self) -> list[str]:
        return [*self.blocks, *self.tags]

    @property
    def names(self) -> list[str]:
        return [self.variety, *self.id, *self.place, *self.labels, *self.trial]


@dataclass(frozen=True, eq=False)
class TrialPlots:
    """Everything is by plot ID, in the order of the table."""

    layout: Layout
    values: pd.DataFrame
    sources: pd.Series
    features: pd.DataFrame | None


def trial_plots(
    table: UserTable, roles: Roles, values: pd.DataFrame, features: pd.DataFrame | None
) -> dict[str, TrialPlots]:
    """Each trial's plots. `values` and `features` are by row of the table."""
    variety = one_spelling(_texts(table, roles.variety))
    summaries = at_foot(is_summary(variety.fillna("")) & ~variety.duplicated(keep=False))
    variety, roles = variety.mask(summaries), _with_treatments(table, roles)
    if len(nameless := variety.index[variety.isna() & values.notna().any(axis=1)]):
        log.warning(
            "%s %s: not used, for having no variety.", table.sheet.row_prefix, listing(nameless)
        )
    if variety.nunique() < 2:
        raise AerotraitError(f"{roles.variety} has fewer than two varieties to compare.")
    rows = pd.DataFrame({"variety": variety, "trial": _trials(table, roles, list(values))})
    rows = rows.join(_places(table, roles.place)).dropna(subset="variety")
    keys = {name: spelling_keys(_texts(table, name)) for name in roles.labels}
    labels, found = pd.DataFrame(keys, table.rows), {}
    for name, own in rows.groupby("trial", sort=False):
        own = _placed(table, own, values, features is not None)
        ids, visit = _plot_ids(table, roles, own, labels), _visits(table, own.index)
        first = ids[~ids.duplicated()]
        recorded = values.loc[first.index].notna().any(axis=1)
        tags = _filled(table, roles, labels, recorded)
        layout = _layout(table, own.loc[first.index], tags, first)
        numbers = ids.index.to_series().astype("str").groupby(ids, sort=False).first()
        found[str(name)] = TrialPlots(
            layout,
            _per_plot(table, values.loc[own.index], ids, visit),
            f"{table.sheet.row_prefix} " + numbers,
            None if features is None else _side_by_side(features.loc[own.index], ids, visit),
        )
    return found


def _texts(table: UserTable, name: str) -> pd.Series:
    return without_gaps(table.sheet.labels(table.sheet.column(name, "analyse")).loc[table.rows])


def _with_treatments(table: UserTable, roles: Roles) -> Roles:
    """Left out of the model, a treatment would pass for error."""
    taken = {table.name_of(name, "analyse") for name in roles.names}
    named = set(table.sheet.headed(headings.TREATMENT)) - taken
    levels = {name: _texts(table, name).nunique(dropna=False) for name in sorted(named)}
    if found := [name for name, count in levels.items() if 1 < count <= _MOST_TREATMENTS]:
        log.info("Taking %s for a treatment.", listing(found))
    return replace(roles, tags=[*roles.tags, *found])


def _filled(
    table: UserTable, roles: Roles, labels: pd.DataFrame, recorded: pd.Series
) -> pd.DataFrame:
    labels = labels.loc[recorded.index]
    for name in roles.blocks:
        if is_most((blank := labels[name][recorded].isna()).mean()) and not blank.all():
            raise AerotraitError(
                f"{table.sheet.row_prefix} {blank.idxmax()} has no {name}, like most of the rows. "
                "Fill it in on every row."
            )
    return with_blank_levels(labels, recorded.to_numpy())


def _trials(table: UserTable, roles: Roles, traits: list[str]) -> pd.Series:
    """The named columns, and any others for sites or years that divide the rows further."""
    taken = {table.name_of(name, "analyse") for name in (*roles.names, *traits)}
    headed = (table.sheet.headings[at] for at in trial_columns(table.sheet))
    likely = [name for name in headed if name not in taken]
    trial = pd.Series("", table.rows, dtype="str")
    for name in (*roles.trial, *sorted(likely, key=lambda own: -_texts(table, own).nunique())):
        own = one_spelling(_texts(table, name))
        finer = (trial + " " + own.fillna("")).str.strip()
        if name not in roles.trial and not trial.nunique() < finer.nunique() < len(trial) / 4:
            continue
        if own.hasnans:
            raise AerotraitError(
                f"{table.sheet.row_prefix} {own.index[own.isna()][0]} has no {name}, so its trial "
                "is not known. Fill it in on every row."
            )
        if name not in roles.trial:
            log.info('Each value of the column "%s" is a trial of its own.', name)
        trial = finer
    return trial.replace("", ONE_TRIAL)


def _places(table: UserTable, names: Sequence[str]) -> pd.DataFrame:
    """Lines may be numbered, as 7 or R07, or lettered as in a spreadsheet."""
    places = {}
    for role, name in zip(("row", "column"), names, strict=False):
        texts = _texts(table, name).dropna()
        if texts.str.match(r"[^\W\d_]").all() and (lines := line_numbers(texts)).notna().any():
            places[role] = lines
        elif (numbers := table.numbers(name)) is not None:
            places[role] = numbers
        else:
            raise AerotraitError(f"{name} has to number the field's {role}s, and holds words.")
    return pd.DataFrame(places, table.rows, dtype=float)


def _placed(
    table: UserTable, rows: pd.DataFrame, values: pd.DataFrame, all_count: bool
) -> pd.DataFrame:
    """A trial has a place for every plot that counts, or no field map at all."""
    lost = rows.reindex(columns=["row", "column"]).isna().any(axis=1)
    if lost.all():
        return rows[["variety"]]
    if (needed := lost & (all_count | values.loc[rows.index].notna().any(axis=1))).any():
        raise AerotraitError(
            f"{table.sheet.row_prefix} {needed.idxmax()} has no row or column, and the other plots "
            "of its trial have. Fill it in, or remove the plot."
        )
    return rows[~lost]


def _plot_ids(
    table: UserTable, roles: Roles, rows: pd.DataFrame, labels: pd.DataFrame
) -> pd.Series:
    """Without IDs, or with ones that were only guessed and do not fit, each row is a plot."""
    numbered = "row " + rows.index.to_series().astype("str")
    if not table.ids:
        return numbered
    ids = table.sheet.ids(table.ids).loc[rows.index].mask(lambda own: own == "", numbered)
    ids = ids.groupby(id_keys(ids)).transform("first")
    if not ids.duplicated().any():
        return ids
    clashes = ids.duplicated() & ~pd.concat([ids, rows, labels.loc[ids.index]], axis=1).duplicated()
    if clashes.any() and roles.id:
        row = clashes.idxmax()
        raise AerotraitError(
            f"{table.sheet.row_prefix} {row}: plot {ids[row]} is also on row "
            f"{(ids == ids[row]).idxmax()}, with another variety, place or block. Name the column "
            "of trials with `trial`, or give `id` all the columns that tell plots apart."
        )
    return numbered if clashes.any() else ids


def _visits(table: UserTable, rows: pd.Index) -> pd.Series:
    names, dates = enumerate(table.sheet.headings), dates_of_measuring(table.sheet)
    dated = [name for at, name in names if at in dates or name_key(name) in headings.VISIT]
    return table.sheet.ids(dated).loc[rows] if dated else pd.Series("", rows)


def _layout(table: UserTable, rows: pd.DataFrame, tags: pd.DataFrame, ids: pd.Series) -> Layout:
    places = None
    if "row" in rows and (places := field_map(rows["row"], rows["column"], tags)) is None:
        twins = rows.loc[rows.duplicated(["row", "column"], keep=False), ["row", "column"]]
        same = twins.index[(twins == twins.iloc[0]).all(axis=1)]
        raise AerotraitError(
            f"{table.sheet.row_prefix}s {listing(same, 3)} have the same row and column. If "
            "they are in different trials or fields, name that column with `trial` or `tags`. If "
            "they are one plot, name its `id`."
        )
    index = pd.Index(ids, name="plot_id")
    places = None if places is None else places.set_axis(index)
    return Layout(rows["variety"].set_axis(index), places, tags.set_axis(index), list(tags))


def _per_plot(
    table: UserTable, values: pd.DataFrame, ids: pd.Series, visit: pd.Series
) -> pd.DataFrame:
    """The mean of a plot's readings. Those of different dates are no readings of one value."""
    if ids.duplicated().any():
        spread = values.groupby([ids, visit]).mean().groupby(level=0).nunique()
        for trait in spread.columns[(spread > 1).any()]:
            raise AerotraitError(
                f"{table.sheet.place}: plot {(spread[trait] > 1).idxmax()} has different values of "
                f"{trait} on different dates. Choose one date with `where`."
            )
    return values.groupby(ids, sort=False).mean()


def _side_by_side(features: pd.DataFrame, ids: pd.Series, visit: pd.Series) -> pd.DataFrame:
    """With a row for each plot and date, each date's features become columns of their own."""
    if not ids.duplicated().any():
        return features.set_axis(ids)
    return features.groupby([ids, visit]).mean().unstack().reindex(ids.unique())
