"""Reading params.yaml, with errors in the user's terms."""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from aerotrait.core.errors import AerotraitError, listing, raise_all, suggestion
from aerotrait.core.rules import LONGEST_SEASON_DAYS, TRIAL_SPAN_DAYS
from aerotrait.settings import paths
from aerotrait.settings.schema.base import FlightChoice, Settings
from aerotrait.settings.schema.maps import Map, ModelReference
from aerotrait.settings.schema.root import Defaults, Params
from aerotrait.settings.schema.satellite import SceneMap
from aerotrait.settings.schema.selections import FLOWN_SUMMARIES, FLOWN_TRAITS, Aim
from aerotrait.settings.schema.traits import Trait

S = TypeVar("S", bound=Settings)

MAX_BYTES = 2_000_000
# dvc.yaml makes one stage for each entry of these.
_STAGED_SECTIONS = (
    *("simulate", "trials", "flights", "scenes"),
    *("experiments", "maps", "scene_maps", "selections"),
)
_RASTERS = ("multispectral", "rgb", "thermal", "dsm", "ground", "points", "height")
_ANY_RASTER = _RASTERS[0]
_IMAGERY = (*_RASTERS, "index")
_FILE_KEYS = {"file", "files"}
_DAYS_BEFORE_SOWING = 200
# Columns of the sample and prediction tables, which tags stand beside.
_RESERVED_TAGS = {
    *("trial", "plot_id", "flight", "date", "easting", "northing"),
    *("observed", "predicted", "fold", "geometry", "grid_row", "grid_column"),
}


def load_params(path: Path = paths.PARAMS, root: Path = Path()) -> Params:
    """Read and check a project's settings. One error lists everything that is wrong with them."""
    params, problems = inspect_params(path, root)
    raise_all(problems)
    assert params is not None
    return params


def inspect_params(path: Path, root: Path = Path()) -> tuple[Params | None, list[str]]:
    """The settings, where they fit the schema, and every problem found in them.

    The files that they name are taken to lie under `root`.
    """
    raw = read_yaml(path)
    problems = [*_rejected_by_dvc(raw), *_inferred_against_defaults(raw)]
    raw = {key: value for key, value in raw.items() if value is not None}
    try:
        params = Params.model_validate(_with_defaults(raw), context=root.joinpath)
    except ValidationError as error:
        return None, [f"{path}: {text}" for text in problems + _explain(error)]
    return params, [f"{path}: {text}" for text in (*problems, *_broken_references(params))]


def parse_settings(kind: type[S], given: Mapping[str, Any]) -> S:
    """Settings from a command's options or a function's arguments; None means the default."""
    try:
        return kind.model_validate({k: value for k, value in given.items() if value is not None})
    except ValidationError as error:
        raise AerotraitError("\n".join(_explain(error))) from None


