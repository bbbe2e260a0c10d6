"""A scene before it is read: its date, where its bands are, and what it says of its numbers."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import Self

from aerotrait.settings.schema.satellite import SENTINEL_BANDS

SCL = "SCL"
CLOUD_MASK = "MSK_CLASSI"
"""The coarse mask of opaque cloud, cirrus and snow, which stands in where there is no SCL."""
BOA_OFFSET = -1000.0
_FIRST_BASELINE_WITH_OFFSET = 4.0


@dataclass(frozen=True)
class Asset:
    """One band of a file, by a path or address that GDAL opens."""

    href: str
    index: int = 1


@dataclass(frozen=True)
class Product:
    """One acquisition of one tile, or of a part of it."""

    name: str
    """Unique in its archive."""
    date: dt.date
    assets: dict[str, Asset]
    """By Sentinel-2's name for the band, such as B04 or SCL."""
    offset: float | None = None
    """What has to be added to the stored numbers, if a source known to have it right says so."""
    sensed: dt.datetime | None = None
    """The moment, where its source gives one. `date` is then the day in UTC."""

    def seen_from(self, zone: dt.tzinfo) -> Self:
        """The scene with the date that people on the ground gave that day."""
        # Midnight sharp is how a day without a time is written.
        if self.sensed is None or self.sensed.time() == dt.time():
            return self
        return replace(self, date=self.sensed.astimezone(zone).date())

    @property
    def bands(self) -> list[str]:
        return [band for band in SENTINEL_BANDS if band in self.assets]


def solar_zone(longitude: float, latitude: float) -> dt.timezone:
    """The sun's time at a place. Scenes are taken late in the morning, so its day is the clock's.

    >>> str(solar_zone(172.5, -43.6)), str(solar_zone(-157.5, 21.3))
    ('UTC+11:30', 'UTC-10:30')
    """
    # The date line bends east around Tonga and Samoa.
    east = longitude + 360 if longitude < -171 and latitude < 0 else longitude
    return dt.timezone(dt.timedelta(minutes=round(4 * east)))


def moment(text: str) -> dt.datetime:
    """An ISO time, which is in UTC unless it says otherwise."""
    read = dt.datetime.fromisoformat(text.strip())
    return read.replace(tzinfo=read.tzinfo or dt.UTC)


def tile_of(name: str) -> str | None:
    found = re.search(r"_T?(\d\d[C-X][A-Z]{2})(?![A-Za-z0-9])", name)
    return found[1] if found else None


def band_code(text: object) -> str | None:
    """Sentinel-2's name for a band that is read, however it is written.

    >>> band_code("b4"), band_code("B8a"), band_code("nir"), band_code("B01")
    ('B04', 'B8A', 'B08', None)
    """
    word = re.sub(r"^B(\d)$", r"B0\1", str(text).strip().upper())
    names = {name.upper(): code for code, name in SENTINEL_BANDS.items()}
    names |= {"REDEDGE1": "B05", "NIR08": "B8A", "SWIR16": "B11", "SWIR22": "B12"}
    return word if word in (*SENTINEL_BANDS, SCL) else names.get(word)


def offset_of_export(text: str) -> float | None:
    """What a baseline says of numbers that someone may have changed since.

    An old baseline never had an offset. A new one does not tell whether it was taken off.
    """
    return 0.0 if offset_of_baseline(text) == 0 else None


def offset_of_baseline(text: str) -> float | None:
    """The offset that goes with a processing baseline, or with the one in a product's name.

    >>> offset_of_baseline("02.12"), offset_of_baseline("S2B_MSIL2A_20190629T212529_N0500_R043")
    (0.0, -1000.0)
    """
    found = re.search(r"^(\d\d)\.(\d\d)$", text) or re.search(r"_N(\d\d)(\d\d)_", text)
    # Sen2Cor run by a user writes 99.99, whatever it was given.
    if not found or found[1] == "99":
        return None
    return BOA_OFFSET if float(found[1]) >= _FIRST_BASELINE_WITH_OFFSET else 0.0
