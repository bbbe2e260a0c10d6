"""Training a satellite model, and setting it beside the simpler and the finer alternatives."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.wording import number
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.modelling.experiment import Result, run_experiment
from aerotrait.modelling.prediction_scores import defined
from aerotrait.modelling.results.explanations import explain
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.folds import resolve, split
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.skill import Design
from aerotrait.satellite.upscaling.chain import label_pixels
from aerotrait.satellite.upscaling.comparison import (
    MODELS,
    NDVI_LINE,
    agreement,
    compare,
    ndvi_line,
    of_same_records,
)
from aerotrait.satellite.upscaling.stack import Upscaling
from aerotrait.settings.plans import SamplesPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.search import Explanations, Search

log = logging.getLogger(__name__)

Field = tuple[str, tuple[float, float], dict[str, np.ndarray]]
"""A field's title, its width and height in metres, and each model's image of it."""


def train_on_scenes(
    project: ProjectFolder, plan: TrainingPlan, table: SampleTable
) -> tuple[Result, list[Field]]:
    """An experiment's result with its comparison of sources, and held-out fields to look at."""
    scenes, search = SamplesPlan.read(project, plan.name), table.search(plan.search)
    ground = usable(table.samples(plan.trait))
    if scenes.labelling is None:
        result = run_experiment(ground, search, plan.seed, project.cache)
        validation = resolve(search.validation, ground)
        line = ndvi_line(ground, split(ground, validation, plan.seed))
        predicted = {"satellite": result.predictions["predicted"], NDVI_LINE: line}
        units = pd.Series(Design.of(ground, validation).units)
        _compare(plan.name, result, ground, predicted, units)
        return result, []
    upscaling, settings = label_pixels(project, scenes, ground, plan), scenes.labelling.settings
    result = upscaling.run(run_experiment, search, project.cache)
    name = f"upscaled_{settings.pixels}"
    n_pixels = int(upscaling.stack(settings.pixels).final.sum())
    result.metrics.update(n_samples=len(ground), n_plots=ground.n_plots, n_pixels=n_pixels)
    rivals = dict(_rivals(upscaling, name, search, project.cache)) if settings.compare else {}
    predicted = {name: result.predictions["predicted"]}
    predicted[NDVI_LINE] = ndvi_line(ground, upscaling.split.folds(ground))
    mapped = {name: upscaling.held_out_pixels(result.model.fold_models)}
    for rival, each in rivals.items():
        if rival.startswith("drone"):
            predicted[rival] = of_same_records(each, ground)
        else:
            predicted[rival] = pd.Series(each.outputs[:, 0], each.tested.info.index)
            mapped[rival] = upscaling.held_out_pixels([*map(each.ensemble, each.nested.outer)])
    _compare(plan.name, result, ground, predicted, ground.info[upscaling.split.tag])
    result.tables["label_agreement"] = agreement(upscaling.held_out_labels(), mapped)
    result.tables["labelled_fields"] = upscaling.fields
    if rivals and search.explain:
        result.tables["source_importance"] = _importance(rivals, search, plan.seed)
    labels = settings.model_dump(mode="json", context=project.relative)
    result.metrics["satellite"]["labels"] = labels
    shown = {key: mapped[key] for key in ("satellite", name) if key in mapped}
    return result, _contrasting_fields(upscaling, shown)


def _rivals(
    upscaling: Upscaling, own: str, search: Search, cache: Path
) -> Iterator[tuple[str, Findings]]:
    """The other models, on the same folds. One that the data do not allow costs no one theirs."""
    drone, ground, fields = upscaling.drone, upscaling.ground, upscaling.split
    seen = drone.samples.info[fields.tag].isin(ground.info[fields.tag]).to_numpy()
    flown = drone.samples.take(seen)
    searches: dict[str, Callable[[], Findings]] = {
        "drone": lambda: drone,
        "drone_with_scenes": lambda: fields.search(usable(flown), drone.search, drone.seed, cache),
        "satellite": lambda: fields.search(ground, search, drone.seed, cache),
        "upscaled_quadrats": lambda: upscaling.run(run_search, search, cache, "quadrats"),
    }
    for name in (name for name in searches if name != own):
        try:
            yield name, searches[name]()
        except AerotraitError as error:
            log.warning('"%s" is left out of the comparison. %s', MODELS[name], error)


def _importance(rivals: dict[str, Findings], search: Search, seed: int) -> pd.DataFrame:
    settings = search.explain if isinstance(search.explain, Explanations) else Explanations()
    tables = {
        name: explain(each.ensemble(each.final), each.trained, settings, seed)["importance"]
        for name, each in rivals.items()
    }
    return pd.concat(tables, names=["model", None]).reset_index("model")


def _compare(
    name: str, result: Result, ground: Samples, predicted: dict[str, pd.Series], units: pd.Series
) -> None:
    """Add the comparison of sources, whose first model is the experiment's own."""
    own = next(iter(predicted))
    columns = pd.DataFrame({key: predicted[key] for key in MODELS if key in predicted})
    table = compare(ground.target, columns, units, own)
    rows = result.predictions[[*ground.naming, "date", "fold", "observed"]].join(columns)
    result.tables.update(sources=table, source_predictions=rows)
    scores = {row.pop("model"): defined(row) for row in table.to_dict("records")}
    result.metrics["satellite"] = {"model": own, "sources": scores}
    if errors := [f"{MODELS[key]}: {number(found['rmse'])}" for key, found in scores.items()]:
        log.info("%s, RMSE on the same unseen records. %s.", name, "; ".join(errors))


def _contrasting_fields(upscaling: Upscaling, mapped: dict[str, np.ndarray]) -> list[Field]:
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
        fields.append((title, (columns * wide_m, rows * high_m), images))
    return fields
