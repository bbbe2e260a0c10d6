"""Whether a trait differs between treatments: a t-test, ANOVA or Welch's test, and letter groups.

Each plot counts once. Blocks and the field's spatial trend are not modelled.
"""

import itertools
import string
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from aerotrait.report.descriptive import PLOT, in_order, measurements, varies_within_plots

ALPHA = 0.05
LAYOUT_TAGS = ("block", "rep", "row", "range", "column")
_MOST_TAGS = 6
_MOST_CROSSED_LEVELS = 8


@dataclass(frozen=True)
class Difference:
    """The test that some groups' means are equal. Groups that share a letter do not differ."""

    test: str
    statistic: float
    p_value: float
    p_levene: float
    letters: list[str]


def compare_groups(groups: Sequence[np.ndarray]) -> Difference | None:
    """Student's t or ANOVA with Tukey's test; where Levene's test finds unequal variances, Welch's
    with Games and Howell's. Each group needs two values. None if they vary too little to test."""
    flat = [np.ptp(group) == 0 for group in groups]
    with warnings.catch_warnings(action="ignore"):  # a group without spread is dealt with here
        # Two values lie equally far from their median, which leaves Levene's test no error term.
        p_levene = stats.levene(*groups).pvalue if max(map(len, groups)) > 2 else np.nan
        equal = not p_levene < ALPHA
        if all(flat) or (any(flat) and not equal and len(groups) > 2):
            return None
        if len(groups) == 2:
            name = "t-test" if equal else "Welch's t-test"
            found = stats.ttest_ind(*groups, equal_var=equal)
        else:
            name = "ANOVA" if equal else "Welch's ANOVA"
            found = stats.f_oneway(*groups, equal_var=equal)
    pairs = []
    if found.pvalue < ALPHA:
        pairs = [(0, 1)] if len(groups) == 2 else list(differing_pairs(groups, equal))
    marks = letters([group.mean() for group in groups], pairs)
    return Difference(name, float(found.statistic), float(found.pvalue), float(p_levene), marks)


def differing_pairs(groups: Sequence[np.ndarray], equal: bool) -> Iterator[tuple[int, int]]:
    """The pairs that differ by Tukey's test or, if variances are not `equal`, Games and Howell's.

    The studentised range is slow to integrate. Its p lies between the plain t-test's and
    Bonferroni's, so it is needed only where those two disagree.
    """
    k, n = len(groups), np.array([len(group) for group in groups])
    variances = np.array([group.var(ddof=1) for group in groups])
    squared_errors = (np.average(variances, weights=n - 1) if equal else variances) / n
    for a, b in itertools.combinations(range(k), 2):
        both = squared_errors[[a, b]]
        freedom = n.sum() - k if equal else both.sum() ** 2 / (both**2 / (n[[a, b]] - 1)).sum()
        t = abs(groups[a].mean() - groups[b].mean()) / np.sqrt(both.sum())
        p = 2 * stats.t.sf(t, freedom)
        if p < ALPHA <= p * k * (k - 1) / 2:
            p = stats.studentized_range.sf(t * np.sqrt(2), k, freedom)
        if p < ALPHA:
            yield a, b


def letters(means: Sequence[float], differing: Sequence[tuple[int, int]]) -> list[str]:
    """Letters that two groups share exactly when they do not differ; `a` has the highest mean.

    >>> letters([1.0, 2.0, 3.0], [(0, 2)])
    ['b', 'ab', 'a']
    """
    alike = {frozenset(range(len(means)))}
    for pair in differing:
        split = {own - {one} if set(pair) <= own else own for own in alike for one in pair}
        alike = {own for own in split if not any(own < other for other in split)}
    ranked = sorted(alike, key=lambda own: sorted((-means[at], at) for at in own))
    names = [
        letter + "′" * turn for turn in range(len(ranked)) for letter in string.ascii_lowercase
    ]
    marked = list(zip(names, ranked, strict=False))
    return ["".join(name for name, own in marked if at in own) for at in range(len(means))]


def treatment_tags(samples: pd.DataFrame, tags: Sequence[str]) -> list[str]:
    """Those of the tags that sort whole plots, and are not just their place in the layout."""
    whole = (tag for tag in tags if not varies_within_plots(samples, tag))
    return [tag for tag in whole if tag.lower() not in LAYOUT_TAGS][:_MOST_TAGS]


def plot_means(samples: pd.DataFrame, tags: Sequence[str]) -> pd.DataFrame:
    """One value for each plot. Where plots are revisited, each date's mean is first moved to its
    trial's, so that a plot does not look high for having missed an early visit."""
    own = measurements(samples)
    if own.duplicated(PLOT).any():
        trial, date = (
            own.groupby(by)["observed"].transform("mean") for by in (["trial"], ["trial", "date"])
        )
        own = own.assign(observed=own["observed"] - date + trial)
    labels = {tag: "first" for tag in tags if tag not in PLOT}
    return own.groupby(PLOT, sort=False).agg({"observed": "mean", **labels}).reset_index()


def crossed_pair(plots: pd.DataFrame, tags: Sequence[str]) -> tuple[str, str] | None:
    """The first two tags of which each varies within the other; the one with more values first."""
    few = [tag for tag in tags if plots[tag].nunique() <= _MOST_CROSSED_LEVELS]
    for a, b in itertools.combinations(few, 2):
        if min(plots.groupby(one)[other].nunique().max() for one, other in ((a, b), (b, a))) > 1:
            return (a, b) if plots[a].nunique() >= plots[b].nunique() else (b, a)
    return None


def differences(plots: pd.DataFrame, tags: Sequence[str]) -> pd.DataFrame:
    """A row for each value of each tag, with its test and letters: over all plots, and for a
    crossed pair of tags also `within` each value of the other."""
    blocks = [_tested(plots, tag, "", "") for tag in tags]
    for tag, other in itertools.permutations(crossed_pair(plots, tags) or (), 2):
        for level in in_order(plots[other]):
            blocks.append(_tested(plots[plots[other] == level], tag, other, level))
    return pd.concat([pd.DataFrame(), *blocks], ignore_index=True)


def _tested(plots: pd.DataFrame, tag: str, within: str, at: str) -> pd.DataFrame:
    by_level = plots.groupby(tag)["observed"]
    table = by_level.agg(n_plots="size", mean="mean", sd="std").loc[in_order(plots[tag])]
    replicated = table.index[table["n_plots"] > 1]
    if len(replicated) < 2:
        return pd.DataFrame()
    found = compare_groups([by_level.get_group(level).to_numpy() for level in replicated])
    found = found or Difference("too little spread", np.nan, np.nan, np.nan, [""] * len(replicated))
    table["letters"] = pd.Series(found.letters, replicated).reindex(table.index, fill_value="")
    tests = {key: getattr(found, key) for key in ("test", "statistic", "p_value", "p_levene")}
    labels = pd.DataFrame({"by": tag, "within": within, "at": at, "value": table.index})
    return labels.join(table.reset_index(drop=True)).assign(**tests)
