"""Registered models applied to every plot of some flights."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aerotrait.core.errors import AerotraitError, about, listing, suggestion
from aerotrait.core.files import replacing
from aerotrait.core.forms import TO_MEASURE
from aerotrait.core.wording import UNLIKE, said_of
from aerotrait.datasets.trial import load_trial
from aerotrait.maps.adaptations import require_own_trial, score_model
from aerotrait.maps.findings import Findings
from aerotrait.maps.plot_map import MappedModel, PlotMap
from aerotrait.maps.predictions import model_rows, shared_features
from aerotrait.maps.scoring import Scored, score_rows
from aerotrait.maps.trait_map import ModelColumn, TraitMap
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking.adaptation import Adaptation
from aerotrait.tracking.card import CONTENT
from aerotrait.tracking.registry import Registered
from aerotrait.tracking.resolved import ResolvedModel, left_off, resolved_models
from aerotrait.tracking.store import Store, open_store

log = logging.getLogger(__name__)

Resolved = Sequence[ResolvedModel]


def load_models(store: Store, resolved: Resolved) -> list[MappedModel]:
    """Fetch from the registry the versions that there are, each with the name of its columns."""
    uses, models = Counter(entry.name for entry in resolved if entry.version is not None), []
    for entry in resolved:
        if entry.version is None:
            continue
        name, reference = entry.name, ModelReference.parse(entry.reference)
        if entry.digest is None:
            raise AerotraitError(f"{name}/{entry.version} was not registered by aerotrait.")
        if Registered(store, name).is_adapted:
            raise AerotraitError(f"{name} was adapted to one trial's plots, and maps no parcels.")
        packaged = Registered(store, name).load(entry.version)
        if packaged.card.digest != entry.digest:
            raise AerotraitError(f"The registry's {name} has changed. Run `aerotrait run` in full.")
        twice = uses[name] > 1 and entry.reference != name
        own = f"{reference.name.replace('.', '_')}_{reference.alias or f'v{reference.version}'}"
        kept = {
            a.trial: _load(store, a.name, a.version)
            for a in entry.adapted
            if a.chosen and a.version
        }
        column, card = own if twice else name, packaged.card
        models.append(MappedModel(column, entry.version, card, entry.reference, packaged, kept))
    return models


def _load(store: Store, name: str, version: int) -> Adaptation:
    with Registered(store, name).files(version) as folder:
        return Adaptation.load(folder / CONTENT)


@contextmanager
def drafting(
    project: ProjectFolder, name: str
) -> Iterator[tuple[list[MappedModel], Resolved, Path]]:
    """The models of a project's map, and an empty folder that becomes the map's on success."""
    resolved = resolved_models(project, name)
    with about(f"Map {name}"), replacing(project / paths.MAPS / name) as draft:
        with open_store(project) as store:
            models = load_models(store, resolved)
        draft.mkdir()
        yield models, resolved, draft


def make_map(
    project: ProjectFolder, plan: MapPlan, models: list[MappedModel], resolved: Resolved
) -> PlotMap:
    pairs = _pairs(plan, models, resolved)
    trials = {name: load_trial(project, trial) for name, trial in plan.survey.trials.items()}
    scores, entries = {}, {entry.reference: entry for entry in resolved}
    features_of = shared_features()
    for model in models:
        with about(f"Model {model.reference}"):
            require_own_trial(plan, model)
            blocks = model_rows(model.packaged, plan.survey, trials, features_of)
            require_own_trial(plan, model, blocks)
            scores[model.column] = list(score_model(plan, model, entries[model.reference], blocks))
    return PlotMap(plan, trials, models, scores, pairs, left_off(resolved))


def adaptable(project: ProjectFolder, plan: MapPlan, model: MappedModel) -> Iterator[list[Scored]]:
    """The scores of each of a map's trials that has records, and flights not trained on."""
    trained = model.packaged.trained
    for name, trial_plan in plan.survey.trials.items():
        flights, own = plan.survey.flights_of(name), trained[trained["trial"] == name]
        if len(own) and (model.card.season_axis or set(flights) <= set(own["flight"])):
            continue
        trial = load_trial(project, trial_plan)
        if len(trial.measurements(model.card.trait_name)):
            survey = plan.survey.model_copy(
                update={"trials": {name: trial_plan}, "flights": flights}
            )
            blocks = model_rows(model.packaged, survey, {name: trial})
            yield [score_rows(plan, model.packaged, rows, advise=False) for rows in blocks]


