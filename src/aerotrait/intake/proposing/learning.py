"""Proposing an experiment for each trait, and a map for each trial that its models can score."""

import datetime as dt
from collections.abc import Iterable
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import LONGEST_SEASON_DAYS
from aerotrait.features.season.axis import fit_axis, span_problems, usable_days
from aerotrait.features.season.position import season_positions
from aerotrait.features.table_names import feature_names
from aerotrait.field.records.matching import is_repeated, match_to_flights
from aerotrait.intake.draft import Draft, one_or_list
from aerotrait.intake.proposing.traits import Traits
from aerotrait.intake.sowing import asked_sowing, how_to_say, is_stand_in, stand_in_sowing
from aerotrait.intake.tables.recognise import Table
from aerotrait.modelling.samples import FEWEST_PLOTS
from aerotrait.settings.schema.experiments import Experiment
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.maps import Map, ModelReference

_MOST_UNASKED = 8
"""A book of laboratory results has dozens of traits, and each takes minutes to learn."""


class Learning:
    def __init__(self, draft: Draft, traits: Traits) -> None:
        self.draft, self.traits, self.sections = draft, traits, traits.sections
        self.params = draft.so_far()
        self.new: list[str] = []
        self._kinds: dict[Path, set[str]] = {}

    def propose(self, trials: list[str]) -> None:
        """`trials` are those with new flights or a new sowing date."""
        if self.draft.hints.learn:
            self._learn_too(self.draft.only_trial("--learn"))
        if self.draft.hints.traits or not self.sections.is_users("traits", "experiments"):
            self._experiments()
        for trial in self.params.trials:
            if self._flights(trial) and (self.new or trial in trials):
                self._map(trial)
        self.params = self.draft.so_far()

    def mapped(self, trial: str) -> bool:
        return any(trial in self._trials(own) for own in self.params.maps.values())

    def _experiments(self) -> None:
        params, said = self.params, self.draft.added.done
        learned = {*map(params.trait_of, params.experiments), *params.experiments}
        names = [*self.traits.new, *self.traits.asked]
        if not self.sections.is_users("traits", "experiments"):
            names += [name for name in params.traits if name not in self.sections.settled]
        names = [name for name in dict.fromkeys(names) if name not in learned]
        ready = {name: own for name in names if (own := self._measured_trials(name))}
        if lacking := [
            n for n in names if n not in ready and n in self.traits.new and params.flights
        ]:
            said.append(f"No model of {listing(lacking)}: it takes {FEWEST_PLOTS} measured plots.")
        room = len(ready) if self.draft.hints.traits else _MOST_UNASKED
        for name, trials in list(ready.items())[:room]:
            if self._can_train(name, trials):
                self.sections.set(
                    "experiments", name, value={"flights": {"trial": one_or_list(trials)}}
                )
                self.new.append(name)
        if others := list(ready)[room:]:
            said.append(f"No model of {listing(others, 20)}, to keep the run short (--trait).")
        if not self.sections.is_users("traits"):
            self.sections.settle([*self.new, *others])
        self.params = self.draft.so_far()
        if self.new:
            trials = list(dict.fromkeys(trial for name in self.new for trial in ready[name]))
            said.append(f"Experiments {listing(self.new)}, which learn from {listing(trials)}.")

    def _measured_trials(self, name: str) -> list[str]:
        found, trait = [], self.params.traits[name]
        for trial in filter(self._flights, self.params.trials):
            records = self.traits.measured.records(trial, name, trait)
            if records["value"].nunique() > 1:
                dates = {flight: own.date for flight, own in self._flights(trial).items()}
                days = Experiment().within_days
                matched = match_to_flights(records, dates, days, False, trait.repeated)[0]
                found += [trial] * (matched["plot_id"].nunique() >= FEWEST_PLOTS)
        return found

    def _can_train(self, name: str, trials: list[str]) -> bool:
        own = Experiment(trait=name, flights={"trial": trials})
        if not self._is_season(name, own):
            return True
        if lacking := [trial for trial in trials if not self._is_sown(trial)]:
            self.draft.ask(f"Models of a season need its sowing date: {how_to_say(lacking[0])}.")
            return False
        try:
            fit_axis({trial: self._days(trial, own) for trial in trials}, own.season)
        except AerotraitError as error:
            self.draft.ask(f"There is no experiment on {listing(trials)} yet. {error}")
            return False
        return True

    def _is_sown(self, trial: str) -> bool:
        dates = [flight.date for flight in self._flights(trial).values()]
        starts = (dt.date(min(dates).year, month, 1) for month in (1, 7))
        fitting = (
            d for d in starts if d <= min(dates) and (max(dates) - d).days <= LONGEST_SEASON_DAYS
        )
        # A trait that is written as dates would be counted from the stand-in.
        has_events = any(
            own.is_dates and not own.objection for own in self.traits.measured.columns(trial)
        )
        return bool(
            self.draft.sown.get(trial)
            or asked_sowing(self.draft, trial)
            or (not has_events and stand_in_sowing(self.draft, trial, next(fitting, None)))
        )

    def _learn_too(self, trial: str) -> None:
        changed = []
        for name, own in self.params.experiments.items():
            trials, trait = self._trials(own), self.params.trait_of(name)
            if trials and trial not in trials and trial in self._measured_trials(trait):
                if not (isinstance(own.flights, dict) and own.flights.keys() == {"trial"}):
                    self.draft.ask(f"Add {trial} to experiments.{name}.flights, which you chose.")
                elif self._can_train(trait, [*trials, trial]):
                    self.sections.set(
                        "experiments", name, "flights", value={"trial": [*trials, trial]}
                    )
                    changed.append(name)
        self.params = self.draft.so_far()
        self.draft.added.done.append(
            f"Now learning from {trial} too: {listing(changed) or 'none'}."
        )

    def _map(self, trial: str) -> None:
        params, draft = self.params, self.draft
        models = params.experiments_on(None)
        if self.mapped(trial):
            self._keep_scoring(trial)
        elif (
            models
            and trial not in params.maps
            and (params.maps or not self.sections.is_users("maps", "experiments"))
        ):
            unfit = {name: why for name in models if (why := self._obstacle(name, trial))}
            for why in dict.fromkeys(unfit.values()):
                names = listing(name for name in unfit if unfit[name] == why)
                draft.ask(f"{trial} is not mapped by the model of {names}: {why}")
            if fitting := [name for name in models if name not in unfit]:
                entry = {"flights": {"trial": trial}} | ({"models": fitting} if unfit else {})
                self.sections.set("maps", trial, value=entry)
                draft.added.done.append(f"Map {trial}: {listing(fitting)} for every plot.")
                # Reading all the settings again for each trial would grow with their square.
                maps = params.maps | {trial: Map.model_validate(entry)}
                self.params = params.model_copy(update={"maps": maps})
        self._tell_of_training(trial)

    def _keep_scoring(self, trial: str) -> None:
        """A map of ours takes the new models that can score it, and no others."""
        if self.sections.is_users("maps") or not (own := self.params.maps.get(trial)):
            return
        every = self.params.experiments_on(None)
        old = own.models or [name for name in every if name not in self.new]
        named = {ModelReference.parse(model).name for model in old}
        fitting = (
            name for name in self.new if name not in named and not self._obstacle(name, trial)
        )
        models = [*old, *fitting]
        if models != (own.models or every):
            self.sections.set("maps", trial, "models", value=models)

    def _tell_of_training(self, trial: str) -> None:
        """What existing models learn from never changes without a word."""
        old = [name for name in self.params.experiments_on(None) if name not in self.new]
        if any(own.trial == trial for own in self.draft.params.flights.values()) or not old:
            return
        taking = [name for name in old if trial in self._trials(self.params.experiments[name])]
        if taking and not self.draft.hints.learn:
            self.draft.ask(
                f"The experiments {listing(taking)} take in the flights of {trial}, and will learn "
                "from its measured plots too. To keep the models as they are, name the earlier "
                "trials in their `flights`."
            )
        elif not taking:
            self.draft.added.done.append(
                f"The models stay as they are. Once {trial} is fully measured, `aerotrait add "
                f"--trial {trial} --learn` lets them learn from it."
            )

    def _obstacle(self, name: str, trial: str) -> str:
        """Why an experiment's model could not score a trial."""
        own = self.params.experiments[name]
        if trial in (trained := self._trials(own)) or not trained:
            return ""
        needed = set.intersection(*map(self._seen, trained))
        if lacking := sorted(needed - self._seen(trial)):
            return f"its flights lack {listing(lacking, 5)}."
        if not self._is_season(self.params.trait_of(name), own):
            return ""
        if not self._is_sown(trial):
            return f"it needs a sowing date. Give {how_to_say(trial)}."
        if len({is_stand_in(self.draft, each) for each in (trial, *trained)}) > 1:
            unknown = next(each for each in (trial, *trained) if is_stand_in(self.draft, each))
            return f"the sowing of {unknown} is unknown. Give {how_to_say(unknown)}."
        try:
            axis = fit_axis({each: self._days(each, own) for each in trained}, own.season)
            problems = span_problems(usable_days(self._days(trial, own), axis), axis.axis, axis)
        except AerotraitError as error:
            return str(error)
        span = f"days {axis.axis[0]:g} to {axis.axis[-1]:g} after sowing"
        return f"its flights do not yet span {span}. Adding more will map it." * bool(problems)

    def _is_season(self, trait: str, own: Experiment) -> bool:
        trials, settings = self._trials(own), self.params.traits.get(trait)
        if own.combine or settings is None:
            return own.combine == "season"
        if all(len({f.date for f in self._flights(t, own).values()}) < 2 for t in trials):
            return False
        if settings.repeated is not None:
            return not settings.repeated
        records = (self.traits.measured.records(trial, trait, settings) for trial in trials)
        return not any(len(each) and is_repeated(each) for each in records)

    def _days(self, trial: str, own: Experiment) -> list[float]:
        flights = self._flights(trial, own) or self._flights(trial)
        dates, weather = [f.date for f in flights.values()], self.params.trials[trial].weather
        return season_positions(dates, self.draft.sown.get(trial), own.season, weather)

    def _chosen(self, entry: Experiment | Map) -> list[str]:
        try:
            return [] if self.params.scenes_of(entry) else self.params.select_flights(entry.flights)
        except AerotraitError:  # `check` reports it
            return []

    def _trials(self, entry: Experiment | Map) -> list[str]:
        return list(dict.fromkeys(self.params.flights[name].trial for name in self._chosen(entry)))

    def _flights(self, trial: str, entry: Experiment | None = None) -> dict[str, Flight]:
        flights = self.params.flights
        names: Iterable[str] = self._chosen(entry) if entry else flights
        return {name: flights[name] for name in names if flights[name].trial == trial}

    def _seen(self, trial: str) -> set[str]:
        """The layers of a trial's flights, or the features of its tables."""
        found: set[str] = set()
        for flight in self._flights(trial).values():
            found |= {*flight.rasters()} - {"ground"}
            if table := flight.table:
                if table.file not in self._kinds:
                    file = self.draft.intake.copies.get(table.file, table.file)
                    read = Table.read(file, table.id)
                    names = feature_names(read.changing if read.is_series else read.measured)
                    self._kinds[table.file] = {str(name) for name in names.values()}
                found |= self._kinds[table.file]
        return found
