"""A project's trial as the variety analysis sees it."""

from collections.abc import Iterator

import pandas as pd
from geopandas import GeoDataFrame

from aerotrait.field.plots.places import plot_places
from aerotrait.field.tables.headings import DESIGN, is_about, variety_tag
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.field.tables.names import name_key
from aerotrait.varieties.layout import Layout, field_map, with_blank_levels

# Of these two, the first that the plots both have are their row and column.
_PLACE_TAGS = (("row", "column"), ("row", "col"), ("row", "range"), ("range", "column"))


def plot_layout(plots: GeoDataFrame, records: pd.DataFrame) -> Layout:
    """Every plot, in the order of the IDs. One without a variety has an empty name."""
    places = plot_places(plots.geometry)
    padded = plots.index.str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True)
    plots = plots.iloc[padded.argsort()]
    tags = pd.DataFrame(plots.drop(columns="geometry"))
    tag = variety_tag(tags.columns)
    variety = tags.pop(tag).fillna("") if tag else pd.Series("", plots.index)
    labels = pd.DataFrame({name: spelling_keys(own) for name, own in tags.items()}, plots.index)
    places, labels = _places(labels, places.loc[plots.index])
    labels = with_blank_levels(labels, plots.index.isin(records["plot_id"]) | records.empty)
    return Layout(variety, places, labels, [name for name in labels if is_about(name, DESIGN)])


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
    keys = {name_key(name): name for name in labels}
    for pair in (pair for pair in _PLACE_TAGS if set(pair) <= keys.keys()):
        names = [keys[key] for key in pair]
        row, column = (pd.to_numeric(labels[name], errors="coerce") for name in names)
        others = labels.drop(columns=names)
        if not (row.hasnans or column.hasnans):
            apart = drawn.assign(row=row, column=column)
            found = field_map(row, column, others) if apart.duplicated().any() else apart
            if found is not None:
                return found, others
    return drawn, labels
