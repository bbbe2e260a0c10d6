"""An experiment's table of measured plots, as `gather` stores it for `train`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd
from geopandas import GeoSeries

from aerotrait.core.errors import listing
from aerotrait.core.files import read_json, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.features.texture.pixel_sizes import PixelSizes
from aerotrait.field.plots.layer import in_metres
from aerotrait.modelling.samples import Samples
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import SeasonAxis
from aerotrait.settings.schema.traits import Trait


@dataclass(frozen=True)
class SampleTable:
    info: pd.DataFrame
    """Each sample's trial, plot, place and tags, and its value under `observed`."""
    features: pd.DataFrame
    axis: SeasonAxis | None
    default_groups: dict[str, list[str]] | None
    """What a season compares when the experiment names no groups."""
    plot_side_m: float
    texture_pixels: PixelSizes = field(default_factory=dict)

    def samples(self, trait: Trait) -> Samples:
        target = self.info["observed"]
        if trait.classes:
            classes = pd.Categorical.from_codes(target.astype(int), [*trait.classes], ordered=True)
            target = pd.Series(classes)
        return Samples(self.features, target, self.info.drop(columns="observed"))

    def search(self, settings: Search) -> Search:
        return settings.model_copy(update={"groups": settings.groups or self.default_groups})

    def write(self, folder: Path) -> None:
        write_parquet(self.info, folder / "samples.parquet")
        write_parquet(self.features, folder / "features.parquet")
        axis = self.axis.model_dump(mode="json") if self.axis else None
        about = {"axis": axis, "groups": self.default_groups, "plot_side_m": self.plot_side_m}
        write_json(about | {"texture_pixels": self.texture_pixels}, folder / "about.json")

    @classmethod
    def read(cls, folder: Path) -> Self:
        about = read_json(folder / "about.json")
        return cls(
            read_parquet(folder / "samples.parquet"),
            read_parquet(folder / "features.parquet"),
            SeasonAxis(**about["axis"]) if about["axis"] else None,
            about["groups"],
            about["plot_side_m"],
            about["texture_pixels"],
        )


def plot_side_m(layers: Iterable[GeoSeries]) -> float:
    """The side of a square as large as the median plot."""
    return round(float(pd.concat(in_metres(plots).area for plots in layers).median()) ** 0.5, 3)


def why_unused(unused: pd.DataFrame) -> str:
    return listing(f"{n} because: {why}" for why, n in unused["reason"].value_counts().items())
