"""A study as ordinary files: its plots, its variables, a field book, and perhaps a plot layer."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
import shapely

from aerotrait.brapi import observations, variables
from aerotrait.brapi.units import ENTRY, NAME, NUMBER, SHAPE, UNIT, VARIETY
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import write_json
from aerotrait.core.tables import unguarded, write_csv
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.settings.schema.databases import StudyLink
from aerotrait.settings.schema.trials import FieldBook

PLOTS, VARIABLES, OBSERVATIONS = "plots.csv", "variables.csv", "observations.csv"
LAYERS = PLACES, SHAPES = "brapi_plots.csv", "brapi_plots.geojson"
"""The names of a plot layer that is made from a study."""
DESIGN = [
    *(NUMBER, NAME, VARIETY, "germplasmDbId", ENTRY),
    *("rep", "block", "subblock", "treatment", "row", "column"),
]


@dataclass(frozen=True)
class Tables:
    """All their cells are text."""

    plots: pd.DataFrame
    variables: pd.DataFrame
    observations: pd.DataFrame

    @classmethod
    def read(cls, link: StudyLink) -> Self:
        book = _read(book_file(link), observations.COLUMNS)
        plots = _read(link.plots, [UNIT, *DESIGN, SHAPE])
        return cls(plots, read_variables(link.variables), book[book[variables.HEADING] != ""])

    def write(self, folder: Path) -> None:
        """The field book has every plot, measured or not, so that it can give each its variety."""
        book = self.plots[[*DESIGN, UNIT]].merge(self.observations, on=UNIT, how="left")
        book = book[[*DESIGN, *observations.COLUMNS[1:], UNIT]].fillna("")
        for name, table in {
            PLOTS: self.plots,
            VARIABLES: self.variables,
            OBSERVATIONS: book,
        }.items():
            write_csv(table, folder / name)


def book_file(link: StudyLink) -> Path:
    return link.plots.with_name(OBSERVATIONS)


def read_variables(file: Path) -> pd.DataFrame:
    return _read(file, variables.COLUMNS)


def write_layer(plots: pd.DataFrame, target: Path) -> None:
    """A table of rows and columns, or GeoJSON with the plots' shapes."""
    labels = plots[[*DESIGN, UNIT]]
    if target.suffix == ".csv":
        write_csv(labels, target)
        return
    shapes = shapely.to_geojson(shapely.from_wkt(plots[SHAPE].to_numpy()))
    features = [
        {"type": "Feature", "properties": own, "geometry": json.loads(shape)}
        for own, shape in zip(labels.to_dict("records"), shapes, strict=True)
    ]
    write_json({"type": "FeatureCollection", "features": features}, target)


def _read(file: Path, columns: list[str]) -> pd.DataFrame:
    """As any table of the user's is read, since they may have saved it again."""
    try:
        [sheet] = read_sheets(FieldBook(file=file, id=columns[:1]), keyed=False)
        texts = {name: unguarded(sheet.texts(name, "brapi")) for name in columns}
    except (AerotraitError, ValueError):
        raise AerotraitError(
            f"{file.as_posix()} is missing, or lacks columns that it was stored with. Bring it "
            "back with `dvc pull` or `dvc checkout`, or fetch it anew with "
            "`aerotrait add --refresh --replace`."
        ) from None
    return pd.DataFrame(texts, dtype="str").reset_index(drop=True)
