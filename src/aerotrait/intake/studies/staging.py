"""A fetched study as files in the project's cache, where they are read until all is decided."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aerotrait.brapi.changes import changes, described, with_corrections
from aerotrait.brapi.doubts import doubts, usable_values
from aerotrait.brapi.fetching import Fetched
from aerotrait.brapi.loose import text
from aerotrait.brapi.observations import SENT, VALUE, observation_table
from aerotrait.brapi.stored import Tables
from aerotrait.brapi.units import UNIT, own_id, plot_level, plot_table
from aerotrait.brapi.variables import HEADING, VARIABLE, variable_table
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_few
from aerotrait.core.tables import write_csv
from aerotrait.core.wording import counted
from aerotrait.field.records.exported import Exports
from aerotrait.intake.draft import Draft
from aerotrait.settings import paths

_FETCHED = paths.CACHE / "fetched"


class Staging:
    def __init__(self, draft: Draft, trial: str, study: Fetched) -> None:
        self.trial, self.study = trial, study
        self.link = draft.params.trials[trial].brapi if trial in draft.params.trials else None
        self.earlier = self._stored(draft.hints.replace)
        """The tables in the project, if it has the study already."""
        plots, known = plot_table(study), self.earlier.variables if self.earlier else None
        headings = {} if known is None else dict(zip(known[VARIABLE], known[HEADING], strict=True))
        variables = variable_table(study, headings)
        observations, self.left_out = observation_table(study, plots, variables)
        self.tables = Tables(plots, variables, self._measured(draft, observations))
        observations = self.tables.observations.assign(**{VALUE: usable_values(self.tables)})
        if self.earlier and not draft.hints.replace:
            self._refuse_losses(self.earlier)
            observations = with_corrections(self.earlier, observations)
        self.tables = replace(self.tables, observations=observations)
        self.folder = draft.project / _FETCHED / trial
        shutil.rmtree(self.folder, ignore_errors=True)
        self.tables.write(self.folder)

    def store(self, draft: Draft, file: Path, target: Path) -> None:
        """Plan a file's copy. What it replaces is kept."""
        target = draft.project / target
        if not target.exists():
            draft.intake.copies[target] = file
        elif target.read_bytes() != file.read_bytes():
            draft.intake.overwrite(file, target)
        draft.intake.inside.append(target)

    def tell(self, draft: Draft) -> None:
        """Say what has come, or what has changed, and what in it needs a look."""
        study, tables, done = self.study, self.tables, draft.added.done
        subject = f"Trial {self.trial}: the study {study.name} of {study.server}"
        if self.earlier is None:
            plots = counted(len(tables.plots), plot_level(study.units))
            values = counted(len(tables.observations), "value")
            variables = counted(tables.observations[HEADING].nunique(), "variable")
            done.append(f"{subject}, with {plots} and {values} of {variables}.")
            start = text(study.about, "startDate")[:10]
            if start and not (draft.hints.sown or self.trial in draft.sown):
                done.append(f"It starts on {start}. If it was sown then, give --sown {start}.")
        elif (found := changes(self.earlier, tables)).empty:
            done.append(f"{subject} has not changed.")
        else:
            write_csv(found, file := self.folder / "changes.csv")
            done += [f"{subject} has changed. {file.as_posix()} lists it all.", *described(found)]
        draft.added.left_out += [f"In {study.name}, {note}" for note in self.left_out]
        seen = tables.observations
        reasons = doubts(tables).where(seen[VALUE] == "", "").replace("", "you corrected them")
        for reason, own in seen[seen[VALUE] != seen[SENT]].groupby(reasons):
            done.append(
                f"Trial {self.trial}: {counted(len(own), 'value')} of the server's not used, as "
                f"{reason}: {self.cited(own, SENT)}."
            )

    def cited(self, observations: pd.DataFrame, column: str = VALUE) -> str:
        names = self.tables.plots.set_index(UNIT, drop=False)[own_id(self.tables.plots)]
        rows = observations[[UNIT, HEADING, column]].itertuples(index=False)
        return listing((f"{name} = {value} on plot {names[unit]}" for unit, name, value in rows), 3)

    def _measured(self, draft: Draft, observations: pd.DataFrame) -> pd.DataFrame:
        """Less what the project has exported, and someone has uploaded under another name."""
        exports = Exports(draft.project.cache, self.trial)
        for heading, own in observations.groupby(HEADING):
            if (copied := exports.copies(own[UNIT], own[VALUE])).any():
                observations = observations.drop(own.index[copied])
                count = counted(int(copied.sum()), "observation")
                self.left_out.append(f"{count} of {heading} that aerotrait predicted and exported.")
        return observations

    def _stored(self, replacing: bool) -> Tables | None:
        try:
            return Tables.read(self.link) if self.link else None
        except AerotraitError:
            if not replacing:
                raise
            return None

    def _refuse_losses(self, earlier: Tables) -> None:
        """A server may answer a lapsed right with an empty list, and another has its own IDs."""
        kept = earlier.plots[UNIT].isin(self.tables.plots[UNIT]).sum()
        counts = {
            "plots": (kept, len(earlier.plots)),
            "values": (len(self.tables.observations), len(earlier.observations)),
        }
        for what, (now, before) in counts.items():
            if before and is_few(now / before):
                raise AerotraitError(
                    f"The study {self.study.name} now shows {now:,} of the {before:,} {what} that "
                    f"trial {self.trial} has, so nothing was changed. Check the address and the "
                    "token's rights. If they really are gone, add --replace."
                )
