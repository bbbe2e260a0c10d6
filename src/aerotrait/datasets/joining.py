"""The `gather` stage: records joined to features, in one table for each experiment."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.datasets.flight_features import feature_columns
from aerotrait.datasets.rows import Rows, flight_rows, narrowed_season, season_days, season_rows
from aerotrait.datasets.sample_table import SampleTable, plot_side_m, why_unused
from aerotrait.datasets.slipped_records import against_features
from aerotrait.datasets.trial import Trial
from aerotrait.features.coverage import is_covered
from aerotrait.features.season.columns import enough_season, fit_axis, season_groups
from aerotrait.features.texture.pixel_sizes import pixel_sizes
from aerotrait.field.plots.layer import centres_m
from aerotrait.field.records.readings import unused_records
from aerotrait.settings.groups import Groups, families_needed, family_of, resolve_groups
from aerotrait.settings.plans import SamplesPlan
from aerotrait.settings.schema.season import SeasonAxis

log = logging.getLogger(__name__)

Trials = Mapping[str, Trial]
FeatureSource = Callable[[str], pd.DataFrame]


def sample_table(
    plan: SamplesPlan,
    trials: Trials,
    features_of: FeatureSource,
    doubtful: list[pd.DataFrame] | None = None,
) -> tuple[SampleTable, pd.DataFrame]:
    """An experiment's samples, and the records of its trait that it cannot use.

    `doubtful` gets those that the features speak against.
    """
    measured = measured_trials(plan, trials)
    axis, defaults = None, None
    if is_season(plan, measured):
        blocks, axis, defaults = _season_blocks(plan, measured, features_of)
    else:
        blocks = _flight_blocks(plan, measured, features_of)
    joined = [_join(plan, trial, blocks, axis is not None) for trial in measured.values()]
    infos, features, unused = (
        pd.concat(part, ignore_index=True) for part in zip(*joined, strict=True)
    )
    if infos.empty:
        raise AerotraitError(
            f"No record of {plan.trait} can be used ({why_unused(unused)}). Check the dates of the "
            "records and flights, `within_days`, and the plots' coverage with `aerotrait check`."
        )
    if doubtful is not None:
        doubtful += [_doubtful(plan, rows, axis is not None) for rows in blocks]
    side_m = plot_side_m(trial.plots.geometry for trial in measured.values())
    if axis:
        trained = (measured[name] for name in infos["trial"].unique())
        used = [f for t in trained for f in season_days(t, plan.survey.flights_of(t.name), axis)]
    else:
        used = list(infos["flight"].unique())
    pixels = pixel_sizes({name: plan.survey.flights[name] for name in used}, features)
    return SampleTable(infos, features, axis, defaults, side_m, pixels), unused


def _doubtful(plan: SamplesPlan, rows: Rows, season: bool) -> pd.DataFrame:
    trial, usable = rows.trial, rows.left_out.isna()
    values = rows.values_of(match_records(plan, trial, season)[0]).where(usable)
    sources, trust = trial.sources(plan.trait, values), trial.settings.trust
    with about(f"Trial {trial.name}"):
        odd = against_features(
            trial.layout, values, sources, rows.features[usable], trust, plan.trait
        )
    return odd.assign(trial=trial.name)


def measured_trials(plan: SamplesPlan, trials: Trials) -> Trials:
    """Those of an experiment's trials that have records of its trait."""
    measured = {n: trials[n] for n in plan.survey.trials if len(trials[n].measurements(plan.trait))}
    if not measured:
        unused = pd.concat(trials[name].records.unused for name in plan.survey.trials)
        if len(own := unused[unused["trait"] == plan.trait]):
            raise AerotraitError(
                f"No record of {plan.trait} can be used ({why_unused(own)}). Check their dates, "
                "and the trial's `sown` and `exclude`."
            )
        column = next(iter(plan.survey.trials.values())).traits[plan.trait].column or plan.trait
        raise AerotraitError(
            f'No field book of {listing(plan.survey.trials)} has a value in a column "{column}". '
            f"Correct traits.{plan.trait}.column, or add the field book under the trial's records."
        )
    return measured


def is_season(plan: SamplesPlan, trials: Trials) -> bool:
    if plan.combine:
        return plan.combine == "season"
    dates = [{flight.date for flight in plan.survey.flights_of(name).values()} for name in trials]
    repeated = any(trial.is_repeated(plan.trait) for trial in trials.values())
    return not repeated and max(map(len, dates)) > 1


def match_records(plan: SamplesPlan, trial: Trial, season: bool) -> tuple[pd.DataFrame, ...]:
    flights = None if season else plan.survey.flights_of(trial.name)
    return trial.matched(plan.trait, flights, plan.within_days)


def season_axis(plan: SamplesPlan, trials: Trials) -> SeasonAxis:
    days = {
        name: list(season_days(trial, plan.survey.flights_of(name), plan.season).values())
        for name, trial in trials.items()
    }
    return fit_axis(days, plan.season)


