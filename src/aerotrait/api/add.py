"""Adding a user's files to a project: recognise them, copy them in and write params.yaml."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.field.tables.cells import is_table, is_vector
from aerotrait.imagery.byproducts import written_by_software
from aerotrait.intake.books import add_books
from aerotrait.intake.draft import Added, Draft, Hints
from aerotrait.intake.flights import add_flights
from aerotrait.intake.ledger import files_in
from aerotrait.intake.plots import add_plots
from aerotrait.intake.scenes import add_scenes
from aerotrait.intake.table_features import add_table_flights
from aerotrait.intake.tables.sorting import add_table_plots, possible_layers, sort_tables
from aerotrait.pipeline.versioning import version_inputs
from aerotrait.settings.params import parse_settings
from aerotrait.settings.project import ProjectFolder

_FIRST_RUN = """\
say what to learn at the end of params.yaml, with your own column and unit:
traits:
  height: {column: HT, unit: cm}
experiments:
  height: {}
maps:
  all: {}
Then run `aerotrait check` and `dvc repro`."""
_NEXT_RUN = "see that a map in params.yaml takes in any new flight; `aerotrait check`; `dvc repro`."


def add(
    files: Sequence[Path | str], *, in_place: bool = False, project: Path | str = ".", **hints: Any
) -> Added:
    """Bring flights or tables of them, satellite scenes, plots and field books into a project.

    Use it in place of writing their entries in params.yaml. It recognises each file, copies it
    into data/ and has DVC version it. The originals are never changed.

    Parameters
    ----------
    files : list of path
        Files, or folders as they came from the photogrammetry.
    in_place : bool
        Leave imagery where it is, unversioned.
    project : path
        The project's folder; the working folder by default.
    **hints
        What the files cannot say: `trial`, `name` (of one flight), `date`, `sown`, `bands`, `id`,
        `layer`, `size_m`, `tags`, `kind`, `index` and `replace`, as the command's options.

    Returns
    -------
    Added
        What was `done` and `left_out`, the `open_points` and the `next_step`.

    Examples
    --------
    >>> farm = aerotrait.init("farm")
    >>> plots = "nursery/data/plots/simulated/soybean-traits/plots.geojson"
    >>> added = aerotrait.add([plots], trial="north", id="plot", project=farm)
    >>> added.open_points, aerotrait.Project(farm).params.trials["north"].plots.file.name
    ([], 'plots.geojson')
    """
    home = ProjectFolder.at(project)
    given = [Path(file) for file in files]
    raise_all([f"{path} does not exist. Correct the path." for path in given if not path.exists()])
    draft = Draft(home, parse_settings(Hints, hints))
    scenes = add_scenes(draft, given, in_place)
    named = [path for path in given if path.is_file() and path not in scenes]
    inside = [path for path in _users_files(draft, given) if path not in scenes]
    flown, books = sort_tables(draft, named, inside)
    add_plots(draft, possible_layers(draft, named, flown), inside)
    add_table_plots(draft, flown, books)
    add_books(
        draft,
        books,
        [path for path in inside if path not in {own.path for own in (*flown, *books)}],
    )
    for table in flown:
        add_table_flights(draft, table)
    add_flights(draft, given, scenes, in_place)
    for point in draft.ledger.left_out(named):
        draft.ask(point, *named)
    draft.added.left_out = draft.ledger.left_out(given)
    if not draft.added.done:
        points = draft.added.open_points or ["No flight, plot layer or field book is there."]
        raise AerotraitError("\n".join([*points, *draft.added.left_out]))
    if draft.hints.sown:
        draft.set_sown(draft.only_trial("--sown"), draft.hints.sown)
    draft.intake.copy()
    draft.editor.save()
    # Those of earlier runs too, in case one was stopped before it had versioned them.
    version_inputs(home, [*draft.params.input_files(), *draft.intake.inside])
    draft.added.next_step = _NEXT_RUN if draft.params.experiments else _FIRST_RUN
    return draft.added


def _users_files(draft: Draft, given: list[Path]) -> list[Path]:
    """The files in the folders, but for the index grids and logs that programs write."""
    found = []
    for folder in filter(Path.is_dir, given):
        for path in filter(Path.is_file, files_in(folder)):
            if not written_by_software(path, folder):
                found.append(path)
            elif is_vector(path) or is_table(path):
                draft.ledger.leave(path, "is a by-product of the photogrammetry")
    return found
