"""The plots of a trial, as polygons with IDs."""

import logging
from contextlib import suppress
from dataclasses import replace

import geopandas as gpd
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.plots.coordinates import coordinate_columns, table_points
from aerotrait.field.plots.metres import could_be_degrees, metric_frame, parse_crs
from aerotrait.field.plots.shapes import plot_polygons
from aerotrait.field.tables.cells import is_table, is_vector, refuse_beyond, require_file
from aerotrait.field.tables.ids import is_summary
from aerotrait.field.tables.labels import spelling_keys, without_gaps
from aerotrait.field.tables.notation import line_numbers
from aerotrait.field.tables.sheets import Sheet, among, read_sheets, rows_with
from aerotrait.field.tables.vectors import MAX_FEATURES
from aerotrait.settings.schema.trials import Exclusion, PlotLayer, place_tags

logger = logging.getLogger(__name__)


def read_plots(layer: PlotLayer) -> gpd.GeoDataFrame:
    """Read a plot layer: `plot_id`, `geometry` and a column for each tag, in the file's order.

    The polygons are final: points have become quadrats, and buffers are taken off. The CRS is
    None if neither the file nor the settings give one that can be true. Plots that a trial or
    flight excludes are still here; features under `skip`, or without an ID, are not. Plots that
    have only a row and a column have None for their geometry.
    """
    features = _features(layer, _read_sheets(layer))
    features = _identified(features[features["kept"]], layer)
    if layer.shapeless:
        features = _placed(features, layer)
        polygons = features.geometry
    else:
        features = _distinct(_located(features, layer))
        polygons = plot_polygons(features.geometry, features["plot_id"], layer)
        _refuse_shared_ids(features, polygons, layer)
    features = features.loc[polygons.index].reset_index(drop=True)
    plots = gpd.GeoDataFrame({"plot_id": features["plot_id"]}, geometry=polygons.array)
    for tag in layer.tags:
        plots[tag] = features[f"tag {tag}"].mask(features[f"tag {tag}"] == "")
    return plots


def read_attributes(layer: PlotLayer) -> pd.DataFrame:
    """The text of every attribute of the plots, by plot ID."""
    sheets = _read_sheets(layer)
    features = _features(layer, sheets)
    tables = [
        pd.DataFrame({name: sheet.rows[at] for at, name in enumerate(sheet.headings)})
        for sheet in sheets
    ]
    table = pd.concat(tables).set_axis(features["plot_id"])[features["kept"].to_numpy()]
    return table[~table.index.duplicated()]


def read_features(layer: PlotLayer) -> gpd.GeoDataFrame:
    """Every feature as it is drawn, with all its attributes, to be changed and written again.

    The index holds the plot IDs, with "" for the features that `read_plots` passes over. A table's
    repeats of a plot in one place are dropped.
    """
    sheets = _read_sheets(layer)
    features = _features(layer, sheets)
    plots = _identified(features[features["kept"]], layer)
    plots = plots.drop_duplicates("plot_id") if layer.shapeless else _located(plots, layer)
    repeats = plots.index.difference(_distinct(plots).index)
    tables = [
        pd.DataFrame({name: _typed(sheet, at) for at, name in enumerate(sheet.headings) if name})
        for sheet in sheets
    ]
    table = pd.concat(tables, ignore_index=True).rename(columns={"geometry": "geometry_"})
    shapes = features.geometry.set_crs(plots.crs, allow_override=True)
    ids = plots["plot_id"].reindex(features.index, fill_value="").drop(repeats)
    return gpd.GeoDataFrame(table, geometry=shapes).drop(repeats).set_axis(ids.to_numpy())


def _typed(sheet: Sheet, column: int) -> pd.Series:
    """A column as numbers, if the file stores it so, or else as text."""
    texts = sheet.rows[column].mask(sheet.rows[column] == "")
    if sheet.typed(column)[texts.notna()].all() and texts.notna().any():
        with suppress(ValueError):
            return pd.to_numeric(texts, dtype_backend="numpy_nullable")
    return texts


def excluded_ids(layer: PlotLayer, exclusion: Exclusion | None) -> set[str]:
    """The IDs of the plots that an exclusion names. Naming what is not there is an error."""
    if exclusion is None:
        return set()
    sheets = _read_sheets(layer)
    features = _features(layer, sheets)
    marked = features["chosen"] & _marked(layer, sheets, features, exclusion, "exclude")
    return set(features["plot_id"][marked]) - {""}


def skipped_ids(layer: PlotLayer) -> set[str]:
    """The IDs that only features under `skip` have. A field book may still list them."""
    if layer.skip is None:
        return set()
    features = _features(layer, _read_sheets(layer))
    ids = features["plot_id"]
    return set(ids[features["skipped"]]) - set(ids[features["kept"]]) - {""}


def has_shapes(plots: gpd.GeoDataFrame) -> bool:
    return bool(plots.geometry.notna().any())


