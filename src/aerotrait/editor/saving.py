"""Saving: a new plot layer beside the old one, then params.yaml. A failure leaves neither."""

from itertools import count
from pathlib import Path

import shapely

from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.core.tables import write_layers
from aerotrait.editor.workbench import State, Workbench
from aerotrait.field.plots.layer import excluded_ids, read_plots
from aerotrait.settings import paths
from aerotrait.settings.editing import ParamsEditor

# The keys that say how to read a file of another kind, each with the value that says nothing.
_OF_THE_OLD_FILE = {
    **dict.fromkeys(("encoding", "separator", "decimal", "coordinates")),
    **{"check_decimal": False, "sheet": [], "layer": []},
}


def next_layer(bench: Workbench) -> Path:
    """A name that no file has, nor one that DVC could bring back."""
    names = (paths.PLOTS / f"{bench.name}_edited_{number}.gpkg" for number in count(1))
    return next(name for name in names if not any(bench.project.root.glob(f"{name.as_posix()}*")))


def point_at(editor: ParamsEditor, trial: str, file: Path) -> None:
    """Make a GeoPackage the trial's plot layer."""
    editor.set(("trials", trial, "plots", "file"), file)
    for key, neutral in _OF_THE_OLD_FILE.items():
        editor.unset(("trials", trial, "plots", key), neutral)


def save(bench: Workbench) -> list[str]:
    """Write what has changed, and say what was written."""
    state, saved = bench.state, bench.saved
    if state is saved:
        return ["Nothing has changed."]
    # The edits are made again on the file as it is now, which keeps what was added meanwhile.
    editor = ParamsEditor(bench.project / paths.PARAMS)
    _require_unchanged(bench, bench.state_of(editor, None))
    for edit in state.edits:
        edit(editor)
    said = [f"Saved {paths.PARAMS}."]
    if state.outlines and state.outlines is not saved.outlines:
        file = next_layer(bench)
        point_at(editor, bench.name, file)
        try:
            write_layers({"plots": state.outlines.table()}, bench.project / file)
            _commit(bench, editor)
        except BaseException:
            if editor.path.read_text(encoding="utf-8-sig") != editor.text():
                (bench.project / file).unlink(missing_ok=True)
            raise
        said = [f"Saved the plots as {file.as_posix()}, and named it in {paths.PARAMS}."]
        if bench.earlier:
            old = bench.project.relative(saved.trial.plots.file).as_posix()
            said.append(f"The earlier layer is still at {old}.")
    else:
        _commit(bench, editor)
    bench.load()
    flown = any(flight.rasters() for flight in state.flights.values())
    return [*said, "Next: aerotrait run." if flown else "Next: aerotrait add, with your flights."]


def _require_unchanged(bench: Workbench, now: State) -> None:
    saved, file = bench.saved, bench.saved.trial.plots.file
    same = (now.trial.plots, now.trial.exclude) == (saved.trial.plots, saved.trial.exclude) and all(
        (own := now.flights.get(name))
        and (own.layers(), own.exclude) == (was.layers(), was.exclude)
        for name, was in saved.flights.items()
    )
    if not same:
        changed = f"The plots or flights of {bench.name} in {paths.PARAMS} have"
    elif (input_digest(file) if file.exists() else None) != bench.layer_digest:
        changed = f"{file} has"
    else:
        return
    raise AerotraitError(
        f"{changed} changed since the editor opened, so nothing was saved. Take that change back "
        'and save again, or press "Start again" to go on from it without your changes here.'
    )


def _commit(bench: Workbench, editor: ParamsEditor) -> None:
    """Write params.yaml, once the pipeline's own reader finds the plots that the page shows."""
    new = bench.state_of(editor, None)
    if bench.state.outlines:
        shown, plots = bench.shapes(bench.state)[1], read_plots(new.trial.plots)
        if plots["plot_id"].tolist() != shown.index.tolist() or not (
            shapely.equals_exact(plots.geometry.array, shown.array, 1e-9, normalize=True).all()
        ):
            raise AerotraitError(
                f"The plots would not read back as they are shown, so nothing was saved. Look at "
                f"trials.{bench.name}.plots and `defaults` in {paths.PARAMS}."
            )
        for exclusion in new.exclusions.values():
            excluded_ids(new.trial.plots, exclusion)
    editor.save()
