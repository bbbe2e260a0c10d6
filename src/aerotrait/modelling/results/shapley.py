"""SHAP values of one predictor: the share of each feature in a prediction."""

from typing import Any

import numpy as np
from scipy.special import exprel

from aerotrait.modelling.model.predictors import Network, Predictor, linked

# Work for one predictor, in cells of a first layer or steps through a tree: a few seconds.
_WALK_BUDGET = 1e8
_TREE_BUDGET = 4e9
_MOST_WALKS = 64
_MANY_FEATURES = 12


def shap_values(predictor: Predictor, X: np.ndarray, seed: int) -> np.ndarray:
    """Rows × features × outputs, for prepared rows. They add up to the output less a base value.

    They are exact for linear models and for trees. Other models are sampled, by walking from the
    mean plot to the row with the features in random orders.
    """
    if hasattr(predictor, "roots"):
        return _tree_values(predictor, X)
    width = len(predictor.bias) if isinstance(predictor, Network) else X.shape[1]
    if isinstance(predictor, Network) and predictor.activation == predictor.link == "identity":
        return X[:, :, None] * predictor.weights
    if isinstance(predictor, Network) and predictor.is_rbf and X.shape[1] >= _MANY_FEATURES:
        return _bell_values(predictor, X)
    pairs = int(np.clip(_WALK_BUDGET / (X.size * width), 2, _MOST_WALKS)) // 2
    rng = np.random.default_rng(seed)
    return np.array([_walked(predictor, row, pairs, rng) for row in X])


def affordable_rows(predictor: Predictor) -> float:
    """How many rows can be explained in a few seconds. Only deep forests set a limit."""
    if not hasattr(predictor, "roots"):
        return np.inf
    trees: Any = predictor
    depth = 2 * np.log2(len(trees.feature) / len(trees.roots) + 1)
    return float(_TREE_BUDGET / (len(trees.feature) * depth**2))


def _walked(
    predictor: Predictor, row: np.ndarray, pairs: int, rng: np.random.Generator
) -> np.ndarray:
    # An order and its reverse together are exact for interactions between two features.
    orders = [rng.permutation(len(row)) for _ in range(pairs)]
    orders += [order[::-1] for order in orders]
    steps = [np.diff(predictor.along(row, order), axis=0)[np.argsort(order)] for order in orders]
    return np.mean(steps, axis=0)


def _bell_values(network: Any, X: np.ndarray) -> np.ndarray:
    """Share out each bell's change by what each feature adds to its exponent.

    Shapley's values tend to this as the features grow many, and it takes two matrix products.
    """
    squares = X**2 * network.curvature[:, 0]
    moved = X @ network.weights + squares.sum(axis=1, keepdims=True)
    # The mean height of the bell on the way, written so that nothing overflows.
    heights = np.exp(network.bias + np.maximum(moved, 0)) * exprel(-np.abs(moved))
    slopes = heights * network.output_weights[:, 0]
    return (X * (slopes @ network.weights.T) + squares * slopes.sum(axis=1)[:, None])[:, :, None]


def _tree_values(trees: Any, X: np.ndarray) -> np.ndarray:
    import shap

    ends = [*trees.roots[1:], len(trees.feature)]
    model = {
        "trees": [_tree(trees, start, end) for start, end in zip(trees.roots, ends, strict=True)],
        "input_dtype": np.float32,
    }
    values = shap.TreeExplainer(model).shap_values(X, check_additivity=False)
    values = values.reshape(*X.shape, -1)
    if trees.link == "identity":
        return values
    return _as_probabilities(values, trees.scores(X), trees.link)


def _tree(trees: Any, start: int, end: int) -> dict[str, np.ndarray]:
    feature = trees.feature[start:end]
    left, right = np.where(feature < 0, -1, trees.children[start:end].T - start)
    return {
        "children_left": left,
        "children_right": right,
        "children_default": left,
        "features": feature,
        "thresholds": trees.threshold[start:end].copy(),
        "values": trees.value[start:end].copy(),
        "node_sample_weight": trees.cover[start:end].astype(np.float64),
    }


def _as_probabilities(values: np.ndarray, scores: np.ndarray, link: str) -> np.ndarray:
    """Carry shares of boosted scores over to probabilities, by the link's mean slope on the way."""
    rise = values.sum(axis=1)
    nodes, weights = np.polynomial.legendre.leggauss(32)
    p = linked(scores - (nodes[:, None, None] + 1) / 2 * rise, link)
    slopes = np.einsum("t,tri,trij->rij", weights / 2, p, np.eye(p.shape[2]) - p[:, :, None, :])
    return np.einsum("rfj,rij->rfi", values, slopes[:, :, -values.shape[2] :])
