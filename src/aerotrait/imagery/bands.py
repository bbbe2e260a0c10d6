"""Which band is which: from settings, descriptions or file names, never from the count."""

from collections.abc import Sequence

from rasterio.enums import ColorInterp

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.band_names import (
    bands_described,
    by_wavelength,
    colour_of,
    split_band,
    told_apart,
)
from aerotrait.imagery.header import Header
from aerotrait.settings.schema.layers import BANDS, Rgb, Spectral

RGB = ("red", "green", "blue")
VALUE = "value"
"""The name of the one band of a raster that is not spectral."""


def _called(header: Header) -> list[str | None]:
    return bands_described([text or "" for text in header.descriptions])


def described_bands(header: Header) -> list[str | None]:
    """The band that each description stands for, if any. No two are alike if they need not be."""
    texts, called = [text or "" for text in header.descriptions], _called(header)
    return told_apart(
        [own or by_wavelength(t) for own, t in zip(called, texts, strict=True)], texts
    )


def band_of_file(header: Header) -> str | None:
    """The band of a file that holds just one."""
    if not header.is_single:
        return None
    return _called(header)[0] or split_band(header.path.stem)[0] or described_bands(header)[0]


def name_bands(header: Header, layer: Spectral) -> list[str]:
    """A name for every band of a stack, which is `alpha` or `skip` for those not used."""
    described = described_bands(header)
    if layer.bands:
        names = _as_set(header, layer.bands)
        if not layer.ignore_descriptions:
            require_agreement(header, names, _called(header))
    elif set(described) & set(BANDS):
        names = [name or "skip" for name in described]
    elif isinstance(layer, Rgb):
        names = _colours(header)
    elif band := band_of_file(header):
        names = [band, "alpha"][: header.count]
    else:
        raise _unnamed(header)
    if repeated := [band for band in BANDS if names.count(band) > 1]:
        raise AerotraitError(
            f"{header.label} describes several bands as {repeated[0]} "
            f"({listing(header.descriptions, 12)}). Set bands, with skip for those not to be used."
        )
    return _with_alpha(header, names)


def _as_set(header: Header, bands: Sequence[str]) -> list[str]:
    if len(bands) == header.count or len(bands) == header.data_bands:
        return [*bands, "alpha"][: header.count]
    raise AerotraitError(
        f"{header.label} has {header.data_bands} bands besides any alpha, but bands names "
        f"{len(bands)} ({listing(bands, 12)}). Name every band in the file's order, with skip for "
        "those not to be used."
    )


def require_agreement(header: Header, names: Sequence[str], own: Sequence[str | None]) -> None:
    """Refuse settings that contradict the file, as shared ones do after a change of software."""
    for number, (name, described) in enumerate(zip(names, own, strict=False), 1):
        if name in BANDS and described not in (None, name, colour_of(name)):
            raise AerotraitError(
                f"{header.label} calls its band {number} {described}, but the settings call it "
                f"{name}. Correct or remove them; or, if the file is wrong, set "
                "ignore_descriptions: true."
            )


def _colours(header: Header) -> list[str]:
    flagged = [colour.name if colour.name in RGB else "skip" for colour in header.colours]
    # Software flags the first three bands of any stack as colours, so a longer one proves nothing.
    if header.count == 3 or header.data_bands == 3:
        return flagged if set(RGB) <= set(flagged) else [*RGB, "alpha"][: header.count]
    held = "a palette" if ColorInterp.palette in header.colours else f"{header.count} band(s)"
    raise AerotraitError(
        f"{header.label} is given as rgb, but holds {held} rather than red, green and blue. "
        "Give the colour mosaic, or set bands to say where its colours are."
    )


def _unnamed(header: Header) -> AerotraitError:
    described = [text for text in header.descriptions if text]
    return AerotraitError(
        f"{header.label} does not say which of its {header.data_bands} bands is which"
        f"{f' (it calls them {listing(described, 12)})' if described else ''}, and the order "
        "differs between programs. Set bands in the file's order, for example "
        "[blue, green, red, rededge, nir], with skip for those not to be used."
    )


def _with_alpha(header: Header, names: list[str]) -> list[str]:
    if not set(names) & set(BANDS):
        raise AerotraitError(f"No band of {header.label} is used. Name at least one in bands.")
    if names[-1] in BANDS and header.last_is_on_or_off and header.sample[-1].max() > 1:
        raise AerotraitError(
            f"The last band of {header.label} is called {names[-1]}, but holds only transparent "
            f"and opaque: it is alpha. Set bands to the {header.count - 1} bands before it."
        )
    flagged = zip(names, header.colours, strict=True)
    names = ["alpha" if (n, c) == ("skip", ColorInterp.alpha) else n for n, c in flagged]
    if names[-1] == "skip" and "alpha" not in names and header.last_is_on_or_off:
        names[-1] = "alpha"
    return names


def name_single_band(header: Header, name: str) -> list[str]:
    """The names of a file that is to hold one band, with or without alpha."""
    if not header.is_single:
        raise AerotraitError(
            f"{header.label} has {header.count} bands where one is expected. Give a raster with "
            "one band, or give a stack as the layer's file, with bands."
        )
    return [name, "alpha"][: header.count]
