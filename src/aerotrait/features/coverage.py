"""Which layer a feature comes from, and which plots the layers cover well enough to be used."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.settings.feature_names import FeatureName, valid_column
from aerotrait.settings.schema.layers import INDEX, Layers

# `height` and `mask` are derived from the flight's own layers, and read like them.
_FAMILIES_OF_LAYER: dict[str, tuple[str, ...]] = {
    "multispectral": ("bands", "vi", "texture"),
    "rgb": ("rgb", "texture"),
    "thermal": ("thermal",),
    "dsm": ("dsm", "elevation"),
    "height": ("height",),
    "mask": ("cover",),
    "table": ("table",),
}


def families_by_layer(layers: Layers) -> dict[str, tuple[str, ...]]:
    """Every layer that a flight may have, with each of its ready-made indices as one."""
    return _FAMILIES_OF_LAYER | {INDEX + name: ("vi",) for name in layers.index}


def layer_of(column: str, layers: Layers | None = None) -> str | None:
    """The layer that a feature column comes from: as a rule, or in the flight with these `layers`.

    >>> layer_of("vi_ndvi_mean"), layer_of("texture_grey_asm"), layer_of("plot_id")
    ('multispectral', 'rgb', None)
    """
    family, image, *_ = FeatureName.parse(column)
    if family == "texture":
        return texture_layer(image)
    if family == "vi" and layers and image in layers.index:
        return INDEX + image
    return next((layer for layer, own in _FAMILIES_OF_LAYER.items() if family in own), None)


def texture_layer(image: str) -> str:
    """The layer that one of a recipe's `texture.layers` is an image of."""
    return "rgb" if image == "grey" or image.split("_")[0] == "rgb" else "multispectral"


def is_covered(table: pd.DataFrame, layers: Layers, columns: Sequence[str]) -> pd.Series:
    """True for the plots where every layer behind these feature columns has enough valid pixels.

    A plot in which a canopy mask leaves no pixel has nothing to be judged by, and is false too.
    """
    names = table.columns.tolist()
    layer_by_column = {column: layer_of(column, layers) for column in {*names, *columns}}
    of_table = np.array([layer_by_column[column] for column in names])
    covered, known = np.ones(len(table), bool), table.notna().to_numpy()
    for layer in filter(None, {layer_by_column[column] for column in columns}):
        covered &= enough(np.asarray(table.get(valid_column(layer), 0.0)), layers)
        if (own := of_table == layer).any():
            covered &= known[:, own].any(axis=1)
    return pd.Series(covered, table.index)


def enough(valid: Any, layers: Layers) -> Any:
    """Whether shares of valid pixels reach the flight's limit, rounding errors aside."""
    return valid >= layers.min_valid - 1e-6
