"""Satellite models applied to parcels: a raster for each scene, and their means and totals."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from geopandas import GeoSeries

from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.features.sentinel.clip_features import open_clip
from aerotrait.field.plots.layer import in_metres, read_plots
from aerotrait.imagery.opening import open_file
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.sentinel.pins import Clip
from aerotrait.imagery.sentinel.pixels import Overlay
from aerotrait.maps.plot_map import MappedModel
from aerotrait.maps.rasters import Mapper, write_predictions
from aerotrait.maps.trait_map import PARCELS, TraitMap, is_simulated
from aerotrait.maps.units import per_area
from aerotrait.modelling.model.intervals import quantile_of
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.plans import SceneMapPlan
from aerotrait.settings.schema.trials import Buffer

_BOUNDS = ["value", "lower", "upper"]
_BANDS = (*_BOUNDS, "in_domain", "dissimilarity")


def map_parcels(
    plan: SceneMapPlan,
    models: list[MappedModel],
    left_off: dict[str, str],
    clips: list[Clip],
    folder: Path,
) -> TraitMap:
    """Write a raster for each model and scene, and give each parcel's means on each day."""
    settings, simulated = plan.settings, is_simulated(plan, models)
    if not clips:
        first, last = settings.between
        raise AerotraitError(
            f"No scene from {first} to {last} shows its parcels clear. Widen `between`, and "
            "check that the scenes cover the parcels."
        )
    # The buffer is left out of the means, but not of the areas that give the totals.
    inner, scenes = read_plots(settings.parcels).geometry, []
    parcels = read_plots(settings.parcels.model_copy(update={"buffer_m": Buffer()}))
    parcels = parcels.rename(columns={"plot_id": "parcel_id"})
    parcels["area_ha"] = in_metres(parcels.geometry).area / 10_000
    for clip in clips:
        columns, clear = [], pd.Series(dtype=float)
        for model in models:
            target = folder / f"{model.column}.{clip.scene}.tif"
            with about(f"Model {model.reference}"):
                means = _map_scene(model, clip, inner, target, simulated)
            if not (clear := means["clear"]).any():
                target.unlink()
            means = means[clear >= settings.min_clear - 1e-9]
            columns.append(_columns(model, means, parcels["area_ha"], settings.field_tags))
        labels = pd.DataFrame({"date": str(clip.date), "scene": clip.scene, "clear_share": clear})
        scenes.append(pd.concat([labels, *columns], axis=1))
    table = _by_day(parcels, pd.concat(scenes))
    table = table.assign(simulated=True) if simulated else table
    shapes = {PARCELS: parcels.set_index("parcel_id")}
    return TraitMap(plan, models, left_off, table, shapes, [clip.scene for clip in clips])


def _by_day(parcels: pd.DataFrame, scenes: pd.DataFrame) -> pd.DataFrame:
    """A row for each parcel and day, from the scene of that day that shows most of it."""
    rows = scenes.rename_axis("at").reset_index()
    rows = rows.sort_values(["at", "date", "clear_share"], ascending=[True, True, False])
    rows = rows.drop_duplicates(["at", "date"]).set_index("at")
    own = pd.DataFrame(parcels.drop(columns="geometry"))
    if clashes := set(own) & set(rows):
        raise AerotraitError(f'Two columns would be "{min(clashes)}". Rename the tag.')
    return own.join(rows).reset_index(drop=True)


