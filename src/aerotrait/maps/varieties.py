"""A map's varieties: its measurements, and for the other plots the model's features or values."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from aerotrait.core.errors import about
from aerotrait.datasets.field_layout import nameless_lines, with_varieties
from aerotrait.field.tables.headings import variety_tag
from aerotrait.maps.evidence import occasions
from aerotrait.maps.ranking import class_positions
from aerotrait.maps.scoring import Scored
from aerotrait.settings.schema.selections import Selection
from aerotrait.tracking.packaged import PackagedModel
from aerotrait.varieties.analysis import Analysis, Visit, analyse_traits
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.filling import Predictions
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.results.wording import caution_lines

log = logging.getLogger(__name__)

# Fewer measured replicates than this say too little about how errors average out.
_FEWEST_REPLICATES = 20
# The share of an error that a variety's plots have alike. Unless shown otherwise, it is the most.
_SHARED = (0.1, 0.9)


def mapped_varieties(model: PackagedModel, scores: Sequence[Scored]) -> VarietyTables | None:
    """None if no trial has varieties."""
    card, parts, traits = model.card, [], {model.card.trait_name: model.card.trait}
    trials = {each.rows.trial.name: each.rows.trial for each in scores}
    for name, trial in trials.items():
        if not variety_tag(trial.plots.columns):
            continue
        if today := trial.traits.get(card.trait_name):
            traits[card.trait_name] = card.trait.model_copy(update={"better": today.better})
        for line in nameless_lines(name, trial.plots, trial.excluded()):
            log.warning("%s", line)
        if (layout := with_varieties(trial.layout, trial.excluded())) is None:
            continue
        own = [each for each in scores if each.rows.trial is trial]
        once = len(trial.measurements(card.trait_name)) and not trial.is_repeated(card.trait_name)
        visits = [_visit(model, some, layout) for some in ([own] if once else [[o] for o in own])]
        with about(f"Trial {name}"):
            wanted = [(card.trait_name, visits)]
            part, skipped = analyse_traits(name, layout, wanted, trial.settings.trust, card.seed)
        for why in skipped.values():
            log.warning("The varieties of %s are not ranked on %s. %s", name, card.name, why)
        if part:
            _describe(part, own, layout)
            parts.append(part)
    if not parts:
        return None
    found = VarietyTables(Analysis.joined(parts), traits, Selection(), card.seed, card.search.level)
    for line in caution_lines(found):
        log.warning("%s", line)
    return found


def _describe(part: Analysis, scores: Sequence[Scored], layout: Layout) -> None:
    """Add what only a map knows."""
    outside = pd.concat([each.honest["in_domain"].eq(False) for each in scores], axis=1).any(axis=1)
    counts = outside.reindex(layout.variety.index).groupby(layout.variety).sum()
    part.estimates["plots_outside_domain"] = part.estimates["variety"].map(counts).astype(int)
    part.estimates["adjusted_for_block"] = bool(layout.factors)
    unchecked = not all(each.findings.intervals_hold for each in scores)
    if unchecked and part.summaries["unmeasured_by"].eq("a model").all():
        part.summaries["note"] += "The model is not known to hold on these plots."


def _visit(model: PackagedModel, scores: Sequence[Scored], layout: Layout) -> Visit:
    """Flights that all describe the same measurements."""
    plots, trial = layout.variety.index, scores[0].rows.trial
    measured = scores[0].extra["measured"].reindex(plots)
    if classes := model.card.trait.classes:
        measured = measured.map({name: at for at, name in enumerate(classes)})
    features = [each.rows.own.where(each.rows.left_out.isna(), axis=0) for each in scores]
    predicted = pd.concat(_predicted(model, each) for each in scores).groupby(level=0).mean()
    value, deviation = (own.to_numpy(float) for _, own in predicted.reindex(plots).items())
    taught = any(s.findings.corrected or s.extra["out_of_fold"].notna().any() for s in scores)
    checked = all(each.findings.is_settled and each.findings.intervals_hold for each in scores)
    refitted = any(each.adapted and each.adapted.refit for each in scores)
    return Visit(
        measured.astype(float),
        trial.sources(model.card.trait_name, measured),
        Covariates.of(pd.concat(features, axis=1).reindex(plots)),
        Predictions(value, deviation, _shared_error(model), not taught, checked, refitted),
    )


def _predicted(model: PackagedModel, scored: Scored) -> pd.DataFrame:
    """Each plot's value and error, drawn in to what the model has shown on unseen varieties."""
    card, honest = model.card, scored.plain
    if card.trait.classes:
        value, chances = class_positions(honest, card.trait.classes)
        deviation = np.sqrt((chances @ np.arange(chances.shape[1]) ** 2 - value**2).clip(0.01))
    else:
        possible = honest["value"].between(*card.trait.range or (-np.inf, np.inf))
        value, z = honest["value"].where(possible), ndtri((1 + card.search.level) / 2)
        deviation = (honest["upper"] - honest["lower"]) / (2 * z)
        deviation = deviation.where(np.isfinite(deviation), card.metrics.nested["rmse"])
    if not scored.findings.intervals_hold:
        deviation = deviation.clip(lower=float(model.trained["observed"].std()))
    proved = 1.0 if scored.findings.corrected else _proved_share(model)
    deviation = np.sqrt(deviation**2 + (1 - proved**2) * value.var(ddof=0)).clip(1e-9)
    value = value.mean() + proved * (value - value.mean())
    return pd.DataFrame({"value": value, "deviation": deviation.where(value.notna())})


def _proved_share(model: PackagedModel) -> float:
    """How much of the spread of the predictions the held-out plots bear out."""
    nested, tested = model.card.metrics.nested, model.out_of_fold
    if not nested["has_skill"]:
        return 0.0
    unseen = (model.card.metrics.new_varieties or nested).get("skill", 0) / nested["skill"]
    slope = 1.0
    if not model.card.trait.classes:
        pairs = tested[["observed", "predicted"]]
        pairs = pairs - pairs.groupby(occasions(tested)).transform("mean")
        slope = pairs["observed"] @ pairs["predicted"] / (pairs["predicted"] ** 2).sum()
    return float(np.clip(slope, 0, 1) * np.sqrt(np.clip(unseen, 0, 1)))


def _shared_error(model: PackagedModel) -> float:
    tested, tag = model.out_of_fold, variety_tag(model.out_of_fold.columns)
    if tag is None or model.card.trait.classes:
        return _SHARED[1]
    errors, occasion = tested["observed"] - tested["predicted"], occasions(tested)
    errors -= errors.groupby(occasion).transform("mean")
    within = errors.groupby([occasion, tested[tag]])
    if (df := (within.size() - 1).sum()) < _FEWEST_REPLICATES or not errors.var():
        return _SHARED[1]
    own = ((errors - within.transform("mean")) ** 2).sum() / df
    return float(np.clip(1 - own / errors.var(), *_SHARED))
