"""The groups within which skill is judged, so that merely telling them apart earns nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from aerotrait.field.tables.headings import variety_tag
from aerotrait.modelling.samples import COORDINATES, Samples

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
    free = [tag for tag in samples.tags if tag not in spared and _divides(samples, known, tag)]
    truth = _less_means(pd.DataFrame(samples.truth), cells(samples, [*known, *treatments]))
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
    if PLACE in info or not set(COORDINATES) <= set(info):
        return samples
    places = pd.Series(0, info.index)
    for _, own in info.dropna(subset=COORDINATES).groupby("trial", observed=True):
        places[own.index] = _clusters(own[COORDINATES].to_numpy(float))
    labels = (places + 1).astype(str).to_numpy()
    placed = replace(samples, info=samples.info.assign(**{PLACE: labels}))
    return samples if any(_same(placed, tag) for tag in samples.tags) else placed


def cells(samples: Samples, tags: Sequence[str]) -> np.ndarray:
    """A number from 0 for each sample's combination of these tags, which may be none."""
    return samples.codes(list(dict.fromkeys(tags))) if tags else np.zeros(len(samples), dtype=int)


def _count(samples: Samples, tags: Sequence[str]) -> int:
    return int(cells(samples, tags).max()) + 1


def _same(samples: Samples, tag: str) -> bool:
    """Whether a tag divides the trials just as the places do."""
    return len({_count(samples, ["trial", *tags]) for tags in ([tag], [PLACE], [tag, PLACE])}) == 1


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
    if variety is None or (count := _count(samples, [variety])) < FEWEST_VARIETIES:
        return []
    return [
        tag
        for tag in samples.tags
        if 2 * _count(samples, [tag]) > count == _count(samples, [variety, tag])
    ]


def _plots_a_cell(samples: Samples, tags: Sequence[str]) -> float:
    return _count(samples, [*tags, "trial", "plot_id"]) / _count(samples, tags)


def _divides(samples: Samples, known: Sequence[str], tag: str) -> bool:
    is_few = samples.info[tag].nunique() <= FEW_VALUES
    return is_few or _plots_a_cell(samples, [*known, tag]) >= _FEWEST_PLOTS


def _less_means(values: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    return values - values.groupby(groups).transform("mean")


def _by_chance(
    samples: Samples, truth: pd.DataFrame, known: list[str], tag: str, tested: float
) -> tuple[float, float]:
    """The p-value of the F test that the tag adds nothing, and −F to order those that reach 0."""
    coarse, fine = cells(samples, known), cells(samples, [*known, tag])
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
