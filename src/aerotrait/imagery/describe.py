"""A quick look at a layer, whatever its size: how it is understood, and which plots it covers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyproj
import shapely
from rasterio.windows import Window

from aerotrait.imagery.inference import Inference
from aerotrait.imagery.mosaic import Mosaic, assemble
from aerotrait.imagery.overview import is_quick
from aerotrait.imagery.percentiles import percentiles
from aerotrait.imagery.pixel_grid import true_crs
from aerotrait.imagery.rasters import Raster, edges
from aerotrait.imagery.spans import find_spans
from aerotrait.imagery.spectra import doubts
from aerotrait.imagery.zones import pieces, place
from aerotrait.settings.schema.layers import Layer, Multispectral, Thermal

if TYPE_CHECKING:
    from geopandas import GeoSeries

# What is decoded in about half a second.
_BUDGET_BYTES = 96 << 20
_PROBE_PX = 1 << 16


@dataclass(frozen=True)
class BandSummary:
    """One band of a layer."""

    name: str
    source: str
    """Where it is read from, such as "band 3 of ortho.tif"."""
    low: float
    median: float
    high: float
    """The 1st, 50th and 99th percentile of a sample, after the scale where that is known."""


@dataclass(frozen=True)
class Description:
    """How a layer is understood."""

    mosaic: Mosaic
    bands: list[BandSummary]
    resolution_m: tuple[float, float]
    crs: str | None
    notes: list[str]
    quick_overview: bool
    """Whether an overview of the whole layer takes about a second or less."""
    coverage: pd.Series | None
    """Each plot's share of valid pixels: exact on a small raster, estimated on a large one."""

    def lines(self) -> list[str]:
        """The description as text, without the coverage."""
        width, height = (f"{side * 100:.3g}" for side in self.resolution_m)
        scale = "unknown" if self.mosaic.scale is None else f"{self.mosaic.scale:.6g}"
        crs = f'CRS "{self.crs}"' if self.crs else "no CRS"
        return [
            f"{self.mosaic.label}: {width} × {height} cm pixels, {crs}, scale {scale}",
            *(
                f"  {b.name}: {b.source}, {b.low:.5g} to {b.high:.5g}, median {b.median:.5g}"
                for b in self.bands
            ),
            *(f"  {note}" for note in self.notes),
        ]


def describe(layer: Layer, plots: "GeoSeries | None" = None) -> Description:
    """Describe a layer from a sample of its pixels. It raises what extraction would."""
    found = Inference(layer, None if plots is None else true_crs(plots))
    mosaic, sample = assemble(found), found.sample
    bands = []
    for source in found.images[0]:
        for name, index in zip(source.used, source.indexes, strict=True):
            values = sample[name] * (found.factor or 1) if len(sample[name]) else np.array([np.nan])
            origin = f"band {index} of {source.header.path.name}"
            bands.append(BandSummary(name, origin, *percentiles(values, [1, 50, 99]).tolist()))
    grid = mosaic.images[0].grid
    return Description(
        mosaic=mosaic,
        bands=bands,
        resolution_m=grid.resolution_m(),
        crs=pyproj.CRS(grid.crs).name if grid.crs else None,
        notes=_notes(found, mosaic, {band.name: band.median for band in bands}),
        quick_overview=is_quick(mosaic),
        coverage=None if plots is None else pd.Series(_coverage(plots, mosaic), plots.index),
    )


def _notes(found: Inference, mosaic: Mosaic, medians: dict[str, float]) -> list[str]:
    layer, images = found.layer, found.images
    notes = [mosaic.scale_note] if mosaic.scale_note else []
    if isinstance(layer, Thermal):
        notes.append(f"It is read as {layer.unit}, and shown in Celsius.")
    if len(images) > 1:
        use = "each plot uses the best" if len(mosaic.images) > 1 else "joined as tiles"
        notes.append(f"It has {len(images)} images: {use}.")
    for number, name in enumerate(images[0][0].names, 1):
        if name not in images[0][0].used:
            role = "marks the background" if name == "alpha" else "is not used"
            notes.append(f"Band {number} {role}.")
    return [*notes, *doubts(medians)] if isinstance(layer, Multispectral) else notes


def _coverage(plots: "GeoSeries", mosaic: Mosaic) -> np.ndarray:
    placed = place(plots, mosaic)
    best = np.zeros(len(plots))
    for image, positions, shapes, inside in placed:
        found = inside * _probed_share(image, shapes, _BUDGET_BYTES // len(placed))
        best[positions] = np.maximum(best[positions], found)
    return best


def _probed_share(image: Raster, shapes: np.ndarray, budget_bytes: int) -> np.ndarray:
    """The valid share in some of the blocks under the plots; other plots take their neighbour's."""
    blocks, index = image.blocks, shapely.STRtree(shapes)
    size_px = max(_PROBE_PX, blocks.rows * blocks.columns)
    around = image.grid.window_around(shapely.total_bounds(shapes))
    # Larger pieces on a vast raster keep the list of them short.
    windows = list(pieces(around, blocks, max(size_px, around.width * around.height >> 15)))
    boxes = shapely.box(*np.array([edges(window) for window in windows]).T)
    touched = np.unique(index.query(boxes)[0])
    affordable = max(1, budget_bytes // (size_px * blocks.pixel_bytes))
    chosen = touched[np.unique(np.linspace(0, len(touched) - 1, affordable).round().astype(int))]
    valid, total = np.zeros((2, len(shapes)))
    with image.open() as read:
        for number in chosen:
            window = _corner(windows[number], size_px)
            near = index.query(boxes[number])
            spans = find_spans(shapes[near], window, at_least_one=False)
            hits = read(window).valid.ravel()[spans.pixels()]
            valid[near] += np.bincount(
                np.repeat(np.arange(len(near)), spans.count), hits, len(near)
            )
            total[near] += spans.count
    if not (seen := np.flatnonzero(total)).size:
        return np.ones(len(shapes))
    centres = shapely.centroid(shapes)
    nearest = seen[shapely.STRtree(centres[seen]).nearest(centres)]
    nearest[seen] = seen
    return np.asarray(valid[nearest] / total[nearest])


def _corner(window: Window, size_px: int) -> Window:
    rows = min(window.height, max(1, size_px // window.width))
    return Window(window.col_off, window.row_off, window.width, rows)
