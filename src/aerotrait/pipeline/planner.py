"""params.yaml and the inputs, resolved into one plan for each stage."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from aerotrait.core.digests import digest_of, input_digest, users_code_digest
from aerotrait.core.errors import about
from aerotrait.field.tables.headings import variety_tag
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.pipeline.stages import code_of
from aerotrait.settings import paths
from aerotrait.settings.groups import families_needed
from aerotrait.settings.plans import (
    AnalysisPlan,
    ClipPlan,
    FlightPlan,
    Labelling,
    MapPlan,
    ParcelClipPlan,
    Plan,
    SamplesPlan,
    SceneMapPlan,
    SelectionPlan,
    Survey,
    TrainingPlan,
    TrialPlan,
)
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.experiments import Experiment
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.maps import Map, ModelReference
from aerotrait.settings.schema.root import Params
from aerotrait.settings.schema.search import Algorithm, Search
from aerotrait.settings.schema.selections import FLOWN_TRAITS

# The usual ones solve a matrix of samples × samples, and labelled pixels come in tens of thousands.
_FOR_MANY_PIXELS = [Algorithm(name="ridge"), Algorithm(name="xgboost")]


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
        params = self.params
        yield from map(self.trial, params.trials)
        yield from map(self.flight, params.flights)
        yield from map(self.clips, params.scenes)
        yield from map(self.samples, params.experiments)
        yield from map(self.training, params.experiments)
        yield from map(self.map, params.maps, params.maps.values())
        for name in params.scene_maps:
            yield from self._parcels(name)
        yield from map(self.analysis, params.trials)
        yield from map(self.selection, params.selections)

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
        inputs = self.project.input_digests(plots, layers)
        if flight.table:
            inputs["records"] = self._records_digest(flight.trial)
        sown = self.params.trials[flight.trial].sown
        labels = {
            "trial": flight.trial,
            "flight": name,
            "date": str(flight.date),
            "sown": str(sown),
        }
        return FlightPlan(
            name=name,
            code=code_of("extract"),
            inputs=inputs,
            plots=plots,
            layers=layers,
            recipe=self.params.features,
            families=families,
            extra_families=extra,
            texture_rasters=flight.texture_rasters,
            of_table=(flight.trial, flight.date) if flight.table else None,
            labels=labels if sown else {},
        )

    def _records_digest(self, name: str) -> str:
        """Of all that can show a column of a table to be a trait."""
        trial, keys = self.params.trials[name], {"column", "classes", "missing"}
        traits = {trait: own.model_dump(include=keys) for trait, own in self.params.traits.items()}
        return digest_of(self.project.digest(trial), self.trial(name).inputs, traits)

    def clips(self, scenes: str) -> ClipPlan:
        params, archive = self.params, self.params.scenes[scenes].archive()
        surveys = [self.samples(name).survey for name in params.experiments_on(scenes)]
        flights = (flight for survey in surveys for flight in survey.flights.values())
        maps = {name: own for name, own in params.maps.items() if params.scenes_of(own) == scenes}
        return ClipPlan(
            name=scenes,
            code=code_of("clip"),
            inputs=self.project.input_digests(archive, *flights),
            archive=archive,
            experiments=surveys,
            maps={name: self._survey(own, between=own.between) for name, own in maps.items()},
        )

    def samples(self, name: str) -> SamplesPlan:
        own = self.params.experiments[name]
        survey = self._survey(own, trait=self.params.trait_of(name))
        labelling, inputs = None, {}
        if own.labels:
            drone = self.samples(own.labels.experiment)
            search = self.params.experiments[drone.name].search()
            labelling = Labelling(settings=own.labels, samples=drone, search=search)
            flights = {n: f for n, f in drone.survey.flights.items() if f.trial in survey.trials}
            survey = survey.model_copy(update={"flights": flights})
            inputs = self.project.input_digests(own.labels, *flights.values())
        return SamplesPlan(
            name=name,
            code=code_of("gather"),
            inputs=inputs,
            survey=survey,
            recipe=self.recipe(own.scenes),
            groups=own.groups,
            combine=own.combine,
            season=own.season,
            labelling=labelling,
        )

    def training(self, name: str) -> TrainingPlan:
        samples, search = self.samples(name), self.params.experiments[name].search()
        if samples.labelling and not search.algorithms:
            search = search.model_copy(update={"algorithms": _FOR_MANY_PIXELS})
        return TrainingPlan(
            name=name,
            code=code_of("train"),
            inputs=_own_estimators(search, *[own.search for own in [samples.labelling] if own]),
            trait_name=samples.survey.trait,
            trait=self.params.traits[samples.survey.trait].model_copy(update={"better": None}),
            search=search,
            recipe=samples.recipe,
            seed=self.params.seed,
            simulated=self.project.is_simulated(samples, *self._source(samples.survey)),
        )

    def map(self, name: str, settings: Map) -> MapPlan:
        survey = self._survey(settings, between=settings.between)
        inputs = self.project.input_digests(*survey.flights.values(), *self._source(survey))
        if survey.scenes and settings is self.params.maps.get(name):
            # dvc.yaml does not make a map depend on the clips, so its plan does.
            clips = self.clips(survey.scenes)
            inputs[clips.path(clips.name).as_posix()] = self.project.digest(clips)
        return MapPlan(
            name=name,
            code=code_of("score"),
            inputs=inputs,
            survey=survey,
            settings=settings,
            models=self.params.models_of(settings),
            simulated=self.project.is_simulated(survey, *self._source(survey)),
        )

    def _parcels(self, name: str) -> Iterator[Plan]:
        settings = self.params.scene_maps[name]
        archive = self.params.scenes[str(self.params.scenes_of(settings))].archive()
        yield ParcelClipPlan(
            name=name,
            code=code_of("clip"),
            inputs=self.project.input_digests(archive, settings),
            archive=archive,
            parcels=settings.parcels,
            between=settings.between,
        )
        yield SceneMapPlan(
            name=name,
            code=code_of("score_parcels"),
            inputs=self.project.input_digests(settings),
            settings=settings,
            models=self.params.models_of(settings),
            simulated=self.project.is_simulated(archive),
        )

    def analysis(self, name: str) -> AnalysisPlan:
        own = [f for f, flight in self.params.flights.items() if flight.trial == name]
        flights = self._tagged(own if self._has_varieties(name) else [])
        return AnalysisPlan(
            name=name,
            code=code_of("analyse"),
            inputs={flight: self.project.digest(self.flight(flight)) for flight in flights},
            trial=self.trial(name),
            flights=flights,
            seed=self.params.seed,
            simulated=self.project.is_simulated(self.params.trials[name], *flights.values()),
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

    def recipe(self, scenes: str | None) -> Recipe:
        """That of an entry of `scenes`, or for None that of the flights."""
        if scenes is None:
            return self.params.features
        from aerotrait.features.sentinel.recipe import scene_recipe  # it imports NumPy

        with about(f"scenes.{scenes}"):
            return scene_recipe(self.params.scenes[scenes], self.params.features.formulas)

    def _survey(self, entry: Experiment | Map, **wanted: Any) -> Survey:
        scenes = self.params.scenes_of(entry)
        flights = {} if scenes else self._tagged(self.params.select_flights(entry.flights))
        names = [flight.trial for flight in flights.values()] or entry.trials or self.params.trials
        trials = {name: self.trial(name) for name in names}
        return Survey(
            trials=trials, flights=flights, scenes=scenes, within_days=entry.within_days, **wanted
        )

    def _tagged(self, flights: list[str]) -> dict[str, Flight]:
        return {
            name: self.params.flights[name].model_copy(update={"tags": self.params.tags_of(name)})
            for name in flights
        }

    def _source(self, survey: Survey) -> list[Settings]:
        return [self.params.scenes[survey.scenes]] if survey.scenes else []

    @cached_property
    def _families(self) -> dict[str, list[str]]:
        """For each flight in use, the families of the experiments that train on it or map it."""
        params, flown = self.params, self.params.experiments_on(None)
        uses = [(params.experiments[name].flights, name) for name in flown]
        for own in params.maps.values():
            uses += [(own.flights, ModelReference.parse(m).name) for m in params.models_of(own)]
        wanted: dict[str, list[str]] = {}
        for choice, name in uses:
            for flight in params.select_flights(choice) if name in flown else ():
                families = families_needed(params.experiments[name].groups)
                wanted.setdefault(flight, []).extend(families)
        return {flight: families_needed({"all": names}) for flight, names in wanted.items()}


def _own_estimators(*searches: Search) -> dict[str, str]:
    """The digest of the code behind each import path that is not an installed library's."""
    names = (algorithm.name for search in searches for algorithm in search.algorithms or ())
    packages = sorted({name.partition(".")[0] for name in names if "." in name})
    return {package: digest for package in packages if (digest := users_code_digest(package))}
