"""One plain sentence for each trait: whether to trust it, and by how much a value may be off.

Where varieties are ranked on a trait it speaks of their values, which people select on. Otherwise
it speaks of a model's values for single plots.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.rules import is_most
from aerotrait.core.wording import counted
from aerotrait.report.rankings import Ranking
from aerotrait.report.standings import Standing
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.estimates import ROUGH

Trust = Literal["trust", "rough", "distrust"]
_OPENINGS = {
    "trust": "Trust it",
    "rough": "Use it only as a rough guide",
    "distrust": "Do not trust it",
}
# Shares of the true differences that the values explain: correlations of about 0.7 and 0.5.
_TRUSTED, _ROUGH = 0.5, 0.25
_COVERAGE_SLACK = 0.1


@dataclass(frozen=True)
class Verdict:
    name: str
    trust: Trust
    rest: str
    """The sentence after its `opening`."""
    basis: str
    """What it rests on."""
    simulated: bool = False
    model: Standing | None = None
    reach: float = 0
    """The bound that it gives for a variety."""

    @property
    def opening(self) -> str:
        return _OPENINGS[self.trust]

    @property
    def sentence(self) -> str:
        return self.opening + self.rest


def trait_verdicts(standings: Sequence[Standing], rankings: Sequence[Ranking]) -> list[Verdict]:
    """The selections' traits come first. Selections of different trials have their own."""
    models: dict[str, list[Standing]] = {}
    for own in standings:
        models.setdefault(own.card.trait_name, []).append(own)
    in_use = {trait: _in_use(own) for trait, own in models.items()}
    ranked, verdicts = _by_trait(rankings), list[Verdict]()
    for trait, some in ranked.items():
        found = {own.name: variety_verdict(trait, own, in_use.get(trait, [])) for own in some}
        if len(some) == 1:
            verdicts += found.values()
        elif some[0].decides:
            verdicts += [replace(own, name=f"{trait} in {name}") for name, own in found.items()]
        else:
            verdicts.append(_least_sure(found))
        spoken = {trial for own in some for trial in _summaries(own, trait)["trial"]}
        verdicts += _elsewhere(in_use.get(trait, []), spoken)
    unranked = [own for trait, some in in_use.items() if trait not in ranked for own in some]
    return [*verdicts, *_of_plots(unranked)]


def _summaries(ranking: Ranking, trait: str) -> pd.DataFrame:
    return (own := ranking.found.analysis.summaries)[own["trait"] == trait]


def _elsewhere(models: Sequence[Standing], spoken: set[str]) -> Iterator[Verdict]:
    """What holds for the varieties of some trials must not pass for a doubtful map of others."""
    parts = []
    for model in models:
        others = set(model.trials.values()) - spoken
        if doubted := sorted(own for own in others if _is_in_doubt(model.within([own]))):
            parts.append((model.within(doubted), listing(doubted, 3)))
    for found, (_, where) in zip(_of_plots([own for own, _ in parts]), parts, strict=True):
        yield replace(found, name=f"{found.name} on the map of {where}")


def _is_in_doubt(standing: Standing) -> bool:
    return bool(_doubt(standing)) or _skill_on_maps(standing) < _TRUSTED


def _skill_on_maps(standing: Standing) -> float:
    """The least on a new flight's own measured plots, which outweighs any test elsewhere."""
    return float(min((own.get("r2", own.get("kappa", 1)) for own in standing.checks), default=1))


def _least_sure(trials: Mapping[str, Verdict]) -> Verdict:
    order = list(_OPENINGS)
    name, found = max(trials.items(), key=lambda own: (order.index(own[1].trust), own[1].reach))
    return replace(found, basis=f"In {name}, the least sure of {len(trials)} trials: {found.basis}")


