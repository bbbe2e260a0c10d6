import pytest

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.groups import families_needed, resolve_groups


def test_an_rgb_flight_compares_colour_with_colour_and_structure():
    columns = ["rgb_exg_mean", "dsm_std", "elevation_mean", "valid_rgb"]
    groups = list(resolve_groups(None, columns).values())
    assert groups == [["rgb_exg_mean"], ["rgb_exg_mean", "dsm_std"]]


def test_default_groups_that_are_alike_count_once():
    groups = resolve_groups(None, ["band_nir_mean", "vi_ndvi_mean", "height_p95"])
    assert list(groups) == ["G1", "G2", "G3", "G5"]


def test_a_dsm_alone_is_one_group():
    assert list(resolve_groups(None, ["dsm_std", "elevation_mean"]).values()) == [["dsm_std"]]


def test_own_groups_take_families_and_patterns_and_refuse_what_is_not_there():
    columns = ["vi_ndvi_mean", "vi_ndre_p90", "vi_evi_mean", "elevation_mean"]
    assert resolve_groups({"a": ["elevation", "vi_nd*"]}, columns) == {
        "a": ["vi_ndvi_mean", "vi_ndre_p90", "elevation_mean"]
    }
    with pytest.raises(AerotraitError, match='Group a names "rgb"'):
        resolve_groups({"a": ["vi", "rgb"]}, columns)


def test_only_the_families_in_use_are_needed():
    assert families_needed({"a": ["vi_nd*", "structure"]}) == ["vi", "dsm", "height"]
    assert families_needed() == ["bands", "vi", "rgb", "dsm", "height", "thermal", "table"]
