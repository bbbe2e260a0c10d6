"""An estimator's settings: building it from them, and telling when one fit answers several."""

import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import is_classifier, is_regressor

from aerotrait.modelling.search.estimators import Forest

# Below this, XGBoost's histograms have more bins than there are rows to fill them.
_EXACT_BELOW_ROWS = 400
_EXACT_SETTINGS = {
    *("objective", "learning_rate", "max_depth", "min_child_weight", "gamma", "max_delta_step"),
    *("subsample", "colsample_bytree", "colsample_bylevel", "reg_alpha", "reg_lambda"),
    *("base_score", "scale_pos_weight", "random_state", "n_jobs", "verbosity"),
}
# The estimators that add trees one by one, with the setting that limits the size of a tree.
_SIZE_LIMITS = {
    "xgboost.XGB": "max_depth",
    "lightgbm.LGBM": "num_leaves",
    f"{Forest.__module__}.Forest": "max_depth",
}


@dataclass(frozen=True)
class Setup:
    """An estimator's import path and arguments.

    The first trees of a fit are the model with fewer trees, and a limit on their size that no tree
    reaches changes nothing. So setups that differ only in `trees` and `limit` can share fits.
    """

    path: str
    settings: dict[str, Any]
    scale_target: bool = True

    @property
    def trees(self) -> int:
        """The number of trees, or 0 if fits cannot be shared."""
        # Other boosters, such as DART, rework their earlier trees.
        plain = not {"booster", "boosting_type", "boosting"} & set(self.settings)
        return self._whole("n_estimators") if plain and self._limit_key else 0

    @property
    def limit(self) -> int:
        """The limit on the size of a tree, or 0."""
        return self._whole(self._limit_key) if self.trees else 0

    @property
    def series(self) -> "Setup":
        """What this has in common with the setups that it can share fits with."""
        varied = {"n_estimators": self.trees, self._limit_key: self.limit}
        return self.changed(**{key: "any" for key, value in varied.items() if value})

    @property
    def _limit_key(self) -> str:
        return _SIZE_LIMITS.get(family(self.path), "")

    def _whole(self, key: str) -> int:
        value = self.settings.get(key)
        return value if isinstance(value, int) and value > 1 else 0

    def changed(self, **settings: Any) -> "Setup":
        """With these settings replaced, and all in one order so that equal setups read alike."""
        return replace(self, settings=dict(sorted((self.settings | settings).items())))


def family(name: str) -> str:
    """What the names of a regressor and its classifier have in common."""
    return re.sub("(Regressor|Classifier)$", "", name)


def build(setup: Setup, classify: bool, seed: int, n_rows: int) -> Any:
    """The unfitted estimator, seeded, silent and on one thread."""
    kind = pkgutil.resolve_name(setup.path)
    if not (isinstance(kind, type) and hasattr(kind, "fit") and hasattr(kind, "get_params")):
        raise TypeError(f"{setup.path} is not a scikit-learn estimator")
    estimator = kind(**setup.settings)
    if (is_regressor if classify else is_classifier)(estimator):
        raise TypeError(f"{setup.path} cannot predict {'classes' if classify else 'a quantity'}")
    ours: dict[str, Any] = (
        {"random_state": seed} if "random_state" in estimator.get_params() else {}
    )
    if setup.path.startswith("xgboost."):
        ours |= {"n_jobs": 1, "verbosity": 0}
        if n_rows < _EXACT_BELOW_ROWS and _suits_exact(estimator.get_xgb_params()):
            ours["tree_method"] = "exact"
    if setup.path.startswith("lightgbm."):
        ours |= {"n_jobs": 1, "verbose": -1, "force_col_wise": True, "deterministic": True}
    return estimator.set_params(**{k: v for k, v in ours.items() if k not in setup.settings})


def _suits_exact(settings: dict[str, Any]) -> bool:
    """XGBoost's exact method refuses or ignores some settings, so it gets only those it knows."""
    given = {key for key, value in settings.items() if value is not None}
    return given <= _EXACT_SETTINGS and settings.get("max_depth") != 0


def first_trees(estimator: Any, count: int) -> dict[str, Any]:
    """The argument that makes a forest or booster predict from its first trees."""
    if isinstance(estimator, Forest):
        return {"n_estimators": count}
    is_xgboost = hasattr(estimator, "get_booster")
    return {"iteration_range": (0, count)} if is_xgboost else {"num_iteration": count}


def _tree_sizes(estimator: Any) -> Iterator[int]:
    """The sizes of a forest's or booster's trees, as its `limit` counts them.

    Reading all of XGBoost's takes a fifth as long as growing them, so they come as they are needed.
    """
    if isinstance(estimator, Forest):
        yield from (tree.max_depth for tree in estimator.trees_)
    elif hasattr(estimator, "get_booster"):
        for one_round in estimator.get_booster():
            yield max(map(len, re.findall("\t+", "".join(one_round.get_dump()))), default=0)
    else:
        text = estimator.booster_.model_to_string()
        yield from map(int, re.findall(r"^num_leaves=(\d+)", text, re.MULTILINE))


def limits_answered(estimator: Any, limits: list[int]) -> int:
    """How many of these limits, largest first, give the same trees as the first one did."""
    count = len(limits)
    own, sizes = limits.count(limits[0]), _tree_sizes(estimator)
    while count > own and (size := next(sizes, None)) is not None:
        count = min(count, max(own, sum(limit > size for limit in limits)))
    return count
