"""Feature selectors. Each ranks the columns of one training set; the inner folds pick the count."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import entr
from scipy.stats import rankdata

from aerotrait.core.threads import quietly_on_one_thread
from aerotrait.modelling.model.preparation import Preparation, standardised
from aerotrait.modelling.search.estimators import ForestClassifier, ForestRegressor
from aerotrait.modelling.search.fitting import Dataset, reason

_RFE_TREES = 100
# A tree on many rows ranks more steadily, so fewer will do: as many as grow on this many in all.
_RFE_ROWS = 30_000
_RFE_FEWEST_TREES = 16
_RFE_SHARE_DROPPED = 0.2
_CFS_PATIENCE = 5
_GRA_RHO = 0.5


@dataclass(frozen=True, eq=False)
class Ranking:
    """A request to rank columns on training rows.

    Only the first `depth` need be in order, and the first `fewest` are always taken together.
    """

    train: np.ndarray
    columns: np.ndarray
    method: str
    measure: str | None
    depth: int
    fewest: int = 1


@dataclass(frozen=True, eq=False)
class RankingJob:
    """A ranking, with the data that a worker needs for it."""

    data: Dataset
    ranking: Ranking


@dataclass(frozen=True, eq=False)
class Table:
    """Standardised training features, with a standardised trait or class numbers."""

    X: np.ndarray
    y: np.ndarray
    classify: bool = False
    measure: str | None = None
    depth: int = 64
    seed: int = 0
    fewest: int = 1


def run_ranking(job: RankingJob) -> np.ndarray | str:
    """Positions in the requested columns, best first, or the reason for failing."""
    data, ranking = job.data, job.ranking
    raw, y = data.X[np.ix_(ranking.train, ranking.columns)], data.y[ranking.train]
    with quietly_on_one_thread():
        try:
            preparation = Preparation.learn(raw)
            X, classify = preparation.apply(raw), bool(data.n_classes)
            y = y if classify else standardised(y)[0]
            table = Table(X, y, classify, ranking.measure, ranking.depth, data.seed, ranking.fewest)
            return preparation.kept[RANKERS[ranking.method](table)]
        except Exception as error:
            return reason(error)


def _descending(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores.round(12), kind="stable")


def _correlation(X: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.abs(standardised(values)[0] @ X) / len(X)


def pearson(table: Table) -> np.ndarray:
    """By absolute correlation with the trait, or with the number of an ordered class."""
    return _descending(_correlation(table.X, table.y))


def grey_relational(table: Table) -> np.ndarray:
    """By grey relational degree with ρ = 0.5, on features and trait scaled to 0-1.

    A feature that falls as the trait rises is mirrored first, or it would rank below noise.
    """
    X = table.X * np.where((table.y - table.y.mean()) @ table.X < 0, -1, 1)
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    gaps = np.abs(X - ((table.y - table.y.min()) / (np.ptp(table.y) or 1))[:, None])
    damping = _GRA_RHO * gaps.max() or 1
    return _descending(((gaps.min() + damping) / (gaps + damping)).mean(axis=0))


def recursive_elimination(table: Table) -> np.ndarray:
    """Refit a random forest and drop its least important features, until the `fewest` are left.

    A fifth goes at each step, so the last nine go one by one.
    """
    kind = ForestClassifier if table.classify else ForestRegressor
    trees = min(_RFE_TREES, max(_RFE_ROWS // len(table.y), _RFE_FEWEST_TREES))
    forest = kind(trees, min_samples_leaf=2, random_state=table.seed)
    order = np.arange(table.X.shape[1])
    left = len(order)
    while left > table.fewest:
        kept = np.sort(order[:left])
        order[:left] = kept[_descending(forest.fit(table.X[:, kept], table.y).feature_importances_)]
        left -= max(1, int(left * _RFE_SHARE_DROPPED))
    return order


class _Information:
    """Mutual information of every column with one variable, on bins of equal frequency."""

    def __init__(self, table: Table) -> None:
        # About five rows to a cell of the joint histogram.
        self.bins = int(np.clip(np.sqrt(len(table.y) / 5), 2, 10))
        self.codes = self._binned(table.X)
        self.target = table.y if table.classify else self._binned(table.y)

    def _binned(self, values: np.ndarray) -> np.ndarray:
        return ((rankdata(values, axis=0) - 0.5) * self.bins / len(values)).astype(np.int64)

    def entropies(self, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column, its entropy plus the other's, and their joint entropy."""
        (n, width), levels = self.codes.shape, other.max() + 1
        cells = (np.arange(width) * self.bins + self.codes) * levels + other[:, None]
        joint = np.bincount(cells.ravel(), minlength=width * self.bins * levels) / n
        joint = joint.reshape(width, self.bins, levels)
        apart = entr(joint.sum(axis=2)).sum(axis=1) + entr(joint[0].sum(axis=0)).sum()
        return apart, entr(joint).sum(axis=(1, 2))

    def mutual(self, other: np.ndarray) -> np.ndarray:
        apart, joint = self.entropies(other)
        return apart - joint

    def symmetric_uncertainty(self, other: np.ndarray) -> np.ndarray:
        apart, joint = self.entropies(other)
        return np.divide(2 * (apart - joint), apart, out=np.zeros_like(apart), where=apart > 0)


