"""Records joined to the pixels of their nearest clear scene: the samples of a satellite model."""

import logging
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import write_json
from aerotrait.datasets.sample_table import SampleTable, plot_side_m, why_unused
from aerotrait.datasets.trial import Trial
from aerotrait.features.sentinel.clip_features import DEFAULT_GROUPS, SUFFIX, plot_features
from aerotrait.field.plots.layer import centres_m
from aerotrait.field.records.readings import unused_records
from aerotrait.imagery.sentinel.pins import Clip, read_clips
from aerotrait.settings import paths
from aerotrait.settings.groups import family_of
from aerotrait.settings.plans import SceneSamplesPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.satellite import SENTINEL_BANDS

log = logging.getLogger(__name__)

DRONE_SAMPLES = "drone"


def trial_clips(project: ProjectFolder, plan: SceneSamplesPlan, trial: str) -> list[Clip]:
    return read_clips(project / paths.TRIAL_CLIPS / plan.scenes, trial)


def scene_table(
    plan: SceneSamplesPlan, trials: Mapping[str, Trial]
) -> tuple[SampleTable, pd.DataFrame]:
    """An experiment's samples, and the records of its trait that it cannot use.

    A sample's scene stands where its flight would, and `date` is the scene's.
    """
    trait, days = plan.wanted.trait, plan.wanted.within_days
    measured = [trials[n] for n in plan.wanted.trials if len(trials[n].measurements(trait))]
    if not measured:
        raise AerotraitError(
            f"No field book of {listing(plan.wanted.trials)} has a value of {trait}. Correct "
            f"traits.{trait}.column, or add the field book under the trial's records."
        )
    infos, tables, left = zip(*(_matched(plan, trial) for trial in measured), strict=True)
    info, unused = pd.concat(infos, ignore_index=True), pd.concat(left, ignore_index=True)
    if info.empty:
        raise AerotraitError(
            f"No record of {trait} can be used ({why_unused(unused)}). Check that the scenes "
            f"cover the plots and their dates, or raise `within_days` from {days}."
        )
    features = _common(plan, [table for own in tables for table in own])
    families = {family_of(column) for column in features}
    groups = {n: own for n, own in DEFAULT_GROUPS.items() if families >= set(own)}
    side_m = plot_side_m(trial.plots.geometry for trial in measured)
    return SampleTable(info, features, None, groups, side_m), unused


def store_labelling(
    project: ProjectFolder, plan: SceneSamplesPlan, drone: SampleTable, folder: Path
) -> None:
    """Put beside the samples all else that the labels depend on, for a change to retrain."""
    if drone.axis:
        raise AerotraitError("A model of a whole season cannot label one scene. Use combine: rows.")
    drone.write(folder / DRONE_SAMPLES)
    flown = {flight.trial for flight in plan.wanted.flights.values()}
    clips = [clip for trial in sorted(flown) for clip in trial_clips(project, plan, trial)]
    digests = {clip.path.as_posix(): input_digest(clip.path, project.cache) for clip in clips}
    write_json({"plan": plan.model_dump(mode="json"), "clips": digests}, folder / "labelling.json")


def _matched(
    plan: SceneSamplesPlan, trial: Trial
) -> tuple[pd.DataFrame, list[pd.DataFrame], pd.DataFrame]:
    """A trial's samples, their features scene by scene in the same order, and unused records."""
    records, days = trial.measurements(plan.wanted.trait), plan.wanted.within_days
    seen, offers = {}, [pd.DataFrame(columns=["record", "plot_id", "flight", "date", "gap"])]
    for clip in trial_clips(trial.project, plan, trial.name):
        gap = (records["date"].dt.normalize() - pd.Timestamp(clip.date)).dt.days.abs()
        if len(near := records.loc[gap <= days, "plot_id"]):
            plots = trial.plots.geometry[near.unique()]
            seen[clip.scene] = plot_features(clip.path, plots, plan.recipe)
            near = near[near.isin(seen[clip.scene].index)]
            own = {"record": near.index, "plot_id": near, "gap": gap[near.index]}
            offers.append(pd.DataFrame(own).assign(flight=clip.scene, date=str(clip.date)))
    ranked = pd.concat(offers, ignore_index=True).sort_values(["gap", "date", "flight", "record"])
    nearest = ranked.drop_duplicates("record")
    used = nearest.drop_duplicates(["plot_id", "date"]).sort_values(["flight", "record"])
    reason = pd.Series(f"no clear scene within {days} days", records.index, dtype="str")
    reason[records["date"].isna()] = "it has no date to find a scene by"
    reason[nearest["record"].tolist()] = "another visit to the plot is nearer to the scene"
    reason[used["record"].tolist()] = None
    features = [seen[scene].loc[own["plot_id"]] for scene, own in used.groupby("flight")]
    info = _info(trial, used).assign(observed=records["value"][used["record"].tolist()].to_numpy())
    return info, features, unused_records(records, reason).assign(trial=trial.name)


def _info(trial: Trial, used: pd.DataFrame) -> pd.DataFrame:
    own = centres_m(trial.plots).join(pd.DataFrame(trial.plots.drop(columns="geometry")))
    info = used[["plot_id", "flight", "date"]].astype("str").reset_index(drop=True)
    info.insert(1, "trial", trial.name)
    tags = {"year": info["date"].str[:4], **trial.settings.tags}
    return info.assign(**{k: v for k, v in tags.items() if k not in own}).join(own, on="plot_id")


def _common(plan: SceneSamplesPlan, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The columns that all scenes give. A band that one lacks cannot be made up."""
    features = pd.concat(tables, join="inner", ignore_index=True)
    if partial := sorted({column for table in tables for column in table} - set(features)):
        log.warning(
            "%s: %s are left out, because not all scenes give them.", plan.name, listing(partial)
        )
    _require_nir(plan.recipe, features)
    return features


def _require_nir(recipe: Recipe, features: pd.DataFrame) -> None:
    """Without it nearly every index would quietly be missing."""
    has = {code for code, band in SENTINEL_BANDS.items() if f"band_{band}{SUFFIX}" in features}
    wanted, other = ("B08", "B8A") if "nir" in recipe.texture.ranges else ("B8A", "B08")
    if wanted not in has and other in has:
        raise AerotraitError(
            f"The scenes have {other}, but not all have {wanted}. Set `nir: {other}` for them."
        )
