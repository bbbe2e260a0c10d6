"""What a user needs to judge the canopy masks of a flight."""

from dataclasses import dataclass

import numpy as np

from aerotrait.features.coverage import families_by_layer
from aerotrait.features.masks.reference import MaskAccuracy, mask_accuracy, preview
from aerotrait.features.mosaics import Mosaics


@dataclass(frozen=True)
class MaskReview:
    """One mask of a flight."""

    applies_to: tuple[str, ...]
    """The layers that it masks, and `cover` if it gives that."""
    method: str
    thresholds: dict[str, float]
    preview: np.ndarray
    """An RGB picture, uint8: places as flown, and below them with the background in magenta."""
    accuracy: MaskAccuracy | None
    """Against the flight's `mask.reference` points, if it has them."""


def review_masks(mosaics: Mosaics, *, cover: bool = False) -> list[MaskReview]:
    """Each mask that extraction applies. With `cover`, also the one that only gives cover."""
    plots, layers = mosaics.plots, mosaics.layers
    flown = filter(mosaics.has, families_by_layer(layers))
    masks = {layer: mosaics.mask_settings(layer) for layer in flown}
    reviews, seen = [], []
    for layer, settings in masks.items():
        if settings is None or settings in seen or (layer == "mask" and not cover):
            continue
        seen.append(settings)
        mask = mosaics.mask(settings)
        shown = mosaics.sensor_of(settings) or next(iter(layers.rasters()), None)
        served = [key for key, own in masks.items() if own == settings]
        reviews.append(
            MaskReview(
                tuple("cover" if key == "mask" else key for key in served),
                settings.method,
                mask.thresholds,
                preview(mask, mosaics.opened(shown) if shown else mask.mosaic, plots),
                mask_accuracy(mask, layers.mask.reference) if layers.mask.reference else None,
            )
        )
    return reviews
