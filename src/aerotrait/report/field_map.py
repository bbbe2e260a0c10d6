"""Pictures of a field's plots, coloured by a value or a class."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import matplotlib as mpl
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from aerotrait.field.plots.shapes import rectangle_sides, rings
from aerotrait.report.layers import Layer
from aerotrait.report.style import (
    COLOURS,
    DIVERGING,
    MISSING,
    MUTED,
    OUT_OF_RANGE,
    SEQUENTIAL,
    Subject,
    new_figure,
    styled,
)

Z_LIMIT = 3
_HATCH: dict[str, Any] = {"facecolor": "none", "hatch": "////", "edgecolor": "#FFFFFF"}
# Quadrats smaller than this share of the field's width are drawn larger than life.
_SMALLEST_SHARE = 0.006
# More plots than this are stored as pixels in a vector file, where each takes 200 bytes.
_MOST_VECTOR_PLOTS = 10_000
_MOST_TICKS = 12
_ID_PT = (5, 7)
_WIDTH, _LEGEND_COLUMNS = 7.6, 3


@styled
def field_map(
    layer: Layer,
    plots: gpd.GeoSeries,
    title: str,
    caption: str,
    centred: bool = False,
    ids: bool = False,
) -> Figure:
    """Plots coloured by a layer's numbers or classes, or if `centred` by its z-scores.

    With `ids`, each has its ID, if they are large enough for that.
    """
    values = layer.rows[f"{layer.column}_z"] if centred else layer.drawn
    if layer.classes:
        values = values.astype(pd.CategoricalDtype(layer.classes, ordered=not layer.pair))
    west, south, east, north = plots.total_bounds
    height = float(np.clip(6.2 * (north - south) / (east - west), 2.5, 7.5))
    figure = new_figure(title, layer.subject, (_WIDTH, height))
    figure.set_layout_engine(None)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_title(caption, fontsize=8, y=1)
    invalid = _fails(layer, "in_range")
    colours, legend = _colours(figure, values.mask(invalid), layer.subject, centred)
    colours[invalid] = to_rgba_array(OUT_OF_RANGE)
    shapes = plots.to_numpy() if layer.lines else visible(plots)
    _fill(axes, shapes, colours, outlined=centred and len(shapes) < 1000)
    if invalid.any():
        legend.append(Patch(color=OUT_OF_RANGE, label="outside the trait's range"))
    if (missing := values.isna().to_numpy() & ~invalid).any():
        legend.append(Patch(color=MISSING, label=f"no value ({missing.sum()})"))
    if (unusual := _fails(layer, "in_domain")).any():
        _hatch(axes, shapes[unusual])
        label = f"unlike the plots learned from ({unusual.sum()})"
        legend.append(Patch(**{**_HATCH, "facecolor": "grey"}, label=label))
    if legend:
        figure.legend(handles=legend, loc="lower center", ncols=min(len(legend), _LEGEND_COLUMNS))
    if ids:
        across, down = 72 * 5 / (east - west), 72 * 0.92 * height / (north - south)
        scales = (across, down) if layer.lines else (min(across, down),) * 2
        _write_ids(axes, plots, colours, scales)
    if layer.lines:
        _frame_grid(axes, shapes, layer.rows[list(layer.lines)])
    else:
        frame_map(axes, max(east - west, (north - south) / 2))
    _arrange(figure, height, len(legend))
    return figure


def drawn_columns(layer: Layer) -> pd.DataFrame:
    """All that `field_map` reads of a layer's rows. The others are of other models."""
    ends = ("", "_z", "_in_range", "_in_domain", "_left_out", "_measured")
    return layer.rows.filter([*(layer.column + end for end in ends), *(layer.lines or ())])


