"""The `maps` section: registered models applied to flights or scenes."""

import datetime as dt
import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.schema.base import Date, FlightChoice, Name, Settings, Text, as_list
from aerotrait.settings.schema.raster_maps import RasterMap


class ModelReference(NamedTuple):
    """A registered model's name, with an alias or a version number."""

    name: str
    alias: str | None
    version: int | None

    @classmethod
    def parse(cls, text: str) -> "ModelReference":
        """Read NAME, NAME@alias or NAME/3. An adapted model's NAME is PARENT.TRIAL.

        >>> ModelReference.parse("height")
        ModelReference(name='height', alias='champion', version=None)
        """
        match = re.fullmatch(r"(\w[\w-]*(?:\.\w[\w-]*)?)(?:@([\w-]+)|/(\d+))?", text)
        if not match:
            raise AerotraitError(f'"{text}" is not a model. Write NAME, NAME@alias or NAME/3.')
        name, alias, version = match.groups()
        return cls(name, None, int(version)) if version else cls(name, alias or "champion", None)

    @property
    def is_adapted(self) -> bool:
        return "." in self.name


def adapted_name(parent: str, trial: str) -> str:
    """No experiment's name has a dot."""
    return f"{parent}.{trial}"


def _reference(text: str) -> str:
    try:
        ModelReference.parse(text)
    except AerotraitError as error:
        raise ValueError(str(error)) from None
    return text


def _switch(given: object) -> object:
    return ({} if given else None) if isinstance(given, bool) else given


def _ordered(days: tuple[dt.date, dt.date]) -> tuple[dt.date, dt.date]:
    if days[0] > days[1]:
        raise ValueError("must be [first day, last day].")
    return days


Reference = Annotated[Text, AfterValidator(_reference)]
Period = Annotated[tuple[Date, Date], AfterValidator(_ordered)]


class Map(Settings):
    """Registered models applied to flights or scenes."""

    flights: FlightChoice | None = None
    """Names of flights or trials, or a filter on tags such as `{year: 2025}`. The default is all
    flights. The name of an entry of `scenes` maps its scenes, each day's as one flight."""
    trials: Annotated[list[Name] | None, BeforeValidator(as_list)] = None
    """With scenes: the trials to map. The default is all trials."""
    between: Period | None = None
    """With scenes: the first and last day to map. The default is the days within `within_days` of
    a trial's records."""
    models: Annotated[list[Reference] | None, BeforeValidator(as_list)] = None
    """NAME for its champion, NAME@alias or NAME/3. The default is the champion of every experiment
    that learns from flights, or from these scenes."""
    pairs: list[tuple[Text, Text]] | None = None
    """Pairs of models to give joint High/Low classes. The default is the first two that predict
    numbers."""
    within_days: int = Field(7, ge=0)
    """How far a repeated measurement may lie from the flight it is shown beside."""
    recalibrate: bool = True
    """Learn from a new flight's own measured plots, unless leaving each out speaks against it."""
    measure_next: int | None = Field(None, ge=1)
    """How many plots to suggest measuring next. The default is 20 for a flight that is mostly
    unlike the plots that a model learned from, and none otherwise."""
    wanted_r2: float | None = Field(None, gt=0, lt=1)
    """In place of `measure_next`: suggest as many plots as this R² on the others is expected to
    take."""
    raster: Annotated[RasterMap | None, BeforeValidator(_switch)] = None
    """`true`, or a block of settings, to map the whole mosaic as a Cloud-Optimized GeoTIFF."""
