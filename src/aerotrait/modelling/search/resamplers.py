"""Remedies for imbalanced classes. They only ever see the training rows of one fit."""

from contextlib import suppress

import numpy as np

_NEIGHBOURS = 5
# Each resampler's oversampler and cleaner, by their names in imbalanced-learn.
_STEPS = {
    "smote": ("SMOTE", None),
    "smote_tomek": ("SMOTE", "TomekLinks"),
    "smote_enn": ("SMOTE", "EditedNearestNeighbours"),
    "borderline_smote": ("BorderlineSMOTE", None),
    "smote_nc": ("SMOTENC", None),
    "adasyn": ("ADASYN", None),
}


def resample(
    name: str, X: np.ndarray, y: np.ndarray, categorical: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The rows to train on, their classes and their weights. `categorical` masks X's columns."""
    if name == "none" or len(np.unique(y)) < 2:
        return X, y, None
    if name == "class_weights":
        return X, y, len(y) / (len(np.unique(y)) * np.bincount(y)[y])
    from imblearn import under_sampling

    oversampler, cleaner = _STEPS[name]
    if oversampler == "SMOTENC" and (categorical.all() or not categorical.any()):
        raise ValueError("smote_nc needs both categorical and numeric features in the group")
    X, y = _oversampled(oversampler, X, y, categorical, seed)
    if cleaner:
        clean = getattr(under_sampling, cleaner)(sampling_strategy="all").fit_resample(X, y)
        # Where classes overlap heavily, cleaning can leave nothing to tell apart.
        if len(np.unique(clean[1])) > 1:
            X, y = clean
    return X, y, None


def _oversampled(
    kind: str, X: np.ndarray, y: np.ndarray, categorical: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Grow each class on its own, so that a rare one limits no other's number of neighbours."""
    from imblearn import over_sampling

    special: dict[str, dict[str, object]] = {
        "SMOTENC": {"categorical_features": np.flatnonzero(categorical).tolist()},
        "BorderlineSMOTE": {"m_neighbors": min(2 * _NEIGHBOURS, len(y) - 1)},
    }
    counts, rows, labels = np.bincount(y), [X], [y]
    for label in np.flatnonzero((counts > 0) & (counts < counts.max())):
        options = {"sampling_strategy": {label: counts.max()}, "random_state": seed}
        sampler = over_sampling.RandomOverSampler(**options)  # a lone sample has no neighbour
        if counts[label] > 1:
            key = "n_neighbors" if kind == "ADASYN" else "k_neighbors"
            options[key] = min(_NEIGHBOURS, counts[label] - 1)
            sampler = getattr(over_sampling, kind)(**options, **special.get(kind, {}))
        # ADASYN raises when a class borders on no other, or is nearly large enough already.
        with suppress(*((RuntimeError, ValueError) if kind == "ADASYN" else ())):
            grown_X, grown_y = sampler.fit_resample(X, y)
            rows.append(grown_X[len(X) :])
            labels.append(grown_y[len(X) :])
    return np.concatenate(rows), np.concatenate(labels)
