"""The groups within which skill is judged, so that merely telling them apart earns nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from aerotrait.core.rules import is_most
from aerotrait.field.tables.headings import variety_tag
from aerotrait.modelling.samples import COORDINATES, Samples
from aerotrait.settings.schema.trials import place_tags

FEWEST_VARIETIES = 5
_SIGNIFICANCE = 0.01
# A tag with more values than this divides the plots only if its groups are larger than the
# replicates of an entry.
FEW_VALUES, _FEWEST_PLOTS = 5, 5
# A hold-out tests too few plots of a small group to show skill in it. That price is paid only
# for groups that explain much of the trait.
_FEWEST_TESTED, _LARGE_SHARE = 3, 0.25
PLACE = "place"
_GAP_M, _GAP_SPACINGS = 20, 5


def explaining_tags(
    samples: Samples, known: Sequence[str], treatments: Sequence[str] = (), tested: float = 1
) -> list[str]:
    """The tags whose few groups explain the trait beyond the `known` tags, strongest first.

    A tag's name plays no part, except that varieties, like the `treatments`, are what a model is
    meant to tell apart. `tested` is the share of the samples that skill is measured on.
    """
    if not len(samples):
        return []
    spared = {*known, *treatments, *_varieties(samples, known)}
    if samples.placed:  # rows and columns stand for coordinates, which are no groups
        spared.update(*place_tags(samples.tags)[:1])
    free = [tag for tag in samples.tags if tag not in spared and _divides(samples, known, tag)]
    truth = _less_means(pd.DataFrame(samples.truth), samples.codes([*known, *treatments]))
    found: list[str] = []
    while free:
        chances = {tag: _by_chance(samples, truth, [*known, *found], tag, tested) for tag in free}
        best = min(free, key=chances.__getitem__)
        if chances[best][0] >= _SIGNIFICANCE:
            break
        found.append(best)
        free.remove(best)
    return found


def with_places(samples: Samples) -> Samples:
    """The samples with a tag for the parts of a trial that lie apart, unless a tag says as much."""
    info = samples.info.reset_index(drop=True)
    if PLACE in info or not samples.located:
        return samples
    places = pd.Series(0, info.index)
    for _, own in info.dropna(subset=COORDINATES).groupby("trial", observed=True):
        places[own.index] = _clusters(own[COORDINATES].to_numpy(float))
    labels = (places + 1).astype(str).to_numpy()
    placed = replace(samples, info=samples.info.assign(**{PLACE: labels}))
    count = placed.count(["trial", PLACE])
    alike = (tag for tag in samples.tags if placed.count(["trial", tag]) == count)
    return samples if any(placed.count(["trial", tag, PLACE]) == count for tag in alike) else placed


def _clusters(points: np.ndarray) -> np.ndarray:
    distinct = np.unique(points, axis=0)
    if len(distinct) < 2:
        return np.zeros(len(points), dtype=int)
    spacing = np.median(KDTree(distinct).query(distinct, k=2)[0][:, 1])
    gap = max(_GAP_M, _GAP_SPACINGS * spacing)
    # On a coarse grid, dense plots do not each have thousands of neighbours.
    coarse, back = np.unique(np.round(points / gap, 1), axis=0, return_inverse=True)
    return np.asarray(DBSCAN(1, min_samples=1).fit_predict(coarse)[back])


def _varieties(samples: Samples, known: Sequence[str]) -> list[str]:
    """The variety tag, and those that mostly repeat it, such as an entry's number or pedigree."""
    variety = variety_tag([tag for tag in samples.tags if tag not in known])
    if variety is None or (count := samples.count([variety])) < FEWEST_VARIETIES:
        return []
    within = [tag for tag in samples.tags if samples.count([variety, tag]) == count]
    return [tag for tag in within if is_most(samples.count([tag]) / count)]


def _plots_a_cell(samples: Samples, tags: Sequence[str]) -> float:
    return samples.count([*tags, "trial", "plot_id"]) / samples.count(tags)


def _divides(samples: Samples, known: Sequence[str], tag: str) -> bool:
    has_few = samples.info[tag].nunique() <= FEW_VALUES
    return has_few or _plots_a_cell(samples, [*known, tag]) >= _FEWEST_PLOTS


def _less_means(values: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    return values - values.groupby(groups).transform("mean")


def _by_chance(
    samples: Samples, truth: pd.DataFrame, known: list[str], tag: str, tested: float
) -> tuple[float, float]:
    """The p-value of the F test that the tag adds nothing, and −F to order those that reach 0."""
    coarse, fine = samples.codes(known), samples.codes([*known, tag])
    added, left = fine.max() - coarse.max(), len(samples) - fine.max() - 1
    if not added or (plots := _plots_a_cell(samples, [*known, tag])) < 2:
        return 1, 0
    before, after = ((_less_means(truth, each) ** 2).to_numpy().sum() for each in (coarse, fine))
    rounding = 1e-12 * samples.truth.var(axis=0).sum() * len(truth)
    f = (before - after) / added / ((after + rounding) / left)
    is_slight = after / left > (1 - _LARGE_SHARE) * before / (left + added)
    if is_slight and tested < 1 and plots * tested < _FEWEST_TESTED:
        return 1, 0
    outputs = max(truth.shape[1] - 1, 1)
    return float(stats.f.sf(f, added * outputs, left * outputs)), -f
