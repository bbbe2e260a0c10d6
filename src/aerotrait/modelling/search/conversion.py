"""From a library's fitted estimator to a predictor of plain arrays."""

import json
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from aerotrait.modelling.model.predictors import Network, Predictor, Wrapped, outputs_of
from aerotrait.modelling.search.catalogue import is_ours
from aerotrait.modelling.search.setups import family

# Left child, right child (negative at a leaf), feature, threshold, nodes × outputs, cover.
Tree = tuple[Any, Any, Any, Any, np.ndarray, Any]
_ROWS_CHECKED = 200
_MANY_WEIGHTS = 20_000


def portable(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Predictor:
    """The estimator, fitted on X and y, as arrays if they predict the same, or else through skops.

    Comparing predictions catches every setting, such as another kernel or objective, that the
    array forms do not cover.
    """
    rows = X[:: 1 + len(X) // _ROWS_CHECKED]
    rows = np.vstack([rows, 0.7 * rows + 0.3 * rows[::-1]])
    expected = outputs_of(estimator, rows, n_classes)
    with suppress(AttributeError, KeyError, ValueError):
        convert = _CONVERTERS.get(family(type(estimator).__name__), _linear)
        predictor = convert(estimator, X, y, n_classes)
        found = predictor.predict(rows)
        if found.shape == expected.shape and np.allclose(found, expected, rtol=1e-4, atol=1e-4):
            return _compact(predictor, rows, found)
    wrapped = Wrapped.of(_as_librarys(estimator), n_classes)
    wrapped.predict(rows)  # An estimator that cannot be loaded again fails now, not next season.
    return wrapped


def _compact(predictor: Predictor, rows: np.ndarray, outputs: np.ndarray) -> Predictor:
    """Large weights in single precision, which halves a model, unless the outputs would show it."""
    if not isinstance(predictor, Network) or predictor.weights.size < _MANY_WEIGHTS:
        return predictor
    single = replace(predictor, weights=predictor.weights.astype(np.float32))
    return single if np.allclose(single.predict(rows), outputs, rtol=0, atol=1e-6) else predictor


def _as_librarys(estimator: Any) -> Any:
    """A stored model names no class of ours. Those that come here differ only in `fit`."""
    if not is_ours(type(estimator).__module__):
        return estimator
    plain = copy(estimator)
    plain.__class__ = next(kind for kind in type(plain).__mro__ if not is_ours(kind.__module__))
    return plain


def _link(n_classes: int) -> str:
    return {0: "identity", 2: "logistic"}.get(n_classes, "softmax")


def _linear(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Network:
    weights = np.atleast_2d(estimator.coef_).T
    at_origin = estimator.intercept_ if n_classes else estimator.predict(np.zeros_like(X[:1]))
    return Network(weights, np.ravel(at_origin), _link(n_classes))


def _distances(centres: np.ndarray, factors: Any, **second_layer: Any) -> Network:
    """A first layer of the squared distance to each centre, with a factor on each feature."""
    curvature = np.broadcast_to(factors, centres.shape[1])[:, None].astype(np.float64)
    weights = np.ascontiguousarray(-2 * curvature * centres.T)
    return Network(weights, centres**2 @ curvature[:, 0], curvature=curvature, **second_layer)


def _rbf(centres: np.ndarray, gamma: Any, estimator: Any) -> Network:
    weights, bias = estimator.dual_coef_.reshape(-1, 1), np.ravel(estimator.intercept_)
    return _distances(centres, -gamma, activation="exp", output_weights=weights, output_bias=bias)


def _svr(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Network:
    if estimator.kernel == "linear":
        return _linear(estimator, X, y, n_classes)
    named = {"scale": 1 / (X.shape[1] * X.var()), "auto": 1 / X.shape[1]}
    return _rbf(estimator.support_vectors_, named.get(estimator.gamma, estimator.gamma), estimator)


def _gaussian_process(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Network:
    factors = estimator.factors_
    centres = estimator.centres_ / np.where(factors > 0, factors, 1)
    return _rbf(centres, estimator.gamma_ * factors**2, estimator)


def _polynomial(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Network:
    return Network(
        X.T * (estimator.gamma or 1 / X.shape[1]),
        np.full(len(X), float(estimator.coef0)),
        activation="power",
        order=int(estimator.degree),
        output_weights=estimator.dual_coef_.reshape(-1, 1),
        output_bias=np.zeros(1),
    )


def _neighbours(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Network:
    votes = np.eye(n_classes)[y] if n_classes else y[:, None]
    return _distances(
        X,
        1.0,
        activation="nearest",
        order=int(estimator.n_neighbors),
        output_weights=votes,
        output_bias=np.zeros(votes.shape[1]),
    )


def _perceptron(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Network:
    (weights, output_weights), (bias, output_bias) = estimator.coefs_, estimator.intercepts_
    return Network(weights, bias, _link(n_classes), None, "relu", 0, output_weights, output_bias)


def _joined(trees: list[Tree], link: str = "identity") -> Any:
    from aerotrait.modelling.model.trees import LEAF, Trees

    sizes = [len(tree[0]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, feature, threshold, value, cover = map(np.concatenate, zip(*trees, strict=True))
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    return Trees(
        roots.astype(np.int32),
        children.astype(np.int32),
        np.where(left < 0, LEAF, feature).astype(np.int32),
        threshold.astype(np.float64),
        value.astype(np.float64),
        cover.astype(np.float32),
        np.zeros(value.shape[1]),
        link,
    )


def _forest(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Predictor:
    grown = getattr(estimator, "trees_", None) or [
        each.tree_ for each in getattr(estimator, "estimators_", [estimator])
    ]
    trees = []
    for tree in grown:
        splits = tree.children_left, tree.children_right, tree.feature, tree.threshold
        values = tree.value.reshape(tree.node_count, -1) / len(grown)
        trees.append((*splits, values, tree.weighted_n_node_samples))
    return _joined(trees)


def _in_turn(values: Any, number: int, n_classes: int) -> np.ndarray:
    """A boosted tree's leaf values as nodes × outputs. With several classes, trees take turns."""
    outputs = n_classes if n_classes > 2 else 1
    return np.outer(values, np.arange(outputs) == number % outputs)


def _xgboost(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Predictor:
    stored = json.loads(estimator.get_booster().save_raw("json"))
    trees = []
    for number, tree in enumerate(stored["learner"]["gradient_booster"]["model"]["trees"]):
        conditions = np.array(tree["split_conditions"], dtype=np.float32)
        # XGBoost goes left strictly below its threshold, and keeps leaf values in the same array.
        threshold = np.nextafter(conditions, np.float32(-np.inf))
        splits = tree["left_children"], tree["right_children"], tree["split_indices"], threshold
        trees.append((*splits, _in_turn(conditions, number, n_classes), tree["sum_hessian"]))
    joined = _joined(trees, _link(n_classes))
    margin = np.ravel(estimator.predict(X[:1], output_margin=True))
    return replace(joined, bias=margin - joined.scores(X[:1])[0])


def _lightgbm(estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Predictor:
    trees = []
    for number, tree in enumerate(estimator.booster_.dump_model()["tree_info"]):
        nodes, left = [tree["tree_structure"]], []
        for node in nodes:
            left.append(len(nodes) if "left_child" in node else -1)
            nodes += [node[side] for side in ("left_child", "right_child") if side in node]
        feature, threshold, value = (
            [node.get(key, 0) for node in nodes]
            for key in ("split_feature", "threshold", "leaf_value")
        )
        cover = [node.get("internal_count") or node.get("leaf_count", 1) for node in nodes]
        values = _in_turn(value, number, n_classes)
        trees.append((left, np.add(left, 1), feature, threshold, values, cover))
    return _joined(trees, _link(n_classes))


_CONVERTERS: dict[str, Callable[[Any, np.ndarray, np.ndarray, int], Predictor]] = {
    "SVR": _svr,
    "GaussianProcess": _gaussian_process,
    "KernelRidge": _polynomial,
    "Forest": _forest,
    "RandomForest": _forest,
    "ExtraTrees": _forest,
    "DecisionTree": _forest,
    "XGB": _xgboost,
    "LGBM": _lightgbm,
    "MLP": _perceptron,
    "Neighbours": _neighbours,
}
