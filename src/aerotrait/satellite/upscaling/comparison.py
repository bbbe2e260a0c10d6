"""Models of every source against the same held-out field measurements."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aerotrait.modelling.prediction_scores import scores
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.folds import Fold
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.skill import holm, paired_test
from aerotrait.settings.feature_names import FeatureName

NDVI_LINE = "ndvi_line"
MODELS = {
    "drone": "Drone only, all fields",
    "drone_with_scenes": "Drone only, fields with scenes",
    "satellite": "Satellite only",
    "upscaled_quadrats": "Drone-trained satellite, quadrat pixels",
    "upscaled_all": "Drone-trained satellite, all pixels",
    NDVI_LINE: "Straight line on NDVI",
}
"""Each model's name in the tables, and in words."""


def ndvi_line(samples: Samples, folds: Sequence[Fold]) -> pd.Series:
    """Held-out predictions of a straight line on NDVI: what a model has to beat to be of use."""
    found = np.full(len(samples), np.nan)
    bands = (FeatureName("bands", band, sentinel=True) for band in ("red", "nir", "nir2"))
    red, *nirs = (samples.features.get(str(band)) for band in bands)
    if red is not None and (nir := next((n for n in nirs if n is not None), None)) is not None:
        ndvi = ((nir - red) / (nir + red)).to_numpy()
        design = np.column_stack([np.ones(len(ndvi)), ndvi])
        for fold in folds:
            train = fold.train & np.isfinite(ndvi)
            line = np.linalg.lstsq(design[train], samples.y[train])[0]
            found[fold.test] = design[fold.test] @ line
    return pd.Series(found, samples.info.index)


def of_same_records(drone: Findings, ground: Samples) -> pd.Series:
    """The drone's held-out prediction of each satellite sample's measurement, where it has one."""
    tested, key = drone.tested, ["trial", "plot_id", "observed"]
    flown = tested.info.assign(observed=tested.y, predicted=drone.outputs[:, 0])
    seen = ground.info.assign(observed=ground.y, sample=ground.info.index)
    pairs = seen[[*key, "date", "sample"]].merge(flown[[*key, "date", "predicted"]], on=key)
    gap = (pd.to_datetime(pairs["date_x"]) - pd.to_datetime(pairs["date_y"])).abs()
    nearest = pairs.loc[gap.sort_values(kind="stable").index].drop_duplicates("sample")
    return nearest.set_index("sample")["predicted"].reindex(ground.info.index)


def compare(
    observed: pd.Series, predicted: pd.DataFrame, units: pd.Series, reference: str
) -> pd.DataFrame:
    """Each column's scores on the rows that all have, and a paired test against the reference.

    `error_difference` is a model's mean absolute error less the reference's. Each unit, such as a
    field, gives the test one pair.
    """
    predicted = predicted.dropna(axis=1, how="all").dropna()
    if reference not in predicted or len(predicted) < 2:
        return pd.DataFrame()
    y, unit = observed[predicted.index].to_numpy(), units[predicted.index].to_numpy()
    errors = predicted.sub(y, axis=0).abs()
    rows = []
    for name, values in predicted.items():
        row = {"model": name, "n_samples": len(y), **scores(y, values.to_numpy()[:, None])}
        if name != reference:
            row |= paired_test(errors[name].to_numpy(), errors[reference].to_numpy(), unit)
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.assign(p_holm=holm(table["p_value"])) if "p_value" in table else table


def agreement(labels: np.ndarray, predicted: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Scores against the drone's labels of held-out fields. They flatter: labels are not truth."""
    known = np.isfinite(labels)
    return pd.DataFrame(
        {"model": name, "n_pixels": known.sum(), **scores(labels[known], values[known, None])}
        for name, values in (predicted.items() if known.sum() > 1 else ())
    )