def mrmr(table: Table) -> np.ndarray:
    """Add the feature with the most information on the trait, less its mean with those chosen."""
    information = _Information(table)
    relevance = information.mutual(information.target)
    redundancy, chosen = np.zeros_like(relevance), [int(_descending(relevance)[0])]
    while True:
        redundancy += information.mutual(information.codes[:, chosen[-1]])
        score = relevance - redundancy / len(chosen)
        score[chosen] = -np.inf
        rest = _descending(score)[: len(score) - len(chosen)]
        if len(chosen) >= table.depth or not len(rest):
            return np.concatenate([chosen, rest])
        chosen.append(int(rest[0]))


def cfs(table: Table) -> np.ndarray:
    """Only the subset of highest merit, found by forward best-first search."""
    if (table.measure or ("" if table.classify else "pearson")) == "pearson":
        relevance = _correlation(table.X, table.y)
        return _best_first(relevance, lambda column: _correlation(table.X, table.X[:, column]))
    information = _Information(table)
    uncertainty = information.symmetric_uncertainty
    relevance = uncertainty(information.target)
    return _best_first(relevance, lambda column: uncertainty(information.codes[:, column]))


def _best_first(relevance: np.ndarray, association: Callable[[int], np.ndarray]) -> np.ndarray:
    """Maximise Σ r_cf / √(k + 2 Σ r_ff), and stop after five expansions without gain."""
    association = cache(association)
    queue: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    best: tuple[float, tuple[int, ...]] = (np.inf, ())
    seen: set[frozenset[int]] = set()
    stale = 0
    while queue and stale < _CFS_PATIENCE:
        subset = list(heapq.heappop(queue)[1])
        shared = sum((association(column) for column in subset), np.zeros_like(relevance))
        spread = shared[subset].sum() + 1 + 2 * shared
        merit = (relevance[subset].sum() + relevance) / np.sqrt(spread)
        merit[subset] = -np.inf
        stale += 1
        # No more than these can leave the queue before patience runs out.
        for column in _descending(merit)[: min(4 * _CFS_PATIENCE, len(merit) - len(subset))]:
            entry = (-float(merit[column]), (*subset, int(column)))
            if frozenset(entry[1]) not in seen:
                seen.add(frozenset(entry[1]))
                heapq.heappush(queue, entry)
                if entry[0] < best[0] - 1e-9:
                    best, stale = entry, 0
    return np.array(best[1])


RANKERS: dict[str, Callable[[Table], np.ndarray]] = {
    "pearson": pearson,
    "rfe": recursive_elimination,
    "cfs": cfs,
    "mrmr": mrmr,
    "gra": grey_relational,
}
