"""What an experiment found, as metrics.json has it. Nothing heavy is imported, to print quickly."""

from pathlib import Path
from typing import Any, Self

from aerotrait.core.files import read_json
from aerotrait.core.wording import SIMULATED, metric_name, number, score

FILE = "metrics.json"


Scores = dict[str, Any]
"""By the name of the metric. One that is undefined is absent."""


def _entry(key: str, *default: Any) -> Any:
    """An entry as an attribute. One that not every experiment has needs a default."""
    return property(lambda self: self.get(key, *default) if default else self[key])


class Metrics(dict[str, Any]):
    """To users it is the documented dictionary. Our own code asks its attributes."""

    nested: Scores = _entry("nested")
    """The scores on held-out samples."""
    baseline: Scores = _entry("baseline")
    training: Scores = _entry("training")
    new_varieties: Scores = _entry("new_varieties", {})
    new_trials: dict[str, Scores] | None = _entry("new_trials", None)
    """By held-out trial. A model of an earlier release has None."""
    within: dict[str, Any] = _entry("within", {})
    validation: str = _entry("validation")
    validation_tag: str | None = _entry("validation_tag", None)
    bootstrap_unit: str = _entry("bootstrap_unit")
    n_samples: int = _entry("n_samples")
    n_plots: int = _entry("n_plots")
    n_tested: int = _entry("n_tested")
    n_pixels: int = _entry("n_pixels")
    n_folds: int = _entry("n_folds")
    n_candidates: int = _entry("n_candidates")
    n_failed: int = _entry("n_failed")
    methods: dict[str, Any] = _entry("methods", {})
    satellite: dict[str, Any] | None = _entry("satellite", None)
    forecast: str = _entry("forecast", "")
    """How early one could have selected, if that was asked."""
    simulated: bool = _entry("simulated", False)
    unit: str = _entry("unit", "")

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(read_json(folder / FILE))

    @property
    def members(self) -> dict[str, dict[str, Any]]:
        """The candidates that the final model averages, each with its settings."""
        return self["winner"]["members"]

    @property
    def within_tags(self) -> list[str]:
        """The tags whose groups skill was judged within."""
        return self.within.get("by", [])

    @property
    def has_skill(self) -> bool:
        return bool(self.nested["has_skill"])

    @property
    def in_short(self) -> dict[str, Any]:
        """Its entry in a project's outputs/metrics.json."""
        new = {"new_varieties": self.new_varieties} if self.new_varieties else {}
        return {"simulated": self.simulated, **self.nested, **new}

    @property
    def main_metric(self) -> str:
        return "kappa" if "accuracy" in self.nested else "r2"

    @property
    def accuracy(self) -> str:
        """The nested accuracy, beside the baseline's."""
        nested, baseline = self.nested, self.baseline
        if self.main_metric == "kappa":
            return (
                f"kappa {score(nested.get('kappa'))}, accuracy {nested['accuracy']:.0%} "
                f"(always the commonest class: {baseline['accuracy']:.0%})"
            )
        unit = f" {self.unit}" if self.unit else ""
        return (
            f"R² {score(nested.get('r2'))}, RMSE {number(nested['rmse'])}{unit} "
            f"(always the mean: {number(baseline['rmse'])})"
        )

    @property
    def tested(self) -> str:
        """What the estimate rests on. A hold-out tests only some of what was measured.

        >>> Metrics(n_plots=70, n_samples=70, n_tested=14).tested
        '14 of 70 plots'
        >>> Metrics(n_plots=70, n_samples=140, n_tested=28).tested
        '28 of the 140 samples of 70 plots'
        """
        plots, samples, count = self.n_plots, self.n_samples, self.n_tested
        if count >= samples:
            return f"{plots} plots"
        visits = f"the {samples} samples of " if samples > plots else ""
        return f"{count} of {visits}{plots} plots"

    @property
    def among(self) -> str:
        """The groups that skill was judged within, if any.

        >>> Metrics(within={"by": ["trial", "nitrogen"]}).among, Metrics().among
        (' within each trial and nitrogen', '')
        """
        return f" within each {' and '.join(self.within_tags)}" if self.within else ""

    @property
    def treatment_hint(self) -> str:
        """What to do where skill was judged within groups that the model may be meant to see."""
        if not (groups := self.within.get("groups")):
            return ""
        return f" If it is meant to see {' or '.join(groups)}, name that under `treatments`."

    @property
    def held_out(self) -> str:
        """Where the plots lay that the model was tested on.

        >>> Metrics(validation="spatial").held_out
        'in blocks of the field that it had not seen'
        """
        if tag := self.validation_tag:
            return f"each of a {tag} that it had not seen"
        if self.validation == "spatial":
            return "in blocks of the field that it had not seen"
        return "hidden from it at random"

    @property
    def verdict(self) -> str:
        """It goes ahead of any score: one can be high for knowing the site, or by luck."""
        if self.has_skill:
            return "Better than guessing."
        return f"Do not select by it: it is not clearly better than guessing{self.among}."

    @property
    def headline(self) -> str:
        label = f" [{SIMULATED}]" if self.simulated else ""
        name, others = metric_name(self.main_metric), ""
        if self.among:
            others = f"; {name} {score(self.nested.get('skill'))}{self.among}"
        if new := self.new_varieties:
            others += f"; {name} {score(new.get(self.main_metric))} on varieties that it never saw"
        tested = f"tested on {self.tested}, {self.held_out}"
        return (
            f"{self.verdict} {self.accuracy[0].upper()}{self.accuracy[1:]}, {tested}{others}{label}"
        )
