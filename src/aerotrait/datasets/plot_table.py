"""A user's table as one row for each plot, for `aerotrait analyse`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.tables import headings
from aerotrait.field.tables.ids import id_keys, is_summary
from aerotrait.field.tables.labels import one_spelling, spelling_keys, without_gaps
from aerotrait.field.tables.names import name_key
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
    at_foot = (is_summary(variety.fillna("")) & ~variety.duplicated(keep=False))[::-1].cummin()[
        ::-1
    ]
    variety, roles = variety.mask(at_foot), _with_treatments(table, roles)
    if len(nameless := variety.index[variety.isna() & values.notna().any(axis=1)]):
        log.warning(
            "%s %s: not used, for having no variety.", table.sheet.row_prefix, listing(nameless)
        )
    if variety.nunique() < 2:
        raise AerotraitError(f"{roles.variety} has fewer than two varieties to compare.")
    rows = pd.DataFrame({"variety": variety, "trial": _trials(table, roles, list(values))})
    rows = rows.join(_places(table, roles.place)).dropna(subset="variety")
    found = {}
    for name, own in rows.groupby("trial", sort=False):
        own = _placed(table, own, values, features is not None)
        ids, visit = _plot_ids(table, roles, own), _visits(table, own.index)
        first = ids[~ids.duplicated()]
        recorded = values.loc[first.index].notna().any(axis=1)
        layout = _layout(table, own.loc[first.index], _labels(table, roles, recorded), first)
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
    named = {table.sheet.headings[at] for at in table.sheet.named(headings.TREATMENT)} - taken
    levels = {name: _texts(table, name).nunique(dropna=False) for name in sorted(named)}
    if found := [name for name, count in levels.items() if 1 < count <= _MOST_TREATMENTS]:
        log.info("Taking %s for a treatment.", listing(found))
    return replace(roles, tags=[*roles.tags, *found])


def _labels(table: UserTable, roles: Roles, recorded: pd.Series) -> pd.DataFrame:
    texts = {name: spelling_keys(_texts(table, name)) for name in roles.labels}
    labels = pd.DataFrame(texts, recorded.index)
    for name in roles.blocks:
        if 0.5 < (blank := labels[name][recorded].isna()).mean() < 1:
            raise AerotraitError(
                f"{table.sheet.row_prefix} {blank.idxmax()} has no {name}, like most of the rows. "
                "Fill it in on every row."
            )
    return with_blank_levels(labels, recorded.to_numpy())


def _trials(table: UserTable, roles: Roles, traits: list[str]) -> pd.Series:
    """The named columns, and any others for sites or years that divide the rows further."""
    taken = {table.name_of(name, "analyse") for name in (*roles.names, *traits)}
    likely = [
        name
        for name in table.sheet.headings
        if headings.is_about(name, headings.TRIAL) and name not in taken
    ]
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
        if texts.str.fullmatch("[A-Za-z]{1,2}").all():
            places[role] = texts.str.upper().map(_lettered)
        elif (parts := texts.str.extract(r"^([^\W\d_]+)[ _-]?(\d+)$"))[0].nunique() == 1:
            places[role] = parts[1].astype(float)
        elif (numbers := table.numbers(name)) is not None:
            places[role] = numbers
        else:
            raise AerotraitError(f"{name} has to number the field's {role}s, and holds words.")
    return pd.DataFrame(places, table.rows, dtype=float)


def _lettered(letters: str) -> int:
    return sum(26**at * (ord(letter) - ord("A") + 1) for at, letter in enumerate(letters[::-1]))


def _placed(
    table: UserTable, rows: pd.DataFrame, values: pd.DataFrame, all_count: bool
) -> pd.DataFrame:
    """A trial has a place for every plot that counts, or no field map at all."""
    if "row" not in rows or rows[["row", "column"]].isna().any(axis=1).all():
        return rows[["variety"]]
    lost = rows[["row", "column"]].isna().any(axis=1)
    if (needed := lost & (all_count | values.loc[rows.index].notna().any(axis=1))).any():
        raise AerotraitError(
            f"{table.sheet.row_prefix} {needed.idxmax()} has no row or column, and the other plots "
            "of its trial have. Fill it in, or remove the plot."
        )
    return rows[~lost]


def _plot_ids(table: UserTable, roles: Roles, rows: pd.DataFrame) -> pd.Series:
    """Without IDs, or with ones that were only guessed and do not fit, each row is a plot."""
    numbered = "row " + rows.index.to_series().astype("str")
    if not table.ids:
        return numbered
    ids = table.sheet.ids(table.ids).loc[rows.index].mask(lambda own: own == "", numbered)
    ids = ids.groupby(id_keys(ids)).transform("first")
    if not ids.duplicated().any():
        return ids
    labels = pd.DataFrame({name: spelling_keys(_texts(table, name)) for name in roles.labels})
    described = pd.concat([rows, labels.reindex(rows.index)], axis=1)
    clashes = ids.duplicated() & ~pd.concat([ids, described], axis=1).duplicated()
    if clashes.any() and roles.id:
        row = clashes.idxmax()
        raise AerotraitError(
            f"{table.sheet.row_prefix} {row}: plot {ids[row]} is also on row "
            f"{(ids == ids[row]).idxmax()}, with another variety, place or block. Name the column "
            "of trials with `trial`, or give `id` all the columns that tell plots apart."
        )
    return numbered if clashes.any() else ids


def _visits(table: UserTable, rows: pd.Index) -> pd.Series:
    dated = [n for n in table.sheet.headings if name_key(n) in (*headings.DATE, *headings.VISIT)]
    return table.sheet.ids(dated).loc[rows] if dated else pd.Series("", rows)


def _layout(table: UserTable, rows: pd.DataFrame, tags: pd.DataFrame, ids: pd.Series) -> Layout:
    places = None
    if "row" in rows and (places := field_map(rows["row"], rows["column"], tags)) is None:
        twins = rows.index[rows.duplicated(["row", "column"], keep=False)]
        same = (rows.loc[twins, ["row", "column"]] == rows.loc[twins[0], ["row", "column"]]).all(
            axis=1
        )
        raise AerotraitError(
            f"{table.sheet.row_prefix}s {listing(twins[same], 3)} have the same row and column. If "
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