def read_yaml(path: Path, yaml: YAML | None = None) -> dict[Any, Any]:
    """The file's mapping, read by the parser that DVC uses."""
    if not path.is_file():
        raise AerotraitError(
            f"There is no {path.name} in {path.resolve().parent}. Go to the project's folder, "
            "or make a project with `aerotrait init DIR`."
        )
    if path.stat().st_size > MAX_BYTES:
        raise AerotraitError(f"{path} is over {MAX_BYTES:,} bytes. Split the project.")
    try:
        raw = (yaml or YAML(typ="safe")).load(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise AerotraitError(f"{path} is not UTF-8, which DVC needs. Save it as UTF-8.") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        raise AerotraitError(
            f"{where}: {getattr(error, 'problem', error)}. Correct the YAML there: check the "
            "indentation and brackets, and put text with : { } or # in quotes."
        ) from None
    if not isinstance(raw, dict | None):
        raise AerotraitError(f"{path} must hold sections such as `trials:` and `flights:`.")
    return {} if raw is None else raw


def _rejected_by_dvc(raw: dict[Any, Any]) -> Iterator[str]:
    for section in _STAGED_SECTIONS:
        if section in raw and raw[section] is None:
            yield f"{section} is empty, which DVC rejects. Write `{section}: {{}}` or remove it."
    yield from _unquoted_dates(raw, ())


def _unquoted_dates(node: Any, place: tuple[object, ...]) -> Iterator[str]:
    if isinstance(node, dt.date):
        yield f'{_dotted(place)}: DVC cannot read an unquoted date. Write "{node}" in quotes.'
    elif isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _unquoted_dates(value, (*place, key))


def _inferred_against_defaults(raw: dict[Any, Any]) -> Iterator[str]:
    """A layer's own key wins, but one that `add` inferred may be what a default is to correct."""
    shared = _block(_block(raw, "defaults"), "flights")
    for name, kind in product(flights := _block(raw, "flights"), shared):
        layer, common = _block(_block(flights, name), kind), _block(shared, kind)
        for key in ("scale", "unit", "fill") if "inferred_from" in layer else ():
            if key in layer and common.get(key, layer[key]) != layer[key]:
                yield (
                    f"flights.{name}.{kind}: `add` inferred {key}: {layer[key]}, and `defaults` "
                    f"says {common[key]}. Remove that {key}, or to keep it, its inferred_from."
                )


def _block(node: Any, key: Any) -> dict[Any, Any]:
    found = node.get(key) if isinstance(node, dict) else None
    return found if isinstance(found, dict) else {}


def _with_defaults(raw: dict[Any, Any]) -> dict[Any, Any]:
    shared = raw.get("defaults")
    merged = dict(raw)
    for section in Defaults.model_fields:
        if isinstance(entries := raw.get(section), dict):
            common = shared.get(section) if isinstance(shared, dict) else None
            merged[section] = {
                name: _entry(section, name, own, common if isinstance(common, dict) else {}, merged)
                for name, own in entries.items()
            }
    for section in ("traits", "selections"):
        if isinstance(entries := raw.get(section), dict):
            merged[section] = {name: own or {} for name, own in entries.items()}
    return merged


def _entry(section: str, name: Any, own: Any, common: dict[str, Any], raw: dict[Any, Any]) -> Any:
    if not isinstance(own := {} if own is None else own, dict):
        return own
    if section == "flights":
        common = {k: v for k, v in common.items() if k in own or not _is_partial_layer(k, v)}
        # A flight has a table or imagery, and takes the defaults of its own kind.
        other = _IMAGERY if "table" in own else ["table"] if own.keys() & _IMAGERY else []
        common = {k: value for k, value in common.items() if k not in other}
    entry = _merge(common, own)
    if section == "trials":
        return _fill(entry, {**_block(entry, "tags"), "trial": name})
    if section == "flights":
        trials = raw.get("trials")
        trial = trials.get(str(entry.get("trial"))) if isinstance(trials, dict) else None
        date = str(entry.get("date"))
        words = {"year": date[:4], **_block(trial, "tags"), **_block(entry, "tags")}
        return _fill(entry, {**words, "flight": name, "trial": entry.get("trial"), "date": date})
    return entry


def _is_partial_layer(key: str, value: Any) -> bool:
    if key == "index" and isinstance(value, dict):
        return all(_is_partial_layer(_ANY_RASTER, layer) for layer in value.values())
    return key in (*_RASTERS, "table") and isinstance(value, dict) and not _FILE_KEYS & {*value}


def _merge(common: Any, own: Any, key: str = "") -> Any:
    if isinstance(common, dict) and isinstance(own, list) and key == "records":
        return [_merge(common, book) for book in own]
    if isinstance(common, dict) and isinstance(own, dict) and key == "index":
        shared = {k: v for k, v in common.items() if not _is_partial_layer(_ANY_RASTER, v)}
        return shared | {k: _merge(common.get(k), layer, _ANY_RASTER) for k, layer in own.items()}
    if isinstance(common, dict) and key in _RASTERS and isinstance(own, str | dict):
        own = {"file": own} if isinstance(own, str) else own
        if _FILE_KEYS & {*own}:
            common = {k: value for k, value in common.items() if k not in _FILE_KEYS}
    # A choice of groups or flights is one setting, not a block of them.
    if isinstance(common, dict) and isinstance(own, dict) and key not in ("groups", "flights"):
        return {**common, **{k: _merge(common.get(k), value, k) for k, value in own.items()}}
    return own


def _fill(node: Any, words: dict[str, Any]) -> Any:
    if isinstance(node, str):
        return re.sub(r"\{(\w+)\}", lambda found: str(words.get(found[1], found[0])), node)
    if isinstance(node, dict):
        return {key: _fill(value, words) for key, value in node.items()}
    return [_fill(item, words) for item in node] if isinstance(node, list) else node


def _explain(error: ValidationError) -> list[str]:
    found = [(_place(detail), detail) for detail in error.errors()]
    messages: dict[str, str] = {}
    for place, detail in found:
        # Where a key takes several forms, only the form that the user was trying is of interest.
        if detail["type"].endswith("_type") and any(
            other[: len(place)] == place and (other != place or not its["type"].endswith("_type"))
            for other, its in found
        ):
            continue
        messages.setdefault(_dotted(place), _sentence(detail))
    return [f"{place}: {text}" if place else text for place, text in messages.items()]


def _place(detail: ErrorDetails) -> tuple[object, ...]:
    parts = detail["loc"][:-2] if detail["loc"][-1:] == ("[key]",) else detail["loc"]
    forms = r".*\[.*|str|int|float|bool"
    return tuple(part for part in parts if not re.fullmatch(forms, str(part)))


def _sentence(detail: ErrorDetails) -> str:
    if detail["type"] == "missing":
        return "is missing. Add it."
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    if detail["type"] in ("model_type", "dict_type"):
        return f"must be a block of keys, as in {{key: value}}, not {detail['input']!r}."
    return f"{detail['msg'].replace('Input should', 'must')}, not {detail['input']!r}."


def _dotted(place: tuple[object, ...]) -> str:
    return ".".join(str(part) for part in place)


def _broken_references(params: Params) -> Iterator[str]:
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
    for section in _STAGED_SECTIONS:
        seen: dict[str, str] = {}
        for name, entry in getattr(params, section).items():
            if (twin := seen.setdefault(name.casefold(), name)) != name:
                yield f'{section}: "{twin}" and "{name}" are one file name on Windows. Rename one.'
            tagged = [entry, entry.plots, *entry.records] if section == "trials" else [entry]
            tags = {tag for each in tagged for tag in getattr(each, "tags", ())}
            for tag in sorted(_RESERVED_TAGS & tags):
                yield f'{section}.{name}.tags: "{tag}" names a column of the results. Rename it.'
    for name in params.experiments:
        if name.casefold() in _RESERVED_TAGS:
            yield f'experiments: "{name}" names another column of the maps. Rename the experiment.'
