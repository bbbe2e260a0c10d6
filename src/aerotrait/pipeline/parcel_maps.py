"""Registered satellite models applied to parcels: a raster per scene, and means and totals."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.core.files import replacing, write_json
from aerotrait.core.tables import write_csv, write_layers
from aerotrait.features.sentinel.clip_features import SUFFIX, open_clip
from aerotrait.field.plots.layer import in_metres, read_plots
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.sentinel.pins import Clip, read_clips
from aerotrait.imagery.sentinel.pixels import Overlay
from aerotrait.maps.mapping import load_models
from aerotrait.maps.parcels import field_margin, parcel_means, per_area
from aerotrait.maps.plot_map import MappedModel
from aerotrait.maps.rasters import Mapper, write_predictions
from aerotrait.report.field_map import field_map
from aerotrait.report.style import Subject, save_figure
from aerotrait.satellite.clipping import PARCELS
from aerotrait.settings import paths
from aerotrait.settings.plans import SceneMapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.trials import Buffer
from aerotrait.tracking.resolved import resolved_models
from aerotrait.tracking.store import open_store

log = logging.getLogger(__name__)

_BOUNDS = ["value", "lower", "upper"]
_BANDS = (*_BOUNDS, "in_domain", "dissimilarity")


def score_parcels(project: ProjectFolder, name: str) -> None:
    plan, resolved = (
        SceneMapPlan.read(project, name),
        resolved_models(project, name),
    )
    left_off = {entry.reference: entry.reason for entry in resolved if entry.reason}
    with about(f"Map {name}"):
        with open_store(project) as store:
            models = load_models(store, resolved)
        if not (clips := read_clips(project / paths.PARCEL_CLIPS / name, PARCELS)):
            first, last = plan.settings.between
            raise AerotraitError(
                f"No scene from {first} to {last} shows its parcels clear. Widen `between`, and "
                "check that the scenes cover the parcels."
            )
        with replacing(project / paths.MAPS / name) as draft:
            draft.mkdir()
            parcel_map = _ParcelMap.of(plan, models, draft)
            table = parcel_map.table(clips)
            parcel_map.write(table, clips, left_off)
    for reference, reason in left_off.items():
        log.warning("%s is left off the map: %s", reference, reason)
    for model in models:
        _announce(model.column, table)
    log.info("The map is in %s.", (project / paths.MAPS / name).as_posix())


def _announce(name: str, table: pd.DataFrame) -> None:
    scored = table[table[name].notna()]
    log.info(
        "%s: %d parcels scored on %d days.", name, *scored[["parcel_id", "date"]].nunique().tolist()
    )
    if never := sorted(set(table["parcel_id"]) - set(scored["parcel_id"])):
        log.warning("%s: no scene shows enough of %s clear.", name, listing(never))
    if strange := int((scored[f"{name}_in_domain_share"] < 0.5).sum()):
        log.warning(
            "%s: in %d of %d means, most pixels are unlike the training pixels. Their intervals do "
            "not hold: see the column %s_in_domain_share.",
            *(name, strange, len(scored), name),
        )


@dataclass(frozen=True)
class _ParcelMap:
    plan: SceneMapPlan
    models: list[MappedModel]
    inner: gpd.GeoSeries
    """The parcels less their buffer, by position: what is scored."""
    parcels: gpd.GeoDataFrame
    folder: Path

    @classmethod
    def of(cls, plan: SceneMapPlan, models: list[MappedModel], folder: Path) -> "_ParcelMap":
        layer = plan.settings.parcels
        whole = read_plots(layer.model_copy(update={"buffer_m": Buffer()}))
        whole = whole.rename(columns={"plot_id": "parcel_id"})
        whole["area_ha"] = in_metres(whole.geometry).area / 10_000
        return cls(plan, models, read_plots(layer).geometry, whole, folder)

    @property
    def simulated(self) -> bool:
        return self.plan.simulated or any(model.packaged.card.simulated for model in self.models)

    def table(self, clips: list[Clip]) -> pd.DataFrame:
        """A row for each parcel and day, from the scene of that day that shows most of it."""
        rows = pd.concat(map(self._scored, clips)).rename_axis("at").reset_index()
        rows = rows.sort_values(["at", "date", "clear_share"], ascending=[True, True, False])
        rows = rows.drop_duplicates(["at", "date"]).set_index("at")
        own = pd.DataFrame(self.parcels.drop(columns="geometry"))
        if clashes := set(own) & set(rows):
            raise AerotraitError(f'Two columns would be "{min(clashes)}". Rename the tag.')
        table = own.join(rows)
        return table.assign(simulated=True) if self.simulated else table

    def _scored(self, clip: Clip) -> pd.DataFrame:
        columns, clear = [], pd.Series(dtype=float)
        for model in self.models:
            target = self.folder / f"{model.column}.{clip.scene}.tif"
            with about(f"Model {model.reference}"):
                means = self._mapped(model, clip, target)
            if not (clear := means["clear"]).any():
                target.unlink()
            columns.append(
                self._columns(model, means[clear >= self.plan.settings.min_clear - 1e-9])
            )
        table = pd.DataFrame({"date": str(clip.date), "scene": clip.scene, "clear_share": clear})
        return pd.concat([table, *columns], axis=1)

    def _mapped(self, model: MappedModel, clip: Clip, target: Path) -> pd.DataFrame:
        """Write the raster of one scene, and give its means."""
        packaged, card = model.packaged, model.packaged.card
        needed = packaged.estimator.feature_names
        if not all(column.endswith(SUFFIX) for column in needed):
            raise AerotraitError("It learned from flights. Name it under `maps` instead.")
        with open_clip(clip.path, card.recipe) as scene:
            overlay = Overlay(scene.grid, self.inner)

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

            tags = {"model": card.name, "version": str(model.version), "unit": card.trait.unit}
            tags |= {"date": str(clip.date), "simulated": str(self.simulated).lower()}
            mapper = Mapper(packaged.predict, _BANDS, None, len(needed))
            write_predictions(overlay.grid, features, mapper, target, card.tags() | tags)
        return parcel_means(target, overlay)

    def _columns(self, model: MappedModel, means: pd.DataFrame) -> pd.DataFrame:
        card, name = model.packaged.card, model.column
        tag, bounds = card.metrics.get("validation_tag"), means[_BOUNDS].copy()
        field_tags = self.plan.settings.field_tags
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
            totals = bounds.mul(self.parcels["area_ha"][bounds.index] * 10_000 / per[1], axis=0)
            table[[f"{name}_total{end}" for end in ("", "_lower", "_upper")]] = totals.to_numpy()
        return table

    def write(self, table: pd.DataFrame, clips: list[Clip], left_off: dict[str, str]) -> None:
        write_csv(table, self.folder / "parcels.csv")
        shapes = self.parcels.geometry[table.index].array
        write_layers(
            {PARCELS: gpd.GeoDataFrame(table, geometry=shapes)}, self.folder / "parcels.gpkg"
        )
        about_it = {"simulated": self.simulated, "models": dict(self._provenance())}
        about_it |= {"left_off": left_off, "scenes": [clip.scene for clip in clips]}
        write_json(about_it | {"inputs": self.plan.inputs}, self.folder / "map.json")
        for model in self.models:
            if len(scored := table[table[model.column].notna()]):
                self._draw(model, scored)

    def _provenance(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for model in self.models:
            card = model.packaged.card
            per = per_area(card.trait.unit)
            units = {"unit": card.trait.unit, "total_unit": per and per[0]}
            own = {"model": card.name, "version": model.version, **card.tags(), **units}
            yield model.column, own | {"nested": card.metrics["nested"]}

    def _draw(self, model: MappedModel, scored: pd.DataFrame) -> None:
        """The last of the days on which most parcels were clear."""
        card, name = model.packaged.card, model.column
        date = scored["date"].value_counts().sort_index(ascending=False).idxmax()
        rows = scored[scored["date"] == date].reindex(self.parcels.index)
        caption = f"{card.name} version {model.version}\nNested validation: {card.metrics.accuracy}"
        subject = Subject(card.trait_name, card.trait.unit, self.simulated)
        outside = rows[f"{name}_in_domain_share"] < 0.5
        shapes, title = in_metres(self.parcels.geometry), f"Mean {name}: {date}"
        figure = field_map(shapes, rows[name], title, caption, subject, None, outside)
        save_figure(figure, self.folder / f"{name}.png")
