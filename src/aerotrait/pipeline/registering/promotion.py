"""Whether a newly trained model becomes the champion."""

import logging
from pathlib import Path
from typing import Any

from aerotrait.core.errors import AerotraitError
from aerotrait.core.wording import number, score
from aerotrait.tracking.card import CONTENT, Card
from aerotrait.tracking.registry import CHALLENGER, CHAMPION, Registered

log = logging.getLogger(__name__)

# The trained model that was last judged, so that each is judged once.
CONSIDERED_TAG = "aerotrait.considered"
UNDECIDED = "none"
"""Its value once a pin is lifted."""
SIGNIFICANCE = 0.05


def consider(model: Registered, trained: Path) -> None:
    """Register a trained model as challenger, and make it champion if it deserves to be."""
    card = Card.read(trained / CONTENT)
    if model.tags().get(CONSIDERED_TAG) == UNDECIDED and not model.is_pinned():
        model.unpin()
    withdrew = _withdraw(model, card.data_digest)
    if model.tags().get(CONSIDERED_TAG) == card.digest and not withdrew:
        return
    version = model.add(trained, {"accuracy": card.metrics.headline})
    model.set_alias(CHALLENGER, version)
    promoted, reason, figures = _judge(model, card, version)
    decision = f"Version {version} {'became' if promoted else 'did not become'} champion: {reason}."
    if not promoted and "compared_with" in figures:
        decision += f" If the change is meant, `aerotrait promote {model.name} {version}`."
    if not card.metrics.has_skill:
        decision += card.metrics.treatment_hint
    tags = {key: str(value) for key, value in figures.items()}
    model.tag_version(version, {**tags, "promoted": str(promoted).lower(), "decision": decision})
    if promoted:
        model.crown(version)
    model.set_tag(CONSIDERED_TAG, card.digest)
    log.log(logging.INFO if promoted else logging.WARNING, "%s: %s", model.name, decision)


def _withdraw(model: Registered, data_digest: str) -> bool:
    """Back at an earlier version's data, take back the promotions won on other data since."""
    versions = model.versions()
    same = [n for n, version in versions.items() if version.tags.get("data_digest") == data_digest]
    later = [n for n in versions if same and n > same[0] and n not in same]
    withdrawn = [n for n in later if versions[n].tags.get("promoted") == "true"]
    for n in withdrawn:
        decision = f"Version {n} was withdrawn: the data are again those of version {same[0]}."
        model.tag_version(n, {"promoted": "false", "decision": decision})
        log.info("%s: %s", model.name, decision)
    champion = versions.get(model.aliases().get(CHAMPION, 0))
    # Asked of the champion itself, so that a run killed just above is made good.
    if champion and int(champion.version) in later and not model.is_pinned():
        model.unpin()
        return True
    return False


def _judge(model: Registered, card: Card, version: int) -> tuple[bool, str, dict[str, float]]:
    nested, champion = card.metrics.nested, model.aliases().get(CHAMPION)
    figures: dict[str, Any] = {k: v for k, v in nested.items() if k in ("skill", "skill_lower")}
    metric = "kappa" if card.trait.classes else "R²"
    skill = (
        f"{metric}{card.metrics.among} {score(nested.get('skill'))}, and with 95% confidence at "
        f"least {score(nested.get('skill_lower'))}"
    )
    good = f"it is better than guessing ({skill})"
    if not card.metrics.has_skill:
        return False, f"it is not clearly better than guessing ({skill})", figures
    if model.is_pinned():
        return False, f"{good}, but version {champion} was pinned", figures
    if champion is None or champion == version:
        return True, good, figures
    promoted, reason, compared = _against_champion(model, champion, card)
    return promoted, f"{good}, {reason}", figures | compared


def _settings(card: Card) -> tuple[object, ...]:
    labels = (card.metrics.satellite or {}).get("labels")
    return card.search, card.recipe, card.season_axis, labels


def _against_champion(
    model: Registered, champion: int, card: Card
) -> tuple[bool, str, dict[str, float]]:
    # Only a new model needs the estimators, and this stage runs every time.
    from aerotrait.pipeline.registering.rematch import rematch

    reigning = model.card(champion)
    if _settings(reigning) == _settings(card):
        return True, f"and the settings of version {champion}", {}
    try:
        found = rematch(model.store.project, card, reigning)
    except AerotraitError as error:
        log.info("%s: version %d's settings cannot be tried today. %s", card.name, champion, error)
        return True, f"and today's data do not allow version {champion}'s settings", {}
    worse = found["error_difference"] > 0 and found["p_worse"] < SIGNIFICANCE
    errors = "error rate" if card.trait.classes else "mean absolute error"
    return (
        not worse,
        f"{'but is' if worse else 'and is not'} significantly worse than version {champion}'s "
        f"settings on today's records ({errors} {number(found['error'])} against "
        f"{number(found['champion_error'])}, p = {found['p_worse']:.2g})",
        {**found, "compared_with": champion},
    )
