"""Drawing a plot layer from four corners, or settling one on the crop, with a preview."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import replacing
from aerotrait.core.png import save_picture
from aerotrait.core.tables import write_layers
from aerotrait.field.grid import Layout, draw_grid
from aerotrait.field.plots.layer import in_metres, read_features
from aerotrait.field.plots.metres import parse_crs
from aerotrait.field.records.recognise import recognise_layer
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.imagery.overview import Overview, overview_of
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.recognise import any_layer, for_crop
from aerotrait.placement.fitting.outcome import UnsettledError
from aerotrait.report.overlay import Overlay, stacked
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.layers import Layer
from aerotrait.settings.schema.trials import PlotLayer

log = logging.getLogger(__name__)


def grid(
    corners: Sequence[tuple[float, float]] | None = None,
    *,
    mosaic: Path | str | None = None,
    bands: Sequence[str] | None = None,
    crs: str | None = None,
    fit: bool = False,
    plots: Path | str | gpd.GeoDataFrame | None = None,
    id: Sequence[str] | str | None = None,
    layer: str | None = None,
    within_m: float | None = None,
    choose: str | None = None,
    crop_rows: int | None = None,
    output: Path | str | None = None,
    overwrite: bool = False,
    **layout: Any,
) -> gpd.GeoDataFrame:
    """Draw a trial's plots from its four outer corners, and with `fit` settle them on the crop.

    Use it when there is no plot layer yet, or when one lies a little off. A fit keeps each plot's
    size. Where the mosaic leaves a choice, it raises an error that asks, and writes only a picture.

    Parameters
    ----------
    corners : list of (float, float), optional
        Easting and northing of the outer corner of each corner plot, in any order. With `fit`
        and neither these nor `plots`, the trial is searched for in the mosaic.
    mosaic : path, optional
        The raster that the corners were read from, or to fit to. The picture is drawn over it.
    bands : list of str, optional
        The mosaic's bands in order, if the file does not name them.
    crs : str, optional
        The coordinate system of the corners or `plots`, if it is not the mosaic's or their own.
    fit : bool
        Move the block, then each range and row, then each plot onto the crop in `mosaic`.
    plots : path or GeoDataFrame, optional
        An existing layer to fit, in place of corners and a layout. It keeps its attributes.
    id : str or list of str, optional
        Its attribute with the plot IDs, which the messages and the picture show.
    layer : str, optional
        The layer in that file, if it has several.
    within_m : float, optional
        How far off the corners or plots can be at most. Without it, 0.5 is assumed.
    choose : str, optional
        The letter of the right place, after a fit has asked.
    crop_rows : int, optional
        The crop rows in each plot. A fit asks if they could as well be plots of their own.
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
        `plot_id`, `row`, `range` and the outline. After a fit, `fit_doubt` has the reason for
        each plot that could not be placed by its own crop.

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
    target = None if output is None else Path(output)
    _check_request(corners, mosaic, fit, plots, within_m or choose or crop_rows, layout)
    if target:
        _check_output(target, overwrite, plots)
    image = None if mosaic is None else any_layer(Path(mosaic), bands)
    rough = None
    if corners is not None:
        rough = _drawn(corners, crs, image, parse_settings(Layout, layout))
    elif plots is not None:
        rough = plots if isinstance(plots, gpd.GeoDataFrame) else _read(Path(plots), id, layer, crs)
    result = rough
    if fit and image:
        result = _fitted(rough, image, within_m, choose, crop_rows, layout, target)
    assert result is not None
    if target:
        _write(result, image, target)
    return result


def _check_request(
    corners: object,
    mosaic: object,
    fit: bool,
    plots: object,
    answer: object,
    layout: Mapping[str, Any],
) -> None:
    if fit and mosaic is None:
        raise AerotraitError("Give the `mosaic` to fit the plots to.")
    if not fit and (plots is not None or answer):
        raise AerotraitError(
            "`plots`, `within_m`, `choose` and `crop_rows` are for fitting. Set `fit` too."
        )
    if not fit and corners is None:
        raise AerotraitError("Give the trial's `corners`, or set `fit` to find it in a mosaic.")
    if plots is not None and (corners is not None or layout):
        raise AerotraitError("A layer keeps its plots and IDs. Give no corners or layout with it.")


def _drawn(
    corners: Sequence[tuple[float, float]], crs: str | None, image: Layer | None, layout: Layout
) -> gpd.GeoDataFrame:
    if image is None:
        if crs is None:
            raise AerotraitError("Give the mosaic that the corners were read from, or their `crs`.")
        return draw_grid(corners, crs, layout)
    pixels = open_mosaic(image).extent()
    _require_on_mosaic(corners, crs, pixels)
    return draw_grid(corners, crs or (pixels.crs.to_wkt() if pixels.crs else None), layout)


def _read(path: Path, id: object, layer: str | None, crs: str | None) -> gpd.GeoDataFrame:
    """A layer's features, indexed by ID."""
    guess = recognise_layer(path)
    keys = {"file": path, "id": id or guess.id or guess.sheet.names[:1], "layer": layer, "crs": crs}
    given = {key: value for key, value in keys.items() if value}
    return read_features(parse_settings(PlotLayer, given))


