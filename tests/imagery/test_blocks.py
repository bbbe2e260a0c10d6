"""Reading leaves GDAL as it is, and holds few blocks all the same."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import rasterio
from imagery.scenes import SHAPE, colours, extract, reflectance, tilted_plots, write
from rasterio.env import get_gdal_config
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery import blocks
from aerotrait.imagery.header import Header
from aerotrait.imagery.opening import keeping_small_files, opened


@pytest.mark.parametrize("layout", [{"blockysize": 1}, {"tiled": True, "blockxsize": 16}])
def test_rows_that_are_left_behind_are_closed(tmp_path, monkeypatch, layout):
    values = reflectance(shape=(640, 64))
    seen = values[0] > 0.07
    path = write(tmp_path / "m.tif", values, mask=seen, **{"blockysize": 16, **layout})
    monkeypatch.setattr(blocks, "HELD_BYTES", values.nbytes // 3)
    monkeypatch.setattr(blocks, "_DATASET_BYTES", values.nbytes // 50)
    files = []

    def open_anew():
        files.append(opened(path, path))
        return files[-1]

    with closing(blocks.Reader(open_anew, Header(path).blocks)) as reader:
        for top in [*range(0, 600, 16), 300, 5]:
            window = Window(3, top, 50, 25)
            rows, columns = window.toslices()
            assert (reader.bands([5, 1], window) == values[[4, 0], rows, columns]).all()
            assert (reader.mask(1, window) == seen[rows, columns]).all()
            assert sum(not file.dataset.closed for file in files) <= 4
    assert 10 < len(files) < 45
    assert all(file.dataset.closed for file in files)


def test_a_small_file_is_opened_once_for_a_flight_and_closed_after(tmp_path, monkeypatch):
    path, datasets, open_anew = write(tmp_path / "c.tif", colours()), [], rasterio.open
    monkeypatch.setattr(
        rasterio, "open", lambda *a, **k: datasets.append(open_anew(*a, **k)) or datasets[-1]
    )
    monkeypatch.setenv("AEROTRAIT_CORES", "1")
    extract(tilted_plots(), ["rgb"], rgb=path)
    assert [dataset.closed for dataset in datasets] == [True]


def test_a_kept_file_has_one_reader_at_a_time(tmp_path):
    path = write(tmp_path / "c.tif", colours())
    with keeping_small_files(), ThreadPoolExecutor(1) as other:
        first, second = opened(path, path), opened(path, path)
        first.close()
        second.close()
        with closing(other.submit(opened, path, path).result()) as elsewhere:
            assert len({first, second, elsewhere}) == 3
        with closing(opened(path, path)) as again:
            assert again is first
    assert first.dataset.closed


def test_no_other_thread_sees_a_setting_change(tmp_path, monkeypatch):
    path = write(tmp_path / "c.tif", colours(), compress="jpeg")
    keys = ["GDAL_CACHEMAX", "GDAL_ERROR_ON_LIBJPEG_WARNING"]
    before, seen, read = list(map(get_gdal_config, keys)), [], rasterio.DatasetReader.read

    def watched(*args, **options):
        with ThreadPoolExecutor(1) as other:
            seen.append(list(other.map(get_gdal_config, keys)))
        return read(*args, **options)

    monkeypatch.setattr(rasterio.DatasetReader, "read", watched)
    extract(tilted_plots(), ["rgb"], rgb=path)
    assert seen
    assert all(each == before for each in seen)


@pytest.mark.parametrize("options", [{}, {"bigtiff": "yes"}, {"endianness": "big"}])
def test_a_file_that_ends_anywhere_before_its_mask(tmp_path, options):
    writing = partial(write, tmp_path / "c.tif", colours(), **options)
    with rasterio.open(writing(), "r+") as file:
        file.build_overviews([2])
    assert not Header(tmp_path / "c.tif").mask_band
    pixels_end = writing().stat().st_size
    content = writing(mask=np.indices(SHAPE)[0] > 5).read_bytes()
    for size in range(pixels_end, len(content), 13):
        (tmp_path / "c.tif").write_bytes(content[:size])
        with pytest.raises(AerotraitError, match="cannot be read"):
            extract(tilted_plots(), ["rgb"], rgb=tmp_path / "c.tif")
    (tmp_path / "c.tif").write_bytes(content[:pixels_end].ljust(len(content), b"\0"))
    with pytest.raises(AerotraitError, match="cannot be read"):
        Header(tmp_path / "c.tif")


def test_a_damaged_mask_beside_a_file(tmp_path):
    (tmp_path / "c.tif.msk").write_bytes(b"II*\0\x08\0\0\0\x0f")
    with pytest.raises(AerotraitError, match="its mask"):
        Header(write(tmp_path / "d.tif", colours()).rename(tmp_path / "c.tif"))
