"""One mosaic given for two dates."""

from collections.abc import Iterator, Mapping

from aerotrait.core.digests import digest_of, input_digest
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.root import Params

MAY_REPEAT = ("ground", "dsm", "height", "points", "mask")
"""These are no mosaics, and one may serve several flights."""


def repeated_mosaics(project: ProjectFolder, params: Params) -> Iterator[tuple[str, str]]:
    """The flights whose mosaic is also that of another date, under whatever name."""
    seen: dict[str, str] = {}
    for name, flight in params.flights.items():
        for key, layer in flight.rasters().items() if flight.check_position else ():
            files = layer.input_files()
            if key in MAY_REPEAT or not all(path.exists() for path in files):
                continue
            # One file can hold a band for each date.
            bands = getattr(layer, "band", None), getattr(layer, "bands", None)
            digests = [input_digest(path, project.cache) for path in files]
            first = seen.setdefault(digest_of(key, bands, digests), name)
            if params.flights[first].date != flight.date:
                yield from same_mosaic(params.flights, first, name, layer.label).items()


def same_mosaic(
    flights: Mapping[str, Flight], first: str, second: str, label: str
) -> dict[str, str]:
    text = (
        f"{label} is the same mosaic for {first} ({flights[first].date}) and for {second} "
        f"({flights[second].date}). Give each date its own, or remove one of the flights."
    )
    return dict.fromkeys((first, second), text)
