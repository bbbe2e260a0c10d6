"""What the page can ask for. Each returns what to tell the user, and names no file of its own."""

import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import geopandas as gpd
import shapely
from pydantic import Base64Bytes, Field, FiniteFloat, PositiveInt, StringConstraints
from rasterio import Affine

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.wording import counted
from aerotrait.editor.outlines import Outlines, refuse_too_many
from aerotrait.editor.saving import next_layer, point_at, save
from aerotrait.editor.variety_names import guessed_varieties
from aerotrait.editor.workbench import Edit, Workbench
from aerotrait.field.grid import Layout, draw_grid
from aerotrait.field.tables.cells import is_table
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import matching
from aerotrait.placement.aligning.moves import Move, nudge_flight, write_move
from aerotrait.placement.fitting.outcome import Fitted
from aerotrait.placement.fitting.proposing import propose_grid
from aerotrait.placement.fitting.settling import fit_plots
from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.trials import Exclusion, Length, Margin

Metres = Annotated[FiniteFloat, Field(ge=-100_000, le=100_000)]


class Action(Settings):
    @abstractmethod
    def apply(self, bench: Workbench) -> list[str]: ...


class Upload(Settings):
    """A table that the user chose in the browser."""

    name: str
    content: Base64Bytes

    @contextmanager
    def file(self, bench: Workbench) -> Iterator[Path]:
        given = PureWindowsPath(self.name)
        if not is_table(Path(given.name)):
            raise AerotraitError(f"{given.name} is no table. Choose a CSV file or a workbook.")
        bench.project.cache.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=bench.project.cache) as folder:
            path = Path(folder, "table").with_suffix(given.suffix)
            path.write_bytes(self.content)
            try:
                yield path
            except AerotraitError as error:
                raise AerotraitError(str(error).replace(str(path), given.name)) from None


class FieldMapUpload(Upload):
    sheet: str | None = None
    fillers: list[str] = Field(default_factory=list)


class FromLayout(Action):
    layout: dict[str, Any]
    field_map: FieldMapUpload | None = None

    @contextmanager
    def keys(self, bench: Workbench) -> Iterator[dict[str, Any]]:
        """Those of a `Layout`. The only file that they can name is the upload."""
        given = {k: own for k, own in self.layout.items() if own is not None and k != "field_map"}
        if self.field_map is None:
            yield given
            return
        with self.field_map.file(bench) as file:
            named = self.field_map.model_dump(include={"sheet", "fillers"})
            yield given | {"field_map": {"file": file, **named}}


class Draw(FromLayout):
    """A new grid in place of any plots, as `aerotrait grid` draws it."""

    corners: list[tuple[Metres, Metres]]

    def apply(self, bench: Workbench) -> list[str]:
        crs = bench.plane.metres.crs
        corners = shapely.get_coordinates(
            bench.plane.restore(shapely.multipoints(self.corners), crs)
        )
        with self.keys(bench) as keys:
            layout = parse_settings(Layout, keys)
            refuse_too_many((layout.ranges or 1) * (layout.rows or 1))
            grid = draw_grid(corners.tolist(), crs and crs.to_wkt(), layout)
        _adopt(bench, grid, corners=tuple(self.corners), doubtful={})
        return [f"Drew {counted(len(grid), 'plot')}. Check their IDs, then press Fit."]


class Find(FromLayout):
    """The same without corners, as `aerotrait grid --fit` proposes it."""

    flight: str
    key: str
    crop_rows: PositiveInt | None = None

    def apply(self, bench: Workbench) -> list[str]:
        with self.keys(bench) as keys:
            found = propose_grid(bench.view(self.flight, self.key).to_fit, keys, self.crop_rows)
        _adopt(bench, found.plots, corners=(), doubtful=_doubts(found))
        return _remarks(found)


def _doubts(fitted: Fitted) -> dict[str, str]:
    return dict(zip(fitted.plots["plot_id"][fitted.doubtful.index], fitted.doubtful, strict=True))


def _remarks(fitted: Fitted) -> list[str]:
    orange = f"Look at the {counted(len(fitted.doubtful), 'orange plot')}."
    return [*fitted.notes, orange] if len(fitted.doubtful) else list(fitted.notes)


