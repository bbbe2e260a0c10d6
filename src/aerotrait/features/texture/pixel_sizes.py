"""The pixel sizes behind texture, which means something else at another size."""

import math
from collections.abc import Iterable, Mapping
from statistics import median

from aerotrait.core.errors import AerotraitError, about
from aerotrait.features.coverage import texture_layer
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.texture import Texture

PixelSizes = dict[str, dict[str, list[float]]]
"""By layer and flight, the sides in metres of its images' pixels."""

_REMEDY = "or train with a larger features.texture.pixel_tolerance"


def pixel_sizes(flights: Mapping[str, Flight], columns: Iterable[str]) -> PixelSizes:
    """Of the layers whose texture is among these columns. Without texture, no file is opened."""
    names = map(FeatureName.parse, columns)
    layers = {texture_layer(name.image) for name in names if name.family == "texture"}
    sizes: PixelSizes = {}
    for name, flight in flights.items():
        for key, layer in flight.layers().rasters().items():
            if key in layers:
                with about(f"Flight {name}"):
                    grids = [image.grid for image in open_mosaic(layer).images]
                sides = {round(math.sqrt(math.prod(grid.resolution_m())), 6) for grid in grids}
                sizes.setdefault(key, {})[name] = sorted(sides)
    return sizes


def shared_pixel_m(sizes: PixelSizes, settings: Texture) -> dict[str, float]:
    """Each layer's size for a model to keep. Training flights that differ much are refused."""
    shared = {}
    for layer, flights in sizes.items():
        found = sorted((side, name) for name, sides in flights.items() for side in sides)
        (fine_m, fine), (coarse_m, coarse) = found[0], found[-1]
        if _differ(fine_m, coarse_m, settings):
            raise AerotraitError(
                f"Texture depends on pixel size, and the {layer} pixels are {_cm(fine_m)} in "
                f"flight {fine} but {_cm(coarse_m)} in flight {coarse}. Choose flights of one "
                f"size, export the mosaics at one size, leave texture out, {_REMEDY}."
            )
        shared[layer] = median(side for side, _ in found)
    return shared


def require_pixel_m(sizes: PixelSizes, trained_m: Mapping[str, float], settings: Texture) -> None:
    """Refuse flights whose pixels are far from those that a model learned texture on."""
    for layer, wanted_m in trained_m.items():
        for name, sides in sizes.get(layer, {}).items():
            if other := [side for side in sides if _differ(side, wanted_m, settings)]:
                raise AerotraitError(
                    f"Flight {name} cannot be scored. The model uses texture, which it learned on "
                    f"{layer} pixels of {_cm(wanted_m)}, and this flight's are {_cm(other[0])}. "
                    f"Export the mosaic at that size, use a model without texture, {_REMEDY}."
                )


def _differ(one_m: float, other_m: float, settings: Texture) -> bool:
    return round(max(one_m, other_m) / min(one_m, other_m) - 1, 6) > settings.pixel_tolerance


def _cm(side_m: float) -> str:
    return f"{side_m * 100:.3g} cm"
