import numpy as np
import pytest
from canopies import BANDS, write

from aerotrait.core.errors import AerotraitError
from aerotrait.features.texture.pixel_sizes import pixel_sizes, require_pixel_m, shared_pixel_m
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.texture import Texture


def test_only_the_layers_behind_texture_are_opened(tmp_path):
    file = write(tmp_path / "ms.tif", np.full((5, 9, 9), 0.3, "f4"), 0.04)
    layers = {"multispectral": {"file": file, "bands": BANDS}, "rgb": tmp_path / "absent.tif"}
    flights = {"june": Flight(trial="t", date="2024-06-11", **layers)}
    assert pixel_sizes(flights, ["vi_ndvi_mean", "rgb_exg_mean"]) == {}
    found = pixel_sizes(flights, ["texture_nir_asm_d55", "rgb_exg_mean_d55"])
    assert found == {"multispectral": {"june": [0.04]}}


def test_training_flights_share_a_size_in_each_layer():
    sizes = {"rgb": {"a": [0.01], "b": [0.011, 0.012]}, "multispectral": {"a": [0.04]}}
    assert shared_pixel_m(sizes, Texture()) == {"rgb": 0.011, "multispectral": 0.04}
    with pytest.raises(AerotraitError, match=r"1 cm in flight a but 1\.2 cm in flight b"):
        shared_pixel_m(sizes, Texture(pixel_tolerance=0.1))


@pytest.mark.parametrize("side_m", [0.01, 0.04])
def test_finer_and_coarser_flights_are_refused(side_m):
    sizes = {"rgb": {"near": [0.023], "far": [0.02, side_m]}}
    with pytest.raises(AerotraitError, match=r"Flight far cannot be scored.*pixels of 2 cm"):
        require_pixel_m(sizes, {"rgb": 0.02}, Texture())
    require_pixel_m(sizes, {"rgb": 0.02}, Texture(pixel_tolerance=1))
