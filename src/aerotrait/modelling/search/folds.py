"""Validation schemes: which samples are held out together. No plot ever lies on both sides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.samples import COORDINATES, GRID, Samples
from aerotrait.settings.schema.search import Validation

FEWEST_TRAINING_PLOTS = 3
# Beyond this, fresh inner folds take fewer fits than reusing the other outer folds.
_MOST_REUSED_FOLDS = 20
_MOST_FOLDS = 500


@dataclass(frozen=True, eq=False)
class Fold:
    """Masks of the training and the held-out samples. A sample may be in neither."""

    train: np.ndarray
    test: np.ndarray

    def is_trainable(self, samples: Samples) -> bool:
        return len(np.unique(samples.plots[self.train])) >= FEWEST_TRAINING_PLOTS


def resolve(validation: Validation, samples: Samples) -> Validation:
    """The settings with `auto` replaced by the scheme that suits these samples."""
    samples.require_tags(filter(None, [validation.group, validation.leave_out]), "validation")
    if validation.scheme != "auto":
        return validation
    if validation.group or validation.leave_out:
        scheme = "group" if validation.group else "leave_out"
    elif samples.info["trial"].nunique() > 2:
        return validation.model_copy(update={"scheme": "group", "group": "trial"})
    else:
        scheme = "spatial" if samples.placed else "stratified" if samples.classes else "random"
    return validation.model_copy(update={"scheme": scheme})


def split(samples: Samples, validation: Validation, seed: int) -> list[Fold]:
    """The outer folds of a resolved scheme. No sample is held out twice."""
    folds = _split(samples, validation, seed)
    if not all(fold.is_trainable(samples) for fold in folds):
        remedy = "Reduce validation.buffer_m" if validation.buffer_m else "Choose another scheme"
        raise AerotraitError(
            f"Under {validation.scheme} validation, one round of testing has fewer than "
            f"{FEWEST_TRAINING_PLOTS} plots left to train on. {remedy}, or measure more plots."
        )
    return folds


def inner_folds(
    samples: Samples, train: np.ndarray, outer: list[Fold], validation: Validation, seed: int
) -> list[Fold]:
    """Folds within one training set, for choosing settings and candidates.

    The other outer folds serve where they can: two outer folds then share each inner training set.
    """
    reused = [Fold(fold.train & train, fold.test & train) for fold in outer]
    reused = [fold for fold in reused if fold.test.any() and fold.is_trainable(samples)]
    if validation.inner_folds is None and 2 <= len(reused) <= _MOST_REUSED_FOLDS:
        return reused
    part = samples.take(train)
    for scheme in _inner_schemes(part, validation):
        folds = [fold for fold in _split(part, scheme, seed) if fold.is_trainable(part)]
        if len(folds) >= 2:
            return [Fold(_widened(f.train, train), _widened(f.test, train)) for f in folds]
    raise AerotraitError(
        f"A training set of {part.n_plots} plots is too small to choose a model in. Measure more "
        "plots, or hold fewer out at a time (validation.folds, buffer_m or test_share)."
    )


def _inner_schemes(part: Samples, validation: Validation) -> list[Validation]:
    """Schemes for a training set, from the one most like the outer scheme to the plainest."""
    count = validation.inner_folds or max(min(validation.folds, 5), 3)
    plain = Validation(scheme="stratified" if part.classes else "random", folds=count)
    tag = validation.group or validation.leave_out
    if tag and part.count([tag]) > 1:
        alike = Validation(scheme="group", group=tag, folds=count, buffer_m=validation.buffer_m)
    elif tag:
        alike = resolve(Validation(folds=count, buffer_m=validation.buffer_m), part)
    elif validation.scheme == "holdout":
        alike = plain
    else:
        alike = validation.model_copy(update={"folds": count})
    return [alike, plain]


def _split(samples: Samples, validation: Validation, seed: int) -> list[Fold]:
    folds = SPLITTERS[validation.scheme](samples, validation, np.random.RandomState(seed))
    folds = [fold for fold in folds if fold.test.any()]
    return [_buffered(f, samples, validation.buffer_m) if validation.buffer_m else f for f in folds]


def _widened(mask: np.ndarray, within: np.ndarray) -> np.ndarray:
    wide = within.copy()
    wide[within] = mask
    return wide


def _by_label(labels: np.ndarray) -> list[Fold]:
    return [Fold(labels != label, labels == label) for label in np.unique(labels)]


def _cut(order: np.ndarray, count: int) -> np.ndarray:
    """Label the items 0 to count − 1, in runs of equal length along the given order."""
    lengths = [len(run) for run in np.array_split(order, count)]
    return np.arange(count).repeat(lengths)[np.argsort(order)]


def _random(samples: Samples, validation: Validation, rng: np.random.RandomState) -> list[Fold]:
    return _by_label(_cut(rng.permutation(samples.n_plots), validation.folds)[samples.plots])


def _by_level(samples: Samples, rng: np.random.RandomState) -> np.ndarray:
    """Each plot's place when plots are sorted by class or quintile, at random within those."""
    level = pd.Series(samples.y).groupby(samples.plots).mean()
    if not samples.classes:
        level = np.ceil(level.rank(pct=True) * 5)
    return np.argsort(np.lexsort([rng.permutation(len(level)), level.to_numpy()]))


