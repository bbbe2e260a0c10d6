"""Real STAC items, with planted pixels, from a server on loopback."""

import datetime as dt
import json
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pytest
from projects import contents
from pyproj import Transformer
from satellite.archives import CROP, NAME, SOIL, band_files, bands_of, boxes, clipped

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.sentinel import pins, stac
from aerotrait.imagery.sentinel.products import band_code, solar_zone

COLLECTION_1 = "earth-search-v1/S2B_T20EPT_20250731T131905_L2A.json"
OLDER = "earth-search-v1/S2A_13TDE_20231008_0_L2A.json"
PLANETARY = "odc-stac/S2B_MSIL2A_20190629T212529_R043_T06VVN_20201006T080531_raster_ext.json"


class Server:
    def __init__(self, folder, items, port):
        self.folder, self.real, self.address = folder, items, f"http://127.0.0.1:{port}/"
        self.items = []
        self.fail({})

    def offer(self, file, ground=CROP, added=1000, later=0, side=60, classes=4, **properties):
        """A real item, with every address in it leading here."""
        item = json.loads((self.real / file).read_text(encoding="utf-8"))
        own, place = item["properties"], f"files/{uuid.uuid4().hex}"
        self.day = dt.date.fromisoformat(own["datetime"][:10]) + dt.timedelta(later)
        own |= {"datetime": f"{self.day}{own['datetime'][10:]}", **properties}
        crs, centre = f"EPSG:{own['proj:epsg']}", np.reshape(item["bbox"], (2, 2)).mean(axis=0)
        corner = np.array(Transformer.from_crs(4326, crs, always_xy=True).transform(*centre))
        self.place = {"crs": crs, "corner": corner // 20 * 20}
        band_files(self.folder / place, ground, added, classes, "{band}.tif", side, **self.place)
        item["assets"] = {
            key: asset | {"href": f"{self.address}{place}/{band_code(key)}.tif"}
            for key, asset in item["assets"].items()
            if band_code(key) in (*ground, "SCL")
        }
        self.items.append(item | {"id": f"{item['id']}_{later}", "links": []})
        self.publish()
        return f"/{place}"

    def publish(self):
        (self.folder / "items.json").write_text(json.dumps(self.items), encoding="utf-8")

    def fail(self, counts):
        (self.folder / "failures.json").write_text(json.dumps(counts), encoding="utf-8")

    def requests(self):
        """The path, status and size of each since the last call."""
        log = self.folder / "requests.log"
        lines = log.read_text(encoding="utf-8").splitlines()
        log.write_text("", encoding="utf-8")
        return [(path, int(status), int(size)) for path, status, size in map(str.split, lines)]

    def clip(self, target, days=None, **archive):
        archive = {"stac": self.address, "collection": self.items[0]["collection"], **archive}
        return clipped(target, boxes((20, 20, 30, 30), **self.place), days or [self.day], **archive)


@pytest.fixture
def server(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    program = [sys.executable, Path(__file__).with_name("catalogue.py"), tmp_path]
    with subprocess.Popen(program, stdout=subprocess.PIPE) as process:
        try:
            yield Server(tmp_path, real_data / "sentinel2-metadata", int(process.stdout.readline()))
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("file", "ground", "added", "properties"),
    [
        (COLLECTION_1, SOIL, 1000, {}),
        (OLDER, CROP, 0, {}),  # it says that the offset is applied, and also lists it
        (OLDER, SOIL, 0, {"s2:processing_baseline": "03.01"}),
        (OLDER, CROP, 1000, {}),
        (OLDER, CROP, 0, {"earthsearch:boa_offset_applied": False}),
        (PLANETARY, SOIL, 0, {}),
        (PLANETARY, SOIL, 1000, {"s2:processing_baseline": "05.00"}),
    ],
)
def test_each_catalogue_gives_the_planted_values(server, tmp_path, file, ground, added, properties):
    server.offer(file, ground, added, **properties)
    (clip,) = server.clip(tmp_path / "clips")
    for image, planted in zip(bands_of(clip).values(), ground.values(), strict=True):
        np.testing.assert_allclose(image, planted, atol=1e-6)


@pytest.mark.parametrize("applied", [True, False])
def test_over_soil_the_older_collections_flag_decides_nothing(server, tmp_path, applied):
    server.offer(OLDER, SOIL, 0, **{"earthsearch:boa_offset_applied": applied})
    with pytest.raises(AerotraitError, match="Set `offset: 0`"):
        server.clip(tmp_path / "clips")
    (clip,) = server.clip(tmp_path / "clips", offset=0)
    np.testing.assert_allclose(bands_of(clip)["red"], SOIL["B04"], atol=1e-6)


def test_days_whose_scenes_were_still_to_come_are_searched_again(server, tmp_path, monkeypatch):
    server.offer(COLLECTION_1)
    days = [server.day + dt.timedelta(n) for n in range(-6, 7)]
    with monkeypatch.context() as then:
        then.setattr(pins, "_PUBLISHED_WITHIN", dt.date.today() - days[3])
        assert [clip.date for clip in server.clip(tmp_path / "clips", days)] == [days[6]]
    server.offer(COLLECTION_1, later=5)
    assert [clip.date for clip in server.clip(tmp_path / "clips", days)] == [days[6], days[11]]
    server.requests()
    assert len(server.clip(tmp_path / "clips", days)) == 2
    assert server.requests() == []


def test_every_page_is_read_and_the_bands_of_a_cloudy_scene_are_not(server, tmp_path):
    server.offer(COLLECTION_1)
    days = [server.day + dt.timedelta(n) for n in range(3)]
    cloudy = server.offer(COLLECTION_1, later=1, classes=9)
    server.offer(COLLECTION_1, later=2)
    server.offer(COLLECTION_1, later=3)
    assert [clip.date for clip in server.clip(tmp_path / "clips", days)] == [days[0], days[2]]
    asked = [path for path, *_ in server.requests()]
    assert asked.count("/search") == 3
    assert f"{cloudy}/B08.tif" not in asked


def test_only_the_windows_needed_are_fetched(server, tmp_path):
    place = server.offer(COLLECTION_1, side=2048)
    assert len(server.clip(tmp_path / "clips")) == 1
    whole = sum(file.stat().st_size for file in (tmp_path / place[1:]).iterdir())
    assert sum(size for *_, size in server.requests()) < whole / 20


def test_an_empty_result_is_no_error_but_a_mistyped_collection_is(server, tmp_path):
    server.offer(COLLECTION_1)
    assert server.clip(tmp_path / "clips", [dt.date(2020, 1, 1)]) == []
    with pytest.raises(AerotraitError, match='Did you mean "sentinel-2-c1-l2a"'):
        server.clip(tmp_path / "clips", collection="sentinel2-c1-l2a")


def test_transient_failures_are_tried_again(server, tmp_path):
    place = server.offer(COLLECTION_1)
    server.fail({"/": 1, "/search": 1, f"{place}/B04.tif": 1})
    assert len(server.clip(tmp_path / "clips")) == 1
    assert [status for _, status, _ in server.requests()].count(503) == 3


def test_pinned_scenes_need_no_network_and_outlast_a_failure(server, tmp_path, monkeypatch):
    server.offer(COLLECTION_1)
    first, folder = server.day, tmp_path / "clips"
    server.clip(folder)
    pinned = contents(folder)
    server.requests()
    server.offer(COLLECTION_1, SOIL, later=0.1)  # the same day, processed again
    server.clip(folder, [first])
    assert server.requests() == []
    assert contents(folder) == pinned

    place = server.offer(COLLECTION_1, later=5)
    monkeypatch.setattr(stac, "RETRIES", 1)
    server.fail({"/search": 99})
    with pytest.raises(AerotraitError, match="gave no usable answer"):
        server.clip(folder, [first, server.day])
    assert contents(folder) == pinned

    server.fail({})
    assert [clip.date for clip in server.clip(folder, [first, server.day])] == [first, server.day]
    assert all(path.startswith(place) for path, *_ in server.requests() if "files" in path)
    assert len(server.clip(folder, [first, server.day], refresh=1)) == 3


def test_a_missing_file_is_named(server, tmp_path):
    (tmp_path / server.offer(COLLECTION_1)[1:] / "B08.tif").unlink()
    with pytest.raises(AerotraitError, match=r"B08\.tif cannot be fetched"):
        server.clip(tmp_path / "clips")


def test_an_item_cannot_name_a_local_file(server, tmp_path):
    place = server.offer(COLLECTION_1)
    server.items[0]["assets"]["red"]["href"] = str(tmp_path / place[1:] / "B04.tif")
    with pytest.raises(AerotraitError, match="only http and https"):
        stac.item_product(server.items[0])


def test_the_older_collection_fills_the_gaps_of_the_newer(server, tmp_path):
    server.offer(COLLECTION_1)
    days = [server.day, server.day + dt.timedelta(5)]
    for later in (0, 5):
        server.offer(COLLECTION_1, SOIL, later=later)
        server.items[-1] |= {"collection": "sentinel-2-l2a", "id": f"S2B_20EPT_{later}_L2A"}
    server.publish()
    shapes = boxes((20, 20, 30, 30), **server.place)
    reds = [
        bands_of(c)["red"].mean()
        for c in clipped(tmp_path / "c", shapes, days, stac=server.address)
    ]
    np.testing.assert_allclose(reds, [CROP["B04"], SOIL["B04"]], atol=1e-6)


def test_a_search_finds_the_scene_of_the_local_day(server, tmp_path):
    server.offer(COLLECTION_1, datetime="2025-07-30T22:25:00Z")
    server.items[0]["bbox"] = [172, -44, 173, -43]
    server.publish()
    day, zone = dt.date(2025, 7, 31), solar_zone(172.5, -43.5)
    query = (server.address, ["sentinel-2-c1-l2a"], [172.4, -43.6, 172.6, -43.4])
    assert [each.date for each in stac.stac_products(*query, day, day, zone)] == [day]


def test_assets_named_as_copernicus_does_give_their_finest_resolution():
    def asset(key):
        alternate = {"https": {"href": f"http://127.0.0.1/{key}.jp2"}}
        return {"href": f"s3://bucket/{key}.jp2", "alternate": alternate}

    keys = ["B04_20m", "B04_10m", "B04_60m", "B8A_60m", "B8A_20m", "SCL_20m", "SCL_60m", "TCI_10m"]
    item = {"id": NAME, "properties": {"datetime": "2023-06-30T10:15:59Z"}}
    product = stac.item_product(item | {"assets": {key: asset(key) for key in keys}})
    names = {band: Path(each.href).stem for band, each in product.assets.items()}
    assert names == {"B04": "B04_10m", "B8A": "B8A_20m", "SCL": "SCL_20m"}
    assert product.offset == -1000
