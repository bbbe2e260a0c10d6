"""The searches as a competent user of scikit-learn writes them, each a process of its own."""

import time

import numpy as np
import pandas as pd
from search_tasks import SEED, perform
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

FOREST = {"n_estimators": 500, "max_features": "sqrt", "min_samples_leaf": 2, "random_state": SEED}
BOOSTING = {"subsample": 0.85, "colsample_bytree": 0.85, "random_state": SEED, "n_jobs": 1}
SIX = {
    "plsr": PLSRegression(10),
    "bayesian_ridge": BayesianRidge(),
    "svr": SVR(C=10),
    "random_forest": RandomForestRegressor(**FOREST),
    "extra_trees": ExtraTreesRegressor(**FOREST),
    "xgboost": XGBRegressor(n_estimators=500, max_depth=3, learning_rate=0.03, **BOOSTING),
}


def candidates(table, task):
    """Each candidate under random, spatial and nested validation. Gives the nested RMSE."""
    import mlflow

    y, blocks = table["y"].to_numpy(), np.arange(len(table)) * 5 // len(table)
    every = {
        f"{group} {name}": (
            table[columns].to_numpy(),
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), SIX[name]),
        )
        for group, columns in task["groups"].items()
        for name in task["algorithms"]
    }

    def predicted_by(cv, name, rows, groups=None):
        X, pipeline = every[name]
        options = {"groups": groups, "cv": cv, "n_jobs": task["cores"]}
        return cross_val_predict(pipeline, X[rows], y[rows], **options)

    def inner_rmse(name, rows):
        inner = predicted_by(LeaveOneGroupOut(), name, rows, blocks[rows])
        return root_mean_squared_error(y[rows], inner)

    mlflow.set_tracking_uri("sqlite:///peer.db")
    schemes = {
        "random": KFold(5, shuffle=True, random_state=SEED),
        "spatial": PredefinedSplit(blocks),
    }
    for name in every:
        for scheme, cv in schemes.items():
            log(mlflow, name, scheme, y, predicted_by(cv, name, blocks >= 0))
    nested = np.empty(len(y))
    for train in (blocks != block for block in range(5)):
        X, pipeline = every[min(every, key=lambda name, train=train: inner_rmse(name, train))]
        nested[~train] = clone(pipeline).fit(X[train], y[train]).predict(X[~train])
    log(mlflow, "selected", "nested", y, nested)
    return root_mean_squared_error(y, nested)


def log(mlflow, name, scheme, y, predicted):
    scores = {"r2": r2_score, "rmse": root_mean_squared_error, "mae": mean_absolute_error}
    with mlflow.start_run(run_name=name):
        mlflow.log_params({"candidate": name, "validation": scheme})
        mlflow.log_metrics({key: score(y, predicted) for key, score in scores.items()})
        table = pd.DataFrame({"observed": y, "predicted": predicted})
        mlflow.log_text(table.to_csv(), "predictions.csv")


def grids(table, task):
    """For each algorithm, its seconds and the mean squared error of each setting."""
    from lightgbm import LGBMRegressor

    leaves = {"subsample_freq": 1, "reg_lambda": 1.0, "min_child_samples": 5, "verbose": -1}
    estimators = {
        "random_forest": RandomForestRegressor(**FOREST),
        "xgboost": XGBRegressor(tree_method="exact", **BOOSTING),
        "lightgbm": LGBMRegressor(**leaves, **BOOSTING),
    }
    found = {}
    for name, grid in task["grids"].items():
        started, prefix = time.perf_counter(), type(estimators[name]).__name__.lower()
        search = GridSearchCV(
            make_pipeline(StandardScaler(), estimators[name]),
            {f"{prefix}__{key}": values for key, values in grid.items()},
            cv=PredefinedSplit(task["folds"]),
            scoring="neg_mean_squared_error",
            n_jobs=task["cores"],
            refit=False,
        ).fit(table.filter(like="vi_").to_numpy(), table["y"].to_numpy())
        found[name] = time.perf_counter() - started, list(-search.cv_results_["mean_test_score"])
    return found


def elimination(table, task):
    """The seconds to drop a fifth of the features at a time, by forests of 100 trees."""
    X, started = table.filter(like="_").to_numpy(), time.perf_counter()
    forest = RandomForestRegressor(**FOREST | {"n_estimators": 100})
    while (width := X.shape[1]) > 1:
        importance = forest.fit(X, table["y"]).feature_importances_
        X = X[:, np.argsort(importance)[max(1, width // 5) :]]
    return time.perf_counter() - started


if __name__ == "__main__":
    perform(candidates, grids, elimination)
