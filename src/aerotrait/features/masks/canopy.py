"""The canopy masks of a flight, and which one applies to which layer."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely
from geopandas import GeoSeries
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.parallel import parallel_map
from aerotrait.features.derived import Derived, pixelwise
from aerotrait.features.masks.cover import Cover, cover_of
from aerotrait.features.masks.rasters import BANDS, Masked, Segmented, joined_on, supplied
from aerotrait.features.masks.rules import BORDERS, Rule, make_rules
from aerotrait.features.masks.separation import METHODS, Separation
from aerotrait.features.masks.soil import Soil
from aerotrait.imagery.mosaic import Mosaic, open_mosaic
from aerotrait.imagery.rasters import Raster
from aerotrait.imagery.spans import find_spans
from aerotrait.imagery.zones import place
from aerotrait.settings.schema.layers import INDEX, mask_raster
from aerotrait.settings.schema.masks import Mask, Masking, MaskLimits

SENSORS = ("multispectral", "rgb")
_ALL_SENSORS = (*SENSORS, "index")
# Thresholds come from this many squares of the plots, spread over the trial.
_SAMPLES, _SAMPLE_PX = 48, 128
_NUDGE = Affine.translation(1 / 9973, 1 / 9973)


@dataclass(frozen=True)
class CanopyMask:
    """A mask of one flight. Make one with `make_mask`."""

    mosaic: Mosaic
    """Its one band, `value`, is 1 on canopy and 0 on background: a plot's mean is its cover."""
    thresholds: dict[str, float]
    finds_green: bool = False
    """Whether it chose its own threshold, and so leaves out a ripe crop unasked."""

    def cover(self, plots: GeoSeries, *, ripening: bool | None = None) -> Cover:
        """`ripening` is for shapes other than the trial's plots: what those show of the flight."""

        def with_kinds(own: Raster) -> Raster:
            if not isinstance(own, Segmented):
                return own
            bands = (*BANDS, "unlike", "straw")
            return Derived(own.grid, bands, own.blocks, own.source, own.with_kinds)

        return cover_of(plots, self.mosaic.derive(with_kinds), ripening)

    def apply(self, mosaic: Mosaic) -> Mosaic:
        """Any layer of the flight, on any grid, with only its canopy pixels counted."""
        masks = self.mosaic.images
        own = {id(mask.source): mask for mask in masks if isinstance(mask, Segmented)}

        def masked(image: Raster) -> Raster:
            # A centre on the very edge of a mask's pixel would fall either way, window by window.
            nudged = replace(image.grid, transform=image.grid.transform * _NUDGE)
            mask = own.get(id(image)) or joined_on(nudged, masks, Resampling.nearest)
            return Masked(image.grid, image.bands, image.blocks, image, mask)

        return mosaic.derive(masked)


def mask_of(layer: str, masking: Masking) -> Mask | None:
    """The mask that applies to a layer, or that gives `cover`. Equal masks need be made once."""
    common = Mask(**{key: getattr(masking, key) for key in Mask.model_fields})
    own = {str(key): mask for key, mask in masking.layers.items()}
    for key in _ALL_SENSORS:
        if key in own and own[key].sensor is None:
            own[key] = own[key].model_copy(update={"sensor": key})
    for mask in (common, *own.values()):
        if mask.method not in METHODS:
            raise AerotraitError(
                f'"{mask.method}" is not a mask method. {suggestion(mask.method, METHODS)}'
            )
    if layer == "cover":
        masks = [common, *(own[key] for key in _ALL_SENSORS if key in own)]
        default = common.model_copy(update={"method": "threshold"})
        return next((mask for mask in masks if mask.method != "none"), default)
    mask = own.get("index" if layer.startswith(INDEX) else layer, common)
    return None if mask.method == "none" else mask


def sensors_among(mask: Mask, layers: Collection[str]) -> list[str]:
    """Those of the layers that a mask can be made from, the best first."""
    names = [mask.vegetation.lower()] if mask.vegetation else list(BORDERS)
    first, *others = (INDEX + name for name in names)
    if mask.sensor:
        wanted = [first, *others] if mask.sensor == "index" else [mask.sensor]
    else:
        wanted = ["multispectral", first, "rgb", *others]
    return [key for key in wanted if key in layers]


