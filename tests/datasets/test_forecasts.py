import numpy as np
import pandas as pd

from aerotrait.datasets.forecasts import forecast_table
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.report.forecast_figure import forecast_figure, forecast_sentence
from aerotrait.report.style import Subject
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import Season, SeasonAxis
from aerotrait.settings.schema.traits import Trait


def forecasts(folder, signal, trait=None):
    """Of five simulated flights, only the third shows the trait."""
    rng, plots = np.random.default_rng(0), [str(n) for n in range(150)]
    truth, trait = rng.normal(size=150), trait or Trait()
    flights = pd.concat(
        pd.DataFrame(
            {"trial": "t", "flight": f"f{n}", "date": f"2024-05-{n}1", "plot_id": plots}
        ).assign(day=10.0 * n + 10, height_mean=rng.normal(size=150) + signal * truth * (n == 2))
        for n in range(5)
    )
    observed = (truth > 0).astype(float) if trait.classes else truth
    info = pd.DataFrame({"trial": "t", "plot_id": plots, "observed": observed})
    wide, axis = pd.DataFrame({"height_mean_d50": truth}), SeasonAxis(axis=[50])
    SampleTable(info, wide, axis, None, 1, {}, flights, Season()).write(folder)
    return forecast_table(SampleTable.read(folder), trait, Search(validation="random"), 0)


def test_the_flight_that_shows_the_trait_is_found_and_no_earlier_cutoff_sees_it(tmp_path):
    table = forecasts(tmp_path, 5)
    accuracy = table[table["kind"] == "cutoff"].set_index("last")["accuracy"]
    assert accuracy[[10, 20]].max() < 0.2 and accuracy[[30, 40, 50]].min() > 0.9
    said = forecast_sentence(table)
    assert "selected on day 30 (2024-05-21)" in said and "leaves 1 of 5 flights" in said
    assert len(forecast_figure(table, Subject("yield")).axes[0].lines) == 3


def test_no_date_is_advised_without_skill(tmp_path):
    said = forecast_sentence(forecasts(tmp_path, 0, Trait(classes={"low": ["L"], "high": ["H"]})))
    assert said.startswith("No date gave a forecast to select by: kappa")


def test_an_axis_of_one_trial_is_stored_as_it_always_was(tmp_path):
    axis = SeasonAxis(axis=[50], line_up=True)
    SampleTable(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), axis, None, 1).write(tmp_path)
    assert "line_up" not in (tmp_path / "about.json").read_text()
    assert SampleTable.read(tmp_path).axis == axis
