import itertools
import math

import numpy as np
import pytest
from modelling.planted import binned, linear, quick, small
from scipy.special import comb

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.fitted import Ensemble
from aerotrait.modelling.model.predictors import Network, Predictor
from aerotrait.modelling.results.explanations import model_shap, shuffling_loss
from aerotrait.modelling.results.shapley import shap_values

KINDS = ["plsr", "svr", "weighted_gp", "polynomial", "knn", "random_forest", "xgboost", "lightgbm"]
KINDS += ["neural_network", "sklearn.svm.NuSVR"]
CLASS_KINDS = ["logistic_regression", "knn", "extra_trees", "xgboost", "lightgbm"]


def model_of(samples, names):
    """The average of these algorithms, however well each does."""
    searches = (quick(algorithms=[small(name)], validation={"folds": 3}) for name in names)
    return Ensemble([run_experiment(samples, each, 1).model.final.members[0] for each in searches])


@pytest.mark.parametrize(("classify", "names"), [(False, KINDS), (True, CLASS_KINDS)])
def test_importance_equals_shuffling_and_predicting_again(classify, names):
    samples = binned(linear(40, width=4)) if classify else linear(40, width=4)
    model = model_of(samples, names)
    orders = np.random.default_rng(0).random((3, 40)).argsort()
    blocks, truth = [["band_0"], ["band_1", "vi_3"]], samples.truth

    def r2(features):
        return 1 - ((model.outputs(features) - truth) ** 2).sum() / (truth.var(axis=0).sum() * 40)

    table = shuffling_loss(model, samples, blocks, orders)
    for block, found in zip(blocks, table.itertuples(), strict=True):
        losses = [
            r2(samples.features)
            - r2(samples.features.assign(**samples.features[block].iloc[order].to_dict("list")))
            for order in orders
        ]
        assert (found.importance, found.importance_sd) == pytest.approx(
            (np.mean(losses), np.std(losses))
        )


@pytest.mark.parametrize(
    ("classes", "name"),
    [*((0, name) for name in KINDS), *itertools.product([2, 3], CLASS_KINDS)],
)
def test_shap_values_add_up_to_the_prediction_from_one_base(classes, name):
    samples = linear(60, width=4, noise=0.1)
    samples = binned(samples, (0.5, 0.5 if classes == 2 else 0.8)) if classes else samples
    model, rows = model_of(samples, [name]), samples.features.iloc[:12]
    values = model_shap(model, rows, 0)
    base = model.outputs(rows) - values.sum(axis=1)
    np.testing.assert_allclose(base, np.broadcast_to(base[0], base.shape), atol=1e-5)
    assert np.abs(values).mean(axis=(0, 2)).argmax() == 0


def test_sampled_shap_values_are_near_the_definition():
    samples = linear(60, width=4)
    model, row = model_of(samples, ["svr"]), samples.features.iloc[:1]
    exact = np.zeros(4)
    for order in itertools.permutations(range(4)):
        steps = [[k in order[:count] for k in range(4)] for count in range(5)]
        path = row.iloc[[0] * 5].where(np.array(steps), samples.features.mean(), axis=1)
        exact[list(order)] += np.diff(model.outputs(path)[:, 0]) / math.factorial(4)
    np.testing.assert_allclose(model_shap(model, row, 0)[0, :, 0], exact, atol=0.02)


def test_the_shap_values_of_a_wide_kernel_are_near_the_definition():
    width, samples = 12, linear(80, width=12)
    predictor = model_of(samples, ["svr"]).members[0].fitted.predictor
    subsets = np.array(list(itertools.product([0, 1], repeat=width)))
    # A subset's output counts for the features in it, and against the others.
    sizes = subsets.sum(axis=1, keepdims=True) - subsets
    weights = (2 * subsets - 1) / (width * comb(width - 1, sizes))
    rows = samples.X[:5]
    exact = [predictor.predict(subsets * row)[:, 0] @ weights for row in rows]
    found = shap_values(predictor, rows, 0)[:, :, 0]
    np.testing.assert_allclose(found, exact, atol=0.02 * np.abs(exact).max())
    np.testing.assert_allclose(found.sum(axis=1), np.sum(exact, axis=1))


@pytest.mark.parametrize("scale", [0, 1e-3, 0.1, 0.3, 3])
def test_a_kernel_shuffled_by_its_series_equals_predicting_again(scale):
    rng = np.random.default_rng(0)
    X, orders = rng.normal(size=(20, 6)), rng.random((4, 20)).argsort()
    centres, curvature = rng.normal(size=(6, 15)), -scale * rng.random((6, 1))
    first = -2 * curvature * centres, (curvature * centres**2).sum(axis=0)
    kernel = Network(*first, "identity", curvature, "exp", 0, rng.normal(size=(15, 1)), np.ones(1))
    blocks = [np.array(each) for each in ([0], [1], [2, 3], [5])]
    expected = Predictor.shuffled(kernel, X, blocks, orders)
    np.testing.assert_allclose(kernel.shuffled(X, blocks, orders), expected, rtol=1e-10)


def test_tree_shap_values_equal_xgboosts_own():
    import xgboost

    from aerotrait.modelling.search.conversion import portable

    X, y = linear().X, linear().y
    booster = xgboost.XGBRegressor(n_estimators=10, n_jobs=1).fit(X, y)
    expected = booster.get_booster().predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1]
    found = shap_values(portable(booster, X, y, 0), X, 0)[:, :, 0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_tables_show_the_planted_effects():
    samples = linear(150, width=40, noise=0.1)
    result = run_experiment(samples, quick(explain={"features": 5}), 1)
    importance = result.tables["importance"]
    assert importance["feature"][:2].tolist() == ["band_0", "band_1"]
    # Shuffling a term of variance v adds 2 v to the mean squared error.
    expected = 2 * samples.X[:, :2].var(axis=0) * [4, 1] / samples.y.var()
    np.testing.assert_allclose(importance["importance"][:2], expected, rtol=0.1)
    assert (len(importance), importance["importance"].count()) == (40, 5)
    families = result.tables["family_importance"].set_index("family")["importance"]
    assert families.to_dict() == pytest.approx({"bands": 2, "vi": 0}, abs=0.1)
    shap = result.tables["shap"]
    totals = shap.groupby("plot_id", sort=False)["shap"].sum()
    np.testing.assert_allclose(totals, result.model.predict(samples.features)["value"])
    first = shap[shap["feature"] == "band_0"]
    np.testing.assert_allclose(
        first["shap"], 2 * (first["value"] - first["value"].mean()), atol=0.1
    )
