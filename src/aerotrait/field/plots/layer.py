"""The plots of a trial, as polygons with IDs."""

import logging
from dataclasses import dataclass, replace

import geopandas as gpd
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.plots.coordinates import coordinate_columns, table_points
from aerotrait.field.plots.metres import could_be_degrees, metric_frame, parse_crs
from aerotrait.field.plots.shapes import plot_polygons
from aerotrait.field.tables.cells import is_table, is_vector, refuse_beyond, require_file
from aerotrait.field.tables.ids import is_summary
from aerotrait.field.tables.sheets import Sheet, among, read_sheets, sheets_with_ids
from aerotrait.field.tables.vectors import MAX_FEATURES, read_layers
from aerotrait.settings.schema.trials import Exclusion, PlotLayer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Part:
    """A layer or sheet of the file."""

    sheet: Sheet
    geometry: gpd.GeoSeries


def read_plots(layer: PlotLayer) -> gpd.GeoDataFrame:
    """Read a plot layer: `plot_id`, `geometry` and a column for each tag, in the file's order.

    The polygons are final: points have become quadrats, and buffers are taken off. The CRS is
    None if neither the file nor the settings give one that can be true. Plots that a trial or
    flight excludes are still here; features under `skip`, or without an ID, are not.
    """
    parts = _read_parts(layer)
    features = _features(layer, parts)
    kept = features["chosen"] & ~_marked(layer, parts, layer.skip, "skip")
    features = _located(_identified(features[kept], layer), layer)
    features = _distinct(features)
    polygons = plot_polygons(features.geometry, features["plot_id"], layer)
    _refuse_shared_ids(features, polygons, layer)
    features = features.loc[polygons.index].reset_index(drop=True)
    plots = gpd.GeoDataFrame({"plot_id": features["plot_id"]}, geometry=polygons.array)
    for tag in layer.tags:
        plots[tag] = features[f"tag {tag}"].mask(features[f"tag {tag}"] == "")
    return plots


def read_attributes(layer: PlotLayer) -> pd.DataFrame:
    """The text of every attribute of the plots, by plot ID."""
    parts = _read_parts(layer)
    features = _features(layer, parts)
    kept = features["chosen"] & ~_marked(layer, parts, layer.skip, "skip")
    tables = [
        pd.DataFrame({name: part.sheet.rows[at] for at, name in enumerate(part.sheet.headings)})
        for part in parts
    ]
    table = pd.concat(tables, ignore_index=True)[kept].set_axis(features["plot_id"][kept])
    return table[~table.index.duplicated()]


def excluded_ids(layer: PlotLayer, exclusion: Exclusion | None) -> set[str]:
    """The IDs of the plots that an exclusion names. Naming what is not there is an error."""
    if exclusion is None:
        return set()
    parts = _read_parts(layer)
    features = _features(layer, parts)
    marked = features["chosen"] & _marked(layer, parts, exclusion, "exclude")
    return set(features["plot_id"][marked]) - {""}


def skipped_ids(layer: PlotLayer) -> set[str]:
    """The IDs that only features under `skip` have. A field book may still list them."""
    if layer.skip is None:
        return set()
    parts = _read_parts(layer)
    features = _features(layer, parts)
    skipped = _marked(layer, parts, layer.skip, "skip")
    ids = features["plot_id"]
    return set(ids[skipped]) - set(ids[features["chosen"] & ~skipped]) - {""}