def in_metres(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """The same shapes with coordinates in metres and no CRS, for drawing and measuring."""
    return gpd.GeoSeries(metric_frame(shapes)[0] if len(shapes) else [], index=shapes.index)


def centres_m(plots: gpd.GeoDataFrame) -> pd.DataFrame:
    """The `easting` and `northing` of each plot's centroid, in metres, under the plots' index."""
    centres = in_metres(plots.geometry).centroid
    return pd.DataFrame({"easting": centres.x, "northing": centres.y})


def _read_sheets(layer: PlotLayer) -> list[Sheet]:
    """The layers or sheets of the file that hold the plots."""
    require_file(layer.file)
    if not (is_vector(layer.file) or is_table(layer.file)):
        raise AerotraitError(
            f"{layer.file} is not a plot layer. Give a .shp, .zip, .gpkg, .geojson or .kml file, "
            "or a CSV or workbook of coordinates, or of rows and columns."
        )
    sheets = read_sheets(layer)
    if is_table(layer.file):
        located = [sheet for sheet in sheets if _says_where(sheet, layer)] or sheets[:1]
        sheets = [replace(s, rows=s.rows[~is_summary(s.ids(layer.id[:1]))]) for s in located]
    sheets = [sheet for sheet in sheets if len(sheet.rows)] or sheets[:1]
    if len(sheets) > 1 and not getattr(layer, kind := sheets[0].cells.kind):
        names = listing(sheet.cells.name for sheet in sheets)
        raise AerotraitError(
            f"{layer.file} has plots in several {kind}s: {names}. Set `{kind}` to this trial's, "
            "or to a list."
        )
    return sheets


def _says_where(sheet: Sheet, layer: PlotLayer) -> bool:
    if layer.shapeless:
        return all(sheet.candidates(layer.tags[tag]) for tag in place_tags(layer.tags)[0])
    return coordinate_columns(sheet, layer.coordinates) is not None


def _features(layer: PlotLayer, sheets: list[Sheet]) -> gpd.GeoDataFrame:
    """Every feature with its `plot_id`, `source` and tags.

    Those that are `chosen` by `where`, and not `skipped`, are `kept`.
    """
    tables = []
    for sheet in sheets:
        columns = {
            "plot_id": sheet.ids(layer.id),
            "source": f"{sheet.row_word} " + sheet.rows.index.astype("str"),
            "chosen": sheet.matches(layer.where),
            **{f"tag {tag}": sheet.texts(name, f"tags.{tag}") for tag, name in layer.tags.items()},
        }
        if layer.shapeless:
            shapes = gpd.GeoSeries([None] * len(sheet.rows), sheet.rows.index)
        else:
            shapes = table_points(sheet, layer) if is_table(layer.file) else sheet.cells.geometry
        tables.append(gpd.GeoDataFrame(columns, geometry=shapes))
        if shapes.crs != tables[0].crs:
            raise AerotraitError(
                f"{sheet.place} is in another coordinate system than {sheets[0].place}. Save them "
                "in the same one."
            )
    features = pd.concat(tables, ignore_index=True)
    skipped = _marked(layer, sheets, features, layer.skip or Exclusion(), "skip")
    return features.assign(skipped=skipped, kept=features["chosen"] & ~skipped)


def _marked(
    layer: PlotLayer, sheets: list[Sheet], features: pd.DataFrame, named: Exclusion, setting: str
) -> pd.Series:
    """The sheets are taken together, as fillers may be in one of them only."""
    marked = rows_with(sheets, named.where, f"{setting}.where", layer.file) & bool(named.where)
    if named.ids:
        marked |= among(features["plot_id"], named.ids, f"{layer.file}: `{setting}` names a plot")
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


def _placed(features: gpd.GeoDataFrame, layer: PlotLayer) -> gpd.GeoDataFrame:
    """One row for each plot, which a table of flights or readings repeats."""
    ids = features["plot_id"]
    for tag in layer.tags:
        labels = without_gaps(features[f"tag {tag}"])
        for plot in spelling_keys(labels).groupby(ids).nunique().loc[lambda n: n > 1].index:
            raise AerotraitError(
                f"{layer.file}: the rows with the ID {plot} differ in {tag}: "
                f"{listing(labels[ids == plot].dropna().unique())}. If the file holds several "
                "trials, choose this one with `where`. Otherwise correct the cell, or set `id` to "
                "the columns that tell plots apart."
            )
        known = labels.groupby(ids).transform("first")
        features = features.assign(**{f"tag {tag}": known.fillna(features[f"tag {tag}"])})
    features = features[~ids.duplicated()]
    for tag in place_tags(layer.tags)[0]:
        if (lost := line_numbers(features[f"tag {tag}"]).isna()).any():
            names = features["plot_id"][lost] + " (" + features["source"][lost] + ")"
            raise AerotraitError(
                f"{layer.file}: plot {listing(names)} has no whole number for its {tag}. Correct "
                "the cell, or list the plot under `skip`."
            )
    return features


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
