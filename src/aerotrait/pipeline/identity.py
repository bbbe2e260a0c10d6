"""What makes a model the same one: its samples, its settings and the version of the method.

A model or a set of samples that the project has seen keeps the digest that it was given then, so
that a release which makes digests in another way registers nothing twice.
"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aerotrait.core.digests import array_digest, digest_of, has_digest, input_digest, member_files
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json, write_json
from aerotrait.core.tables import read_parquet
from aerotrait.features.indices import pinned
from aerotrait.modelling.method import METHOD
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.versioning import git_commit
from aerotrait.settings import paths
from aerotrait.settings.plans import TrainingPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import CONTENT, Card

if TYPE_CHECKING:
    from aerotrait.datasets.sample_table import SampleTable

log = logging.getLogger(__name__)

_KEPT = "%s: the samples, settings and method are the same. It is kept, unless you now force it."


def card_of(
    project: ProjectFolder,
    plan: TrainingPlan,
    table: "SampleTable",
    pixel_m: dict[str, float],
    metrics: dict[str, object],
) -> Card:
    return Card(
        **_identity(project, plan),
        season_axis=table.axis,
        plot_side_m=table.plot_side_m,
        texture_pixel_m=pixel_m,
        metrics=metrics,
        commit=git_commit(project),
    )


def keeps_model(project: ProjectFolder, plan: TrainingPlan) -> bool:
    """Whether DVC asks for the stored model again, only because its plan or samples were rewritten.

    Asked twice with the very same files, it was forced or has lost a result, and gets a search.
    """
    memo = project.cache / "trained" / plan.name
    given = digest_of(plan, input_digest(project / paths.SAMPLES / plan.name))
    repeated = memo.exists() and read_json(memo) == given
    write_json(given, memo)
    stored = _card_in(project / paths.TRAINED / plan.name)
    if repeated or stored is None or stored.digest != _identity(project, plan)["digest"]:
        return False
    with suppress(OSError, ValueError):
        if Metrics.read(project / paths.EXPERIMENTS / plan.name) == stored.metrics:
            log.info(_KEPT, plan.name)
            return True
    return False


def is_current(project: ProjectFolder, name: str) -> bool:
    """Whether a trained model is of today's samples, and those of today's plots and field books."""
    card = Card.read(project / paths.TRAINED / name / CONTENT)
    samples = project / paths.SAMPLES / name
    inputs = (each for plan in TrialPlan.read_all(project) for each in plan.inputs.items())
    return (
        all(has_digest(project / file, digest) for file, digest in inputs)
        and samples.exists()
        and _data_digest(samples, [card]) == card.data_digest
    )


def _identity(project: ProjectFolder, plan: TrainingPlan) -> dict[str, Any]:
    """The part of a card that is known before the search, with its digest."""
    folders = sorted((project / paths.REGISTRY_COPY / plan.name).glob("*"))
    known = list(filter(None, map(_card_in, [*folders, project / paths.TRAINED / plan.name])))
    own = {key: value for key, value in plan if key != "code"} | {
        "inputs": {package: d for package, d in plan.inputs.items() if package != "aerotrait"},
        "recipe": pinned(plan.recipe),
        "method": METHOD,
        "data_digest": _data_digest(project / paths.SAMPLES / plan.name, known),
    }
    digest = digest_of(own)
    same = (c.digest for c in known if digest_of({key: getattr(c, key) for key in own}) == digest)
    return own | {"digest": next(same, digest)}


def _card_in(model: Path) -> Card | None:
    with suppress(OSError, ValueError, AerotraitError):
        return Card.read(model / CONTENT)
    return None


def _data_digest(samples: Path, known: list[Card]) -> str:
    """Of what the files say. Format 1 took their bytes, which change with the libraries."""
    own = digest_of({f.relative_to(samples).as_posix(): _said(f) for f in member_files(samples)})
    given = list(dict.fromkeys(card.data_digest for card in known))
    return own if own in given else next((d for d in given if has_digest(samples, d)), own)


def _said(file: Path) -> Any:
    if file.suffix == ".json":
        return read_json(file)
    table = read_parquet(file)
    decimals = table.select_dtypes("float")
    others = table.drop(columns=decimals.columns).astype("string").fillna("").to_dict("list")
    return list(table), array_digest(decimals.to_numpy(float, na_value=float("nan"))), others
