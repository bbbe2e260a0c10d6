"""A methods paragraph, written from what a model's card says was done."""

import platform
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import distributions
from typing import Any

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.wording import SIMULATED, counted, metric_name, score
from aerotrait.modelling.skill import RESAMPLES
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.schema.masks import Mask
from aerotrait.settings.schema.search import Explanations, Search
from aerotrait.tracking.card import Card

_PARTS = ("group", "selector", "resampler", "algorithm")
_LABELS = (*_PARTS, "candidate", "validation")
_LIBRARIES = (
    *("aerotrait", "numpy", "scipy", "pandas", "rasterio", "scikit-learn", "imbalanced-learn"),
    *("xgboost", "xgboost-cpu", "lightgbm", "optuna", "shap"),
)
_FAMILIES = {
    "bands": "spectral bands",
    "vi": "vegetation indices",
    "rgb": "RGB descriptors",
    "dsm": "the surface model's spread",
    "elevation": "absolute elevation",
    "height": "crop height",
    "thermal": "temperature",
    "cover": "canopy cover",
    "table": "the table's other columns",
    "texture": "grey-level co-occurrence texture",
}
_MASKS = {
    "threshold": "thresholds",
    "slic": "SLIC superpixels and thresholds",
    "chan_vese": "Chan-Vese segmentation",
    "raster": "a supplied raster",
}


def what_ran(runs: Sequence[Mapping[str, Any]], features: Sequence[str]) -> dict[str, Any]:
    """The defaults as they came out, from the runs' parameters, and the software's versions."""
    candidates = [run for run in runs if "group" in run]
    names = [FeatureName.parse(column) for column in features]
    indices = (name.image for name in names if name.family in ("vi", "rgb") and name.statistic)
    installed = {name: own.version for name in _LIBRARIES for own in distributions(name=name)}
    return {
        "compared": {part: [*dict.fromkeys(run[part] for run in candidates)] for part in _PARTS},
        "algorithms": {
            run["algorithm"]: {key: value for key, value in run.items() if key not in _LABELS}
            for run in candidates
        },
        "families": dict(Counter(name.family or "other" for name in names)),
        "indices": list(dict.fromkeys(indices)),
        "software": {"Python": platform.python_version(), **installed},
    }


def methods_paragraph(card: Card, number: int, trained_on: pd.DataFrame) -> str:
    """How version `number` of a model was made. `trained_on` has its samples' trials and dates."""
    sentences = (_data(card, trained_on), _features(card), _search(card), _validation(card))
    return " ".join([*(text for part in sentences for text in part), *_origin(card, number)])


def _all(items: Iterable[object]) -> str:
    return listing(items, 60)


def _data(card: Card, trained_on: pd.DataFrame) -> Iterator[str]:
    metrics, trait = card.metrics, card.trait
    if card.simulated:
        yield f"This model was trained on {SIMULATED}."
    kind = f"in the classes {_all(trait.classes)}" if trait.classes else trait.unit
    repeated = metrics.n_samples != metrics.n_plots
    samples = f" ({counted(metrics.n_samples, 'sample')})" if repeated else ""
    yield (
        f"The trait {card.trait_name}{f' ({kind})' if kind else ''} was modelled on "
        f"{counted(metrics.n_plots, 'plot')}{samples} of {_all(trained_on['trial'].unique())}."
    )
    if axis := card.season_axis:
        days = _all(f"{position:g}" for position in axis.axis)
        unit = "days" if axis.unit == "days" else f"degree-days above {axis.base_c:g} °C"
        yield f"Each plot was one sample, with its features at {days} {unit} after sowing."
        if axis.green_day:
            yield (
                f"Each trial's days were shifted so that the middle of the period in which its "
                f"median {axis.greenness} exceeded 80% of its peak fell on day {axis.green_day:g}."
            )
        if axis.relative:
            yield (
                "Features were split into the trial's mean (typ), without wild values, and each "
                "plot's difference from it (rel)."
            )
    elif "date" in trained_on:
        yield f"The imagery dates from {_all(sorted(trained_on['date'].astype('str').unique()))}."


def _features(card: Card) -> Iterator[str]:
    recipe, ran = card.recipe, card.metrics.methods
    if card.metrics.satellite is not None:
        yield "Features came from Sentinel-2 L2A pixels."
        if labels := card.metrics.satellite.get("labels"):
            yield (
                f"The model learned from {counted(card.metrics.n_pixels, 'pixel')} labelled by "
                f"the drone model of experiment {labels['experiment']}, which saw no record of a "
                "held-out field, and was scored against the field measurements."
            )
    elif card.plot_side_m is None:
        yield "Features were read from tables, with a value for each plot and flight."
    else:
        masks = [_mask(recipe.mask), *(f"{k}: {_mask(m)}" for k, m in recipe.mask.layers.items())]
        yield (
            f"Pixels whose centre lay in a plot ({'; '.join(masks)}) were summarised by these "
            f"statistics: {_all(recipe.statistics)}."
        )
    if families := ran.get("families"):
        parts = (f"{count:,} of {_FAMILIES.get(name, name)}" for name, count in families.items())
        yield f"The model reads {counted(sum(families.values()), 'feature')}: {_all(parts)}."
    if ran.get("indices"):
        yield f"Its indices and descriptors are {_all(ran['indices'])}."


