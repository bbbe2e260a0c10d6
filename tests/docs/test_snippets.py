"""The Python blocks that need no files."""

import numpy as np
import pytest
from docs.pages import blocks, run_python
from modelling.planted import linear, quick

from aerotrait.features.formulas import parse
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.search.catalogue import ALGORITHMS, Learner


def test_every_python_block_is_on_a_page_that_is_run():
    here, walkthroughs = {"architecture.md", "validation.md"}, {"python.md", "manage-models.md"}
    assert {block.page for block in blocks("python")} == here | walkthroughs


def test_the_leakage_demonstration_prints_what_the_page_says(capsys):
    *_, code, shown = blocks("python", "text", page="validation.md")
    run_python(code, {})
    assert capsys.readouterr().out == shown.text


def test_the_index_and_the_algorithm_to_add_work(monkeypatch):
    index, algorithm = (
        eval(block.text, {"Learner": Learner}) for block in blocks("python", page="architecture.md")
    )
    pixel = {"nir": np.array([0.5]), "rededge": np.array([0.3]), "green": np.array([0.1])}
    assert parse(index["lift"][0])(pixel) == pytest.approx([2])
    monkeypatch.setitem(ALGORITHMS, "huber", algorithm["huber"])
    result = run_experiment(linear(), quick(algorithms=["huber"], tuning="grid"), 1)
    assert result.metrics["nested"]["r2"] > 0.9
