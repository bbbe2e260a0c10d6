"""The steps from a trial's files to a project that runs, in their order."""

from aerotrait.field.tables import headings
from aerotrait.intake.draft import Draft
from aerotrait.intake.proposing.learning import Learning
from aerotrait.intake.proposing.measured import Measured
from aerotrait.intake.proposing.sections import Sections
from aerotrait.intake.proposing.selection import Selecting
from aerotrait.intake.proposing.tags import Tagger
from aerotrait.intake.proposing.traits import Traits
from aerotrait.intake.sowing import asked_sowing


def propose(draft: Draft, has_files: bool) -> None:
    """For the trials that files were given for. Options alone are about --trial, or about all."""
    params, hints = draft.so_far(), draft.hints
    flown = [own.trial for name, own in params.flights.items() if name not in draft.params.flights]
    changed = {
        *flown,
        *(trial for trial, _ in draft.given_books),
        *params.trials.keys() - draft.params.trials,
    }
    if hints.trial or not has_files or (not changed and len(params.trials) == 1):
        changed |= set(draft.trials("This"))
    trials = [trial for trial in params.trials if trial in changed]
    taggers = {trial: Tagger(draft, trial, params.trials[trial]) for trial in trials}
    for tagger in taggers.values():
        tagger.tag()
    traits = Traits(draft, Sections(draft.editor), Measured(draft))
    for trial in (own for own, _ in draft.given_books if own not in draft.sown):
        if any(own.is_dates and not own.objection for own in traits.measured.columns(trial)):
            asked_sowing(draft, trial)
    traits.propose(trials)
    if not traits.all:
        for trial in (trial for trial in flown if not draft.books[trial]):
            _offer_attributes(draft, trial, taggers[trial])
    learning = Learning(draft, traits)
    # A sowing date may be what another trial's map was waiting for.
    learning.propose(
        list(params.trials) if hints.sown and not has_files else flown + trials * bool(hints.sown)
    )
    Selecting(draft, learning, taggers).propose()
    if any(not traits.all[name].unit or traits.all[name].better is None for name in traits.new):
        draft.added.done.append(
            "--unit TRAIT=cm and --better TRAIT=lower say what a book does not."
        )


def _offer_attributes(draft: Draft, trial: str, tagger: Tagger) -> None:
    """A layer's copy of the measurements may be stale, so it is no book unless the user says so."""
    names = map(str, tagger.layer.labels)
    if found := [name for name in names if {*headings.words_of(name)} & {*headings.BY_HAND}]:
        options = " ".join(f"--trait {name}" for name in found)
        draft.ask(
            f"{trial} has no field book. Add one, or take the plot layer's measurements with "
            f"`aerotrait add --trial {trial} {options}`."
        )
