"""Units that are stated beside a file, and files that are links into a cache."""

import geopandas as gpd
import laspy
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from imagery.scenes import SHAPE, boxes, extract, write
from laspy.vlrs.geotiff import GeoKeyEntryStruct
from laspy.vlrs.known import GeoKeyDirectoryVlr

import aerotrait
from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.field.plots.layer import read_plots
from aerotrait.imagery.points import open_cloud
from aerotrait.settings.schema.height import Points
from aerotrait.settings.schema.trials import PlotLayer

IN_FEET, FOOT = "EPSG:2276", 0.3048
FLAT = np.full(SHAPE, 1000, "f4")


def elevation(dsm, crs="EPSG:32614"):
    return extract(boxes((5, 5, 20, 20), crs=crs), ["elevation"], dsm=dsm)["elevation_mean"].item()


def write_prj(file, crs):
    file.with_suffix(".prj").write_text(pyproj.CRS(crs).to_wkt("WKT1_ESRI"))


@pytest.mark.parametrize("where", ["prj", "setting", "plots", "tag", "description"])
def test_feet_wherever_they_are_stated(tmp_path, where):
    compound, named = "EPSG:32614+8228", "Elevation (feet)" * (where == "description")
    file = write(tmp_path / "dsm.tif", FLAT, crs=None, descriptions=[named])
    if where == "prj":
        write_prj(file, compound)
    with rasterio.open(file, "r+") as data:
        data.update_tags(1, **{"UNITS": "ft"} if where == "tag" else {})
    layer = {"file": file, "crs": compound if where == "setting" else None}
    assert elevation(layer, compound if where == "plots" else "EPSG:32614") == pytest.approx(304.8)


@pytest.mark.parametrize("where", ["prj", "setting", "plots"])
def test_coordinates_in_feet_leave_the_unit_open(tmp_path, where):
    file = write(tmp_path / "dsm.tif", FLAT, crs=None)
    if where == "prj":
        write_prj(file, IN_FEET)
    layer = {"file": file, "crs": IN_FEET if where == "setting" else None}
    plots_crs = IN_FEET if where == "plots" else None
    with pytest.raises(AerotraitError, match="coordinates in feet"):
        elevation(layer, plots_crs)
    assert elevation(layer | {"unit": "ft"}, plots_crs) == pytest.approx(304.8)


def test_statements_that_disagree_are_refused(tmp_path):
    file = write(tmp_path / "dsm.tif", FLAT, units=["metre"])
    write_prj(file, "EPSG:32614+8228")
    with pytest.raises(AerotraitError, match="each of m"):
        elevation(file)


def cloud(path, keys):
    data = laspy.LasData(laspy.LasHeader(point_format=3, version="1.2"))
    data.x = data.y = data.z = np.arange(3.0)
    if keys:
        directory = GeoKeyDirectoryVlr()
        directory.geo_keys = [GeoKeyEntryStruct(key, 0, 1, code) for key, code in keys.items()]
        directory.geo_keys_header.number_of_keys = len(keys)
        data.vlrs.append(directory)
    data.write(path / "cloud.las")
    return Points(file=path / "cloud.las")


@pytest.mark.parametrize(
    ("keys", "metres"),
    [
        ({3072: 32614, 4096: 8228}, FOOT),
        ({3072: 32614, 4096: 5703, 4099: 9002}, FOOT),
        ({3072: 2276, 4096: 5703}, 1),
        ({3072: 32614, 4096: 5103}, 1),
    ],
)
def test_the_vertical_keys_of_a_cloud(tmp_path, keys, metres):
    assert open_cloud(cloud(tmp_path, keys)).metres_per_z == pytest.approx(metres)


@pytest.mark.parametrize("where", ["key", "prj", "plots"])
def test_a_cloud_with_coordinates_in_feet_needs_a_unit(tmp_path, where):
    points = cloud(tmp_path, {3072: 32767, 3076: 9003} if where == "key" else {})
    if where == "prj":
        write_prj(points.file, IN_FEET)
    with pytest.raises(AerotraitError, match="coordinates in feet"):
        open_cloud(points, pyproj.CRS(IN_FEET) if where == "plots" else None)


@pytest.fixture
def folder(tmp_path):
    """A DSM whose unit is in a sidecar, a VRT of it, and a shapefile."""
    file = write(tmp_path / "data" / "dsm.tif", FLAT)
    file.with_name("dsm.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><UnitType>ft</UnitType></PAMRasterBand></PAMDataset>'
    )
    rasterio.shutil.copy(file, file.with_suffix(".vrt"), driver="VRT")
    gpd.GeoDataFrame({"id": [7]}, geometry=boxes((5, 5, 20, 20)).values).to_file(
        file.with_name("plots.shp")
    )
    return file.parent


def test_links_into_a_cache_keep_their_sidecars(tmp_path, folder):
    before = input_digest(folder / "dsm.tif")
    for number, file in enumerate(list(folder.iterdir())):
        file.symlink_to(file.rename(tmp_path / f"{number:030x}"))
    assert elevation(folder / "dsm.tif") == elevation(folder / "dsm.vrt") == pytest.approx(304.8)
    assert read_plots(PlotLayer(file=folder / "plots.shp", id="id"))["plot_id"].tolist() == ["7"]
    assert input_digest(folder / "dsm.tif") == before


def test_a_link_to_one_file_finds_the_sidecars_of_its_target(tmp_path, folder):
    (link := tmp_path / "june.tif").symlink_to(folder / "dsm.tif")
    assert elevation(link) == pytest.approx(304.8)
    assert input_digest(link) == input_digest(folder / "dsm.tif")


def test_plots_without_a_system_take_the_unit_of_the_imagery(tmp_path):
    feet = rasterio.Affine(1, 0, 2e6, 0, -1, 7e6)
    index = np.tile(np.arange(40, dtype="f4") / 100, (40, 1))
    file = write(tmp_path / "ndvi.tif", index, transform=feet, crs="EPSG:2276")
    plots = boxes((10, 10, 30, 30), transform=feet, crs=None)
    with pytest.warns(UserWarning, match="crs"):
        plots.reset_index(name="geometry").to_file(tmp_path / "plots.shp")
    layer = {"file": tmp_path / "plots.shp", "id": "index", "buffer_m": 3 * 0.3048}
    found = aerotrait.extract(layer, index={"ndvi": file})
    assert found.loc[0, ["vi_ndvi_min", "vi_ndvi_max"]].tolist() == pytest.approx([0.13, 0.26])
