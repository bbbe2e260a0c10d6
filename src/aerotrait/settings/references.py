"""Whether the sections of params.yaml agree with each other."""

from collections.abc import Collection, Iterable, Iterator

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.core.rules import LONGEST_SEASON_DAYS, TRIAL_SPAN_DAYS
from aerotrait.settings.schema.base import FlightChoice
from aerotrait.settings.schema.maps import Map, ModelReference
from aerotrait.settings.schema.root import Params
from aerotrait.settings.schema.satellite import SceneMap
from aerotrait.settings.schema.selections import FLOWN_SUMMARIES, FLOWN_TRAITS, Aim
from aerotrait.settings.schema.traits import Trait

# dvc.yaml makes one stage for each entry of these.
STAGED_SECTIONS = (
    *("simulate", "trials", "flights", "scenes"),
    *("experiments", "maps", "scene_maps", "selections"),
)
_DAYS_BEFORE_SOWING = 200
# Columns of the sample and prediction tables, which tags stand beside.
RESERVED_TAGS = {
    *("trial", "plot_id", "flight", "date", "easting", "northing"),
    *("observed", "predicted", "fold", "geometry", "grid_row", "grid_column"),
}


def broken_references(params: Params) -> Iterator[str]:
    for name, flight in params.flights.items():
        yield from _unknown(f"flights.{name}.trial", "trial", [flight.trial], params.trials)
        if not flight.layers().input_files():
            yield f"flights.{name} has no imagery. Give it a layer, such as rgb, or a table."
    for name in params.experiments:
        yield from _broken_experiment(params, name)
    for section in ("maps", "scene_maps"):
        for name, settings in getattr(params, section).items():
            yield from (f"{section}.{name}.{text}" for text in _broken_map(params, settings))
            if not params.models_of(settings):
                kind = "scenes" if params.scenes_of(settings) else "flights"
                yield (
                    f"{section}.{name} has no model. Add an experiment on {kind}, or name one "
                    "under `models`."
                )
    for name in params.scene_maps:
        if name.casefold() in map(str.casefold, params.maps):
            yield f"scene_maps.{name} has the name of a map, and so its folder. Rename one."
    yield from _lacking_shapes(params)
    yield from _lacking_pixels(params)
    yield from _mixed_seasons(params)
    yield from _broken_selections(params)
    yield from _clashing_names(params)


def _unknown(
    place: str, kind: str, names: Iterable[str] | None, known: Collection[str]
) -> Iterator[str]:
    for name in sorted(set(names or ()) - set(known)):
        yield f'{place}: there is no {kind} "{name}". {suggestion(name, known)}'


def _broken_choice(params: Params, choice: FlightChoice | None) -> Iterator[str]:
    try:
        params.select_flights(choice)
    except AerotraitError as error:
        yield f"flights: {error}"


def _flights_of(params: Params, choice: FlightChoice | None) -> list[str]:
    return [] if any(_broken_choice(params, choice)) else params.select_flights(choice)


def _lacking_shapes(params: Params) -> Iterator[str]:
    uses: dict[str, Iterable[str]] = {
        f"flights.{name}: imagery": [flight.trial]
        for name, flight in params.flights.items()
        if flight.input_files() and not flight.table
    }
    for section in ("experiments", "maps"):
        for name, own in getattr(params, section).items():
            if params.scenes_of(own):
                uses[f"{section}.{name}: a scene"] = own.trials or params.trials
    for name, own in params.experiments.items():
        if own.validation.buffer_m and not own.scenes:
            flights = (params.flights[each] for each in _flights_of(params, own.flights))
            uses[f"experiments.{name}.validation: buffer_m"] = {own.trial for own in flights}
    shapeless = {name for name, trial in params.trials.items() if trial.plots.shapeless}
    for use, trials in uses.items():
        if lacking := sorted(shapeless.intersection(trials)):
            yield (
                f"{use} needs the plots' shapes, and those of {listing(lacking)} have only a row "
                "and a column. Give the trial a plot layer, or coordinates with size_m."
            )
    for name, parcels in params.scene_maps.items():
        if parcels.parcels.shapeless:
            yield f"scene_maps.{name}.parcels has only rows and columns. Give a layer of shapes."


def _lacking_pixels(params: Params) -> Iterator[str]:
    uses = {
        f"maps.{n}.raster": _flights_of(params, m.flights)
        for n, m in params.maps.items()
        if m.raster
    }
    for name, own in params.experiments.items():
        if own.labels and (drone := params.experiments.get(own.labels.experiment)):
            uses[f"experiments.{name}.labels"] = _flights_of(params, drone.flights)
    for name, flight in params.flights.items():
        if flight.texture_rasters:
            uses[f"flights.{name}.texture_rasters"] = [name]
    for use, flights in uses.items():
        if tables := [name for name in flights if params.flights[name].table]:
            yield (
                f"{use} needs pixels, and a table has none ({listing(tables, 3)}). Remove it, or "
                "choose flights that have imagery."
            )


