"""Whether a GeoTIFF has a mask that GDAL does not see.

When a file ends before its mask, GDAL carries on as if there were none, and the background would
count as part of the field.
"""

import struct
from pathlib import Path

from aerotrait.core.remote import ObjectPath, asking

_SUBFILE_TYPE, _MASK = 254, 4
_MOST_DIRECTORIES = 100


def lists_a_mask(path: Path) -> bool:
    """Whether a directory of a TIFF is a mask, or is cut off and so may be one."""
    start = _bytes_at(path, 0)
    order = "<" if start.startswith(b"II") else ">"
    # BigTIFF has wider counts and offsets.
    count, offset = ("Q", "Q") if 43 in start[2:4] else ("H", "I")
    pointer, entry = struct.Struct(order + offset), struct.Struct(f"{order}HH{offset}I")
    first, entry_bytes = struct.calcsize(order + count), 4 + 2 * pointer.size
    try:
        (at,) = pointer.unpack_from(start, pointer.size)
        for _ in range(_MOST_DIRECTORIES):
            if not at:
                break
            directory = _bytes_at(path, at)
            (entries,) = struct.unpack_from(order + count, directory)
            tag, _, _, value = entry.unpack_from(directory, first)
            # An interrupted copy can leave zeros where the rest should be.
            if not entries or (tag == _SUBFILE_TYPE and value == _MASK):
                return True
            (at,) = pointer.unpack_from(directory, first + entries * entry_bytes)
    except (struct.error, OverflowError):
        return True
    return False


def _bytes_at(path: Path, start: int, size: int = 1 << 14) -> bytes:
    if isinstance(path, ObjectPath):
        place = {"Bucket": path.parts[1], "Key": "/".join(path.parts[2:])}
        with asking(path) as client:
            found = client.get_object(**place, Range=f"bytes={start}-{start + size - 1}")
            return bytes(found["Body"].read())
    with path.open("rb") as stream:
        stream.seek(min(start, path.stat().st_size))
        return stream.read(size)
