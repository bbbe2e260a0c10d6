"""The details behind a verdict: how each model did in testing and on the maps."""

from collections.abc import Iterator
from dataclasses import dataclass

from aerotrait.core.errors import listing
from aerotrait.core.rules import is_most
from aerotrait.core.wording import amount, counted, metric_name, said_of, score
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.report.layers import NO_SKILL, check_of
from aerotrait.report.standings import Standing
from aerotrait.report.verdicts import plot_verdict
from aerotrait.tracking.card import Card

_FLIGHTS_NAMED = 2


@dataclass(frozen=True)
class Bar:
    label: str
    text: str
    share: float


@dataclass(frozen=True)
class ModelCard:
    standing: Standing
    about: str
    sentence: str
    """Its verdict on single plots."""
    warnings: list[str]
    lead: str
    bars: list[Bar]
    facts: dict[str, str]


def model_card(standing: Standing) -> ModelCard:
    card = standing.card
    lead, bars = _classes(card) if card.trait.classes else _quantity(card)
    facts = {
        "Accuracy": " ".join(_accuracy(card)),
        "Intervals": _intervals(card),
        "Model": " ".join(_model(standing)),
        "Unlike plots": _domain(standing),
        "Checked": _checked(standing),
        "Unmeasured": " ".join(_outlooks(standing, good=True)),
        "How many plots": _curves(standing),
    }
    trait = [card.trait_name] if card.trait_name != card.name else []
    place = f"on map {listing(standing.maps, 3)}" if standing.maps else "on no map"
    return ModelCard(
        standing,
        about=" · ".join([*trait, f"version {standing.version}", place]),
        sentence=plot_verdict(standing).sentence,
        warnings=list(_warnings(standing)),
        lead=lead,
        bars=bars,
        facts={label: text for label, text in facts.items() if text},
    )


def _quantity(card: Card) -> tuple[str, list[Bar]]:
    metrics, unit = card.metrics, card.trait.unit
    errors = {"This model": metrics.nested["mae"], "Guessing the mean": metrics.baseline["mae"]}
    longest = max(errors.values()) or 1
    bars = [Bar(name, f"off by {amount(own, unit)}", own / longest) for name, own in errors.items()]
    lead = f"In testing, a plot's value was {bars[0].text} on average"
    return lead, bars


def _classes(card: Card) -> tuple[str, list[Bar]]:
    nested, baseline = card.metrics.nested, card.metrics.baseline
    hits = {"This model": nested["accuracy"], "Guessing the commonest": baseline["accuracy"]}
    bars = [Bar(name, f"{own:.0%} right", own) for name, own in hits.items()]
    lead = f"In testing, {nested['accuracy']:.0%} of plots got the right class"
    return lead, bars


def _held_out(metrics: Metrics) -> str:
    """What the validation held out, to follow "tested on"."""
    if tag := metrics.validation_tag:
        return f"plots of a {tag} that it had not seen"
    if metrics.validation == "spatial":
        return "blocks of the field that it had not seen"
    return "plots held out at random, whose neighbours it had seen"


def _accuracy(card: Card) -> Iterator[str]:
    metrics, nested = card.metrics, card.metrics.nested
    metric = metrics.main_metric
    name = metric_name(metric)
    yield (
        f"{name[0].upper()}{name[1:]} is {score(nested.get(metric))}, "
        "where 0 is a guess and 1 is perfect."
    )
    if within := " and ".join(metrics.within_tags):
        skill = score(nested.get("skill"))
        yield f"Among plots of the same {within}, which is what selection compares, it is {skill}."
    yield f"It was tested on {_held_out(metrics)} ({metrics.tested})."
    if new := metrics.new_varieties:
        among = within and f", or {score(new.get('skill'))} within a {within}"
        yield (f"For a variety with no measured plot, {name} is {score(new.get(metric))}{among}.")


def _intervals(card: Card) -> str:
    nested, level = card.metrics.nested, f"{card.search.level:.0%}"
    if "coverage" not in nested:
        return "Too few plots were held out to check how often they hold."
    held = f"In testing they held the measurement {nested['coverage']:.0%} of the time."
    trials = (card.metrics.new_trials or {}).values()
    if shares := [own["coverage"] for own in trials if "coverage" in own]:
        held += (
            f" On a trial that it had not seen, that was {min(shares):.0%} to {max(shares):.0%}."
        )
    if card.trait.classes:
        return f"A plot's {level} set has {nested['set_size']:.1f} classes on average. {held}"
    return f"Each plot has a {level} interval. {held}"


