"""A project's trial as the variety analysis sees it."""

from collections.abc import Iterator

import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.plots.layer import has_shapes, in_metres
from aerotrait.field.plots.places import plot_places
from aerotrait.field.tables.headings import DESIGN, is_about, variety_tag
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.field.tables.notation import line_numbers
from aerotrait.settings.schema.trials import place_tags
from aerotrait.varieties.layout import Layout, field_map, with_blank_levels

# Less than half, so that the plots stand apart.
_HALF_CELL = 0.46


def plot_layout(plots: GeoDataFrame, records: pd.DataFrame) -> Layout:
    """Every plot, in the order of the IDs. One without a variety has an empty name."""
    places = plot_places(plots.geometry) if has_shapes(plots) else _numbered(plots)
    padded = plots.index.str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True)
    plots = plots.iloc[padded.argsort()]
    tags = pd.DataFrame(plots.drop(columns="geometry"))
    tag = variety_tag(tags.columns)
    variety = tags.pop(tag).fillna("") if tag else pd.Series("", plots.index)
    labels = pd.DataFrame({name: spelling_keys(own) for name, own in tags.items()}, plots.index)
    places, labels = _places(labels, places.loc[plots.index])
    labels = with_blank_levels(labels, plots.index.isin(records["plot_id"]) | records.empty)
    return Layout(variety, places, labels, [name for name in labels if is_about(name, DESIGN)])


def grid_places(plots: GeoDataFrame) -> pd.DataFrame:
    """The `grid_row` and `grid_column` of plots without shapes. Fields are set side by side."""
    places = _numbered(plots)
    first, last = (places.groupby("field")["column"].agg(end) for end in ("min", "max"))
    widths = last - first + 2
    shifts = widths.cumsum() - widths - first + first.iloc[0]
    column = places["column"] + places["field"].map(shifts)
    return pd.DataFrame({"grid_row": places["row"], "grid_column": column})


def outlines(plots: GeoDataFrame) -> GeoSeries:
    """The plots as they are drawn: in metres, or without shapes as the cells of a grid."""
    if has_shapes(plots):
        return in_metres(plots.geometry)
    row, column = grid_places(plots).to_numpy().T
    cells = shapely.box(
        column - _HALF_CELL, row - _HALF_CELL, column + _HALF_CELL, row + _HALF_CELL
    )
    return GeoSeries(cells, plots.index)


def _numbered(plots: GeoDataFrame) -> pd.DataFrame:
    """`field`, `row` and `column` from the tags alone."""
    tags = pd.DataFrame(plots.drop(columns="geometry"))
    lines = {pair: tags[list(pair)].apply(line_numbers) for pair in place_tags(tags.columns)}
    pair, numbers = next((pair, own) for pair, own in lines.items() if own.notna().all(axis=None))
    others = tags.drop(columns=[*pair, variety_tag(tags.columns)], errors="ignore")
    if (places := field_map(numbers[pair[0]], numbers[pair[1]], others)) is None:
        twins = numbers[numbers.duplicated(keep=False)]
        ids = plots.get("plot_id", plots.index.to_series())
        same = ids[twins.index[(twins == twins.iloc[0]).all(axis=1)]]
        raise AerotraitError(
            f"The plots {listing(same, 3)} have the same {pair[0]} and {pair[1]}. If they are in "
            "different trials, choose this one with `where` under `plots`. If the numbers start "
            "again in each field or replicate, add its column to `tags`."
        )
    return places


def with_varieties(layout: Layout, excluded: set[str]) -> Layout | None:
    """The plots that have a variety, if there are several varieties."""
    layout = layout.take(((layout.variety != "") & ~layout.variety.index.isin(excluded)).to_numpy())
    return layout if len(layout.names) > 1 else None


def nameless_lines(trial: str, plots: GeoDataFrame, excluded: set[str]) -> Iterator[str]:
    plots = plots[~plots.index.isin(excluded)]
    if (tag := variety_tag(plots.columns)) and (count := plots[tag].isna().sum()):
        yield (
            f"{count:,} of the {len(plots):,} plots of {trial} have no {tag}, so any variety that "
            "grows only there is missing. Give every plot its variety, in the plot layer or in a "
            "field book that lists the unmeasured plots too. Fillers go under `exclude`."
        )


def _places(labels: pd.DataFrame, drawn: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The places, and the other labels. Tags win over shapes if they place every plot."""
    for names in map(list, place_tags(labels)):
        row, column = (pd.to_numeric(labels[name], errors="coerce") for name in names)
        others = labels.drop(columns=names)
        if not (row.hasnans or column.hasnans):
            apart = drawn.assign(row=row, column=column)
            found = field_map(row, column, others) if apart.duplicated().any() else apart
            if found is not None:
                return found, others
    return drawn, labels
