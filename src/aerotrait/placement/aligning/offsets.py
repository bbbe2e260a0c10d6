"""How a layer lies against another: a shift, with a small turn and stretch."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Offset:
    """What belongs at a place shows `shift + twist × place` from it."""

    shift: complex = 0j
    twist: complex = 0j
    """The real part stretches, and the imaginary part turns, in radians."""

    def at(self, places: np.ndarray | complex) -> np.ndarray:
        return np.asarray(self.shift + self.twist * places)

    def then(self, other: "Offset") -> "Offset":
        factor = 1 + other.twist
        return Offset(self.shift * factor + other.shift, (1 + self.twist) * factor - 1)

    def undone(self) -> "Offset":
        return Offset(-self.shift / (1 + self.twist), 1 / (1 + self.twist) - 1)

    def against(self, other: "Offset") -> "Offset":
        """Where both are from one place, this one from the other."""
        return other.undone().then(self)


def about(place: complex, shift: complex, twist: complex) -> Offset:
    """From the shift at some place."""
    return Offset(shift - twist * place, twist)


def middle_of(offsets: list[Offset], place: complex) -> Offset:
    """The median of each part, at a place that all of them were measured near."""
    parts = np.array([(own.at(place), own.twist) for own in offsets])
    medians = np.median(parts.real, axis=0) + 1j * np.median(parts.imag, axis=0)
    return about(place, *medians.tolist())
