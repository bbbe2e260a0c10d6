"""Which studies `aerotrait add` is asked for, and the trial that each belongs to."""

from pathlib import Path

from aerotrait.brapi.client import Client, Record
from aerotrait.brapi.fetching import Fetched, fetch_study, studies_called, study_by_id, study_list
from aerotrait.brapi.loose import text
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.redaction import BRAPI_TOKEN
from aerotrait.field.tables.cells import is_vector
from aerotrait.intake.draft import Draft, as_name
from aerotrait.intake.questions import UnsaidError
from aerotrait.settings.schema.databases import StudyLink


def links(draft: Draft) -> dict[str, StudyLink]:
    return {name: own.brapi for name, own in draft.params.trials.items() if own.brapi}


def fetch_studies(draft: Draft) -> list[Fetched]:
    """All is fetched before anything is decided, so a server that fails changes nothing."""
    hints = draft.hints
    if not hints.fetches:
        return []
    if hints.refresh and (hints.study or hints.brapi):
        raise AerotraitError("--refresh goes by params.yaml. Leave out --brapi and --study.")
    known = [own for name, own in links(draft).items() if hints.trial in (None, name)]
    if hints.refresh and not known:
        raise AerotraitError(
            f"{f'Trial {hints.trial} did not come' if hints.trial else 'No trial came'} from a "
            "breeding database. Add a study with --brapi ADDRESS --study NAME."
        )
    with Client(hints.brapi or _only_server(known or list(links(draft).values()))) as client:
        if hints.refresh:
            found = [study_by_id(client, own.study) for own in known]
        else:
            found = [_chosen(draft, client, name) for name in hints.study or [""]]
        distinct = {text(own, "studyDbId"): own for own in found}
        return [fetch_study(client, own) for own in distinct.values()]


def _only_server(known: list[StudyLink]) -> str:
    servers = sorted({own.server for own in known})
    if not servers:
        raise AerotraitError("Give the server's address with --brapi.")
    if len(servers) > 1:
        raise AerotraitError(
            f"The trials came from {listing(servers)}, and {BRAPI_TOKEN} is for one server. "
            "Refresh one --trial at a time, or give --brapi with a study."
        )
    return servers[0]


def _chosen(draft: Draft, client: Client, name: str) -> Record:
    if len(found := studies_called(client, name) if name else []) == 1:
        return found[0]
    if not (choices := found or client.find("studies")):
        raise AerotraitError(
            f"{client.address} shows no studies. Check the address, and the token in {BRAPI_TOKEN}."
        )
    has = f'several studies called "{name}"' if found else f'no study "{name}". It has these'
    listed = f"{client.address} has {has if name else 'these studies'}:\n"
    listed += study_list(choices, name)
    answer = draft.questions.answer(f"{listed}\nWhich one? (its ID or name)", "", str)
    if answer and answer != name:
        return _chosen(draft, client, answer)
    by = "ID" if found else "ID or name"
    raise AerotraitError(f"{listed}\nChoose one with --study, by its {by}.")


def trials_of(draft: Draft, studies: list[Fetched], given: list[Path]) -> dict[str, Fetched]:
    """Plot numbers repeat from study to study, so they never say which trial is meant."""
    if len(studies) > 1 and (draft.trial or draft.hints.sown or given):
        raise AerotraitError("--trial, --sown and files go with one study. Add each by itself.")
    known = [layer.file for layer in draft.layers.values()]
    has_layer = any(is_vector(path) and not draft.intake.same(path, *known) for path in given)
    found: dict[str, Fetched] = {}
    for study in studies:
        same = (n for n, own in links(draft).items() if own.study == study.id)
        linked = [name for name in same if links(draft)[name].server == study.server]
        names = [draft.trial] if draft.trial else linked
        for name in names or [_new_trial(draft, study, found, len(studies) == 1 and not has_layer)]:
            if (link := links(draft).get(name)) and link.study != study.id:
                raise AerotraitError(
                    f"Trial {name} came from the study {link.study}, and not from {study.name} "
                    f"({study.id}). Give the new trial another name with --trial."
                )
            found[name] = study
    return found


def _new_trial(draft: Draft, study: Fetched, others: dict[str, Fetched], may_join: bool) -> str:
    taken = {name.casefold() for name in (*links(draft), *others)}
    texts = (study.name, f"{study.name[:40]} {text(study.about, 'trialName')}", f"study {study.id}")
    name = next((own for own in map(as_name, texts) if own.casefold() not in taken), "")
    free = [own for own in draft.layers if own.casefold() not in taken]
    if namesakes := [own for own in free if own.casefold() == name.casefold()]:
        return namesakes[0]
    if may_join and len(free) == len(draft.layers) == 1 and not draft.books[free[0]]:
        return free[0]
    if not name or (may_join and free):
        choices = listing(free or draft.layers)
        question = f"Is the study {study.name} one of the trials {choices}, or a new one?"
        raise UnsaidError(f"{question} Name it with --trial.", "trial", f"{question} Name it.")
    return name
