"""Every trait in every trial of a user's table, analysed."""

import logging
from collections.abc import Mapping

from aerotrait.core.errors import AerotraitError, about
from aerotrait.core.progress import track
from aerotrait.datasets.plot_table import TrialPlots
from aerotrait.settings.schema.base import as_list
from aerotrait.varieties.analysis import Analysis, Visit, analyse_traits
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.screening import Trust, require_trusted

log = logging.getLogger(__name__)


def analyse_trials(trials: Mapping[str, TrialPlots], trust: Trust, seed: int) -> Analysis:
    """A trait that no trial can analyse is an error. In `trust`, a plot may go by its row."""
    if not isinstance(trust, bool):
        ids = {plot for own in trials.values() for plot in own.values.index}
        trust = [f"row {plot}" if f"row {plot}" in ids else str(plot) for plot in as_list(trust)]
        require_trusted(trust, sorted(ids))
    parts, skipped = [], []
    for name, own in track(trials.items(), "Analysing trials", len(trials)):
        covariates = Covariates.of(own.features)
        traits = [(t, [Visit(values, own.sources, covariates)]) for t, values in own.values.items()]
        with about(f"Trial {name}"):
            part, reasons = analyse_traits(name, own.layout, traits, trust, seed)
        parts.append(part)
        skipped += [(trait, name, why) for trait, why in reasons.items()]
    analysis = Analysis.joined(filter(None, parts))
    for trait, name, why in skipped:
        if not analysis or trait not in set(analysis.summaries["trait"]):
            raise AerotraitError(f"{trait}: {why}")
        log.warning("%s is left out of trial %s. %s", trait, name, why)
    return analysis
