"""The plot layer that a study gives by itself, for a trial that has none of the user's."""

from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.brapi.stored import LAYERS, PLACES, SHAPES, write_layer
from aerotrait.brapi.units import SHAPE, own_id
from aerotrait.core.errors import listing
from aerotrait.core.rules import is_most
from aerotrait.field.tables.notation import line_numbers
from aerotrait.intake.draft import Draft, one_or_list
from aerotrait.intake.studies.staging import Staging
from aerotrait.settings import paths
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.trials import PlotLayer


def usable(plots: pd.DataFrame, name: str, sized: bool) -> pd.DataFrame:
    """The plots that a layer of this name can hold."""
    if name == PLACES:
        return plots[plots[["row", "column"]].apply(line_numbers).notna().all(axis=1)]
    return plots[plots[SHAPE].str.contains("POLYGON|POINT" if sized else "POLYGON")]


def has_points(plots: pd.DataFrame) -> bool:
    return bool(is_most(plots[SHAPE].str.contains("POINT").mean()))


def give_layer(draft: Draft, staging: Staging) -> None:
    """Start a trial with the study's plots if it can place most of them, or follow the study."""
    trial, plots = staging.trial, staging.tables.plots
    layer = draft.layers.get(trial)
    if layer and not (layer.file.name in LAYERS and _is_as_written(draft, staging, layer)):
        return
    size_m = draft.hints.size_m if plots[SHAPE].str.contains("POINT").any() else None
    sized = bool(size_m or (layer and layer.size_m))
    for name in [SHAPES] if layer and not layer.shapeless else [SHAPES, PLACES]:
        if is_most(len(placed := usable(plots, name, sized)) / len(plots)):
            write_layer(placed, file := staging.folder / name)
            _use(draft, staging, file, {"size_m": size_m} if size_m and name == SHAPES else {})
            return
    if layer:
        draft.ask(f"The study no longer places most plots of {trial}, so its layer is as it was.")


def _use(draft: Draft, staging: Staging, file: Path, keys: dict[str, Any]) -> None:
    trial, plots, layer = staging.trial, staging.tables.plots, draft.layers.get(staging.trial)
    if not layer:
        asked = draft.hints.id or []
        keys["id"] = one_or_list(asked) if asked and {*asked} <= {*plots} else own_id(plots)
        keys |= {"tags": {"row": "row", "column": "column"}} if file.name == PLACES else {}
    draft.set_layer(trial, parse_settings(PlotLayer, dict(layer or {}) | keys | {"file": file}))
    if layer and layer.file.name == file.name:
        staging.store(draft, file, layer.file)
    else:
        keys = {"file": paths.PLOTS / trial / file.name, **keys}
        staging.store(draft, file, keys["file"])
        kind = "with the study's shapes"
        if file.name == PLACES:
            quadrats = ", or `--refresh --size-m` for quadrats" * has_points(plots)
            kind = f"without shapes (for mosaics, add a plot layer{quadrats})"
        count, ids = len(draft.plots(trial)), listing(draft.layers[trial].id)
        draft.added.done.append(f"Trial {trial}: {count} plots {kind}, by {ids}.")
    for key, value in keys.items():
        draft.editor.set(("trials", trial, "plots", key), value)


def _is_as_written(draft: Draft, staging: Staging, layer: PlotLayer) -> bool:
    """Whether the user has left the layer as the study gave it."""
    if staging.earlier is None or not layer.file.exists():
        return staging.link is not None
    files: list[Path] = [staging.folder / when / layer.file.name for when in ("before", "after")]
    for tables, file in zip((staging.earlier, staging.tables), files, strict=True):
        write_layer(usable(tables.plots, file.name, bool(layer.size_m)), file)
    before, after = (file.read_bytes() for file in files)
    if layer.file.read_bytes() in (before, after):
        return True
    if before != after:
        draft.ask(
            f"You have changed {layer.file.as_posix()}, so it does not follow the study's changes. "
            f"To take those, copy {files[1].as_posix()} over it."
        )
    return False
