"""The runs of `aerotrait compare`, in a project's MLflow store. No model is registered."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from aerotrait.core.digests import array_digest, digest_of
from aerotrait.modelling.experiment import Result
from aerotrait.modelling.method import METHOD
from aerotrait.modelling.samples import Samples
from aerotrait.pipeline.versioning import git_changes, git_commit
from aerotrait.report.experiment_files import write_results
from aerotrait.report.style import Subject
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.traits import Trait
from aerotrait.tracking.card import Card
from aerotrait.tracking.origin import Origin, Source
from aerotrait.tracking.runs import log_experiment
from aerotrait.tracking.store import open_store


def log_comparison(
    project: ProjectFolder,
    table: pd.DataFrame | Path | str,
    trait: str,
    samples: Samples,
    search: Search,
    seed: int,
    result: Result,
    started_ms: int,
) -> None:
    """Its experiment has a name that none in params.yaml can have."""
    data = digest_of(list(samples.features), array_digest(samples.X, samples.y))
    place = "a DataFrame" if isinstance(table, pd.DataFrame) else Path(table).as_posix()
    source = Source(kind="table", name=place.rpartition("/")[2], files={place: data})
    card = Card(
        name=f"compare {trait}",
        trait_name=trait,
        trait=Trait(),
        recipe=Recipe(),
        season_axis=None,
        plot_side_m=None,
        search=search,
        seed=seed,
        metrics=result.metrics,
        simulated=project.is_simulated(Path(place)),
        method=METHOD,
        inputs={},
        digest=digest_of(data, search, seed),
        data_digest=data,
        commit=git_commit(project),
    )
    origin = Origin(sources=[source], changes=git_changes(project), started_ms=started_ms)
    # The user's own folder may hold other files, and be written over.
    with TemporaryDirectory() as outputs:
        write_results(result, Subject(trait, simulated=card.simulated), Path(outputs))
        with open_store(project) as store:
            log_experiment(store, card, origin, result, Path(outputs))
