"""The columns of each family, from the mosaic of its layer."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from geopandas import GeoSeries

from aerotrait.core.errors import listing
from aerotrait.features.coverage import texture_layer
from aerotrait.features.formulas import Formula, parse
from aerotrait.features.indices import chosen, formula_named
from aerotrait.features.texture.glcm import DEFAULT_LAYERS, GREY
from aerotrait.features.texture.haralick import plot_textures
from aerotrait.features.zonal.measure import Summary, value_statistics, zonal_statistics
from aerotrait.imagery.bands import RGB, VALUE
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.zones import NoValidPixelsError
from aerotrait.settings.feature_names import RELATIVE, FeatureName
from aerotrait.settings.schema.features import OF_MEANS, STATISTICS, Recipe
from aerotrait.settings.schema.layers import BANDS, INDEX
from aerotrait.settings.schema.texture import Texture

log = logging.getLogger(__name__)

ELEVATION = ("mean", "median", "min", "max", "p5", "p10", "p25", "p75", "p90", "p95")
SPREADS = {
    "range": ("max", "min"),
    "iqr": ("p75", "p25"),
    "p90_p10": ("p90", "p10"),
    "p95_p5": ("p95", "p5"),
    "p90_median": ("p90", "median"),
    "median_p10": ("median", "p10"),
    "max_median": ("max", "median"),
}
HEIGHT = (*STATISTICS, "p95", "p99")

Columns = dict[FeatureName, np.ndarray]
Reading = tuple[np.ndarray, Columns]
"""Each plot's share of valid pixels, and the columns of some families."""


def formulas_of(family: str, layer: str, recipe: Recipe) -> dict[str, Formula]:
    """The named formulas that a recipe asks of a family on a layer, whatever its bands."""
    if layer.startswith(INDEX):
        return {layer.removeprefix(INDEX): parse(VALUE)}
    if family == "bands":
        return {band: parse(band) for band in BANDS}
    if family in ("vi", "rgb"):
        return chosen(recipe, family)
    if family != "texture":
        return {}
    names = [name.lower() for name in recipe.texture.layers or DEFAULT_LAYERS]
    return {
        name: parse(GREY) if name == "grey" else formula_named(name.removeprefix("rgb_"), recipe)
        for name in names
        if texture_layer(name) == layer
    }


def settings_of(family: str, layer: str, recipe: Recipe) -> list[object]:
    """The parts of a recipe that decide a family's columns, given its pixels."""
    texts = {name: formula.text for name, formula in formulas_of(family, layer, recipe).items()}
    if family == "texture":
        return [texts, recipe.texture]
    return [texts, (texts or family == "thermal") and recipe.statistics]


def measure(
    plots: GeoSeries,
    layer: str,
    mosaic: Mosaic | None,
    families: Sequence[str],
    recipe: Recipe,
    canopy_c: float | None = None,
) -> Reading:
    """Compute families of one layer. Those made of statistics share one reading of it.

    `canopy_c` is the flight's `canopy_temperature`, where the `plots` are not its own.
    """
    of_pixels = [name for name in recipe.statistics if name != OF_MEANS]
    if layer == "height" or mosaic is None:
        return _height(plots, mosaic)
    if layer == "dsm":
        return _surface(plots, mosaic)
    if layer == "thermal":
        return _thermal(plots, mosaic, of_pixels or ["mean"], canopy_c)
    if mosaic.index:
        valid, found = value_statistics(plots, mosaic, of_pixels)
        return valid, _named("vi", found, of_pixels, mosaic.index)
    formulas = _possible(layer, families, mosaic, recipe)
    texture: Columns = {}
    images = {name.image: f for name, f in formulas.items() if name.family == "texture"}
    others = {name: f for name, f in formulas.items() if name.family != "texture"}
    if images:
        valid, texture = plot_textures(plots, mosaic, images, texture_settings(recipe))
        if not others:
            return valid, texture
    valid, spectral = _spectral(plots, mosaic, others, recipe.statistics)
    return valid, spectral | texture


def texture_settings(recipe: Recipe) -> Texture:
    """The recipe's, with the full range for the channels of a colour mosaic."""
    own = {name.lower(): limits for name, limits in recipe.texture.ranges.items()}
    ranges = {f"rgb_{channel}": (0.0, 1.0) for channel in RGB} | own
    return recipe.texture.model_copy(update={"ranges": ranges})


def obstacle(formula: Formula, mosaic: Mosaic) -> str | None:
    """What a mosaic lacks to give a formula: a band, or "scale"."""
    lacking = [band for band in BANDS if band in formula.bands and band not in mosaic.bands]
    return lacking[0] if lacking else "scale" if not mosaic.scale and formula.degree != 0 else None


