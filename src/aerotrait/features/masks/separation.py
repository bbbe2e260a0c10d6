"""The ways of telling canopy from background in an image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aerotrait.features.masks.rules import Rule
from aerotrait.imagery.rasters import Patch
from aerotrait.settings.schema.masks import Mask

# The contour starts from the thresholded image, so it has only to settle, not to travel.
_CONTOUR_STEPS = 20
_SMALLEST_SUPERPIXEL_PX = 2


@dataclass(frozen=True)
class Separation:
    """A mask's settings and rules, for an image of these bands and this pixel size."""

    mask: Mask
    rules: Sequence[Rule]
    bands: tuple[str, ...]
    pixel_m2: float


def _pixel_indices(patch: Patch, how: Separation) -> list[np.ndarray]:
    return [rule.values(patch, how.bands) for rule in how.rules]


def _superpixel_indices(patch: Patch, how: Separation) -> list[np.ndarray]:
    """Each index, averaged over SLIC superpixels."""
    from skimage.segmentation import slic

    indices, valid = _pixel_indices(patch, how), patch.valid
    area_px = how.mask.superpixel_m**2 / how.pixel_m2
    if not valid.any() or area_px < _SMALLEST_SUPERPIXEL_PX**2:
        return indices
    colour = set(how.bands) == {"red", "green", "blue"}
    bands = [how.bands.index(b) for b in (("red", "green", "blue") if colour else how.bands)]
    image = patch.filled()[bands]
    # SLIC stretches its input to 0-1, which one glint or a background fill would decide.
    known = image.reshape(len(bands), -1).compress(valid.ravel(), axis=1)
    low, high = np.percentile(known, [0.5, 99.5], overwrite_input=True).tolist()
    np.copyto(image, low, where=~valid)
    labels = slic(
        np.stack(list(image.clip(low, high, out=image)), axis=-1),
        n_segments=max(1, round(valid.size / area_px)),
        compactness=how.mask.compactness or (20 if colour else 0.05),
        convert2lab=colour,
        max_num_iter=5,
        min_size_factor=0.1,
    )
    return [_mean_by_label(index, labels) for index in indices]


def _mean_by_label(index: np.ndarray, labels: np.ndarray) -> np.ndarray:
    defined = ~np.isnan(index)
    sums = np.bincount(labels[defined], index[defined], labels.max() + 1)
    with np.errstate(invalid="ignore"):
        return np.asarray((sums / np.bincount(labels[defined], minlength=len(sums)))[labels])


def _thresholded(indices: list[np.ndarray], how: Separation) -> np.ndarray:
    passed = [rule.passes(index) for rule, index in zip(how.rules, indices, strict=True)]
    return np.asarray(np.logical_and.reduce(passed))


def _contoured(indices: list[np.ndarray], how: Separation) -> np.ndarray:
    """Chan-Vese on the vegetation index, without small regions."""
    from skimage.measure import label

    canopy = _chan_vese(indices[0], how.rules[0], how.mask.smoothness)
    canopy &= how.rules[0].allows(indices[0])
    for rule, index in zip(how.rules[1:], indices[1:], strict=True):
        canopy &= rule.passes(index)
    regions = label(canopy)
    large = np.bincount(regions.ravel()) * how.pixel_m2 >= how.mask.min_area_m2
    return np.asarray(canopy & large[regions])


def _chan_vese(index: np.ndarray, rule: Rule, smoothness: float) -> np.ndarray:
    from aerotrait.features.masks.contours import chan_vese

    start, background = index > rule.threshold, index <= rule.threshold
    if not start.any() or not background.any():
        return start
    # Chan-Vese always finds two phases. Cutting the index off equally far on both sides of the
    # flight's threshold keeps them canopy and background in a tile that is nearly all one of them.
    beyond = index - rule.threshold
    reach = max(np.median(beyond[start]), -np.median(beyond[background]))
    image = np.nan_to_num(np.clip(beyond / reach, -1, 1), nan=-1).astype(np.float32)
    found = chan_vese(image, start, smoothness, _CONTOUR_STEPS)
    sides = [image[side].mean() if side.any() else np.nan for side in (found, ~found)]
    return start if sides[0] <= 0 or sides[1] > 0 else np.asarray(found)


@dataclass(frozen=True)
class Method:
    """A way of making a mask from a mosaic."""

    indices: Callable[[Patch, Separation], list[np.ndarray]] = _pixel_indices
    """The images, one for each rule, on which thresholds are found."""
    canopy: Callable[[list[np.ndarray], Separation], np.ndarray] = _thresholded
    tiled: bool = False
    """Whether a pixel's class depends on its neighbours."""


# `none` and `raster` make nothing from a mosaic.
METHODS: dict[str, Method | None] = {
    "none": None,
    "threshold": Method(),
    "slic": Method(indices=_superpixel_indices, tiled=True),
    "chan_vese": Method(canopy=_contoured, tiled=True),
    "raster": None,
}
