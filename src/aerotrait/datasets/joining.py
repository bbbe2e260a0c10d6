"""An experiment's records, joined to the features of flights, of seasons or of scenes."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.aside import Aside
from aerotrait.core.digests import digest_of
from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.core.recalling import recalled
from aerotrait.datasets.flight_features import feature_columns, naming_causes
from aerotrait.datasets.rows import (
    Rows,
    flight_rows,
    narrowed_season,
    season_days,
    season_flights,
    season_rows,
)
from aerotrait.datasets.sample_table import Kind, SampleTable
from aerotrait.datasets.scenes import match_to_scenes, require_nir, scene_features, scene_of
from aerotrait.datasets.slipped_records import against_features
from aerotrait.datasets.trial import Trial, Trials, plot_side_m
from aerotrait.features.coverage import is_covered
from aerotrait.features.season.columns import base_columns, enough_season, fit_axis, season_groups
from aerotrait.features.season.lining import lined_axis
from aerotrait.features.season.odd_flights import Flown, levels_alone
from aerotrait.features.sentinel.clip_features import DEFAULT_GROUPS
from aerotrait.features.texture.pixel_sizes import pixel_sizes
from aerotrait.field.records.readings import unused_records
from aerotrait.imagery.sentinel.pins import Clip, read_clips
from aerotrait.settings import paths
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.groups import Groups, families_needed, resolve_groups
from aerotrait.settings.plans import SamplesPlan, Survey
from aerotrait.settings.schema.season import Season, SeasonAxis

log = logging.getLogger(__name__)

_NAMES_A_DAY = re.compile(r"[_*]dd?-?[\d*?\[]")

Blocks = tuple[Iterable[Rows], dict[str, list[str]] | None]
"""The rows, a flight or trial at a time, and the groups to compare if the experiment names none."""


@dataclass(frozen=True)
class FeatureSource:
    """One serves any number of experiments, which share the seasons that they have in common."""

    of: Callable[[str], pd.DataFrame]
    """A flight's features, by its name."""
    aside: Aside


@dataclass(frozen=True)
class Matching:
    """An experiment's records, each set beside a flight, a season or a scene."""

    plan: SamplesPlan
    trials: Trials
    """Those that have records of the trait."""
    kind: Kind
    axis: SeasonAxis | None
    clips: dict[str, list[Clip]]
    matched: dict[str, pd.DataFrame]
    unused: dict[str, pd.DataFrame]


def match_records(plan: SamplesPlan, trials: Trials, clipped: Path | None = None) -> Matching:
    """`clipped` is a folder of clips to read in place of the pipeline's."""
    survey, measured = plan.survey, _measured(plan.survey, trials)
    kind = _kind(plan, measured)
    axis = _axis(plan, measured) if kind == "season" else None
    found = Matching(plan, measured, kind, axis, clips={}, matched={}, unused={})
    for name, trial in measured.items():
        if survey.scenes:
            folder = clipped or trial.project / paths.TRIAL_CLIPS / survey.scenes
            found.clips[name] = read_clips(folder, name)
            own = match_to_scenes(trial, survey.trait, found.clips[name], survey.within_days)
        else:
            flights = None if axis else survey.flights_of(name)
            own = trial.matched(survey.trait, flights, survey.within_days)
        found.matched[name], found.unused[name] = own
    return found


def _measured(survey: Survey, trials: Trials) -> Trials:
    trait = survey.trait
    if measured := {n: trials[n] for n in survey.trials if len(trials[n].measurements(trait))}:
        return measured
    unused = pd.concat(trials[name].records.unused for name in survey.trials)
    if len(own := unused[unused["trait"] == trait]):
        raise _unusable(trait, own, "Check their dates, and the trial's `sown` and `exclude`.")
    column = next(iter(survey.trials.values())).traits[trait].column or trait
    raise AerotraitError(
        f'No field book of {listing(survey.trials)} has a value in a column "{column}". '
        f"Correct traits.{trait}.column, or add the field book under the trial's records."
    )


