"""Running Great Expectations, and reading the suites that users keep as JSON."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.progress import track
from aerotrait.settings.schema.base import as_list

Rule = dict[str, Any]
"""An expectation as a suite stores it: its `type` and `kwargs`."""
_RULE_KEYS = ("type", "kwargs", "description", "severity", "meta", "notes", "id")


@dataclass(frozen=True)
class Suite:
    path: Path
    rules: list[Rule]
    files: list[str]
    """Patterns for the names of the field books that it applies to."""


@dataclass(frozen=True)
class Outcome:
    """What one expectation found."""

    success: bool
    rows: list[Any]
    """The index of each row that failed, for an expectation on single rows."""
    observed: str = ""
    """What an expectation on a whole column or table saw."""
    error: str = ""
    """Why the expectation could not be evaluated, if so."""


def read_suites(folder: Path | None) -> list[Suite]:
    """The suites in a folder and its subfolders. A folder that does not exist has none."""
    return [_read_suite(path) for path in sorted(folder.rglob("*.json"))] if folder else []


def _read_suite(path: Path) -> Suite:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise AerotraitError(f"{path} is not valid JSON: {error}. Correct it.") from error
    rules = content.get("expectations") if isinstance(content, dict) else None
    if not isinstance(rules, list) or not isinstance(content.get("meta") or {}, dict):
        raise AerotraitError(
            f'{path} is not a suite. Write it as {{"name": "...", "expectations": [...]}}.'
        )
    rules = [_checked(rule, f"{path}, expectation {at}") for at, rule in enumerate(rules, 1)]
    files = as_list((content.get("meta") or {}).get("files") or "*")
    return Suite(path, rules, [str(pattern) for pattern in files])


def _checked(rule: Any, place: str) -> Rule:
    if not (isinstance(rule, dict) and "type" in rule and isinstance(rule.get("kwargs"), dict)):
        raise AerotraitError(f'{place} has to be {{"type": "expect_...", "kwargs": {{...}}}}.')
    for key in rule.keys() - _RULE_KEYS:
        raise AerotraitError(f'{place} has the unknown key "{key}". {suggestion(key, _RULE_KEYS)}')
    with warnings.catch_warnings(action="ignore"):
        from great_expectations.expectations import registry

        known = registry.list_registered_expectation_implementations()
        if rule["type"] not in known:
            raise AerotraitError(
                f'{place} has the unknown type "{rule["type"]}". {suggestion(rule["type"], known)}'
            )
        try:
            severity = _as_suite(rule).expectations[0].severity.value
        except Exception as error:  # the library has no common class for its complaints
            reason = " ".join(str(error.__cause__ or error).split())
            raise AerotraitError(f"{place} is not valid: {reason}. Correct it.") from error
    return {**rule, "severity": severity}


def _as_suite(rule: Rule) -> Any:
    import great_expectations as gx

    entry = {key: value for key, value in rule.items() if key != "id"}
    kwargs = {key: value for key, value in rule["kwargs"].items() if key != "result_format"}
    return gx.ExpectationSuite(name="rule", expectations=[{**entry, "kwargs": kwargs}])


def run_expectations(jobs: Sequence[tuple[pd.DataFrame, Rule]]) -> list[Outcome]:
    """Evaluate each expectation on its table."""
    with warnings.catch_warnings(action="ignore"):
        import great_expectations as gx  # it takes seconds, so only validation does

        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = {"globally": False}  # type: ignore[assignment]
        asset = context.data_sources.add_pandas("records").add_dataframe_asset("records")
        whole = asset.add_batch_definition_whole_dataframe("all")
        outcomes = []
        for table, rule in track(jobs, "Validating records", len(jobs)):
            batch = whole.get_batch({"dataframe": table})
            found = batch.validate(_as_suite(rule), result_format="COMPLETE")
            outcomes.append(_outcome(found.results[0]))
        return outcomes


def _outcome(result: Any) -> Outcome:
    # An exception is reported either directly, or once for each metric that it stopped.
    info = result.exception_info or {}
    reports = [info] if "raised_exception" in info else list(info.values())
    errors = [report["exception_message"] for report in reports if report["raised_exception"]]
    return Outcome(
        success=bool(result.success),
        rows=[] if result.success else list(result.result.get("unexpected_index_list") or []),
        observed=str(result.result.get("observed_value", "")),
        error=str(errors[0]) if errors else "",
    )
