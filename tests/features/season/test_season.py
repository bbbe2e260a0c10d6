from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.core.errors import AerotraitError
from aerotrait.features.season.columns import (
    base_columns,
    enough_season,
    fit_axis,
    season_features,
    season_groups,
)
from aerotrait.settings.groups import resolve_groups
from aerotrait.settings.schema.season import Season, SeasonAxis

NDVI = "vi_ndvi_mean"


def flight(day, values, column=NDVI, plots="abc"):
    values = np.atleast_1d(values).astype(float)
    return day, pd.DataFrame({column: values}, pd.Index(list(plots[: len(values)]), name="plot_id"))


def tent(days):
    """Up by 0.02 a day to 0.9 on day 50, then down by 0.03 a day."""
    return [flight(day, min(0.9 + 0.02 * (day - 50), 0.9 - 0.03 * (day - 50))) for day in days]


def test_the_axis_is_the_flights_own_days_and_survives_json():
    axis = fit_axis({"t": [80, 4, 40, 40, -3]}, Season())
    assert axis.axis == [4, 40, 80]
    assert SeasonAxis.model_validate(axis.model_dump(mode="json")) == axis


def test_trials_share_only_days_that_all_can_give():
    days = {"a": [10, 20, 45, 70, 80], "b": [15, 25, 65, 75]}
    assert fit_axis(days, Season(hold=10)).axis == [15, 20, 25, 65, 70, 75]
    with pytest.raises(AerotraitError, match="a: 10 to 20, b: 30 to 40"):
        fit_axis({"a": [10, 20], "b": [30, 40]}, Season())


def test_many_trials_do_not_give_a_column_for_every_day():
    axis = fit_axis({str(n): range(10 + n, 70 + n, 10) for n in range(10)}, Season()).axis
    assert (axis[0], axis[-1], len(axis)) == (19, 60, 12)


def test_an_explicit_axis_is_cut_and_checked():
    assert fit_axis({"t": [10, 20, 30]}, Season(axis=[25, 15, 35], cutoff=30)).axis == [15, 25]
    with pytest.raises(AerotraitError, match=r"Trial t: .*day 35.*cutoff: 30"):
        fit_axis({"t": [10, 20, 30]}, Season(axis=[15, 35]))
    with pytest.raises(AerotraitError, match="cut-off, day 5"):
        fit_axis({"t": [10, 20]}, Season(cutoff=5))


def test_summaries_by_hand():
    row = season_features(tent([10, 30, 50, 70]), SeasonAxis(axis=[10, 30, 50, 70])).loc["a"]
    expected = {"d30": 0.5, "area": 40 * 0.5 + 20 * 0.6, "peak": 0.9, "peak_day": 50}
    expected |= {"growth": 0.02, "senescence": 0.03}
    assert {end: row[f"{NDVI}_{end}"] for end in expected} == pytest.approx(expected)


def test_another_years_flights_give_the_same_row_for_the_same_curve():
    axis = SeasonAxis(axis=[10, 30, 50, 70])
    other = season_features(tent([6, 17, 26, 39, 50, 63, 77]), axis)
    pd.testing.assert_frame_equal(other, season_features(tent(axis.axis), axis))


def test_flights_a_day_apart_do_not_set_the_rate():
    flights = [flight(0, 0.5), flight(49, 0.5), flight(50, 0.6)]
    found = season_features(flights, SeasonAxis(axis=[0, 49, 50])).loc["a"]
    assert found[[f"{NDVI}_growth", f"{NDVI}_senescence"]].tolist() == pytest.approx([0.01, 0])


@given(st.integers(0, 10_000))
def test_interpolation_agrees_with_numpy_around_missing_values(seed):
    rng = np.random.default_rng(seed)
    days = np.sort(rng.choice(100, 8, replace=False))
    values = np.where(rng.random((8, 3)) < 0.3, np.nan, rng.random((8, 3)))
    values[4] = 1
    axis = SeasonAxis(axis=list(range(days[0], days[-1] + 1)), reach=100)
    found = season_features([flight(*each) for each in zip(days, values, strict=True)][::-1], axis)
    found = found.reindex(columns=[f"{NDVI}_d{day:g}" for day in axis.axis])
    for plot, own in zip("abc", values.T, strict=True):
        seen = ~np.isnan(own)
        expected = np.interp(axis.axis, days[seen], own[seen], left=np.nan, right=np.nan)
        np.testing.assert_allclose(found.loc[plot], expected)


def test_flights_after_the_cutoff_have_no_influence():
    axis = fit_axis({"t": [10, 20, 30, 40]}, Season(cutoff=35, line_up=False))
    early = [flight(10, [1, 1]), flight(20, [2, 2]), flight(30, [3, np.nan])]
    later = [flight(36, [9, 9, 9]), flight(40, [9], "height_p95")]
    pd.testing.assert_frame_equal(
        season_features(early + later, axis), season_features(early, axis)
    )
    with pytest.raises(AerotraitError, match=r"day 30.*cut-off of 35 is on day 20"):
        season_features(early[:2] + later, axis)