def _mixed_seasons(params: Params) -> Iterator[str]:
    for name, trial in params.trials.items():
        dates = sorted(flight.date for flight in params.flights.values() if flight.trial == name)
        if trial.perennial or not dates:
            continue
        first, last, sown = dates[0], dates[-1], trial.sown or dates[0]
        if (last - first).days > TRIAL_SPAN_DAYS:
            problem = f"its flights run from {first} to {last}"
        elif (last - sown).days > LONGEST_SEASON_DAYS or (sown - first).days > _DAYS_BEFORE_SOWING:
            problem = f"it was sown on {sown}, and flown on {first if first < sown else last}"
        else:
            continue
        yield (
            f"trials.{name}: {problem}. Check the dates. A new season is a new trial; for a "
            f"perennial crop set trials.{name}.perennial: true."
        )


def _broken_experiment(params: Params, name: str) -> Iterator[str]:
    own, trait, place = params.experiments[name], params.trait_of(name), f"experiments.{name}"
    if trait not in params.traits:
        yield f'{place}.trait: `traits` has no "{trait}". {suggestion(trait, params.traits)}'
    if own.scenes is None:
        yield from (f"{place}.{text}" for text in _broken_choice(params, own.flights))
        return
    yield from _unknown(f"{place}.scenes", "entry of `scenes`", [own.scenes], params.scenes)
    yield from _unknown(f"{place}.trials", "trial", own.trials, params.trials)
    if not params.trials:
        yield f"{place} has no records to learn from. Add a trial."
    if trait in params.traits and params.traits[trait].classes:
        yield f"{place}: scenes are for quantities, and {trait} has classes. Remove those."
    if own.labels:
        drone, flown = own.labels.experiment, params.experiments_on(None)
        yield from _unknown(f"{place}.labels", "experiment on flights", [drone], flown)
        if drone in flown and params.trait_of(drone) != trait:
            yield f"{place}.labels: {drone} learns {params.trait_of(drone)}. Set `trait` to that."


def _broken_map(params: Params, settings: Map | SceneMap) -> Iterator[str]:
    if isinstance(settings, Map):
        yield from broken_subject(params, settings)
    elif (scenes := params.scenes_of(settings)) not in params.scenes:
        yield f"scenes has to name an entry of `scenes`. {suggestion(scenes or '', params.scenes)}"
    kind = "scenes" if isinstance(settings, SceneMap) or params.scenes_of(settings) else "flights"
    for model in (ModelReference.parse(text).name for text in settings.models or ()):
        if (own := params.experiments.get(model)) and bool(own.scenes) != (kind == "scenes"):
            yield f"models: {model} does not learn from {kind}. Drop it."


def broken_subject(params: Params, settings: Map) -> Iterator[str]:
    """What is wrong with a map's choice of flights or scenes, each under its key."""
    if (scenes := params.scenes_of(settings)) is None:
        yield from _broken_choice(params, settings.flights)
        if settings.trials or settings.between:
            yield "flights: `trials` and `between` go with scenes. Name those, or remove them."
        return
    yield from _unknown("trials", "trial", settings.trials, params.trials)
    if settings.flights != [scenes]:
        yield f"flights: the scenes {scenes} need a map of their own. Name nothing beside them."
    if settings.raster:
        yield "raster: scenes are mapped as rasters under `scene_maps`. Remove it here."


def _broken_selections(params: Params) -> Iterator[str]:
    flown = [f"{trait}_{summary}" for trait in FLOWN_TRAITS for summary in FLOWN_SUMMARIES]
    known = [*params.traits, *FLOWN_TRAITS, *flown]
    for name, own in params.selections.items():
        place = f"selections.{name}"
        if not params.trials:
            yield f"{place} has no varieties to select from. Add a trial."
        yield from _unknown(f"{place}.trials", "trial", own.trials, params.trials)
        yield from _unknown(f"{place}.traits", "trait", own.traits, known)
        for trait, aim in (own.traits or dict.fromkeys(params.traits, Aim())).items():
            measured = params.traits.get(trait, Trait())
            if measured.classes and aim.weight and measured.better is None is aim.better:
                yield f"{place} ranks by {trait}. Set traits.{trait}.better to higher or lower."


def _clashing_names(params: Params) -> Iterator[str]:
    for section in STAGED_SECTIONS:
        seen: dict[str, str] = {}
        for name, entry in getattr(params, section).items():
            if (twin := seen.setdefault(name.casefold(), name)) != name:
                yield f'{section}: "{twin}" and "{name}" are one file name on Windows. Rename one.'
            tagged = [entry, entry.plots, *entry.records] if section == "trials" else [entry]
            tags = {tag for each in tagged for tag in getattr(each, "tags", ())}
            for tag in sorted(RESERVED_TAGS & tags):
                yield f'{section}.{name}.tags: "{tag}" names a column of the results. Rename it.'
    for name in params.experiments:
        if name.casefold() in RESERVED_TAGS:
            yield f'experiments: "{name}" names another column of the maps. Rename the experiment.'
