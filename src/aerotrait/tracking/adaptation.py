"""A model adapted to one trial, in MLflow's format.

What it learned is true of that trial's plots on those flights and of nothing else. So it keeps its
answer for each of them, and is asked by plot.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from mlflow.types import ColSpec, Schema

from aerotrait.core.errors import listing
from aerotrait.core.files import write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.modelling.model.adapted import Adapted
from aerotrait.tracking.card import CARD, Lineage
from aerotrait.tracking.packaged import Answer, new_model, refusal

KEYS = ["flight", "plot_id"]
_TABLES = ("shown", "plain", "records")


@dataclass(frozen=True)
class Adaptation:
    """Its tables are by `KEYS`."""

    lineage: Lineage
    shown: pd.DataFrame
    """What the map gave. A measured plot has the value that the other measurements give it."""
    plain: pd.DataFrame
    """The same without the varieties' earlier records."""
    records: pd.DataFrame
    """The `measured` values that it was adapted by."""
    learned: dict[str, Adapted]
    """By flight."""

    def predict(self, plots: pd.DataFrame) -> pd.DataFrame:
        """For rows of `trial` and `plot_id`, and of `flight` if it has several."""
        own, flights = self.lineage, list(self.lineage.flights)
        if others := sorted(set(plots["trial"]) - {own.trial}, key=str):
            raise refusal(f"{own.only_for} For {listing(others, 3)}, use {own.parent}.")
        if own.whole_season or (len(flights) == 1 and "flight" not in plots):
            plots = plots.assign(flight=flights[0])
        if "flight" not in plots or not plots["flight"].isin(flights).all():
            raise refusal(f"{own.name} needs a column flight, of {listing(flights)}.")
        asked = pd.MultiIndex.from_frame(plots[KEYS])
        if unknown := list(plots["plot_id"][~asked.isin(self.shown.index)].unique()):
            raise refusal(f"{own.trial} has no plot {listing(unknown, 5)}.")
        return Answer(self.shown.reindex(asked).set_axis(plots.index))

    def save(self, folder: Path) -> None:
        inputs = Schema([ColSpec("string", name, name != "flight") for name in ("trial", *KEYS)])
        content = new_model(folder, inputs, self.shown.dropna(subset="value").head(2))
        write_json(self.lineage.model_dump(mode="json"), content / CARD)
        for name in _TABLES:
            write_parquet(getattr(self, name).reset_index(), content / f"{name}.parquet")
        for number, flight in enumerate(self.lineage.flights):
            self.learned[flight].save(content / f"learned-{number}.npz")

    @classmethod
    def load(cls, content: Path) -> Self:
        lineage = Lineage.read(content)
        tables = {n: read_parquet(content / f"{n}.parquet").set_index(KEYS) for n in _TABLES}
        flights = enumerate(lineage.flights)
        learned = {flight: Adapted.load(content / f"learned-{n}.npz") for n, flight in flights}
        return cls(lineage, **tables, learned=learned)
