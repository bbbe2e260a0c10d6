import numpy as np
import pytest
from canopies import BANDS, boxes, flown, write
from mahotas.features import haralick

from aerotrait.core.errors import AerotraitError
from aerotrait.features.formulas import parse
from aerotrait.features.masks.canopy import make_mask
from aerotrait.features.texture import haralick as texture_plots
from aerotrait.features.texture.glcm import GREY
from aerotrait.features.texture.haralick import plot_textures
from aerotrait.imagery import zones
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.settings.schema.layers import Multispectral, Rgb
from aerotrait.settings.schema.masks import Mask, MaskLimits
from aerotrait.settings.schema.texture import Texture

PLOTS = boxes([(1, 1, 3, 9), (4, 2, 9, 7)])
BOXES = [np.s_[10:90, 10:30], np.s_[20:70, 40:90]]
NIR = {"nir": parse("nir")}


def table(*arguments):
    return np.column_stack(list(plot_textures(PLOTS, *arguments)[1].values()))


def expected(grey, distance=1):
    options = {"ignore_zeros": True, "use_x_minus_y_variance": True, "return_mean": True}
    return np.array([haralick(grey[box], distance=distance, **options) for box in BOXES])


@pytest.mark.parametrize("in_pieces", [False, True])
def test_plots_under_a_mask_agree_with_mahotas(tmp_path, monkeypatch, in_pieces):
    if in_pieces:
        monkeypatch.setattr(zones, "HUGE_PX", 500)
        monkeypatch.setattr(texture_plots, "HUGE_PX", 500)
    canopy = np.random.default_rng(0).random((100, 100)) < 0.7
    mosaic = flown(tmp_path / "ms.tif", canopy, 0.1)
    with mosaic.images[0].open() as read:
        grey = (read(mosaic.images[0].grid.window).values[-1] * 32).astype(int) * canopy
    mask = make_mask(Mask(method="threshold"), MaskLimits(), {"multispectral": mosaic}, PLOTS)
    found = table(mask.apply(mosaic), NIR, Texture(distance_px=2))
    assert found[:, :13] == pytest.approx(expected(grey, 2), abs=1e-7)


@pytest.mark.parametrize("levels", [32, 256])
def test_each_8_bit_grey_falls_in_its_own_level(tmp_path, levels):
    grey = np.random.default_rng(0).integers(8, 256, (100, 100)).astype("u1")
    mosaic = open_mosaic(Rgb(file=write(tmp_path / "rgb.tif", np.stack([grey] * 3), 0.1)))
    found = table(mosaic, {"grey": parse(GREY)}, Texture(levels=levels))
    assert found[:, :13] == pytest.approx(expected(grey.astype(int) * levels // 256), abs=1e-7)


def test_values_that_do_not_fit_the_levels_are_pointed_out(tmp_path, caplog):
    raw = np.random.default_rng(0).integers(9000, 30000, (5, 100, 100)).astype("u2")
    mosaic = open_mosaic(Multispectral(file=write(tmp_path / "raw.tif", raw, 0.1), bands=BANDS))
    with pytest.raises(AerotraitError, match="needs a scale"):
        table(mosaic, NIR, Texture())
    assert np.isnan(table(mosaic, NIR, Texture(ranges={"nir": (0, 1000)}))).all()
    assert "in 2 plots most of nir lies outside 0 to 1000" in caplog.text
