import json
import logging
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from modelling.planted import binned, linear, quick, small, with_target
from pydantic import ValidationError

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.preparation import Preparation
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search import fitting
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.modelling.search.folds import Fold
from aerotrait.settings.schema.search import Search

TPE = {"method": "tpe", "trials": 6}


@pytest.fixture(scope="module")
def result():
    search = Search(algorithms=["plsr", "weighted_ridge"], errors_by=[["trial", "stage"]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTRAIT_CORES", "1")
        return run_experiment(linear(60, visits=2, trials=2), search, 1)


class TestResult:
    def test_there_is_a_run_for_each_candidate_and_validation(self, result):
        found = {
            (r.params["algorithm"], r.params["group"], r.params["validation"]) for r in result.runs
        }
        assert len(result.runs) == len(found) == 2 * 3 * 3
        assert {each[2] for each in found} == {"random", "spatial", "nested"}
        assert len(result.comparison) == 18 + 3

    def test_the_headline_is_that_of_the_predictions(self, result):
        table, metrics = result.predictions, json.loads(json.dumps(result.metrics, allow_nan=False))
        rmse = np.sqrt(((table["predicted"] - table["observed"]) ** 2).mean())
        assert metrics["nested"]["rmse"] == pytest.approx(rmse)
        assert metrics["nested"]["rmse_lower"] < rmse < metrics["nested"]["rmse_upper"]
        assert rmse == pytest.approx(0.5, abs=0.1)
        assert metrics["nested"]["has_skill"]
        assert (metrics["n_samples"], metrics["n_plots"], metrics["validation"]) == (
            120,
            60,
            "spatial",
        )

    def test_the_baseline_is_the_mean_of_the_other_folds(self, result):
        table = result.predictions
        others = table["fold"].map(lambda fold: table["observed"][table["fold"] != fold].mean())
        assert result.metrics["baseline"]["mae"] == pytest.approx(
            (others - table["observed"]).abs().mean()
        )

    def test_the_group_without_the_signal_is_never_chosen_and_tests_worse(self, result):
        selection = result.tables["selection"].query("level == 'group'").set_index("name")
        assert selection["selections"]["G2"] == 0
        assert selection["share"].sum() == pytest.approx(1)
        ablation = result.tables["ablation"].set_index("group")
        assert ablation["p_holm"]["G2"] < 1e-6
        assert ablation["error_difference"]["G2"] > 1

    def test_errors_are_broken_down_by_tag_and_trial(self, result):
        crossed = result.tables["errors_by_tag"].set_index("value")
        rows = result.predictions.query("trial == 't1' and stage == 's0'")
        assert crossed["bias"]["t1 × s0"] == pytest.approx(
            (rows["predicted"] - rows["observed"]).mean()
        )
        rows = result.predictions.query("trial == 't0' and stage == 's0'")
        spearman = rows["predicted"].corr(rows["observed"], method="spearman")
        assert result.tables["within"]["spearman"][0] == pytest.approx(spearman)


def test_an_ensemble_averages_the_near_best_and_leaves_out_the_poor():
    samples = linear()
    groups = {"good": ["band_*"], "poor": ["vi_*"]}
    result = run_experiment(samples, quick(algorithms=["plsr", "bayesian_ridge"], groups=groups), 1)
    assert set(result.metrics["winner"]["members"]) == {"plsr/good", "bayesian_ridge/good"}
    own = [r.predictions["predicted"] for r in result.runs[:2]]
    np.testing.assert_allclose(result.predictions["predicted"], np.mean(own, axis=0))


def test_the_defaults_find_signal_and_no_skill_in_noise_with_site_offsets():
    samples = linear(80, trials=2)
    search = Search(groups={"all": ["*"]}, validation={"folds": 3, "beside": []}, explain=False)
    assert run_experiment(samples, search, 1).metrics["nested"]["has_skill"]
    site = (samples.info["trial"] == "t1").to_numpy()
    target = pd.Series(10 * site + np.random.default_rng(1).normal(size=80))
    noise = Samples(samples.features.add(5 * site, axis=0), target, samples.info)
    nested = run_experiment(noise, search, 1).metrics["nested"]
    assert nested["r2"] > 0.8
    assert not nested["has_skill"]


def test_the_majority_class_cannot_win():
    algorithms = ["sklearn.dummy.DummyClassifier", "logistic_regression"]
    samples = binned(linear(200, noise=2.5), (0.9, 0.9))
    search = quick(algorithms=algorithms, resamplers=["class_weights"], rule="winner")
    metrics = run_experiment(samples, search, 1).metrics
    assert metrics["winner"]["name"] == "logistic_regression/all/class_weights"
    assert metrics["nested"]["accuracy"] < metrics["baseline"]["accuracy"] == 0.9


def test_repeating_over_a_tag_shows_where_separate_models_are_better():
    samples = linear(50, visits=3).take(np.arange(105))
    flipped = np.where(samples.info["stage"] == "s1", 20 - samples.y, samples.y)
    result = run_experiment(with_target(samples, flipped), quick(repeat_over="stage"), 1)
    repeats = result.tables["repeats"].set_index("stage")
    assert repeats["r2"]["(all)"] == result.metrics["nested"]["r2"] < 0.2
    assert (repeats["r2"][["s0", "s1"]] > 0.85).all()
    assert (repeats["across_r2"][["s0", "s1"]] < 0.3).all()
    assert repeats["p_holm"]["s0"] < 0.001
    assert "Only 5 plots" in repeats["failure"]["s2"]


def test_given_folds_and_final_rows_keep_the_tested_samples_out_of_every_fit():
    samples, part = linear(120), np.arange(120) // 30
    target = np.where(part == 3, samples.y + 100, samples.y)
    target[0] = np.nan
    folds = [Fold(part == k, (part == 3) & (np.arange(120) % 2 == k)) for k in range(2)]
    search = quick(
        algorithms=["ridge"], tuning="grid", explain=True, validation={"beside": "random"}
    )
    result = run_experiment(with_target(samples, target), search, 1, folds=folds, final=part == 2)
    assert result.predictions.index.tolist() == list(range(90, 120))
    assert result.metrics["nested"]["bias"] == pytest.approx(-100, abs=0.5)
    assert "random" not in set(result.comparison["validation"])
    found = result.model.predict(samples.features)
    assert (found["value"] - samples.y).abs().max() < 3
    np.testing.assert_array_equal(found["dissimilarity"] == 0, part == 2)


class TestFits:
    def test_no_training_set_is_fitted_twice_and_the_count_is_announced(self, fits, caplog):
        caplog.set_level(logging.INFO)
        run_experiment(linear(), Search(algorithms=["plsr", "svr"], explain=False), 1)
        # Per candidate: 10 inner sets, 5 spatial and 5 random. Then the members on all samples.
        assert re.search(r"6 models.*120 fits", caplog.text)
        for_varieties = int(re.search(r"(\d+) more fits", caplog.text)[1])
        assert 120 < len(fits) == len(set(fits)) <= 126 + for_varieties

    def test_an_added_algorithm_runs_only_its_own_fits(self, fits, tmp_path):
        first = run_experiment(linear(), quick(), 1, tmp_path)
        fits.clear()
        assert run_experiment(linear(), quick(), 1, tmp_path).metrics == first.metrics
        assert not fits
        run_experiment(linear(), quick(algorithms=["bayesian_ridge", "svr"]), 1, tmp_path)
        assert {name for name, _ in fits} == {"SVR"}

    def test_changed_data_and_settings_are_fitted_again(self, tmp_path):
        samples, search = linear(), quick(algorithms=["svr"])
        run_experiment(samples, search, 1, tmp_path)
        moved = Samples(
            samples.features.assign(band_0=samples.X[:, 0] ** 3), samples.target, samples.info
        )
        for changed in [
            (moved, search),
            (with_target(samples, samples.y**2), search),
            (samples, quick(algorithms={"svr": {"settings": {"C": 1}}})),
            (samples, quick(algorithms={"svr": {"scale_target": False}})),
        ]:
            assert (
                run_experiment(*changed, 1, tmp_path).metrics == run_experiment(*changed, 1).metrics
            )

    def test_an_interrupted_tpe_search_resumes_to_the_same_result(
        self, fits, tmp_path, monkeypatch
    ):
        search = quick(algorithms=["svr"], tuning=TPE, validation={"folds": 3})
        whole, total = run_experiment(linear(), search, 1), len(fits)
        fits.clear()
        build = fitting.build

        def interrupted(*arguments):
            if len(fits) == 20:
                raise KeyboardInterrupt
            return build(*arguments)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(fitting, "build", interrupted)
            run_experiment(linear(), search, 1, tmp_path)
        resumed = run_experiment(linear(), search, 1, tmp_path)
        assert resumed.metrics == whole.metrics
        pd.testing.assert_frame_equal(resumed.runs[-1].trials, whole.runs[-1].trials)
        assert total <= len(fits) <= total + 3
        assert len(whole.runs[-1].trials) == 3 * 6

    def test_only_stores_unused_for_a_month_are_removed(self, tmp_path):
        for seed in (0, 1):
            run_experiment(linear(seed=seed), quick(), 1, tmp_path)
        for store in tmp_path.glob("fits/*"):
            os.utime(store, (0, 0))
        for seed in (1, 2):
            run_experiment(linear(seed=seed), quick(), 1, tmp_path)
        assert len(list(tmp_path.glob("fits/*"))) == 2

    def test_a_damaged_store_is_replaced(self, tmp_path, fits):
        expected = run_experiment(linear(), quick(), 1, tmp_path).metrics
        (store,) = tmp_path.glob("fits/*")
        store.write_bytes(b"not a database" * 100)
        for _ in range(3):
            fits.clear()
            assert run_experiment(linear(), quick(), 1, tmp_path).metrics == expected
        assert not fits

    @pytest.mark.parametrize("name", ["xgboost", "lightgbm", "random_forest"])
    def test_one_fit_answers_every_smaller_number_of_trees(self, name, fits):
        def scores(counts):
            algorithm = {name: {"space": {"n_estimators": counts, "max_depth": [2, 3]}}}
            result = run_experiment(
                linear(), quick(algorithms=algorithm, validation={"folds": 3}), 1
            )
            return result.runs[-1].trials.query("n_estimators == 5")["score"].tolist()

        alone, count = scores([5]), len(fits)
        assert scores([5, 10, 15]) == pytest.approx(alone)
        # Only the three fold models, which are stored, may be fitted at their own size as well.
        assert len(fits) - count <= count + 3

    @pytest.mark.parametrize(
        ("name", "limit"),
        [("xgboost", "max_depth"), ("lightgbm", "num_leaves"), ("random_forest", "max_depth")],
    )
    def test_one_fit_answers_every_limit_that_no_tree_reaches(self, name, limit, fits):
        def scores(limits):
            algorithm = {name: {"settings": {"n_estimators": 5}, "space": {limit: limits}}}
            search = quick(algorithms=algorithm, validation={"scheme": "holdout", "folds": 3})
            return run_experiment(linear(), search, 1).runs[-1].trials["score"].tolist()

        limits = [2, 4, 5, 6, 7, 8, 30, 40, 50]
        together = scores(limits)
        assert len(fits) < 2 * 3 * 8
        assert together == [scores([each, each])[0] for each in limits]

    @pytest.mark.slow
    def test_two_cores_give_the_same_result(self, monkeypatch):
        search = quick(algorithms=["svr", small("extra_trees")], selectors="pearson", explain=True)
        alone = run_experiment(linear(), search, 1)
        monkeypatch.setenv("AEROTRAIT_CORES", "2")
        together = run_experiment(linear(), search, 1)
        assert together.metrics == alone.metrics
        pd.testing.assert_frame_equal(together.tables["importance"], alone.tables["importance"])


class TestFailures:
    @pytest.mark.parametrize(
        ("algorithm", "reason"),
        [
            ({"svr": {"settings": {"C": -1}}}, "'C' parameter"),
            ({"svr": {"settings": {"cost": 1}}}, "cost"),
            ("sklearn.svm.SVQ", "SVQ"),
            ("sklearn.svm.SVC", "cannot predict a quantity"),
            ("pathlib.Path", "not a scikit-learn estimator"),
        ],
    )
    def test_a_failed_candidate_is_recorded_and_the_rest_go_on(self, algorithm, reason):
        result = run_experiment(linear(), quick(algorithms=[algorithm, "plsr"]), 1)
        assert result.metrics["winner"]["name"] == "plsr/all"
        assert reason in result.runs[0].failure
        with pytest.raises(AerotraitError, match=f"(?s)Every kind of model failed.*{reason}"):
            run_experiment(linear(), quick(algorithms=[algorithm]), 1)

    def test_a_failed_trial_does_not_fail_its_candidate(self):
        result = run_experiment(linear(), quick(algorithms={"svr": {"space": {"C": [-1, 1]}}}), 1)
        assert result.metrics["winner"]["members"] == {"svr/all": {"C": 1}}
        assert result.runs[-1].trials["failure"].notna().tolist() == [True, False] * 5

    def test_a_choice_that_cannot_be_stored_gives_way_to_the_next(self, monkeypatch):
        portable = fitting.portable

        def refusing(estimator, *rest):
            if "BayesianRidge" in type(estimator).__name__:
                raise ValueError("cannot be stored")
            return portable(estimator, *rest)

        monkeypatch.setattr(fitting, "portable", refusing)
        result = run_experiment(linear(), quick(algorithms=["bayesian_ridge", "knn"]), 1)
        assert (
            set(result.tables["folds"]["chosen"])
            == {result.metrics["winner"]["name"]}
            == {"knn/all"}
        )

    @pytest.mark.parametrize(
        ("samples", "message"),
        [
            (linear(9, visits=3), "Only 9 plots"),
            (with_target(linear(), np.nan), "Only 0 plots"),
            (with_target(linear(), 3.0), "Every measurement is 3"),
            (
                Samples(linear().features * 0, linear().target, linear().info),
                "No feature .* usable",
            ),
            (Samples(linear().features * np.nan, linear().target, linear().info), "any feature"),
        ],
    )
    def test_samples_that_can_give_no_model_are_refused(self, samples, message):
        with pytest.raises(AerotraitError, match=message):
            run_experiment(samples, quick(), 1)

    def test_unmeasured_and_unseen_plots_are_left_out(self, caplog):
        samples = linear()
        samples.target[0], samples.features.loc[1] = np.nan, np.nan
        assert run_experiment(samples, quick(), 1).predictions.index.tolist() == list(range(2, 60))
        assert "no feature values: 1." in caplog.text


def test_screening_and_imputation_by_hand():
    nan = np.nan
    X = np.array([[1, 5, nan, 1], [2, 5, nan, 2], [9, 5, 1, nan], [nan, nan, 2, 3]])
    preparation = Preparation.learn(X)
    assert preparation.kept.tolist() == [0, 3]
    filled = np.array([[1, 1], [2, 2], [9, 2], [2, 3]])
    np.testing.assert_allclose(preparation.apply(X), (filled - filled.mean(0)) / filled.std(0))


class TestSettings:
    def test_short_forms_equal_the_long_ones_and_survive_a_dump(self):
        short = Search(
            algorithms=[
                "plsr",
                {"svr": {"tuning": "grid", "space": {"C": {"low": 1, "high": 9.0}}}},
            ],
            selectors="mrmr",
            tuning="tpe",
            validation="random",
            errors_by=["site", ["site", "stage"]],
        )
        assert [each.name for each in short.algorithms + short.selectors] == ["plsr", "svr", "mrmr"]
        assert (short.tuning.method, short.algorithms[1].tuning.method) == ("tpe", "grid")
        assert short.errors_by == [["site"], ["site", "stage"]]
        assert Search.model_validate(short.model_dump(mode="json")) == short

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"algorithms": ["randomforest"]}, 'Did you mean "random_forest"'),
            ({"algorithms": ["logistic_regression"]}, "cannot predict a quantity"),
            ({"algorithms": ["no_such_package.Model"]}, "needs the package no_such_package"),
            ({"algorithms": ["svr", "svr"]}, "listed twice"),
            ({"algorithms": {"bayesian_ridge": {"tuning": "grid"}}}, "nothing to tune"),
            ({"selectors": ["person"]}, 'Did you mean "pearson"'),
            ({"resamplers": ["smote"]}, "this trait is a quantity"),
            ({"validation": "spacial"}, 'Did you mean "spatial"'),
        ],
    )
    def test_a_mistake_is_named(self, settings, message):
        (problem,) = check_search(Search(**settings), classify=False)
        assert message in problem

    def test_contradictory_validation_is_refused(self):
        with pytest.raises(ValidationError, match="Remove one"):
            Search(validation={"scheme": "random", "group": "variety"})

    def test_checking_imports_nothing_heavy(self):
        code = (
            "import sys; from aerotrait.modelling.search.catalogue import Search, check_search;"
            "check_search(Search(algorithms=['svr', 'sklearn.svm.NuSVR']), False);"
            "print(sorted({'sklearn', 'numpy', 'pandas'} & set(sys.modules)))"
        )
        assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