def _unusable(trait: str, unused: pd.DataFrame, remedy: str) -> AerotraitError:
    why = listing(f"{n} because: {why}" for why, n in unused["reason"].value_counts().items())
    return AerotraitError(f"No record of {trait} can be used ({why}). {remedy}")


def _kind(plan: SamplesPlan, trials: Trials) -> Kind:
    if plan.survey.scenes:
        return "scenes"
    dates = [{flight.date for flight in plan.survey.flights_of(name).values()} for name in trials]
    repeated = any(trial.is_repeated(plan.survey.trait) for trial in trials.values())
    return plan.combine or ("rows" if repeated or max(map(len, dates)) == 1 else "season")


def _axis(plan: SamplesPlan, trials: Trials) -> SeasonAxis:
    """As far as the dates tell. The features may yet leave a flight out, or move a season."""
    if isinstance(plan.season, SeasonAxis) and plan.season.green_day:
        return plan.season
    days = {
        name: list(season_days(trial, plan.survey.flights_of(name), plan.season).values())
        for name, trial in trials.items()
    }
    return fit_axis(days, plan.season)


def sample_table(
    matching: Matching, source: FeatureSource, doubtful: list[pd.DataFrame] | None = None
) -> tuple[SampleTable, pd.DataFrame]:
    """An experiment's samples, and the records of its trait that it cannot use.

    `doubtful` gets those that the features of flights speak against.
    """
    survey, trials = matching.plan.survey, matching.trials
    if matching.axis:
        matching = replace(matching, axis=_lined_axis(matching, source))
    axis = matching.axis
    flown = {} if survey.scenes else survey.flights
    with naming_causes(flown, matching.plan.recipe, partial(_unscaled, matching.plan)):
        blocks, defaults = _BLOCKS[matching.kind](matching, source)
    infos, features = [], []
    unused = {name: [own] for name, own in matching.unused.items()}
    for rows in blocks:
        observed = rows.values_of(matching.matched[rows.trial.name])
        usable = observed.notna() & rows.left_out.isna()
        infos.append(_info(rows, axis).assign(observed=observed)[usable].reset_index())
        features.append(rows.features[usable])
        unused[rows.trial.name].append(_dropped(survey.trait, rows, observed, axis))
        if doubtful is not None and not survey.scenes:
            doubtful.append(_doubtful(survey.trait, rows, observed.where(usable)))
    left = pd.concat(pd.concat(own).assign(trial=name) for name, own in unused.items())
    if not any(map(len, infos)):
        raise _unusable(
            survey.trait,
            left,
            f"Check the dates of the records and {'scenes' if survey.scenes else 'flights'}, "
            "`within_days`, and the plots' coverage with `aerotrait check`.",
        )
    info, table = (pd.concat(parts, ignore_index=True) for parts in (infos, features))
    if axis:
        trained = (trials[name] for name in info["trial"].unique())
        used = [f for t in trained for f in season_days(t, survey.flights_of(t.name), axis)]
    else:
        used = [name for name in info["flight"].unique() if name in survey.flights]
    pixels = pixel_sizes({name: survey.flights[name] for name in used}, table)
    tabled = {n for n in trials if {bool(f.table) for f in survey.flights_of(n).values()} == {True}}
    side_m = plot_side_m(trial for name, trial in trials.items() if name not in tabled)
    found = SampleTable(info, table, axis, defaults, side_m, pixels)
    if (season := matching.plan.season).forecasts and not axis:
        log.warning("%s has no forecasts, which need combine: season.", matching.plan.name)
    elif season.forecasts:
        measured = {name: _flown(matching, name, source) for name in info["trial"].unique()}
        found = replace(found, flights=_stacked(survey, measured, table), season=season)
    return found, left


def _unscaled(plan: SamplesPlan, name: str) -> list[str]:
    """What a flight would give the experiment, if the scale of its mosaics were known."""
    from aerotrait.features.extract import unscaled_columns  # only an error needs it

    layers, families = plan.survey.flights[name].layers(), families_needed(plan.groups)
    return unscaled_columns(layers, plan.recipe, families)


