"""The plots to measure as the Field Book app imports them: a field file and a trait file."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import pandas as pd

from aerotrait.core.digests import digest_of
from aerotrait.core.files import replacing
from aerotrait.core.forms import TO_MEASURE
from aerotrait.core.tables import write_csv
from aerotrait.datasets.trial import Trial
from aerotrait.field.plots.layer import has_shapes
from aerotrait.field.plots.places import plot_places
from aerotrait.field.plots.walking import walking_order
from aerotrait.field.records.books import event_traits
from aerotrait.field.tables import headings
from aerotrait.field.tables.app_ids import APP_ID, ORDER, app_id
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.workbook import field_book_template
from aerotrait.settings.schema.traits import Trait

# The app reads these by their position.
_TRAIT_COLUMNS = (
    *("trait", "format", "defaultValue", "minimum", "maximum"),
    *("details", "categories", "isVisible", "realPosition"),
)
_TAKEN = (*headings.TRAIT, *headings.VALUE, "id", ORDER, "person", "number", "geocoordinates")


def write_app_files(
    book: pd.DataFrame,
    trials: Mapping[str, Trial],
    traits: Mapping[str, Trait],
    folder: Path,
    stem: str = Path(TO_MEASURE).stem,
) -> list[Path]:
    """Write a pair of files for each `trial` of a book to fill in, and give the field files.

    The app wants a new name and new IDs for every field, so both carry a digest of the list.
    """
    written = []
    for name, rows in book.groupby("trial", sort=False) if len(book) else ():
        trial = trials[str(name)]
        today = {key: trial.traits.get(key, own) for key, own in traits.items()}
        listed = rows.filter(["plot_id", "flight"]).to_dict("list")
        mark = digest_of(name, listed, list(today), len(trial.records.table))[:6]
        written.append(target := folder / f"{stem}_{name}_{mark}.csv")
        # The app would take a byte order mark for part of the first heading.
        write_csv(_field(trial, rows["plot_id"], today, mark), target, for_people=False)
        _write_traits(trial, today, target.with_suffix(".trt"))
    return written


def _field(trial: Trial, ids: pd.Series, traits: Mapping[str, Trait], mark: str) -> pd.DataFrame:
    # Tags may count either way, but by the shapes a row runs along an alley.
    places = plot_places(trial.plots.geometry) if has_shapes(trial.plots) else trial.layout.places
    assert places is not None
    plots = trial.plots.loc[walking_order(places.loc[ids.unique()])]
    tags = field_book_template(plots.rename_axis("plot_id").reset_index(), traits)
    tags = tags.iloc[:, : list(tags).index("date")]
    tags = tags.rename(columns=lambda tag: re.sub(r"\W", "_", tag))
    field = pd.DataFrame({APP_ID: [app_id(mark, trial.name, plot) for plot in plots.index]})
    field[ORDER] = field.index + 1
    return field.join(tags[[t for t in tags if name_key(t) not in _TAKEN]]).assign(**_fixes(plots))


def _fixes(plots: gpd.GeoDataFrame) -> dict[str, list[str]]:
    """The plots' centres, for the app's GeoNav."""
    if not has_shapes(plots) or plots.crs is None or plots.crs.is_engineering:
        return {}
    centres = plots.geometry.to_crs(4326).representative_point()
    # Rounded, so that a plot that is moved by a hair does not change the file.
    return {"geo_coordinates": [f"{point.y:.7f};{point.x:.7f}" for point in centres]}


def _write_traits(trial: Trial, traits: Mapping[str, Trait], target: Path) -> None:
    events = event_traits(trial.settings, traits)
    rows = [
        {"trait": own.column or name, "isVisible": "true", "realPosition": position}
        | ({"format": "date"} if name in events else _entry(own))
        for position, (name, own) in enumerate(traits.items(), 1)
    ]
    with replacing(target) as draft:
        table = pd.DataFrame(rows, columns=_TRAIT_COLUMNS)
        table.to_csv(draft, index=False, quoting=csv.QUOTE_ALL, lineterminator="\n")


def _entry(trait: Trait) -> dict[str, str]:
    """How a value is entered. There is no default, which would pass for a measurement."""
    if trait.classes:
        scores = [str(s).removesuffix(".0") for held in trait.classes.values() for s in held]
        if any("/" in score for score in scores):  # that divides the categories
            return {"format": "text", "details": ", ".join(scores)}
        return {"format": "categorical", "categories": "/".join(scores)}
    limits = (f"{own:.15g}" for own in trait.range or ())
    entry = {"format": "numeric", "details": trait.unit}
    return entry | dict(zip(("minimum", "maximum"), limits, strict=False))
