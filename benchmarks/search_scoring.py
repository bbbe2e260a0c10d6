"""The steps of applying a stored model, timed in a process that has imported only pandas."""

import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from search_tasks import SEED, perform


def steps(table, task):
    """The seconds that each step takes. One plot in twenty is measured."""
    seconds = {}

    @contextmanager
    def step(name):
        started = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - started

    with step("imports"):
        from aerotrait.modelling.model.recalibration import recalibrate
        from aerotrait.modelling.model.sampling import plots_to_measure
        from aerotrait.modelling.model.trait_model import TraitModel
    with step("loading"):
        model = TraitModel.load(Path("model"))
    with step("first call"):
        model.predict(table[:1])
    for count in task["counts"]:
        plots = table[:count]
        measured = plots["y"].where(np.arange(count) % 20 == 0)
        with step(f"{count:,} predicted"):
            predicted = model.predict(plots)
        if count > 1:
            with step(f"{count:,} recalibrated"):
                recalibrate(predicted, measured, 0.9)
            with step(f"30 of {count:,} suggested"):
                plots_to_measure(plots, 30, measured.notna(), model, SEED)
    return seconds


if __name__ == "__main__":
    perform(steps)