def _stacked(survey: Survey, seasons: Mapping[str, Flown], used: pd.DataFrame) -> pd.DataFrame:
    """Every flight of the seasons, with the features behind the columns that are `used`."""
    columns, parts = base_columns(used), []
    for trial, flown in seasons.items():
        for name, (day, table) in flown.items():
            own = {"trial": trial, "flight": name, "date": str(survey.flights[name].date)}
            parts.append(table.reindex(columns=columns).reset_index().assign(**own, day=day))
    return pd.concat(parts, ignore_index=True)


def _lined_axis(matching: Matching, source: FeatureSource) -> SeasonAxis:
    plan = matching.plan
    patterns = [member for group in (plan.groups or {}).values() for member in group]
    named_days = any(_NAMES_A_DAY.search(pattern) for pattern in patterns)

    def levels(trial: str) -> Flown:
        flown = _flown(matching, trial, source)
        return {name: (day, levels_alone(table)) for name, (day, table) in flown.items()}

    def axis() -> SeasonAxis:
        return lined_axis({name: levels(name) for name in matching.trials}, plan.season, named_days)

    return source.aside.get((_season_key(plan, plan.season, *matching.trials), named_days), axis)


def _season_key(plan: SamplesPlan, season: Season, *trials: str) -> str:
    flights = {name: list(plan.survey.flights_of(name)) for name in trials}
    return digest_of(flights, families_needed(plan.groups), season)


def _flown(matching: Matching, name: str, source: FeatureSource) -> Flown:
    plan, trial = matching.plan, matching.trials[name]
    tables = _tables(plan, name, source)
    return season_flights(trial, plan.survey.flights_of(name), tables, plan.season)


def _tables(plan: SamplesPlan, trial: str, source: FeatureSource) -> dict[str, pd.DataFrame]:
    families = families_needed(plan.groups)
    tables = ((name, source.of(name)) for name in plan.survey.flights_of(trial))
    return {name: table[feature_columns(table, families)] for name, table in tables}


def _doubtful(trait: str, rows: Rows, values: pd.Series) -> pd.DataFrame:
    trial, features = rows.trial, rows.features[rows.left_out.isna()]
    sources, trust = trial.sources(trait, values), trial.settings.trust
    with about(f"Trial {trial.name}"):
        job = partial(against_features, trial.layout, values, sources, features, trust, trait)
        (odd,) = recalled([job])
    return odd.assign(trial=trial.name)


def _flight_blocks(matching: Matching, source: FeatureSource) -> Blocks:
    plan, trials = matching.plan, matching.trials
    flights = {name: f for name, f in plan.survey.flights.items() if f.trial in trials}
    families = families_needed(plan.groups)
    offered = {name: feature_columns(source.of(name), families) for name in flights}
    columns = _used(plan.groups, _common(plan.name, offered))
    covered = (
        (f"flight {name}", partial(is_covered, source.of(name), flight.layers()))
        for name, flight in flights.items()
    )
    columns = _without_scarce_height(plan, covered, columns)
    rows = (flight_rows(trials[f.trial], n, f, source.of(n), columns) for n, f in flights.items())
    return rows, None


def _season_blocks(matching: Matching, source: FeatureSource) -> Blocks:
    plan, axis, trials = matching.plan, matching.axis, matching.trials
    assert axis is not None
    rows_of = partial(_whole_season, plan, axis, source)
    common = _common(plan.name, {name: list(rows_of(t).features) for name, t in trials.items()})
    covered = ((f"trial {n}", partial(_seen, rows_of(t), axis)) for n, t in trials.items())
    common = _without_scarce_height(plan, covered, common)
    defaults = season_groups(common, axis)
    columns = _used(plan.groups or defaults, common)
    return (narrowed_season(rows_of(t), columns, axis) for t in trials.values()), defaults


def _whole_season(plan: SamplesPlan, axis: SeasonAxis, source: FeatureSource, trial: Trial) -> Rows:
    """With every column that it can give. Only one trial's is in memory at a time."""

    def parts() -> dict[str, Any]:
        flights, tables = plan.survey.flights_of(trial.name), _tables(plan, trial.name, source)
        rows = season_rows(trial, flights, tables, axis)
        lean = replace(rows, own=pd.DataFrame())  # samples need none
        return {name: part for name, part in vars(lean).items() if name != "trial"}

    return Rows(trial, **source.aside.get(_season_key(plan, axis, trial.name), parts))