def _by_trait(rankings: Sequence[Ranking]) -> dict[str, list[Ranking]]:
    """For each trait, the rankings that have it from different trials."""
    found: dict[str, dict[frozenset[str], Ranking]] = {}
    for ranking in rankings:
        for trait, trials in ranking.found.analysis.summaries.groupby("trait", sort=False)["trial"]:
            others = found.setdefault(str(trait), {})
            # Earlier trials that only taught the model would crowd out the decision.
            if ranking.decides or not any(own.decides for own in others.values()):
                others.setdefault(frozenset(trials), ranking)
    return {trait: list(own.values()) for trait, own in found.items()}


def _in_use(models: Sequence[Standing]) -> list[Standing]:
    """A trait's models on the maps, or else the one that did best."""
    mapped = [own for own in models if own.maps]
    return mapped or [max(models, key=lambda own: own.card.metrics.nested.get("skill", 0))]


def _of_plots(models: Sequence[Standing]) -> Iterator[Verdict]:
    counts = Counter(own.card.trait_name for own in models)
    for own in models:
        found = plot_verdict(own)
        label = f"{found.name} by {own.card.name} version {own.version}"
        yield replace(found, name=label) if counts[found.name] > 1 else found


def variety_verdict(trait: str, ranking: Ranking, models: Sequence[Standing] = ()) -> Verdict:
    """Of the varieties' estimates, whether they come from measurements or from the `models`."""
    found, settings = ranking.found, ranking.found.traits.get(trait, Trait())
    trials = _summaries(ranking, trait)
    rows = found.varieties[(found.varieties["trait"] == trait) & found.varieties["rank"].notna()]
    # The root mean square, since the wide intervals hold more than their share of the errors.
    reach = ((rows["upper"] - rows["lower"]) ** 2).mean() ** 0.5 / 2
    reliability = rows["reliability"].mean()
    measured, plots = int(trials["plots_measured"].sum()), int(trials["plots"].sum())
    by_model = trials[trials["unmeasured_by"] == "a model"]
    doubts = [_doubt(own.within(set(by_model["trial"]))) for own in models if len(by_model)]
    unit = "of a class" if settings.classes else settings.unit
    off = f"a variety's value may be off by up to {_bound(reach, unit)} ({_odds(found.level)})"
    # The bound follows from the heritability, and is no surer than that.
    if is_unsure := trials["note"].astype("str").str.contains(ROUGH).all():
        off = f"a variety's value may be off by roughly {_bound(reach, unit)}"
    trust: Trust = "trust" if reliability >= _TRUSTED else "rough"
    if doubt := max(filter(None, doubts), key=lambda own: own[0] == "distrust", default=None):
        trust = "distrust" if reliability < _ROUGH else doubt[0]
        rest = f": {doubt[1]}, so a variety's value may be off by more than {_bound(reach, unit)}."
    elif np.isnan(reliability):
        rest = ": too few varieties are measured twice to tell by how much a value may be off."
    elif reliability < _ROUGH:
        trust, rest = "distrust", f": it hardly tells the varieties apart, and {off}."
    else:
        weak = any(own.maps and plot_verdict(own).trust == "distrust" for own in models)
        rest = f": {off}{', but do not trust the predictions for single plots' * weak}."
    basis = f"{measured:,} of {counted(plots, 'plot')} measured"
    basis += ", the others seen from the air" * bool(trials["unmeasured_by"].ne("").any())
    if trait not in found.traits:
        basis = f"{counted(measured, 'plot')} seen from the air"
    if averaged := ranking.averaged(trait):
        basis += f". A value is the {averaged}"
    basis += ". Few varieties are measured twice, so the bound is rough" * bool(is_unsure)
    return Verdict(trait, trust, rest, basis, ranking.simulated, next(iter(models), None), reach)


