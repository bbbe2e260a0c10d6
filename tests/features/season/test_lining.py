"""Simulated seasons, in which each plot's vigour scales one planted curve."""

import numpy as np
import pandas as pd
import pytest

from aerotrait.core.errors import AerotraitError
from aerotrait.features.season.columns import enough_season, season_groups, typical_plot
from aerotrait.features.season.lining import course_of, lined_axis
from aerotrait.features.season.odd_flights import odd_flights
from aerotrait.features.season.stacked import stacked_season
from aerotrait.settings.groups import resolve_groups
from aerotrait.settings.schema.season import Season, SeasonAxis

NDVI, RED, NIR = "vi_ndvi_mean", "band_red_mean", "band_nir_mean"
PLOTS = pd.Index([f"p{n}" for n in range(60)], name="plot_id")
VIGOUR = np.linspace(-0.05, 0.05, 60)
DAYS = range(10, 111, 10)


def season(days=DAYS, late=0, seed=0):
    """Soil until day 20, fully green from 50 to 70, and dead from 100, with noise throughout."""
    rng, flown = np.random.default_rng(seed), {}
    for day in days:
        green = np.interp(day - late, [20, 50, 70, 100], [0, 1, 1, 0])
        ndvi = 0.15 + green * (0.7 + VIGOUR) + rng.normal(0, 0.002, 60)
        columns = {NDVI: ndvi, NIR: 0.4, RED: 0.4 * (1 - ndvi) / (1 + ndvi)}
        flown[f"f{day}"] = float(day), pd.DataFrame(columns, PLOTS)
    return flown


def features(flown, axis, columns=None):
    tables = {name: table for name, (_, table) in flown.items()}
    return course_of(flown, axis, columns).features(tables, columns)


@pytest.mark.parametrize("seed", range(5))
def test_soil_and_senescence_are_not_odd_at_any_cutoff(seed):
    for days in (DAYS, range(10, 111, 25), [10, 60, 110]):
        for count in range(1, len(days) + 1):
            assert not odd_flights(season(days[:count], seed=seed))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda t: t.assign(**{NIR: 26000.0}), "band_nir_mean is about 26000"),
        (lambda t: t[[NDVI]] * 10000, "which no field gives"),
        (lambda t: t.rename(columns={RED: NIR, NIR: RED}), "more red than nir"),
        (lambda t: t.set_axis(np.random.default_rng(0).permutation(PLOTS)), "plot IDs"),
        (lambda t: t.assign(**{NDVI: 0.0, RED: 0.7, NIR: 0.7}), "snow"),
    ],
)
def test_a_spoilt_flight_is_named_and_counts_for_nothing(spoil, said):
    honest = season()
    flown = honest | {"f60": (60.0, spoil(honest.pop("f60")[1]))}
    assert list(odd := odd_flights(flown)) == ["f60"] and said in odd["f60"]
    axis = lined_axis({"t": flown}, Season())
    assert 60 not in axis.axis
    pd.testing.assert_frame_equal(features(flown, axis), features(honest, axis))
    assert not course_of(flown, SeasonAxis(axis=[60])).odd  # as a model stored earlier has it


def test_one_trial_keeps_its_own_days_and_values():
    flown = season()
    axis = lined_axis({"t": flown}, Season())
    assert (axis.axis, axis.relative, axis.green_day) == (list(DAYS), False, None)
    np.testing.assert_array_equal(features(flown, axis)[f"{NDVI}_d40"], flown["f40"][1][NDVI])


def test_a_late_season_is_moved_to_the_same_stage():
    seasons = {"early": season(), "late": season(range(30, 131, 10), late=20)}
    axis = lined_axis(seasons, Season())
    assert (axis.green_day, axis.axis) == (70, list(range(20, 121, 10)))
    columns = [f"{NDVI}_d50", f"{NDVI}_rel70"]
    found = features(season(range(45, 146, 10), late=35), axis, columns)
    np.testing.assert_allclose(found[columns[0]], 0.15 + 2 / 3 * (0.7 + VIGOUR), atol=0.01)
    np.testing.assert_allclose(found[columns[1]], VIGOUR, atol=0.01)
    every = features(seasons["late"], axis)
    groups = resolve_groups(season_groups(every, axis), every)
    kinds = {column.rsplit("_", 1)[1][:3] for own in groups.values() for column in own}
    assert kinds == {"typ", "rel"}
    np.testing.assert_allclose(every[f"{NDVI}_typ70"], every[f"{NDVI}_d70"].mean())
    assert not lined_axis(seasons, Season(), named_days=True).relative


def test_an_unfinished_season_is_not_taken_for_a_whole_one():
    axis = lined_axis({"a": season(), "b": season(seed=1)}, Season())
    with pytest.raises(AerotraitError, match="last flight is on day 70"):
        features(season(range(10, 71, 10)), axis, [f"{NDVI}_rel110"])