def _mask(mask: Mask) -> str:
    if mask.method == "none":
        return "no canopy mask"
    indices = _all(filter(None, (mask.vegetation, mask.soil, mask.shadow)))
    return f"canopy found by {_MASKS.get(mask.method, mask.method)}" + (
        indices and f" of {indices}"
    )


def _search(card: Card) -> Iterator[str]:
    search, metrics = card.search, card.metrics
    ran = metrics.methods
    algorithms = [_algorithm(search, *each) for each in ran.get("algorithms", {}).items()]
    described = {**ran.get("compared", {}), "algorithm": algorithms}
    parts = [f"{part}s: {_all(own)}" for part, own in described.items() if own and own != ["none"]]
    failed = f"; {metrics.n_failed} failed" if metrics.n_failed else ""
    detail = f" ({'; '.join(parts)}{failed})" if parts else ""
    yield f"The search compared {counted(metrics.n_candidates, 'candidate')}{detail}."
    if search.bound_features:
        yield "Feature values far outside the training range were bounded."
    goal = f"highest {metric_name(search.class_metric)}" if card.trait.classes else "lowest RMSE"
    if search.rule == "winner":
        rule = f"Each outer fold chose the candidate with the {goal} in its inner folds"
    else:
        rule = (
            f"Each outer fold averaged up to {search.ensemble_size} candidates whose inner error "
            f"was within {search.ensemble_margin:.0%} of the one with the {goal}"
        )
    members = (name + _settings(own) for name, own in metrics.members.items())
    yield f"{rule}; the final model, refitted on all samples, is {' + '.join(members)}."


def _algorithm(search: Search, label: str, ran: Mapping[str, Any]) -> str:
    named = (
        own for own in search.algorithms or () if label in (own.label, own.name.split(".")[-1])
    )
    trials = next((own.tuning for own in named if own.tuning), search.tuning).trials
    how = {"grid": " tuned by grid search", "tpe": f" tuned by {trials} TPE trials"}
    fixed = {key: value for key, value in ran.items() if key != "tuning"}
    return label + _settings(fixed) + how.get(ran["tuning"], "")


def _settings(settings: Mapping[str, Any]) -> str:
    shown = (f"{k} = {f'{v:.3g}' if isinstance(v, float) else v}" for k, v in settings.items())
    return f" [{_all(shown)}]" if settings else ""


def _validation(card: Card) -> Iterator[str]:
    metrics, given = card.metrics, card.search.validation
    by = f" by {tag}" if (tag := metrics.validation_tag) else ""
    folds = counted(metrics.n_folds, "outer fold")
    if metrics.validation == "holdout":
        folds = f"a test set of {counted(metrics.n_tested, 'sample')}"
    buffer = f", with a buffer of {given.buffer_m:g} m" if given.buffer_m else ""
    yield (
        f"Accuracy was estimated by nested {metrics.validation} validation{by} ({folds}{buffer}"
        f"), in which every learned step saw training rows only: {metrics.accuracy}."
    )
    yield (
        f"Its 95% intervals come from {RESAMPLES:,} bootstrap resamples by "
        f"{metrics.bootstrap_unit}."
    )
    if metrics.new_trials:
        rs = (f"{name} {score(own.get('r'))}" for name, own in metrics.new_trials.items())
        yield f"With its season held out, r within each trial was: {_all(rs)}."
    kind = "Sets of plausible classes" if card.trait.classes else "Prediction intervals"
    yield (
        f"{kind} ({card.search.level:.0%}) are cross-conformal (CV+), and the model's domain is "
        "its area of applicability, by importance-weighted distance to the training samples."
    )
    if explain := card.search.explain:
        repeats = (Explanations() if explain is True else explain).repeats
        yield f"The final model was explained by SHAP values and {repeats} permutations."


def _origin(card: Card, number: int) -> Iterator[str]:
    if software := card.metrics.methods.get("software"):
        yield f"Software: {_all(f'{name} {own}' for name, own in software.items())}."
    yield (
        f"Model {card.name} version {number}, seed {card.seed}, model digest {card.digest}, data "
        f"digest {card.data_digest}, commit {card.commit}."
    )
