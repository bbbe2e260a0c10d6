"""Proposing a selection. Only a trait that is known to be better one way counts in its index."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.intake.draft import Draft, Hints
from aerotrait.intake.proposing.learning import Learning
from aerotrait.intake.proposing.meanings import HEIGHT, YIELD
from aerotrait.intake.proposing.tags import Tagger
from aerotrait.intake.questions import NONE, as_names
from aerotrait.modelling.samples import FEWEST_PLOTS
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.selections import Aim, Selection

_NAME = "best"


class Selecting:
    def __init__(self, draft: Draft, learning: Learning, taggers: dict[str, Tagger]) -> None:
        self.draft, self.learning, self.taggers = draft, learning, taggers
        self.traits, self.sections = learning.traits, learning.sections

    def propose(self) -> None:
        draft, hints, present = self.draft, self.draft.hints, self.learning.params.selections
        name = _NAME if _NAME in present or len(present) != 1 else next(iter(present))
        asked = bool(hints.weights or hints.checks or hints.keep is not None)
        tagged = any(own.written for own in self.taggers.values())
        is_due = self.traits.new or self.traits.directed or tagged
        if name in present and (asked or not self.sections.is_users("selections")):
            entry = self._changes(present[name])
        elif asked or (is_due and not (present or self.sections.is_users("traits", "selections"))):
            entry = self._first()
        else:
            return
        for key, value in entry.items():
            self.sections.set("selections", name, key, value=value)
        if entry:
            draft.added.done.append(_described(name, draft.so_far().selections[name]))

    def _first(self) -> dict[str, Any]:
        known = [trial for trial in self.draft.layers if self._varieties(trial)[0]]
        if not known and self.traits.new:
            self.draft.added.done.append("No selection: no column names the varieties (--variety).")
        if not (weights := self._first_weights(self._measured(known, self.traits.all))):
            return {}
        trials = [t for t in known if self.learning.mapped(t) or self._measured([t], weights)]
        shown = [name for name in self._measured(trials, self.traits.all) if name not in weights]
        entry = {"trials": trials, "traits": _whole(weights | dict.fromkeys(shown, 0))}
        checks = self._first_checks(trials)
        return entry | ({"checks": checks} if checks else {}) | {"keep": self._first_keep()}

    def _first_weights(self, measured: list[str]) -> dict[str, float]:
        """Yield alone, unless the user says more: nothing else tells what a trait is worth."""
        draft, traits = self.draft, self.traits
        if draft.hints.weights:
            return self._weights(draft.hints.weights)
        if not measured or YIELD in traits.unread:
            return {}
        directed = [name for name in measured if traits.all[name].better is not None]
        stated = [name for name in directed if name == YIELD or name in traits.directed]
        # A column whose heading means nothing here may be the yield, under another name.
        is_plain = all(name in (*directed, HEIGHT) for name in measured)
        weights = dict.fromkeys(stated or (directed if is_plain else []), 1.0)
        if len(directed) > 1 or (directed and not weights):
            question = f"Rank the varieties by which of {listing(directed, 20)}, with what weights?"
            guess = ", ".join(f"{name}=1" for name in weights)
            weights = draft.questions.answer(question, guess, self._read_weights) or weights
        if not weights:
            draft.added.done.append(
                f"No selection until you say which of {listing(measured, 20)} to rank by, with "
                "`aerotrait add --better TRAIT=higher` or `=lower`."
            )
        return weights

    def _first_checks(self, trials: list[str]) -> list[str]:
        if self.draft.hints.checks is not None:
            return self._checks(self.draft.hints.checks, trials)
        found = list(dict.fromkeys(name for trial in trials for name in self._varieties(trial)[1]))
        asked = self.draft.questions.answer(
            "Which varieties are the checks?",
            ", ".join(found) or NONE,
            lambda text: self._checks(as_names(text), trials),
        )
        return found if asked is None else asked

    def _first_keep(self) -> float:
        if self.draft.hints.keep is not None:
            return _read_keep(self.draft.hints.keep)
        question, usual = "Keep what share of the varieties, or how many?", Selection().keep
        return self.draft.questions.answer(question, f"{usual:g}", _read_keep) or usual

    def _changes(self, own: Selection) -> dict[str, Any]:
        """What options say, and in a selection of ours the new trials and traits."""
        hints, trials = self.draft.hints, list(own.trials or self.draft.layers)
        weights = before = {name: aim.weight for name, aim in own.traits.items()}
        entry: dict[str, Any] = {}
        if not self.sections.is_users("selections"):
            index = [name for name, weight in weights.items() if weight]
            if joining := [t for t in self.taggers if t not in trials and self._joins(t, index)]:
                entry["trials"] = trials = trials + joining
                entry |= self._stated_checks(own, joining)
            weights = weights and self._with_new_traits(weights, trials)
        if hints.weights:
            weights = dict.fromkeys(weights, 0.0) | self._weights(hints.weights)
        if weights != before:
            entry["traits"] = {n: _aim(own.traits.get(n), w) for n, w in _whole(weights).items()}
        if hints.checks:
            entry["checks"] = self._checks(hints.checks, trials)
        return entry | ({} if hints.keep is None else {"keep": _read_keep(hints.keep)})

    def _stated_checks(self, own: Selection, joining: list[str]) -> dict[str, Any]:
        """A breeding database's checks are no guess, so they join with their trial."""
        linked = (trial for trial in joining if self.learning.params.trials[trial].brapi)
        checks = [*own.checks, *(name for trial in linked for name in self._varieties(trial)[1])]
        return {"checks": list(dict.fromkeys(checks))} if {*checks} != {*own.checks} else {}

    def _with_new_traits(self, weights: dict[str, float], trials: list[str]) -> dict[str, float]:
        traits = self.traits
        new = {name: float(name == YIELD) for name in self._measured(trials, traits.new)}
        weights = weights | new
        for name in weights.keys() & {*traits.directed, *traits.by_name(self.draft.hints.better)}:
            weights[name] = (weights[name] or 1) if name in traits.directed else 0
        return weights

    def _joins(self, trial: str, index: list[str]) -> bool:
        """Whether a trial has just become one whose varieties can be ranked."""
        before, is_tagged = self.draft.params, self.taggers[trial].written
        had = len(before.trials[trial].records) if trial in before.trials else 0
        has_book = len(self.draft.books[trial]) > had
        is_mapped = trial in self.learning.params.maps and (is_tagged or trial not in before.maps)
        is_measured = (is_tagged or has_book) and self._measured([trial], index)
        return bool((is_mapped or is_measured) and self._varieties(trial)[0])

    def _varieties(self, trial: str) -> tuple[list[str], list[str]]:
        if trial not in self.taggers:
            self.taggers[trial] = Tagger(self.draft, trial, self.learning.params.trials[trial])
        return self.taggers[trial].varieties()

    def _measured(self, trials: list[str], names: Iterable[str]) -> list[str]:
        """Those of the traits that one of the trials has enough records of to analyse."""
        traits, found = self.traits.all, []
        for name in (name for name in names if name in traits):
            tables = (self.traits.measured.records(t, name, traits[name]) for t in trials)
            counts = (own["plot_id"].nunique() for own in tables if own["value"].nunique() > 1)
            if any(count >= FEWEST_PLOTS for count in counts):
                found.append(name)
        return found

    def _weights(self, given: dict[str, float]) -> dict[str, float]:
        weights = self.traits.by_name(given)
        for name in (n for n, own in weights.items() if own and self.traits.all[n].better is None):
            raise AerotraitError(
                f"To rank by {name}, say which way is better: --better {name}=lower."
            )
        parse_settings(Selection, {"traits": weights})
        return weights

    def _read_weights(self, text: str) -> dict[str, float]:
        pairs = (part.partition("=") for part in as_names(text))
        given = {name.strip(): weight.strip() or 1 for name, _, weight in pairs}
        return self._weights(parse_settings(Hints, {"weights": given}).weights)

    def _checks(self, given: list[str], trials: list[str]) -> list[str]:
        names = [name for trial in trials for name in self._varieties(trial)[0]]
        spelled = dict(zip(spelling_keys(pd.Series(names)), names, strict=True))
        given = [name for name in given if name.lower() != NONE]
        keys = dict(zip(spelling_keys(pd.Series(given)), given, strict=True))
        for name in (name for key, name in keys.items() if key not in spelled):
            raise AerotraitError(f'No plot has the check "{name}". {suggestion(name, names)}')
        return [spelled[key] for key in keys]