def announce(found: TraitMap, folder: Path) -> None:
    """Say what a user has to know before acting on a map."""
    for reference, reason in found.left_off.items():
        log.warning("%s is left off the map: %s", reference, reason)
    for model in found.models:
        if found.of_plots:
            _announce_plots(found, model, folder)
        else:
            _announce_parcels(found, model.column)
        if not model.card.metrics.has_skill:
            text = model.card.metrics.verdict
            log.warning("%s, version %d: %s", model.column, model.version, text)
    log.info("The map is in %s.", folder.as_posix())


def _announce_parcels(found: TraitMap, name: str) -> None:
    table, unlike = found.table, found.unlike_means(name)
    scored = table[table[name].notna()]
    log.info("%s: %d parcels scored on %d days.", name, *scored[["parcel_id", "date"]].nunique())
    if never := sorted(set(table["parcel_id"]) - set(scored["parcel_id"])):
        log.warning("%s: no scene shows enough of %s clear.", name, listing(never))
    if unlike.any():
        log.warning(
            "%s: in %d of %d means, most pixels are unlike those that the model learned from. "
            "Their intervals do not hold: see the column %s_in_domain_share.",
            *(name, unlike.sum(), len(unlike), name),
        )


def _announce_plots(found: TraitMap, model: ModelColumn, folder: Path) -> None:
    name, flights = model.column, found.findings[model.column]
    scored, outside = (sum(getattr(f, n) for f in flights.values()) for n in ("scored", "outside"))
    unlike = f", {outside} of them {UNLIKE}" if outside else ""
    log.info("%s: version %d scored %d plots%s.", name, model.version, scored, unlike)
    flags = found.table.get(f"{name}_in_range")
    if flags is not None and (impossible := int((~flags).sum())):
        log.warning("%s: %d predictions are outside the trait's range.", name, impossible)
    for flight, own in flights.items():
        if own.measured:
            log.info("%s, flight %s: %s", name, flight, own.measured.summary)
    for text, where in said_of({f: own.lineage for f, own in flights.items() if own.lineage}):
        log.info("%s, %s: %s", name, where, text)
    outlooks = {flight: own.outlook for flight, own in flights.items() if own.outlook}
    loudness = logging.INFO if all(own.is_good for own in outlooks.values()) else logging.WARNING
    for text, where in said_of({flight: own.summary for flight, own in outlooks.items()}):
        log.log(loudness, "%s, %s: %s", name, where, text)
    curves = {f: o.learning_curve.summary for f, o in flights.items() if o.learning_curve}
    for text, where in said_of(curves):
        log.info("%s, %s: %s", name, where, text)
    doubted = {flight: own for flight, own in flights.items() if own.doubted}
    strange = {flight: own for flight, own in doubted.items() if own.unlike}
    texts = [_outside_domain(strange)] if strange else []
    if any(own.suggests_plots for own in doubted.values()):
        dated = " and the date. If the trait does not change with time, set its `repeated: false`"
        texts.append(
            f"For a correction, measure the plots in {(folder / TO_MEASURE).as_posix()}, and add "
            f"it with the values{'' if model.card.season_axis else dated}."
        )
    if texts:
        log.warning("%s: %s", name, " ".join(texts))


def _outside_domain(strange: dict[str, Findings]) -> str:
    moved = dict.fromkeys(name for own in strange.values() for name in own.moved_features or ())
    text = f"most plots of {listing(strange)} are {UNLIKE}, above all in {listing(moved, 5)}. "
    if unchecked := [flight for flight, own in strange.items() if not own.intervals_hold]:
        where = "There" if len(unchecked) == len(strange) else f"On {listing(unchecked)}"
        text += f"{where} the intervals do not hold, and both values and ranks may be off."
    else:
        text += "The model's own accuracy does not carry over: go by that on the measured plots."
    return text


def _pairs(plan: MapPlan, models: list[MappedModel], resolved: Resolved) -> list[tuple[str, str]]:
    numeric = {m.reference: m.column for m in models if not m.card.trait.classes}
    if plan.settings.pairs is None:
        traits = {m.card.trait_name: m.column for m in models if m.reference in numeric}
        first = list(traits.values())[:2]
        return [(first[0], first[1])] if len(first) == 2 else []
    absent = set(left_off(resolved))
    for name in {name for pair in plan.settings.pairs for name in pair} - absent - {*numeric}:
        raise AerotraitError(
            f'`pairs` names "{name}", which is not one of its models that predict numbers. '
            f"{suggestion(name, numeric)}"
        )
    return [(numeric[a], numeric[b]) for a, b in plan.settings.pairs if not {a, b} & absent]
