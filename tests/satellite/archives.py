"""Small Sentinel-2 products with planted reflectance, in the forms that they come in."""

import datetime as dt

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

from aerotrait.imagery.sentinel.pins import Area, read_clips, update_clips
from aerotrait.settings.schema.satellite import Archive

CRS, WEST, NORTH, SIDE = "EPSG:32632", 500_000, 5_200_000, 60
NAME = "S2B_MSIL2A_20230630T101559_N0509_R065_T32TNT_20230702T120000"
DAY = dt.date(2023, 6, 30)
CROP = {"B02": 0.03, "B03": 0.06, "B04": 0.04, "B06": 0.30, "B08": 0.45}
SOIL = {"B02": 0.13, "B03": 0.17, "B04": 0.22, "B06": 0.25, "B08": 0.28}
METADATA = """<n1:Level-2A_User_Product xmlns:n1="urn:psd"><n1:General_Info>
<PRODUCT_START_TIME>{day}T10:15:59.024Z</PRODUCT_START_TIME>{offset}
</n1:General_Info></n1:Level-2A_User_Product>"""


def write(path, values, pixel_m=10, descriptions=None, crs=CRS, corner=(WEST, NORTH)):
    values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    jp2 = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    form = jp2 if path.suffix == ".jp2" else {"driver": "GTiff", "tiled": True}
    count, height, width = values.shape
    grid = {"crs": crs, "transform": Affine(pixel_m, 0, corner[0], 0, -pixel_m, corner[1])}
    size = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", **form, **grid, **size) as file:
        file.write(values)
        if descriptions:
            file.descriptions = descriptions


def stored(reflectance, added, side=SIDE):
    return np.rint(np.broadcast_to(reflectance, (side, side)) * 10_000 + added).astype("uint16")


def band_files(folder, ground=CROP, added=1000, classes=4, name="{band}_{m}m.tif", side=SIDE, **at):
    """One file for each band, with B06 and SCL at 20 m."""
    for band, value in ground.items():
        m = 20 if band == "B06" else 10
        write(folder / name.format(band=band, m=m), stored(value, added, side * 10 // m), m, **at)
    if classes is not None:
        scl = np.broadcast_to(classes, (side // 2, side // 2)).astype("uint8")
        write(folder / name.format(band="SCL", m=20), scl, 20, **at)


def safe(folder, ground=CROP, added=1000, classes=4, name=NAME, day=DAY, suffix="jp2"):
    product = folder / f"{name}.SAFE"
    files = "R{m}m/T32TNT_20230630T101559_{band}_{m}m." + suffix
    band_files(product / "GRANULE/L2A/IMG_DATA", ground, added, classes, files)
    offset = f'<BOA_ADD_OFFSET band_id="0">{-added}</BOA_ADD_OFFSET>' if added else ""
    (product / "MTD_MSIL2A.xml").write_text(METADATA.format(day=day, offset=offset), "utf-8")
    return product


def stack(path, ground=CROP, added=0, names=("B2", "B3", "B4", "B6", "B8", "SCL")):
    bands = [stored(value, added) for value in ground.values()]
    write(path, np.array([*bands, np.full((SIDE, SIDE), 4, "uint16")]), descriptions=names)


def boxes(*pixels, crs=CRS, corner=(WEST, NORTH)):
    """Shapes from (left, top, right, bottom) in 10 m pixels."""
    left, top, right, bottom = np.array(pixels, float).T * 10
    west, north = corner
    return gpd.GeoSeries(
        shapely.box(west + left, north - bottom, west + right, north - top), crs=crs
    )


def clipped(target, shapes=None, days=(DAY,), **archive):
    shapes = boxes((0, 0, SIDE, SIDE)) if shapes is None else shapes
    update_clips(Archive(**archive), {"area": Area(shapes.to_crs(4326), set(days))}, target)
    return read_clips(target, "area")


def bands_of(clip):
    with rasterio.open(clip.path) as file:
        return dict(zip(file.descriptions, file.read(), strict=True))
