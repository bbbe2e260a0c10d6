"""The plans of the satellite stages. Only a project with `scenes` imports this."""

from collections.abc import Iterator

from aerotrait.core.errors import about
from aerotrait.features.sentinel.recipe import scene_recipe
from aerotrait.pipeline.planner import Planner
from aerotrait.pipeline.stages import code_of
from aerotrait.settings.plans import (
    ClipPlan,
    Labelling,
    ParcelClipPlan,
    Plan,
    SceneMapPlan,
    SceneSamplesPlan,
    TrainingPlan,
    Wanted,
)
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.search import Algorithm

# The usual ones solve a matrix of samples × samples, and pixels come in tens of thousands.
_FOR_MANY_PIXELS = ("ridge", "xgboost")


def satellite_plans(planner: Planner) -> Iterator[Plan]:
    params = planner.params
    for scenes, source in params.scenes.items():
        samples = [scene_samples(planner, name) for name in params.experiments_on(scenes)]
        yield from samples
        yield from (_training(planner, plan) for plan in samples)
        wanted = [plan.wanted for plan in samples]
        inputs = planner.project.input_digests(
            source, *(flight for each in wanted for flight in each.flights.values())
        )
        archive = source.archive()
        yield ClipPlan(
            name=scenes, code=code_of("clip"), inputs=inputs, archive=archive, wanted=wanted
        )
    for name, settings in params.scene_maps.items():
        archive = params.scenes[str(params.scenes_of(name))].archive()
        yield ParcelClipPlan(
            name=name,
            code=code_of("clip"),
            inputs=planner.project.input_digests(archive, settings),
            archive=archive,
            parcels=settings.parcels,
            between=settings.between,
        )
        yield SceneMapPlan(
            name=name,
            code=code_of("score_parcels"),
            inputs=planner.project.input_digests(settings),
            settings=settings,
            models=params.models_of(name),
            simulated=planner.project.is_simulated(archive),
        )


def scene_samples(planner: Planner, name: str) -> SceneSamplesPlan:
    params, own = planner.params, planner.params.experiments[name]
    labelling, flights = None, {}
    if own.labels:
        samples = planner.samples(own.labels.experiment)
        search, flights = params.experiments[samples.name].search(), samples.survey.flights
        labelling = Labelling(
            settings=own.labels, samples=samples, search=search, recipe=params.features
        )
    names = own.trials or list(params.trials)
    flights = {key: flight for key, flight in flights.items() if flight.trial in names}
    trials = {trial: planner.trial(trial) for trial in names}
    return SceneSamplesPlan(
        name=name,
        code=code_of("train" if own.labels else "gather"),
        inputs=planner.project.input_digests(*flights.values(), *filter(None, [own.labels])),
        scenes=str(own.scenes),
        wanted=Wanted(
            trait=params.trait_of(name), trials=trials, flights=flights, within_days=own.within_days
        ),
        recipe=_recipe(planner, str(own.scenes)),
        labelling=labelling,
    )


def _recipe(planner: Planner, scenes: str) -> Recipe:
    with about(f"scenes.{scenes}"):
        return scene_recipe(planner.params.scenes[scenes], planner.params.features.formulas)


def _training(planner: Planner, samples: SceneSamplesPlan) -> TrainingPlan:
    params, trait = planner.params, samples.wanted.trait
    search = params.experiments[samples.name].search()
    if samples.labelling and not search.algorithms:
        algorithms = [Algorithm(name=name) for name in _FOR_MANY_PIXELS]
        search = search.model_copy(update={"algorithms": algorithms})
    return TrainingPlan(
        name=samples.name,
        code=code_of("train"),
        trait_name=trait,
        trait=params.traits[trait],
        search=search,
        recipe=samples.recipe,
        seed=params.seed,
        simulated=planner.project.is_simulated(samples, params.scenes[samples.scenes]),
    )
