"""A closed, yellowing variety among green ones is canopy. A bare plot is not."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from canopies import BANDS, boxes, flown, statistic, write
from rasterio.features import geometry_mask

from aerotrait.features import masks
from aerotrait.features.masks import make_mask
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.project.errors import AerotraitError
from aerotrait.project.schema.layers import Multispectral
from aerotrait.project.schema.masks import Mask, MaskLimits

PIXEL_M = 0.04
PLOTS = boxes([(left, 0, left + 2, 4) for left in range(0, 20, 2)])
GREEN = [0.03, 0.08, 0.04, 0.25, 0.5]


def spectrum(ndvi, nir):
    red = nir * (1 - ndvi) / (1 + ndvi)
    return [0.6 * red, red, red, (red + nir) / 2, nir]


PALE_SOIL, DARK_SOIL = spectrum(0.15, 0.3), spectrum(0.38, 0.16)


def trial(tmp_path, spectra, odd_plots, alleys, sensor="multispectral"):
    """A mosaic and its cover. `spectra` are soil, green leaves and what the first plots hold."""
    kinds = np.ones((100, 10, 50), int)
    kinds[:, :odd_plots] = 2
    if alleys:
        kinds[..., :5] = kinds[..., -5:] = 0
    mosaic = flown(tmp_path / "f.tif", kinds.reshape(100, -1), PIXEL_M, sensor, 0.03, spectra)
    return mosaic, 0.8 if alleys else 1


def cover_of(mosaic, plots=PLOTS, limits=None, **mask):
    sensor = "multispectral" if "nir" in mosaic.bands else "rgb"
    settings = Mask(**{"method": "threshold", **mask})
    made = make_mask(settings, MaskLimits(**limits or {}), {sensor: mosaic}, plots)
    return statistic(plots, made.mosaic)


@pytest.mark.parametrize("yellowing", [1, 4, 8])
@pytest.mark.parametrize(
    ("soil", "ndvi", "alleys"),
    [
        (PALE_SOIL, 0.4, False),
        (PALE_SOIL, 0.48, False),
        (PALE_SOIL, 0.4, True),
        (PALE_SOIL, 0.52, True),
        (DARK_SOIL, 0.54, True),
        (DARK_SOIL, 0.62, True),
    ],
)
def test_yellowing_plots_keep_their_cover(tmp_path, soil, ndvi, alleys, yellowing):
    mosaic, cover = trial(tmp_path, [soil, GREEN, spectrum(ndvi, 0.4)], yellowing, alleys)
    assert cover_of(mosaic) == pytest.approx(cover, abs=0.02)


@pytest.mark.parametrize("mask", [{"method": "slic"}, {"method": "chan_vese"}, {"soil": "ndwi"}])
def test_with_other_methods_and_indices(tmp_path, mask):
    mosaic, cover = trial(tmp_path, [PALE_SOIL, GREEN, spectrum(0.45, 0.4)], 3, True)
    assert cover_of(mosaic, **mask) == pytest.approx(cover, abs=0.03)


def test_in_a_colour_mosaic(tmp_path):
    colours = [[140, 115, 90], [60, 120, 45], [185, 170, 90]]
    mosaic, cover = trial(tmp_path, colours, 3, True, "rgb")
    assert cover_of(mosaic) == pytest.approx(cover, abs=0.03)


def test_a_plot_that_the_sample_misses(tmp_path, monkeypatch):
    mosaic, cover = trial(tmp_path, [PALE_SOIL, GREEN, spectrum(0.42, 0.4)], 1, True)
    sample = masks._samples
    monkeypatch.setattr(masks, "_samples", lambda i, m, plots, at: sample(i, m, plots[1:], at))
    assert cover_of(mosaic) == pytest.approx(cover, abs=0.02)


@pytest.mark.parametrize("alleys", [False, True])
@pytest.mark.parametrize("soil", [PALE_SOIL, DARK_SOIL, spectrum(0.44, 0.2), spectrum(0.25, 0.45)])
def test_a_bare_plot_stays_bare(tmp_path, soil, alleys):
    mosaic, cover = trial(tmp_path, [soil, GREEN, soil], 2, alleys)
    assert cover_of(mosaic) == pytest.approx([0, 0, *[cover] * 8], abs=0.02)


def test_a_crop_as_green_as_the_soil_is_left_to_the_user(tmp_path):
    mosaic, cover = trial(tmp_path, [DARK_SOIL, GREEN, spectrum(0.42, 0.4)], 2, True)
    with pytest.raises(AerotraitError, match=r"plots p0, p1 look like .*mask\.thresholds\.ndvi"):
        cover_of(mosaic)
    for limits in ({"thresholds": {"ndvi": 0.6}}, {"otsu_within": {"ndvi": (0.5, 0.7)}}):
        assert cover_of(mosaic, limits=limits) == pytest.approx([0, 0, *[cover] * 8], abs=0.02)


def test_ripening_wheat_set_into_a_green_flight(tmp_path, wheat):
    """The ripest plot of day 80 has a closed canopy, and takes its own place in day 67."""
    plots = gpd.read_file(wheat / "Shapefile" / "Shapefile.shp").geometry
    green, ripe = (next(wheat.glob(f"5band/*_DAP_{day}_*")) for day in (67, 80))
    late = open_mosaic(Multispectral(file=ripe, bands=BANDS))
    middles = plots.scale(0.5, 0.5)
    ripest = statistic(middles, late, "median", "nir / red").argmin()
    with rasterio.open(green) as file, rasterio.open(ripe) as other:
        values, grid = file.read(), {"crs": file.crs, "transform": file.transform}
        inside = geometry_mask([plots[ripest]], file.shape, file.transform, invert=True)
        places = zip(*file.xy(*np.nonzero(inside)), strict=True)
        values[:, inside] = np.transpose(list(other.sample(places)))
    path = write(tmp_path / "mixed.tif", values, None, nodata=-10000, **grid)
    mosaics = {"multispectral": open_mosaic(Multispectral(file=path, bands=BANDS))}
    mask = make_mask(Mask(method="threshold"), MaskLimits(), mosaics, plots)
    assert statistic(middles, mask.mosaic)[ripest] > 0.9
