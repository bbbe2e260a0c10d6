"""Tiles show a layer where extraction reads it, and read no more of a file than they need."""

import io

import numpy as np
import pytest
import rasterio
from imagery.scenes import CRS, write
from PIL import Image
from rasterio.transform import from_origin

from aerotrait.editor import pyramid
from aerotrait.editor.plane import Plane
from aerotrait.editor.tiles import Picture
from aerotrait.settings.schema.layers import Multispectral, Rgb

# The wheat trial's system, in which its coordinates lie in the Pacific.
FALSE_CRS = "+proj=aeqd +lat_0=90 +lon_0=1.35 +R=6370997 +units=m"
TRANSFORM = from_origin(755_000, 5_176_000, 1 / 32, 1 / 32)


def mosaic(path, **options):
    """32 m a side, dark but for a bright square whose centre is 6 m east and 8 m south."""
    values = np.full((3, 1024, 1024), 40, np.uint8)
    values[:, 704:832, 640:768] = 240
    return write(path, values, transform=TRANSFORM, **{"crs": CRS, "photometric": "rgb"} | options)


def bright_centre_m(picture, plane, zoom):
    """In the tile to the south-east of the page's origin."""
    content, _ = picture.tile(plane.tile(zoom, 0, 0))
    rgba = np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"), float)
    weights = (rgba[..., 0] - 60).clip(0) * (rgba[..., 3] > 0)
    south, east = ((np.indices(weights.shape) + 0.5) * weights).sum((1, 2)) / weights.sum()
    return east / 2**zoom, -south / 2**zoom


@pytest.mark.parametrize("zoom", [0, 2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"tiled": True}, {"crs": FALSE_CRS}, {"crs": None}, {"driver": "COG"}]
)
def test_a_tile_has_the_pixels_in_their_place(tmp_path, zoom, options):
    picture = Picture(Rgb(file=mosaic(tmp_path / "a.tif", **options)), None, tmp_path)
    found = bright_centre_m(picture, Plane.of(picture.extent), zoom)
    assert found == pytest.approx((6, -8), abs=0.03)


def test_a_shifted_turned_and_stretched_layer_is_shown_so(tmp_path):
    file = mosaic(tmp_path / "a.tif")
    plane = Plane.of(Picture(Rgb(file=file), None, tmp_path).extent)
    moved = Rgb(file=file, shift_m=(1, -2), turn_deg=5, stretch=1.05)
    expected = (6 - 8j) * 1.05 * np.exp(1j * np.radians(5)) + (1 - 2j)
    found = bright_centre_m(Picture(moved, None, tmp_path), plane, 4)
    assert found == pytest.approx((expected.real, expected.imag), abs=0.03)


def test_background_is_clear_and_reflectance_is_stretched(tmp_path):
    values = np.full((3, 64, 64), 0.05, np.float32)
    values[0] = 0.1
    values[:, 48:] = -10_000
    file = write(tmp_path / "a.tif", values)
    picture = Picture(Multispectral(file=file, bands=["green", "red", "blue"]), None, tmp_path)
    rgba = np.asarray(Image.open(io.BytesIO(picture.tile(picture.extent)[0])))
    assert rgba[0, 0] == pytest.approx([127, 255, 127, 255], abs=1)
    assert (rgba[48:, :, 3] == 0).all() and (rgba[:48, :, 3] == 255).all()


def test_a_file_without_overviews_is_read_once_for_all_coarse_views(tmp_path, monkeypatch):
    file, read, pixels = mosaic(tmp_path / "a.tif", tiled=True), pyramid.read_lattice, []

    def counting(raster, rows, columns, label):
        pixels.append((np.ptp(rows) + 1) * (np.ptp(columns) + 1))
        return read(raster, rows, columns, label)

    def look(zoom, **keys):
        pixels.clear()
        pyramid._piece.cache_clear()
        picture = Picture(Rgb(file=file, **keys), None, tmp_path / "cache")
        picture.tile(Plane.of(picture.extent).tile(zoom, 0, 0))
        return sum(pixels) / 1024**2

    monkeypatch.setattr(pyramid, "read_lattice", counting)
    assert look(5) <= 1 / 16
    assert look(0) == pytest.approx(1, abs=0.02)
    assert look(1) == look(2) == look(0, shift_m=(1, 1)) == 0
    with rasterio.open(file, "r+") as dataset:
        dataset.build_overviews([2, 4, 8, 16, 32])
    assert 0 < look(0) <= 1 / 32**2
