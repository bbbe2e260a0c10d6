"""A trial's sowing date: given, found, asked for, or else a stand-in that says it is one."""

import datetime as dt
import re
from contextlib import suppress

from aerotrait.core.errors import AerotraitError
from aerotrait.intake.draft import Draft
from aerotrait.intake.questions import DATE_FORM, as_date
from aerotrait.intake.tables.recognise import Table
from aerotrait.settings.schema.trials import SOWING, UNKNOWN, FieldBook


def is_stand_in(draft: Draft, trial: str) -> bool:
    return bool(draft.editor.get("trials", trial, "tags", SOWING) == UNKNOWN)


def has_stand_in_dates(draft: Draft, trial: str) -> bool:
    """Whether the dates of some flights were counted from a stand-in."""
    return is_stand_in(draft, trial) and bool(_counted_flights(draft, trial))


def how_to_say(trial: str) -> str:
    return f"`aerotrait add --trial {trial} --sown {DATE_FORM}`"


def sown_by_book(draft: Draft, trial: str, table: Table, book: FieldBook) -> None:
    if not (draft.hints.sown or trial in draft.sown):
        with suppress(AerotraitError):
            if sown := table.only(book.where).sown(book.date_order):
                draft.set_sown(trial, sown)
                draft.added.done.append(
                    f"Trial {trial}: sown on {sown}, as the book says (--sown)."
                )


def asked_sowing(draft: Draft, trial: str) -> dt.date | None:
    question = f"When was {trial} sown? ({DATE_FORM}, or nothing if you do not know)"
    if sown := draft.questions.answer(question, "", as_date):
        set_true_sowing(draft, trial, sown)
    return sown


def stand_in_sowing(draft: Draft, trial: str, day: dt.date | None) -> dt.date | None:
    """A day to count from. It would put a trial out of step with those whose sowing is known."""
    if not day or not all(is_stand_in(draft, other) for other in draft.sown):
        return None
    draft.set_sown(trial, day)
    draft.editor.set(("trials", trial, "tags", SOWING), UNKNOWN)
    draft.added.done.append(
        f"Trial {trial}: nothing says when it was sown, so its days count from {day}. "
        f"{how_to_say(trial)} corrects that."
    )
    return day


def set_true_sowing(draft: Draft, trial: str, sown: dt.date) -> None:
    """The flights that were dated from a stand-in move with it."""
    if is_stand_in(draft, trial):
        for name, day in _counted_flights(draft, trial).items():
            draft.editor.set(("flights", name, "date"), sown + dt.timedelta(day))
        del (tags := draft.editor.get("trials", trial, "tags"))[SOWING]
        if not tags:
            del draft.editor.get("trials", trial)["tags"]
        now = draft.so_far().flights
        moved = {name: now[name] for name in draft.params.flights}
        draft.params = draft.params.model_copy(update={"flights": moved})
    draft.set_sown(trial, sown)


def _counted_flights(draft: Draft, trial: str) -> dict[str, int]:
    names = draft.editor.get("flights") or ()
    found = (re.match(rf"{re.escape(trial)}_day(\d+)", str(name)) for name in names)
    return {own.string: int(own[1]) for own in found if own}
