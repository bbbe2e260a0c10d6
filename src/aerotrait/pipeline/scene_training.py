"""Training a satellite model, and setting it beside the simpler and the finer alternatives."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.errors import AerotraitError
from aerotrait.core.wording import number
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.datasets.scene_samples import scene_table
from aerotrait.datasets.trial import load_trial
from aerotrait.modelling.experiment import Result, run_experiment
from aerotrait.modelling.model.fitted import Ensemble
from aerotrait.modelling.prediction_scores import defined
from aerotrait.modelling.results.explanations import explain
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.folds import resolve, split
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.skill import Design
from aerotrait.report.style import Subject
from aerotrait.report.upscaling import FieldImages, against_measurements, side_by_side
from aerotrait.satellite.upscaling.chain import Chain, label_pixels
from aerotrait.satellite.upscaling.comparison import (
    MODELS,
    NDVI_LINE,
    agreement,
    compare,
    held_out,
    ndvi_line,
    of_same_records,
)
from aerotrait.satellite.upscaling.stack import Upscaling
from aerotrait.settings.plans import SceneSamplesPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.satellite import Labels
from aerotrait.settings.schema.search import Explanations, Search
from aerotrait.tracking.card import Card

log = logging.getLogger(__name__)

Figures = dict[str, Figure]


def train_on_scenes(
    project: ProjectFolder, plan: TrainingPlan, table: SampleTable, subject: Subject
) -> tuple[Result, Figures]:
    """An experiment's result, with the tables and figures that only a satellite model has."""
    scenes, search = SceneSamplesPlan.read(project, plan.name), table.search(plan.search)
    ground = usable(table.samples(plan.trait))
    if scenes.labelling is None:
        result = run_experiment(ground, search, plan.seed, project.cache)
        validation = resolve(search.validation, ground)
        line = ndvi_line(ground, split(ground, validation, plan.seed))
        predicted = {"satellite": result.predictions["predicted"], NDVI_LINE: line}
        units = pd.Series(Design.of(ground, validation).units)
        return _compared(plan, result, ground, predicted, units, subject)
    chain = label_pixels(project, scenes, ground, plan.trait, search.validation, plan.seed)
    settings = scenes.labelling.settings
    study, name = _Study(chain, search, plan.seed, project.cache), f"upscaled_{settings.pixels}"
    result = study.result(settings.pixels)
    rivals = dict(study.rivals(name)) if settings.compare else {}
    predicted = {name: result.predictions["predicted"], **study.predictions(rivals)}
    units = ground.info[chain.upscaling.split.tag]
    result, figures = _compared(plan, result, ground, predicted, units, subject)
    mapped = study.held_out_pixels({name: result.model.fold_models, **_fold_models(rivals)})
    result.tables["label_agreement"] = agreement(_held_out_labels(chain.upscaling), mapped)
    result.tables["labelled_fields"] = chain.fields
    if rivals and search.explain:
        result.tables["source_importance"] = study.importance(rivals)
    result.metrics["satellite"]["labels"] = settings.model_dump(mode="json")
    shown = {key: mapped[key] for key in ("satellite", name) if key in mapped}
    if fields := _contrasting_fields(chain.upscaling, shown):
        figures["side_by_side"] = side_by_side(fields, subject)
    return result, figures


def replay(project: ProjectFolder, card: Card, changes: dict[str, Any]) -> Findings:
    """A stored model's search on today's records and scenes, by its own recipe and labels."""
    scenes = SceneSamplesPlan.read(project, card.name).model_copy(update={"recipe": card.recipe})
    trials = {name: load_trial(project, trial) for name, trial in scenes.wanted.trials.items()}
    table = scene_table(scenes, trials)[0]
    ground = usable(table.samples(card.trait))
    search = table.search(card.search).model_copy(update=changes)
    if (stored := card.metrics["satellite"].get("labels")) is None:
        return run_search(ground, search, card.seed, project.cache)
    if scenes.labelling is None:
        raise AerotraitError("It learned from labels, which the experiment no longer has.")
    settings = Labels(**stored | {"boundaries": scenes.labelling.settings.boundaries})
    labelling = scenes.labelling.model_copy(update={"settings": settings})
    scenes = scenes.model_copy(update={"labelling": labelling})
    chain = label_pixels(project, scenes, ground, card.trait, search.validation, card.seed)
    return _Study(chain, search, card.seed, project.cache).upscaled(settings.pixels)


