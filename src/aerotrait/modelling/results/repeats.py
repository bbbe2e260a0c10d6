"""One search repeated for each value of some tags, against the search across all of them."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.modelling.prediction_scores import scores
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.skill import bootstrap, holm, paired_test, sample_errors

ACROSS = "(all)"
MOST_REPEATS = 200


def subsets(samples: Samples, tags: list[str]) -> list[tuple[dict[str, Any], np.ndarray]]:
    """Labels and row positions for each value of each tag, and of each combination of tags."""
    samples.require_tags(tags, "repeat_over")
    found: dict[bytes, tuple[dict[str, Any], np.ndarray]] = {}
    for labels, rows in _subsets(samples, list(dict.fromkeys(tags))):
        if len(rows) < len(samples):
            found.setdefault(rows.tobytes(), (dict.fromkeys(tags, ACROSS) | labels, rows))
        if len(found) > MOST_REPEATS:
            raise AerotraitError(
                f"repeat_over: {listing(tags)} asks for over {MOST_REPEATS} searches. Name tags "
                "with fewer values, or use errors_by to see the errors for each."
            )
    return list(found.values())


def _subsets(samples: Samples, tags: list[str]) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    for size in range(len(tags), 0, -1):
        for some in map(list, itertools.combinations(tags, size)):
            for rows in samples.rows_by(some):
                yield samples.info[some].iloc[rows[0]].to_dict(), rows


def repeat_tables(
    across: Findings, tags: list[str], search: Callable[[Samples, str], Findings], seed: int
) -> dict[str, pd.DataFrame]:
    """`repeats`: each subset's own nested scores, beside those of the search across all on the
    same samples. `repeat_candidates`: every candidate's held-out scores in each subset."""
    everything = dict.fromkeys(tags, ACROSS)
    rows, candidates = [everything | _summary(across, seed)], _candidates(across, everything)
    for labels, members in subsets(across.samples, tags):
        part = across.samples.take(members)
        try:
            own = search(part, ", ".join(f"{k} {v}" for k, v in labels.items() if v != ACROSS))
        except AerotraitError as error:
            rows.append({**labels, "n_samples": len(part), "failure": str(error)})
        else:
            rows.append(labels | _summary(own, seed) | _contrast(own, members, across))
            candidates += _candidates(own, labels)
    table = pd.DataFrame(rows)
    if "p_value" in table:
        table["p_holm"] = holm(table["p_value"])
    return {"repeats": table, "repeat_candidates": pd.DataFrame(candidates)}


def _summary(findings: Findings, seed: int) -> dict[str, Any]:
    y, outputs = findings.tested.y, findings.outputs
    return {
        "n_samples": len(findings.samples),
        "validation": findings.nested.validation.scheme,
        "winner": findings.leader.name,
        **scores(y, outputs),
        **bootstrap(y, outputs, findings.design, seed),
    }


def _contrast(own: Findings, members: np.ndarray, across: Findings) -> dict[str, float]:
    """The search across all, on the samples that both held out. A negative difference favours
    the subset's own search."""
    _, here, there = np.intersect1d(
        members[own.nested.tested], np.flatnonzero(across.nested.tested), return_indices=True
    )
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