def in_metres(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """The same shapes with coordinates in metres and no CRS, for drawing and measuring."""
    return gpd.GeoSeries(metric_frame(shapes)[0] if len(shapes) else [], index=shapes.index)


def centres_m(plots: gpd.GeoDataFrame) -> pd.DataFrame:
    """The `easting` and `northing` of each plot's centroid, in metres, under the plots' index."""
    centres = in_metres(plots.geometry).centroid
    return pd.DataFrame({"easting": centres.x, "northing": centres.y})


def _read_parts(layer: PlotLayer) -> list[_Part]:
    require_file(layer.file)
    if is_vector(layer.file):
        layers = {
            found.cells.place: found
            for found in read_layers(layer.file, layer.layer, layer.encoding)
        }
        sheets = sheets_with_ids([found.cells for found in layers.values()], layer)
        parts = [_Part(sheet, layers[sheet.place].geometry) for sheet in sheets]
        setting, chosen = "layer", layer.layer
    elif is_table(layer.file):
        sheets = [
            replace(
                sheet, rows=sheet.rows[~is_summary(sheet.rows[sheet.column(layer.id[0], "id")])]
            )
            for sheet in read_sheets(layer)
        ]
        located = [sheet for sheet in sheets if coordinate_columns(sheet, layer.coordinates)]
        parts = [_Part(sheet, table_points(sheet, layer)) for sheet in located or sheets]
        setting, chosen = "sheet", layer.sheet
    else:
        raise AerotraitError(
            f"{layer.file} is not a plot layer. Give a .shp, .zip, .gpkg, .geojson or .kml file, "
            "or a CSV or workbook of coordinates."
        )
    parts = [part for part in parts if len(part.geometry)] or parts[:1]
    if len(parts) > 1 and not chosen:
        names = listing(part.sheet.cells.name for part in parts)
        raise AerotraitError(
            f"{layer.file} has plots in several {setting}s: {names}. Set `{setting}` to this "
            "trial's, or to a list."
        )
    return parts


def _features(layer: PlotLayer, parts: list[_Part]) -> gpd.GeoDataFrame:
    """Every feature with its `plot_id`, `source`, tags, and whether `where` has `chosen` it."""
    tables = []
    for part in parts:
        sheet = part.sheet
        if part.geometry.crs != parts[0].geometry.crs:
            raise AerotraitError(
                f"{sheet.place} is in another coordinate system than {parts[0].sheet.place}. "
                "Save them in the same one."
            )
        columns = {
            "plot_id": sheet.ids(layer.id),
            "source": f"{sheet.cells.row_word} " + sheet.rows.index.astype("str"),
            "chosen": sheet.matches(layer.where, "where"),
        }
        for tag, name in layer.tags.items():
            columns[f"tag {tag}"] = sheet.rows[sheet.column(name, f"tags.{tag}")]
        tables.append(gpd.GeoDataFrame(columns, geometry=part.geometry))
    return pd.concat(tables, ignore_index=True)


def _marked(
    layer: PlotLayer, parts: list[_Part], exclusion: Exclusion | None, setting: str
) -> pd.Series:
    ids = pd.concat([part.sheet.ids(layer.id) for part in parts], ignore_index=True)
    marked = pd.Series(False, index=ids.index)
    if exclusion and exclusion.ids:
        marked |= among(ids, exclusion.ids, f"{layer.file}: `{setting}` names a plot")
    if exclusion and exclusion.where:
        # The attributes of all parts together, as fillers may be in one of them only.
        matches = []
        for name, values in exclusion.where.items():
            texts = [part.sheet.rows[part.sheet.column(name, setting)] for part in parts]
            subject = f"{layer.file}: `{setting}` names a {name}"
            matches.append(among(pd.concat(texts, ignore_index=True), values, subject))
        every = pd.concat(matches, axis=1).all(axis=1)
        if not every.any():
            raise AerotraitError(
                f"{layer.file}: no plot matches all of `{setting}.where` at once. Correct it."
            )
        marked |= every
    return marked


def _identified(features: gpd.GeoDataFrame, layer: PlotLayer) -> gpd.GeoDataFrame:
    nameless = features["plot_id"].isin(["", "NA", "NULL"])
    if nameless.all():
        raise AerotraitError(
            f"{layer.file} has no plot with a value in {listing(layer.id)}. Check the file, and "
            "`id`, `where` and `skip`."
        )
    if nameless.any():
        logger.warning(
            "%s: left out for having no %s: %s.",
            layer.file,
            listing(layer.id),
            listing(features["source"][nameless]),
        )
    refuse_beyond(layer.file, len(features), MAX_FEATURES, "plots")
    return features[~nameless]


def _located(features: gpd.GeoDataFrame, layer: PlotLayer) -> gpd.GeoDataFrame:
    """The features in the coordinate system that they are really in, as far as that is known."""
    lost = features.geometry.isna() | features.geometry.is_empty
    if lost.any():
        names = features["plot_id"][lost] + " (" + features["source"][lost] + ")"
        raise AerotraitError(
            f"{layer.file}: plot {listing(names)} has no usable coordinates. If the file is cut "
            "short, copy it again; otherwise correct it, or list the plot under `skip`."
        )
    crs = parse_crs(layer.crs) if layer.crs else features.crs
    if crs and crs.is_geographic and not could_be_degrees(features.geometry):
        if layer.crs:
            raise AerotraitError(
                f"{layer.file} does not hold longitudes and latitudes, in that order, as "
                f"`crs: {layer.crs}` says. Correct `crs` or `coordinates`."
            )
        crs = None  # GeoJSON reads as degrees whatever it holds
    if crs and not layer.crs and "undefined" in crs.name.lower():
        crs = None  # a GeoPackage's way of having none
    return features.set_crs(crs, allow_override=True)


def _distinct(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """One feature for each ID and place. A table of readings repeats a plot in the same place."""
    repeats = features[features["plot_id"].duplicated(keep=False)]
    again = repeats.assign(place=repeats.geometry.to_wkb()).duplicated(["plot_id", "place"])
    return features.drop(again.index[again])


def _refuse_shared_ids(
    features: gpd.GeoDataFrame, polygons: gpd.GeoSeries, layer: PlotLayer
) -> None:
    """Only the crop rows of one plot may share an ID, and they have the same tags."""
    ids = features["plot_id"]
    clashes = features[ids.isin(ids.loc[polygons.index[polygons.isna()]])]
    if len(clashes):
        first = clashes["plot_id"].iloc[0]
        raise AerotraitError(
            f"{layer.file} has duplicate IDs in {listing(layer.id)}: "
            f"{listing(clashes['plot_id'].unique())}. {first} is "
            f"{listing(clashes['source'][clashes['plot_id'] == first], 4)}, which are not crop "
            "rows side by side. Set `id` to the "
            "columns that tell plots apart, such as [range, row] or, for quadrats that move, "
            f'[quadrat, date]. If these are fillers, set `skip: {{ids: ["{first}"]}}` '
            "under `plots`."
        )
    for tag in layer.tags:
        labels = features[ids.duplicated(keep=False)].groupby("plot_id")[f"tag {tag}"]
        for plot in labels.nunique().loc[lambda counts: counts > 1].index:
            raise AerotraitError(
                f"{layer.file}: the features with the ID {plot} differ in {tag}: "
                f"{listing(labels.get_group(plot).unique())}. If they are one plot, correct or "
                "remove the tag. Otherwise set `id` to the columns that tell plots apart."
            )