def _map_scene(
    model: MappedModel, clip: Clip, parcels: GeoSeries, target: Path, simulated: bool
) -> pd.DataFrame:
    """Write the raster of one scene, and give its means."""
    needed = model.packaged.estimator.feature_names
    if not all(FeatureName.parse(column).sentinel for column in needed):
        raise AerotraitError("It learned from flights. Name it under `maps` instead.")
    with open_clip(clip.path, model.card.recipe) as scene:
        overlay = Overlay(scene.grid, parcels)

        def features(part: Grid) -> pd.DataFrame:
            window = overlay.grid.window_of(part)
            assert window is not None
            pixels = overlay.pixels(window)
            cell = (pixels["row"] - window.row_off) * part.width + pixels["column"]
            pixels = pixels.set_axis(cell - window.col_off)
            table = scene.features(window, pixels[~pixels.index.duplicated()])
            if lacking := [column for column in needed if column not in table]:
                raise AerotraitError(
                    f"The scene of {clip.date} lacks a band for {listing(lacking, 3)}. Use "
                    "scenes with the bands that the model was trained on."
                )
            return table

        tags = {"version": str(model.version), "date": str(clip.date)}
        tags["simulated"] = str(simulated).lower()
        mapper = Mapper(model.card, model.packaged.predict, _BANDS, len(needed))
        write_predictions(overlay.grid, features, mapper, target, tags)
    return parcel_means(target, overlay)


def _columns(
    model: MappedModel, means: pd.DataFrame, areas_ha: pd.Series, field_tags: Collection[str]
) -> pd.DataFrame:
    card, name, bounds = model.card, model.column, means[_BOUNDS].copy()
    tag = card.metrics.validation_tag
    margin = field_margin(model.packaged.out_of_fold, tag, field_tags, card.search.level)
    # Without held-out fields to tell, every pixel is taken to err the same way.
    if np.isfinite(margin):
        bounds["lower"], bounds["upper"] = bounds["value"] - margin, bounds["value"] + margin
    lowest, highest = card.trait.range or (-np.inf, np.inf)
    bounds["lower"] = np.minimum(bounds["lower"].clip(lowest, highest), bounds["value"])
    bounds["upper"] = np.maximum(bounds["upper"].clip(lowest, highest), bounds["value"])
    table = bounds.set_axis([name, f"{name}_lower", f"{name}_upper"], axis=1)
    table[f"{name}_in_domain_share"] = means["in_domain"]
    if per := per_area(card.trait.unit):
        totals = bounds.mul(areas_ha[bounds.index] * 10_000 / per[1], axis=0)
        table[[f"{name}_total{end}" for end in ("", "_lower", "_upper")]] = totals.to_numpy()
    return table


def parcel_means(raster: Path, parcels: Overlay) -> pd.DataFrame:
    """By parcel position: the mean of each band over the scored pixels, and their `clear` share."""
    with open_file(raster, raster) as dataset:
        parts = [pd.DataFrame(columns=[*dataset.descriptions, "scored", "pixels"], dtype=float)]
        for block, pixels in parcels.blocks():
            rows, columns = pixels["row"] - block.row_off, pixels["column"] - block.col_off
            values = dataset.read(window=block)[:, rows, columns].T.astype(float)
            table = pd.DataFrame(values, columns=list(dataset.descriptions))
            table = table.assign(scored=table["value"].notna() * 1.0, pixels=1.0)
            parts.append(table.groupby(pixels["shape"]).sum(min_count=1))
    sums = pd.concat(parts).groupby(level=0).sum(min_count=1)
    scored, pixels = sums.pop("scored"), sums.pop("pixels")
    means = sums.div(scored.where(scored > 0), axis=0)
    return means.assign(clear=scored / pixels * parcels.share_inside[sums.index.astype(int)])


def field_margin(
    held_out: pd.DataFrame, tag: str | None, field_tags: Collection[str], level: float
) -> float:
    """How far the mean of a held-out field on one date was off, at most, at this level.

    The errors of a field's pixels go together, so they do not average out as independent ones
    would. It is infinite where too few fields were held out to tell, and where the validation's
    `tag` is none of the `field_tags`: over a site or a trial, the fields' errors would cancel.
    """
    if tag not in field_tags or tag not in held_out:
        return np.inf
    errors = held_out["predicted"] - held_out["observed"]
    means = errors.groupby([held_out[tag], held_out["date"]]).mean()
    return quantile_of(means.abs().to_numpy(), level)
