"""The data of the page's interactive map. templates/map/ draws it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import geopandas as gpd
import matplotlib as mpl
import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import to_hex
from PIL import Image

from aerotrait.core.progress import track
from aerotrait.core.wording import SIMULATED
from aerotrait.datasets.field_layout import outlines
from aerotrait.field.plots.layer import has_shapes, in_metres
from aerotrait.imagery.overview import Overview, overview
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.maps.trait_map import TraitMap
from aerotrait.report.field_map import Z_LIMIT, palette, rings, visible
from aerotrait.report.inlining import packed, webp_address
from aerotrait.report.layers import Layer, latest_first, layers_of
from aerotrait.report.style import DIVERGING, MISSING, OUT_OF_RANGE, SEQUENTIAL
from aerotrait.settings.schema.flights import Flight

_NUMBERS = ("lower", "upper")
_OTHERS = ("measured", "z", "set", "left_out", "in_domain", "in_range")
_SHADES = 64
# Outlines are kept to a centimetre.
_DECIMALS_M = 2
# These keep the page small enough to mail. The maps' own folders hold everything.
MOST_VALUES = 500_000
MOST_MOSAICS = 4
_MOSAIC_PX = 2000


def viewer_data(maps: Sequence[TraitMap], mosaic: Callable[[Flight], Any]) -> dict[str, Any] | None:
    """The layers of the maps of plots, over what `mosaic` gives: a flight's `mosaic_data`."""
    flights = {name: flight for found in maps for name, flight in found.flights.items()}
    layers = [layer for found in maps if found.of_plots for layer in layers_of(found).values()]
    if not layers:
        return None
    kept: list[Layer] = []
    for tier in latest_first(layers):
        if kept and sum(len(layer.rows) for layer in kept + tier) > MOST_VALUES:
            break
        kept += tier
    backdrops = _backdrops(kept, flights)
    shown = list(dict.fromkeys(backdrops.values()))
    order = list(dict.fromkeys((own.map, own.column) for own in layers))
    kept.sort(key=lambda own: (order.index((own.map, own.column)), own.trial, own.date))
    plots = {name: own for found in maps for name, own in found.plots.items()}
    return {
        "layers": [layer_data(layer) for layer in kept],
        "fields": {name: field_data(plots[name]) for name in sorted({own.trial for own in kept})},
        "pictures": {n: mosaic(flights[n]) for n in track(shown, "Reading mosaics", len(shown))},
        "backdrops": backdrops,
        "scales": scales(),
        "simulated": SIMULATED,
        "note": "Earlier flights are in each map's plots.csv." if len(kept) < len(layers) else "",
    }


def _backdrops(layers: Sequence[Layer], flights: Mapping[str, Flight]) -> dict[str, str]:
    """For each flight, the one whose mosaic it is drawn over: its own, or its trial's nearest."""
    used = {layer.flight: flights[layer.flight] for layer in layers}
    chosen: dict[str, Flight] = {}
    for name, flight in used.items():
        is_first = all(own.trial != flight.trial for own in chosen.values())
        if imagery_of(flight) and (is_first or len(chosen) < MOST_MOSAICS):
            chosen[name] = flight
    return {
        name: min(near, key=lambda own: (abs(chosen[own].date - flight.date), own != name))
        for name, flight in used.items()
        if (near := [own for own in chosen if chosen[own].trial == flight.trial])
    }


def imagery_of(flight: Flight) -> Any:
    return flight.rgb or flight.multispectral or next(iter(flight.rasters().values()), None)


def mosaic_data(flight: Flight, plots: gpd.GeoSeries) -> dict[str, Any]:
    return picture_data(overview(imagery_of(flight), _MOSAIC_PX, plots), plots)


def scales() -> dict[str, Any]:
    """The colours of the static maps, for the page to use too."""
    shades = {
        key: [to_hex(colour) for colour in mpl.colormaps[name](np.linspace(0, 1, _SHADES))]
        for key, name in (("sequential", SEQUENTIAL), ("diverging", DIVERGING))
    }
    return {**shades, "missing": MISSING, "impossible": OUT_OF_RANGE, "zLimit": Z_LIMIT}


def _on_screen(drawn: gpd.GeoSeries) -> gpd.GeoSeries:
    """From the field's upper left corner, with y pointing down as on a screen."""
    west, _, _, north = drawn.total_bounds
    return gpd.GeoSeries(
        shapely.transform(drawn.to_numpy(), lambda p: (p - [west, north]) * [1, -1])
    )


def field_data(plots: gpd.GeoDataFrame) -> str:
    """A trial's outlines, IDs and tags. `plots` is indexed by ID."""
    drawn, owners = rings(shapely.simplify(visible(_on_screen(outlines(plots))), 0.01))
    tags = pd.DataFrame(plots.drop(columns="geometry")).astype("str").fillna("")
    content = {
        "ids": list(plots.index),
        "tags": [[name, list(values)] for name, values in tags.items()],
        "rings": [ring[:-1].round(_DECIMALS_M).ravel().tolist() for ring in drawn],
        "owners": owners.tolist(),
        "toScale": has_shapes(plots),
    }
    return packed(json.dumps(content, separators=(",", ":")))


def picture_data(view: Overview, plots: gpd.GeoSeries) -> dict[str, Any]:
    """A mosaic's picture, with the canvas matrix that lays it under the plots.

    The matrix is fitted to the plots' corners, so it covers any difference of coordinate systems.
    """
    grid = Grid(view.transform, view.crs, *view.rgba.shape[:2])
    pixels = shapely.get_coordinates(grid.locate(plots))
    places = shapely.get_coordinates(_on_screen(in_metres(plots)).to_numpy())
    fitted = np.linalg.lstsq(np.column_stack([pixels, np.ones(len(pixels))]), places)[0]
    return {
        "source": webp_address(Image.fromarray(view.rgba), quality=50),
        "matrix": fitted.ravel().tolist(),
    }


def layer_data(layer: Layer) -> dict[str, Any]:
    own = {key: layer.rows.get(f"{layer.column}_{key}") for key in (*_NUMBERS, *_OTHERS)}
    own = {key: values for key, values in own.items() if values is not None and values.count()}
    own["value"], decimals = layer.rows[layer.column], 0
    if not layer.classes:
        decimals = _decimals(own["value"])
        own |= {
            key: own[key].astype(float).round(decimals) for key in own.keys() & {"value", *_NUMBERS}
        }
    own |= {key: own[key].astype(float) for key in own.keys() & {"in_domain", "in_range"}}
    if "z" in own:
        own["z"] = own["z"].round(2)
    arrays = (f'"{key}":{values.to_json(orient="values")}' for key, values in own.items())
    keys = ("map", "column", "trial", "flight", "classes", "note", "warning", "level")
    return {
        **{key: getattr(layer, key) for key in keys},
        "unit": layer.subject.unit,
        "simulated": layer.subject.simulated,
        "colours": [to_hex(colour) for colour in palette(len(layer.classes), not layer.pair)],
        "decimals": decimals,
        "values": packed("{" + ",".join(arrays) + "}"),
    }


def _decimals(values: pd.Series) -> int:
    """Enough to resolve a hundredth of the plots' spread, which one wild value cannot widen."""
    spread = values.quantile(0.9) - values.quantile(0.1) or values.abs().max()
    return int(np.clip(2 - np.floor(np.log10(spread)), 0, 10)) if spread > 0 else 2
