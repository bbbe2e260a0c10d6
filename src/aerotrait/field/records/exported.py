"""The numbers that a project has exported, to know them again under any name."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from aerotrait.core.digests import digest_of
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.notation import rough_numbers

_FEWEST = 12  # more numbers than a score has steps
_LEAST_SHARE = 0.25  # an export has decimals enough that one in fifty is met by chance


class Exports:
    """Those of one trial, each of one trait."""

    def __init__(self, cache: Path, trial: str) -> None:
        self.folder = cache / "exported" / trial

    def add(self, values: pd.Series, names: pd.DataFrame) -> None:
        """Both are by plot ID. `names` has the other IDs that the plots may come back under."""
        ids = pd.concat([*(names[kind] for kind in names), names.index.to_series()]).dropna()
        ids = ids[ids.index.isin(values.index)]
        numbers = rough_numbers(values)[ids.index].to_numpy()
        table = pd.DataFrame({"id": id_keys(ids).to_numpy(), "value": numbers})
        write_parquet(table, self.folder / f"{digest_of(table.to_csv())}.parquet")

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        return [read_parquet(file) for file in self.folder.glob("[!.]*.parquet")]

    def has_plots(self, ids: pd.Series) -> bool:
        keys = id_keys(ids.drop_duplicates())
        return any(keys.isin(table["id"]).sum() >= _FEWEST for table in self.tables)

    def copies(self, ids: pd.Series, texts: pd.Series) -> pd.Series:
        """Which values are an export's: they have many of its numbers, each on its own plot.

        A number counts once, as a model may well be right about all the plots that have 0.
        """
        found = pd.Series(False, ids.index)
        if not self.tables:
            return found
        keys, numbers = id_keys(ids), rough_numbers(texts)
        for table in self.tables:
            ours = keys.map(table.groupby("id")["value"].first()).where(numbers.notna())
            same = ours == numbers
            shares = same.groupby([ours, keys]).any().groupby(level=0).mean()
            if (shares > 0).sum() >= _FEWEST and shares.mean() > _LEAST_SHARE:
                found |= same
        return found
