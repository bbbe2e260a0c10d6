"""A layer of a flight as map tiles.

rio-tiler colours and encodes them. The pixels come through `imagery`, as those of extraction do: a
reader of its own would know nothing of a layer's bands, background, shift or turn.
"""

import math
from pathlib import Path

import numpy as np
import pyproj
from rasterio.enums import Resampling
from rio_tiler.models import ImageData

from aerotrait.core.digests import digest_of
from aerotrait.editor.pyramid import Pyramid
from aerotrait.imagery.inference import Inference
from aerotrait.imagery.mosaic import assemble
from aerotrait.imagery.overview import display_bands
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import Patch, on_grid
from aerotrait.imagery.scales import declared
from aerotrait.placement.aligning.moves import Move
from aerotrait.settings.schema.layers import Layer


class Picture:
    def __init__(self, layer: Layer, assumed: pyproj.CRS | None, cache: Path) -> None:
        found = Inference(layer, assumed)
        mosaic, first = assemble(found), found.images[0][0]
        unit = declared(first.header, found.layer, first.indexes[0])[0]
        shown, limits = display_bands(layer, mosaic, lambda band: found.sample[band] / unit)
        self._bands = [mosaic.bands.index(band) for band in shown]
        self._limits = [
            (low, high if high > low else low + 1) for low, high in (limits[b] for b in shown)
        ]
        self.extent: Grid = mosaic.extent()
        # A nudge moves the pixels and leaves them as they are.
        pixels = layer.model_dump(mode="json", exclude=set(Move().written()))
        files = [(own.header.label, own.header.stamp) for image in found.images for own in image]
        self._pyramids = [
            Pyramid(image, self._paint, cache / digest_of(pixels, files, self._limits, number))
            for number, image in enumerate(mosaic.images)
        ]

    def tile(self, grid: Grid) -> tuple[bytes, str]:
        """The picture on a grid, encoded, and its media type."""
        colours = np.ma.masked_all((3, grid.height, grid.width), np.uint8)
        for pyramid in reversed(self._pyramids):
            full = pyramid.image.grid
            outline = full.to_pixels(grid.footprint(), grid.crs)
            if not (under := full.window_around(outline.bounds)).width or not under.height:
                continue
            ratio = math.sqrt(outline.area / (grid.height * grid.width))
            level = pyramid.level(2 ** max(0, round(math.log2(ratio))))
            # Close up, the pixels show as the squares that plots are measured by.
            method = Resampling.nearest if ratio < 0.4 else Resampling.bilinear
            with on_grid(level, grid, method).open() as read:
                patch = read(grid.window)
            colours[:, patch.valid] = patch.values[:, patch.valid].round()
        if colours.mask.any():
            return ImageData(colours).render(img_format="PNG", zlevel=1), "image/png"
        return ImageData(colours).render(False, "JPEG", quality=90), "image/jpeg"

    def _paint(self, patch: Patch) -> np.ndarray:
        colours = ImageData(np.ma.masked_array(patch.values[self._bands], False))
        return np.dstack([*colours.rescale(self._limits).data, patch.valid * np.uint8(255)])
