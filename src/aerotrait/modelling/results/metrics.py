"""What an experiment found, as metrics.json has it. Nothing heavy is imported, to print quickly."""

from pathlib import Path
from typing import Any, Self

from aerotrait.core.files import read_json
from aerotrait.core.wording import SIMULATED, metric_name, number, score

FILE = "metrics.json"


class Metrics(dict[str, Any]):
    """To users it is the documented dictionary. Our own code asks its attributes."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(read_json(folder / FILE))

    @property
    def nested(self) -> dict[str, Any]:
        """The scores on held-out samples. One that is undefined is absent."""
        return self["nested"]

    @property
    def has_skill(self) -> bool:
        return bool(self.nested["has_skill"])

    @property
    def simulated(self) -> bool:
        return bool(self.get("simulated"))

    @property
    def main_metric(self) -> str:
        return "kappa" if "accuracy" in self.nested else "r2"

    @property
    def accuracy(self) -> str:
        """The nested accuracy, beside the baseline's."""
        nested, baseline = self.nested, self["baseline"]
        if self.main_metric == "kappa":
            return (
                f"kappa {score(nested.get('kappa'))}, accuracy {nested['accuracy']:.0%} "
                f"(always the commonest class: {baseline['accuracy']:.0%})"
            )
        unit = f" {self['unit']}" if self.get("unit") else ""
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
        plots, samples, count = (self[f"n_{key}"] for key in ("plots", "samples", "tested"))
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
        return f" within each {' and '.join(self['within']['by'])}" if "within" in self else ""

    @property
    def treatment_hint(self) -> str:
        """What to do where skill was judged within groups that the model may be meant to see."""
        if not (groups := self.get("within", {}).get("groups")):
            return ""
        return f" If it is meant to see {' or '.join(groups)}, name that under `treatments`."

    @property
    def headline(self) -> str:
        label = f" [{SIMULATED}]" if self.simulated else ""
        name, others = metric_name(self.main_metric), ""
        if self.among:
            others = f"; {name} {score(self.nested.get('skill'))}{self.among}"
        if new := self.get("new_varieties"):
            others += f"; {name} {score(new.get(self.main_metric))} on varieties that it never saw"
        return (
            f"{self.accuracy}, by nested {self['validation']} validation on "
            f"{self.tested}{others}{label}"
        )
