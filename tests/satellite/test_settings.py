"""What params.yaml may say of scenes."""

import pytest
from projects import editing

from aerotrait.core.errors import AerotraitError
from aerotrait.examples.studies import project_files
from aerotrait.settings import paths
from aerotrait.settings.params import load_params


def changed(folder, changes):
    (folder / paths.PARAMS).write_bytes(project_files("rye-biomass")[paths.PARAMS].read_bytes())
    with editing(folder) as params:
        for place, value in changes.items():
            *sections, key = place.split(".")
            node = params
            for section in sections:
                node = node.setdefault(section, {})
            node[key] = value
    return load_params(folder / paths.PARAMS)


def test_each_kind_of_map_defaults_to_its_own_kind_of_model(tmp_path):
    params = changed(tmp_path, {"maps.plots": {}})
    assert params.models_of(params.maps["plots"]) == ["drone"]
    assert params.models_of(params.scene_maps["county"]) == ["satellite", "upscaled"]
    assert [each.within_days for each in params.experiments.values()] == [7, 6, 6]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"experiments.satellite.scenes": "sentinel"}, 'Did you mean "sentinel2"'),
        ({"experiments.satellite.trials": "sprung"}, 'Did you mean "spring"'),
        ({"experiments.satellite.flights": ["farm_a"]}, "Set flights and combine to null"),
        ({"experiments.drone.labels": "drone"}, "go with scenes"),
        ({"experiments.upscaled.labels": "satellite"}, "no experiment on flights"),
        ({"experiments.upscaled.validation": "spatial"}, "whole fields are held out"),
        ({"traits.n": {}, "experiments.upscaled.trait": "n"}, "drone learns biomass"),
        ({"traits.biomass.classes": {"a": 0, "b": 1}}, "for quantities"),
        ({"scenes.sentinel2.stac": "http://127.0.0.1/"}, "not both"),
        ({"scene_maps.county.models": "drone/1"}, "does not learn from scenes"),
        ({"maps.plots.models": "upscaled"}, "does not learn from flights"),
        ({"maps.plots": {"flights": "sentinel2", "models": "drone"}}, "not learn from scenes"),
        ({"maps.plots.flights": ["sentinel2", "farm_a"]}, "need a map of their own"),
        ({"maps.plots": {"flights": "sentinel2", "trials": "sprung"}}, 'Did you mean "spring"'),
        ({"maps.plots": {"flights": "sentinel2", "raster": True}}, "under `scene_maps`"),
        ({"maps.plots.trials": "spring"}, "go with scenes"),
        ({"maps.plots.between": ["2022-05-02", "2022-05-01"]}, "first day, last day"),
        ({"maps.County": {}}, "has the name of a map"),
        ({"flights.farm_d.date": "2023-05-17"}, "A new season is a new trial"),
        ({"trials.spring.sown": "2020-10-01"}, "sown on 2020-10-01, and flown on 2022-05-17"),
        ({"trials.spring.sown": "2023-04-01"}, "flown on 2022-04-05"),
    ],
)
def test_mistakes_are_named(changes, message, tmp_path):
    with pytest.raises(AerotraitError, match=message):
        changed(tmp_path, changes)


def test_a_perennial_trial_may_span_seasons(tmp_path):
    params = changed(
        tmp_path, {"flights.farm_d.date": "2023-05-17", "trials.spring.perennial": True}
    )
    assert params.flights["farm_d"].date.year == 2023
