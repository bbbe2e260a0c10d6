"""Heights from the air, checked against a tape."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.imagery.units import METRES_PER

METRES = {**METRES_PER, "in": 0.0254}


@dataclass(frozen=True)
class TapeCheck:
    """How heights from the air differ from those measured by hand."""

    plots: int
    bias_m: float
    """The mean of air less tape. Photogrammetry misses thin tips, so it is usually negative."""
    rmse_m: float
    r: float
    """Pearson's correlation, or NaN if either height is the same everywhere."""


def check_against_tape(height_m: pd.Series, tape: pd.Series, unit: str) -> TapeCheck:
    """Compare on the plots that have both. Both are indexed by plot ID; repeats are averaged."""
    if unit not in METRES:
        raise AerotraitError(f'"{unit}" is not a unit of height. {suggestion(unit, METRES)}')
    both = {"air": height_m, "tape": tape.groupby(level=0).mean() * METRES[unit]}
    pairs = pd.concat(both, axis=1).dropna()
    if len(pairs) < 3:
        raise AerotraitError(
            f"Only {len(pairs)} plots have both a height from the air and one by tape, and a check "
            "needs 3. See that the flight gives heights, and that the plot IDs agree."
        )
    error = pairs["air"] - pairs["tape"]
    r = pairs["air"].corr(pairs["tape"]) if (pairs.nunique() > 1).all() else np.nan
    return TapeCheck(len(pairs), float(error.mean()), float(np.sqrt((error**2).mean())), float(r))
