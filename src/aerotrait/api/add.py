"""Adding a user's files to a project: recognise them, copy them in and write params.yaml."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aerotrait.brapi.fetching import Fetched
from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.core.remote import is_address
from aerotrait.field.tables.cells import is_table, is_vector
from aerotrait.imagery.byproducts import written_by_software
from aerotrait.intake.aligning import align_added
from aerotrait.intake.app_exports import with_app_exports
from aerotrait.intake.books import add_books, add_layers_as_books
from aerotrait.intake.draft import Added, Draft, Hints
from aerotrait.intake.flights import add_flights
from aerotrait.intake.ledger import files_in
from aerotrait.intake.plots import add_plots
from aerotrait.intake.proposing.proposal import propose
from aerotrait.intake.questions import Ask, Questions, UnsaidError, as_names
from aerotrait.intake.scenes import add_scenes
from aerotrait.intake.sowing import set_true_sowing
from aerotrait.intake.studies.adding import add_studies
from aerotrait.intake.studies.choosing import fetch_studies, trials_of
from aerotrait.intake.studies.layers import give_layer
from aerotrait.intake.studies.staging import Staging
from aerotrait.intake.table_features import add_table_flights
from aerotrait.intake.tables.sorting import add_table_plots, possible_layers, sort_tables
from aerotrait.pipeline.versioning import version_inputs
from aerotrait.settings.params import parse_settings
from aerotrait.settings.project import ProjectFolder


def add(
    files: Sequence[Path | str] = (),
    *,
    in_place: bool = False,
    ask: Ask | None = None,
    project: Path | str = ".",
    **hints: Any,
) -> Added:
    """Bring flights or tables of them, satellite scenes, plots and field books into a project.

    Use it in place of writing params.yaml. It recognises each file, copies it into data/ and has
    DVC version it, and proposes traits, experiments, maps and a selection. The originals are never
    changed, and nor is what you wrote.

    Parameters
    ----------
    files : list of path
        Files, or folders as they came from the photogrammetry. Without any, hints apply to the
        trials that are there.
    in_place : bool
        Leave imagery where it is, unversioned.
    ask : callable, optional
        Takes a question and the best guess, and gives the answer as text. Without it, a guess is
        taken where that is safe, and the rest is left open.
    project : path
        The project's folder; the working folder by default.
    **hints
        What the files cannot say: `trial`, `name` (of one flight), `date`, `sown`, `bands`, `id`,
        `layer`, `size_m`, `tags`, `kind`, `index`, `replace`, `variety`, `rep`, `block`, `row`,
        `column`, `keep` and `learn`, as the command's options; the lists `traits` and `checks`;
        and `units`, `better` and `weights`, each a dict by trait. For a breeding database:
        `brapi`, its address; `study`, one name or ID or a list; and `refresh`, to fetch the
        project's studies again. The token is read from AEROTRAIT_BRAPI_TOKEN.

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
    if any(map(is_address, files)):
        raise AerotraitError("A PATH is on this machine. Give a database's address with --brapi.")
    given = [Path(file) for file in files]
    raise_all([f"{path} does not exist. Correct the path." for path in given if not path.exists()])
    given, questions = with_app_exports(home, given), Questions(ask)
    studies = None
    while True:
        draft = Draft(home, parse_settings(Hints, hints), questions)
        studies = fetch_studies(draft) if studies is None else studies
        try:
            _decide(draft, given, in_place, studies)
            break
        except UnsaidError as lack:
            # Nothing has been changed yet, so with the answer all can be decided again.
            if hints.get(lack.hint):
                raise
            if (answer := questions.answer(lack.question, lack.guess, str)) is None:
                raise
            hints[lack.hint] = as_names(answer) if lack.hint in ("id", "layer") else answer
    draft.intake.copy()
    draft.editor.save()
    # Those of earlier runs too, in case one was stopped before it had versioned them.
    version_inputs(home, [*draft.params.input_files(), *draft.intake.inside])
    align_added(draft)
    draft.added.next_step = _next_step(draft)
    return draft.added


def _decide(draft: Draft, given: list[Path], in_place: bool, studies: list[Fetched]) -> None:
    sown = draft.hints.sown
    linked = trials_of(draft, studies, given)
    if len(linked) == 1:
        [draft.trial] = linked
        draft.hints = draft.hints.model_copy(update={"trial": draft.trial})
    if sown and draft.layers and (draft.trial in draft.layers or not (given or linked)):
        set_true_sowing(draft, draft.only_trial("--sown"), sown)
    staged = [Staging(draft, trial, study) for trial, study in linked.items()]
    for own in staged:
        own.tell(draft)
    if given or staged:
        _take_in(draft, given, in_place, staged)
    if sown:
        set_true_sowing(draft, trial := draft.only_trial("--sown"), sown)
        draft.added.done.append(f"Trial {trial}: sown on {sown}.")
    add_layers_as_books(draft)
    if draft.layers or not given:
        propose(draft, bool(given or staged))


def _next_step(draft: Draft) -> str:
    params = draft.so_far()
    if params.experiments or params.selections:
        return "`aerotrait run`. To see first how the files are read, `aerotrait check`."
    if draft.added.open_points:
        return "settle what is still open."
    needed = {"flights": params.flights, "a field book": params.traits}
    if lacking := [what for what, present in needed.items() if not present]:
        return f"add {' and '.join(lacking)}, then `aerotrait run`."
    return "`aerotrait check`, to see how the files are read."


def _take_in(draft: Draft, given: list[Path], in_place: bool, staged: list[Staging]) -> None:
    scenes = add_scenes(draft, given, in_place)
    named = [path for path in given if path.is_file() and path not in scenes]
    inside = [path for path in _users_files(draft, given) if path not in scenes]
    flown, books = sort_tables(draft, named, inside)
    add_plots(draft, possible_layers(draft, named, flown), inside)
    for own in staged:
        give_layer(draft, own)
    add_table_plots(draft, flown, books)
    add_studies(draft, staged)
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
    draft.added.left_out += draft.ledger.left_out(given)
    if not draft.added.done:
        points = draft.added.open_points or ["No flight, plot layer or field book is there."]
        raise AerotraitError("\n".join([*points, *draft.added.left_out]))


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
