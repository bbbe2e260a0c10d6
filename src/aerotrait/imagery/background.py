"""Which pixels of a file are background: alpha, mask band, nodata, NaN and fills together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from aerotrait.imagery.blocks import Reader

# No reflectance, colour or elevation lies beyond these. The usual fills do, declared or not:
# -9999, -10000, -32767, 1e20 and ±3.4e38 in any rounding.
LOWEST, HIGHEST = -9998.5, 1e9
# JPEG works on squares of 16 pixels, and a border may run through two of them.
_SMEAR_PX, _SMEAR_LEVELS = 32, 32


@dataclass(frozen=True)
class Background:
    """How one file marks its background. All tests are on the stored values."""

    alpha: int | None = None
    """The number of the alpha band."""
    mask_band: bool = False
    in_any_band: tuple[float, ...] = ()
    """Values that make a pixel background when one band holds them."""
    in_all_bands: tuple[float, ...] = ()
    """Values that one band may truly hold, as 255 in a saturated channel, but not all at once."""
    blurred: bool = False
    """Lossy compression has smeared those values where they meet the picture."""

    def read(
        self, reader: Reader, indexes: Sequence[int], window: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        """The stored values of a window, and which of its pixels are valid."""
        if self.blurred:
            return self._read_blurred(reader, indexes, window)
        wanted = [*indexes, self.alpha] if self.alpha else list(indexes)
        stored = reader.bands(wanted, window)
        values = stored[: len(indexes)]
        valid = self.valid(values)
        if self.alpha:
            valid &= stored[-1] > 0
        if self.mask_band:
            valid &= reader.mask(indexes[0], window)
        return values, valid

    def _read_blurred(
        self, reader: Reader, indexes: Sequence[int], window: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        """Near a patch of pure fill, what is nearly the fill is background too."""
        from scipy.ndimage import maximum_filter, minimum_filter

        margin = _SMEAR_PX + 1
        left, top = window.col_off - margin, window.row_off - margin
        wider = Window(left, top, window.width + 2 * margin, window.height + 2 * margin)
        wider = wider.intersection(reader.window)
        values = reader.bands(indexes, wider)
        valid = self.valid(values)
        if not valid.all():
            near = maximum_filter(minimum_filter(~valid, 3), 2 * _SMEAR_PX + 1)
            brightness = values.mean(axis=0, dtype=np.float32)
            for fill in self.in_all_bands:
                valid &= ~near | (np.abs(brightness - fill) > _SMEAR_LEVELS)
        left, top = window.col_off - wider.col_off, window.row_off - wider.row_off
        rows, columns = Window(left, top, window.width, window.height).toslices()
        return values[:, rows, columns], valid[rows, columns]

    def valid(self, values: np.ndarray) -> np.ndarray:
        """Which pixels are valid by their values alone. The first axis is the bands."""
        valid = np.ones(values.shape[1:], bool)
        # Most windows hold no fill at all, and their extremes show that quickly.
        low, high = values.min(), values.max()
        if not LOWEST < low <= high < HIGHEST:
            valid &= (values.min(axis=0) > LOWEST) & (values.max(axis=0) < HIGHEST)
        for fill in self.in_any_band:
            if LOWEST < fill < HIGHEST and not (fill < low or fill > high):
                valid &= (values != values.dtype.type(fill)).all(axis=0)
        for fill in map(values.dtype.type, self.in_all_bands):
            if not (fill < low or fill > high) and (values[0] == fill).any():
                valid &= (values != fill).any(axis=0)
        return valid
