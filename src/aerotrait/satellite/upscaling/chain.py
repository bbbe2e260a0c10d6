"""From a drone experiment's flights to labelled satellite pixels."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from geopandas import GeoSeries

from aerotrait.core.errors import AerotraitError, about, listing
from aerotrait.core.progress import track
from aerotrait.datasets.sample_table import DRONE_SAMPLES, SampleTable
from aerotrait.datasets.trial import Trial, Trials, load_trials
from aerotrait.features.coverage import enough, is_covered
from aerotrait.features.grid_cells import CellFeatures
from aerotrait.features.mosaics import Mosaics
from aerotrait.field.plots.layer import read_plots
from aerotrait.modelling.samples import Samples, usable
from aerotrait.satellite.clipping import DEGREES, footprints, in_degrees
from aerotrait.satellite.upscaling.folds import FieldFolds, labellers
from aerotrait.satellite.upscaling.labelling import flight_clips
from aerotrait.satellite.upscaling.pixel_labels import Averager, CellReader, Labelled, Region
from aerotrait.satellite.upscaling.stack import Upscaling
from aerotrait.settings import paths
from aerotrait.settings.feature_names import valid_columns
from aerotrait.settings.plans import Labelling, SamplesPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight

log = logging.getLogger(__name__)


def label_pixels(
    project: ProjectFolder, plan: SamplesPlan, ground: Samples, training: TrainingPlan
) -> Upscaling:
    """Train a drone model for each fold, and average its predictions over the scenes' pixels."""
    labelling, survey, seed = plan.labelling, plan.survey, training.seed
    assert labelling is not None
    table = SampleTable.read(project / paths.SAMPLES / plan.name / DRONE_SAMPLES)
    flown, search = usable(table.samples(training.trait)), table.search(labelling.search)
    split = FieldFolds.of(training.search.validation, flown, ground, seed)
    with about(f"Its drone model, {labelling.samples.name}"):
        drone = split.search(flown, search, seed, project.cache)
    models = labellers(drone, seed)
    assert table.plot_side_m  # only flights with pixels give labels
    averager = Averager(models, split.held_out, labelling.settings, plan.recipe, table.plot_side_m)
    columns = list(dict.fromkeys(name for each in models for name in each.model.feature_names))
    trials = load_trials(project, labelling.samples.survey, survey)
    places = _Places.of(labelling, trials, flown, ground, split.tag)
    found: list[tuple[Region, Labelled | None]] = []
    for name, flight in track(survey.flights.items(), "Labelling", len(survey.flights)):
        clips, regions = flight_clips(project, survey, name), list(places.regions(name, flight))
        with about(f"Flight {name}"):
            read = _reader(trials[flight.trial], flight, labelling.samples.recipe, columns)
            found += [(region, averager.label(region, clips, read)) for region in regions]
    labelled = [each for _, each in found if each]
    return Upscaling(ground, labelled, split, labelling.settings, drone, _fields(plan, found))


def _reader(trial: Trial, flight: Flight, recipe: Recipe, columns: list[str]) -> CellReader:
    features = CellFeatures(Mosaics(trial.plots.geometry, flight.layers(), recipe), columns)

    def read(cells: GeoSeries) -> pd.DataFrame:
        table = features.of_shapes(cells)
        imaged = enough(table[[*valid_columns(table).values()]], flight).all(axis=1)
        return table.loc[is_covered(table, flight, columns), columns].reindex(table.index[imaged])

    return read


@dataclass(frozen=True)
class _Places:
    """Where the fields and the measured plots are, in longitude and latitude."""

    plots: pd.DataFrame
    """`trial`, `flight`, `field` and `outline` of each sample."""
    boundaries: GeoSeries | None
    tag: str

    @classmethod
    def of(
        cls, labelling: Labelling, trials: Trials, flown: Samples, ground: Samples, tag: str
    ) -> "_Places":
        info = pd.concat([flown.info, ground.info.assign(flight=None)], ignore_index=True)
        outlines = pd.concat(
            in_degrees(trials[str(name)].plots.geometry[own["plot_id"]], name).set_axis(own.index)
            for name, own in info.groupby("trial")
        )
        plots = info[["trial", "flight"]].assign(field=info[tag], outline=outlines)
        if (layer := labelling.settings.boundaries) is None:
            return cls(plots, None, tag)
        boundaries = read_plots(layer).set_index("plot_id").geometry
        return cls(plots, in_degrees(boundaries, layer.file), tag)

    def regions(self, name: str, flight: Flight) -> Iterator[Region]:
        images, outlines = footprints(name, flight), GeoSeries(self.plots["outline"], crs=DEGREES)
        fields = self.boundaries
        if fields is None:
            numbers = [f"image {n + 1} of " * (len(images) > 1) for n in range(len(images))]
            fields = images.set_axis([number + name for number in numbers])
        covered = images.union_all()
        for label, boundary in fields[fields.intersects(covered)].items():
            inside = self.plots[outlines.intersects(boundary)]
            held = {*inside["field"]} or self._fields_around(name, flight)
            # A tag of the flight or of its trial holds for all that the flight shows.
            held |= {flight.tags[self.tag]} if self.tag in flight.tags else set()
            outline = GeoSeries([boundary.intersection(covered)], crs=DEGREES)
            own = outlines[inside.index[inside["flight"] == name]]
            yield Region(str(label), flight.trial, name, flight.date, outline, frozenset(held), own)

    def _fields_around(self, name: str, flight: Flight) -> set[str]:
        """The fields that a region without a plot may belong to."""
        of_trial = self.plots[self.plots["trial"] == flight.trial]
        fields = {*of_trial["field"]}
        if self.boundaries is None:
            return {*of_trial["field"][of_trial["flight"] == name]} or fields
        # Its own boundary makes it another field, unless the tag is as wide as the trial.
        return fields if len(fields) == 1 else set()


def _fields(plan: SamplesPlan, found: list[tuple[Region, Labelled | None]]) -> pd.DataFrame:
    rows, days = [], plan.survey.within_days
    for region, labelled in found:
        row: dict[str, object] = {"trial": region.trial, "flight": region.flight}
        row |= {"field": region.name, "labelled_pixels": 0}
        if labelled is None:
            rows.append(row | {"reason": f"no clear scene within {days} days"})
            continue
        row["labelled_pixels"] = count = int(pd.notna(labelled.labels[:, -1]).sum())
        row |= {"clear_pixels": len(labelled.pixels), "scene": labelled.clip.scene}
        row |= {"days_apart": (labelled.clip.date - region.date).days}
        none = "no pixel is covered by crop like that which the drone's model learned from"
        rows.append(row | {"reason": None if count else none})
    table = pd.DataFrame(rows)
    if table.empty or not table["labelled_pixels"].any():
        why = listing(table["reason"].unique()) if rows else "no flight covers a boundary"
        raise AerotraitError(
            f"No satellite pixel could be labelled: {why}. Check `within_days`, labels.boundaries "
            "and labels.min_cover."
        )
    for reason, own in table.groupby("reason"):
        names = listing(own["field"] + " (" + own["flight"] + ")")
        log.warning("%s: no labels from %s: %s.", plan.name, names, reason)
    return table
