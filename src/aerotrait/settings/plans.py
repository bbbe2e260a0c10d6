"""What one stage needs to know: its settings, and the digests of its inputs and its code.

`scan` writes one plan for each trial, flight, experiment and map. A stage depends on its own plan
alone, so a change runs again what it affects and nothing else.
"""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, TypeAdapter

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import Date, InputPath, Settings
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.maps import Map
from aerotrait.settings.schema.satellite import Archive, Labels, SceneMap
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import Season
from aerotrait.settings.schema.selections import Selection
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import PlotLayer, Trial

MAPPED_SCENES = "maps.json"


class Plan(Settings):
    folder: ClassVar[str]

    name: str
    code: str
    inputs: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def path(cls, name: str, root: Path = paths.PLAN) -> Path:
        return root / cls.folder / f"{name}.json"

    @classmethod
    def exists(cls, project: ProjectFolder, name: str) -> bool:
        return (project / cls.path(name)).is_file()

    @classmethod
    def read(cls, project: ProjectFolder, name: str) -> Self:
        if not cls.exists(project, name):
            raise AerotraitError(f"{project / cls.path(name)} does not exist. Run `aerotrait run`.")
        stored = read_json(project / cls.path(name))
        return cls.model_validate(stored, context=project.root.joinpath)

    @classmethod
    def read_all(cls, project: ProjectFolder) -> list[Self]:
        files = sorted((project / paths.PLAN / cls.folder).glob("*.json"))
        return [cls.read(project, path.stem) for path in files]


class TrialPlan(Plan):
    folder = "trials"

    trial: Trial
    traits: dict[str, Trait]
    flight_years: list[int] = Field(default_factory=list)


class FlightPlan(Plan):
    folder = "flights"

    plots: PlotLayer
    layers: Layers
    recipe: Recipe
    families: list[str]
    extra_families: list[str] = Field(default_factory=list)
    """For the varieties' curves. A flight that cannot give one goes without."""
    texture_rasters: bool
    of_table: tuple[str, Date] | None = Field(None, exclude_if=lambda own: own is None)
    """For a table, the trial, whose traits are no features, and the date of the flight."""
    labels: dict[str, str] = Field(default_factory=dict, exclude_if=lambda own: not own)
    """Written beside the features, so that a served model can place them in their season."""


class Scene(Flight):
    """A day on which a satellite saw a trial. It stands where a flight does, and has no layers."""

    clips: list[InputPath]


class Survey(Settings):
    """Some trials, the flights or scenes that show them, and the records to set beside those."""

    trials: dict[str, TrialPlan]
    flights: dict[str, Flight]
    """By trial and date, with all their tags."""
    trait: str = ""
    """Empty for the records of any trait."""
    within_days: int = 0
    scenes: str | None = None
    """An entry of `scenes`. Those near the records and flights count, or those `between`."""
    between: tuple[Date, Date] | None = None

    def flights_of(self, trial: str) -> dict[str, Flight]:
        return {name: flight for name, flight in self.flights.items() if flight.trial == trial}


class SamplesPlan(Plan):
    folder = "samples"

    survey: Survey
    """With scenes, its flights are those that label their pixels."""
    recipe: Recipe
    groups: dict[str, list[str]] | None
    combine: Literal["rows", "season"] | None
    season: Season
    labelling: "Labelling | None"


class Labelling(Settings):
    """How a drone experiment labels satellite pixels."""

    settings: Labels
    samples: SamplesPlan
    search: Search


class TrainingPlan(Plan):
    folder = "experiments"

    trait_name: str
    trait: Trait
    search: Search
    recipe: Recipe
    seed: int
    simulated: bool


class MapPlan(Plan):
    folder = "maps"

    survey: Survey
    settings: Map
    models: list[str]
    simulated: bool

    @classmethod
    def read(cls, project: ProjectFolder, name: str) -> Self:
        """A map of scenes comes with those that the `clip` stage found for it."""
        plan = super().read(project, name)
        if plan.survey.scenes is None:
            return plan
        file = project / paths.TRIAL_CLIPS / plan.survey.scenes / MAPPED_SCENES
        if not (found := file.exists() and read_json(file).get(name)):
            raise AerotraitError(f"The scenes of map {name} are not clipped. Run `aerotrait run`.")
        scenes = TypeAdapter(dict[str, Scene]).validate_python(found, context=project.root.joinpath)
        return plan.of_scenes(scenes)

    def of_scenes(self, scenes: dict[str, Scene]) -> Self:
        return self.model_copy(
            update={"survey": self.survey.model_copy(update={"flights": scenes})}
        )


class AnalysisPlan(Plan):
    folder = "analyses"

    trial: TrialPlan
    flights: dict[str, Flight]
    seed: int
    simulated: bool


class SelectionPlan(Plan):
    folder = "selections"

    settings: Selection
    trials: list[str]
    maps: list[str]
    traits: dict[str, Trait]
    seed: int
    simulated: bool


class ClipPlan(Plan):
    folder = "scenes"

    archive: Archive
    experiments: list[Survey]
    maps: dict[str, Survey]


class ParcelClipPlan(Plan):
    folder = "parcels"

    archive: Archive
    parcels: PlotLayer
    between: tuple[Date, Date]


class SceneMapPlan(Plan):
    folder = "scene_maps"

    settings: SceneMap
    models: list[str]
    simulated: bool
