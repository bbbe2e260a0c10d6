"""Finding a study on a server, and fetching all that belongs to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from aerotrait.brapi.client import Client, Record
from aerotrait.brapi.loose import items, text
from aerotrait.brapi.transport import RefusedError
from aerotrait.core.errors import AerotraitError
from aerotrait.core.progress import track
from aerotrait.field.tables.names import name_key

T = TypeVar("T")
_LISTED = 200


@dataclass(frozen=True)
class Fetched:
    """A study's records, as the server sent them."""

    server: str
    about: Record
    units: list[Record]
    observations: list[Record]
    variables: dict[str, Record]
    germplasm: dict[str, str]
    """Names by DbId, where the units have none."""

    @property
    def id(self) -> str:
        return text(self.about, "studyDbId")

    @property
    def name(self) -> str:
        return text(self.about, "studyName") or self.id


def studies_called(client: Client, name: str) -> list[Record]:
    """Those with this ID or name. The whole list is a last resort, as some have thousands."""
    found = client.find("studies", studyName=name)
    found += client.find("studies", studyDbId=name) if name.isdecimal() else []
    if not found:
        studies = client.find("studies")
        found = [own for own in studies if text(own, "studyDbId") == name]
        found = found or [s for s in studies if name_key(text(s, "studyName")) == name_key(name)]
    found = list({text(own, "studyDbId"): own for own in found}.values())
    return [own for own in found if text(own, "studyDbId") == name] or found


def study_list(studies: list[Record], like: str = "") -> str:
    """A line for each study: its ID, name, trial and place. Names that hold `like` come first.

    >>> print(study_list([{"studyDbId": "7", "studyName": "Alma25", "trialName": "AYT"}]))
      7  Alma25  (AYT)
    """
    names = [text(own, "studyName") for own in studies]
    order = sorted(
        range(len(names)), key=lambda at: (name_key(like) not in name_key(names[at]), names[at])
    )
    lines = []
    for at in order[:_LISTED]:
        more = ", ".join(
            filter(None, (text(studies[at], k) for k in ("trialName", "locationName")))
        )
        lines.append(
            f"  {text(studies[at], 'studyDbId')}  {names[at]}" + f"  ({more})" * bool(more)
        )
    if len(studies) > _LISTED:
        lines.append(f"  ... and {len(studies) - _LISTED:,} more. Part of a name narrows the list.")
    return "\n".join(lines)


def study_by_id(client: Client, study: str) -> Record:
    if not (found := client.find("studies", studyDbId=study)):
        raise AerotraitError(
            f"{client.address} no longer shows the study {study}. It was deleted, or the token "
            "is of a user who may not see it."
        )
    return found[0]


def fetch_study(client: Client, about: Record) -> Fetched:
    study, name = text(about, "studyDbId"), text(about, "studyName")
    units = client.find("observationunits", studyDbId=study)
    # A unit that has no studyDbId may still show that the server ignored the filter.
    units = [u for u in units if text(u, "studyDbId") or text(u, "studyName") in ("", name)]
    if not units:
        raise AerotraitError(
            f"{client.address} shows no plots in the study {name or study}. It has none yet, or "
            "the token is of a user who may not see them."
        )
    known = {text(own, "observationUnitDbId") for own in units}
    observations = [
        o for o in _observations(client, study) if text(o, "observationUnitDbId") in known
    ]
    planned = map(text, items(about, "observationVariableDbIds"))
    used = {*planned, *(text(own, "observationVariableDbId") for own in observations)} - {""}
    variables, names = _variables(client, used), _germplasm(client, study, units)
    return Fetched(client.address, about, units, observations, variables, names)


def _germplasm(client: Client, study: str, units: list[Record]) -> dict[str, str]:
    if all(text(own, "germplasmName") for own in units if text(own, "germplasmDbId")):
        return {}
    found = _if_offered(lambda: client.find("germplasm", studyDbId=study))
    return {text(own, "germplasmDbId"): text(own, "germplasmName") for own in found or ()}


def _observations(client: Client, study: str) -> list[Record]:
    if (found := _if_offered(lambda: client.find("observations", studyDbId=study))) is not None:
        return found
    units = client.get("observationunits", studyDbId=study, includeObservations="true")
    if not any("observations" in unit for unit in units):
        raise AerotraitError(
            f"{client.address} does not give out observations. Export the study from it, and add "
            "that file."
        )
    return [
        own | {"observationUnitDbId": unit.get("observationUnitDbId")}
        for unit in units
        for own in items(unit, "observations")
        if isinstance(own, dict)
    ]


def _variables(client: Client, ids: Iterable[str]) -> dict[str, Record]:
    """One by one where that works: Breedbase cannot filter its whole ontology by study."""
    found, ids = {}, sorted(ids)
    for name in track(ids, "Fetching variables", len(ids)):
        own = _if_offered(lambda: client.one("variables", name))  # noqa: B023 (called at once)
        found[name] = own if own and text(own, "observationVariableDbId") == name else {}
    for own in [] if all(found.values()) else _if_offered(lambda: client.find("variables")) or []:
        if (name := text(own, "observationVariableDbId")) in found:
            found[name] = own
    return found


def _if_offered(call: Callable[[], T]) -> T | None:
    try:
        return call()
    except RefusedError as error:
        if not error.is_unsupported:
            raise
        return None