def _whole(weights: dict[str, float]) -> dict[str, float]:
    return {name: int(own) if own % 1 == 0 else own for name, own in weights.items()}


def _aim(before: Aim | None, weight: float) -> dict[str, Any] | float:
    """A weight, with any limits that the user has set beside it."""
    others = (before or Aim()).model_dump(exclude_defaults=True, exclude={"weight"})
    return {"weight": weight, **others} if others else weight


def _read_keep(given: str | float) -> float:
    return _whole({"keep": parse_settings(Selection, {"keep": given}).keep})["keep"]


def _described(name: str, own: Selection) -> str:
    kept = f"{own.keep:.0%} of the" if own.keep < 1 else f"{own.keep:g}"
    index = {trait: aim.weight for trait, aim in own.traits.items() if aim.weight}
    by = listing(
        f"{trait} × {weight:g}" if len(index) > 1 else trait for trait, weight in index.items()
    )
    others = [trait for trait in own.traits if trait not in index]
    return (
        f"Selection {name}: the best {kept} varieties of {listing(own.trials or ['every trial'])} "
        f"(--keep), by {by or 'every trait'}"
        + (f"; {listing(others)} shown but not counted" if others else "")
        + f" (--weight). Checks: {listing(own.checks) or NONE} (--check)."
    )
