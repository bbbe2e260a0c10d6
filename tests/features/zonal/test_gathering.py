import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

from aerotrait.features.zonal.gathering import gather
from aerotrait.imagery.rasters import Patch
from aerotrait.imagery.spans import find_spans


@given(
    seed=st.integers(0, 10**6),
    valid_share=st.sampled_from([0, 0.5, 0.99, 1]),
    masked=st.booleans(),
    dtype=st.sampled_from(["uint8", "int16", "uint32", "float32", "float64"]),
)
def test_each_plot_gets_the_pixels_whose_centres_it_holds(seed, valid_share, masked, dtype):
    random, shape = np.random.default_rng(seed), (30, 40)
    stored = random.integers(0, 250, (2, *shape)).astype(dtype)
    valid = random.random(shape) < valid_share
    patch = Patch(stored, valid, valid & (random.random(shape) < 0.6) if masked else None)
    plots = shapely.buffer(shapely.points(random.uniform(-5, 45, (6, 2))), random.uniform(1, 12, 6))

    spans = find_spans(plots, Window(0, 0, 40, 30), at_least_one=False)
    values, ends, seen = gather(patch, spans)

    rows, columns = np.indices(shape) + 0.5
    for plot, own, count in zip(plots, np.split(values, ends[:-1], axis=1), seen, strict=True):
        inside = shapely.contains_xy(plot, columns, rows)
        np.testing.assert_array_equal(own, stored[:, inside & patch.counted])
        assert count == (inside & valid).sum()
