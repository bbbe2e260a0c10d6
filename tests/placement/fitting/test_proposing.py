import pytest
from sown_trials import Sown

from aerotrait.placement.fitting.outcome import UnsettledError
from aerotrait.placement.fitting.proposing import propose_grid
from aerotrait.settings.schema.layers import Rgb


def sown(folder, **keys):
    return Sown(**{"rows": 12, "ranges": 4, "pixel_m": 0.08} | keys).write(folder / "ortho.tif")


@pytest.mark.parametrize(("turn_deg", "grass"), [(-8, True), (44, False)])
def test_direction_spacing_and_counts_are_found(tmp_path, turn_deg, grass):
    truth = sown(tmp_path, turn_deg=turn_deg, grass=grass)
    plots = propose_grid(truth.layer, {}).plots
    assert len(plots) == 48 and truth.on_own_crop(plots).all()
    assert plots.area.mean() == pytest.approx(0.75 * 4.3, rel=0.15)


def test_counts_leave_out_a_ring_of_borders_and_nothing_less_plain(tmp_path):
    truth = sown(tmp_path, borders=(1, 1))
    assert truth.on_own_crop(propose_grid(truth.layer, truth.layout()).plots).all()
    with pytest.raises(UnsettledError, match="shows 6 ranges and 14 rows"):
        propose_grid(truth.layer, truth.layout(rows=13))


def test_counts_group_crop_rows_into_plots(tmp_path):
    truth = sown(tmp_path, rows=6, pitch_m=(1.5, 5), crop_rows=2)
    assert truth.on_own_crop(propose_grid(truth.layer, {"rows": 6}, crop_rows=2).plots).all()


def test_real_single_rows_are_found_and_a_park_has_none(real_data):
    plots = propose_grid(Rgb(file=real_data / "rasters/pliman/orthosmall.tif"), {}).plots
    assert (plots["range"].max(), plots["row"].max()) == (9, 3)
    with pytest.raises(UnsettledError, match="No ranges and rows"):
        propose_grid(Rgb(file=real_data / "rasters/webodm/orthophoto.tif"), {})
