"""Proposing a selection. Only a trait that is known to be better one way counts in its index."""

from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.intake.draft import Draft, Hints
from aerotrait.intake.proposing.learning import Learning
from aerotrait.intake.proposing.meanings import YIELD
from aerotrait.intake.proposing.tags import Tagger
from aerotrait.intake.questions import NONE, as_names
from aerotrait.modelling.samples import FEWEST_PLOTS
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.selections import Selection

_NAME = "best"


class Selecting:
    def __init__(self, draft: Draft, learning: Learning, taggers: dict[str, Tagger]) -> None:
        self.draft, self.learning, self.taggers = draft, learning, taggers
        self.traits, self.sections = learning.traits, learning.sections

    def propose(self) -> None:
        draft, hints, present = self.draft, self.draft.hints, self.learning.params.selections
        name = _NAME if _NAME in present or len(present) != 1 else next(iter(present))
        asked = bool(hints.weights or hints.checks or hints.keep)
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
        draft, hints, traits = self.draft, self.draft.hints, self.traits
        known = [trial for trial in draft.layers if self._varieties(trial)[0]]
        listed = [name for name in traits.all if any(self._has(t, name) for t in known)]
        if not known and traits.new:
            draft.added.done.append("No selection, as no column names the varieties (--variety).")
        if not listed or (YIELD in traits.unread and not hints.weights):
            return {}
        directed = [name for name in listed if traits.all[name].better is not None]
        first = [YIELD] if YIELD in directed else [] if traits.directed else directed
        weights = dict.fromkeys([*first, *(n for n in traits.directed if n in directed)], 1.0)
        if hints.weights:
            weights = self._weights(hints.weights)
        elif len(directed) > 1:
            question = f"Rank the varieties by which of {listing(directed, 20)}, with what weights?"
            guess = ", ".join(f"{name}=1" for name in weights)
            weights = draft.questions.answer(question, guess, self._read_weights) or weights
        if not weights:
            draft.ask(
                "There is no selection until a trait is known to be better one way. Say so, as in "
                f"`aerotrait add --better {listed[0]}=lower`."
            )
            return {}
        trials = [
            t for t in known if self.learning.mapped(t) or any(self._has(t, n) for n in weights)
        ]
        shown = [name for name in listed if any(self._has(trial, name) for trial in trials)]
        entry = {
            "trials": trials,
            "traits": _whole(weights) | {n: 0 for n in shown if n not in weights},
        }
        checks = list(dict.fromkeys(name for trial in trials for name in self._varieties(trial)[1]))
        if hints.checks is None:
            question, guess = "Which varieties are the checks?", ", ".join(checks) or NONE
            asked = draft.questions.answer(
                question, guess, lambda t: self._checks(as_names(t), trials)
            )
            checks = checks if asked is None else asked
        else:
            checks = self._checks(hints.checks, trials)
        question, usual = "Keep what share of the varieties, or how many?", Selection().keep
        keep = (
            _read_keep(hints.keep)
            if hints.keep
            else draft.questions.answer(question, f"{usual:g}", _read_keep)
        )
        return entry | ({"checks": checks} if checks else {}) | {"keep": keep or usual}

    def _changes(self, own: Selection) -> dict[str, Any]:
        """What options say, and in a selection of ours the new trials and traits."""
        hints, traits, entry = self.draft.hints, self.traits, {}
        trials = list(own.trials or self.draft.layers)
        weights = {name: aim.weight for name, aim in own.traits.items()}
        before = dict(weights)
        if not self.sections.is_users("selections"):
            index = [name for name, weight in weights.items() if weight]
            joining = [t for t in self.taggers if t not in trials and self._joins(t, index)]
            entry |= {"trials": (trials := trials + joining)} if joining else {}
            new = [name for name in traits.new if any(self._has(t, name) for t in trials)]
            weights |= {name: float(name == YIELD) for name in new if weights}
            weights |= {name: weights[name] or 1 for name in traits.directed if name in weights}
            lost = [n for n in traits.by_name(hints.better) if traits.all[n].better is None]
            weights |= {name: 0 for name in lost if name in weights}
        if hints.weights:
            weights = dict.fromkeys(weights, 0.0) | self._weights(hints.weights)
        if weights != before:
            aims = {n: aim.model_dump(exclude_defaults=True) for n, aim in own.traits.items()}
            entry["traits"] = {
                name: aims[name] | {"weight": weight}
                if aims.get(name, {}).keys() - {"weight"}
                else weight
                for name, weight in _whole(weights).items()
            }
        entry |= {"checks": self._checks(hints.checks, trials)} if hints.checks else {}
        return entry | ({"keep": _read_keep(hints.keep)} if hints.keep else {})

    def _joins(self, trial: str, index: list[str]) -> bool:
        """Whether a trial has just become one whose varieties can be ranked."""
        draft, maps = self.draft, self.learning.params.maps
        is_mapped = trial in maps and (
            trial not in draft.params.maps or self.taggers[trial].written
        )
        has_book = len(draft.books[trial]) > len(
            getattr(draft.params.trials.get(trial), "records", ())
        )
        is_measured = (has_book or self.taggers[trial].written) and any(
            self._has(trial, n) for n in index
        )
        return bool((is_mapped or is_measured) and self._varieties(trial)[0])

    def _varieties(self, trial: str) -> tuple[list[str], list[str]]:
        if trial not in self.taggers:
            self.taggers[trial] = Tagger(self.draft, trial, self.learning.params.trials[trial])
        return self.taggers[trial].varieties()

    def _has(self, trial: str, name: str) -> bool:
        if name not in self.traits.all:
            return False
        records = self.traits.measured.records(trial, name, self.traits.all[name])
        return records["plot_id"].nunique() >= FEWEST_PLOTS and records["value"].nunique() > 1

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