def _possible(
    layer: str, families: Sequence[str], mosaic: Mosaic, recipe: Recipe
) -> dict[FeatureName, Formula]:
    """The formulas that the mosaic gives. The user is told of the others."""
    kept = {}
    left_out: dict[str, list[FeatureName]] = {}
    for family in families:
        for name, formula in formulas_of(family, layer, recipe).items():
            if (lack := obstacle(formula, mosaic)) is None:
                kept[FeatureName(family, name)] = formula
            elif lack == "scale" or not (family == "bands" or "all" in recipe.indices):
                left_out.setdefault(lack, []).append(FeatureName(family, name))
    for lack, names in left_out.items():
        if lack == "scale":
            log.warning(
                "%s Until then these are left out: %s.", mosaic.scale_note, listing(names, 20)
            )
        else:
            log.info("%s has no %s band, so it gives no %s.", mosaic.label, lack, listing(names))
    return kept


def _spectral(
    plots: GeoSeries, mosaic: Mosaic, formulas: dict[FeatureName, Formula], statistics: list[str]
) -> Reading:
    of_pixels = [name for name in statistics if name != OF_MEANS]
    needed = list(formulas.values()) if of_pixels else []
    bands = {band: parse(band) for band in mosaic.bands if OF_MEANS in statistics}
    signed = [parse(band) for band in mosaic.negative if any(band in f.bands for f in needed)]
    ranked = [*of_pixels, *(["median"] if signed else [])]
    summary = zonal_statistics(plots, mosaic, [*needed, *bands.values(), *signed], ranked)
    _drop_mostly_undefined(summary, signed, mosaic.label)
    means = {band: summary.statistics[formula, "mean"] for band, formula in bands.items()}
    columns = {}
    for (family, image, *_), formula in formulas.items():
        for statistic in statistics:
            if statistic == OF_MEANS and image not in means:
                values = _finite(formula(means))
            else:
                statistic = "mean" if statistic == OF_MEANS else statistic
                values = summary.statistics[formula, statistic]
            columns[FeatureName(family, image, statistic)] = values
    return summary.valid, columns


def _drop_mostly_undefined(summary: Summary, bands: Sequence[Formula], label: str) -> None:
    """Where most of a plot is negative in a band, the rest does not stand for its indices."""
    for band in bands:
        if (spoiled := summary.statistics[band, "median"] < 0).any():
            log.warning(
                "%s: most of %s is negative in %d plots, which get no index of it. Check the "
                "calibration, and the layer's offset.",
                *(label, band.text, spoiled.sum()),
            )
            for (formula, _), values in summary.statistics.items():
                if formula != band and band.bands <= formula.bands:
                    values[spoiled] = np.nan


def _surface(plots: GeoSeries, mosaic: Mosaic) -> Reading:
    valid, of = value_statistics(plots, mosaic, ELEVATION)
    with np.errstate(all="ignore"):
        of["cv"] = _finite(of["std"] / of["mean"])
    of |= {name: of[high] - of[low] for name, (high, low) in SPREADS.items()}
    return valid, _named("dsm", of, ["std", *SPREADS]) | _named("elevation", of, [*ELEVATION, "cv"])


def canopy_temperature(plots: GeoSeries, mosaic: Mosaic) -> float:
    """The median of the plots' mean temperatures."""
    return _median_plot(*value_statistics(plots, mosaic, ["mean"]))


def _median_plot(valid: np.ndarray, of: dict[str, np.ndarray]) -> float:
    known = of["mean"][(valid >= valid.max() / 2) & np.isfinite(of["mean"])]
    return float(np.median(known)) if len(known) else np.nan


def _thermal(plots: GeoSeries, mosaic: Mosaic, names: list[str], canopy_c: float | None) -> Reading:
    valid, of = value_statistics(plots, mosaic, names)
    canopy_c = _median_plot(valid, of) if canopy_c is None else canopy_c
    above = {name: of[name] - canopy_c for name in names if name != "std"}
    return valid, _named("thermal", of, names) | _named("thermal", above, above, RELATIVE)


def _height(plots: GeoSeries, mosaic: Mosaic | None) -> Reading:
    """Unknown heights are no error, since the default groups ask every DSM for them."""
    if mosaic is not None:
        with suppress(NoValidPixelsError):
            valid, of = value_statistics(plots, mosaic, HEIGHT)
            return valid, _named("height", of, HEIGHT)
    return np.zeros(len(plots)), {}


def _named(family: str, of: dict[str, np.ndarray], keys: Iterable[str], image: str = "") -> Columns:
    return {FeatureName(family, image, statistic): of[statistic] for statistic in keys}


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
