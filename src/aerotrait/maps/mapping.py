"""Registered models applied to every plot of some flights."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from aerotrait.core.errors import AerotraitError, about, listing, suggestion
from aerotrait.core.forms import TO_MEASURE
from aerotrait.datasets.trial import load_trial
from aerotrait.maps.plot_map import MappedModel, PlotMap
from aerotrait.maps.predictions import model_rows
from aerotrait.maps.scoring import Scored, score_rows
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking.registry import Registered
from aerotrait.tracking.resolved import ResolvedModel
from aerotrait.tracking.store import Store

log = logging.getLogger(__name__)

Resolved = Sequence[ResolvedModel]


def load_models(store: Store, resolved: Resolved) -> list[MappedModel]:
    """Fetch from the registry the versions that there are, each with the name of its columns."""
    present = [entry for entry in resolved if entry.version is not None]
    uses, models = Counter(entry.name for entry in present), []
    for entry in present:
        assert entry.version is not None
        name, reference = entry.name, ModelReference.parse(entry.reference)
        if entry.digest is None:
            raise AerotraitError(f"{name}/{entry.version} was not registered by aerotrait.")
        packaged = Registered(store, name).load(entry.version)
        if packaged.card.digest != entry.digest:
            raise AerotraitError(f"The registry's {name} has changed. Run `dvc repro` in full.")
        twice = uses[name] > 1 and entry.reference != name
        column = f"{name}_{reference.alias or f'v{reference.version}'}" if twice else name
        models.append(MappedModel(column, entry.reference, entry.version, packaged))
    return models


def make_map(
    project: ProjectFolder, plan: MapPlan, models: list[MappedModel], resolved: Resolved
) -> PlotMap:
    pairs = _pairs(plan, models, resolved)
    trials = {name: load_trial(project, trial) for name, trial in plan.survey.trials.items()}
    scores = {}
    for model in models:
        with about(f"Model {model.reference}"):
            blocks = model_rows(model.packaged, plan.survey, trials)
            scores[model.column] = [score_rows(plan, model.packaged, rows) for rows in blocks]
    left_off = {entry.reference: entry.reason for entry in resolved if entry.reason}
    return PlotMap(plan, trials, models, scores, pairs, left_off)


def announce(plot_map: PlotMap, folder: Path) -> None:
    """Say what a user has to know before acting on a map."""
    for reference, reason in plot_map.left_off.items():
        log.warning("%s is left off the map: %s", reference, reason)
    for model in plot_map.models:
        name, scores = model.column, plot_map.scores[model.column]
        scored, outside = (sum(s.findings[key] for s in scores) for key in ("scored", "outside"))
        log.info(
            "%s: version %d scored %d plots, %d outside its domain.",
            name,
            model.version,
            scored,
            outside,
        )
        if not model.packaged.card.metrics["nested"]["has_skill"]:
            log.warning("%s: version %d showed no skill. Do not select by it.", name, model.version)
        flags = plot_map.table.get(f"{name}_in_range")
        if flags is not None and (impossible := int((~flags).sum())):
            log.warning("%s: %d predictions are outside the trait's range.", name, impossible)
        for each in scores:
            if "measured" in each.findings:
                log.info(
                    "%s, flight %s: %s",
                    name,
                    each.rows.flight,
                    each.findings["measured"]["summary"],
                )
        if strange := [each for each in scores if "moved_features" in each.findings]:
            log.warning("%s: %s", name, _outside_domain(strange, folder))
    log.info("The map is in %s.", folder.as_posix())


def _outside_domain(strange: list[Scored], folder: Path) -> str:
    moved = dict.fromkeys(name for each in strange for name in each.findings["moved_features"])
    text = (
        f"most plots of {listing(each.rows.flight for each in strange)} are unlike the training "
        f"plots. What moved most: {listing(moved, 5)}. "
    )
    if unchecked := [each.rows.flight for each in strange if not each.findings["intervals_hold"]]:
        where = "There" if len(unchecked) == len(strange) else f"On {listing(unchecked)}"
        text += f"{where} the intervals do not hold, and both values and ranks may be off."
    else:
        text += "The model's own accuracy does not carry over: go by that on the measured plots."
    if any(len(each.to_measure) for each in strange):
        book = (folder / TO_MEASURE).as_posix()
        text += (
            f" For a correction, measure the plots in {book}, and add it with the values and "
            "the date. If the trait does not change with time, set its `repeated: false`."
        )
    return text


def _pairs(plan: MapPlan, models: list[MappedModel], resolved: Resolved) -> list[tuple[str, str]]:
    numeric = {m.reference: m.column for m in models if not m.packaged.card.trait.classes}
    if plan.settings.pairs is None:
        traits = {m.packaged.card.trait_name: m.column for m in models if m.reference in numeric}
        first = list(traits.values())[:2]
        return [(first[0], first[1])] if len(first) == 2 else []
    absent = {entry.reference for entry in resolved if entry.version is None}
    for name in {name for pair in plan.settings.pairs for name in pair} - absent - {*numeric}:
        raise AerotraitError(
            f'`pairs` names "{name}", which is not one of its models that predict numbers. '
            f"{suggestion(name, numeric)}"
        )
    return [(numeric[a], numeric[b]) for a, b in plan.settings.pairs if not {a, b} & absent]
