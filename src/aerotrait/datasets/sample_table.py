"""An experiment's table of measured plots, as `gather` stores it for `train`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from aerotrait.core.files import read_json, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.features.texture.pixel_sizes import PixelSizes
from aerotrait.modelling.samples import Samples
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import Season, SeasonAxis
from aerotrait.settings.schema.traits import Trait

Kind = Literal["rows", "season", "scenes"]
"""A sample is a plot on a flight, a plot over its season, or a plot in a scene."""
DRONE_SAMPLES = "drone"
"""Inside the samples of scenes, the folder with those of the model that labels them."""
KINDS = {"rows": "single flights", "season": "a season", "scenes": "scenes"}
# The error on another season is mostly that of its level, which is luck. It would pick a candidate
# that says little or ranks the plots backwards, so nearly all are averaged.
_SEASONS_MARGIN = 1.0
_FLIGHTS, _SEASON = "flights.parquet", "season.json"
# Keys of the axis that are not written at these values, so that earlier samples stay the same.
_UNSAID: dict[str, Any] = {
    **{"line_up": True, "forecasts": False, "relative": False},
    **{"greenness": None, "green_day": None},
}


@dataclass(frozen=True)
class SampleTable:
    info: pd.DataFrame
    """Each sample's trial, plot, place and tags, and its value under `observed`."""
    features: pd.DataFrame
    axis: SeasonAxis | None
    default_groups: dict[str, list[str]] | None
    """What a season or scenes compare when the experiment names no groups."""
    plot_side_m: float | None
    texture_pixels: PixelSizes = field(default_factory=dict)
    flights: pd.DataFrame | None = None
    """For forecasts, every plot on every flight, which `season` turns into features."""
    season: Season | None = None

    @property
    def kind(self) -> Kind:
        if self.axis:
            return "season"
        return "scenes" if FeatureName.parse(self.features.columns[0]).sentinel else "rows"

    def samples(self, trait: Trait) -> Samples:
        target = self.info["observed"]
        if trait.classes:
            classes = pd.Categorical.from_codes(target.astype(int), [*trait.classes], ordered=True)
            target = pd.Series(classes)
        return Samples(self.features, target, self.info.drop(columns="observed"))

    def search(self, settings: Search) -> Search:
        changes: dict[str, object] = {"groups": settings.groups or self.default_groups}
        is_usual = settings.ensemble_margin == Search.model_fields["ensemble_margin"].default
        if self.axis and self.axis.relative and is_usual and not settings.groups:
            changes["ensemble_margin"] = _SEASONS_MARGIN
        return settings.model_copy(update=changes)

    def write(self, folder: Path) -> None:
        write_parquet(self.info, folder / "samples.parquet")
        write_parquet(self.features, folder / "features.parquet")
        axis = self.axis.model_dump(mode="json") if self.axis else None
        axis = axis and {k: v for k, v in axis.items() if (k, v) not in _UNSAID.items()}
        about = {"axis": axis, "groups": self.default_groups, "plot_side_m": self.plot_side_m}
        if self.flights is not None and self.season:
            write_parquet(self.flights, folder / _FLIGHTS)
            write_json(self.season.model_dump(mode="json"), folder / _SEASON)
        write_json(about | {"texture_pixels": self.texture_pixels}, folder / "about.json")

    @classmethod
    def read(cls, folder: Path) -> Self:
        about = read_json(folder / "about.json")
        forecasts = (folder / _FLIGHTS).exists()
        return cls(
            read_parquet(folder / "samples.parquet"),
            read_parquet(folder / "features.parquet"),
            SeasonAxis(**_UNSAID | about["axis"]) if about["axis"] else None,
            about["groups"],
            about["plot_side_m"],
            about["texture_pixels"],
            read_parquet(folder / _FLIGHTS) if forecasts else None,
            Season(**read_json(folder / _SEASON)) if forecasts else None,
        )
