"""The stop for flights that clearly lie off their plots or their season.

A verdict is kept under the digests of all that decides it. Asking again imports nothing heavy.
"""

from collections.abc import Collection
from contextlib import suppress

from aerotrait.core.digests import code_digest, digest_of
from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.core.files import read_json, write_json
from aerotrait.core.wording import said_of
from aerotrait.placement.aligning.repeats import repeated_mosaics
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.root import Params

_JUDGING = "aerotrait.placement.aligning.judging"


def require_in_place(
    project: ProjectFolder, params: Params, flights: Collection[str] | None = None
) -> None:
    """One error for all the flights, or those of `flights`, that cannot be used as they lie."""
    raise_all(position_problems(project, params, flights))


def position_problems(
    project: ProjectFolder, params: Params, flights: Collection[str] | None = None
) -> list[str]:
    return [
        f"Flight {names}: {text}" for text, names in said_of(misplaced(project, params, flights))
    ]


def misplaced(
    project: ProjectFolder, params: Params, flights: Collection[str] | None = None
) -> dict[str, str]:
    """Why, by flight. What cannot be read is passed over: whatever reads it says why."""
    wanted = [name for name in params.flights if flights is None or name in flights]
    found: dict[str, str] = {}
    with suppress(AerotraitError):
        found.update(repeated_mosaics(project, params))
    for trial in dict.fromkeys(params.flights[name].trial for name in wanted):
        with suppress(AerotraitError):
            found = _verdict(project, params, trial) | found
    return {name: found[name] for name in wanted if name in found}


def checked_flights(params: Params, trial: str) -> dict[str, Flight]:
    """Those of a trial that have imagery at hand, and whose position is not taken on trust."""
    if trial not in params.trials or params.trials[trial].plots.shapeless:
        return {}
    return {
        name: own
        for name, own in params.flights.items()
        if own.trial == trial and own.check_position and (own.rasters() or own.points)
        if all(path.exists() for path in own.input_files())
    }


def _verdict(project: ProjectFolder, params: Params, name: str) -> dict[str, str]:
    if not (flights := checked_flights(params, name)):
        return {}
    settings = [params.trials[name], *flights.values()]
    inputs = project.input_digests(*settings)
    key = digest_of(code_digest(_JUDGING), [*flights], [*map(project.digest, settings)], inputs)
    file = project.cache / "aligning" / name / "verdict.json"
    if file.exists() and (stored := read_json(file))["key"] == key:
        return dict(stored["problems"])

    from aerotrait.placement.aligning.judging import judge
    from aerotrait.placement.aligning.pictured import PicturedTrial

    trial = PicturedTrial(project, name, params.trials[name], flights)
    problems = judge(trial).problems()
    if not trial.unread:
        write_json({"key": key, "problems": problems}, file)
    return problems
