"""The runs under a training: one for each candidate, and under a tuned one its trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aerotrait.core.progress import track
from aerotrait.core.tables import csv_text
from aerotrait.tracking import descriptions, views
from aerotrait.tracking.card import Card
from aerotrait.tracking.entries import PARENT_TAG, Entry, logged
from aerotrait.tracking.store import Store

if TYPE_CHECKING:
    from aerotrait.modelling.results.runs import Run

_NESTED = "nested"
# A run takes some 15 ms to log, and a grid may have 100,000 settings. trials.csv has them all.
_TRIALS_OF_A_CANDIDATE, _TRIALS_IN_ALL = 100, 300
_NOT_SETTINGS = ["fold", "trial", "score", "chosen", "failure"]


@dataclass(frozen=True)
class Candidate:
    name: str
    scheme: str
    """The validation that the experiment goes by."""
    runs: "dict[str, Run]"
    """By validation."""

    @property
    def params(self) -> dict[str, Any]:
        return self.runs[self.scheme].params

    @property
    def failure(self) -> str | None:
        return self.runs[self.scheme].failure or self.runs[_NESTED].failure

    @property
    def trials(self) -> pd.DataFrame | None:
        return self.runs[_NESTED].trials

    def prefix(self, scheme: str) -> str:
        """Only the experiment's own validation has plain names, so that no sort mixes two."""
        return "" if scheme in (self.scheme, _NESTED) else f"{scheme}_"

    def metrics(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            self.prefix(scheme) + name: value
            for scheme, run in self.runs.items()
            for name, value in run.metrics.items()
        }
        if self.trials is not None:
            scores = self.trials.pivot(index="trial", columns="fold", values="score")
            found["trial_score"] = scores.mean(axis=1).tolist()
            found["best_trial_score"] = scores.cummax().ffill().mean(axis=1).tolist()
        return found

    def shown_trials(self) -> pd.DataFrame:
        """Those of the first outer fold, whose scores are all of the same plots.

        Of too many, an even sample from the best to the worst.
        """
        if self.trials is None or self.params["tuning"] == "fixed":
            return pd.DataFrame()
        ranked = self.trials[self.trials["fold"] == 1].sort_values("score", ascending=False)
        places = np.linspace(0, len(ranked) - 1, min(len(ranked), _TRIALS_OF_A_CANDIDATE))
        return ranked.iloc[places.round().astype(int)]


def ranked_candidates(card: Card, runs: "Sequence[Run]") -> list[Candidate]:
    grouped: dict[str, dict[str, Run]] = {}
    for run in runs:
        grouped.setdefault(str(run.params["candidate"]), {})[str(run.params["validation"])] = run
    scheme, metric = card.metrics.validation, card.metrics.main_metric
    found = [Candidate(name, scheme, own) for name, own in grouped.items()]
    return sorted(found, key=lambda each: -each.runs[scheme].metrics.get(metric, -np.inf))


def log_candidates(
    store: Store, experiment: str, card: Card, candidates: Sequence[Candidate], common: Entry
) -> dict[str, str]:
    """The ID of each candidate's run. `common` has the times, tags and data that they share."""
    ids, shown = {}, dict(_shown_trials(candidates))
    for place, each in enumerate(track(candidates, f"Logging {card.name}", len(candidates))):
        # MLflow lists the latest first, so the best starts last.
        started = common.started_ms + len(candidates) - place
        entry = replace(_entry(card, each, common), started_ms=min(started, common.ended_ms))
        with logged(store, experiment, entry) as ids[each.name]:
            for name, table in _tables(each):
                store.client.log_text(ids[each.name], csv_text(table), name)
        for trial in shown[each.name].to_dict("records") if each.name in shown else ():
            with logged(store, experiment, _trial_entry(card, each, trial, ids[each.name], common)):
                pass
    return ids


def tuning_views(card: Card, candidates: Sequence[Candidate]) -> dict[str, str]:
    algorithms = {each.name: each.params["algorithm"] for each in candidates}
    tags: dict[str, str] = {}
    for name, trials in _shown_trials(candidates):
        settings = trials.columns.drop(_NOT_SETTINGS)
        tags = views.tuning(algorithms[name], settings, card.digest) | tags
    return tags


def _shown_trials(candidates: Sequence[Candidate]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Whole studies, while there is room: each algorithm's best candidate, then its second."""
    turns = pd.Series([each.params["algorithm"] for each in candidates])
    room = _TRIALS_IN_ALL
    for place in turns.groupby(turns).cumcount().sort_values(kind="stable").index:
        if 0 < len(trials := candidates[place].shown_trials()) <= room:
            room -= len(trials)
            yield candidates[place].name, trials


def _entry(card: Card, own: Candidate, common: Entry) -> Entry:
    note = descriptions.of_candidate(own.name, own.scheme, card.metrics.main_metric, own.failure)
    tags = {**common.tags, "level": "candidate", descriptions.NOTE_TAG: note}
    tags["in_model"] = str(own.name in card.metrics.members).lower()
    tags |= {f"{own.prefix(s)}failure": run.failure for s, run in own.runs.items() if run.failure}
    values = {"params": own.params, "metrics": own.metrics(), "failed": bool(own.failure)}
    return replace(common, name=own.name, tags=tags, **values)  # type: ignore[arg-type]


def _tables(own: Candidate) -> Iterator[tuple[str, pd.DataFrame]]:
    for scheme, run in own.runs.items():
        if run.predictions is not None:
            yield f"{own.prefix(scheme)}predictions.csv", run.predictions
    if own.trials is not None:
        yield "trials.csv", own.trials


def _trial_entry(
    card: Card, own: Candidate, trial: dict[str, Any], parent: str, common: Entry
) -> Entry:
    settings = {key: value for key, value in trial.items() if key not in _NOT_SETTINGS}
    labels = {key: own.params[key] for key in ("candidate", "algorithm", "group")}
    tags = {"level": "trial", "digest": card.digest, PARENT_TAG: parent}
    tags["chosen"] = str(trial["chosen"]).lower()
    if failed := isinstance(trial["failure"], str):
        tags["failure"] = trial["failure"]
    name, params = f"{own.name} trial {trial['trial']}", settings | labels
    scores = {views.TRIAL_SCORE: trial["score"]}
    return Entry(name, tags, common.started_ms, common.ended_ms, params, scores, failed=failed)
