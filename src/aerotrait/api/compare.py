"""An experiment on a table that the user already has."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, raise_all
from aerotrait.core.files import adding_to
from aerotrait.datasets.table_groups import unnamed_groups
from aerotrait.field.plots.layer import centres_m
from aerotrait.field.tables.headings import DATE, VISIT, variety_tag
from aerotrait.field.tables.labels import one_spelling, without_gaps
from aerotrait.field.user_table import UserTable
from aerotrait.modelling.experiment import Result, run_experiment
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.report.experiment_files import write_results
from aerotrait.report.style import Subject
from aerotrait.settings import paths
from aerotrait.settings.groups import DEFAULT_GROUPS, family_of
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.base import as_list
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.results.slips import record_lines
from aerotrait.varieties.screening import odd_records, stands_apart

log = logging.getLogger(__name__)

MAX_CLASSES = 30
# A perennial's plot is the same plot next year, so years and seasons count as dates.
_OCCASIONS = {
    "trial": ("trial", "trialname", "trialid", "site", "sitename", "studyname", "nursery"),
    "date": (*DATE, *VISIT, "year", "season", "flight"),
}
_READING = ("sheet", "where", "encoding", "separator", "decimal", "missing")


def compare(
    table: pd.DataFrame | Path | str,
    trait: str,
    features: Sequence[str] | str,
    *,
    id: Sequence[str] | str | None = None,
    group: str | None = None,
    xy: Sequence[str] | None = None,
    tags: Sequence[str] = (),
    classify: bool = False,
    classes: Mapping[str, Sequence[float | str]] | None = None,
    output: Path | str | None = None,
    seed: int = 42,
    trust: bool | Sequence[str] = False,
    **settings: Any,
) -> Result:
    """Compare models of a table's `trait` column on the columns that match `features`.

    Rows with one `id` are one plot, and stay on one side of every split, as do rows with one
    value of `group`. `xy` names the coordinates, for spatial blocks. `tags` are columns to
    validate or report by. Columns that name the trial, the date or the variety are found by
    themselves. `settings` are an experiment's keys in params.yaml, and `sheet`, `where`, `missing`,
    `encoding`, `separator` and `decimal` for the file, which is read as a field book is. `output`
    gets the same files as an experiment. Gross typing errors are left out, except on the plots
    that `trust` names.
    """
    source = table if isinstance(table, pd.DataFrame) else Path(table)
    file = source if isinstance(source, Path) else Path("the table")
    reading = {key: settings.pop(key) for key in _READING if key in settings}
    search = _search(settings, group)
    raise_all(check_search(search, classify or bool(classes)))
    book = parse_settings(FieldBook, {"file": file, "id": trait, **reading})
    own = UserTable(source, book, [id] if isinstance(id, str) else id or ())
    ids = own.ids if id else _likely_id(own)
    labels = [*tags, *_tags_in(search)]
    target = _target(own, own.name_of(trait, "trait"), classify, classes)
    taken = [own.name_of(name, "the command") for name in (trait, *ids, *labels, *(xy or ()))]
    patterns = [features] if isinstance(features, str) else features
    columns = own.features(patterns, taken)
    if not search.groups and not all(family_of(c) in DEFAULT_GROUPS["G6"] for c in columns):
        search = search.model_copy(update={"groups": {"all": ["*"]}})
    info = _info(own, ids, labels, xy).assign(**_variety(own, labels, taken))
    target = _without_slips(own, target.rename(trait), info, trust)
    # A pattern such as * also matches a site's number.
    named = [name for name in columns if name in patterns or columns[name].mod(1).any()]
    info = info.join(unnamed_groups(own, target, info, [*taken, *named], search.treatments))
    parts = (columns, target, info)
    samples = Samples(*(part.reset_index(drop=True) for part in parts))
    cache = None if output is None else Path(output) / paths.CACHE
    result = run_experiment(samples, search, seed, cache)
    if output is not None:
        with adding_to(Path(output), keep=[file]) as draft:
            write_results(result, Subject(trait), draft)
    return result


def _search(settings: dict[str, Any], group: str | None) -> Search:
    if group:
        given = settings.get("validation") or {}
        scheme = {"scheme": given} if isinstance(given, str) else given
        settings = {**settings, "validation": {**scheme, "group": group}}
    return parse_settings(Search, settings)


def _tags_in(search: Search) -> list[str]:
    crossed = [tag for tags in search.errors_by or () for tag in tags]
    named = [search.validation.group, search.validation.leave_out, *search.repeat_over, *crossed]
    return [tag for tag in (*named, *search.treatments) if tag]


def _likely_id(table: UserTable) -> list[str]:
    if found := table.ids:
        log.info("Taking %s for the plot's ID; `id` names another column.", listing(found))
    else:
        log.warning("Each row is taken for a plot of its own. If plots repeat, name their `id`.")
    return found


def _target(
    table: UserTable, name: str, classify: bool, classes: Mapping[str, Sequence[Any]] | None
) -> pd.Series:
    if not (classify or classes):
        if (numbers := table.numbers(name)) is None:
            raise AerotraitError(f"{name} holds words, not numbers. To learn them, set `classify`.")
        return numbers
    texts = table.scores(name)
    numbers = table.numbers(name) if texts.dropna().str.fullmatch(r"[\d.,+-]+").all() else None
    values = texts if numbers is None else numbers
    if classes is None:
        found = sorted(values.dropna().unique())
        if len(found) > MAX_CLASSES:
            raise AerotraitError(
                f"{name} has {len(found)} different values, too many for classes. Bin them with "
                "`classes`, or leave `classify` out."
            )
        classes = {value if numbers is None else f"{value:g}": [value] for value in found}
    binned = parse_settings(Trait, {"classes": classes}).classes or {}
    labels = values.map({score: label for label, scores in binned.items() for score in scores})
    if len(stray := texts[values.notna() & labels.isna()]):
        raise AerotraitError(
            f"{table.sheet.row_prefix} {stray.index[0]}: {name} = {stray.iloc[0]} is in no class. "
            "Correct the cell, or add it to `classes`."
        )
    return labels.astype(pd.CategoricalDtype(list(binned), ordered=True))


def _without_slips(
    table: UserTable, target: pd.Series, info: pd.DataFrame, trust: bool | Sequence[str]
) -> pd.Series:
    """As in a project, each trial and date is screened by itself, and without the features."""
    if trust is True or target.dtype == "category":
        return target
    variety = (
        info[tag].fillna("") if (tag := variety_tag(info.columns)) else pd.Series("", info.index)
    )
    trusted = info.index[info["plot_id"].isin(map(str, as_list(trust or [])))]
    for _, own in target.groupby([info[role] for role in _OCCASIONS if role in info]):
        if stands_apart(own.to_numpy()).any():
            sources = f"{table.sheet.row_prefix} " + own.index.to_series().astype("str")
            odd = odd_records(Layout(variety[own.index]), own, sources, trust=trusted)
            odd = odd[odd["left_out"]].astype({"plot_id": int})
            target = target.mask(target.index.isin(odd["plot_id"]))
            named = odd.assign(trait=target.name, plot_id=odd["plot_id"].map(info["plot_id"]))
            for line in record_lines(named):
                log.warning("%s", line)
    return target


def _info(
    table: UserTable, ids: list[str], tags: list[str], xy: Sequence[str] | None
) -> pd.DataFrame:
    numbered = "row " + table.rows.to_series().astype("str")
    plots = table.sheet.ids(ids).loc[table.rows] if ids else numbered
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
    sheet = table.sheet
    free = [
        name for name in sheet.headings if sheet.headings.count(name) == 1 and name not in taken
    ]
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
