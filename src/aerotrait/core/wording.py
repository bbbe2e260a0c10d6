"""Results in plain words. Nothing heavy is imported, so that printing them is quick."""

from collections.abc import Mapping
from typing import Any

SIMULATED = "SIMULATED data"


def number(value: float | None) -> str:
    """Three significant digits, without an exponent for the sizes that traits have.

    >>> number(0.002346), number(7.129), number(12345.6), number(None)
    ('0.00235', '7.13', '12,346', 'n/a')
    """
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def score(value: float | None) -> str:
    return "n/a" if value is None else f"{value:z.2f}"


def p_value(value: float) -> str:
    """A p-value with its sign of comparison.

    >>> p_value(0.0312), p_value(2e-9)
    ('p = 0.031', 'p < 0.001')
    """
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "plot"), counted(6197, "plot")
    ('1 plot', '6,197 plots')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def metric_name(metric: str) -> str:
    return {"r2": "R²", "rmse": "RMSE", "mae": "MAE"}.get(metric, metric.replace("_", " "))


def main_metric(metrics: Mapping[str, Any]) -> str:
    return "kappa" if "accuracy" in metrics["nested"] else "r2"


def accuracy(metrics: Mapping[str, Any]) -> str:
    """An experiment's nested accuracy, beside the baseline's."""
    nested, baseline = metrics["nested"], metrics["baseline"]
    if main_metric(metrics) == "kappa":
        return (
            f"kappa {score(nested.get('kappa'))}, accuracy {nested['accuracy']:.0%} "
            f"(always the commonest class: {baseline['accuracy']:.0%})"
        )
    unit = f" {metrics['unit']}" if metrics.get("unit") else ""
    return (
        f"R² {score(nested.get('r2'))}, RMSE {number(nested['rmse'])}{unit} "
        f"(always the mean: {number(baseline['rmse'])})"
    )


def tested(metrics: Mapping[str, Any]) -> str:
    """What an estimate rests on. A hold-out tests only some of what was measured.

    >>> tested({"n_plots": 70, "n_samples": 70, "n_tested": 14})
    '14 of 70 plots'
    >>> tested({"n_plots": 70, "n_samples": 140, "n_tested": 28})
    '28 of the 140 samples of 70 plots'
    """
    plots, samples, count = (metrics[f"n_{key}"] for key in ("plots", "samples", "tested"))
    if count >= samples:
        return f"{plots} plots"
    visits = f"the {samples} samples of " if samples > plots else ""
    return f"{count} of {visits}{plots} plots"


def among(metrics: Mapping[str, Any]) -> str:
    """The groups that skill was judged within, if any.

    >>> among({"within": {"by": ["trial", "nitrogen"]}}), among({})
    (' within each trial and nitrogen', '')
    """
    return f" within each {' and '.join(metrics['within']['by'])}" if "within" in metrics else ""


def treatment_hint(metrics: Mapping[str, Any]) -> str:
    """What to do where skill was judged within groups that the model may be meant to see."""
    if not (groups := metrics.get("within", {}).get("groups")):
        return ""
    return f" If it is meant to see {' or '.join(groups)}, name that under `treatments`."


def headline(metrics: Mapping[str, Any]) -> str:
    label = f" [{SIMULATED}]" if metrics.get("simulated") else ""
    metric, others = main_metric(metrics), ""
    if "within" in metrics:
        others = f"; {metric_name(metric)} {score(metrics['nested'].get('skill'))}{among(metrics)}"
    if new := metrics.get("new_varieties"):
        others += f"; {metric_name(metric)} {score(new.get(metric))} on varieties that it never saw"
    return (
        f"{accuracy(metrics)}, by nested {metrics['validation']} validation on "
        f"{tested(metrics)}{others}{label}"
    )
