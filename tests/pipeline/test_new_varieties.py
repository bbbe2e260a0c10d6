"""A project whose varieties are replicated reports its accuracy on new ones everywhere."""

import json
from contextlib import chdir
from dataclasses import replace

import geopandas as gpd
import pytest
from projects import client, command, editing, succeed

from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.reporting.models import read_standings
from aerotrait.report.model_cards import model_card
from aerotrait.settings.project import ProjectFolder

pytestmark = pytest.mark.slow


def test_both_scores_reach_the_results_the_run_and_the_verdict(project):
    plots = gpd.read_file(project / "data/plots/simulated/soybean-traits/plots.geojson")
    plots.assign(NAME=[f"v{n % 23}" for n in range(100)]).to_file(project / "data/plots/p.gpkg")
    with editing(project) as params:
        layer = {"file": "data/plots/p.gpkg", "id": "plot", "tags": {"Genotype": "NAME"}}
        params["trials"]["simulated"]["plots"] = layer
    succeed(project)
    new = json.loads((project / "outputs/experiments/spad/metrics.json").read_bytes())[
        "new_varieties"
    ]
    assert (
        json.loads((project / "outputs/metrics.json").read_bytes())["spad"]["new_varieties"] == new
    )
    assert (
        f"R² {new['r2']:.2f} on varieties that it never saw" in command(project, "results").output
    )
    tracking = client(project)
    experiment = [tracking.get_experiment_by_name("spad").experiment_id]
    latest = tracking.search_runs(experiment, "tags.level = 'experiment'")[0]
    assert latest.data.metrics["new_varieties_r2"] == pytest.approx(new["r2"])

    with chdir(project):
        standing = read_standings(ProjectFolder())["spad", 2]

    def shown(**changes):
        metrics = {**standing.card.metrics, "new_varieties": new | changes}
        return model_card(
            replace(standing, card=standing.card.model_copy(update={"metrics": Metrics(metrics)}))
        )

    assert f"with no measured plot, R² is {new['r2']:.2f}" in shown().facts["Accuracy"]
    assert not shown().warnings
    assert "falls to -0.72 for those that it never saw" in shown(skill=-0.72).warnings[0]
