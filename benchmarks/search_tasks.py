"""How a table and a task reach a contestant of the search benchmark, and its answer comes back."""

import json
import sys
from pathlib import Path

import pandas as pd
from timing import HERE, timed

SEED = 42
# The default algorithms for a quantity and for classes, with forests that nothing bounds.
WHOLE_FORESTS = (
    ["weighted_ridge", "weighted_gp", "extra_trees"],
    ["weighted_logistic", "random_forest"],
)


def contest(script, work, folder, table, task):
    """The timing and the answer of a function of a script, run as a process of its own."""
    table.to_parquet(folder / "table.parquet")
    (folder / "task.json").write_text(json.dumps(task), encoding="utf-8")
    timing = timed(sys.executable, HERE / f"{script}.py", work, cwd=folder)
    return timing, json.loads((folder / "result.json").read_text(encoding="utf-8"))


def perform(*works):
    """The contestant's side."""
    task = json.loads(Path("task.json").read_text(encoding="utf-8"))
    work = {work.__name__: work for work in works}[sys.argv[1]]
    answer = work(pd.read_parquet("table.parquet"), task)
    Path("result.json").write_text(json.dumps(answer), encoding="utf-8")
