"""The data of the page's interactive map. templates/map/ draws it."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import matplotlib as mpl
import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import to_hex

from aerotrait.core.wording import SIMULATED
from aerotrait.field.plots.shapes import rings
from aerotrait.field.tables.headings import variety_tag
from aerotrait.report.backdrops import GROUND
from aerotrait.report.field_frame import FieldFrame
from aerotrait.report.field_map import Z_LIMIT, palette, visible
from aerotrait.report.inlining import packed
from aerotrait.report.layers import Layer, latest_first
from aerotrait.report.style import DIVERGING, MISSING, OUT_OF_RANGE, SEQUENTIAL, decimals_for

# The map's share of a page that can be mailed, and the most of it that goes to numbers.
MOST_BYTES, _MOST_FOR_VALUES = 9_000_000, 3_500_000
# The pictures' room is rounded down to this, so that those that were kept fit the next report too.
_ROOM_STEP = 500_000
_NUMBERS = ("value", "lower", "upper", "raw", "trend", "residual")
_FLAGS = ("in_domain", "in_range")
_OTHERS = ("measured", "z", "rank", "set", "left_out")
_VIEWS = ("value", "measured", "raw", "trend", "residual", "lower", "z")
_SHADES = 64
# Outlines are kept to a centimetre.
_DECIMALS_M = 2
_LEFT_OUT = "Earlier dates are left out, to keep this page small. Each map's plots.csv has them."


@dataclass(frozen=True)
class Field:
    """A trial's plots or a map's parcels, by ID and with their tags."""

    plots: gpd.GeoDataFrame
    of_parcels: bool = False
    flights: int = 0
    """How many pictures there are of it."""

    @cached_property
    def frame(self) -> FieldFrame:
        return FieldFrame.of(self.plots, turned=not self.of_parcels)


Pictures = Callable[[str, int], list[dict[str, Any]]]
"""Gives a field's pictures by date, with so many bytes for each."""


def viewer_data(
    fields: Mapping[str, Field], layers: Sequence[Layer], pictures: Pictures, left: float = np.inf
) -> dict[str, Any] | None:
    """The `layers` on their `fields`, in `MOST_BYTES` or what the page has `left`.

    The pictures get what the numbers leave.
    """
    if not layers:
        return None
    drawn = {name: _field_data(fields[name]) for name in sorted({own.trial for own in layers})}
    analysed = {(own.trial, own.column) for own in layers if f"{own.column}_raw" in own.rows}
    kept: dict[int, dict[str, Any]] = {}
    taken = sum(map(len, drawn.values()))
    for tier in latest_first(layers):
        more = {id(layer): _layer_data(layer, analysed) for layer in tier}
        if taken + (size := len(json.dumps(more))) > _MOST_FOR_VALUES and kept:
            break
        kept, taken = kept | more, taken + size
    room = max((min(MOST_BYTES, left) - taken) // _ROOM_STEP - 0.2, 1) * _ROOM_STEP
    for_plot = room / (sum(len(fields[name].plots) * fields[name].flights for name in drawn) or 1)
    return {
        "fields": [
            {"name": n, "plots": own, "pictures": pictures(n, int(for_plot * len(fields[n].plots)))}
            for n, own in drawn.items()
        ],
        "layers": [kept[id(layer)] for layer in layers if id(layer) in kept],
        "scales": _scales(),
        "simulated": SIMULATED,
        "note": _LEFT_OUT if len(kept) < len(layers) else "",
    }


def _scales() -> dict[str, Any]:
    """The colours of the static maps, for the page to use too."""
    shades = {
        key: [to_hex(colour) for colour in mpl.colormaps[name](np.linspace(0, 1, _SHADES))]
        for key, name in (("sequential", SEQUENTIAL), ("diverging", DIVERGING))
    }
    plain = {"missing": MISSING, "impossible": OUT_OF_RANGE, "ground": GROUND}
    return {**shades, **plain, "zLimit": Z_LIMIT}


def _field_data(field: Field) -> str:
    plots, frame = field.plots, field.frame
    drawn, owners = rings(shapely.simplify(visible(frame.shapes), 10**-_DECIMALS_M))
    tags = pd.DataFrame(plots.drop(columns="geometry")).astype("str").fillna("")
    content = {
        "ids": list(plots.index),
        "tags": [[name, list(values)] for name, values in tags.items()],
        "varietyTag": variety_tag(tags.columns),
        "rings": [ring[:-1].round(_DECIMALS_M).ravel().tolist() for ring in drawn],
        "owners": owners.tolist(),
        "north": frame.north_deg,
        "margin": frame.margin,
        "ofParcels": field.of_parcels,
    }
    return packed(json.dumps(content, separators=(",", ":")))


def _layer_data(layer: Layer, analysed: Collection[tuple[str, str]]) -> dict[str, Any]:
    """A trait that is `analysed` in a trial has its measurements in a layer of their own."""
    names = {key: f"{layer.column}_{key}" for key in (*_NUMBERS, *_FLAGS, *_OTHERS)}
    found = {key: layer.rows.get(name) for key, name in (names | {"value": layer.column}).items()}
    own = {key: values for key, values in found.items() if values is not None and values.count()}
    views, decimals = [key for key in _VIEWS if key in own], 0
    if not layer.classes and (numbers := [key for key in _NUMBERS if key in own]):
        decimals = decimals_for(own[numbers[0]])
        own |= {key: own[key].astype(float).round(decimals) for key in numbers}
        if (layer.trial, layer.column) in analysed:
            views = [key for key in views if key != "measured"]
    own |= {key: own[key].astype(float).round(2) for key in own.keys() & {*_FLAGS, "z"}}
    if layer.stands_in.any():
        own["stands_in"] = layer.stands_in.astype(int)
    arrays = (f'"{key}":{values.to_json(orient="values")}' for key, values in own.items())
    keys = ("map", "trial", "flight", "date", "classes", "note", "warning", "level")
    return {
        **{key: getattr(layer, key) for key in keys},
        "trait": layer.column,
        "views": views,
        "unit": layer.subject.unit,
        "simulated": layer.subject.simulated,
        "colours": [to_hex(colour) for colour in palette(len(layer.classes), not layer.pair)],
        "decimals": decimals,
        "values": packed("{" + ",".join(arrays) + "}"),
    }
