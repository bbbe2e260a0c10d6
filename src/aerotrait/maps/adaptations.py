"""A trial's scores as a version of an adapted model, and such a version as scores again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import pandas as pd

from aerotrait.core.digests import digest_of
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.wording import counted
from aerotrait.datasets.rows import Rows
from aerotrait.maps.findings import Check
from aerotrait.maps.plot_map import MappedModel
from aerotrait.maps.scoring import Scored, score_rows
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.schema.maps import ModelReference, adapted_name
from aerotrait.tracking.adaptation import KEYS, Adaptation
from aerotrait.tracking.card import Lineage
from aerotrait.tracking.resolved import AdaptedVersion, ResolvedModel


def adaptation_of(
    plan: MapPlan, model: MappedModel, scores: Sequence[Scored], commit: str = ""
) -> Adaptation | None:
    """Of one trial's flights, if their measurements changed any."""
    learned = {each.rows.flight: each.adapted for each in scores if each.adapted}
    if not (used := {each.rows.flight: each for each in scores if each.adapted}):
        return None
    shown, plain, extra = (
        pd.concat({flight: getattr(each, name) for flight, each in used.items()}, names=KEYS)
        for name in ("shown", "plain", "extra")
    )
    card, trial, records = model.card, scores[0].rows.trial.name, extra[["measured"]].dropna()
    checks = {name: own.findings.measured for name, own in used.items() if own.findings.measured}
    data_digest = digest_of(records.to_csv())
    lineage = Lineage(
        name=adapted_name(card.name, trial),
        parent=f"{card.name}/{model.version}",
        parent_digest=card.digest,
        trait_name=card.trait_name,
        trial=trial,
        whole_season=card.season_axis is not None,
        flights={name: own.model_dump(exclude_none=True) for name, own in checks.items()},
        n_records=records.index.get_level_values("plot_id").nunique(),
        inputs=plan.survey.trials[trial].inputs,
        data_digest=data_digest,
        # Beyond these digits, values differ from one machine to the next.
        digest=digest_of(card.digest, trial, data_digest, shown.to_csv(float_format="%.5g")),
        simulated=plan.simulated or card.simulated,
        commit=commit,
    )
    return Adaptation(lineage, shown, plain, records, learned)


def score_model(
    plan: MapPlan, model: MappedModel, entry: ResolvedModel, blocks: Sequence[Rows]
) -> Iterator[Scored]:
    """Each flight as today's records adapt it, unless a person has chosen otherwise."""
    for trial, rows in groupby(blocks, lambda own: own.trial.name):
        versions = [each for each in entry.adapted if each.trial == trial]
        chosen = next((each for each in versions if each.chosen), None)
        settings = plan.settings
        if chosen and chosen.version is None:
            settings = settings.model_copy(update={"recalibrate": False})
        own_plan = plan.model_copy(update={"settings": settings})
        scores = [score_rows(own_plan, model.packaged, each) for each in rows]
        if versions and (fresh := adaptation_of(plan, model, scores)):
            same = (each for each in versions if each.digest == fresh.lineage.digest)
            if version := next(same, None):
                scores = [_labelled(each, version, fresh.lineage) for each in scores]
        for scored in scores:
            yield _as_chosen(scored, chosen, model) if chosen else scored


def require_own_trial(plan: MapPlan, model: MappedModel, blocks: Sequence[Rows] = ()) -> None:
    """A map that names an adapted model has only the trial and flights that it was adapted to."""
    if not ModelReference.parse(model.reference).is_adapted:
        return
    (own,) = (each.lineage for each in model.kept.values())
    if others := [trial for trial in plan.survey.trials if trial != own.trial]:
        raise AerotraitError(
            f"{own.only_for} For {listing(others, 3)}, name {model.card.name}, which each trial's "
            "own measurements adapt."
        )
    if others := [rows.flight for rows in blocks if rows.flight not in own.flights]:
        up_to = "the season up to " if own.whole_season else ""
        raise AerotraitError(
            f"It was adapted on {up_to}{listing(own.flights, 3)}, not {up_to}{listing(others, 3)}. "
            f"Change the map's flights, or name {model.card.name}."
        )


def _as_chosen(scored: Scored, chosen: AdaptedVersion, model: MappedModel) -> Scored:
    flight, plots = scored.rows.flight, scored.rows.features.index
    if chosen.version is None:
        if not ((check := scored.findings.measured) and check.corrected):
            return scored
        note = f"{chosen.name} is rolled back to its parent, which turns `recalibrate` off here."
        return replace(scored, findings=scored.findings.model_copy(update={"lineage": note}))
    kept = model.kept[chosen.trial]
    if flight not in kept.learned:
        return scored
    # A plot that has been excluded since stays so.
    today = plots[scored.rows.left_out.isna()]
    shown, plain = (
        own.loc[flight].reindex(today).reindex(plots) for own in (kept.shown, kept.plain)
    )
    check = Check(**kept.lineage.flights[flight])
    said = {"measured": check, "outlook": None, "corrected": True, "intervals_hold": True}
    scored = replace(
        scored,
        shown=shown,
        honest=shown,
        plain=plain,
        extra=scored.extra.assign(
            uncorrected=scored.extra.get("uncorrected", scored.shown["value"])
        ),
        findings=scored.findings.model_copy(update=said),
        adapted=kept.learned[flight],
        if_blank="missing from the pinned version, which was made without it",
    )
    return _labelled(scored, chosen, kept.lineage)


def _labelled(scored: Scored, version: AdaptedVersion, lineage: Lineage) -> Scored:
    if scored.adapted is None:
        return scored
    reference = f"{version.name}/{version.version}"
    note = (
        f"The values are those of {reference}: {lineage.parent}, adapted by "
        f"{counted(lineage.n_records, 'measured plot')}."
    )
    if version.chosen:
        note += " That version was chosen by hand, so later records do not change them."
    found = scored.findings.model_copy(update={"adapted": reference, "lineage": note})
    return replace(scored, findings=found)
