import numpy as np
import pytest
import rasterio
from rasterio.windows import Window
from sown_trials import CRS, Sown, centres_of

from aerotrait.core.errors import AerotraitError
from aerotrait.field.grid import Layout, draw_grid
from aerotrait.placement.fitting.outcome import UnsettledError
from aerotrait.placement.fitting.settling import fit_plots
from aerotrait.settings.schema.layers import Rgb

ASKEW = 0.5 * np.exp(1j * np.array([0.3, 2.6, 4.4, 1.2]))
SMALL = {"rows": 12, "ranges": 5, "pixel_m": 0.08}


def sown(folder, **keys):
    return Sown(**SMALL | keys).write(folder / "ortho.tif")


def rough(truth, errors_m=0j, **layout):
    return draw_grid(truth.corners(errors_m), CRS, Layout(**truth.layout(**layout)))


@pytest.fixture(scope="module")
def open_field(tmp_path_factory):
    return sown(tmp_path_factory.mktemp("open"), turn_deg=33, empty=0.1)


@pytest.fixture(scope="module")
def bordered(tmp_path_factory):
    return sown(tmp_path_factory.mktemp("bordered"), borders=(2, 1))


def test_plots_land_on_their_crop_and_keep_their_size(open_field):
    given = rough(open_field, ASKEW)
    fitted = fit_plots(given, open_field.layer)
    assert open_field.on_own_crop(given).mean() < 0.7
    assert open_field.on_own_crop(fitted.plots).all()
    assert fitted.plots.area.to_numpy() == pytest.approx(given.area.to_numpy())
    assert fitted.plots["plot_id"].equals(given["plot_id"])
    empty = given.index[~open_field.grown[given["row"] - 1, given["range"] - 1]]
    assert len(empty) and set(fitted.doubtful[empty]) == {"no crop stands out"}


@pytest.mark.parametrize("grass", [False, True])
def test_the_edges_decide_when_the_nearest_row_is_the_wrong_one(tmp_path, grass):
    truth = sown(tmp_path, grass=grass)
    assert truth.on_own_crop(fit_plots(rough(truth, 0.5), truth.layer).plots).all()


def test_among_borders_it_asks_and_takes_the_answer(bordered):
    given = rough(bordered, 0.5)
    with pytest.raises(UnsettledError, match=r"east \(A\) and 0\.\d+ m west \(B\)") as asked:
        fit_plots(given, bordered.layer)
    assert bordered.on_own_crop(given.set_geometry(asked.value.choices["B"])).all()
    assert bordered.on_own_crop(fit_plots(given, bordered.layer, choose="B").plots).all()
    near = fit_plots(rough(bordered, 0.25), bordered.layer, within_m=0.3)
    assert bordered.on_own_crop(near.plots).all()
    assert "taken for borders" in near.notes[-1]


def test_uneven_borders_give_away_corners_that_are_a_whole_plot_off(bordered):
    given = rough(bordered, 0.75)
    with pytest.raises(UnsettledError, match="A leaves 3 and 1 lines of borders"):
        fit_plots(given, bordered.layer)
    assert bordered.on_own_crop(fit_plots(given, bordered.layer, choose="B").plots).all()


@pytest.mark.parametrize("rows", [11, 13])
def test_a_count_that_is_wrong_by_one_is_named_among_borders(bordered, rows):
    with pytest.raises(UnsettledError, match="about 12"):
        fit_plots(rough(bordered, np.array([0.2, 0.1, 0.1, 0.2]), rows=rows), bordered.layer)


def test_the_ends_of_a_lone_range_decide(tmp_path):
    truth = sown(tmp_path, rows=20, ranges=1, empty=0)
    assert truth.on_own_crop(fit_plots(rough(truth, 0.45), truth.layer).plots).all()


def test_a_plot_is_not_drawn_to_a_stronger_neighbour_that_touches_it(tmp_path):
    truth = sown(tmp_path, rows=20, crop_m=(0.78, 4.3), gaps=0.05)
    assert truth.on_own_crop(fit_plots(rough(truth, 0.2), truth.layer).plots).all()


