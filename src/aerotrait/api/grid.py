"""Drawing a plot layer from four corners, with a preview."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import replacing
from aerotrait.core.tables import write_layers
from aerotrait.field.grid import Layout, draw_grid
from aerotrait.field.plots.layer import in_metres
from aerotrait.field.plots.metres import parse_crs
from aerotrait.imagery.overview import Overview, overview
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.recognise import any_layer
from aerotrait.report.overlay import Overlay, save_picture
from aerotrait.settings.params import parse_settings

log = logging.getLogger(__name__)


def grid(
    corners: Sequence[tuple[float, float]],
    *,
    mosaic: Path | str | None = None,
    crs: str | None = None,
    output: Path | str | None = None,
    overwrite: bool = False,
    **layout: Any,
) -> gpd.GeoDataFrame:
    """Draw a trial's plots from its four outer corners.

    Use it when there is no plot layer yet. The ranges and rows have to be evenly spaced.

    Parameters
    ----------
    corners : list of (float, float)
        Easting and northing of the outer corner of each corner plot, in any order.
    mosaic : path, optional
        The raster that the corners were read from. The picture is drawn over it.
    crs : str, optional
        The corners' coordinate system, if it is not the mosaic's.
    output : path, optional
        A GeoPackage. A labelled picture goes with it.
    overwrite : bool
        Replace the output if it exists.
    **layout
        `ranges` and `rows`, or a `field_map`; `plot_size_m` or `gaps_m`; and how the IDs run:
        `top`, `start`, `along`, `serpentine`, `first_id` and `line_step`.

    Returns
    -------
    GeoDataFrame
        `plot_id`, `row`, `range` and the outline.

    Examples
    --------
    >>> corners = [(500_000 + x, 5_000_000 + y) for x in (0, 6) for y in (0, 10)]
    >>> plots = aerotrait.grid(corners, crs="EPSG:32614", ranges=2, rows=3, first_id="101")
    >>> plots["plot_id"].tolist()
    ['101', '102', '103', '104', '105', '106']
    >>> plots.area.round().unique().tolist()
    [10.0]
    """
    if isinstance(layout.get("field_map"), str | Path):
        layout["field_map"] = {"file": layout["field_map"]}
    arrangement = parse_settings(Layout, layout)
    if output is not None:
        _check_output(Path(output), overwrite)
    if mosaic is None and crs is None:
        raise AerotraitError("Give the mosaic that the corners were read from, or their `crs`.")
    view = None if mosaic is None else overview(any_layer(Path(mosaic)), 2400)
    if view is not None:
        _require_on_mosaic(corners, crs, view)
    plots = draw_grid(corners, crs or _crs_of(view), arrangement)
    if output is not None:
        _write(plots, view, Path(output))
    return plots


def _check_output(output: Path, overwrite: bool) -> None:
    if output.suffix.lower() != ".gpkg":
        raise AerotraitError(f"Cannot write {output}. End its name in .gpkg.")
    if output.exists() and not overwrite:
        raise AerotraitError(f"{output} exists. Choose another name, or set `overwrite`.")


def _require_on_mosaic(
    corners: Sequence[tuple[float, float]], crs: str | None, view: Overview
) -> None:
    pixels = Grid(view.transform, view.crs, *view.rgba.shape[:2])
    outline = shapely.convex_hull(shapely.multipoints(corners))
    outline = pixels.to_pixels(outline, parse_crs(crs) if crs else None)
    if not outline.intersects(shapely.box(0, 0, pixels.width, pixels.height)):
        west, south, east, north = pixels.footprint().bounds
        raise AerotraitError(
            f"The corners are not on the mosaic, which spans {west:.8g},{south:.8g} to "
            f"{east:.8g},{north:.8g}. Give easting before northing, and set `crs` if they are in "
            "another coordinate system, such as EPSG:4326 for longitude and latitude."
        )


def _crs_of(view: Overview | None) -> str | None:
    return view.crs.to_wkt() if view and view.crs else None


def _write(plots: gpd.GeoDataFrame, view: Overview | None, output: Path) -> None:
    shapes = plots.set_index("plot_id").geometry
    drawn = Overlay(shapes if view else in_metres(shapes)).labelled(view, f"{len(plots)} plots")
    picture = output.with_name(f"{output.stem}_preview.png")
    with replacing(picture) as draft:
        save_picture(drawn, draft)
    write_layers({"plots": plots}, output)
    log.info("Wrote %d plots to %s. Check their IDs in %s.", len(plots), output, picture)
