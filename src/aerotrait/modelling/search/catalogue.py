"""The methods that a search can name. Light to import: every `dvc repro` checks against it."""

import importlib.util
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from aerotrait.core.errors import suggestion
from aerotrait.core.formats import current_modules
from aerotrait.settings.schema.search import Algorithm, Range, Search

Space = dict[str, list[Any] | Range]


@dataclass(frozen=True)
class Learner:
    """An algorithm: its estimators' import paths, fixed settings and default tuning space.

    The settings suit standardised features and a standardised trait.
    """

    regressor: str | None
    classifier: str | None
    settings: dict[str, Any] = field(default_factory=dict)
    space: Space = field(default_factory=dict)

    def path(self, classify: bool) -> str | None:
        return self.classifier if classify else self.regressor


def _log(low: float, high: float, points: int = 3) -> Range:
    return Range(low=low, high=high, log=True, points=points)


_OURS = "aerotrait.modelling.search.estimators"
_KERNELS = "aerotrait.modelling.search.kernels"
_FOREST = {"n_estimators": 500, "max_features": "sqrt", "min_samples_leaf": 2}
_FOREST_SPACE: Space = {"max_features": ["sqrt", 0.3], "min_samples_leaf": _log(1, 9)}
_BOOSTING = {"n_estimators": 500, "learning_rate": 0.03, "reg_lambda": 1.0}
_SUBSAMPLING = {"subsample": 0.85, "colsample_bytree": 0.85}
_BOOSTING_SPACE: Space = {"n_estimators": [100, 250, 500], "learning_rate": _log(0.02, 0.1, 2)}

ALGORITHMS = {
    "plsr": Learner(
        f"{_OURS}.CappedPLS", None, {"n_components": 10}, {"n_components": [1, 2, 3, 5, 7, 10]}
    ),
    "bayesian_ridge": Learner(f"{_OURS}.WideBayesianRidge", None),
    "ridge": Learner(f"{_OURS}.AutoRidge", None, {}, {"alpha": _log(0.01, 1e4, 7)}),
    "lasso": Learner(
        "sklearn.linear_model.Lasso", None, {"alpha": 0.03}, {"alpha": _log(0.003, 0.3, 5)}
    ),
    "elastic_net": Learner(
        "sklearn.linear_model.ElasticNet",
        None,
        {"alpha": 0.1, "l1_ratio": 0.3},
        {"alpha": _log(0.01, 1.0, 5), "l1_ratio": Range(low=0.1, high=0.9, points=2)},
    ),
    "polynomial": Learner(
        "sklearn.kernel_ridge.KernelRidge",
        None,
        {"kernel": "poly", "degree": 2, "alpha": 1.0},
        {"alpha": _log(0.001, 10.0, 5)},
    ),
    "svr": Learner(
        "sklearn.svm.SVR",
        None,
        {"C": 10.0, "gamma": "scale", "epsilon": 0.1},
        {"C": _log(0.3, 30.0, 5), "epsilon": Range(low=0.1, high=0.4, points=2)},
    ),
    "gaussian_process": Learner(f"{_KERNELS}.GaussianProcess", None),
    "weighted_ridge": Learner(f"{_KERNELS}.WeightedRidge", None),
    "weighted_gp": Learner(f"{_KERNELS}.GaussianProcess", None, {"weighted": True}),
    "weighted_logistic": Learner(
        None, f"{_KERNELS}.WeightedLogistic", {"C": 10.0}, {"C": _log(1.0, 100.0, 5)}
    ),
    "decision_tree": Learner(
        "sklearn.tree.DecisionTreeRegressor",
        "sklearn.tree.DecisionTreeClassifier",
        {"max_depth": 6, "min_samples_leaf": 5},
        {"max_depth": _log(2, 8), "min_samples_split": _log(5, 45)},
    ),
    "random_forest": Learner(
        f"{_OURS}.ForestRegressor", f"{_OURS}.ForestClassifier", _FOREST, _FOREST_SPACE
    ),
    "extra_trees": Learner(
        f"{_OURS}.ForestRegressor",
        f"{_OURS}.ForestClassifier",
        {**_FOREST, "splitter": "random", "bootstrap": False},
        _FOREST_SPACE,
    ),
    "xgboost": Learner(
        "xgboost.XGBRegressor",
        "xgboost.XGBClassifier",
        {**_BOOSTING, **_SUBSAMPLING, "max_depth": 3},
        {**_BOOSTING_SPACE, "max_depth": Range(low=2, high=6)},
    ),
    "lightgbm": Learner(
        "lightgbm.LGBMRegressor",
        "lightgbm.LGBMClassifier",
        {**_BOOSTING, **_SUBSAMPLING, "subsample_freq": 1, "num_leaves": 8, "min_child_samples": 5},
        {**_BOOSTING_SPACE, "num_leaves": _log(4, 16)},
    ),
    "neural_network": Learner(
        "sklearn.neural_network.MLPRegressor",
        "sklearn.neural_network.MLPClassifier",
        {"hidden_layer_sizes": [32], "solver": "lbfgs", "alpha": 10.0, "max_iter": 200},
        {"hidden_layer_sizes": [[16], [64]], "alpha": _log(0.3, 30.0)},
    ),
    "knn": Learner(
        f"{_OURS}.NeighboursRegressor",
        f"{_OURS}.NeighboursClassifier",
        {"n_neighbors": 5},
        {"n_neighbors": _log(3, 24, 4)},
    ),
    "logistic_regression": Learner(
        None,
        "sklearn.linear_model.LogisticRegression",
        {"C": 0.1, "max_iter": 300},
        {"C": _log(0.001, 10.0, 5)},
    ),
}
DEFAULT_REGRESSORS = ("weighted_ridge", "weighted_gp", "extra_trees")
DEFAULT_CLASSIFIERS = ("weighted_logistic", "random_forest")
# The default search averages several forests with other models, so each can be small. From this
# many samples on, it has these trees for a quantity and for classes. On real trials, a few trees on
# all rows do better than many on a part, so `max_rows` only bounds the size of the largest models.
# On a few hundred samples, 100 trees for classes cost up to 0.03 of kappa.
_DEFAULT_TREES = {0: (200, 500), 100: (50, 500), 1000: (25, 50)}
_DEFAULT_MAX_ROWS = 10_000

