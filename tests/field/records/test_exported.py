"""Exported numbers are known again, and measurements are never taken for them."""

import numpy as np
import pandas as pd
import pytest

from aerotrait.field.records.exported import Exports

DRAW = np.random.default_rng(0)
IDS = pd.Series(range(5000)).astype("str")
CLOSE = DRAW.normal(80, 3, 5000)
SCORES = DRAW.integers(1, 10, 5000)


def copies(folder, predicted, found):
    predicted, found = (pd.Series(own).map("{:.1f}".format) for own in (predicted, found))
    Exports(folder, "north").add(predicted.set_axis(IDS), pd.DataFrame(index=IDS))
    return Exports(folder, "north").copies(IDS, found)


@pytest.mark.parametrize(
    ("predicted", "measured"),
    [
        (CLOSE, CLOSE + DRAW.normal(0, 2, 5000)),
        (np.maximum(CLOSE - 82, 0), np.maximum(CLOSE - 82 + DRAW.normal(0, 2, 5000), 0)),
        (SCORES, SCORES),
    ],
    ids=["close", "mostly 0", "scores"],
)
def test_measurements_that_meet_their_predictions_stay_measurements(tmp_path, predicted, measured):
    assert not copies(tmp_path, predicted, measured).any()


def test_gaps_that_were_filled_with_predictions_are_found(tmp_path):
    filled = np.arange(5000) % 3 == 0
    assert copies(tmp_path, CLOSE, np.where(filled, CLOSE, CLOSE + 1)).tolist() == filled.tolist()
