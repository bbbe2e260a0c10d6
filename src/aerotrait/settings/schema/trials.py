"""The `trials` section: a plot layer and its field books."""

import codecs
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from aerotrait.settings.schema.base import Date, InputPath, Settings, Text, as_list
from aerotrait.settings.schema.databases import StudyLink
from aerotrait.settings.schema.season import Weather

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt"})
# Of these two, the first that the plots both have are their row and column.
_PLACE_TAGS = (("row", "column"), ("row", "col"), ("row", "range"), ("range", "column"))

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


def place_tags(tags: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs of tags that can be a row and a column, likeliest first.

    >>> place_tags(["variety", "Range", "Row"])
    [('Row', 'Range')]
    """
    named = {tag.casefold(): tag for tag in tags}
    return [(named[a], named[b]) for a, b in _PLACE_TAGS if a in named and b in named]


class Exclusion(Settings):
    """Plots to leave out, such as fillers or damaged plots."""

    ids: Texts = []
    """Their IDs."""
    where: dict[Text, OneOrMore] = {}
    """Attributes of the plot layer, each with the values that mark such a plot:
    `{NAME: [FILL, BORDER]}`. With several attributes, a plot has to match them all."""
    # Unset, it is left out of the plans, which then keep their digests.
    reasons: dict[Text, Text] = Field({}, exclude_if=lambda own: not own)
    """Why, for any of the `ids`: `{"1107": hail}`."""

    @model_validator(mode="after")
    def _reasons_of_ids(self) -> Self:
        if others := sorted(self.reasons.keys() - set(self.ids)):
            raise ValueError(f"{others[0]} has a reason, so list it under ids too.")
        return self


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
    workbook of coordinates. A table with the tags `row` and `column`, and no `size_m`, gives
    plots that have places but no shapes."""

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

    @model_validator(mode="after")
    def _shapes_to_trim(self) -> Self:
        if self.shapeless and self.buffer_m != Buffer():
            raise ValueError("Plots that have only a row and a column cannot take a buffer_m.")
        return self

    @property
    def shapeless(self) -> bool:
        """Whether the plots have only a row and a column."""
        is_table = self.file.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES
        located = self.size_m or self.coordinates or self.crs
        return is_table and not located and bool(place_tags(self.tags))


class FeatureTable(Spelling):
    """A flight's features, already in a table: CSV, a workbook, Parquet, or the attributes of a
    layer. Its columns of numbers are the features, but for the design and the traits."""

    file: InputPath
    """The file. It may hold other flights and trials too."""
    id: OneOrMore
    """The column that holds each plot's ID, or several to be joined."""
    where: dict[Text, OneOrMore] = {}
    """Read only the rows with these values: `{trial: north, date: "2024-06-03"}`."""
    visit: Text | None = None
    """In a wide table, what marks this flight's headings, as `45DAP` does in `NDVI_45DAP`. The
    default is the flight's date, if the headings have dates."""
    columns: dict[Text, Text] = {}
    """Read only these columns, each under a name that says what it is: `{ndvi: _mean}`."""
    feature_column: Text | None = None
    """Where each index has its own rows, the column that names it. The statistics are read."""
    ignore: Texts = []
    """Columns that are no features, such as measurements by hand that are not under `traits`."""
    missing: Annotated[list[Text] | None, BeforeValidator(as_list)] = None
    """Codes for a missing value, such as -9999. `[]` says that what looks like one is a value."""
    sheet: Texts = []
    """The sheet of a workbook. The default is the one that has the ID."""
    layer: Texts = []
    """The layer of a GeoPackage. The default is the one that has the ID."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in headings such as `NDVI 03/06/24`."""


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


SOWING, UNKNOWN = "sowing", "unknown"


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
    # Unset, it is left out of the plans, which then keep their digests.
    brapi: StudyLink | None = Field(None, exclude_if=lambda own: own is None)
    """The study in a breeding database that the trial came from."""

    @property
    def has_stand_in_sowing(self) -> bool:
        """Whether `sown` is only a day to count from, which `aerotrait add` has made up."""
        return self.tags.get(SOWING) == UNKNOWN

    def plot_tags(self) -> list[str]:
        return list(dict.fromkeys(tag for own in (self.plots, *self.records) for tag in own.tags))
