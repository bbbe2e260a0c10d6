"""The data of the page's interactive map. templates/map.js draws it."""

import base64
import gzip
import io
import json
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import matplotlib as mpl
import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import to_hex
from PIL import Image

from aerotrait.field.plots.layer import in_metres
from aerotrait.imagery.overview import Overview
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.report.field_map import Z_LIMIT, palette, rings, visible
from aerotrait.report.style import DIVERGING, MISSING, OUT_OF_RANGE, SEQUENTIAL

_NUMBERS = ("lower", "upper", "out_of_fold")
_OTHERS = ("measured", "z", "set", "left_out", "in_domain", "in_range")
_SHADES = 64
# Outlines are kept to a centimetre.
_DECIMALS_M = 2


@dataclass(frozen=True)
class Layer:
    """One column of a map, on one flight."""

    map: str
    column: str
    trial: str
    flight: str
    rows: pd.DataFrame
    """The map's table for that flight, in the order of the trial's plots."""
    classes: list[str]
    note: str
    simulated: bool
    ordered: bool = True
    unit: str = ""
    level: float | None = None
    warning: str = ""


def packed(text: str) -> str:
    """JSON, compressed. The page unpacks a layer only when it is shown."""
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


def data_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def webp_address(image: Image.Image, quality: int) -> str:
    image.save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
    return data_address(file.getvalue(), "image/webp")


def scales() -> dict[str, Any]:
    """The colours of the static maps, for the page to use too."""
    shades = {
        key: [to_hex(colour) for colour in mpl.colormaps[name](np.linspace(0, 1, _SHADES))]
        for key, name in (("sequential", SEQUENTIAL), ("diverging", DIVERGING))
    }
    return {**shades, "missing": MISSING, "impossible": OUT_OF_RANGE, "zLimit": Z_LIMIT}


def _on_screen(plots: gpd.GeoSeries) -> gpd.GeoSeries:
    """In metres from the field's north-west corner, with y pointing south as on a screen."""
    metric = in_metres(plots)
    west, _, _, north = metric.total_bounds
    return gpd.GeoSeries(
        shapely.transform(metric.to_numpy(), lambda p: (p - [west, north]) * [1, -1])
    )


def field_data(plots: gpd.GeoDataFrame) -> str:
    """A trial's outlines, IDs and tags. `plots` is indexed by ID."""
    outlines, owners = rings(shapely.simplify(visible(_on_screen(plots.geometry)), 0.01))
    tags = pd.DataFrame(plots.drop(columns="geometry")).astype("str").fillna("")
    content = {
        "ids": list(plots.index),
        "tags": [[name, list(values)] for name, values in tags.items()],
        "rings": [ring[:-1].round(_DECIMALS_M).ravel().tolist() for ring in outlines],
        "owners": owners.tolist(),
    }
    return packed(json.dumps(content, separators=(",", ":")))


def picture_data(view: Overview, plots: gpd.GeoSeries) -> dict[str, Any]:
    """A mosaic's picture, with the canvas matrix that lays it under the plots.

    The matrix is fitted to the plots' corners, so it covers any difference of coordinate systems.
    """
    grid = Grid(view.transform, view.crs, *view.rgba.shape[:2])
    pixels = shapely.get_coordinates(grid.locate(plots))
    places = shapely.get_coordinates(_on_screen(plots).to_numpy())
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
    keys = ("map", "column", "trial", "flight", "classes", "note", "warning", "unit", "level")
    return {
        **{key: getattr(layer, key) for key in (*keys, "simulated")},
        "colours": [to_hex(colour) for colour in palette(len(layer.classes), layer.ordered)],
        "decimals": decimals,
        "values": packed("{" + ",".join(arrays) + "}"),
    }


def _decimals(values: pd.Series) -> int:
    """Enough to resolve a hundredth of the plots' spread, which one wild value cannot widen."""
    spread = values.quantile(0.9) - values.quantile(0.1) or values.abs().max()
    return int(np.clip(2 - np.floor(np.log10(spread)), 0, 10)) if spread > 0 else 2
