import laspy
import numpy as np
import pytest
from canopies import NORTH, WEST, write_cloud
from hypothesis import given
from hypothesis import strategies as st
from rasterio import Affine

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery import points
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.points import open_cloud
from aerotrait.settings.schema.height import Points

CELLS = Grid(Affine(1, 0, WEST, 0, -1, NORTH), None, 2, 3)


def scatter(seed=0, count=3000):
    """Points off the edges of the cells; the last column of cells stays empty."""
    x, y, z = np.random.default_rng(seed).integers(0, 200, (3, count)) / 100 + 0.005
    return x, y, z


def tops(file, percent=99, **settings):
    cloud = open_cloud(Points(file=file, **settings))
    return cloud.upper_percentile(CELLS, cloud.survey(CELLS, CELLS)[1], percent)


@given(st.integers(0, 1000), st.integers(8, 4000), st.sampled_from([50, 99, 100]))
def test_percentiles_are_exact_across_chunks(tmp_path_factory, seed, count, percent):
    x, y, z = scatter(seed, count)
    file = write_cloud(tmp_path_factory.mktemp("cloud") / "cloud.las", x, y, z, crs=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(points, "CHUNK_POINTS", 700)
        found = tops(file, percent)
    for (row, column), value in np.ndenumerate(found):
        own = z[(y // 1 == row) & (x // 1 == column)]
        expected = np.percentile(own, percent) if len(own) else np.nan
        assert value == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_the_sample_does_not_depend_on_order_or_compression(tmp_path):
    x, y, z = scatter()
    one = write_cloud(tmp_path / "one.las", x, y, z, version="1.2")
    other = write_cloud(tmp_path / "other.laz", x[::-1], y[::-1], z[::-1])
    first, second = (open_cloud(Points(file=f)).survey(CELLS, CELLS)[0] for f in (one, other))
    np.testing.assert_array_equal(first, second)
    assert np.isnan(first[:, 2]).all()
    assert np.isin(first[:, :2], z.astype("f4")).all()


@pytest.mark.parametrize("name", ["cloud.las", "cloud.laz"])
@pytest.mark.parametrize("flag", [("classification", 7), ("classification", 18), ("withheld", 1)])
def test_noise_is_left_out(tmp_path, flag, name):
    x, y, z = scatter()
    marked = {flag[0]: np.where(z > 1, flag[1], 0).astype("u1")}
    assert np.nanmax(tops(write_cloud(tmp_path / name, x, y, z, **marked))) < 1


def test_units_and_shift(tmp_path):
    x, y, z = scatter()
    plain = write_cloud(tmp_path / "plain.las", x, y, z)
    feet = write_cloud(tmp_path / "feet.las", x, y, z, crs="EPSG:32614+8228")
    np.testing.assert_allclose(tops(feet), tops(plain) * 0.3048, rtol=1e-6)
    np.testing.assert_array_equal(tops(plain, unit="ft"), tops(feet))
    np.testing.assert_array_equal(tops(plain, shift_m=(1, 0))[:, 1:], tops(plain)[:, :2])
    with pytest.raises(AerotraitError, match=r"points\.unit"):
        tops(plain, crs="EPSG:2263")
    with pytest.raises(AerotraitError, match=r"points\.crs"):
        tops(plain, crs="UTM")


@pytest.mark.parametrize("name", ["cloud.las", "cloud.laz"])
@pytest.mark.parametrize("cut", [slice(0), slice(100), slice(-3000), slice(-3001), slice(9, None)])
def test_a_damaged_file_is_named(tmp_path, name, cut):
    file = write_cloud(tmp_path / name, *scatter())
    file.write_bytes(file.read_bytes()[cut])
    with pytest.raises(AerotraitError, match=f"{name} cannot be read"):
        tops(file)


def test_a_real_cloud(real_data):
    file = real_data / "point-cloud" / "model.laz"
    cloud, loaded = open_cloud(Points(file=file)), laspy.read(file)
    one_cell = Grid(cloud.grid.transform * Affine.scale(20_000), None, 1, 1)
    counts = cloud.survey(one_cell, one_cell)[1]
    assert (counts.item(), cloud.grid.crs.to_epsg()) == (940_393, 32615)
    found = cloud.upper_percentile(one_cell, counts, 99).item()
    assert found == pytest.approx(np.percentile(np.asarray(loaded.z), 99), abs=1e-4)
