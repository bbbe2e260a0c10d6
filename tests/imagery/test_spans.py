import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from imagery.scenes import inside
from rasterio import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.spans import find_spans
from aerotrait.imagery.zones import pieces

windows = st.builds(Window, *[st.integers(0, 20)] * 2, *[st.integers(1, 30)] * 2)


def pixels(shape, window):
    return find_spans(np.array([shape]), window).pixels().tolist()


@given(seed=st.integers(0, 10**6), window=windows)
def test_a_pixel_belongs_to_a_plot_when_its_centre_does(seed, window):
    random = np.random.default_rng(seed)
    blobs = shapely.buffer(
        shapely.points(random.uniform(-5, 45, (6, 4, 2))), random.uniform(1, 9, 4)
    )
    shapes = shapely.union_all(blobs[:, :3], axis=1)
    shapes = shapely.difference(shapes, shapely.buffer(blobs[:, 2], -2))  # with holes
    spans = find_spans(shapes, window, at_least_one=False)
    origin = Affine.translation(window.col_off, window.row_off)
    for number, shape in enumerate(shapes):
        expected = np.flatnonzero(inside(shape, origin, (window.height, window.width)))
        assert sorted(spans.of(number, number + 1).pixels()) == expected.tolist()
        assert spans.count[number] == len(expected)


def test_neighbours_share_no_pixel_whose_centre_is_on_their_border():
    corners = [(x, y) for x in (0.5, 2.5) for y in (0.5, 2.5)]
    quarters = np.array([shapely.box(x, y, x + 2, y + 2) for x, y in corners])
    spans = find_spans(quarters, Window(0, 0, 6, 6))
    assert spans.count.tolist() == [4] * 4
    assert len(set(spans.pixels())) == 16


def test_a_slanted_plot_agrees_with_gdal():
    shape = shapely.affinity.rotate(shapely.box(3.2, 5.1, 24.9, 13.7), 31)
    expected = np.flatnonzero(rasterize([shape], (30, 30))).tolist()
    assert pixels(shape, Window(0, 0, 30, 30)) == expected


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (shapely.box(1.1, 1.1, 1.3, 1.3), [4]),
        (shapely.box(0.9, 0.9, 1.1, 1.1), [0, 1, 3, 4]),
        (shapely.box(1.7, 1.0, 2.0, 1.3), [4]),
        (shapely.Polygon([(0.8, 0.8), (1.15, 0.8), (0.8, 1.15)]), [0, 1, 3]),
        (shapely.Point(2.2, 0.3), [2]),
    ],
)
def test_a_plot_without_a_centre_takes_the_pixels_it_overlaps(shape, expected):
    assert pixels(shape, Window(0, 0, 3, 3)) == expected


@given(
    window=windows,
    block=st.tuples(st.integers(1, 16), st.integers(1, 60)),
    size=st.integers(1, 999),
)
def test_pieces_cover_a_window_once(window, block, size):
    times = np.zeros((60, 60), int)
    for piece in pieces(window, Blocks(*block, 4), size):
        times[piece.toslices()] += 1
    assert (times[window.toslices()] == 1).all()
    assert times.sum() == window.width * window.height