def plot_verdict(standing: Standing) -> Verdict:
    """Of a model's values for single plots."""
    card, nested = standing.card, standing.card.metrics.nested
    doubt = _doubt(standing)
    skill = min(nested.get("skill", 0), _skill_on_maps(standing))
    trust: Trust = "trust" if skill >= _TRUSTED else "rough"
    if doubt:
        # What testing showed still holds for a model that is merely no better than a guess.
        beyond = card.metrics.has_skill
        trust, rest = (
            doubt[0],
            f": {doubt[1]}, {'so' if beyond else 'and'} {_off(standing, beyond)}.",
        )
    elif standing.knows_varieties_by_heart:
        trust = "rough"
        rest = f": {_off(standing)}, and more for a variety with no measured plot."
    else:
        rest = f": {_off(standing)}."
    basis = f"Model {card.name}, tested on {card.metrics.tested}"
    return Verdict(card.trait_name, trust, rest, basis, standing.simulated, standing)


def _doubt(standing: Standing) -> tuple[Trust, str] | None:
    """Why a model's accuracy in testing cannot be counted on."""
    if not standing.card.metrics.has_skill:
        return "distrust", "the model was no better than a guess"
    if standing.is_simulated_on_real:
        return "distrust", "the model learned from simulated data"
    flights = dict(standing.flights)
    outlooks = {name: own.outlook for name, own in flights.items() if own.outlook}
    if poor := [name for name, own in outlooks.items() if own.ranking == "poor"]:
        why = f"the model ranked trials that were new to it poorly, and {_are(poor)} new to it"
        return "distrust" if len(poor) == len(flights) else "rough", why
    if unlike := [name for name, own in flights.items() if own.unlike and not own.intervals_hold]:
        return "rough", f"{_are(unlike)} unlike the plots that the model learned from"
    if new := [name for name, own in outlooks.items() if not own.is_good]:
        return "rough", f"{_are(new)} of a trial that is new to the model"
    if missed := [name for name, own in flights.items() if not own.intervals_hold]:
        return "rough", f"the measured plots of {listing(missed, 2)} do not bear the model out"
    if standing.parcels and is_most(np.mean(standing.parcels)):
        return "rough", "most parcels are unlike the places that the model learned from"
    return None


def _are(flights: Sequence[str]) -> str:
    return f"flight {flights[0]} is" if len(flights) == 1 else f"{len(flights)} flights are"


def _off(standing: Standing, beyond: bool = False) -> str:
    """The error to expect of a plot, or one that the error may go `beyond`."""
    card, nested = standing.card, standing.card.metrics.nested
    if card.trait.classes:
        right = min(own["accuracy"] for own in (nested, *standing.checks))
        wrong = f"{max(1 - right, 0.01):.0%} of plots"
        return f"{'more than' if beyond else 'about'} {wrong} may get the wrong class"
    reach = max(standing.reaches.values(), default=nested.get("interval_width", np.inf) / 2)
    share = card.search.level
    if nested.get("coverage", share) < share - _COVERAGE_SLACK:
        share = round(nested["coverage"], 1)
    how, size = "up to", f"{_bound(reach, card.trait.unit)}"
    if not np.isfinite(reach):
        how, size = "about", _bound(nested["mae"], card.trait.unit)
    odds = f" ({_odds(share)})" if how == "up to" and not beyond else ""
    return f"a plot's value may be off by {'more than' if beyond else how} {size}{odds}"


def _bound(reach: float, unit: str) -> str:
    """Two digits are all that an error can bear.

    >>> _bound(4.267, "cm"), _bound(1234.5, ""), _bound(0.0499, "m")
    ('4.3 cm', '1,200', '0.05 m')
    """
    return f"{float(f'{reach:.2g}'):,.12f}".rstrip("0").rstrip(".") + f" {unit}" * bool(unit)


def _odds(share: float) -> str:
    """
    >>> _odds(0.9), _odds(0.95)
    ('9 times in 10', '95 times in 100')
    """
    count = round(100 * share)
    return f"{count} times in 100" if count % 10 else f"{count // 10} times in 10"
