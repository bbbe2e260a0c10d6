"""One worker's job: prepare a training set, fit estimators on it and predict every sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from aerotrait.core.threads import quietly_on_one_thread
from aerotrait.modelling.model.fitted import Decoding, Fitted
from aerotrait.modelling.model.predictors import outputs_of
from aerotrait.modelling.model.preparation import Preparation, standardised
from aerotrait.modelling.search.conversion import portable
from aerotrait.modelling.search.resamplers import resample
from aerotrait.modelling.search.setups import Setup, build, first_trees, limits_answered


@dataclass(frozen=True, eq=False)
class Dataset:
    """All samples of an experiment as arrays. `n_classes` is 0 for a quantity."""

    X: np.ndarray
    y: np.ndarray
    n_classes: int
    categorical: np.ndarray
    seed: int
    bound_features: bool = True


@dataclass(frozen=True, eq=False)
class Job:
    """Fits that share their training rows, columns and resampler.

    The setups of a series can share fits. Each comes with whether its model is to be kept, and is
    then alone in its series.
    """

    data: Dataset
    train: np.ndarray
    columns: np.ndarray
    resampler: str
    series: list[list[tuple[Setup, bool]]]


@dataclass(frozen=True, eq=False)
class Outcome:
    """A fit's outputs for every sample, and its model if kept; or why it failed."""

    outputs: np.ndarray | None = None
    model: Fitted | None = None
    failure: str | None = None


def reason(error: Exception) -> str:
    """The first line of an error, for the record of a failed candidate."""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"


def run_job(job: Job) -> list[Outcome]:
    """An outcome for each setup, in order. Whatever an estimator raises becomes its failure."""
    with quietly_on_one_thread():
        try:
            training = _TrainingSet(job)
        except Exception as error:
            return [Outcome(failure=reason(error)) for series in job.series for _ in series]
        outcomes: list[Outcome] = []
        for series in job.series:
            try:
                outcomes += training.fit_series(series)
            except Exception as error:
                outcomes += [Outcome(failure=reason(error))] * len(series)
        return outcomes


def _finite(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise ValueError("its predictions are not finite")
    return outputs


class _TrainingSet:
    def __init__(self, job: Job) -> None:
        self.data = data = job.data
        raw = data.X[:, job.columns]
        self.preparation = Preparation.learn(raw[job.train], data.bound_features)
        self.all_rows = self.preparation.apply(raw)
        categorical = data.categorical[job.columns][self.preparation.kept]
        self.X, self.y, self.weights = resample(
            job.resampler, self.all_rows[job.train], data.y[job.train], categorical, data.seed
        )

    def fit_series(self, series: list[tuple[Setup, bool]]) -> list[Outcome]:
        setups = [setup for setup, _ in series]
        y, decoding = self._encoded(setups[0].scale_target)
        n_classes = len(decoding.matrix) if self.data.n_classes else 0
        if n_classes == 1:
            setups = [Setup("sklearn.dummy.DummyClassifier", {})] * len(setups)
        outcomes = {}
        for answered, estimator, training in self._fits(setups, y):
            outputs: dict[int, np.ndarray] = {}
            for number in answered:
                if (trees := setups[number].trees) not in outputs:
                    options = first_trees(estimator, trees) if trees else {}
                    found = outputs_of(estimator, self.all_rows, n_classes, **options)
                    outputs[trees] = decoding.apply(_finite(found))
                model = None
                if series[number][1]:
                    predictor = portable(estimator, *training, n_classes)
                    # As it is read back, so that stored and fresh fits agree to the last bit.
                    stored = Fitted(self.preparation, predictor, decoding).to_bytes()
                    model = Fitted.from_bytes(stored)
                outcomes[number] = Outcome(outputs[trees], model)
        return [outcomes[number] for number in range(len(series))]

    def _fits(
        self, setups: list[Setup], y: np.ndarray
    ) -> Iterator[tuple[list[int], Any, tuple[np.ndarray, np.ndarray]]]:
        """The fewest fits for the setups: those it answers, the estimator and its training data."""
        left = sorted(range(len(setups)), key=lambda number: -setups[number].limit)
        while left:
            setup, trees = setups[left[0]], max(setups[number].trees for number in left)
            largest = setup.changed(n_estimators=trees) if trees else setup
            estimator = build(largest, bool(self.data.n_classes), self.data.seed, len(y))
            training = self._fit(estimator, self.X, y)
            count = limits_answered(estimator, [setups[number].limit for number in left])
            yield left[:count], estimator, training
            left = left[count:]

    def _encoded(self, scale_target: bool) -> tuple[np.ndarray, Decoding]:
        if self.data.n_classes:
            present, y = np.unique(self.y, return_inverse=True)
            return y, Decoding(np.eye(self.data.n_classes)[present], np.zeros(self.data.n_classes))
        y, mean, scale = standardised(self.y) if scale_target else (self.y, 0.0, 1.0)
        return y, Decoding(np.array([[scale]]), np.array([mean]))

    def _fit(self, estimator: Any, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        options = {}
        if self.weights is not None and has_fit_parameter(estimator, "sample_weight"):
            options["sample_weight"] = self.weights
        elif self.weights is not None:
            copies = np.round(self.weights / self.weights.min()).astype(int)
            X, y = X.repeat(copies, axis=0), y.repeat(copies)
        # A copy, since some estimators write into their input and the next fit needs it.
        estimator.fit(X.copy(), y.copy(), **options)
        return X, y
