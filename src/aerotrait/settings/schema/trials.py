"""The `trials` section: a plot layer and its field books."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from aerotrait.settings.schema.base import Date, InputPath, Settings, Text, as_list
from aerotrait.settings.schema.season import Weather

Texts = Annotated[list[Text], BeforeValidator(as_list)]
"""One text, or a list of them."""
OneOrMore = Annotated[Texts, Field(min_length=1)]
Length = Annotated[float, Field(gt=0, le=10_000)]
Margin = Annotated[float, Field(ge=0, le=10_000)]


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is not an encoding. Try utf-8 or windows-1252.') from None
    return codecs.lookup(name).name


def _both_ways(value: object) -> object:
    return {"along": value, "across": value} if isinstance(value, int | float) else value


class Exclusion(Settings):
    """Plots to leave out, such as fillers or damaged plots."""

    ids: Texts = []
    """Their IDs."""
    where: dict[Text, OneOrMore] = {}
    """Attributes of the plot layer, each with the values that mark such a plot:
    `{NAME: [FILL, BORDER]}`. With several attributes, a plot has to match them all."""


class Spelling(Settings):
    """How a file is written. What is not given is told from the file."""

    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    """The encoding of a text file or shapefile, such as windows-1252."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character between the columns of a text file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. It decides whether 1,234 is about one or about a thousand."""


class Table(Spelling):
    """A file that has a row or a feature for each plot."""

    file: InputPath
    """The file."""
    id: OneOrMore
    """The column or attribute that holds each plot's ID. Several, such as `[RANGE, ROW]`, are
    joined with underscores."""
    # Unset, it is left out of the plans, which then keep their digests.
    check_decimal: bool = Field(False, exclude_if=lambda checked: not checked)
    """Stop where the file's other numbers speak against `decimal`, as they do once it is saved
    with the other mark. `aerotrait add` sets this with a `decimal` that it found."""
    sheet: Texts = []
    """The sheets of a workbook to read. The default is the one that has the columns needed."""
    layer: Texts = []
    """The layers of a GeoPackage, KML or zip file to read. The default is the one with the ID."""
    where: dict[Text, OneOrMore] = {}
    """Read only the rows with these values: `{site: Casselton, year: 2024}`."""
    tags: dict[Text, Text] = {}
    """Labels for each plot, and the column that holds each: `{variety: NAME}`."""

    @model_validator(mode="after")
    def _free_tag_names(self) -> Self:
        if taken := sorted({"plot_id", "geometry"} & set(self.tags)):
            raise ValueError(f'A tag cannot be called "{taken[0]}". Give it another name.')
        return self


class Buffer(Settings):
    """How much to trim from every edge of a plot, in metres."""

    along: Margin = 0.0
    """Trimmed from each end."""
    across: Margin = 0.0
    """Trimmed from each side."""


class PlotLayer(Table):
    """The plots of a trial: a shapefile (also zipped), GeoPackage, GeoJSON or KML, or a CSV or
    workbook of coordinates."""

    crs: Text | None = None
    """The coordinate system, such as EPSG:32614. It replaces what the file says. Without one,
    the plots are taken to be in the coordinate system of the imagery."""
    coordinates: tuple[Text, Text] | None = None
    """In a table, the columns for easting and northing, or longitude and latitude, in that
    order. Columns with those names, or x and y, are found by themselves."""
    size_m: Length | tuple[Length, Length] | None = None
    """The quadrat around each point: its side, or `[length, width]`, or a circle's diameter."""
    shape: Literal["rectangle", "circle"] = "rectangle"
    """The shape of a quadrat."""
    buffer_m: Annotated[Buffer, BeforeValidator(_both_ways)] = Buffer()
    """Metres to trim from every edge, or `{along: 0.5, across: 0.2}`."""
    bearing_deg: Annotated[float, Field(ge=-360, le=360)] | None = None
    """The direction of the crop rows, clockwise from north on the map. The default is each
    plot's longer side, and north for quadrats."""
    skip: Exclusion | None = None
    """Features that are not plots, such as fillers that share one ID. They are not read at all."""

    @model_validator(mode="after")
    def _one_diameter(self) -> Self:
        if self.shape == "circle" and isinstance(self.size_m, tuple):
            raise ValueError("A circle's size_m is one number, its diameter.")
        return self


class FieldBook(Table):
    """A file of hand measurements: CSV, TSV, a workbook, or the attributes of a plot layer."""

    columns: dict[Text, Annotated[dict[Text, Date], Field(min_length=1)] | OneOrMore] = {}
    """A trait's column in this file, where it differs from the trait's own. A list holds several
    readings, `[leaf1, leaf2]`; a mapping holds one column per visit, `{SPAD1: "2024-06-03"}`."""
    trait_column: Text | None = None
    """In a long table, the column that names the trait. `trait` and `variable` are found."""
    value_column: Text | None = None
    """In a long table, the column that holds the value. `value` is found."""
    date: Text | None = None
    """The column of dates, or one date for the whole file, or `none` to read no dates. A column
    called `date` or `timestamp` is found."""
    days_after_sowing: Text | None = None
    """A column that counts days from the trial's `sown`, in place of dates."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in dates such as 03/06/24."""
    between: tuple[Date, Date] | None = None
    """Read only the records from the first of these dates to the second."""
    missing: Texts = []
    """Codes for a missing value, such as -9, besides an empty cell, NA, `.` and `-`."""
    skip_unknown_ids: bool = False
    """List records of plots that the plot layer lacks as unused, rather than stopping."""

    @model_validator(mode="after")
    def _consistent_dates(self) -> Self:
        if self.date and self.days_after_sowing:
            raise ValueError("Give date or days_after_sowing, not both.")
        if self.between and self.between[0] > self.between[1]:
            raise ValueError("between must be [first day, last day].")
        return self


class Trial(Settings):
    """One field in one season."""

    plots: PlotLayer
    """The plot layer."""
    records: Annotated[list[FieldBook], BeforeValidator(as_list)] = []
    """The field books."""
    exclude: Exclusion | None = None
    """Plots to leave out of training and scoring."""
    sown: Date | None = None
    """The sowing date. Season features need it, and so do traits that are recorded as dates."""
    perennial: bool = False
    """Its flights may span more than one season. Otherwise each season is a trial of its own."""
    weather: Weather | None = None
    """Daily temperatures, for a season counted in growing degree days."""
    tags: dict[str, Text] = {}
    """Free labels, such as site and year, that the trial's flights inherit."""
    trust: StrictBool | Texts = False
    """The IDs of plots whose records are right however odd they look. With `true`, all are, and
    so is the way that the field books are joined to the plots."""

    def plot_tags(self) -> list[str]:
        return list(dict.fromkeys(tag for own in (self.plots, *self.records) for tag in own.tags))
