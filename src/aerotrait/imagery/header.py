"""What a raster file says about itself, and a small sample of what it holds."""

import re
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from aerotrait.core.digests import sidecars, with_sidecars
from aerotrait.core.errors import AerotraitError
from aerotrait.core.remote import ObjectPath, is_address
from aerotrait.imagery.blocks import Blocks, Reader
from aerotrait.imagery.opening import opened, stamp_of, unreadable
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.tiff_masks import lists_a_mask

MAX_SIDE_PX = 1_000_000
MAX_PIXELS = 100_000_000_000
MAX_BANDS = 512
MAX_BLOCK_BYTES = 512 << 20

_WHOLE_UP_TO_PX = 1 << 16
_PATCH_PX = (8, 256)
# Patches along each side. A finer lattice is read only while the sample is nearly all background.
_LATTICES = (4, 11, 32)
_OPAQUE = (1, 255, 32767, 65535)
_UNIT_TAG = r"((z|vert\w*|elev\w*|height|temp\w*)[ _]?)?units?([ _]?type)?"


def read_prj(path: Path) -> CRS | None:
    """The system in a .prj beside a file, which GDAL reads for few formats."""
    if isinstance(path, ObjectPath):
        return None
    for prj in (file for file in sidecars(path) if file.suffix.lower() == ".prj"):
        try:
            return CRS.from_wkt(pyproj.CRS(prj.read_text("utf-8-sig", "replace")).to_wkt())
        except pyproj.exceptions.CRSError:
            raise AerotraitError(
                f"{prj} holds no coordinate system that can be read. Remove it and set the "
                "layer's crs, as in EPSG:32614."
            ) from None
    return None


