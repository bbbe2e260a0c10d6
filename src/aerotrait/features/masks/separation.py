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
class Scene:
    """The pixels that a method works on."""

    patch: Patch
    bands: tuple[str, ...]
    pixel_m2: float
    mask: Mask
    rules: Sequence[Rule]


def _pixel_indices(scene: Scene) -> list[np.ndarray]:
    bands = dict(zip(scene.bands, scene.patch.values, strict=True))
    with np.errstate(all="ignore"):
        indices = [rule.values(bands) for rule in scene.rules]
    for index in indices:
        index[~scene.patch.valid] = np.nan
    return indices


def _superpixel_indices(scene: Scene) -> list[np.ndarray]:
    """Each index, averaged over SLIC superpixels."""
    from skimage.segmentation import slic

    indices, valid = _pixel_indices(scene), scene.patch.valid
    area_px = scene.mask.superpixel_m**2 / scene.pixel_m2
    if not valid.any() or area_px < _SMALLEST_SUPERPIXEL_PX**2:
        return indices
    colour = set(scene.bands) == {"red", "green", "blue"}
    bands = [scene.bands.index(b) for b in (("red", "green", "blue") if colour else scene.bands)]
    image = scene.patch.filled()[bands]
    # SLIC stretches its input to 0-1, which one glint or a background fill would decide.
    known = image.reshape(len(bands), -1).compress(valid.ravel(), axis=1)
    low, high = np.percentile(known, [0.5, 99.5], overwrite_input=True).tolist()
    np.copyto(image, low, where=~valid)
    labels = slic(
        np.stack(list(image.clip(low, high, out=image)), axis=-1),
        n_segments=max(1, round(valid.size / area_px)),
        compactness=scene.mask.compactness or (20 if colour else 0.05),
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


def _thresholded(indices: list[np.ndarray], scene: Scene) -> np.ndarray:
    passed = [rule.passes(index) for rule, index in zip(scene.rules, indices, strict=True)]
    return np.asarray(np.logical_and.reduce(passed))


def _contoured(indices: list[np.ndarray], scene: Scene) -> np.ndarray:
    """Chan-Vese on the vegetation index, without small regions."""
    from skimage.measure import label

    canopy = _chan_vese(indices[0], scene.rules[0], scene.mask.smoothness)
    canopy &= scene.rules[0].allows(indices[0])
    for rule, index in zip(scene.rules[1:], indices[1:], strict=True):
        canopy &= rule.passes(index)
    regions = label(canopy)
    large = np.bincount(regions.ravel()) * scene.pixel_m2 >= scene.mask.min_area_m2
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

    indices: Callable[[Scene], list[np.ndarray]] = _pixel_indices
    """The images, one for each rule, on which thresholds are found."""
    canopy: Callable[[list[np.ndarray], Scene], np.ndarray] = _thresholded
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
