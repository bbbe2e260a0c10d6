"""params.yaml and the inputs, resolved into one plan for each stage."""

from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from aerotrait.core.digests import digest_of, input_digest
from aerotrait.field.tables.headings import variety_tag
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.pipeline.stages import code_of
from aerotrait.settings import paths
from aerotrait.settings.groups import families_needed
from aerotrait.settings.plans import (
    AnalysisPlan,
    FlightPlan,
    MapPlan,
    Plan,
    SamplesPlan,
    SelectionPlan,
    Survey,
    TrainingPlan,
    TrialPlan,
)
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.maps import Map, ModelReference
from aerotrait.settings.schema.root import Params
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.selections import FLOWN_TRAITS


def missing_files(project: ProjectFolder, params: Params, simulated: bool = True) -> Iterator[str]:
    """A message for each input that is absent; for `simulated` ones too, once they are due."""
    for section in ("trials", "flights", "scenes", "experiments", "scene_maps"):
        for name, settings in getattr(params, section).items():
            for path in settings.input_files():
                if not path.exists() and (simulated or not project.is_simulated(path)):
                    yield (
                        f"{path.as_posix()} does not exist. Correct {section}.{name} in "
                        f"{paths.PARAMS}, or fetch the file with `dvc pull`."
                    )


def unknown_methods(params: Params) -> Iterator[str]:
    for name, experiment in params.experiments.items():
        if trait := params.traits.get(params.trait_of(name)):
            for problem in check_search(experiment.search(), classify=bool(trait.classes)):
                yield f"{paths.PARAMS}: experiments.{name}: {problem}"


class Planner:
    """Makes the plans of a project."""

    def __init__(self, project: ProjectFolder, params: Params) -> None:
        self.project, self.params = project, params
        self._trials: dict[str, TrialPlan] = {}

    def all_plans(self) -> Iterator[Plan]:
        yield from map(self.trial, self.params.trials)
        yield from map(self.flight, self.params.flights)
        yield from map(self.samples, self.params.experiments_on(None))
        yield from map(self.training, self.params.experiments_on(None))
        for name, settings in self.params.maps.items():
            yield self.map(name, settings)
        yield from map(self.analysis, self.params.trials)
        yield from map(self.selection, self.params.selections)

    def trial(self, name: str) -> TrialPlan:
        if name not in self._trials:
            trial, flights = self.params.trials[name], self.params.flights.values()
            inputs = self.project.input_digests(trial)
            if (suites := self.project / paths.EXPECTATIONS).is_dir():
                inputs[paths.EXPECTATIONS.as_posix()] = input_digest(suites)
            self._trials[name] = TrialPlan(
                name=name,
                code=code_of("validate"),
                inputs=inputs,
                trial=trial,
                traits=self.params.traits,
                flight_years=sorted({f.date.year for f in flights if f.trial == name}),
            )
        return self._trials[name]

    def flight(self, name: str) -> FlightPlan:
        flight = self.params.flights[name]
        plots, layers = self.params.trials[flight.trial].plots, flight.layers()
        families = self._families.get(name) or families_needed()
        curves = families_needed({"curves": list(FLOWN_TRAITS.values())})
        extra = [f for f in curves if f not in families and self._has_varieties(flight.trial)]
        return FlightPlan(
            name=name,
            code=code_of("extract"),
            inputs=self.project.input_digests(plots, layers),
            plots=plots,
            layers=layers,
            recipe=self.params.features,
            families=families,
            extra_families=extra,
            texture_rasters=flight.texture_rasters,
        )

    def samples(self, name: str) -> SamplesPlan:
        experiment = self.params.experiments[name]
        return SamplesPlan(
            name=name,
            code=code_of("gather"),
            survey=self._survey(self.params.select_flights(experiment.flights)),
            trait=self.params.trait_of(name),
            groups=experiment.groups,
            combine=experiment.combine,
            within_days=experiment.within_days,
            season=experiment.season,
        )

    def training(self, name: str) -> TrainingPlan:
        experiment, trait = self.params.experiments[name], self.params.trait_of(name)
        return TrainingPlan(
            name=name,
            code=code_of("train"),
            inputs=_own_estimators(experiment.search()),
            trait_name=trait,
            trait=self.params.traits[trait].model_copy(update={"better": None}),
            search=experiment.search(),
            recipe=self.params.features,
            seed=self.params.seed,
            simulated=self.project.is_simulated(
                self._survey(self.params.select_flights(experiment.flights))
            ),
        )

    def map(self, name: str, settings: Map) -> MapPlan:
        survey = self._survey(self.params.select_flights(settings.flights))
        return MapPlan(
            name=name,
            code=code_of("score"),
            inputs=self.project.input_digests(*survey.flights.values()),
            survey=survey,
            settings=settings,
            models=settings.models or self.params.experiments_on(None),
            simulated=self.project.is_simulated(survey),
        )

    def analysis(self, name: str) -> AnalysisPlan:
        own = [f for f, flight in self.params.flights.items() if flight.trial == name]
        survey = self._survey(own if self._has_varieties(name) else [])
        return AnalysisPlan(
            name=name,
            code=code_of("analyse"),
            inputs={flight: self.project.digest(self.flight(flight)) for flight in survey.flights},
            trial=self.trial(name),
            flights=survey.flights,
            seed=self.params.seed,
            simulated=self.project.is_simulated(survey, self.params.trials[name]),
        )

    def selection(self, name: str) -> SelectionPlan:
        settings = self.params.selections[name]
        trials = list(dict.fromkeys(settings.trials or self.params.trials))
        return SelectionPlan(
            name=name,
            code=code_of("select"),
            settings=settings,
            trials=trials,
            maps=list(self.params.maps),
            traits=self.params.traits,
            seed=self.params.seed,
            simulated=any(self.project.is_simulated(self.params.trials[trial]) for trial in trials),
        )

    def _has_varieties(self, trial: str) -> bool:
        return variety_tag(self.params.trials[trial].plot_tags()) is not None

    def _survey(self, names: list[str]) -> Survey:
        flights = {
            name: self.params.flights[name].model_copy(update={"tags": self.params.tags_of(name)})
            for name in names
        }
        trials = {flight.trial: self.trial(flight.trial) for flight in flights.values()}
        return Survey(flights=flights, trials=trials)

    @cached_property
    def _families(self) -> dict[str, list[str]]:
        """For each flight in use, the families of the experiments that train on it or map it."""
        params = self.params
        uses = [(params.experiments[name].flights, name) for name in params.experiments_on(None)]
        uses += [
            (settings.flights, ModelReference.parse(model).name)
            for name, settings in params.maps.items()
            for model in params.models_of(name)
        ]
        wanted: dict[str, list[str]] = {}
        for choice, name in uses:
            if name in params.experiments:
                for flight in params.select_flights(choice):
                    wanted.setdefault(flight, []).extend(
                        families_needed(params.experiments[name].groups)
                    )
        return {flight: families_needed({"all": names}) for flight, names in wanted.items()}


def _own_estimators(search: Search) -> dict[str, str]:
    """The digest of the code behind each import path that is not an installed library's."""
    digests = {}
    for package in {a.name.partition(".")[0] for a in search.algorithms or () if "." in a.name}:
        origin = getattr(find_spec(package), "origin", None) if package.isidentifier() else None
        if origin and "site-packages" not in (file := Path(origin)).parts and file.is_file():
            files = sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
            digests[package] = digest_of([input_digest(each) for each in files])
    return dict(sorted(digests.items()))
