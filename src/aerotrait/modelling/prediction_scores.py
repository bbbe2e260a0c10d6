"""Accuracy of predictions. Outputs are rows × 1 for a quantity, or rows × class probabilities."""

from typing import Any

import numpy as np
import pandas as pd

# The lower limit of each grade of RPD, after Viscarra Rossel.
_RPD_GRADES = {2.5: "excellent", 2.0: "very good", 1.8: "good", 1.4: "fair", 0.0: "very poor"}


def ratio(top: Any, bottom: Any) -> Any:
    """top / bottom, and NaN where that is undefined."""
    with np.errstate(all="ignore"):
        return np.where(bottom != 0, np.divide(top, bottom), np.nan)[()]


def scores(y: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
    """The main metrics. One that these samples leave undefined is NaN."""
    classify = outputs.shape[1] > 1
    found = class_scores(confusion(y, outputs)) if classify else _regression(y, outputs[:, 0])
    return {name: float(value) for name, value in found.items()}


def _regression(y: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    errors = predicted - y
    rmse = np.sqrt(np.mean(errors**2))
    variance = y.var() if np.ptp(y) else 0.0
    return {
        "r2": 1 - ratio(rmse**2, variance),
        "rmse": rmse,
        "mae": np.abs(errors).mean(),
        "bias": errors.mean(),
        "rrmse": 100 * ratio(rmse, abs(y.mean())),
        "rpd": ratio(np.sqrt(ratio(variance * len(y), len(y) - 1)), rmse),
    }


def mean_scores(each: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([found[name] for found in each])) for name in each[0]}


def rpd_grade(rpd: float) -> str:
    """The grade of a ratio of performance to deviation.

    >>> rpd_grade(1.9)
    'good'
    """
    return next(grade for lowest, grade in _RPD_GRADES.items() if rpd >= lowest)


def confusion(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Counts of observed (rows) by predicted (columns) class."""
    k = outputs.shape[1]
    return np.bincount(y * k + outputs.argmax(axis=1), minlength=k * k).reshape(k, k)


def class_scores(counts: np.ndarray) -> dict[str, Any]:
    """Metrics of a confusion matrix, or of each in a stack. Weighted kappa is quadratic."""
    observed, predicted = counts.sum(axis=-1), counts.sum(axis=-2)
    total, hits = observed.sum(axis=-1), np.diagonal(counts, axis1=-2, axis2=-1)
    chance = observed[..., :, None] * predicted[..., None, :] / total[..., None, None]
    steps = np.subtract.outer(*[np.arange(counts.shape[-1])] * 2)

    def kappa(cost: np.ndarray) -> Any:
        return 1 - ratio((counts * cost).sum(axis=(-2, -1)), (chance * cost).sum(axis=(-2, -1)))

    return {
        "accuracy": hits.sum(axis=-1) / total,
        "balanced_accuracy": np.nanmean(ratio(hits, observed), axis=-1),
        "kappa": kappa(steps != 0),
        "weighted_kappa": kappa(steps**2),
        "macro_f1": np.nanmean(ratio(2 * hits, observed + predicted), axis=-1),
    }


def per_class(y: np.ndarray, outputs: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest."""
    from sklearn.metrics import average_precision_score  # scoring a flight need not wait for it

    counts = confusion(y, outputs)
    hits, observed, predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    member = y[:, None] == np.arange(outputs.shape[1])
    rank_sums = (pd.DataFrame(outputs).rank().to_numpy() * member).sum(axis=0)
    precisions = [
        average_precision_score(member[:, k], outputs[:, k]) if observed[k] else np.nan
        for k in range(outputs.shape[1])
    ]
    return {
        "support": observed,
        "precision": ratio(hits, predicted),
        "recall": ratio(hits, observed),
        "f1": ratio(2 * hits, observed + predicted),
        "roc_auc": ratio(rank_sums - observed * (observed + 1) / 2, observed * (len(y) - observed)),
        "average_precision": np.array(precisions),
    }


def full_scores(y: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
    """The main metrics and those of ranking: Spearman's correlation, or means over the classes."""
    if outputs.shape[1] == 1:
        ranks = (pd.Series(own).rank().to_numpy() for own in (y, outputs[:, 0]))
        return scores(y, outputs) | {"spearman": correlation(*ranks)}
    means = pd.DataFrame(per_class(y, outputs))[["roc_auc", "average_precision"]].mean()
    return scores(y, outputs) | means.to_dict()


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r, or NaN if either side is constant."""
    first, second = first - first.mean(), second - second.mean()
    return float(ratio(first @ second, np.sqrt((first @ first) * (second @ second))))


def defined(metrics: dict[str, Any]) -> dict[str, Any]:
    """The metrics without the undefined ones, which JSON and MLflow's charts cannot hold."""
    return {k: v for k, v in metrics.items() if not isinstance(v, float) or np.isfinite(v)}
