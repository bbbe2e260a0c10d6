"""Checking a mask: its accuracy against reference points, and a picture to look at."""

import logging
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.features.masks.canopy import CanopyMask
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.percentiles import percentiles
from aerotrait.imagery.rasters import Patch
from aerotrait.imagery.zones import place
from aerotrait.settings.schema.masks import ReferencePoints

log = logging.getLogger(__name__)

_MAGENTA = np.array([0.6, 0, 0.6], np.float32)[:, None, None]
_PREVIEW_PX, _PREVIEWS = 320, 4


@dataclass(frozen=True)
class MaskAccuracy:
    """How well a mask agrees with reference points."""

    points: int
    overall_accuracy: float
    kappa: float
    """Cohen's kappa, or NaN if points and mask are all of one class."""
    confusion: list[list[int]]
    """Rows are the reference and columns the mask: background, then canopy."""


def mask_accuracy(mask: CanopyMask, reference: ReferencePoints) -> MaskAccuracy:
    """Compare the mask with the points that lie on it."""
    places, truth = _read_points(reference)
    found = _classes_at(mask, places)
    on_mask = found >= 0
    if not on_mask.any():
        raise AerotraitError(
            f"None of the points of {reference.file} lies on {mask.mosaic.label}. Check that both "
            "are of the same field, and that each declares its true CRS."
        )
    if not on_mask.all():
        log.warning("%d points of %s lie off the mosaic.", (~on_mask).sum(), reference.file)
    confusion = np.bincount(2 * truth[on_mask] + found[on_mask], minlength=4).reshape(2, 2)
    count = int(on_mask.sum())
    agreed = np.trace(confusion) / count
    by_chance = confusion.sum(axis=0) @ confusion.sum(axis=1) / count**2
    kappa = (agreed - by_chance) / (1 - by_chance) if by_chance < 1 else np.nan
    return MaskAccuracy(count, float(agreed), float(kappa), confusion.tolist())


def _read_points(reference: ReferencePoints) -> tuple[gpd.GeoSeries, np.ndarray]:
    file, column = reference.file, reference.column
    try:
        points = gpd.read_file(file)
    except (DataSourceError, DataLayerError) as error:
        raise AerotraitError(f"{file} cannot be read ({error}). Save it as a GeoPackage.") from None
    if column not in points:
        raise AerotraitError(f'{file} has no "{column}". {suggestion(column, points.columns)}')
    if not isinstance(points, gpd.GeoDataFrame) or (points.geom_type.dropna() != "Point").any():
        raise AerotraitError(f"{file} must hold single points only. Save it as a point layer.")
    points = points.dropna(subset=[column, points.geometry.name])
    classes = points[column].astype(str).str.strip().str.casefold().str.removesuffix(".0")
    truth = classes.isin([name.casefold() for name in reference.canopy]).to_numpy()
    if not truth.any():
        raise AerotraitError(
            f'No point of {file} is canopy: its "{column}" holds {listing(classes.unique())}. '
            "Name the canopy classes in mask.reference.canopy."
        )
    return points.geometry, truth


def _classes_at(mask: CanopyMask, places: gpd.GeoSeries) -> np.ndarray:
    """1 on canopy, 0 on background and -1 off the mask."""
    found = np.full(len(places), -1)
    for image in mask.mosaic.images:
        located = image.grid.locate(places)
        columns, rows = shapely.get_x(located), shapely.get_y(located)
        inside = (columns >= 0) & (columns < image.grid.width)
        inside &= (rows >= 0) & (rows < image.grid.height) & (found < 0)
        with image.open() as read:
            for at in np.flatnonzero(inside):
                patch = read(Window(int(columns[at]), int(rows[at]), 1, 1))
                found[at] = int(patch.values.item()) if patch.valid.item() else -1
    return found


def preview(mask: CanopyMask, mosaic: Mosaic, plots: gpd.GeoSeries) -> np.ndarray:
    """8-bit RGB of a few places, pixel for pixel: as flown, and below with background magenta.

    A picture of the whole trial would be too coarse to show whether the mask follows the leaves.
    """
    places = []
    for image, _, shapes, _ in place(plots, mask.apply(mosaic)):
        corners = shapely.bounds(shapes).reshape(-1, 2, 2)
        centres = corners.clip(0, (image.grid.width, image.grid.height)).mean(axis=1)
        places += [(image, centre) for centre in centres[np.lexsort(centres.T[::-1])]]
    chosen = np.unique(((np.arange(_PREVIEWS) + 0.5) * len(places) / _PREVIEWS).astype(int))
    step = _PREVIEW_PX + 4
    picture = np.full((2 * step, len(chosen) * step, 3), 255, np.uint8)
    for number, (image, centre) in enumerate(places[at] for at in chosen):
        window = image.grid.window_around([*centre, *centre], _PREVIEW_PX // 2 - 1)
        with image.open() as read:
            patch = read(window)
        plain = _colours(patch, image.bands)
        masked = np.where(patch.counted, plain, 0.4 * plain + _MAGENTA)
        for top, panel in ((0, plain), (step, masked)):
            picture[top:, number * step :][: window.height, : window.width] = np.dstack(panel * 255)
    return picture


def _colours(patch: Patch, bands: tuple[str, ...]) -> np.ndarray:
    # Cameras without a blue band show green in its place.
    fallback = bands.index("green") if "green" in bands else 0
    shown = [bands.index(b) if b in bands else fallback for b in ("red", "green", "blue")]
    image = patch.filled()[shown]
    brightest = float(percentiles(image[:, patch.valid], [99])[0]) if patch.valid.any() else 1
    return np.asarray(np.fmin(np.fmax(image / (brightest or 1), 0), 1))
