"""The full search of each published study, as the keys that `study` stands for.

Where a study prints no grid, the algorithm's default space is used. docs/how-to/follow-a-study.md
has every other choice that a study leaves open.
"""

from typing import Any

_HOLDOUT = {"scheme": "holdout", "test_share": 0.2, "inner_folds": 5, "beside": []}
_TPE = {"method": "tpe", "trials": 50}


def _counts(most: int, choose: str) -> dict[str, Any]:
    return {"counts": list(range(1, most + 1)), "choose": choose}


def _depths(low: int, high: int) -> dict[str, Any]:
    return {"max_depth": {"low": low, "high": high, "log": True, "points": 6}}


_SOYBEAN_TRAITS = {
    "groups": {
        "G1": ["bands"],
        "G2": ["vi"],
        "G3": ["bands", "vi"],
        "G4": ["bands", "vi", "rgb"],
        "G5": ["bands", "vi", "dsm", "elevation"],
        "G6": ["bands", "vi", "rgb", "dsm", "elevation"],
    },
    "algorithms": {
        "plsr": {},
        "bayesian_ridge": {},
        "svr": {"scale_target": False},
        "random_forest": {},
        "extra_trees": {},
        "xgboost": {"settings": {"tree_method": "hist"}},
    },
    "validation": "spatial",
}

_WHEAT_SPAD = {
    "groups": {"spectral": ["band_*_mean", "vi_*_of_means"]},
    "selectors": {
        "cfs": {"measure": "symmetric_uncertainty"},
        "pearson": {"counts": "cfs", "measure": "symmetric_uncertainty"},
        "rfe": _counts(22, "forest"),
    },
    "tuning": "grid",
    "algorithms": {
        "elastic_net": {},
        "random_forest": {
            "settings": {"max_features": "log2"},
            "space": {"n_estimators": [100, 250, 500], "min_samples_leaf": [1, 3, 9]},
        },
        "neural_network": {},
        "xgboost": {},
    },
    "validation": _HOLDOUT,
}

_SOYBEAN_LODGING = {
    "groups": {"texture": ["texture"]},
    "selectors": {"rfe": _counts(14, "forest")},
    "resamplers": ["smote_tomek", "smote_enn", "borderline_smote", "adasyn"],
    "algorithms": {
        "xgboost": {"tuning": _TPE},
        "random_forest": {"tuning": "grid"},
        "knn": {"settings": {"n_neighbors": 3}},
        "neural_network": {
            "space": {"hidden_layer_sizes": [[16], [32], [64]], "max_iter": [100, 300]}
        },
    },
    "validation": _HOLDOUT,
}

_PENALTIES = {"alpha": [0, 0.01, 0.1, 1, 10, 100]}
_SPLITS = {"min_samples_split": {"low": 5, "high": 50, "step": 5}}
_TREES = {"n_estimators": {"low": 50, "high": 150, "step": 25}}
_BOOSTING = _TREES | {"learning_rate": [0.001, 0.005, 0.01, 0.05, 0.1]}
_TEA_PHYSIOLOGY = {
    "groups": {"colour": ["rgb"], "multispectral": ["bands", "vi"]},
    "selectors": dict.fromkeys(["pearson", "mrmr", "gra"], _counts(55, "fewest")),
    "algorithms": {
        "polynomial": {},
        "plsr": {"space": {"n_components": {"low": 2, "high": 55, "step": 1}}},
        "lasso": {"space": _PENALTIES, "scale_target": False},
        "ridge": {"space": _PENALTIES},
        "decision_tree": {"space": _depths(4, 100) | _SPLITS, "settings": {"min_samples_leaf": 1}},
        "random_forest": {"space": _TREES | _depths(3, 50) | _SPLITS},
        "xgboost": {"space": _BOOSTING | _depths(3, 25)},
        "lightgbm": {"space": _BOOSTING | {"num_leaves": {"low": 50, "high": 150, "step": 10}}},
    },
    "validation": {"scheme": "random", "folds": 3, "beside": []},
}

_RYE_BIOMASS = {
    "groups": {"study": ["vi", "height_mean"]},
    "algorithms": ["random_forest", "xgboost"],
    "tuning": _TPE,
    "validation": {"group": "field", "folds": 5, "inner_folds": 3, "beside": []},
}

_ALL = {"rule": "winner", "bound_features": False}
SEARCHES: dict[str, dict[str, Any]] = {
    "soybean-traits": _ALL | _SOYBEAN_TRAITS,
    "wheat-spad": _ALL | _WHEAT_SPAD,
    "soybean-lodging": _ALL | _SOYBEAN_LODGING,
    "tea-physiology": _ALL | _TEA_PHYSIOLOGY,
    "rye-biomass": _ALL | _RYE_BIOMASS,
}
STUDY_KEYS = frozenset().union(*SEARCHES.values())
"""A study decides all of these, also where it leaves one at its default."""
