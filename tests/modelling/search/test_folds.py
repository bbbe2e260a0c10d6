import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from modelling.planted import binned, linear
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.folds import inner_folds, resolve, split
from aerotrait.settings.schema.search import Validation

SCHEMES = [
    *({"scheme": name} for name in ("auto", "spatial", "random", "stratified", "holdout")),
    *({key: tag} for key in ("group", "leave_out") for tag in ("variety", "stage", "trial")),
    {"scheme": "holdout", "group": "stage"},
]


def folds_of(samples, seed=0, **settings):
    return split(samples, resolve(Validation(**settings), samples), seed)


def with_info(samples, info):
    return Samples(samples.features, samples.target, info)


@pytest.mark.parametrize("settings", SCHEMES, ids=str)
@given(st.integers(30, 70), st.integers(2, 3), st.integers(2, 4), st.integers(0, 99))
def test_a_plot_is_never_on_both_sides(settings, n_plots, visits, trials, seed):
    samples = linear(n_plots, visits=visits, trials=trials)
    validation = resolve(Validation(**settings), samples)
    outer = split(samples, validation, seed)
    inner = inner_folds(samples, outer[0].train, outer, validation, seed)
    for fold in outer + inner:
        assert not set(samples.plots[fold.train]) & set(samples.plots[fold.test])
    for fold in inner:
        assert not ((fold.train | fold.test) & ~outer[0].train).any()
    times_tested = sum(fold.test.astype(int) for fold in outer)
    assert times_tested.max() == 1
    assert times_tested.all() or validation.scheme == "holdout"
    if tag := validation.group or validation.leave_out:
        values = samples.info[tag]
        assert not any(set(values[f.train]) & set(values[f.test]) for f in outer)


@given(st.floats(0, 3.1))
def test_blocks_follow_the_long_axis_at_any_angle(angle):
    samples = linear(50)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    info = samples.info.copy()
    info[["easting", "northing"]] = info[["easting", "northing"]].to_numpy() @ turn + 5e5
    blocks = {tuple(np.flatnonzero(fold.test)) for fold in folds_of(with_info(samples, info))}
    assert blocks == {tuple(range(start, start + 10)) for start in range(0, 50, 10)}


def test_random_folds_are_those_of_kfold():
    samples = linear(23)
    info = samples.info.assign(plot_id=samples.info["plot_id"].str.zfill(2))
    ours = folds_of(with_info(samples, info), seed=42, scheme="random")
    theirs = KFold(5, shuffle=True, random_state=42).split(samples.X)
    assert [np.flatnonzero(f.test).tolist() for f in ours] == [t.tolist() for _, t in theirs]


def test_the_order_of_rows_does_not_change_the_folds():
    samples = linear(40, trials=2)
    order = np.random.default_rng(0).permutation(40)
    for scheme in ("spatial", "random", "stratified"):
        pairs = zip(
            *(folds_of(s, scheme=scheme) for s in (samples, samples.take(order))), strict=True
        )
        assert all((first.test[order] == second.test).all() for first, second in pairs)


def test_the_buffer_drops_exactly_the_near_plots_of_the_same_trial():
    samples = linear(100, trials=2)
    points, trial = samples.info[["easting", "northing"]], samples.info["trial"].to_numpy()
    for fold in folds_of(samples, buffer_m=2.1):
        near = (cdist(points, points[fold.test]) <= 2.1) & (trial[:, None] == trial[fold.test])
        np.testing.assert_array_equal(fold.train, ~near.any(axis=1))
    assert all(f.train.sum() == 50 for f in folds_of(samples, leave_out="trial", buffer_m=2.1))


def test_stratified_folds_share_out_each_class():
    samples = binned(linear(100))
    for fold in folds_of(samples, scheme="stratified"):
        assert np.bincount(samples.y[fold.test]).tolist() == [12, 5, 3]


def test_a_holdout_keeps_its_share():
    (fold,) = folds_of(linear(100), scheme="holdout", test_share=0.3)
    assert (fold.train.sum(), fold.test.sum()) == (70, 30)


@pytest.mark.parametrize(
    ("trials", "scheme", "count"),
    [(1, "spatial", 5), (2, "spatial", 5), (3, "group", 3), (8, "group", 5)],
)
def test_the_default_suits_the_number_of_trials(trials, scheme, count):
    samples = linear(80, trials=trials)
    assert resolve(Validation(), samples).scheme == scheme
    assert len(folds_of(samples)) == count


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": "varety"}, 'Did you mean "variety"'),
        ({"leave_out": "trial"}, 'Every sample has trial = "t0"'),
        ({"buffer_m": 100}, "Reduce validation.buffer_m"),
    ],
)
def test_an_impossible_scheme_is_explained(settings, message):
    with pytest.raises(AerotraitError, match=message):
        folds_of(linear(), **settings)


def test_without_positions_the_default_is_random_and_spatial_is_refused():
    samples = linear()
    samples = with_info(samples, samples.info[["trial", "plot_id"]])
    assert resolve(Validation(), samples).scheme == "random"
    with pytest.raises(AerotraitError, match="--xy"):
        folds_of(samples, scheme="spatial")