def _flight_blocks(plan: SamplesPlan, trials: Trials, features_of: FeatureSource) -> list[Rows]:
    flights = {name: f for name, f in plan.survey.flights.items() if f.trial in trials}
    families = families_needed(plan.groups)
    offered = {name: feature_columns(features_of(name), families) for name in flights}
    columns = _used(plan.groups, _common(plan.name, offered))
    covered = {
        f"flight {name}": partial(is_covered, features_of(name), flight.layers())
        for name, flight in flights.items()
    }
    columns = _without_scarce_height(plan, covered, columns)
    return [flight_rows(trials[f.trial], n, f, features_of(n), columns) for n, f in flights.items()]


def _without_scarce_height(
    plan: SamplesPlan, covered: Mapping[str, Callable[[list[str]], pd.Series]], columns: list[str]
) -> list[str]:
    """Where little ground shows, some plots have no height. The default is to keep the plots.

    `covered` tells, for each flight or trial, which plots can be used with some columns.
    """
    others = [column for column in columns if family_of(column) != "height"]
    if plan.groups or not others or others == columns:
        return columns
    for place, usable in covered.items():
        if (lost := usable(others).sum() - usable(columns).sum()) > 0:
            log.warning(
                "%s: height is left out, as %d plots of %s have none. To use it and lose "
                "those plots, name it in the experiment's groups.",
                *(plan.name, lost, place),
            )
            return others
    return columns


def _season_blocks(
    plan: SamplesPlan, trials: Trials, features_of: FeatureSource
) -> tuple[list[Rows], SeasonAxis, dict[str, list[str]]]:
    axis, families, blocks = season_axis(plan, trials), families_needed(plan.groups), []
    for name, trial in trials.items():
        flights = plan.survey.flights_of(name)
        tables = {f: features_of(f)[feature_columns(features_of(f), families)] for f in flights}
        blocks.append(season_rows(trial, flights, tables, axis))
    common = _common(plan.name, {rows.trial.name: list(rows.features) for rows in blocks})
    covered = {f"trial {rows.trial.name}": partial(_seen, rows, axis) for rows in blocks}
    common = _without_scarce_height(plan, covered, common)
    defaults = season_groups(common, axis)
    columns = _used(plan.groups or defaults, common)
    return [narrowed_season(rows, columns, axis) for rows in blocks], axis, defaults


def _seen(rows: Rows, axis: SeasonAxis, columns: list[str]) -> pd.Series:
    return enough_season(rows.features[columns], axis)


def _common(experiment: str, offered: dict[str, list[str]]) -> list[str]:
    """The columns that all have. A layer that one lacks cannot be made up from the others."""
    shared = set.intersection(*map(set, offered.values()))
    if patchy := set().union(*offered.values()) - shared:
        log.warning(
            "%s: %d features (%s) are left out, because not all of %s give them.",
            experiment,
            len(patchy),
            listing(sorted({str(family_of(column)) for column in patchy})),
            listing(offered),
        )
    return [column for column in next(iter(offered.values())) if column in shared]


def _used(groups: Groups | None, columns: list[str]) -> list[str]:
    used = set().union(*resolve_groups(groups, columns).values())
    if not used:
        raise AerotraitError(
            "Its flights have no feature in common. Choose flights that share a kind of layer."
        )
    return [column for column in columns if column in used]


def _join(
    plan: SamplesPlan, trial: Trial, blocks: list[Rows], season: bool
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """One trial's samples, their features, and its unused records."""
    records = trial.measurements(plan.trait)
    matched, unused = match_records(plan, trial, season)
    infos, features, dropped = [], [], [unused]
    for rows in (rows for rows in blocks if rows.trial is trial):
        observed = rows.values_of(matched)
        usable = observed.notna() & rows.left_out.isna()
        infos.append(_info(rows, season).assign(observed=observed)[usable].reset_index())
        features.append(rows.features[usable])
        dropped.append(_dropped(records, rows, observed, season))
    return pd.concat(infos), pd.concat(features), pd.concat(dropped).assign(trial=trial.name)


def _info(rows: Rows, season: bool) -> pd.DataFrame:
    plots = rows.trial.plots
    labels = {"trial": rows.trial.name} | ({} if season else {"flight": rows.flight}) | rows.tags
    own = pd.DataFrame(plots.drop(columns="geometry"))
    labels = {tag: value for tag, value in labels.items() if tag not in own}
    return pd.DataFrame(labels, index=plots.index).join(centres_m(plots)).join(own)


def _dropped(records: pd.DataFrame, rows: Rows, observed: pd.Series, season: bool) -> pd.DataFrame:
    """The matched records whose plots are left out."""
    where = "over the season" if season else f"in flight {rows.flight}"
    reason = "the plot is " + rows.left_out[observed.notna()] + f" {where}"
    matched = records["value"] == records["plot_id"].map(observed)
    alone = ~records["plot_id"].isin(records.loc[matched, "plot_id"])
    return unused_records(records, records["plot_id"].map(reason).where(matched | alone))