def test_the_remedies_for_a_short_season_work(caplog):
    strict = partial(Season, line_up=False)
    trained, next_year = [10, 20, 30, 40, 50], tent([13, 24, 35, 47])
    with pytest.raises(AerotraitError, match=r"(?s)day 10,.*start: 13.*hold: 3.*50,.*cutoff: 47"):
        season_features(next_year, fit_axis({"t": trained}, strict()))
    trimmed = season_features(next_year, fit_axis({"t": trained}, strict(start=13, cutoff=47)))
    assert trimmed.loc["a", f"{NDVI}_d20"] == pytest.approx(0.3)
    assert not caplog.text
    held = season_features(next_year, fit_axis({"t": trained}, strict(hold=3)))
    assert held.loc["a", f"{NDVI}_d10"] == pytest.approx(0.16)
    assert "stands in for 10, 50" in caplog.text


def test_holding_one_sensor_or_one_plot_is_pointed_out_where_it_is_used(caplog):
    axis = SeasonAxis(axis=[60, 74, 80], hold=6)
    early = [flight(day, [1, 1], name) for day in (60, 74) for name in (NDVI, "rgb_exg_mean")]
    for last in ([], [flight(80, [1, np.nan])]):
        flights = [*early, flight(80, [1, 1], "rgb_exg_mean"), *last]
        caplog.clear()
        season_features(flights, axis, [f"{NDVI}_d74", "rgb_exg_mean_area"])
        assert not caplog.text
        for end in ("d80", "area"):
            caplog.clear()
            season_features(flights, axis, [f"{NDVI}_{end}"])
            assert f"stands in for 80 where a plot's values of {NDVI} " in caplog.text


def test_a_long_gap_is_not_bridged():
    with pytest.raises(AerotraitError, match=r"day 30, more than 10 days.*reach: 20"):
        season_features(tent([10, 50]), SeasonAxis(axis=[10, 15, 30, 50]))


def test_flights_of_one_day_are_averaged_and_joined():
    flights = [flight(5, [1, 2]), flight(5, [np.nan, 4, 6]), flight(5, [7], "rgb_exg_mean")]
    found = season_features(flights, SeasonAxis(axis=[5]))
    assert found[f"{NDVI}_d5"].to_dict() == {"a": 1, "b": 3, "c": 6}
    assert (found.index.name, found.loc["a", "rgb_exg_mean_d5"]) == ("plot_id", 7)


def test_a_sensor_flown_on_some_days_gives_only_the_days_it_spans():
    flights = [flight(day, day, "rgb_exg_mean") for day in (10, 20, 30, 40)]
    flights += [flight(20, 0.2), flight(40, 0.6)]
    axis = SeasonAxis(axis=[10, 20, 30, 40])
    found = season_features(flights, axis).filter(like=NDVI).loc["a"].to_dict()
    assert found == pytest.approx({f"{NDVI}_d20": 0.2, f"{NDVI}_d30": 0.4, f"{NDVI}_d40": 0.6})
    with pytest.raises(AerotraitError, match=f"needs {NDVI}_d10"):
        season_features(flights, axis, [f"{NDVI}_d10"])


def test_scoring_needs_only_the_days_that_the_model_uses():
    found = season_features(tent([45, 50]), SeasonAxis(axis=[10, 30, 50]), [f"{NDVI}_d50"])
    assert found.to_dict() == {f"{NDVI}_d50": {"a": pytest.approx(0.9)}}


def test_plots_with_too_little_of_the_season():
    values = np.ones((5, 5))
    values[2, 1] = values[4, 2] = values[:2, 3] = values[:, 4] = np.nan
    axis = SeasonAxis(axis=[10, 20, 30, 40, 50])
    flights = [flight(day, row, plots="abcde") for day, row in zip(axis.axis, values, strict=True)]
    features = season_features(flights, axis)
    assert enough_season(features, axis).tolist() == [True, True, False, False, False]
    assert np.isnan(features.loc["d", f"{NDVI}_area"])


def test_one_layer_does_not_make_up_for_another():
    axis = SeasonAxis(axis=[10, 20, 30])
    flights = [flight(day, [1, 1, 1], "dsm_std") for day in axis.axis]
    flights += [flight(day, [1, np.nan, 1 if day < 30 else np.nan]) for day in axis.axis]
    flights += [flight(day, [1, 1, 1], "rgb_exg_mean") for day in (10, 20)]
    features = season_features(flights, axis)
    for used in (features, features.filter(like="_area")):
        assert enough_season(used, axis).tolist() == [True, False, False]
    assert enough_season(features.filter(like="dsm"), axis).all()


def test_a_surface_does_not_make_up_for_height():
    axis = SeasonAxis(axis=[10, 20])
    flights = [flight(day, [1, 1], "dsm_std") for day in axis.axis]
    flights += [flight(day, [np.nan, 1], "height_p95") for day in axis.axis]
    assert enough_season(season_features(flights, axis), axis).tolist() == [False, True]


def test_default_groups_and_base_columns():
    names, axis = [NDVI, "height_p95", "elevation_p90"], SeasonAxis(axis=[5, 50, 55])
    features = season_features([flight(d, 1, name) for d in axis.axis for name in names], axis)
    groups = resolve_groups(season_groups(features, axis), features)
    assert base_columns(features) == names
    assert groups["last"] == [f"{NDVI}_d55", "height_p95_d55"]
    assert groups["structure"] == ["height_p95_d5", "height_p95_d50", "height_p95_d55"]
    assert (len(groups["season"]), len(groups["late"])) == (6, 4)
    few = season_groups([f"{NDVI}_d55", "vi_ndvi_max_d55"], axis)
    assert few == {"season": ["vi_*mean_d*[0-9]"], "last": ["vi_*_d55"]}
    assert list(season_groups([f"{NDVI}_d5"], SeasonAxis(axis=[5]))) == ["season"]
