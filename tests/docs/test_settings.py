"""Every YAML and JSON block of the manual is one that aerotrait accepts."""

import pytest
from docs.pages import blocks
from ruamel.yaml import YAML

from aerotrait.cli.options import merged
from aerotrait.features.indices import pinned
from aerotrait.field.records.suites import read_suites
from aerotrait.pipeline.planner import unknown_methods
from aerotrait.settings.params import inspect_params
from aerotrait.settings.schema.experiments import Experiment
from aerotrait.settings.schema.root import Params
from aerotrait.settings.schema.trials import Trial

PLOTS = {"plots": {"file": "plots.gpkg", "id": "PLOT"}}
# What the excerpts refer to without showing it.
BASE = {
    "trials": dict.fromkeys(("casselton", "north", "north25", "north26"), PLOTS),
    "flights": {
        **{
            name: {"trial": "casselton", "date": "2021-07-26", "dsm": "dsm.tif"}
            for name in ("dap55", "dap80", "june")
        },
        "july": {"trial": "north", "date": "2025-07-26", "dsm": "dsm.tif"},
        "later": {"trial": "north26", "date": "2026-07-26", "dsm": "dsm.tif"},
    },
    "traits": {name: {} for name in ("biomass", "height", "lodging", "spad", "yield")},
    "experiments": {"height": {}},
}


def readings(block):
    """The block, or each of its lines where they are alternatives for one key."""
    lines = block.text.splitlines()
    alternatives = len({line.partition(":")[0] for line in lines}) == 1
    return [YAML(typ="safe").load(text) for text in (lines if alternatives else [block.text])]


def in_its_place(excerpt):
    for kind, section, name in (
        (Trial, "trials", "north"),
        (Experiment, "experiments", "height"),
    ):
        if not set(excerpt) <= set(Params.model_fields) and set(excerpt) <= set(kind.model_fields):
            return {section: {name: excerpt}}
    return excerpt


def problems_of(settings, file):
    YAML().dump(settings, file)
    params, problems = inspect_params(file)
    if params:
        pinned(params.features)
        problems += unknown_methods(params)
    return problems


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_a_yaml_block_is_valid_alone_or_in_a_project(block, tmp_path):
    file = tmp_path / "params.yaml"
    for excerpt in readings(block):
        if problems_of(excerpt, file):
            assert problems_of(merged(BASE, in_its_place(excerpt)), file) == []


@pytest.mark.parametrize(
    "excerpt", [{"algorithms": ["plrs"]}, {"plot": {}}, {"maps": {"a": {"flight": "june"}}}]
)
def test_a_stale_excerpt_would_be_noticed(excerpt, tmp_path):
    assert problems_of(merged(BASE, in_its_place(excerpt)), tmp_path / "params.yaml")


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_a_json_block_is_a_suite_of_expectations(block, tmp_path):
    (tmp_path / "suite.json").write_text(block.text, encoding="utf-8")
    (suite,) = read_suites(tmp_path)
    assert len(suite.rules) == block.text.count('"type"')