def _adopt(bench: Workbench, grid: gpd.GeoDataFrame, **changes: Any) -> None:
    """Make a grid the trial's plots, and drop the keys that spoke of the earlier features."""
    refuse_too_many(len(grid))
    # They stay in the layer under `skip`, since a field book may list them.
    fillers = grid["plot_id"][id_keys(grid["plot_id"]).isin(id_keys(bench.skipped))].tolist()
    outlines = Outlines.drawn(grid, bench.earlier, fillers)
    columns, tags = list(outlines.features.columns), bench.saved.trial.plots.tags
    kept = {tag: column for tag, column in tags.items() if matching(column, columns)}
    file, place = next_layer(bench), ("trials", bench.name, "plots")

    def edit(editor: ParamsEditor) -> None:
        point_at(editor, bench.name, file)
        editor.set((*place, "id"), "plot_id")
        for key, value, neutral in (
            ("where", None, {}),
            ("crs", None, None),
            ("size_m", None, None),
            ("skip", fillers and {"ids": fillers}, None),
            ("tags", kept, {}),
        ):
            editor.set((*place, key), value) if value else editor.unset((*place, key), neutral)

    bench.change(edit, outlines=outlines, **changes)


class Fit(Action):
    """Settle the plots on the layer that is shown, as `aerotrait grid --fit` does."""

    flight: str
    key: str
    within_m: Length | None = None
    choose: str | None = None
    crop_rows: PositiveInt | None = None

    def apply(self, bench: Workbench) -> list[str]:
        whole, outlines = bench.shapes(bench.state)[0], bench.state.outlines
        assert outlines is not None
        plots = gpd.GeoDataFrame({"plot_id": whole.index}, geometry=whole.array)
        layer = bench.view(self.flight, self.key).to_fit
        fitted = fit_plots(plots, layer, self.within_m, self.choose, self.crop_rows)
        settled = outlines.settled(whole, fitted.plots.geometry)
        bench.change(outlines=settled, doubtful=_doubts(fitted))
        usual_m, most_m = fitted.moved_m.median(), fitted.moved_m.max()
        said = f"Half of the plots moved up to {usual_m:.2f} m, and none over {most_m:.2f} m."
        return [said, *_remarks(fitted)]


class OnPlots(Action):
    ids: Annotated[list[str], Field(min_length=1)]

    def chosen(self, bench: Workbench) -> gpd.GeoSeries:
        whole = bench.shapes(bench.state)[0]
        if unknown := sorted(set(self.ids) - set(whole.index)):
            raise AerotraitError(f"There is no plot {listing(unknown)}.")
        return whole[whole.index.isin(self.ids)]


class MovePlots(OnPlots):
    east_m: Metres = 0
    north_m: Metres = 0
    turn_deg: Annotated[float, Field(ge=-180, le=180)] = 0
    """Anticlockwise, about the middle of the plots."""

    def apply(self, bench: Workbench) -> list[str]:
        centres = shapely.centroid(bench.plane.locate(self.chosen(bench)))
        turn = Affine.rotation(self.turn_deg, tuple(shapely.get_coordinates(centres).mean(axis=0)))
        move, state = Affine.translation(self.east_m, self.north_m) @ turn, bench.state
        assert state.outlines is not None
        bench.change(outlines=state.outlines.moved(self.ids, move, bench.plane))
        return []


class SetBuffer(Action):
    along: Margin
    across: Margin

    def apply(self, bench: Workbench) -> list[str]:
        bench.shapes(bench.state)
        value = self.along if self.along == self.across else self.model_dump()
        place = ("trials", bench.name, "plots", "buffer_m")
        bench.change(lambda editor: editor.set(place, value))
        return []