def _labels(plots: gpd.GeoDataFrame) -> pd.Index:
    return pd.Index(plots.get("plot_id", plots.index)).astype(str)


def _fitted(
    rough: gpd.GeoDataFrame | None,
    image: Layer,
    within_m: float | None,
    choose: str | None,
    crop_rows: int | None,
    layout: Mapping[str, Any],
    output: Path | None,
) -> gpd.GeoDataFrame:
    # They import SciPy, which a plain grid does without.
    from aerotrait.placement.fitting.proposing import propose_grid
    from aerotrait.placement.fitting.settling import fit_plots

    try:
        if rough is None:
            fitted = propose_grid(for_crop(image), layout, crop_rows)
        else:  # fillers may share an ID
            given = rough.reset_index(drop=True)
            fitted = fit_plots(given, for_crop(image), within_m, choose, crop_rows)
    except UnsettledError as error:
        message = str(error)
        if "A" in error.choices:
            message += f" Or set `choose` to {' or '.join(error.choices)}."
        if output and error.choices:
            picture = output.with_name(f"{output.stem}_question.png")
            _draw_choices(error.choices, rough, image, picture)
            message += f" See {picture}."
        raise UnsettledError(message, error.choices) from None
    plots = fitted.plots.assign(fit_doubt=fitted.doubtful).fillna({"fit_doubt": ""})
    if rough is not None:
        plots = plots.set_axis(rough.index)
        usual_m, most_m = fitted.moved_m.median(), fitted.moved_m.max()
        log.info("Half of the plots moved up to %.2f m, and none over %.2f m.", usual_m, most_m)
    for note in fitted.notes:
        log.warning("%s", note)
    for reason, at in fitted.doubtful.groupby(fitted.doubtful).groups.items():
        log.warning("Look at plot %s: %s.", listing(_labels(plots)[at]), reason)
    return plots


def _draw_choices(
    choices: Mapping[str, gpd.GeoSeries], rough: gpd.GeoDataFrame | None, image: Layer, path: Path
) -> None:
    """A row for each choice: the whole trial, and its first and last plots from close by."""
    mosaic, first = open_mosaic(image), next(iter(choices.values()))
    parts = {"all plots": first, "the first plot": first.iloc[:1], "the last plot": first.iloc[-1:]}
    views = {name: overview_of(image, mosaic, 610, part) for name, part in parts.items()}
    labels = first.index + 1 if rough is None else _labels(rough)
    rows = [Overlay(own.set_axis(labels)).sheet({name: views}, "") for name, own in choices.items()]
    with replacing(path) as draft:
        save_picture(stacked(rows), draft)


def _check_output(output: Path, overwrite: bool, plots: object) -> None:
    if output.suffix.lower() != ".gpkg":
        raise AerotraitError(f"Cannot write {output}. End its name in .gpkg.")
    if isinstance(plots, str | Path) and output.resolve() == Path(plots).resolve():
        raise AerotraitError(f"{output} is the layer to fit, and is kept. Choose another name.")
    if output.exists() and not overwrite:
        raise AerotraitError(f"{output} exists. Choose another name, or set `overwrite`.")


def _require_on_mosaic(
    corners: Sequence[tuple[float, float]], crs: str | None, pixels: Grid
) -> None:
    outline = shapely.convex_hull(shapely.multipoints(corners))
    outline = pixels.to_pixels(outline, parse_crs(crs) if crs else None)
    if not outline.intersects(shapely.box(0, 0, pixels.width, pixels.height)):
        west, south, east, north = pixels.footprint().bounds
        raise AerotraitError(
            f"The corners are not on the mosaic, which spans {west:.8g},{south:.8g} to "
            f"{east:.8g},{north:.8g}. Give easting before northing, and set `crs` if they are in "
            "another coordinate system, such as EPSG:4326 for longitude and latitude. Or is it a "
            "mosaic of another field?"
        )


def _view(image: Layer, plots: gpd.GeoSeries) -> Overview:
    """The whole mosaic, unless the plots are only a small part of it."""
    mosaic = open_mosaic(image)
    pixels = mosaic.extent()
    west, south, east, north = shapely.total_bounds(pixels.locate(plots))
    small = 2 * max(east - west, north - south) < max(pixels.width, pixels.height)
    return overview_of(image, mosaic, 2400, plots if small else None)


def _write(plots: gpd.GeoDataFrame, image: Layer | None, output: Path) -> None:
    labels, title = _labels(plots), f"{len(plots)} plots"
    if "fit_doubt" in plots and (doubted := (plots["fit_doubt"] != "").to_numpy()).any():
        labels, title = labels.where(~doubted, labels + "?"), f"{title}; ? marks a doubt"
    shapes = plots.geometry.set_axis(labels)
    view = _view(image, shapes) if image else None
    drawn = Overlay(shapes if view else in_metres(shapes)).labelled(view, title)
    picture = output.with_name(f"{output.stem}_preview.png")
    with replacing(picture) as draft:
        save_picture(drawn, draft)
    write_layers({"plots": plots}, output)
    output.with_name(f"{output.stem}_question.png").unlink(missing_ok=True)
    log.info("Wrote %d plots to %s. Check their IDs in %s.", len(plots), output, picture)
