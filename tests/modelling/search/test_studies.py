"""`study` stands for the candidates that the study compares."""

import numpy as np
import pytest
from modelling.planted import linear, quick

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.search.candidates import list_candidates
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.modelling.search.searching import run_search
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.search import Search


def candidates(study, widths, classify=False):
    search = Search(study=study)
    assert check_search(search, classify) == []
    groups = {name: np.arange(width) for name, width in zip(search.groups, widths, strict=True)}
    return {each.name: each for each in list_candidates(search, groups, classify)}


def test_soybean_traits_has_six_untuned_algorithms_on_six_groups():
    found = candidates("soybean-traits", [36, 144, 180, 270, 199, 289])
    assert [each.n_variants for each in found.values()] == [1] * 36
    boosted, svr = (found[name].setup(found[name].grid()[0]) for name in ("xgboost/G6", "svr/G1"))
    printed = {"n_estimators": 500, "max_depth": 3, "learning_rate": 0.03, "subsample": 0.85}
    assert boosted.settings.items() >= printed.items()
    assert (svr.settings, svr.scale_target) == ({"C": 10, "gamma": "scale", "epsilon": 0.1}, False)


def test_wheat_spad_tunes_four_algorithms_after_three_selectors():
    found = candidates("wheat-spad", [22])
    algorithms = ("elastic_net", "random_forest", "neural_network", "xgboost")
    assert set(found) == {
        f"{a}/spectral/{s}" for a in algorithms for s in ("pearson", "rfe", "cfs")
    }
    assert all(each.tuning.method == "grid" and each.space for each in found.values())
    assert found["xgboost/spectral/rfe"].counts == list(range(1, 23))


def test_soybean_lodging_resamples_for_four_classifiers():
    found = candidates("soybean-lodging", [14], classify=True)
    assert len(found) == (1 + 4) * 4
    assert found["xgboost/texture/rfe/smote_enn"].is_sequential
    assert found["knn/texture/rfe"].algorithm.settings == {"n_neighbors": 3}
    assert {tuple(each.counts) for each in found.values()} == {tuple(range(1, 15))}


@pytest.mark.parametrize(("group", "width"), [("colour", 19), ("multispectral", 55)])
def test_tea_physiology_has_the_grids_of_its_table_at_every_count(group, width):
    found = candidates("tea-physiology", [19, 55])
    grids = {"polynomial": 1, "plsr": 54, "lasso": 6, "ridge": 6, "decision_tree": 6 * 10}
    grids |= {"random_forest": 5 * 6 * 10, "xgboost": 6 * 5 * 5, "lightgbm": 11 * 5 * 5}
    assert len(found) == 2 * 3 * len(grids)
    for selector in ("pearson", "mrmr", "gra"):
        assert {n: found[f"{n}/{group}/{selector}"].n_variants / width for n in grids} == grids


def test_rye_biomass_tunes_two_algorithms_in_folds_of_fields():
    found, held = candidates("rye-biomass", [4]), Search(study="rye-biomass").validation
    assert [name for name in found if found[name].is_sequential] == [
        "random_forest/study",
        "xgboost/study",
    ]
    assert (held.group, held.folds, held.inner_folds) == ("field", 5, 3)


def test_a_key_beside_the_study_replaces_its_own_and_the_name_is_not_stored():
    search = Search(study="tea-physiology", algorithms="ridge")
    assert ([each.name for each in search.algorithms], len(search.selectors)) == (["ridge"], 3)
    assert "study" not in search.model_dump()
    assert Search(**search.model_dump()).model_dump() == search.model_dump()


@pytest.mark.parametrize("name", ["wheat_spad", ["wheat-spad"]])
def test_an_unknown_study_is_refused_with_the_nearest(name):
    with pytest.raises(AerotraitError, match=r"There is no study .*wheat-spad"):
        parse_settings(Search, {"study": name})


def test_a_forest_finds_the_two_planted_features_and_the_algorithm_is_tuned_at_those_alone():
    search = quick(
        selectors={"pearson": {"counts": [1, 2, 8], "choose": "forest"}},
        algorithms={"ridge": {"space": {"alpha": [0.1, 1]}}},
        validation={"scheme": "holdout", "inner_folds": 3},
    )
    found = run_search(linear(120, noise=0.1), search, 1)
    for fold in (*found.nested.outer, found.final):
        assert [trial.variant.count for trial in fold.studies[found.leader].trials] == [2, 2]
        assert list(fold.entries[found.leader].columns) == [0, 1]