def test_a_cutoff_hides_later_flights_from_the_axis_too():
    def found(days):
        seasons = {"a": season(days), "b": season(days, late=10)}
        axis = lined_axis(seasons, Season(cutoff=65))
        return axis, features(seasons["b"], axis)

    (axis, table), (short_axis, short) = found(DAYS), found(DAYS[:6])
    assert axis == short_axis and axis.green_day is None
    pd.testing.assert_frame_equal(table, short)


def test_a_plot_keeps_its_difference_across_a_missed_flight():
    axis, flown = lined_axis({"t": season(DAYS[:8])}, Season()), season(range(40, 81, 10))
    flown["f80"][1].loc["p59"] = np.nan
    for _, table in flown.values():
        table.loc["p0"] = np.nan
    found = features(flown, axis, [f"{NDVI}_d10", f"{NDVI}_d80"])
    assert found.loc["p59", f"{NDVI}_d80"] == pytest.approx(0.15 + 0.7 * 2 / 3 + 0.05, abs=0.01)
    assert list(PLOTS[~enough_season(found, axis)]) == ["p0"]


def test_a_wild_plot_does_not_move_the_typical_one():
    table = pd.DataFrame({"a": [*range(39), 1e9], "b": 0.1, "c": np.nan})
    assert typical_plot(table).tolist() == pytest.approx([19, 0.1, np.nan], nan_ok=True)


@pytest.mark.parametrize("plots", [60, 232, 312, 480])
def test_plots_that_are_all_alike_differ_from_the_typical_one_by_exactly_nothing(plots):
    assert typical_plot(pd.DataFrame({"air": [21.3] * plots}))["air"] == 21.3


def test_the_typical_plot_keeps_a_difference_of_bands():
    nir, green = np.random.default_rng(0).lognormal([[-1], [-3]], 0.3, (2, 200))
    typical = typical_plot(pd.DataFrame({"nir": nir, "green": green, "gdvi": nir - green}))
    assert typical["gdvi"] == pytest.approx(typical["nir"] - typical["green"], abs=1e-12)


def stacked(flown):
    sown, labels = pd.Timestamp("2024-04-01"), {"sown": "2024-04-01", "trial_plots": 60}
    return pd.concat(
        table.reset_index().assign(date=sown + pd.Timedelta(days=day), **labels)
        for day, table in flown.values()
    )


def test_stacked_flights_give_the_same_season_in_any_order():
    axis = lined_axis({"a": season(), "b": season(seed=1)}, Season())
    flown, columns = season(seed=3), [f"{NDVI}_rel60", f"{RED}_d60"]
    table = stacked(flown).sample(frac=1, random_state=0)
    found = stacked_season(table, axis, columns).loc[""].loc[PLOTS]
    pd.testing.assert_frame_equal(found, features(flown, axis, columns))
    without = stacked_season(table.assign(excluded=table["plot_id"] == "p3"), axis, columns)
    assert without.loc[""].isna().all(axis=1).loc[lambda s: s].index.tolist() == ["p3"]
    for wrong, said in [
        (table[table["plot_id"] != "p3"], "59 of its 60 plots"),
        (table[table["plot_id"] < "p2"].drop(columns="trial_plots"), "12 of 30 or more"),
        (table.drop(columns="sown"), "needs sown"),
        (table.assign(date="3/4/2024"), "Write dates"),
        (pd.concat([table, table]), "several rows"),
    ]:
        with pytest.raises(AerotraitError, match=said):
            stacked_season(wrong, axis, columns)


def test_a_plot_that_lacks_one_band_counts_as_not_flown_that_day():
    axis = lined_axis({"a": season(), "b": season(seed=1)}, Season())
    lacking, absent = season(), season()
    lacking["f60"][1].loc["p7", RED] = np.nan
    absent["f60"][1].loc["p7"] = np.nan
    found, expected = (features(own, axis).filter(like="_rel") for own in (lacking, absent))
    # Its other values still count towards the typical plot, as one in sixty.
    np.testing.assert_allclose(found.loc["p7"], expected.loc["p7"], atol=1e-3)
    lacking["f60"][1].loc["p7", NIR] = 0.43
    assert abs(features(lacking, axis).loc["p7", f"{NIR}_rel60"]) < 1e-3


@pytest.mark.parametrize("cut", [50, 80])
def test_a_sward_that_was_just_cut_is_not_odd(cut):
    """Its stubble is pale, and shows nothing of which plots grow best."""
    rng, flown = np.random.default_rng(0), {}
    for day in range(10, 81, 10):
        ndvi = rng.normal(0.35, 0.03, 60) if day == cut else rng.normal(0.85 + VIGOUR, 0.005)
        nir = 0.25 if day == cut else 0.5
        red = nir * (1 - ndvi) / (1 + ndvi)
        columns = {NDVI: ndvi, NIR: nir, RED: red, "band_blue_mean": 0.6 * red}
        flown[f"f{day}"] = float(day), pd.DataFrame(columns, PLOTS)
    assert not odd_flights(flown)
    flown["f30"] = 30.0, flown["f30"][1].set_axis(rng.permutation(PLOTS))
    assert list(odd_flights(flown)) == ["f30"]