def _scene_blocks(matching: Matching, _: FeatureSource) -> Blocks:
    """Only the measured plots are read, each in the clip that its record took."""
    plan, seen = matching.plan, []
    for name, trial in matching.trials.items():
        clips = {clip.scene: clip for clip in matching.clips[name]}
        for label, own in matching.matched[name].groupby("flight"):
            scene, plots = scene_of(trial, clips[str(label)]), trial.plots.geometry[own["plot_id"]]
            seen.append((trial, str(label), scene, scene_features(scene, plots, plan.recipe)))
    columns = _common(plan.name, {label: list(table) for _, label, _, table in seen})
    require_nir(plan.recipe, columns)
    families = {FeatureName.parse(column).family for column in columns}
    defaults = {name: own for name, own in DEFAULT_GROUPS.items() if families >= set(own)}
    return [flight_rows(*each, columns) for each in seen], defaults


_BLOCKS = {"rows": _flight_blocks, "season": _season_blocks, "scenes": _scene_blocks}


def _without_scarce_height(
    plan: SamplesPlan,
    covered: Iterable[tuple[str, Callable[[list[str]], pd.Series]]],
    columns: list[str],
) -> list[str]:
    """Where little ground shows, some plots have no height. The default is to keep the plots.

    `covered` tells, for each flight or trial, which plots can be used with some columns.
    """
    others = [column for column in columns if FeatureName.parse(column).family != "height"]
    if plan.groups or not others or others == columns:
        return columns
    for place, usable in covered:
        if (lost := usable(others).sum() - usable(columns).sum()) > 0:
            log.warning(
                "%s: height is left out, as %d plots of %s have none. To use it and lose "
                "those plots, name it in the experiment's groups.",
                *(plan.name, lost, place),
            )
            return others
    return columns


def _seen(rows: Rows, axis: SeasonAxis, columns: list[str]) -> pd.Series:
    return enough_season(rows.features[columns], axis)


def _common(experiment: str, offered: dict[str, list[str]]) -> list[str]:
    """The columns that all have. A layer that one lacks cannot be made up from the others."""
    sets = list(map(set, offered.values()))
    shared = [c for c in next(iter(offered.values()), []) if all(c in own for own in sets)]
    if patchy := set().union(*sets) - set(shared):
        log.warning(
            "%s: %d features (%s) are left out, because not all of %s give them.",
            experiment,
            len(patchy),
            listing(sorted({str(FeatureName.parse(column).family) for column in patchy})),
            listing(offered),
        )
    return shared


def _used(groups: Groups | None, columns: list[str]) -> list[str]:
    used = set().union(*resolve_groups(groups, columns).values())
    if not used:
        raise AerotraitError(
            "Its flights have no feature in common. Choose flights that share a kind of layer."
        )
    return [column for column in columns if column in used]


def _info(rows: Rows, axis: SeasonAxis | None) -> pd.DataFrame:
    places = rows.trial.places.loc[rows.features.index]
    labels = {"trial": rows.trial.name} | ({} if axis else {"flight": rows.flight}) | rows.tags
    labels = {tag: value for tag, value in labels.items() if tag not in places}
    return pd.DataFrame(labels, index=places.index).join(places)


def _dropped(trait: str, rows: Rows, observed: pd.Series, axis: SeasonAxis | None) -> pd.DataFrame:
    """The matched records whose plots are left out."""
    records = rows.trial.measurements(trait)
    where = "over the season" if axis else f"in flight {rows.flight}"
    reason = "the plot is " + rows.left_out[observed.notna()] + f" {where}"
    matched = records["value"] == records["plot_id"].map(observed)
    alone = ~records["plot_id"].isin(records.loc[matched, "plot_id"])
    return unused_records(records, records["plot_id"].map(reason).where(matched | alone))
