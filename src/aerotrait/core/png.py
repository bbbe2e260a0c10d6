"""Writing pictures. Pillow would try each of PNG's filters on every row, in five times as long."""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib
from PIL import Image
from PIL.PngImagePlugin import putchunk

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_UP_FILTER, _PER_METRE, _INCH_M = 2, 1, 0.0254
_COLOUR_TYPES = {3: 2, 4: 6}


def save_picture(picture: Image.Image | np.ndarray, path: Path, dpi: int = 72) -> None:
    """Write RGB or RGBA of 8 bits as a PNG, each row as its difference from the one above."""
    height, width, channels = (pixels := np.asarray(picture)).shape
    flat, rows = pixels.reshape(height, -1), np.empty((height, 1 + width * channels), np.uint8)
    rows[:, 0], rows[0, 1:] = _UP_FILTER, flat[0]
    np.subtract(flat[1:], flat[:-1], out=rows[1:, 1:])
    header, density = (width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0), round(dpi / _INCH_M)
    with path.open("wb") as file:
        file.write(_SIGNATURE)
        putchunk(file, b"IHDR", struct.pack(">IIBBBBB", *header))
        putchunk(file, b"pHYs", struct.pack(">IIB", density, density, _PER_METRE))
        putchunk(file, b"IDAT", isal_zlib.compress(rows.data, 1))
        putchunk(file, b"IEND")
