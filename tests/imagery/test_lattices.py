"""Every so many pixels of a raster."""

import numpy as np
import pytest
from imagery.scenes import write

from aerotrait.imagery.lattices import read_lattice
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.settings.schema.layers import Surface

VALUES = np.arange(70 * 90, dtype="float32").reshape(70, 90) + 100
VALUES[17, 12] = np.nan


@pytest.mark.parametrize(
    "layout", [{"blockysize": 1}, {"tiled": True, "blockxsize": 16, "blockysize": 16}]
)
@pytest.mark.parametrize("first_row", [3, 73])
def test_the_pixels_where_rows_and_columns_cross(tmp_path, layout, first_row):
    (image,) = open_mosaic(Surface(file=write(tmp_path / "d.tif", VALUES, **layout))).images
    found = read_lattice(image, np.arange(first_row, 80, 7), np.arange(2, 100, 5), "Reading")
    expected = np.pad(VALUES, (0, 10), constant_values=np.nan)[first_row::7, 2::5]
    np.testing.assert_array_equal(found.filled()[0], expected)
