"""Plots drawn over imagery, to see whether they lie where they should.

These are pictures without axes, and a project has one for each flight. Pillow draws them in a
fraction of Matplotlib's time.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import geopandas as gpd
import matplotlib as mpl
import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont
from rasterio import Affine
from rasterio.crs import CRS

from aerotrait.core.wording import short
from aerotrait.field.plots.shapes import rings
from aerotrait.imagery.overview import Overview
from aerotrait.imagery.pixel_grid import Grid

_OUTLINE = "#FFE600"
_MOST_LABELS, _MOST_PANEL_LABELS = 1200, 40
_PANEL_PX, _GAP_PX, _HEADING_PX = 610, 12, 40
_LABEL_PX, _TITLE_PX, _LABELLED_PLOT_PX = 13, 21, 150
# Pillow's lines are jagged, so they are drawn this much larger and then reduced.
_FINER = 2


class Overlay:
    """Draws some plots, which are indexed by ID, over any number of pictures."""

    def __init__(self, plots: gpd.GeoSeries) -> None:
        self.plots = plots
        self._projected: dict[CRS | None, np.ndarray] = {}

    def _shapes_in(self, crs: CRS | None) -> np.ndarray:
        if crs not in self._projected:
            self._projected[crs] = Grid(Affine.identity(), crs, 1, 1).locate(self.plots)
        return self._projected[crs]

    def sheet(self, views: Mapping[str, Mapping[str, Overview]], title: str) -> Image.Image:
        """A row of pictures for each layer."""
        across, down = _PANEL_PX + _GAP_PX, _PANEL_PX + _HEADING_PX
        sheet = _page(max(map(len, views.values())) * across, len(views) * down, title)
        for row, (layer, own) in enumerate(views.items()):
            for column, (name, view) in enumerate(own.items()):
                panel = self._panel(view, _PANEL_PX, _OUTLINE, sampled=False)
                middle, top = column * across + across // 2, row * down + _HEADING_PX
                _heading(sheet, middle, top, short([f"{layer}: {name}"], 48)[0])
                sheet.paste(panel, (middle - panel.width // 2, top + _HEADING_PX))
        return sheet

    def labelled(self, view: Overview | None, title: str) -> Image.Image:
        """One large picture with the ID on each plot; with very many plots, on an even sample."""
        side_px = round(float(np.clip(np.sqrt(len(self.plots)), 9, 24)) * _LABELLED_PLOT_PX)
        colour = _OUTLINE if view else "black"
        panel = self._panel(view or self._nothing(), side_px, colour, sampled=True)
        page = _page(max(panel.width, _PANEL_PX) + 2 * _GAP_PX, panel.height, title)
        page.paste(panel, ((page.width - panel.width) // 2, _HEADING_PX))
        return page

    def _nothing(self) -> Overview:
        """An empty picture around the plots."""
        west, south, east, north = self.plots.total_bounds
        pixel = max(east - west, north - south) / 100
        shape = int((north - south) / pixel) + 6, int((east - west) / pixel) + 6, 4
        transform = Affine(pixel, 0, west - 3 * pixel, 0, -pixel, north + 3 * pixel)
        return Overview(np.zeros(shape, np.uint8), transform, None)

    def _panel(self, view: Overview, side_px: int, colour: str, *, sampled: bool) -> Image.Image:
        """Where there are too many plots to label, an even sample is `sampled`, or else none."""
        picture, grid = _enlarged(view, side_px)
        shapes = self._shapes_in(view.crs)
        if not (seen := np.flatnonzero(shapely.intersects(shapes, grid.footprint()))).size:
            _heading(picture, picture.width // 2, picture.height // 2, "No plot lies here", "red")
            return picture
        shapes = grid.to_pixels(shapes[seen], None)
        picture.paste(Image.new("RGB", picture.size, colour), mask=_outlines(shapes, picture.size))
        if sampled or len(seen) <= _MOST_PANEL_LABELS:
            some = np.linspace(0, len(seen) - 1, min(_MOST_LABELS, len(seen))).round().astype(int)
            centres = shapely.get_coordinates(shapely.centroid(shapes[some]))
            for name, (x, y) in zip(self.plots.index[seen[some]], centres, strict=True):
                label = _label(str(name))
                picture.paste(
                    label, (round(x - label.width / 2), round(y - label.height / 2)), label
                )
        return picture


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """Pictures of one width, each under the last."""
    return Image.fromarray(np.vstack([np.asarray(picture) for picture in pictures]))


def _enlarged(view: Overview, side_px: int) -> tuple[Image.Image, Grid]:
    """A picture on white with its longer side this long, and its grid."""
    source = Image.fromarray(view.rgba)
    white = Image.new("RGB", source.size, "white")
    white.paste(source, mask=source)
    width, height = (max(1, round(side * side_px / max(source.size))) for side in source.size)
    transform = view.transform @ Affine.scale(source.width / width, source.height / height)
    picture = white.resize((width, height), Image.Resampling.NEAREST)
    return picture, Grid(transform, view.crs, height, width)


def _outlines(shapes: np.ndarray, size: tuple[int, int]) -> Image.Image:
    lines = Image.new("L", (size[0] * _FINER, size[1] * _FINER))
    draw, width_px = ImageDraw.Draw(lines), 3 if len(shapes) < 500 else 1
    for ring in rings(shapes)[0]:
        draw.line((ring * _FINER).ravel().tolist(), 255, width_px)
    return lines.reduce(_FINER)


@lru_cache(maxsize=1024)
def _label(text: str) -> Image.Image:
    text, font = short([text])[0], _font(_LABEL_PX)
    label = Image.new("RGBA", (round(font.getlength(text)) + 4, _LABEL_PX + 3), "#FFFFFFC0")
    ImageDraw.Draw(label).text((label.width / 2, label.height / 2), text, "black", font, "mm")
    return label


def _page(width: int, height: int, title: str) -> Image.Image:
    """White room of this size, under a title."""
    page = Image.new("RGB", (width, _HEADING_PX + height + _GAP_PX), "white")
    _heading(page, width // 2, 0, title)
    return page


def _heading(page: Image.Image, middle: int, top: int, text: str, colour: str = "black") -> None:
    ImageDraw.Draw(page).text(
        (middle, top + _HEADING_PX // 2), text, colour, _font(_TITLE_PX), "mm"
    )


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    """That of the figures. Pillow's own lacks most letters with accents."""
    return ImageFont.truetype(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size_px)
