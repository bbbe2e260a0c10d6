"""What the editor does to a project, as the pipeline then reads it."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from editor.benches import (
    BOXES,
    CORNERS,
    CRS,
    FLIGHTS,
    IDS,
    LAYOUT,
    TRIALS,
    bench_of,
    do,
    files,
    moves_m,
    params_of,
    rewrite,
    saved_plots,
    table,
)

from aerotrait.core.errors import AerotraitError
from aerotrait.editor.snapshot import snapshot
from aerotrait.field.plots.layer import excluded_ids
from aerotrait.imagery.recognise import any_layer

ONE_MOVED = np.outer(np.array(IDS) == "203", [0.3, -0.2])


def test_saving_keeps_the_old_layer_the_attributes_and_the_comments(folder):
    before, bench = files(folder), bench_of(folder)
    do(bench, "move", ids=["203"], east_m=0.3, north_m=-0.2)
    assert files(folder) == before
    assert "data/plots/plots.shp" in " ".join(do(bench, "save"))
    new, params = folder / "data/plots/north_edited_1.gpkg", folder / "params.yaml"
    assert {path for path, own in files(folder).items() if before.get(path) != own} == {new, params}
    expected = (TRIALS + FLIGHTS).replace("plots.shp", new.name)
    assert params.read_text(encoding="utf-8").split() == expected.split()
    assert moves_m(folder) == pytest.approx(ONE_MOVED, abs=1e-6)
    tables = [gpd.read_file(f).drop(columns="geometry") for f in (new, new.with_name("plots.shp"))]
    pd.testing.assert_frame_equal(*tables, check_dtype=False)

    do(bench, "move", ids=["203"], east_m=-0.3, north_m=0.2)
    do(bench, "save")
    second = gpd.read_file(new.with_name("north_edited_2.gpkg"))
    assert new.exists() and list(second) == ["PLOT", "SEED", "KG", "geometry"]


def as_degrees(plots, folder):
    plots.to_crs(4326).to_file(folder / "own.geojson")
    return "file: own.geojson"


def as_quadrats(plots, folder):
    centres = pd.DataFrame({"PLOT": IDS, "x": plots.centroid.x, "y": plots.centroid.y})
    centres.to_csv(folder / "own.csv", sep=";", decimal=",", index=False)
    return f"file: own.csv\n      crs: {CRS}\n      size_m: [2, 1]\n      decimal: ','"


def as_crop_rows(plots, folder):
    rows = [
        shapely.box(b[0] + x, b[1], b[0] + x + 0.4, b[3])
        for b in plots.bounds.values
        for x in (0, 1)
    ]
    gpd.GeoDataFrame({"PLOT": np.repeat(IDS, 2)}, geometry=rows, crs=CRS).to_file(
        folder / "own.gpkg", layer="rows"
    )
    plots.to_file(folder / "own.gpkg", layer="whole")
    return "file: own.gpkg\n      layer: rows"


def among_others(plots, folder):
    others = plots.assign(SEED="south", geometry=plots.translate(100))
    fillers = plots[:2].assign(PLOT=0, geometry=plots[:2].translate(0, -5))
    both = pd.concat([others, fillers, plots]).assign(SITE=["s"] * 24 + ["n"] * 26)
    both.to_file(folder / "own.gpkg")
    return "file: own.gpkg\n      where: {SITE: n}\n      skip: {ids: [0]}"


@pytest.mark.parametrize("form", [as_degrees, as_quadrats, as_crop_rows, among_others])
def test_every_form_of_layer_can_be_moved_fitted_and_drawn_over(folder, form):
    keys = form(gpd.read_file(folder / "data/plots/plots.shp"), folder)
    rewrite(folder, "file: data/plots/plots.shp", keys)
    areas, bench = saved_plots(folder).to_crs(CRS).area, bench_of(folder)
    do(bench, "move", ids=["203"], east_m=0.3, north_m=-0.2)
    do(bench, "save")
    assert moves_m(folder) == pytest.approx(ONE_MOVED, abs=1e-3)

    whole = bench.shapes(bench.state)[0]
    back = whole.to_crs(CRS).translate(0.5).to_crs(whole.crs)
    bench.change(outlines=bench.state.outlines.settled(whole, back))
    do(bench, "save")
    assert moves_m(folder) == pytest.approx(ONE_MOVED + np.array([0.5, 0]), abs=1e-3)
    assert saved_plots(folder).to_crs(CRS).area.tolist() == pytest.approx(areas.tolist(), rel=1e-4)

    do(bench, "draw", corners=CORNERS, layout=LAYOUT)
    do(bench, "save")
    assert shapely.hausdorff_distance(saved_plots(folder).geometry.array, BOXES).max() < 1e-6


@pytest.mark.parametrize(
    "trials",
    [
        "",
        "trials: {}\n",
        'trials:\n  north: {sown: "2025-04-01"}\n',
        TRIALS.replace("s.shp", ".gpkg"),
    ],
)
def test_a_project_without_a_layer_gets_one(folder, trials):
    rewrite(folder, TRIALS, trials)
    bench = bench_of(folder)
    assert snapshot(bench)["plots"] is None
    with pytest.raises(AerotraitError, match="no plots yet"):
        do(bench, "buffer", along=0.5, across=0.2)
    do(bench, "draw", corners=CORNERS, layout=LAYOUT)
    do(bench, "buffer", along=0.5, across=0.2)
    do(bench, "save")
    assert moves_m(folder) == pytest.approx(0, abs=1e-6)
    assert saved_plots(folder).area.tolist() == pytest.approx([3 * 1.0] * 24)


def test_a_new_project_starts_from_a_mosaic_a_field_map_and_a_book(folder):
    (folder / "params.yaml").write_text("# Nothing yet.\n", encoding="utf-8")
    with pytest.raises(AerotraitError, match="--mosaic"):
        bench_of(folder)
    bench = bench_of(folder, "north", any_layer(folder / "data/flights/may.tif"))
    lines = [",".join(line) for line in np.reshape(IDS, (4, 6))[::-1]]
    field_map = table(
        "../../map.csv", "\n".join(lines).replace("406", "FILL").replace("405", "FILL")
    )
    given = {"corners": CORNERS, "layout": {"gaps_m": [1, 0.6]}}
    with pytest.raises(AerotraitError, match=r"^map\.csv has these IDs more than once: FILL"):
        do(bench, "draw", **given, field_map=field_map)
    do(bench, "draw", **given, field_map=field_map | {"fillers": ["FILL"]})
    do(
        bench,
        "varieties",
        table=table("book.csv", "Plot;Genotype\n0101;Alsen\n102;Faller\n9;Glenn"),
    )
    plots = snapshot(bench)["plots"]
    assert (plots["ids"], plots["varieties"][:3]) == (IDS[:-2], ["Alsen", "Faller", ""])
    assert plots["absent"].endswith("not on the map: 9.")
    do(bench, "save")
    assert saved_plots(folder).geometry["203"].hausdorff_distance(BOXES[8]) < 1e-6
    assert not list(folder.parent.rglob("map.csv"))


def test_a_grid_drawn_over_a_layer_keeps_attributes_by_id(folder):
    rewrite(folder, "id: PLOT", "id: PLOT\n      tags: {seed: SEED}")
    bench = bench_of(folder)
    do(bench, "draw", corners=CORNERS, layout=LAYOUT | {"start": "top-right"})
    do(bench, "save")
    plots = saved_plots(folder)
    assert plots.geometry["101"].hausdorff_distance(BOXES[-1]) < 1e-6
    assert plots["seed"].tolist() == [f"00{plot}" for plot in plots.index]


def test_the_plots_are_found_without_corners_and_a_wrong_count_changes_nothing(folder):
    rewrite(folder, TRIALS, "")
    bench, shown = bench_of(folder), {"flight": "may", "key": "rgb"}
    do(bench, "draw", corners=CORNERS, layout=LAYOUT | {"rows": 8})
    before = bench.state
    with pytest.raises(AerotraitError, match="Nothing was changed"):
        do(bench, "fit", **shown)
    with pytest.raises(AerotraitError, match="up to 100,000"):
        do(bench, "draw", corners=CORNERS, layout={"ranges": 999, "rows": 999})
    assert bench.state is before
    do(bench, "find", **shown, layout={"first_id": "101", "line_step": 100, "top": None})
    do(bench, "save")
    assert abs(moves_m(folder)).max() < 0.12


def test_ranges_rows_and_varieties_are_told_to_the_page(folder):
    plots = snapshot(bench_of(folder))["plots"]
    assert plots["varieties"] == [f"<b>L{plot}</b>" for plot in IDS]
    assert pd.factorize(np.array(plots["range"]))[0].tolist() == [int(own[0]) - 1 for own in IDS]
    assert pd.factorize(np.array(plots["row"]))[0].tolist() == [int(own[2]) - 1 for own in IDS]


def test_a_nudge_moves_a_flight_or_one_layer_and_writes_no_plots(folder):
    bench = bench_of(folder)
    do(bench, "nudge", flight="june", key="rgb", east_m=0.5, north_m=0)
    do(bench, "nudge", flight="june", key="dsm", east_m=0.25, north_m=-1, alone=True)
    do(bench, "save")
    may, june = params_of(folder).flights.values()
    assert [own.shift_m for own in (may.rgb, june.rgb, june.dsm)] == [(0, 0), (0.5, 0), (0.75, -1)]
    assert not list(folder.rglob("*.gpkg"))


def test_plots_are_left_out_with_a_reason_and_taken_back(folder):
    rewrite(
        folder, "    records:", "    exclude: {ids: ['0101'], where: {SEED: '00406'}}\n    records:"
    )
    bench = bench_of(folder)
    with pytest.raises(AerotraitError, match="Say why"):
        do(bench, "leave-out", ids=["102"], reason=" ")
    do(bench, "leave-out", ids=["102", "103"], reason="hail: 50% # of it")
    do(bench, "leave-out", ids=["201"], reason="shadow", flight="june")
    do(bench, "take-back", ids=["101", "103"])
    do(bench, "save")
    params = params_of(folder)
    trial, june = params.trials["north"], params.flights["june"]
    assert excluded_ids(trial.plots, trial.exclude) == {"102", "406"}
    assert trial.exclude.reasons == {"102": "hail: 50% # of it"}
    assert (june.exclude.ids, june.exclude.reasons) == (["201"], {"201": "shadow"})
    assert [own["ids"] for own in snapshot(bench)["leftOut"]] == [["102"], ["406"], ["201"]]


def test_each_step_is_undone_and_redone_and_a_refused_one_leaves_no_trace(folder):
    bench, before = bench_of(folder), files(folder)
    steps = {
        "move": {"ids": IDS, "turn_deg": 1},
        "buffer": {"along": 0.1, "across": 0.1},
        "nudge": {"flight": "may", "key": "rgb", "east_m": 1, "north_m": 1},
        "leave-out": {"ids": ["101"], "reason": "deer"},
        "draw": {"corners": CORNERS, "layout": LAYOUT},
    }

    def seen():
        return [snapshot(bench)[key] for key in ("plots", "views", "leftOut", "unsaved")]

    history = [seen()]
    for action, details in steps.items():
        do(bench, action, **details)
        history.append(seen())
        assert history[-1] != history[-2]
    with pytest.raises(AerotraitError, match="nothing left"):
        do(bench, "buffer", along=0, across=0.8)
    for action, expected in [*(("undo", own) for own in history[-2::-1]), ("redo", history[1])]:
        do(bench, action)
        assert seen() == expected
    do(bench, "undo")
    assert do(bench, "save") == ["Nothing has changed."] and files(folder) == before


def test_what_was_added_to_params_meanwhile_is_kept(folder):
    bench = bench_of(folder)
    do(bench, "buffer", along=0.1, across=0.1)
    rewrite(folder, "# Flown", "seed: 7  # lucky\n# Flown")
    do(bench, "save")
    params = params_of(folder)
    assert (params.seed, params.trials["north"].plots.buffer_m.along) == (7, 0.1)


def shift_a_flight(folder, monkeypatch):
    rewrite(folder, "june.tif}", "june.tif, shift_m: [1, 0]}")


def change_the_layer(folder, monkeypatch):
    gpd.read_file(folder / "data/plots/plots.shp").assign(KG=1).to_file(
        folder / "data/plots/plots.shp"
    )


def fail_to_write(folder, monkeypatch):
    def refuse(target):
        raise AerotraitError("the disk is full, so nothing was saved")

    monkeypatch.setattr("aerotrait.settings.editing.replacing", refuse)


@pytest.mark.parametrize("mishap", [shift_a_flight, change_the_layer, fail_to_write])
def test_a_save_that_cannot_be_made_writes_nothing_and_keeps_the_work(folder, monkeypatch, mishap):
    bench = bench_of(folder)
    do(bench, "move", ids=IDS, east_m=1)
    mishap(folder, monkeypatch)
    before = files(folder)
    with pytest.raises(AerotraitError, match="nothing was saved"):
        do(bench, "save")
    assert files(folder) == before and snapshot(bench)["unsaved"]


def test_the_trial_has_to_be_clear(folder):
    rewrite(folder, "may: {trial: north", "may: {trial: south")
    with pytest.raises(AerotraitError, match="Choose --trial from: south, north"):
        bench_of(folder)
    with pytest.raises(AerotraitError, match='Did you mean "north"'):
        bench_of(folder, "nort")


def test_plots_that_have_only_places_get_shapes_and_keep_their_tags(folder):
    lines = ["PLOT,R,C,NAME", *(f"{plot},{plot[0]},{plot[2]},L{plot}" for plot in IDS)]
    (folder / "places.csv").write_text("\n".join(lines), encoding="utf-8")
    keys = "file: places.csv\n      tags: {row: R, column: C, variety: NAME}"
    rewrite(folder, "file: data/plots/plots.shp", keys)
    bench = bench_of(folder)
    do(bench, "draw", corners=CORNERS, layout=LAYOUT)
    do(bench, "save")
    assert moves_m(folder) == pytest.approx(0, abs=1e-6)
    assert saved_plots(folder).loc["203", ["row", "column", "variety"]].tolist() == [
        "2",
        "3",
        "L203",
    ]