def _stratified(samples: Samples, validation: Validation, rng: np.random.RandomState) -> list[Fold]:
    return _by_label((_by_level(samples, rng) % validation.folds)[samples.plots])


def _spatial(samples: Samples, validation: Validation, rng: np.random.RandomState) -> list[Fold]:
    """Cut each trial into adjacent blocks along its principal axis. Fold k is every block k."""
    centres = (
        pd.DataFrame(_coordinates(samples, or_grid=True)).groupby(samples.plots).mean().to_numpy()
    )
    trials = pd.Series(samples.codes(["trial"])).groupby(samples.plots).first().to_numpy()
    blocks = np.empty(len(centres), dtype=int)
    for trial in np.unique(trials):
        centred = centres[trials == trial] - centres[trials == trial].mean(axis=0)
        axis = np.linalg.svd(centred, full_matrices=False)[2][0]
        # The sign of a singular vector, and rounding among plots in line, vary by platform.
        along = np.round(centred @ (axis * np.sign(axis[np.abs(axis).argmax()])), 6)
        blocks[trials == trial] = _cut(np.argsort(along, kind="stable"), validation.folds)
    return _by_label(blocks[samples.plots])


def _group(samples: Samples, validation: Validation, rng: np.random.RandomState) -> list[Fold]:
    """Deal a tag's values, largest first, each to the fold that is smallest so far."""
    values = _tag_codes(samples, str(validation.group))
    sizes = np.bincount(values)
    filled, labels = np.zeros(validation.folds), np.empty(len(sizes), dtype=int)
    for value in np.lexsort([rng.permutation(len(sizes)), -sizes]):
        labels[value] = filled.argmin()
        filled[labels[value]] += sizes[value]
    return _with_plots_apart(_by_label(labels[values]), samples, validation, rng)


def _leave_out(samples: Samples, validation: Validation, rng: np.random.RandomState) -> list[Fold]:
    tag = str(validation.leave_out)
    values = _tag_codes(samples, tag)
    if values.max() >= _MOST_FOLDS:
        raise AerotraitError(
            f"{tag} has {values.max() + 1} values, and at most {_MOST_FOLDS} can be left out one "
            f"at a time. Use validation: {{group: {tag}}}."
        )
    return _with_plots_apart(_by_label(values), samples, validation, rng)


def _holdout(samples: Samples, validation: Validation, rng: np.random.RandomState) -> list[Fold]:
    if validation.group:
        values = _tag_codes(samples, validation.group)
        places = rng.permutation(values.max() + 1)[values]
    else:
        places = _by_level(samples, rng)[samples.plots]
    total = places.max() + 1
    count = np.clip(round(total * validation.test_share), 1, total - 1)
    test = np.isin(places, ((np.arange(count) + 0.5) * total / count).astype(int))
    return _with_plots_apart([Fold(~test, test)], samples, validation, rng)


def _with_plots_apart(
    folds: list[Fold], samples: Samples, validation: Validation, rng: np.random.RandomState
) -> list[Fold]:
    """Where a tag such as stage puts a plot on both sides, hold plots out as well as the tag."""
    plots = samples.plots
    if not any(np.isin(plots[fold.test], plots[fold.train]).any() for fold in folds):
        return folds
    blocks = (_spatial if samples.placed else _random)(samples, validation, rng)
    return [Fold(f.train & block.train, f.test & block.test) for f in folds for block in blocks]


def _tag_codes(samples: Samples, tag: str) -> np.ndarray:
    values = samples.codes([tag])
    if values.max() == 0:
        raise AerotraitError(
            f'Every sample has {tag} = "{samples.info[tag].iloc[0]}", so none can be held out by '
            "it. Validate by another tag, or use validation: spatial."
        )
    return values


def _coordinates(samples: Samples, or_grid: bool = False) -> np.ndarray:
    metres, lines = (
        samples.info.reindex(columns=names).to_numpy(dtype=float, na_value=np.nan)
        for names in (COORDINATES, GRID)
    )
    positions = np.where(np.isnan(metres) & or_grid, lines, metres)
    if (unplaced := ~np.isfinite(positions).all(axis=1)).any():
        raise AerotraitError(
            f"Spatial blocks and buffers need every plot's position, and {unplaced.sum()} samples "
            f"have none (the first is plot {samples.info['plot_id'][unplaced].iloc[0]}). Give "
            "coordinates (--xy), or use validation: random."
        )
    return positions


def _buffered(fold: Fold, samples: Samples, buffer_m: float) -> Fold:
    # Positions in two trials are not comparable. A third coordinate puts them out of reach.
    points = np.column_stack([_coordinates(samples), samples.codes(["trial"]) * 2 * buffer_m])
    distance_m = KDTree(points[fold.test]).query(points)[0]
    return Fold(fold.train & (distance_m > buffer_m), fold.test)


SPLITTERS: dict[str, Callable[[Samples, Validation, np.random.RandomState], list[Fold]]] = {
    "spatial": _spatial,
    "random": _random,
    "stratified": _stratified,
    "group": _group,
    "leave_out": _leave_out,
    "holdout": _holdout,
}
