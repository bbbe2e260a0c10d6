"""Dataclasses of arrays and plain values as .npz archives, without pickle.

An archive holds each part's role and fields, and nothing of its class.
"""

import io
import json
from dataclasses import fields
from typing import Any

import numpy as np

from aerotrait.core.formats import Stored, current_parts


def pack(**parts: Any) -> bytes:
    """An archive of these dataclasses, whose bytes depend on the content alone."""
    arrays: dict[str, Any] = {}
    header = {}
    for role, part in parts.items():
        values = {each.name: getattr(part, each.name) for each in fields(part)}
        arrays |= {f"{role}.{k}": v for k, v in values.items() if isinstance(v, np.ndarray)}
        header[role] = {k: v for k, v in values.items() if f"{role}.{k}" not in arrays}
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, header=json.dumps(header), **arrays)
    return stream.getvalue()


def unpack(data: bytes) -> dict[str, Stored]:
    """The fields of each part of an archive."""
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        parts = json.loads(archive["header"].item())
        for role, _, name in (key.partition(".") for key in archive if key != "header"):
            parts[role][name] = archive[f"{role}.{name}"]
    return current_parts(parts)
