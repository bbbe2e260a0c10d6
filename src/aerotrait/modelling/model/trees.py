"""Forests and boosted trees as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from aerotrait.modelling.model.predictors import Predictor, linked

Nodes = tuple[np.ndarray, ...]
LEAF = -1
_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Trees(Predictor):
    """The nodes of all trees, one tree after another. The score is `bias` plus each tree's leaf.

    A row goes to the first of a node's `children` when its value, in single precision, is at most
    the threshold. `cover` is the training weight that reached each node.
    """

    stored_as = "trees"

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    bias: np.ndarray
    link: str = "identity"

    def predict(self, X: np.ndarray) -> np.ndarray:
        return linked(self.scores(X), self.link)

    def scores(self, X: np.ndarray) -> np.ndarray:
        return _sum_leaves(single(X), self._nodes()) + self.bias

    def shuffled(self, X: np.ndarray, blocks: list[np.ndarray], orders: np.ndarray) -> np.ndarray:
        block_of = np.full(X.shape[1], -1)
        for number, block in enumerate(blocks):
            block_of[block] = number
        changes = np.zeros((len(blocks), len(X), len(orders), len(self.bias)))
        _add_changes(changes, single(X), block_of, np.ascontiguousarray(orders.T), self._nodes())
        return linked(self.scores(X) + changes.transpose(0, 2, 1, 3), self.link)

    def _nodes(self) -> Nodes:
        return self.roots, self.children, self.feature, self.threshold, self.value


def single(X: np.ndarray) -> np.ndarray:
    """The values in single precision, as the tree libraries compare them."""
    return np.ascontiguousarray(np.clip(X, -3e38, 3e38), dtype=np.float32)


@numba.njit(inline="always")
def _child(
    X: np.ndarray,
    row: Any,
    node: Any,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
) -> np.uint32:
    # Unsigned positions spare Numba's test for those that count from the end.
    right = X[np.uint32(row), np.uint32(feature[node])] > threshold[node]
    return np.uint32(children[node, np.uint32(right)])


@numba.njit(cache=True, nogil=True)
def _sum_leaves(X: np.ndarray, nodes: Nodes) -> np.ndarray:
    roots, children, feature, threshold, value = nodes
    total = np.zeros((len(X), value.shape[1]))
    # A block of rows descends one tree level by level. It fits in the processor's cache, and the
    # steps of different rows overlap.
    at, moving = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(X), _BLOCK):
        block = X[start : start + _BLOCK]
        for root in roots:
            for row in range(len(block)):
                at[row], moving[row] = root, row
            count = len(block) if feature[root] != LEAF else 0
            while count:
                still = 0
                for place in range(count):
                    one, node = moving[place], at[moving[place]]
                    at[one] = node = _child(block, one, node, children, feature, threshold)
                    moving[np.uint32(still)] = one
                    still += feature[node] != LEAF
                count = still
            for output in range(value.shape[1]):
                for row in range(len(block)):
                    total[start + row, output] += value[at[row], output]
    return total


@numba.njit(cache=True, nogil=True)
def _add_changes(
    changes: np.ndarray, X: np.ndarray, block_of: np.ndarray, donors: np.ndarray, nodes: Nodes
) -> None:
    """How a row's score moves when a block takes a donor's values.

    Only the blocks on the row's own path through a tree can move it, so the cost does not grow
    with the number of features.
    """
    roots, children, feature, threshold, value = nodes
    last_visit = np.full(len(changes), -1)
    at, moving = np.empty(donors.shape[1], np.uint32), np.empty(donors.shape[1], np.uint32)
    for visit in range(len(roots) * len(X)):
        row = visit % len(X)
        fork = leaf = np.uint32(roots[visit // len(X)])
        while feature[leaf] != LEAF:
            leaf = _child(X, row, leaf, children, feature, threshold)
        while fork != leaf:
            block = block_of[feature[fork]]
            if block >= 0 and last_visit[block] != visit:
                last_visit[block], count = visit, len(at)
                for repeat in range(count):
                    at[repeat], moving[repeat] = fork, repeat
                # The repeats descend side by side, so that their steps overlap.
                while count:
                    still = 0
                    for place in range(count):
                        one, node = moving[place], at[moving[place]]
                        shuffled = block_of[np.uint32(feature[node])] == block
                        source = row + shuffled * (donors[np.uint32(row), one] - row)
                        at[one] = node = _child(X, source, node, children, feature, threshold)
                        moving[np.uint32(still)] = one
                        still += feature[node] != LEAF
                    count = still
                for k in range(value.shape[1]):
                    for repeat in range(len(at)):
                        changes[block, row, repeat, k] += value[at[repeat], k] - value[leaf, k]
            fork = _child(X, row, fork, children, feature, threshold)
