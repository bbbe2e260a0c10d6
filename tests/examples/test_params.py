"""The examples' params.yaml files, as shipped and with the papers' full settings."""

import re

import numpy as np
import pytest

from aerotrait.examples.studies import STUDIES, project_files
from aerotrait.features.indices import pinned
from aerotrait.modelling.search.candidates import list_candidates
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.settings import paths
from aerotrait.settings.params import load_params
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.studies import SEARCHES

# A line, and the comment under it that replaces it.
FULL_SETTING = re.compile(r"^.*\n( *)# paper: (.*)$", re.MULTILINE)
QUICK = re.compile(r" *# Quick:.*?# End of quick.\n", re.DOTALL)
MOST_FEATURES = 55


def text_of(study):
    return project_files(study)[paths.PARAMS].read_text(encoding="utf-8")


def loaded(text, folder):
    (folder / "params.yaml").write_text(text, encoding="utf-8")
    return load_params(folder / "params.yaml")


def candidates(params):
    """How many each experiment has. A search that could not start fails the test."""
    counts = {}
    for name, experiment in params.experiments.items():
        classify = bool(params.traits[params.trait_of(name)].classes)
        assert check_search(experiment.search(), classify) == []
        groups = dict.fromkeys(experiment.groups or ["default"], np.arange(MOST_FEATURES))
        counts[name] = len(list_candidates(experiment.search(), groups, classify))
    return counts


@pytest.mark.parametrize("study", STUDIES)
def test_it_says_first_that_it_is_simulated(study):
    assert text_of(study).startswith("# SIMULATED")


@pytest.mark.parametrize("study", STUDIES)
def test_each_full_setting_loads_and_changes_something(study, tmp_path):
    text = text_of(study)
    quick = loaded(text, tmp_path)
    for line in FULL_SETTING.finditer(text):
        full = loaded(text[: line.start()] + line.expand(r"\1\2") + text[line.end() :], tmp_path)
        assert full != quick, line[0]
    assert candidates(loaded(FULL_SETTING.sub(r"\1\2", text), tmp_path)) == candidates(quick)


@pytest.mark.parametrize("study", SEARCHES)
def test_without_its_quick_keys_it_has_the_studys_search(study, tmp_path):
    quick, full = (loaded(t, tmp_path) for t in (text_of(study), QUICK.sub("", text_of(study))))
    keys = SEARCHES[study].keys() - {"groups"}
    expected = Search(study=study).model_dump(include=keys)
    for name, experiment in full.experiments.items():
        assert experiment.search().model_dump(include=keys) == expected
        assert quick.experiments[name].search().model_dump(include=keys) != expected
    assert candidates(full) == candidates(quick)


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ("soybean-traits", {"spad": 6 * 6, "height": 6 * 6}),
        ("wheat-spad", {"spad": 3 * 4}),
        ("soybean-lodging", {"lodging": (1 + 4) * 4}),
        ("tea-physiology", dict.fromkeys(["lai", "pri", "phi_psii"], 2 * 3 * 8)),
    ],
)
def test_it_compares_the_papers_candidates(study, expected, tmp_path):
    assert candidates(loaded(text_of(study), tmp_path)) == expected


@pytest.mark.parametrize(
    ("study", "count"), [("soybean-traits", 16), ("wheat-spad", 17), ("tea-physiology", 50)]
)
def test_it_has_the_papers_number_of_indices(study, count, tmp_path):
    assert len(pinned(loaded(text_of(study), tmp_path).features).indices) == count
