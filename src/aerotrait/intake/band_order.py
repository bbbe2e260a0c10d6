"""The order of bands in stacks that do not say it: as before, or as their spectra show."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.header import Header
from aerotrait.imagery.spectra import Order, doubts, likely_order
from aerotrait.intake.draft import Draft, Hints
from aerotrait.settings.params import parse_settings

Bands = tuple[str, ...]


@dataclass(frozen=True)
class _Stack:
    camera: tuple[int, str, str]
    """The count of bands, their type and the program: all that a mosaic shows of its making."""
    medians: tuple[float, ...]
    order: Order | None

    @staticmethod
    def read(path: Path) -> "_Stack":
        header = Header(path)
        pixels = header.sample[: header.data_bands].reshape(header.data_bands, -1).astype(float)
        # Background is empty, negative, or the same in every band.
        pixels = pixels[:, (np.isfinite(pixels) & (pixels > 0)).all(axis=0)]
        pixels = pixels[:, np.ptp(pixels, axis=0) > 0]
        program = header.tags.get("TIFFTAG_SOFTWARE", "").partition(" ")[0]
        medians = tuple(np.median(pixels, axis=1)) if pixels.size else ()
        return _Stack((len(pixels), header.dtype.name, program), medians, likely_order(pixels))

    @property
    def shown(self) -> Bands | None:
        return self.order.bands if self.order and self.order.sure else None

    def objections(self, bands: Sequence[str]) -> set[object]:
        """What its spectra have against an order."""
        found: set[object] = set(doubts(dict(zip(bands, self.medians, strict=False))))
        pairs = zip(bands, self.shown or (), strict=False)
        return found | ({self.shown} if any(a not in (b, "skip") for a, b in pairs) else set())


class BandOrders:
    """For the `files` that are being added. The project's own flights are the memory."""

    def __init__(self, draft: Draft, files: list[Path]) -> None:
        self.draft, self.files = draft, files

    def of(self, file: Path) -> Sequence[str] | None:
        """The order to write. What it rests on is said, or else what is lacking."""
        draft, stack = self.draft, self._stacks.get(file)
        if given := draft.hints.bands:
            if stack and stack.shown in stack.objections(given):
                draft.ask(
                    f"The soil and leaves in the mosaics look like {','.join(stack.shown or ())}, "
                    f"and not {','.join(given)}. If that is so, add them again with those --bands."
                )
            return given
        if stack is None:
            return None
        flight, bands, earlier = self._remembered.get(stack.camera, (None, (), stack))
        if flight and stack.objections(bands) <= earlier.objections(bands):
            return self._said(bands, f"as in flight {flight}")
        shown = stack.shown or self._shown_by_others(stack)
        guess = ",".join(shown or (stack.order.bands if stack.order else ()))
        unlike = f", and are unlike those of flight {flight}" if flight else ""
        found = f"The multispectral files do not say which band is which{unlike}."
        question = f"{found} In which order are their {stack.camera[0]} bands?"
        if answer := draft.questions.answer(question, guess, lambda text: _read(text, stack)):
            return answer
        if shown and not flight:
            return self._said(shown, "going by the spectra of the soil and the leaves")
        likely = f"; their spectra suggest {guess}" if guess else ""
        draft.ask(f"{found} Add them again with --bands{likely}.")
        return None

    def _said(self, bands: Sequence[str], why: str) -> Sequence[str]:
        line = f"Bands: {', '.join(bands)}, {why} (--bands)."
        if line not in self.draft.added.done:
            self.draft.added.done.append(line)
        return bands

    def _shown_by_others(self, stack: _Stack) -> Bands | None:
        """Bare soil or a ripe crop settles nothing, but the camera's other flights may."""
        alike = (own for own in self._stacks.values() if own.camera == stack.camera)
        shown = {own.shown for own in alike if own.shown}
        return min(shown) if len(shown) == 1 and not stack.objections(min(shown)) else None

    @cached_property
    def _stacks(self) -> dict[Path, _Stack]:
        return {path: _Stack.read(path) for path in self.files}

    @cached_property
    def _remembered(self) -> dict[tuple[int, str, str], tuple[str, Sequence[str], _Stack]]:
        """For each of the cameras, its latest flight in the project, with its order."""
        found: dict[tuple[int, str, str], tuple[str, Sequence[str], _Stack]] = {}
        wanted, flights = {own.camera for own in self._stacks.values()}, self.draft.params.flights
        for name in sorted(flights, key=lambda name: flights[name].date, reverse=True):
            layer = flights[name].multispectral
            if layer and layer.bands and not wanted <= found.keys():
                with suppress(AerotraitError, OSError):  # it may not have been fetched
                    if (file := layer.input_files()[0]).is_file():
                        stack = _Stack.read(file)
                        found.setdefault(stack.camera, (name, layer.bands, stack))
        return found


def _read(text: str, stack: _Stack) -> list[str]:
    bands = parse_settings(Hints, {"bands": text}).bands or []
    if len([band for band in bands if band != "alpha"]) != stack.camera[0]:
        raise AerotraitError(f"Name {stack.camera[0]} bands, with skip for any not to be used.")
    return bands