NONE = "none"
SELECTORS = (NONE, "pearson", "rfe", "cfs", "mrmr", "gra")
RESAMPLERS = (
    NONE,
    "smote",
    "smote_tomek",
    "smote_enn",
    "borderline_smote",
    "smote_nc",
    "adasyn",
    "class_weights",
)
SCHEMES = ("auto", "spatial", "random", "stratified", "group", "leave_out", "holdout")


def learner(name: str) -> Learner:
    """A built-in algorithm, or the estimator at an import path."""
    return ALGORITHMS.get(name) or Learner(current_modules(name), current_modules(name))


def is_ours(path: str) -> bool:
    return path.startswith("aerotrait.")


def algorithms_of(search: Search, classify: bool, n_samples: int = 0) -> list[Algorithm]:
    """The algorithms that the search names, or the default ones for this many samples."""
    *others, forest = DEFAULT_CLASSIFIERS if classify else DEFAULT_REGRESSORS
    trees = _DEFAULT_TREES[max(least for least in _DEFAULT_TREES if least <= n_samples)]
    size = {"n_estimators": trees[classify], "max_rows": _DEFAULT_MAX_ROWS}
    defaults = [*(Algorithm(name=name) for name in others), Algorithm(name=forest, settings=size)]
    return search.algorithms or defaults


def resamplers_of(search: Search, classify: bool) -> list[str]:
    """No resampling, then the resamplers that the search names, or the default one."""
    default = ["class_weights"] if classify else []
    return list(
        dict.fromkeys([NONE, *(default if search.resamplers is None else search.resamplers)])
    )


def check_search(search: Search, classify: bool) -> list[str]:
    """Every problem that shows without the data, each as a message with its remedy."""
    algorithms = algorithms_of(search, classify)
    selectors = [selector.name for selector in search.selectors]
    resamplers = resamplers_of(search, classify)
    problems = [text for each in algorithms if (text := _algorithm_problem(each, classify))]
    problems += _unknown("selector", selectors, SELECTORS)
    problems += _unknown("resampler", resamplers, RESAMPLERS)
    problems += _unknown("validation scheme", [search.validation.scheme], SCHEMES)
    problems += [
        f'The algorithm "{name}" is listed twice. Remove one, or give each its own label.'
        for name in _repeated(each.label or each.name for each in algorithms)
    ]
    problems += [
        f'The selector "{name}" is listed twice. Remove one.' for name in _repeated(selectors)
    ]
    problems += [
        f'Group {name} is empty. List its families or features, as in [bands, "vi_ndvi_*"].'
        for name, members in (search.groups or {}).items()
        if not members
    ]
    if not classify and len(resamplers) > 1:
        problems.append(
            "Resamplers balance classes, but this trait is a quantity. Remove resamplers, or give "
            "the trait classes."
        )
    return problems


def _algorithm_problem(algorithm: Algorithm, classify: bool) -> str | None:
    name, entry = algorithm.name, learner(algorithm.name)
    suited = [known for known, each in ALGORITHMS.items() if each.path(classify)]
    if name not in ALGORITHMS:
        # A card would hold the path of one of our classes. Only those of format 1 stay valid.
        is_internal = is_ours(name) and current_modules(name) == name
        if is_internal or "." not in name or not all(map(str.isidentifier, name.split("."))):
            return f'Unknown algorithm "{name}". {suggestion(name, suited)}'
        if importlib.util.find_spec(package := name.partition(".")[0]) is None:
            return f'The algorithm "{name}" needs the package {package}. Install it.'
    if not entry.path(classify):
        kind = "classes" if classify else "a quantity"
        return f'The algorithm "{name}" cannot predict {kind}. Choose from: {", ".join(suited)}.'
    method = algorithm.tuning.method if algorithm.tuning else None
    if method in ("grid", "tpe") and not (algorithm.space or entry.space):
        return f'The algorithm "{name}" has nothing to tune. Give it a space, or tuning: fixed.'
    if both := sorted(set(algorithm.settings) & set(algorithm.space or {})):
        return f'The algorithm "{name}" has {both[0]} in both settings and space. Remove one.'
    return None


def _unknown(kind: str, names: Iterable[str], valid: tuple[str, ...]) -> list[str]:
    return [
        f'Unknown {kind} "{name}". {suggestion(name, valid)}' for name in names if name not in valid
    ]


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
