"""Reading a project's inputs as the pipeline would, and noting each problem instead of stopping."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import replacing
from aerotrait.core.parallel import side_by_side
from aerotrait.core.png import save_picture
from aerotrait.core.progress import track
from aerotrait.core.wording import SIMULATED, counted
from aerotrait.datasets.joining import match_records
from aerotrait.datasets.table_flights import table_flight
from aerotrait.datasets.trial import Trial, load_trial
from aerotrait.features.indices import pinned
from aerotrait.features.sentinel.recipe import scene_recipe
from aerotrait.field.plots.layer import in_metres, read_plots
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.imagery.sentinel.folders import folder_products
from aerotrait.imagery.sentinel.pins import Clip
from aerotrait.imagery.sentinel.products import SCL
from aerotrait.intake.looking import Look, Seen, look_at
from aerotrait.intake.previews import Preview
from aerotrait.modelling.samples import FEWEST_PLOTS
from aerotrait.placement.aligning.guard import position_problems
from aerotrait.satellite.clipping import clip_aside
from aerotrait.settings import paths
from aerotrait.settings.plans import SamplesPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.layers import Multispectral
from aerotrait.settings.schema.root import Params
from aerotrait.settings.schema.satellite import SENTINEL_BANDS
from aerotrait.settings.schema.trials import place_tags

_SAMPLE = {"rows": "one row per flight", "season": "one season", "scenes": "one row per scene"}


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    """How the inputs are understood."""
    problems: list[str] = field(default_factory=list)
    """What would stop `dvc repro`, each with its remedy."""
    pictures: list[Path] = field(default_factory=list)

    @contextmanager
    def noting(self, subject: str) -> Iterator[None]:
        """Write down an error and go on."""
        try:
            yield
        except AerotraitError as error:
            self.note(subject, str(error))

    def note(self, subject: str, error: str) -> None:
        """Write down an error, unless it is there already."""
        if not any(problem.endswith(error) for problem in self.problems):
            self.problems.append(f"{subject}: {error}")


class Checker:
    """Adds to some findings. What is absent or faulty is noted once, and then passed over."""

    def __init__(
        self, project: ProjectFolder, params: Params, found: Findings, draws: bool
    ) -> None:
        self.project, self.params, self.found, self.draws = project, params, found, draws
        self.trials: dict[str, Trial] = {}
        self.previews: dict[str, Preview] = {}
        self._said: dict[str, set[str]] = defaultdict(set)
        """By trial, the notes on tables, which its flights mostly share."""

    def run(
        self, trial_plan: Callable[[str], TrialPlan], samples_plan: Callable[[str], SamplesPlan]
    ) -> None:
        params, found = self.params, self.found
        if not _present(params) and self.project.is_simulated(params):
            found.notes.append(
                "The simulated inputs are not there yet: `aerotrait run` writes them."
            )
        with found.noting("features"):
            pinned(params.features)
        for name in params.trials:
            with found.noting(f"Trial {name}"):
                self._trial(name, trial_plan)
        with replacing(self.project / paths.CHECK) as self.draft:
            self.draft.mkdir()
            looks = list(map(self._look, params.flights))
            seen = track(side_by_side(look_at, looks), "Checking flights", len(looks))
            for name, own in zip(params.flights, seen, strict=True):
                self._flight(name, own)
            found.problems += position_problems(self.project, params)
            for name in params.scenes:
                with found.noting(f"Scenes {name}"):
                    self._scenes(name)
            for name in filter(self._is_ready, params.experiments):
                with found.noting(f"Experiment {name}"):
                    self._experiment(samples_plan(name))

    def _trial(self, name: str, plan_of: Callable[[str], TrialPlan]) -> None:
        settings = self.params.trials[name]
        if _present(settings.plots):
            plots = read_plots(settings.plots)
            if settings.plots.shapeless:
                tags = place_tags(settings.plots.tags)[0]
                size = "in " + " and ".join(counted(plots[tag].nunique(), tag) for tag in tags)
                size += ", without shapes"
            else:
                self.previews[name] = Preview(plots.set_index("plot_id").geometry)
                size = f"of {in_metres(plots.geometry).area.median():.3g} m²"
            self.found.notes.append(f"Trial {name}: {len(plots)} plots {size}")
            if _present(settings):
                self.trials[name] = load_trial(self.project, plan_of(name), plots)
                self.found.notes += _record_notes(self.trials[name])

    def _look(self, name: str) -> Look:
        flight = self.params.flights[name]
        layers = {key: layer for key, layer in flight.rasters().items() if _present(layer)}
        title = self._title(f"Flight {name}", flight)
        picture = self.draft / f"{name}.png" if self.draws else None
        return Look(layers, flight.min_valid, self.previews.get(flight.trial), title, picture)

    def _flight(self, name: str, seen: Seen) -> None:
        flight, found = self.params.flights[name], self.found
        found.notes += [f"Flight {name}: {flight.trial}, {flight.date}", *seen.notes]
        for error in seen.errors:
            found.note(f"Flight {name}", error)
        if seen.drawn:
            found.pictures.append(self.project / paths.CHECK / f"{name}.png")
        if trial := self.trials.get(flight.trial):
            with found.noting(f"Flight {name}"):
                trial.excluded(flight.exclude)
                if flight.table and _present(flight.table):
                    read = table_flight(trial, flight.table, flight.date)
                    lines = [f"  {line}" for line in (read.naming(), *read.lines())]
                    found.notes += [line for line in lines if line not in self._said[flight.trial]]
                    self._said[flight.trial].update(lines)
                    found.notes.append(f"  covers {read.covered} of {len(trial.plots)} plots")

    def _title(self, words: str, of: Settings) -> str:
        return f"{words} [{SIMULATED}]" if self.project.is_simulated(of) else words

    def _scenes(self, name: str) -> None:
        scene_recipe(source := self.params.scenes[name], self.params.features.formulas)
        if source.folder is None:
            self.found.notes.append(f"Scenes {name}: {listing(source.collection)} at {source.stac}")
        elif _present(source):
            products = folder_products(source.folder, source.bands)
            dates = sorted({product.date for product in products})
            bands = [b for b in (*SENTINEL_BANDS, SCL) if all(b in p.assets for p in products)]
            self.found.notes.append(
                f"Scenes {name}: {len(products)} on {len(dates)} days from {dates[0]} to "
                f"{dates[-1]}, all with {listing(bands, 12)}"
            )

    def _is_ready(self, name: str) -> bool:
        """Whether an experiment's settings are sound, and its trials and scenes at hand."""
        params, own = self.params, self.params.experiments[name]
        faults = (f"experiments.{name}.", f"experiments.{name}: a scene", f"Scenes {own.scenes}:")
        if any(fault in problem for problem in self.found.problems for fault in faults):
            return False
        if own.scenes is None:
            flights = params.select_flights(own.flights)
            return all(params.flights[flight].trial in self.trials for flight in flights)
        is_sound = not own.labels or (self._is_ready(own.labels.experiment) and _present(params))
        at_hand = {*(own.trials or params.trials)} <= self.trials.keys()
        return is_sound and at_hand and _present(params.scenes[own.scenes])

    def _experiment(self, plan: SamplesPlan) -> None:
        notes, scenes, clipped = self.found.notes, plan.survey.scenes, None
        asks_later = scenes is not None and self.params.scenes[scenes].stac
        if asks_later and not (self.project / paths.TRIAL_CLIPS / str(scenes)).exists():
            notes.append(
                f"Experiment {plan.name}: `aerotrait run` asks the catalogue for its scenes"
            )
            return
        if scenes and not asks_later:
            archive = self.params.scenes[scenes].archive()
            clipped = clip_aside(self.project, archive, plan.survey, self.trials)
        matching = match_records(plan, self.trials, clipped)
        unused, matched = pd.concat(matching.unused), matching.matched.values()
        samples, plots = sum(map(len, matched)), sum(own["plot_id"].nunique() for own in matched)
        how = f"{_SAMPLE[matching.kind]} each{', as fetched so far' if asks_later else ''}"
        notes.append(f"Experiment {plan.name}: {samples} samples from {plots} plots, {how}")
        notes += _unused_notes(unused)
        for trial, own in matching.matched.items():
            if scenes and self.draws and len(own):
                with suppress(AerotraitError):  # no stage needs the picture
                    self._draw_scene(scenes, trial, own, matching.clips[trial])
        if plots < FEWEST_PLOTS and not asks_later:
            raise AerotraitError(
                f"Only {plots} measured plots match its {'scenes' if scenes else 'flights'} "
                f"({len(unused)} records do not), and a model needs {FEWEST_PLOTS}. Measure more, "
                "or check the dates and `within_days`."
            )

    def _draw_scene(self, name: str, trial: str, matched: pd.DataFrame, clips: list[Clip]) -> None:
        """The scene that most records take, once for all the experiments."""
        if (picture := self.draft / f"{name}.{trial}.png").exists():
            return
        clip = max(clips, key=lambda clip: (matched["flight"] == clip.scene).sum())
        preview, layer = self.previews[trial], Multispectral(file=clip.path)
        others = preview.plots.index.drop(matched["plot_id"][matched["flight"] == clip.scene])
        views = {str(clip.date): preview.views(layer, open_mosaic(layer), others, whole=True)}
        title = self._title(f"Scenes {name}: {trial}", self.params.scenes[name])
        save_picture(preview.sheet(views, title), picture)
        self.found.pictures.append(self.project / paths.CHECK / picture.name)


def _present(settings: Settings) -> bool:
    return all(path.exists() for path in settings.input_files())


def _record_notes(trial: Trial) -> Iterator[str]:
    if excluded := trial.excluded():
        yield f"  excluded: {listing(sorted(excluded))}"
    for name, records in trial.records.table.groupby("trait", sort=False):
        trait, dates = trial.traits[str(name)], records["date"].nunique()
        if trait.classes:
            counts = records["value"].value_counts()
            values = listing(f"{counts.get(at, 0)} {own}" for at, own in enumerate(trait.classes))
        else:
            values = f"{records['value'].min():g} to {records['value'].max():g} {trait.unit}"
        visits = f" on {dates} dates" if dates > 1 else ""
        yield f"  {name}: {records['plot_id'].nunique()} plots{visits}, {values}".rstrip()
    yield from _unused_notes(trial.records.unused)


def _unused_notes(unused: pd.DataFrame) -> list[str]:
    counts = unused["reason"].value_counts().items()
    return [f"  {count} records are not used: {reason}" for reason, count in counts]