@dataclass(frozen=True, eq=False)
class _Study:
    """The models that the labelled pixels allow, all on the same folds."""

    chain: Chain
    settings: Search
    seed: int
    cache: Path

    @property
    def search(self) -> Search:
        return self.settings.model_copy(
            update={"validation": self.chain.upscaling.split.validation}
        )

    def result(self, pixels: str) -> Result:
        upscaling = self.chain.upscaling
        stack, ground = upscaling.stack(pixels), upscaling.ground
        result = run_experiment(
            stack.samples, self.search, self.seed, self.cache, folds=stack.folds, final=stack.final
        )
        counts = {"n_samples": len(ground), "n_plots": ground.n_plots}
        result.metrics.update(counts, n_pixels=int(stack.final.sum()))
        return result

    def upscaled(self, pixels: str) -> Findings:
        stack = self.chain.upscaling.stack(pixels)
        return run_search(
            stack.samples, self.search, self.seed, self.cache, folds=stack.folds, final=stack.final
        )

    def rivals(self, own: str) -> Iterator[tuple[str, Findings]]:
        """The other models. One that the data do not allow costs no one their model."""
        ground, fields, drone = (
            self.chain.upscaling.ground,
            self.chain.upscaling.split,
            self.chain.drone,
        )
        with_scenes = drone.samples.info[fields.tag].isin(ground.info[fields.tag]).to_numpy()
        context = (self.seed, self.cache)
        searches: dict[str, Callable[[], Findings]] = {
            "drone": lambda: drone,
            "drone_with_scenes": lambda: fields.search(
                usable(drone.samples.take(with_scenes)), self.chain.drone_search, *context
            ),
            "satellite": lambda: fields.search(ground, self.search, *context),
            "upscaled_quadrats": lambda: self.upscaled("quadrats"),
        }
        for name in (name for name in searches if name != own):
            try:
                yield name, searches[name]()
            except AerotraitError as error:
                log.warning('"%s" is left out of the comparison. %s', MODELS[name], error)

    def predictions(self, rivals: dict[str, Findings]) -> dict[str, pd.Series]:
        ground = self.chain.upscaling.ground
        found = {
            name: of_same_records(each, ground) if name.startswith("drone") else held_out(each)
            for name, each in rivals.items()
        }
        return found | {NDVI_LINE: ndvi_line(ground, self.chain.upscaling.split.folds(ground))}

    def held_out_pixels(self, models: dict[str, list[Ensemble]]) -> dict[str, np.ndarray]:
        """What each satellite model says of every labelled pixel, in the fold that holds it out."""
        upscaling, folds = self.chain.upscaling, _pixel_folds(self.chain.upscaling)
        found = {name: np.full(len(folds), np.nan) for name in models}
        for name, by_fold in models.items():
            for fold in np.unique(folds[folds >= 0]):
                own = folds == fold
                found[name][own] = by_fold[fold].outputs(upscaling.features[own])[:, 0]
        return found

    def importance(self, rivals: dict[str, Findings]) -> pd.DataFrame:
        settings = self.search.explain
        settings = settings if isinstance(settings, Explanations) else Explanations()
        tables = []
        for name, each in rivals.items():
            table = explain(each.ensemble(each.final), each.trained, settings, self.seed)[
                "importance"
            ]
            tables.append(table.assign(model=name)[["model", *table]])
        return pd.concat(tables, ignore_index=True)


def _fold_models(rivals: dict[str, Findings]) -> dict[str, list[Ensemble]]:
    return {
        name: [each.ensemble(outer) for outer in each.nested.outer]
        for name, each in rivals.items()
        if not name.startswith("drone")
    }


def _pixel_folds(upscaling: Upscaling) -> np.ndarray:
    return upscaling.of_regions(
        [-1 if each.fold is None else each.fold for each in upscaling.regions]
    )


def _held_out_labels(upscaling: Upscaling) -> np.ndarray:
    folds = _pixel_folds(upscaling)
    return np.where(folds >= 0, upscaling.labels[np.arange(len(folds)), folds], np.nan)


def _compared(
    plan: TrainingPlan,
    result: Result,
    ground: Samples,
    predicted: dict[str, pd.Series],
    units: pd.Series,
    subject: Subject,
) -> tuple[Result, Figures]:
    """Add the comparison of sources, whose first model is the experiment's own."""
    own = next(iter(predicted))
    columns = pd.DataFrame({name: predicted[name] for name in MODELS if name in predicted})
    table = compare(ground.target, columns, units, own)
    rows = result.predictions[[*ground.naming, "date", "fold", "observed"]].join(columns)
    result.tables.update(sources=table, source_predictions=rows)
    scores = {row.pop("model"): defined(row) for row in table.to_dict("records")}
    result.metrics["satellite"] = {"model": own, "sources": scores}
    if table.empty:
        return result, {}
    errors = (f"{MODELS[name]}: {number(found['rmse'])}" for name, found in scores.items())
    log.info("%s, RMSE on the same held-out records. %s.", plan.name, "; ".join(errors))
    return result, {"sources": against_measurements(rows, table, subject)}


def _contrasting_fields(upscaling: Upscaling, mapped: dict[str, np.ndarray]) -> list[FieldImages]:
    """The held-out fields with the highest and the lowest drone predictions."""
    regions, owner = upscaling.regions, upscaling.of_regions(range(len(upscaling.regions)))
    means = {n: np.nanmean(r.cells) for n, r in enumerate(regions) if np.isfinite(r.cells).any()}
    ranked, fields = sorted(means, key=means.__getitem__), []
    for at in dict.fromkeys(ranked[-1:] + ranked[:1]):
        each = regions[at]
        images = {"drone": each.image(each.cells)}
        images |= {name: each.image(values[owner == at, None]) for name, values in mapped.items()}
        (rows, columns), (wide_m, high_m) = [*images.values()][-1].shape, each.grid.resolution_m()
        title = f"{each.region.name}, {each.clip.date}"
        fields.append(FieldImages(title, (columns * wide_m, rows * high_m), images))
    return fields
