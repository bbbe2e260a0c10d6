"""params.yaml as a whole, and how its sections refer to each other."""

from typing import Any

from pydantic import Field

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.settings.schema.base import FlightChoice, Name, Settings
from aerotrait.settings.schema.experiments import Experiment
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.maps import Map
from aerotrait.settings.schema.satellite import SceneMap, SceneSource
from aerotrait.settings.schema.selections import Selection
from aerotrait.settings.schema.simulation import Simulation
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import Trial


class Defaults(Settings):
    """Settings written once for every entry of a section. An entry's own keys win."""

    trials: dict[str, Any] = {}
    """Keys shared by all trials."""
    flights: dict[str, Any] = {}
    """Keys shared by all flights. A layer here without a file applies only to the flights that
    have that layer. In a path, `{flight}`, `{trial}`, `{date}` and `{TAG}` are filled in."""
    experiments: dict[str, Any] = {}
    """Keys shared by all experiments."""
    maps: dict[str, Any] = {}
    """Keys shared by all maps."""


class Params(Settings):
    """A project's settings."""

    seed: int = Field(42, ge=0, lt=2**31)
    """Seeds every random step."""
    proposed: list[dict[str, Any]] = []
    """Points to what `aerotrait add` proposes under `<<`. A trait from there that an experiment or
    selection names then holds even beside your own `traits`."""
    settled: list[Name] = []
    """The traits that `aerotrait add` does not propose again, so that you can delete them."""
    defaults: Defaults = Defaults()
    simulate: dict[Name, Simulation] = {}
    trials: dict[Name, Trial] = {}
    flights: dict[Name, Flight] = {}
    scenes: dict[Name, SceneSource] = {}
    traits: dict[Name, Trait] = {}
    features: Recipe = Recipe()
    experiments: dict[Name, Experiment] = {}
    maps: dict[Name, Map] = {}
    scene_maps: dict[Name, SceneMap] = {}
    selections: dict[Name, Selection] = {}

    def tags_of(self, flight_name: str) -> dict[str, str]:
        """A flight's tags: its own, its trial's, and its trial, date and year."""
        flight = self.flights[flight_name]
        trial = self.trials.get(flight.trial)
        return {
            "year": str(flight.date.year),
            **(trial.tags if trial else {}),
            **flight.tags,
            "trial": flight.trial,
            "date": flight.date.isoformat(),
        }

    def select_flights(self, choice: FlightChoice | None) -> list[str]:
        """The names of the chosen flights, by trial and date. A trial stands for all of its own."""
        if isinstance(choice, dict):
            names = self._flights_tagged(choice)
        else:
            given = self.flights if choice is None else choice
            names = list(dict.fromkeys(own for name in given for own in self._flights_named(name)))
        if not names:
            raise AerotraitError("No flight is chosen. Add one under `flights`, and name it here.")
        return sorted(names, key=lambda n: (self.flights[n].trial, self.flights[n].date, n))

    def _flights_named(self, name: str) -> list[str]:
        if name in self.flights:
            return [name]
        if name not in self.trials:
            hint = suggestion(name, [*self.trials, *self.flights])
            raise AerotraitError(f'There is no flight or trial "{name}". {hint}')
        if own := [each for each, flight in self.flights.items() if flight.trial == name]:
            return own
        raise AerotraitError(f"The trial {name} has no flight. Add one with `aerotrait add`.")

    def _flights_tagged(self, wanted: dict[str, list[str]]) -> list[str]:
        tags = {name: self.tags_of(name) for name in self.flights}
        for tag, values in wanted.items():
            seen = sorted({own[tag] for own in tags.values() if tag in own})
            if not seen:
                known = sorted({key for own in tags.values() for key in own})
                raise AerotraitError(f'No flight has the tag "{tag}". {suggestion(tag, known)}')
            if absent := [value for value in values if value not in seen]:
                raise AerotraitError(
                    f"No flight has {tag} = {listing(absent)}. {suggestion(absent[0], seen)}"
                )
        names = [n for n, own in tags.items() if all(own.get(t) in v for t, v in wanted.items())]
        if not names:
            raise AerotraitError(f"No flight has all of these tags: {listing(wanted)}. Drop one.")
        return names

    def trait_of(self, experiment: str) -> str:
        return self.experiments[experiment].trait or experiment

    def models_of(self, settings: Map | SceneMap) -> list[str]:
        if isinstance(settings, Map):
            return settings.models or self.experiments_on(self.scenes_of(settings))
        return settings.models or [n for each in self.scenes for n in self.experiments_on(each)]

    def experiments_on(self, scenes: str | None) -> list[str]:
        """The experiments that learn from an entry of `scenes`, or for None from flights."""
        return [name for name, each in self.experiments.items() if each.scenes == scenes]

    def scenes_of(self, entry: Experiment | Map | SceneMap) -> str | None:
        """The entry of `scenes` that something reads. A flight of the same name comes first."""
        if not isinstance(entry, Map):
            is_only = isinstance(entry, SceneMap) and len(self.scenes) == 1
            return entry.scenes or (next(iter(self.scenes)) if is_only else None)
        names = entry.flights if isinstance(entry.flights, list) else []
        return next((name for name in names if name in self.scenes.keys() - self.flights), None)
