"""What a fit ends in: plots on their crop, or a question."""

from collections.abc import Mapping
from dataclasses import dataclass

import geopandas as gpd
import pandas as pd

from aerotrait.core.errors import AerotraitError


@dataclass(frozen=True)
class Fitted:
    """Plots on their crop."""

    plots: gpd.GeoDataFrame
    """As given, with the same index, columns and sizes, in their new places."""
    moved_m: pd.Series
    """How far each plot's centre went."""
    doubtful: pd.Series
    """The reason, under the plots' index, for only those that had no crop of their own to go by."""
    notes: tuple[str, ...] = ()
    """Sentences on what the user should check."""


class UnsettledError(AerotraitError):
    """The mosaic does not say where the plots belong. The message asks what is needed."""

    def __init__(self, message: str, choices: Mapping[str, gpd.GeoSeries] | None = None) -> None:
        super().__init__(message)
        self.choices = dict(choices or {})
        """The places that the message speaks of, by its names for them, to show to the user."""
