"""The measurements of an experiment: their spread, and how each feature correlates with them.

`samples` has a row for each sample, with its `trial`, `plot_id`, tags and `observed` value.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from aerotrait.modelling.samples import COORDINATES, GRID

PLOT = ["trial", "plot_id"]
EVERYTHING = "all"
MOST_LEVELS = 20
FEWEST_PLOTS = 4


def dividing_tags(samples: pd.DataFrame, first: Sequence[str] = ()) -> list[str]:
    """The tags with 2 to 20 values, starting with `first`. Of tags that divide alike, only one."""
    last = [name for name in ("trial", "date", "flight", "year") if name not in first]
    others = [n for n in samples if n not in ("plot_id", "observed", *COORDINATES, *GRID, *last)]
    found: dict[bytes, str] = {}
    for name in (name for name in dict.fromkeys([*first, *others, *last]) if name in samples):
        codes, values = pd.factorize(samples[name])
        if 1 < len(values) <= MOST_LEVELS:
            found.setdefault(codes.tobytes(), name)
    return list(found.values())


def varies_within_plots(samples: pd.DataFrame, tag: str) -> bool:
    return bool(samples.groupby(PLOT)[tag].nunique().max() > 1)


def measurements(samples: pd.DataFrame) -> pd.DataFrame:
    """Each once: two flights of one day, as at two altitudes, share their measurements."""
    return samples.drop_duplicates([name for name in (*PLOT, "date") if name in samples])


def in_order(levels: pd.Series) -> list[str]:
    """A tag's values: by size if they are numbers, and otherwise by the alphabet."""
    names = pd.Series(levels.dropna().unique())
    numbers = pd.to_numeric(names, errors="coerce")
    return list(names[(names if numbers.isna().any() else numbers).sort_values().index])


def _subsets(samples: pd.DataFrame, tags: Sequence[str]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    yield "", EVERYTHING, samples
    for tag in tags:
        for level in in_order(samples[tag]):
            yield tag, str(level), samples[samples[tag] == level]


def describe(
    samples: pd.DataFrame, tags: Sequence[str], classes: Sequence[str] = ()
) -> pd.DataFrame:
    """n, mean, min, max, SD and CV, or each class's count: in all, and for each value of a tag."""
    rows = []
    for tag, level, own in _subsets(samples, tags):
        values = measurements(own)["observed"]
        if classes:
            found = {f"n_{name}": int((values == at).sum()) for at, name in enumerate(classes)}
        else:
            found = values.agg(["mean", "min", "max", "std"]).rename({"std": "sd"}).to_dict()
            # A ratio to the mean says nothing on a scale that crosses zero.
            one_sided = found["min"] * found["max"] >= 0 and found["mean"] != 0
            found["cv_percent"] = 100 * values.std() / abs(values.mean()) if one_sided else np.nan
        rows.append({"by": tag, "value": level, "n": len(values), **found})
    return pd.DataFrame(rows)


def correlations(
    samples: pd.DataFrame, features: pd.DataFrame, tags: Sequence[str]
) -> pd.DataFrame:
    """Pearson's r of each feature with the trait: in all, and for each value of a tag.

    The test counts plots, so that repeated visits do not pass for more evidence.
    """
    blocks = []
    for tag, level, own in _subsets(samples, tags):
        X = features.loc[own.index].replace([np.inf, -np.inf], np.nan)
        plots = X.notna().groupby([own[name] for name in PLOT]).any().sum()
        r = pearson(X.to_numpy(float), own["observed"].to_numpy(float))
        r[plots < FEWEST_PLOTS] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.abs(r) * np.sqrt((plots - 2) / (1 - r**2))
        found = {"n_plots": plots.to_numpy(), "r": r, "p_value": 2 * stats.t.sf(t, plots - 2)}
        blocks.append(pd.DataFrame({"by": tag, "value": level, "feature": X.columns, **found}))
    return pd.concat(blocks, ignore_index=True)


def pearson(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each column's r with y, over the rows that it has. NaN where either is constant."""
    known = ~np.isnan(X)
    first = known.argmax(axis=0)
    # Less one of its own values, a constant is exactly zero, with no rounding left to correlate.
    shifted = X - X[first, np.arange(X.shape[1])], y[:, None] - y[first]
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b = (
            np.where(known, own - np.sum(own, axis=0, where=known) / known.sum(axis=0), 0)
            for own in shifted
        )
        return np.clip((a * b).sum(0) / np.sqrt((a**2).sum(0) * (b**2).sum(0)), -1, 1)