def test_shared_vigour_pairs_the_crop_rows_of_a_plot(tmp_path):
    truth = sown(tmp_path, pitch_m=(1.5, 5), crop_rows=2, borders=(1, 0), gaps=0)
    assert truth.on_own_crop(fit_plots(rough(truth, 0.45), truth.layer).plots).all()


def test_a_plot_that_lost_half_its_stand_stays_in_line(tmp_path):
    truth = sown(tmp_path, drift=0, gaps=0, empty=0, weeds=0)
    centre = truth.centres[5, 2]
    with rasterio.open(truth.layer.file, "r+") as file:
        row, column = file.index(centre.real - 0.35, centre.imag + 2.4)
        file.write(file.read(window=Window(0, 0, 9, 30)), window=Window(column, row, 9, 30))
    errors_m = truth.errors_m(fit_plots(rough(truth, 0.1 + 0.4j), truth.layer).plots)
    assert abs(errors_m).max() < 0.1


def test_a_trimmed_and_shuffled_layer_with_holes_in_degrees(open_field):
    given = rough(open_field, 0.1 - 0.4j).sample(frac=0.8, random_state=0)
    given = given.set_geometry(given.buffer(-0.2, join_style="mitre")).to_crs(4326)
    fitted = fit_plots(given, open_field.layer).plots
    assert fitted.crs == given.crs
    assert open_field.on_own_crop(fitted.to_crs(CRS)).all()


def test_one_range_of_a_trial_is_fitted_sideways(open_field):
    given = rough(open_field, 0.2).query("range == 1")
    errors_m = open_field.errors_m(fit_plots(given, open_field.layer, within_m=0.3).plots)
    assert np.median(abs(errors_m.real)) < 0.05


def test_plots_off_a_partial_mosaic_go_with_the_rest(bordered, tmp_path):
    with rasterio.open(bordered.layer.file) as whole:
        top = Window(0, 0, whole.width, whole.index(0, bordered.centres[0, 1].imag + 2.5)[0])
        profile = whole.profile | {"height": top.height}
        with rasterio.open(tmp_path / "part.tif", "w", **profile) as part:
            part.write(whole.read(window=top))
    fitted = fit_plots(rough(bordered, 0.05 + 0.4j), Rgb(file=tmp_path / "part.tif"))
    seen = fitted.plots["range"] > 2
    assert set(fitted.doubtful[~seen]) == {"off the mosaic"}
    assert bordered.on_own_crop(fitted.plots[seen]).all()


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"rows": 11}, "about 12"),
        ({"rows": 13}, "about 12"),
        ({"rows": 24}, "about 12"),
        ({"rows": 6}, "about 12 .* set `crop_rows` to 2"),
        ({"ranges": 4}, "about 5"),
        ({"ranges": 10}, "about 5"),
        ({"ranges": 12, "rows": 5}, "swapped"),
    ],
)
def test_wrong_counts_are_named(open_field, layout, message):
    with pytest.raises(UnsettledError, match=message):
        fit_plots(rough(open_field, **layout), open_field.layer)


def test_a_grid_one_plot_off_is_not_accepted(open_field):
    with pytest.raises(UnsettledError, match="bare ground"):
        fit_plots(rough(open_field, 0.75), open_field.layer)


@pytest.mark.parametrize(
    "field",
    [
        {"empty": 1},
        {"crop_m": (1.3, 4.3), "gaps": 0, "empty": 0},
        {"crop_m": (0.35, 6), "borders": (2, 1)},
        {"pitch_m": (1.0, 4), "crop_m": (0.4, 3.3), "ranges": 7},
    ],
    ids=["bare soil", "closed canopy", "a farmer's rows", "another trial"],
)
def test_a_mosaic_without_these_plots_is_refused(bordered, tmp_path, field):
    with pytest.raises(UnsettledError, match=r"another field|of this field"):
        fit_plots(rough(bordered), sown(tmp_path, **field).layer)


def test_plots_elsewhere_are_refused(bordered):
    with pytest.raises(AerotraitError, match="not on"):
        fit_plots(rough(bordered, 500), bordered.layer)


def test_fitting_again_leaves_the_plots_where_they_are(open_field):
    once = fit_plots(rough(open_field, ASKEW), open_field.layer).plots
    moves_m = centres_of(fit_plots(once, open_field.layer).plots) - centres_of(once)
    assert np.median(abs(moves_m)) < 0.1
