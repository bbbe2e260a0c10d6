"""What is about to be added. All is decided first, so that an error changes nothing."""

import datetime as dt
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import geopandas as gpd
from pydantic import Field
from ruamel.yaml import YAML

from aerotrait.brapi.stored import LAYERS, book_file
from aerotrait.brapi.variables import Scale
from aerotrait.core.errors import AerotraitError, listing, raise_all
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.tables.names import name_key
from aerotrait.intake.copying import Intake
from aerotrait.intake.ledger import Ledger
from aerotrait.intake.questions import Questions, UnsaidError
from aerotrait.settings import paths
from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.params import inspect_mapping
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import Date, Name, Settings, Text
from aerotrait.settings.schema.layers import Bands
from aerotrait.settings.schema.root import Params
from aerotrait.settings.schema.trials import FieldBook, Length, PlotLayer, Texts


class Hints(Settings):
    """What the files cannot say about themselves."""

    trial: Name | None = None
    name: Name | None = None
    date: Date | None = None
    sown: Date | None = None
    bands: Bands | None = None
    id: Texts | None = None
    layer: Texts | None = None
    size_m: Length | None = None
    tags: dict[str, Text] | None = None
    kind: (
        Literal["multispectral", "rgb", "dsm", "ground", "height", "thermal", "features", "records"]
        | None
    ) = None
    index: Texts | None = None
    replace: bool = False
    variety: Text | None = None
    rep: Text | None = None
    block: Text | None = None
    row: Text | None = None
    column: Text | None = None
    traits: Texts | None = None
    units: dict[Text, Text] = Field({})
    better: dict[Text, Text] = Field({})
    weights: dict[Text, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field({})
    checks: Texts | None = None
    keep: float | None = None
    learn: bool = False
    brapi: str | None = None
    study: Texts | None = None
    refresh: bool = False

    @property
    def fetches(self) -> bool:
        return bool(self.brapi is not None or self.study or self.refresh)


@dataclass
class Added:
    done: list[str] = field(default_factory=list)
    open_points: list[str] = field(default_factory=list)
    """What could not be told, each with the way to settle it."""
    next_step: str = ""
    left_out: list[str] = field(default_factory=list)
    """Every other file that was given or lay in a folder, and why it was not added."""


class Draft:
    def __init__(self, project: ProjectFolder, hints: Hints, questions: Questions) -> None:
        params, problems = project.inspect()
        if params is None:
            raise_all(problems)
        self.params: Params = params or Params()
        self.project, self.hints, self.added = project, hints, Added()
        self.editor, self.intake = ParamsEditor(project / paths.PARAMS), Intake(project)
        self.ledger, self.questions = Ledger(), questions
        self.layers = {name: trial.plots for name, trial in self.params.trials.items()}
        """Each trial's plot layer, where it can be read before anything is copied."""
        self.books: dict[str, list[FieldBook]] = defaultdict(list)
        """Each trial's field books, likewise."""
        self.books |= {name: list(trial.records) for name, trial in self.params.trials.items()}
        self.given_books: dict[tuple[str, int], list[str] | None] = {}
        """Those given now, by trial and position. One that has features too lists its traits."""
        self.trial = hints.trial
        """The trial that was named, or whose plot layer was given."""
        self.started: list[str] = []
        """The trials that tables have just started."""
        self.reshaped: dict[str, PlotLayer] = {}
        """The trials whose study's table has just given way to a plot layer, with that table."""
        self.scales: dict[tuple[str, int], dict[str, Scale]] = {}
        """For the books that have just been fetched, the scales of their variables."""
        self.sown = {name: own.sown for name, own in self.params.trials.items() if own.sown}
        tables = (flight.table for flight in self.params.flights.values())
        shapeless = (layer for layer in self.layers.values() if layer.shapeless)
        self.intake.tables = list({own.file: None for own in (*shapeless, *tables) if own})
        self._plots: dict[str, gpd.GeoDataFrame] = {}

    def ask(self, text: str, *about: Path) -> None:
        """Leave a question open. The files that it names need no other mention."""
        self.ledger.account_for(*about)
        if text not in self.added.open_points:
            self.added.open_points.append(text)

    def so_far(self) -> Params:
        """The settings with all that has been added. Their new files are not there yet."""
        raw = YAML(typ="safe").load(self.editor.text()) or {}
        params, problems = inspect_mapping(raw, self.editor.path, self.project.root)
        if params is None:
            raise_all(problems)
        return params or Params()

    def set_layer(self, trial: str, layer: PlotLayer) -> None:
        self.layers[trial] = layer
        self._plots.pop(trial, None)

    def set_sown(self, trial: str, date: dt.date) -> None:
        self.sown[trial] = date
        self.editor.set(("trials", trial, "sown"), date)

    def trait_keys(self) -> set[str]:
        """The headings of the project's traits, as `name_key` leaves them."""
        return {name_key(own.column or name) for name, own in self.params.traits.items()}

    def book_entries(self, trial: str) -> list[Any]:
        """A trial's `records` as they are written. One that `defaults` gives is empty."""
        written = self.editor.get("trials", trial, "records") or [{} for _ in self.books[trial]]
        return list(written) if isinstance(written, list) else [written]

    def set_in_book(self, trial: str, at: int, key: str, value: Any) -> None:
        """Replace a key, such as `tags` or `columns`, of one of a trial's books."""
        entries, books = self.book_entries(trial), self.books[trial]
        entries[at][key] = value
        books[at] = FieldBook(**dict(books[at]) | {key: value})
        if not self.editor.get("trials", trial, "records"):
            self.editor.set(("trials", trial, "records"), entries)

    def study_book(self, trial: str) -> int | None:
        """The position of the book that an earlier `add` took from a breeding database."""
        own = self.params.trials.get(trial)
        files = [book.file for book in own.records] if own else []
        file = book_file(own.brapi) if own and own.brapi else None
        return files.index(file) if file and file in files else None

    def awaits_shapes(self, trial: str | None) -> bool:
        """Whether a trial has only the rows and columns that its study gave."""
        own = self.params.trials.get(trial or "")
        return bool(own and own.brapi and own.plots.shapeless and own.plots.file.name in LAYERS)

    def plots(self, trial: str) -> gpd.GeoDataFrame:
        if trial not in self._plots:
            self._plots[trial] = read_plots(self.layers[trial])
        return self._plots[trial]

    def trials(self, subject: str) -> list[str]:
        """The trials that something can belong to."""
        choices = [self.trial] if self.trial else list(self.layers)
        if not choices or choices[0] not in self.layers:
            called = f" called {self.trial}" if self.trial else ""
            raise AerotraitError(
                f"{subject} needs a trial with a plot layer, and there is none{called}. "
                "Add the plot layer with it, or a table of the plots' rows and columns, or draw "
                "one with `aerotrait edit --mosaic FILE` or `aerotrait grid`."
            )
        return choices

    def only_trial(self, subject: str) -> str:
        first, *others = self.trials(subject)
        if others:
            choices = listing([first, *others])
            message = f"{subject} needs a trial. Choose --trial from: {choices}."
            raise UnsaidError(message, "trial", f"{subject} needs a trial. Which of {choices}?")
        return first


def as_name(text: str) -> str:
    """Text as a key of params.yaml.

    >>> as_name("Wheat trial 2.0"), as_name("2025")
    ('Wheat_trial_2_0', 'trial_2025')
    """
    name = re.sub(r"[^\w-]+", "_", text).strip("_-")[:80]
    return name if name[:1].isalpha() else f"trial_{name}".rstrip("_")[:80]


def one_or_list(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
