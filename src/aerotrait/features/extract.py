"""From the layers of a flight to a table of features, one row per plot."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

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
from aerotrait.imagery.opening import keeping_small_files
from aerotrait.settings.feature_names import FAMILIES, FeatureName, valid_column
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import INDEX, Layers

_TO_ADD = {"height": "height layer, and no dsm or points", "mask": "multispectral, rgb or index"}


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
    return mosaic_features(Mosaics(plots, layers, recipe), families, cache)


@keeping_small_files()
def mosaic_features(
    mosaics: Mosaics,
    families: Sequence[str],
    cache: Path | None = None,
    optional: Sequence[str] = (),
    on_skip: Callable[[str, AerotraitError], object] = lambda family, error: None,
) -> pd.DataFrame:
    """The same from mosaics, which keep their masks for whatever else is asked of them.

    `optional` families are read along with the others. One that fails is left out, and `on_skip`
    is told of it.
    """
    for family in (asked := {*families, *optional}) - set(FAMILIES):
        raise AerotraitError(f'"{family}" is not a feature family. {suggestion(family, FAMILIES)}')
    parts: dict[str, dict[str, pd.DataFrame]] = {f: {} for f in FAMILIES if f in asked}
    for layer, own in families_by_layer(mosaics.layers).items():
        wanted = [f for f in own if f in parts and mosaics.has(layer)]
        wanted = [f for f in wanted if f != "texture" or formulas_of(f, layer, mosaics.recipe)]
        try:
            tables = _tables(mosaics, layer, wanted, cache)
        except AerotraitError:
            if not (spare := [f for f in wanted if f not in families]):
                raise
            tables = _tables(mosaics, layer, [f for f in wanted if f in families], cache)
            for family in spare:
                try:
                    tables |= _tables(mosaics, layer, [family], cache)
                except AerotraitError as error:
                    on_skip(family, error)
                    del parts[family]
        for family in list(tables):
            parts[family][layer] = tables.pop(family)
    return _joined(parts, mosaics)


def _joined(parts: dict[str, dict[str, pd.DataFrame]], mosaics: Mosaics) -> pd.DataFrame:
    """One table, without the values of plots that a layer covers too little of.

    Its parts are not copied: with 100,000 plots each copy would take a quarter of a GB.
    """
    layers, index, blocks, shares = mosaics.layers, mosaics.plots.index, [], {}
    for by_layer in parts.values():
        for layer in list(by_layer):
            features = by_layer.pop(layer)
            shares[valid_column(layer)] = valid = features["valid"].to_numpy(copy=True)
            features = features.iloc[:, :-1]
            if layers.index:  # a ready-made index takes the place of the computed one
                features = features[[c for c in features if layer_of(c, layers) == layer]]
            if not (covered := enough(valid, layers)).all():
                features = features * np.where(covered, 1, np.nan)[:, None]
            blocks.append(features)
    table = pd.concat([*blocks, pd.DataFrame(shares, range(len(index)))], axis=1)
    return table.set_axis(index.rename("plot_id"))


def _tables(
    mosaics: Mosaics, layer: str, families: list[str], cache: Path | None
) -> dict[str, pd.DataFrame]:
    """The columns of some families of a layer, each followed by the plots' valid share."""
    files = _cache_files(mosaics, layer, families, cache) if cache and families else {}
    tables = {family: read_parquet(file) for family, file in files.items() if file.exists()}
    if missing := [family for family in families if family not in tables]:
        valid, columns = mosaics.read(layer, missing)
        for family in missing:
            names = [name for name in columns if name.family == family]
            block = np.array([*map(columns.pop, names), valid], float).T
            tables[family] = pd.DataFrame(block, columns=[*map(str, names), "valid"], copy=False)
            if files:
                write_parquet(tables[family], files[family])
    return tables


def _cache_files(mosaics: Mosaics, layer: str, families: list[str], cache: Path) -> dict[str, Path]:
    plots, recipe = mosaics.plots, mosaics.recipe
    outlines = hashlib.sha256(b"|".join(o or b"" for o in shapely.to_wkb(plots.to_numpy())))
    settings = content_digest(mosaics.depends_on(layer), cache_dir=cache)
    shared = [outlines.hexdigest(), str(plots.crs), settings, code_digest(__name__)]
    keys = {f: digest_of(layer, f, settings_of(f, layer, recipe), shared) for f in families}
    return {family: cache / "features" / f"{key}.parquet" for family, key in keys.items()}


def explain_missing(columns: Sequence[str], layers: Layers, recipe: Recipe) -> str:
    """Why a flight does not give these feature columns, and what to set."""
    if layers.table:
        return (
            f"{layers.table.file.as_posix()} gives no {listing(columns, 4)}. If it has them under "
            "other headings, name those under the table's `columns`. `aerotrait check` says which "
            "columns are left out."
        )
    mosaics = Mosaics(GeoSeries(), layers, recipe)
    reasons: dict[str, list[str]] = {}
    for column in columns:
        reasons.setdefault(_reason(column, mosaics), []).append(column)
    return " ".join(f"For {listing(own, 3)}: {reason}" for reason, own in reasons.items())


def unscaled_columns(layers: Layers, recipe: Recipe, families: Sequence[str]) -> list[str]:
    """The means that a flight cannot give for want of a scale."""
    mosaics = Mosaics(GeoSeries(), layers, recipe)
    return [
        str(FeatureName(family, image, "mean"))
        for layer in ("multispectral", "rgb")
        for family in families_by_layer(layers)[layer]
        if family in families and family != "texture" and mosaics.has(layer)
        for image, formula in formulas_of(family, layer, recipe).items()
        if obstacle(formula, mosaics.opened(layer)) == "scale"
    ]


def _reason(column: str, mosaics: Mosaics) -> str:
    (family, image, *_), layer = FeatureName.parse(column), layer_of(column, mosaics.layers)
    if family and layer and not mosaics.has(layer):
        other = ", nor that index ready-made" if family == "vi" else ""
        return f"the flight has no {_TO_ADD.get(layer, layer)} layer{other}. Add one."
    if layer and layer.startswith(INDEX):
        return "a ready-made index has no bands to take means of. Train without of_means."
    if layer == "height":
        return (
            "too little ground is visible to know the height. Give the flight a ground layer, or "
            "set its levelling."
        )
    if family and layer and (formula := formulas_of(family, layer, mosaics.recipe).get(image)):
        mosaic = mosaics.opened(layer)
        if (lack := obstacle(formula, mosaic)) == "scale":
            return f"a scale is needed. {mosaic.scale_note}"
        if lack:
            return (
                f"{mosaic.label} has no {lack} band, only {listing(mosaic.bands)}. Check the "
                "layer's bands, or train a model on the features that this camera gives."
            )
    return "the recipe gives no such feature. Train the model again."