def _arrange(figure: Figure, height: float, legend_entries: int) -> None:
    """Margins in inches, from the lines of text. Matplotlib's layouts take longer than drawing."""
    (axes, *bars), (heading,) = figure.axes, figure.texts
    title_lines, caption_lines = (len(own.get_text().splitlines()) for own in (heading, axes.title))
    top = 0.2 + 0.19 * title_lines + 0.14 * caption_lines
    bottom = (0.55 if axes.axison else 0.35) + 0.2 * -(-legend_entries // _LEGEND_COLUMNS)
    letters = max(len(own.get_text()) for own in axes.get_yticklabels()) if axes.axison else 0
    left = min(0.4 + 0.09 * letters, _WIDTH / 3) if axes.axison else 0.15
    right = 1.25 if bars else 0.15
    figure.set_size_inches(size := (_WIDTH, top + height + bottom))
    heading.set_y(1 - 0.05 / size[1])
    boxes = [(left, bottom, _WIDTH - left - right, height)]
    boxes += [(_WIDTH - 1.05, bottom + 0.15 * height, 0.18, 0.7 * height)]
    for own, box in zip(figure.axes, boxes, strict=False):
        own.set_position(box / np.tile(size, 2))


def _fails(layer: Layer, flag: str) -> np.ndarray:
    """Where one of a model's flags is false, and not just missing."""
    flags = layer.rows.get(f"{layer.column}_{flag}")
    return np.zeros(len(layer.rows), bool) if flags is None else flags.astype(float).to_numpy() == 0


def _colours(
    figure: Figure, values: pd.Series, subject: Subject, centred: bool
) -> tuple[np.ndarray, list[Patch]]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        names = list(values.cat.categories)
        shades = palette(len(names), bool(values.cat.ordered))
        counts = values.value_counts()
        legend = [Patch(color=shades[i], label=f"{n} ({counts[n]})") for i, n in enumerate(names)]
        return to_rgba_array([*shades, MISSING])[values.cat.codes], legend
    numbers = values.to_numpy(float, na_value=np.nan)
    limits = (np.nanmin(numbers), np.nanmax(numbers)) if np.isfinite(numbers).any() else (0, 1)
    colours = mpl.colormaps[DIVERGING if centred else SEQUENTIAL].with_extremes(bad=MISSING)
    scale = ScalarMappable(Normalize(*((-Z_LIMIT, Z_LIMIT) if centred else limits)), colours)
    extend = "both" if centred else "neither"
    figure.colorbar(scale, figure.add_axes((0, 0, 1, 1)), label=subject.label, extend=extend)
    return scale.to_rgba(numbers), []


def palette(count: int, ordered: bool) -> Sequence[Any]:
    """A colour for each class."""
    if ordered or count > 4:
        return list(mpl.colormaps[SEQUENTIAL](np.linspace(0.1, 0.95, count)))
    return COLOURS[:count]


def visible(plots_m: gpd.GeoSeries) -> np.ndarray:
    """The shapes, with those that are too small to see on a map of the whole field enlarged."""
    west, south, east, north = plots_m.total_bounds
    # Never so large that they would fill the field: then they are plots, and show as they are.
    radius = max(east - west, north - south) * min(_SMALLEST_SHARE, 0.1 / len(plots_m) ** 0.5)
    shapes = np.array(plots_m.to_numpy())
    small = shapely.area(shapes) < radius**2
    shapes[small] = shapely.buffer(shapely.centroid(shapes[small]), radius, quad_segs=4)
    return shapes


def _fill(axes: Axes, shapes: np.ndarray, colours: np.ndarray, outlined: bool) -> None:
    outlines, owners = rings(shapes)
    edges: dict[str, Any] = {"edgecolors": MUTED, "linewidths": 0.3 * outlined}
    fills = PolyCollection(outlines, facecolors=colours[owners], **edges)
    axes.add_collection(fills).set_rasterized(len(outlines) > _MOST_VECTOR_PLOTS)


def _write_ids(
    axes: Axes, plots: gpd.GeoSeries, colours: np.ndarray, points_per_unit: tuple[float, float]
) -> None:
    """Along each plot's longer side."""
    shapes = shapely.transform(plots.to_numpy(), lambda points: points * points_per_unit)
    one, other = rectangle_sides(shapes)
    along = np.where(abs(one) > abs(other), one, other)
    width_pt = np.median(np.minimum(abs(one), abs(other)))
    letters = 0.65 * np.quantile(plots.index.astype(str).str.len(), 0.95)
    if (size := min(np.median(abs(along)) / letters, width_pt, _ID_PT[1])) < _ID_PT[0]:
        return
    angles = (np.degrees(np.angle(along)) + 80) % 180 - 80
    inks = np.where(colours[:, :3] @ [0.3, 0.59, 0.11] < 0.45, "white", "black")
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": size}
    for (name, middle), angle, ink in zip(plots.centroid.items(), angles, inks, strict=True):
        rotation = angle * (width_pt < size * letters)
        text = axes.text(middle.x, middle.y, str(name), rotation=rotation, color=ink, **style)
        text.set(in_layout=False, parse_math=False)


def _hatch(axes: Axes, shapes: np.ndarray) -> None:
    """As one path, since the pattern is drawn afresh for each."""
    # Overlapping outlines that turn opposite ways would cancel each other.
    outlines = rings(shapely.orient_polygons(shapes))[0]
    codes = np.full(sum(map(len, outlines)), Path.LINETO)
    codes[np.cumsum([0, *map(len, outlines[:-1])])] = Path.MOVETO
    patch = PathPatch(Path(np.concatenate(outlines), codes), linewidth=0, **_HATCH)
    patch.set(in_layout=False, rasterized=len(outlines) > _MOST_VECTOR_PLOTS)
    axes.add_artist(patch)


def _frame_grid(axes: Axes, cells: np.ndarray, lines: pd.DataFrame) -> None:
    """Rows and columns by their own labels, where a map has its scale bar."""
    centres = shapely.get_coordinates(shapely.centroid(cells)).round()
    axes.margins(0.01)
    axes.autoscale_view()
    axes.grid(False)
    for axis, along, name in zip((axes.yaxis, axes.xaxis), centres.T[::-1], lines, strict=True):
        places, first = np.unique(along, return_index=True)
        step = -(-len(places) // _MOST_TICKS)
        axis.set_ticks(places[::step], lines[name].iloc[first[::step]], parse_math=False)
        axis.set_label_text(name)


def frame_map(axes: Axes, width_m: float) -> None:
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()
    decade = 10 ** np.floor(np.log10(width_m / 4))
    length_m = max(step * decade for step in (1, 2, 5) if step * decade <= width_m / 4 * 1.001)
    where = {"bbox_to_anchor": (0, 0), "bbox_transform": axes.transAxes, "borderpad": 0}
    bar = AnchoredSizeBar(
        axes.transData, length_m, f"{length_m:g} m", "upper left", frameon=False, **where
    )
    axes.add_artist(bar)
