"""From the layers of a flight to a table of features, one row per plot."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries

from aerotrait.core.digests import code_digest, content_digest, digest_of
from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.features.coverage import enough, families_by_layer, layer_of
from aerotrait.features.families import formulas_of, obstacle, settings_of
from aerotrait.features.mosaics import Mosaics
from aerotrait.settings.groups import FAMILIES, family_of
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import INDEX, Layers

_TO_ADD = {"height": "height layer, and no dsm or points", "mask": "multispectral, rgb or index"}


class _Part(NamedTuple):
    layer: str
    features: pd.DataFrame
    valid: np.ndarray


def extract_features(
    plots: GeoSeries,
    layers: Layers,
    recipe: Recipe,
    families: Sequence[str],
    cache: Path | None = None,
) -> pd.DataFrame:
    """The features of each plot, and `valid_<layer>`: its share of valid pixels in each layer read.

    Families that the layers cannot give are skipped. A plot gets NaN from a layer that covers less
    than `layers.min_valid` of it. With a `cache` folder, each family is computed once for the same
    plots, files, settings and code.
    """
    return scene_features(Mosaics(plots, layers, recipe), families, cache)


def scene_features(
    scene: Mosaics, families: Sequence[str], cache: Path | None = None
) -> pd.DataFrame:
    """The same for a scene, which keeps its masks for whatever else is asked of it."""
    for family in set(families) - set(FAMILIES):
        raise AerotraitError(f'"{family}" is not a feature family. {suggestion(family, FAMILIES)}')
    parts: dict[str, list[_Part]] = {family: [] for family in FAMILIES}
    for layer, own in families_by_layer(scene.layers).items():
        wanted = [f for f in own if f in families and scene.has(layer)]
        wanted = [f for f in wanted if f != "texture" or formulas_of(f, layer, scene.recipe)]
        tables = _tables(scene, layer, wanted, cache)
        for family in wanted:
            parts[family].append(_covered(layer, tables.pop(family), scene.layers))
    return _joined([part for own in parts.values() for part in own], scene.plots.index)


def _covered(layer: str, table: pd.DataFrame, layers: Layers) -> _Part:
    """A family's columns, without the values of plots that the layer covers too little of."""
    features, valid = table.iloc[:, :-1], table["valid"].to_numpy(copy=True)
    if layers.index:  # a ready-made index takes the place of the computed one
        features = features[[column for column in features if layer_of(column, layers) == layer]]
    if not (covered := enough(valid, layers)).all():
        features = features * np.where(covered, 1, np.nan)[:, None]
    return _Part(layer, features, valid)


def _joined(parts: list[_Part], index: pd.Index) -> pd.DataFrame:
    """One table, without a copy: with 100,000 plots each would take a quarter of a GB."""
    shares = pd.DataFrame({f"valid_{part.layer}": part.valid for part in parts}, range(len(index)))
    table = pd.concat([*(part.features for part in parts), shares], axis=1)
    return table.set_axis(index.rename("plot_id"))


def _tables(
    scene: Mosaics, layer: str, families: list[str], cache: Path | None
) -> dict[str, pd.DataFrame]:
    """The columns of some families of a layer, each followed by the plots' valid share."""
    files = _cache_files(scene, layer, families, cache) if cache and families else {}
    tables = {family: read_parquet(file) for family, file in files.items() if file.exists()}
    if missing := [family for family in families if family not in tables]:
        found = scene.read(layer, missing)
        for family in missing:
            tables[family] = _one_block(found.columns.pop(family) | {"valid": found.valid})
            if files:
                write_parquet(tables[family], files[family])
    return tables


def _one_block(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame(np.array([*columns.values()], float).T, columns=[*columns], copy=False)


def _cache_files(scene: Mosaics, layer: str, families: list[str], cache: Path) -> dict[str, Path]:
    outlines = hashlib.sha256(b"|".join(o or b"" for o in shapely.to_wkb(scene.plots.to_numpy())))
    settings = content_digest(scene.depends_on(layer), cache_dir=cache)
    shared = [outlines.hexdigest(), str(scene.plots.crs), settings, code_digest(__name__)]
    keys = {f: digest_of(layer, f, settings_of(f, layer, scene.recipe), shared) for f in families}
    return {family: cache / "features" / f"{key}.parquet" for family, key in keys.items()}


def explain_missing(columns: Sequence[str], layers: Layers, recipe: Recipe) -> str:
    """Why a flight does not give these feature columns, and what to set."""
    scene = Mosaics(GeoSeries(), layers, recipe)
    reasons: dict[str, list[str]] = {}
    for column in columns:
        reasons.setdefault(_reason(column, scene), []).append(column)
    return " ".join(f"For {listing(own, 3)}: {reason}" for reason, own in reasons.items())


def _reason(column: str, scene: Mosaics) -> str:
    family, layer = family_of(column), layer_of(column, scene.layers)
    if family and layer and not scene.has(layer):
        other = ", nor that index ready-made" if family == "vi" else ""
        return f"the flight has no {_TO_ADD.get(layer, layer)} layer{other}. Add one."
    if layer and layer.startswith(INDEX):
        return "a ready-made index has no bands to take means of. Train without of_means."
    if layer == "height":
        return (
            "too little ground is visible to know the height. Give the flight a ground layer, or "
            "set its levelling."
        )
    formulas = formulas_of(family, layer, scene.recipe) if family and layer else {}
    # Of sr and sr_rededge, the longer name is the one in vi_sr_rededge_mean.
    for name in sorted(formulas, key=len, reverse=True):
        if family and layer and column.startswith(f"{FAMILIES[family]}{name}_"):
            mosaic = scene.opened(layer)
            if (lack := obstacle(formulas[name], mosaic)) == "scale":
                return f"a scale is needed. {mosaic.scale_note}"
            if lack:
                return (
                    f"{mosaic.label} has no {lack} band, only {listing(mosaic.bands)}. Check the "
                    "layer's bands, or train a model on the features that this camera gives."
                )
            break
    return "the recipe gives no such feature. Train the model again."
