"""A trial's predictions and the server that it came from."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aerotrait.brapi import posting
from aerotrait.brapi.client import Client
from aerotrait.brapi.unseen import Unseen
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.redaction import BRAPI_TOKEN
from aerotrait.core.wording import counted
from aerotrait.datasets.trial import Trial
from aerotrait.pipeline.exporting.files import Upload
from aerotrait.pipeline.exporting.units import UNIT_ID, units_of
from aerotrait.settings.schema.databases import StudyLink

log = logging.getLogger(__name__)

DUE = (posting.ADD, posting.UPDATE)


def _link(trial: Trial) -> StudyLink:
    if not trial.settings.brapi:
        raise AerotraitError(
            f"Trial {trial.name} came from no server. Add its study with `aerotrait add --brapi`, "
            "choose other trials with --trial, or export a file without --post or --look-up."
        )
    return trial.settings.brapi


def require_one_server(trials: Iterable[Trial]) -> None:
    if len(servers := sorted({_link(trial).server for trial in trials})) > 1:
        raise AerotraitError(
            f"The trials came from {listing(servers)}, and {BRAPI_TOKEN} is for one server. "
            "Choose those of one with --trial."
        )


def looked_up(upload: Upload, trial: Trial) -> Upload:
    with Client(_link(trial).server) as client:
        return replace(upload, variables=posting.as_on_server(client, upload.variables))


def planned(upload: Upload, trial: Trial, cache: Path) -> list[posting.Change]:
    """Tell what posting would do."""
    link, units = _link(trial), units_of(trial)[UNIT_ID]
    unseen = Unseen(cache, link.server, link.study)
    with Client(link.server) as client:
        changes = posting.planned(client, link.study, units, upload.variables, unseen)
    counts = Counter((own.record["observationVariableName"], own.action) for own in changes)
    log.info("%s, study %s:", link.server, link.study)
    for name in dict.fromkeys(name for name, _ in counts):
        said = (f"{action}: {n:,}" for (own, action), n in counts.items() if own == name)
        log.info("  %s. %s.", name, "; ".join(said).capitalize())
    return changes


def change_table(plans: Mapping[Upload, list[posting.Change]]) -> pd.DataFrame:
    rows = (
        {
            "trial": upload.trial,
            "plot_id": own.plot_id,
            "action": own.action,
            "before": own.before.get("value"),
            **{key: value for key, value in own.record.items() if key != "additionalInfo"},
            **own.record.get("additionalInfo", {}),
        }
        for upload, changes in plans.items()
        for own in changes
    )
    return pd.DataFrame(rows)


def send(upload: Upload, trial: Trial, shown: list[posting.Change], cache: Path) -> int:
    """Send what was shown, if the server is still as it was, and see that it has arrived."""
    link, units = _link(trial), units_of(trial)[UNIT_ID]
    unseen = Unseen(cache, link.server, link.study)
    with Client(link.server) as client:

        def due() -> list[posting.Change]:
            changes = posting.planned(client, link.study, units, upload.variables, unseen)
            return [own for own in changes if own.action in DUE]

        if not (sending := [own for own in shown if own.action in DUE]):
            return 0
        if due() != sending:
            raise AerotraitError(f"Study {link.study} has changed meanwhile. Repeat the command.")
        posting.send(client, sending, unseen)
        if lacking := due():
            raise AerotraitError(
                f"{link.server} took {counted(len(sending), 'value')}, but does not show "
                f"{len(lacking):,} of them. Some servers take a while: repeat the command later."
            )
    return len(sending)