class Header:
    """One raster file. Making it refuses a file that is unreadable, cut short or too large."""

    def __init__(self, path: Path) -> None:
        self.path, self.label = with_sidecars(path), path.as_posix()
        self.stamp = stamp_of(path)
        self.prj = read_prj(self.path)
        with closing(opened(self.path, self.label)) as file:
            file.use(self._read)

    def _read(self, data: rasterio.DatasetReader) -> None:
        self._require_readable(data)
        self.count: int = data.count
        self.grid = Grid(data.transform, data.crs or self.prj, data.height, data.width)
        self.dtype = np.result_type(*data.dtypes)
        self.blocks = Blocks.of(data, self.count * self.dtype.itemsize)
        self._require_within_limits()
        self.descriptions: tuple[str | None, ...] = data.descriptions
        self.colours: tuple[ColorInterp, ...] = data.colorinterp
        self.nodata: tuple[float | None, ...] = data.nodatavals
        self.scales: tuple[float, ...] = data.scales
        self.offsets: tuple[float, ...] = data.offsets
        self.units: tuple[str | None, ...] = data.units
        self.tags: dict[str, str] = data.tags() | data.tags(ns="IMAGERY")
        self._band_tags: list[dict[str, str]] = [data.tags(band) for band in data.indexes]
        self.bits = int(data.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0))
        structure = data.tags(ns="IMAGE_STRUCTURE")
        self.lossy = bool(re.search("JPEG|WEBP", structure.get("COMPRESSION", data.driver)))
        # The end of a file is what an interrupted copy lacks, whether or not plots lie there.
        data.read(self.count, window=Window(data.width - 1, data.height - 1, 1, 1))
        self.mask_band = set(data.mask_flag_enums[0]) <= {MaskFlags.per_dataset}
        # An upload is whole, and a Cloud-Optimized GeoTIFF lists all its parts before its pixels.
        whole = is_address(str(self.path)) and structure.get("LAYOUT") == "COG"
        may_hide = data.driver == "GTiff" and not whole
        beside = self.path.with_name(f"{self.path.name}.msk")
        if not self.mask_band and (
            (beside.name in self.stamp or beside.is_file())
            or (may_hide and lists_a_mask(self.path))
        ):
            raise unreadable(self.label, "its mask or its last part is damaged")

    def unit_texts(self, band: int) -> list[str]:
        """What may name a band's unit: its own entry, tags, and the end of its description."""
        tags = (self.tags | self._band_tags[band - 1]).items()
        tagged = [text for key, text in tags if re.fullmatch(_UNIT_TAG, key, re.IGNORECASE)]
        described = re.findall(
            r"(?:[(\[]|\bin )([^()\[\]]+)[)\]]?$", self.descriptions[band - 1] or ""
        )
        return [text for text in (self.units[band - 1], *tagged, *described) if text]

    def _require_readable(self, data: rasterio.DatasetReader) -> None:
        if not data.count or any("complex" in dtype for dtype in data.dtypes):
            raise AerotraitError(
                f"{self.label} holds no bands of real numbers. Export the mosaic as a GeoTIFF."
            )
        if data.transform.is_degenerate or not np.isfinite(data.transform).all():
            raise AerotraitError(f"{self.label} has pixels of no size. Export it again.")

    def _require_within_limits(self) -> None:
        height, width = self.grid.height, self.grid.width
        if max(height, width) > MAX_SIDE_PX or height * width > MAX_PIXELS:
            raise AerotraitError(
                f"{self.label} has {width:,} × {height:,} pixels. The limit is {MAX_SIDE_PX:,} a "
                f"side and {MAX_PIXELS:,} in all. Clip it to the trial."
            )
        if self.count > MAX_BANDS:
            raise AerotraitError(
                f"{self.label} has {self.count} bands, and the limit is {MAX_BANDS}. Export only "
                "the bands that are needed."
            )
        if np.prod(self.blocks, dtype=float) > MAX_BLOCK_BYTES:
            raise AerotraitError(
                f"{self.label} is stored in blocks of over {MAX_BLOCK_BYTES >> 20} MB, which "
                "cannot be read in parts. Export it with tiles (gdal_translate -co TILED=YES)."
            )

    @cached_property
    def sample(self) -> np.ndarray:
        """Stored values from all over the file, as bands × patches × rows × columns."""
        bands = range(1, self.count + 1)
        with closing(Reader(partial(opened, self.path, self.label), self.blocks)) as reader:
            if self.grid.height * self.grid.width <= _WHOLE_UP_TO_PX:
                return reader.bands(bands, self.grid.window)[:, None]
            for side in _LATTICES:
                found = np.stack([reader.bands(bands, own) for own in self._lattice(side)], axis=1)
                first = np.nan_to_num(found[0])
                if (first != first[:, :1, :1]).any(axis=(1, 2)).sum() >= 3:
                    break
            return found

    def _lattice(self, side: int) -> list[Window]:
        size = np.minimum(_PATCH_PX, (self.grid.height, self.grid.width))
        starts = []
        for room, block in zip(
            (self.grid.height, self.grid.width) - size, self.blocks[:2], strict=True
        ):
            spread = np.linspace(0, room, side).astype(int)
            # Starting at a block's edge halves the blocks decoded; the last stays in the corner.
            spread[:-1] -= spread[:-1] % block if block * side < room else 0
            starts.append(np.unique(spread))
        return [Window(column, row, size[1], size[0]) for row in starts[0] for column in starts[1]]

    @cached_property
    def _opaque_share(self) -> float:
        """Of the last band's values above 0, the share that is alpha's value for opaque."""
        last = np.nan_to_num(self.sample[-1])
        if not (shown := last[last > 0]).size:  # as in a tile that is all background
            bands = np.nan_to_num(self.sample).reshape(self.count, -1)
            return float((bands == bands[:, :1]).all())
        return float((shown == shown.max()).mean()) if shown.max() in _OPAQUE else 0.0

    @property
    def last_is_on_or_off(self) -> bool:
        """Whether the last band holds what an alpha band does, whatever it is flagged as."""
        # Resampling leaves a thin rim of values in between.
        return self.count > 1 and self._opaque_share > 0.9

    @property
    def ends_in_alpha(self) -> bool:
        """Whether the last band is alpha, where no setting or description names it."""
        # The flag alone proves nothing: GDAL gives it to any fourth band of 8 bits.
        flagged = self.count > 1 and self.colours[-1] == ColorInterp.alpha
        return self.last_is_on_or_off or (flagged and self._opaque_share > 0.3)

    @property
    def data_bands(self) -> int:
        """The number of bands besides alpha."""
        return self.count - self.ends_in_alpha

    @property
    def is_single(self) -> bool:
        """Whether it holds one band, with or without alpha."""
        return self.count <= 2 and self.data_bands == 1