def _model(standing: Standing) -> Iterator[str]:
    own, champion = standing.version, standing.champion
    members = list(standing.card.metrics.members)
    yield f"{members[0]}." if len(members) == 1 else f"The average of {len(members)} models."
    if axis := standing.card.season_axis:
        yield f"It reads the whole season, at {counted(len(axis.axis), 'point')} in time."
    for text, where in said_of(
        {n: found.lineage for n, found in standing.flights if found.lineage}
    ):
        yield f"On {where}: {text}"
    if champion is None:
        yield "There is no champion."
    elif own != champion:
        yield f"The map asks for version {own}; the champion is version {champion}."
    elif standing.pinned:
        yield f"Version {own} is champion because someone pinned it."
    for version, decision in standing.decisions.items():
        # What the pipeline once decided of a version is beside the point if a person chose it.
        if version != own or champion is None or (own == champion and not standing.pinned):
            yield decision


def _outside(standing: Standing) -> tuple[int, int]:
    """How many of the mapped values lie outside the domain, and how many there are."""
    found = [own for _, own in standing.flights]
    outside, scored = sum(own.outside for own in found), sum(own.scored for own in found)
    return outside + sum(standing.parcels), scored + len(standing.parcels)


def _domain(standing: Standing) -> str:
    outside, scored = _outside(standing)
    if not scored:
        return ""
    if standing.parcels:
        return f"{outside:,} of {scored:,} parcel means are mostly unlike the training pixels."
    if not outside:
        return f"All {scored:,} mapped plots are like the plots that it learned from."
    counts = f"Over all flights, {outside:,} of {scored:,} plots"
    if len(standing.flights) <= _FLIGHTS_NAMED:
        counts = " and ".join(
            f"{found.outside:,} of {counted(found.scored, 'plot')} in {flight}"
            for flight, found in standing.flights
        )
    return f"{counts} are unlike the plots that it learned from."


def _checked(standing: Standing) -> str:
    checks = [(name, check_of(found, standing.card)) for name, found in standing.flights]
    texts = [f"Flight {name}: {text}." for name, text in checks if text]
    if len(texts) <= _FLIGHTS_NAMED:
        return " ".join(texts)
    corrected = sum(found.corrected for _, found in standing.flights)
    return (
        f"{len(texts)} flights were checked on their own measured plots, and {corrected} were "
        "corrected. The table under the map has each one's accuracy."
    )


def _outlooks(standing: Standing, good: bool) -> list[str]:
    found = ((name, own.outlook) for name, own in standing.flights)
    texts = {name: own.summary for name, own in found if own and own.is_good == good}
    return [f"New trial ({where}). {text}" for text, where in said_of(texts)]


def _curves(standing: Standing) -> str:
    texts = {name: own.summary for name, found in standing.flights if (own := found.learning_curve)}
    return " ".join(f"For {where}: {text}" for text, where in said_of(texts)[:_FLIGHTS_NAMED])


def _warnings(standing: Standing) -> Iterator[str]:
    nested, new = standing.card.metrics.nested, standing.card.metrics.new_varieties
    if not standing.card.metrics.has_skill:
        yield f"Do not select on this model. {NO_SKILL}{standing.card.metrics.treatment_hint}"
    elif standing.knows_varieties_by_heart:
        yield (
            f"Much of this accuracy comes from recognising varieties: its score of "
            f"{score(nested['skill'])} falls to {score(new['skill'])} for those that it never saw. "
            "Go by that for a variety with no measured plot, or measure a plot of each."
        )
    flights = standing.flights
    yield from _outlooks(standing, good=False)
    unheld = [(name, found) for name, found in flights if not found.intervals_hold]
    if alike := [name for name, found in unheld if not found.unlike]:
        yield (
            f"The intervals do not hold for {listing(alike, 3)}. Measuring the plots in the map's "
            "to_measure.csv allows a correction."
        )
    if strange := dict.fromkeys(name for name, found in unheld if found.unlike):
        yield (
            f"The accuracy below does not hold for {listing(strange, 3)}, which is unlike the "
            "plots that the model learned from. Values may be biased, and their order less sure. "
            "Measuring the plots in the map's to_measure.csv allows a correction."
        )
    if corrected := dict.fromkeys(name for name, found in flights if found.corrected):
        yield (
            f"The model needed a correction for {listing(corrected, 3)}. There, go by the accuracy "
            "under “Checked”."
        )
    unlike = (name for name, found in flights if found.unlike)
    if confirmed := [name for name in unlike if name not in strange and name not in corrected]:
        yield (
            f"Most plots of {listing(confirmed, 3)} are unlike the training plots, though "
            "measurements bear out the intervals. There, go by the accuracy under “Checked”."
        )
    if standing.parcels and is_most(sum(standing.parcels) / len(standing.parcels)):
        yield "The accuracy below does not hold for most parcels, which are unlike its own."
    if standing.is_simulated_on_real:
        yield "This model learned from simulated data. Its values for a real field mean nothing."