def make_mask(
    mask: Mask, limits: MaskLimits, mosaics: Mapping[str, Mosaic], plots: GeoSeries
) -> CanopyMask:
    """Settle a mask's thresholds on a sample of the plots. `mosaics` are the flight's, by layer."""
    method = METHODS[mask.method]
    if method is None:
        return _supplied(limits, plots)
    if not (sensors := sensors_among(mask, mosaics)):
        raise AerotraitError(
            f"The canopy mask is made from the {mask.sensor or 'multispectral, rgb or ndvi'} "
            "mosaic, which this flight lacks. Add it, or change the mask's sensor or method."
        )
    mosaic = mosaics[sensors[0]]
    rules = make_rules(mask, limits, mosaic)

    def segmented(rules: list[Rule], soil: Soil | None, image: Raster) -> Raster:
        how = Separation(mask, rules, image.bands, math.prod(image.grid.resolution_m()))
        return Segmented(image.grid, BANDS, image.blocks, image, method, how, soil)

    soil = None
    if any(rule.border for rule in rules):
        typical = mosaic.derive(partial(segmented, rules, None))
        indices, values, plots_over = _samples(typical, plots)
        in_plots = indices.repeat(plots_over, axis=1)
        rules = [rule.fitted(own, mosaic.label) for rule, own in zip(rules, in_plots, strict=True)]
        soil = _soil(rules[0], indices[0], dict(zip(mosaic.bands, values, strict=True)), plots_over)
    fitted = tuple(segmented(rules, soil, image) for image in mosaic.images)
    thresholds = {rule.name: rule.threshold * rule.sign for rule in rules}
    return CanopyMask(Mosaic(mosaic.label, fitted, 1.0), thresholds, rules[0].border is not None)


def _soil(
    rule: Rule, index: np.ndarray, bands: Mapping[str, np.ndarray], plots_over: np.ndarray
) -> Soil | None:
    """The flight's soil. With a fixed threshold, the user has said what counts as canopy."""
    if rule.border is None:
        return None
    rest, margin = index <= rule.threshold, (rule.border[1] - rule.border[0]) / 5
    bands = {band: values[rest] for band, values in bands.items()}
    return Soil.of(index[rest], bands, plots_over[rest] == 0, margin)


def _supplied(limits: MaskLimits, plots: GeoSeries) -> CanopyMask:
    if (layer := mask_raster(limits)) is None:
        raise AerotraitError(
            "The mask method is raster, but this flight has no mask.file. Name its mask raster."
        )
    mosaic = open_mosaic(layer)
    classes = partial(supplied, mosaic.label)
    images = tuple(pixelwise(own, BANDS, classes) for own, *_ in place(plots, mosaic))
    return CanopyMask(Mosaic(mosaic.label, images, 1.0), {})


def _samples(mask: Mosaic, plots: GeoSeries) -> list[np.ndarray]:
    """Each rule's index, each band and the number of plots, at pixels in and beside the plots."""
    squares = []
    placed = place(plots, mask)
    for image, _, shapes, _ in placed[:: -(-len(placed) // _SAMPLES)]:
        assert isinstance(image, Segmented)
        tree = shapely.STRtree(shapes)
        corners = np.mgrid[: image.grid.height : _SAMPLE_PX, : image.grid.width : _SAMPLE_PX]
        top, left = corners.reshape(2, -1)
        boxes = shapely.box(left, top, left + _SAMPLE_PX, top + _SAMPLE_PX)
        in_plots = np.unique(tree.query(boxes, "intersects")[0])
        squares += [(image, tree, box) for box in boxes[in_plots]]
    chosen = np.sort(np.random.default_rng(0).permutation(len(squares))[:_SAMPLES])

    def sample(at: int) -> list[np.ndarray]:
        image, tree, box = squares[at]
        window = Window(*map(int, box.bounds[:2]), _SAMPLE_PX, _SAMPLE_PX)
        window = window.intersection(image.grid.window)
        inside = find_spans(tree.geometries[tree.query(box)], window, at_least_one=False).pixels()
        with image.source.open() as read:
            patch = read(window)
        plots_over = np.bincount(inside, None, patch.valid.size).reshape(patch.valid.shape)
        planes = image.method.indices(patch, image.how), patch.values, plots_over
        return [np.asarray(own)[..., patch.valid] for own in planes]

    found = parallel_map(sample, chosen.tolist(), f"Sampling {mask.label}", threads=True)
    return [np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)]
