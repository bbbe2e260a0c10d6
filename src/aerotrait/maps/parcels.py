"""Means and totals of a raster map for each parcel."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.imagery.rasters import open_file
from aerotrait.imagery.sentinel.pixels import Overlay
from aerotrait.modelling.model.intervals import quantile_of

_AREAS_M2 = {"m": 1.0, "ha": 10_000.0, "ac": 4046.8564224, "acre": 4046.8564224}
_PER_AREA = re.compile(
    r"(?P<amount>.+?)\s*(?:(?:/|\bper\b)\s*(?P<over>m(?=\^?[2²])|ha|acre|ac)(?:\^?[2²])?"
    r"|[ ·*](?P<times>m(?=\^?[-⁻−][2²])|ha|acre|ac)\^?[-⁻−][12¹²])"
)


def per_area(unit: str) -> tuple[str, float] | None:
    """The unit of a total, and the square metres that the trait is given per; if it is.

    >>> per_area("g/m²"), per_area("t ha-1"), per_area("kg per ha"), per_area("SPAD")
    (('g', 1.0), ('t', 10000.0), ('kg', 10000.0), None)
    """
    found = _PER_AREA.fullmatch(unit.strip())
    return (found["amount"], _AREAS_M2[found["over"] or found["times"]]) if found else None


def parcel_means(raster: Path, parcels: Overlay) -> pd.DataFrame:
    """By parcel position: the mean of each band over the scored pixels, and their `clear` share."""
    with open_file(raster, raster) as dataset:
        parts = [pd.DataFrame(columns=[*dataset.descriptions, "scored", "pixels"], dtype=float)]
        for block, pixels in parcels.blocks():
            rows, columns = pixels["row"] - block.row_off, pixels["column"] - block.col_off
            values = dataset.read(window=block)[:, rows, columns].T.astype(float)
            table = pd.DataFrame(values, columns=list(dataset.descriptions))
            table = table.assign(scored=table["value"].notna() * 1.0, pixels=1.0)
            parts.append(table.groupby(pixels["shape"]).sum(min_count=1))
    sums = pd.concat(parts).groupby(level=0).sum(min_count=1)
    scored, pixels = sums.pop("scored"), sums.pop("pixels")
    means = sums.div(scored.where(scored > 0), axis=0)
    return means.assign(clear=scored / pixels * parcels.share_inside[sums.index.astype(int)])


def field_margin(
    held_out: pd.DataFrame, tag: str | None, field_tags: Collection[str], level: float
) -> float:
    """How far the mean of a held-out field on one date was off, at most, at this level.

    The errors of a field's pixels go together, so they do not average out as independent ones
    would. It is infinite where too few fields were held out to tell, and where the validation's
    `tag` is none of the `field_tags`: over a site or a trial, the fields' errors would cancel.
    """
    if tag not in field_tags or tag not in held_out:
        return np.inf
    errors = held_out["predicted"] - held_out["observed"]
    means = errors.groupby([held_out[tag], held_out["date"]]).mean()
    return quantile_of(means.abs().to_numpy(), level)
