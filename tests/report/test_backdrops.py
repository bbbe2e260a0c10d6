"""The pictures under the map: where they lie, how bright they are, and what they take."""

import base64
import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from strips import SLANT_DEG, layer, mosaic, strip

from aerotrait.datasets.trial import load_trial
from aerotrait.pipeline.reporting import field_view
from aerotrait.pipeline.reporting.stage import read_maps
from aerotrait.report import viewer
from aerotrait.report.backdrops import read_backdrop, season_pictures
from aerotrait.report.field_frame import FieldFrame
from aerotrait.settings.plans import TrialPlan
from aerotrait.settings.project import ProjectFolder


def season(plots, mosaics, room=10**6):
    frame = FieldFrame.of(plots)
    kept = [read_backdrop(own, plots.geometry, frame) for own in mosaics]
    return frame, [own["sources"] for own in season_pictures(kept, room)]


def colour(source, box, x, y):
    image = Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))
    shares = (x - box.left) / box.width, (y - box.top) / box.height
    return np.array(image.getpixel(tuple(np.multiply(shares, image.size).astype(int).tolist())))


@pytest.mark.parametrize("crs", [32632, 4326])
def test_a_picture_is_turned_with_the_plots_and_follows_the_layers_shift(tmp_path, crs):
    moved = mosaic(tmp_path / "a.tif", strip(), off_m=(1.6, -2.2))
    frame, [[source]] = season(strip().to_crs(crs), [moved])
    assert frame.north_deg == pytest.approx(SLANT_DEG)
    assert frame.shapes["1008"].bounds == pytest.approx((2, 5, 3.5, 9), abs=1e-4)
    # Just inside the blue plot's corners, just outside its sides, and on its neighbour.
    places = {(2.2, 5.2): 2, (3.3, 8.8): 2, (1.8, 7): 0, (2.7, 9.2): 0, (4.7, 7): 1}
    assert {at: colour(source, frame.boxes[0], *at).argmax() for at in places} == places


def test_a_darker_date_is_shown_darker(tmp_path):
    gains = (1, 1, 0.5)
    mosaics = [mosaic(tmp_path / f"{n}.tif", strip(), gain=gain) for n, gain in enumerate(gains)]
    frame, sources = season(strip(), mosaics)
    greens = [colour(own, frame.boxes[0], 4.7, 7)[1] for [own] in sources]
    # The soil's red, 0.2, is the brightest, and the crop's green is 0.12.
    assert greens == pytest.approx([255 * (0.6 * gain) ** (1 / 1.8) for gain in gains], abs=6)


def test_a_picture_keeps_to_its_room(tmp_path):
    _, [[source]] = season(strip(), [mosaic(tmp_path / "a.tif", strip(), grain=0.9)], room=9000)
    assert 4500 < len(source) <= 9000


def test_fields_far_apart_get_a_picture_each(tmp_path):
    near = strip(ranges=2)
    far = near.set_geometry(near.translate(150, 0)).rename(index=lambda own: f"far{own}")
    plots = pd.concat([near, far])
    frame, [sources] = season(plots, [mosaic(tmp_path / "a.tif", plots, marked="far1008")])
    middle = frame.shapes["far1008"].centroid
    assert len(sources) == 2
    assert colour(sources[1], frame.boxes[1], middle.x, middle.y).argmax() == 2


def test_many_dates_leave_the_latest_and_the_pictures_get_the_rest(monkeypatch):
    monkeypatch.setattr(viewer, "_MOST_FOR_VALUES", 12_000)
    random, rooms = np.random.default_rng(0), []
    layers = [layer("t", {"": random.normal(size=120)}, date=f"2025-07-{d}") for d in range(10, 30)]
    fields = {"t": viewer.Field(strip(), flights=20)}
    data = viewer.viewer_data(fields, layers, lambda name, room: rooms.append(room))
    dates = [own["date"] for own in data["layers"]]
    assert 1 < len(dates) < 20
    assert dates == [own.date for own in layers[-len(dates) :]]
    assert "plots.csv" in data["note"]
    assert 0.9 < (20 * rooms[0] + len(json.dumps(data))) / viewer.MOST_BYTES < 1


@pytest.mark.slow
def test_a_later_report_reads_no_mosaic_whatever_the_room(reported, tmp_path, monkeypatch):
    project = ProjectFolder(shutil.copytree(reported, tmp_path / "p"))
    trials = {plan.name: load_trial(project, plan) for plan in TrialPlan.read_all(project)}
    monkeypatch.delattr(field_view, "read_backdrop")
    maps = read_maps(project, trials)
    [field] = field_view.field_view(project, trials, maps, 5_000_000)["fields"]
    assert {own["flight"] for own in field["pictures"]} == {"march", "hazy"}