class Nudge(Action):
    """Move a flight under the plots, or only the layer that is shown."""

    flight: str
    key: str
    east_m: Metres
    north_m: Metres
    alone: bool = False

    def apply(self, bench: Workbench) -> list[str]:
        view, name = bench.view(self.flight, self.key), self.flight
        if not name:
            raise AerotraitError("This mosaic is no flight of the project yet, so it cannot move.")
        step = bench.plane.step_on(bench.picture(view.mark).extent, self.east_m, self.north_m)
        if self.alone or self.key == "ground":
            move = Move.of(view.layer).nudged(*step)
            bench.change(lambda editor: write_move(editor, name, self.key, move))
        else:
            flight = bench.state.flights[name]
            bench.change(lambda editor: nudge_flight(editor, name, flight, *step))
        return []


class LeaveOut(OnPlots):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
    flight: str = ""
    """Without one, the plots are left out of the whole trial."""

    def apply(self, bench: Workbench) -> list[str]:
        if not self.reason:
            raise AerotraitError("Say why the plots are left out, so that others can tell later.")
        ids = self.chosen(bench).index.tolist()
        bench.change(_excluding(bench, self.flight, ids, self.reason))
        return [f"Left {counted(len(ids), 'plot')} out of {self.flight or 'the trial'}."]


class TakeBack(Action):
    ids: Annotated[list[str], Field(min_length=1)]
    flight: str = ""

    def apply(self, bench: Workbench) -> list[str]:
        bench.change(_excluding(bench, self.flight, self.ids, None))
        return []


def _excluding(bench: Workbench, flight: str, ids: list[str], reason: str | None) -> Edit:
    """The edit that leaves plots out with a reason, or without one takes them back."""
    if flight and flight not in bench.state.flights:
        raise AerotraitError(f"There is no flight {flight}.")
    before = bench.state.exclusions.get(flight, Exclusion())
    named, meant = id_keys(before.ids), id_keys(ids)
    again = [own for own, same in zip(before.ids, named.isin(meant), strict=True) if same]
    new = [own for own, known in zip(ids, meant.isin(named), strict=True) if not known]
    if reason:
        listed, reasons = before.ids + new, before.reasons | dict.fromkeys(again + new, reason)
    else:
        listed = [own for own in before.ids if own not in set(again)]
        reasons = {own: before.reasons[own] for own in listed if own in before.reasons}
    place = ("flights", flight) if flight else ("trials", bench.name)
    return partial(_write_exclusion, (*place, "exclude"), listed, reasons, bool(before.where))


def _write_exclusion(
    place: tuple[str, ...],
    ids: list[str],
    reasons: dict[str, str],
    ruled: bool,
    editor: ParamsEditor,
) -> None:
    if not (ids or ruled):
        editor.unset(place)
        return
    written = editor.get(*place, "ids")
    as_written = {str(own): own for own in written} if isinstance(written, list) else {}
    editor.set((*place, "ids"), [as_written.get(own, own) for own in ids])
    if reasons:
        editor.set((*place, "reasons"), reasons)
    else:
        editor.unset((*place, "reasons"), {})


class ShowVarieties(Action):
    """Names from a table that is not in the project. They are shown, and not saved."""

    table: Upload

    def apply(self, bench: Workbench) -> list[str]:
        outlines = bench.state.outlines
        with self.table.file(bench) as path:
            bench.lent = guessed_varieties(path, outlines.lines.index if outlines else ())
        return [f"Read the varieties of {counted(bench.lent.dropna().index.nunique(), 'plot')}."]


class Undo(Action):
    def apply(self, bench: Workbench) -> list[str]:
        bench.undo()
        return []


class Redo(Action):
    def apply(self, bench: Workbench) -> list[str]:
        bench.redo()
        return []


class Save(Action):
    def apply(self, bench: Workbench) -> list[str]:
        return save(bench)


class Reload(Action):
    def apply(self, bench: Workbench) -> list[str]:
        return bench.load()


ACTIONS: dict[str, type[Action]] = {
    "draw": Draw,
    "find": Find,
    "fit": Fit,
    "move": MovePlots,
    "buffer": SetBuffer,
    "nudge": Nudge,
    "leave-out": LeaveOut,
    "take-back": TakeBack,
    "varieties": ShowVarieties,
    "undo": Undo,
    "redo": Redo,
    "save": Save,
    "reload": Reload,
}
