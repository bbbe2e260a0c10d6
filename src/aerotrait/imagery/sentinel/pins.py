"""A folder of clips with the list of scenes that they came from. What is there is not fetched
again, so a rerun needs no network and a catalogue's later changes alter no result.
"""

import datetime as dt
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import shapely
from geopandas import GeoSeries

from aerotrait.core.digests import code_digest, digest_of, input_digests
from aerotrait.core.errors import about
from aerotrait.core.files import read_json, replacing, write_json
from aerotrait.core.parallel import parallel_map
from aerotrait.imagery.sentinel.clips import clip
from aerotrait.imagery.sentinel.folders import folder_products
from aerotrait.imagery.sentinel.products import Product, solar_zone, tile_of
from aerotrait.imagery.sentinel.stac import stac_products
from aerotrait.settings.schema.satellite import Archive

INDEX = "scenes.json"
CLIP_FORMAT = 1
"""Raise it when clips change in meaning: pinned ones are then fetched again."""
_PUBLISHED_WITHIN = dt.timedelta(days=3)


@dataclass(frozen=True)
class Area:
    """Some ground, and the days on which scenes of it are wanted."""

    shapes: GeoSeries
    """In longitude and latitude."""
    days: set[dt.date]


@dataclass(frozen=True)
class Clip:
    """A scene's clear pixels over one area."""

    scene: str
    """A name that is unique in the area, and fit for a file."""
    date: dt.date
    path: Path


def read_clips(folder: Path, area: str) -> list[Clip]:
    """An area's clips, by date."""
    scenes = read_json(folder / INDEX).get(area, {}).get("scenes", [])
    return [
        Clip(Path(each["file"]).stem, dt.date.fromisoformat(each["date"]), folder / each["file"])
        for each in scenes
    ]


def update_clips(
    archive: Archive, areas: Mapping[str, Area], folder: Path, cache: Path | None = None
) -> None:
    """Make the folder hold the clips of these areas and days. On failure it stays as it was."""
    earlier = read_json(folder / INDEX) if (folder / INDEX).exists() else {}
    # Reading a folder again is cheap, so there even a change of code does it.
    local = archive.folder and [input_digests(archive, cache), code_digest(__name__)]
    finder, index = _Finder(archive), {}
    with replacing(folder) as draft:
        for name, area in areas.items():
            outline = sorted(shapely.to_wkt(area.shapes.to_numpy(), rounding_precision=6))
            key, days = digest_of(CLIP_FORMAT, archive, local, outline), sorted(map(str, area.days))
            pinned = earlier[name] if earlier.get(name, {}).get("key") == key else {}
            kept, searched = _keep(pinned, set(days), folder, draft)
            wanted = Area(area.shapes, {day for day in area.days if str(day) not in searched})
            scenes = [*kept, *finder.clips(name, wanted, draft)]
            scenes.sort(key=lambda each: (each["date"], each["file"]))
            settled = [day for day in days if archive.folder or day <= str(last_settled_day())]
            index[name] = {"key": key, "scenes": scenes, "days": settled}
        write_json(index, draft / INDEX)


def last_settled_day() -> dt.date:
    """A catalogue may still get scenes of later days, so those are searched again."""
    return dt.date.today() - _PUBLISHED_WITHIN


def _keep(
    pinned: dict[str, Any], days: set[str], folder: Path, draft: Path
) -> tuple[list[dict[str, Any]], set[str]]:
    """Carry over the clips that are still wanted, and give the days that need no new search."""
    searched = days.intersection(pinned.get("days", []))
    scenes = [each for each in pinned.get("scenes", []) if each["date"] in searched]
    lost = {each["date"] for each in scenes if not (folder / each["file"]).exists()}
    kept = [each for each in scenes if each["date"] not in lost]
    for each in kept:
        (draft / each["file"]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / each["file"], draft / each["file"])
    return kept, searched - lost


@dataclass(frozen=True)
class _Finder:
    archive: Archive

    @cached_property
    def _in_folder(self) -> list[Product]:
        return folder_products(self.archive.folder or Path(), self.archive.bands)

    def products(self, area: Area) -> list[Product]:
        if not area.days:
            return []
        zone = solar_zone(*shapely.get_coordinates(area.shapes.to_numpy())[0])
        if self.archive.stac is None:
            found = [product.seen_from(zone) for product in self._in_folder]
        else:
            query = (self.archive.stac, self.archive.collection, area.shapes.total_bounds.tolist())
            found = [p for span in _spans(area.days) for p in stac_products(*query, *span, zone)]
        return list({p.name: p for p in found if p.date in area.days}.values())

    def clips(self, name: str, area: Area, folder: Path) -> list[dict[str, Any]]:
        def clipped(product: Product) -> dict[str, Any] | None:
            file = f"{name}/{_file_name(product)}.tif"
            with about(f"Scene {product.name}"):
                scaling = clip(product, area.shapes.copy(), self.archive, folder / file)
            about_it = {"product": product.name, "date": str(product.date), "file": file}
            return {**about_it, **scaling._asdict()} if scaling else None

        products = self.products(area)
        if not products:
            return []
        return list(filter(None, parallel_map(clipped, products, f"Clipping {name}", threads=True)))


def _file_name(product: Product) -> str:
    parts = [str(product.date), tile_of(product.name), digest_of(product.name)[:6]]
    return "_".join(filter(None, parts))


def _spans(days: set[dt.date]) -> Iterator[tuple[dt.date, dt.date]]:
    """The first and last of each run of days."""
    step = dt.timedelta(days=1)
    firsts = sorted(day for day in days if day - step not in days)
    return zip(firsts, sorted(day for day in days if day + step not in days), strict=True)
