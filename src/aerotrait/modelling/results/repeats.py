"""One search repeated for each value of some tags, against the search across all of them."""

import logging
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.modelling.prediction_scores import scores
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.skill import bootstrap, holm, paired_test, sample_errors
from aerotrait.settings.schema.search import Search, Validation

log = logging.getLogger(__name__)

ACROSS = "(all)"
MOST_REPEATS = 200


def subsets(samples: Samples, tags: list[str]) -> list[tuple[dict[str, Any], np.ndarray]]:
    """Labels and row positions for each value of each tag, and of each combination of tags."""
    samples.require_tags(tags, "repeat_over")
    found: dict[bytes, tuple[dict[str, Any], np.ndarray]] = {}
    names = list(dict.fromkeys(tags))
    sets = (list(own) for size in range(len(names), 0, -1) for own in combinations(names, size))
    for some, rows in ((own, at) for own in sets for at in samples.rows_by(own)):
        if len(rows) < len(samples):
            labels = dict.fromkeys(tags, ACROSS) | samples.info[some].iloc[rows[0]].to_dict()
            found.setdefault(rows.tobytes(), (labels, rows))
        if len(found) > MOST_REPEATS:
            raise AerotraitError(
                f"repeat_over: {listing(tags)} asks for over {MOST_REPEATS} searches. Name tags "
                "with fewer values, or use errors_by to see the errors for each."
            )
    return list(found.values())


def repeat_tables(across: Findings, cache: Path | None) -> dict[str, pd.DataFrame]:
    """`repeats`: each subset's own nested scores, beside those of the search across all on the
    same samples. `repeat_candidates`: every candidate's held-out scores in each subset."""
    everything = dict.fromkeys(across.search.repeat_over, ACROSS)
    rows, candidates = [everything | _summary(across)], _candidates(across, everything)
    for labels, members in subsets(across.samples, list(everything)):
        part = across.samples.take(members)
        label = ", ".join(f"{tag} {value}" for tag, value in labels.items() if value != ACROSS)
        log.info(f"Repeating the search for {label}.")
        try:
            own = run_search(usable(part), _search_for(part, across.search), across.seed, cache)
        except AerotraitError as error:
            rows.append({**labels, "n_samples": len(part), "failure": str(error)})
        else:
            rows.append(labels | _summary(own) | _contrast(own, members, across))
            candidates += _candidates(own, labels)
    table = pd.DataFrame(rows)
    if "p_value" in table:
        table["p_holm"] = holm(table["p_value"])
    return {"repeats": table, "repeat_candidates": pd.DataFrame(candidates)}


def _search_for(part: Samples, search: Search) -> Search:
    """A part with one value of the tag that is validated by cannot hold that out."""
    given = search.validation
    if (tag := given.group or given.leave_out) and part.count([tag]) == 1:
        given = Validation(folds=given.folds, buffer_m=given.buffer_m)
    return search.model_copy(update={"validation": given.model_copy(update={"beside": []})})


def _summary(findings: Findings) -> dict[str, Any]:
    y, outputs = findings.tested.y, findings.outputs
    return {
        "n_samples": len(findings.samples),
        "validation": findings.nested.validation.scheme,
        "winner": findings.leader.name,
        **scores(y, outputs),
        **bootstrap(y, outputs, findings.design, findings.seed),
    }


def _contrast(own: Findings, members: np.ndarray, across: Findings) -> dict[str, float]:
    """The search across all, on the samples that both held out. A negative difference favours
    the subset's own search."""
    mine, all_tested = members[own.nested.tested], np.flatnonzero(across.nested.tested)
    _, here, there = np.intersect1d(mine, all_tested, return_indices=True)
    if len(here) < 2:
        return {}
    y, theirs = own.tested.y[here], across.outputs[there]
    errors = sample_errors(y, own.outputs[here]), sample_errors(y, theirs)
    found = {f"across_{name}": value for name, value in scores(y, theirs).items()}
    return found | paired_test(*errors, own.design.units[here])


def _candidates(findings: Findings, labels: dict[str, Any]) -> list[dict[str, Any]]:
    y, nested = findings.tested.y, findings.nested
    return [
        {**labels, "candidate": each.name, **each.parts, **scores(y, nested.out_of_fold(each))}
        for each in findings.working
    ]
