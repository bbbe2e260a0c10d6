"""Scenes in the place of flights: what they show of a trial, and which record takes which."""

import datetime as dt
from collections.abc import Iterable, Sequence

import pandas as pd
from geopandas import GeoSeries

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.trial import Trial
from aerotrait.features.sentinel.clip_features import plot_features
from aerotrait.field.records.readings import unused_records
from aerotrait.imagery.sentinel.pins import Clip
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.plans import Scene
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.satellite import SENTINEL_BANDS


def scene_of(trial: Trial, *clips: Clip) -> Scene:
    """Clips of one day."""
    date = clips[0].date
    tags = {"date": str(date), "year": str(date.year), **trial.settings.tags, "trial": trial.name}
    return Scene(trial=trial.name, date=date, tags=tags, clips=[clip.path for clip in clips])


def scene_features(scene: Scene, plots: GeoSeries, recipe: Recipe) -> pd.DataFrame:
    """Each plot's features in the first clip that shows it wholly clear, and NaN if none does."""
    tables = [plot_features(path, plots, recipe) for path in scene.clips]
    table = pd.concat([own for own in tables if len(own)] or tables, join="inner")
    return table[~table.index.duplicated()].reindex(plots.index)


def clear_plots(clip: Clip, plots: GeoSeries) -> pd.Index:
    return plot_features(clip.path, plots, Recipe(indices=[])).index


def clips_near(clips: Iterable[Clip], date: dt.date, days: int) -> list[Clip]:
    """The nearest first."""
    near = (clip for clip in clips if abs((clip.date - date).days) <= days)
    return sorted(near, key=lambda clip: abs(clip.date - date))


def match_to_scenes(
    trial: Trial, trait: str, clips: Sequence[Clip], days: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As `Trial.matched`, where each record takes the nearest clip in which its plot is clear."""
    records = trial.measurements(trait)
    offers = [records[:0].assign(gap=0, day=None, flight="")]
    for clip in clips:
        gap = (records["date"].dt.normalize() - pd.Timestamp(clip.date)).dt.days.abs()
        if len(near := records.assign(gap=gap, day=clip.date, flight=clip.scene)[gap <= days]):
            clear = clear_plots(clip, trial.plots.geometry[near["plot_id"].unique()])
            offers.append(near[near["plot_id"].isin(clear)])
    ranked = pd.concat(offers).rename_axis("record").sort_values(["gap", "day", "flight", "record"])
    nearest = ranked[~ranked.index.duplicated()]
    used = nearest.drop_duplicates(["plot_id", "day"]).sort_index()
    reason = pd.Series(f"no clear scene within {days} days", records.index, dtype="str")
    reason[records["date"].isna()] = "it has no date to find a scene by"
    reason[nearest.index] = "another visit to the plot is nearer to the scene"
    reason[used.index] = None
    return used[["plot_id", "flight", "value"]], unused_records(records, reason)


def require_nir(recipe: Recipe, columns: Sequence[str]) -> None:
    """Without it nearly every index would quietly be missing."""
    bands = {name.image for name in map(FeatureName.parse, columns) if name.family == "bands"}
    wanted, other = ("B08", "B8A") if "nir" in recipe.texture.ranges else ("B8A", "B08")
    if SENTINEL_BANDS[wanted] not in bands and SENTINEL_BANDS[other] in bands:
        raise AerotraitError(
            f"The scenes have {other}, but not all have {wanted}. Set `nir: {other}` for them."
        )
