"""The Haralick features of every plot of a mosaic, through the usual windowed reading."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from geopandas import GeoSeries
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError
from aerotrait.core.rules import is_most
from aerotrait.features.derived import painted
from aerotrait.features.formulas import Formula
from aerotrait.features.texture.glcm import grey_levels, grey_range
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.rasters import Patch, Read
from aerotrait.imagery.spans import find_spans
from aerotrait.imagery.zones import HUGE_PX, Zones, measure_plots
from aerotrait.settings.feature_names import HARALICK, FeatureName
from aerotrait.settings.schema.texture import Texture

log = logging.getLogger(__name__)

_AT_ONCE_PX = 1 << 16


def plot_textures(
    plots: GeoSeries, mosaic: Mosaic, layers: Mapping[str, Formula], settings: Texture
) -> tuple[np.ndarray, dict[FeatureName, np.ndarray]]:
    """Each plot's share of valid pixels, and its texture columns. A masked mosaic gives canopy's.

    `layers` names the images to measure, each a formula of the mosaic's bands.
    """
    limits = {name: grey_range(name, settings) for name in layers}
    for name, formula in layers.items():
        if mosaic.scale is None and formula.degree != 0 and name not in settings.ranges:
            raise AerotraitError(f'The texture of "{name}" needs a scale. {mosaic.scale_note}')
    measure = _Measure(mosaic.bands, mosaic.scale or 1.0, layers, limits, settings)
    valid, table = measure_plots(plots, mosaic, measure)
    columns: dict[FeatureName, np.ndarray] = {}
    for name, own in zip(layers, table.swapaxes(0, 1), strict=True):
        # Values beyond the range join the end levels. When most do, the texture is the clipping's.
        if (clipped := is_most(own[:, -1])).any():
            log.warning(
                "%s: in %d plots most of %s lies outside %g to %g, so they get no texture. Widen "
                "texture.ranges.%s.",
                *(mosaic.label, clipped.sum(), name, *limits[name], name),
            )
        own[clipped] = np.nan
        for at, feature in enumerate(HARALICK):
            columns[FeatureName("texture", name, feature)] = own[:, at]
    return valid, columns


@dataclass(frozen=True)
class _Measure:
    """For each plot and layer, the features and then the share of pixels that were clipped."""

    bands: tuple[str, ...]
    scale: float
    layers: Mapping[str, Formula]
    limits: dict[str, tuple[float, float]]
    settings: Texture

    def __call__(self, read: Read, zones: Zones) -> tuple[np.ndarray, np.ndarray]:
        from aerotrait.features.texture.loops import features_of_runs
        from aerotrait.features.zonal.gathering import count_in_plots

        if zones.huge:
            return self._in_pieces(read, zones)
        patch, spans = read(zones.window), find_spans(zones.shapes, zones.window)
        runs = np.column_stack([*np.divmod(spans.start, patch.valid.shape[1]), spans.length])
        firsts = np.searchsorted(spans.plot, np.arange(len(spans.count) + 1))
        plots = np.ascontiguousarray(patch.counted), runs.astype(np.int64), firsts
        steps = self.settings.levels, self.settings.distance_px
        tables = [
            features_of_runs(self._image(patch, name), *plots, limits, *steps)
            for name, limits in self.limits.items()
        ]
        share = count_in_plots(patch.valid, spans) / np.maximum(spans.count, 1)
        return share, np.stack(tables, axis=1)

    def _in_pieces(self, read: Read, zones: Zones) -> tuple[np.ndarray, np.ndarray]:
        """Strips that overlap by a pair's reach, less the pairs that lie in the overlap alone."""
        from aerotrait.features.texture.loops import cooccurrences, haralick_features

        whole, levels, reach = zones.window, self.settings.levels, self.settings.distance_px
        counts = np.zeros((len(self.layers), 4, levels + 1, levels + 1), np.uint32)
        clipped, valid, total, kept = np.zeros(len(self.layers)), 0, 0, 0
        rows = max(1, HUGE_PX // int(whole.width))
        for top in range(whole.row_off, whole.row_off + whole.height, rows):
            window = Window(whole.col_off, top, whole.width, rows + reach).intersection(whole)
            patch, inside = read(window), painted(zones.shapes, window)
            chosen = inside & patch.counted
            pixels = np.count_nonzero(chosen)
            for at, (name, limits) in enumerate(self.limits.items()):
                grey, share = grey_levels(self._image(patch, name), chosen, limits, levels)
                counts[at] += cooccurrences(grey, levels, reach)
                counts[at] -= cooccurrences(grey[rows:], levels, reach)
                clipped[at] += share * pixels
            kept += int(pixels)
            valid += int(np.count_nonzero(inside[:rows] & patch.valid[:rows]))
            total += int(np.count_nonzero(inside[:rows]))
        found = np.column_stack(
            [[haralick_features(own) for own in counts], clipped / max(kept, 1)]
        )
        return np.array([valid / max(total, 1)]), found[None]

    def _image(self, patch: Patch, name: str) -> np.ndarray:
        """A layer's formula, a few rows at a time, which then stay in the processor's cache."""
        formula, image = self.layers[name], np.empty(patch.valid.shape, np.float32)
        scale = np.float32(1 if formula.degree == 0 else self.scale)
        step = max(1, _AT_ONCE_PX // patch.valid.shape[1])
        for top in range(0, len(image), step):
            values = patch.values[:, top : top + step]
            with np.errstate(over="ignore"):
                bands = {band: values[self.bands.index(band)] * scale for band in formula.bands}
                image[top : top + step] = formula(bands)
        return image
