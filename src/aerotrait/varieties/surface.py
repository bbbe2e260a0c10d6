"""The smooth field trend: the PS-ANOVA P-spline surface of SpATS.

Rodriguez-Alvarez, Boer, van Eeuwijk and Eilers 2018, Spatial Statistics 23:52-71.
"""

import numpy as np

from aerotrait.varieties.design_matrix import FIXED

MOST_SEGMENTS = 40
# Along fewer lines than this there is no curve to find.
_FEWEST_LINES = 4


class _Axis:
    """Each array has a row for each plot. `smooth` is divided by the root of its penalty."""

    def __init__(self, positions: np.ndarray, fitted: np.ndarray, most_segments: int) -> None:
        lines = np.unique(positions[fitted])
        if len(lines) < _FEWEST_LINES:
            self.constant, self.line = 1.0, np.zeros((len(positions), 1))
            self.smooth = self.nested = np.zeros((len(positions), 0))
            self.nested_penalty = np.zeros(0)
            return
        segments = min(most_segments, 2 * -(-len(lines) // 4))
        along = ((positions - lines[0]) / (lines[-1] - lines[0])).clip(0, 1)
        size = segments + 3
        self.line = (along[:, None] - 0.5) * segments / np.sqrt(size * (size**2 - 1) / 12)
        smooth, penalty = _wiggles(along, segments)
        self.constant, self.smooth = size**-0.5, smooth / np.sqrt(penalty)
        self.nested, self.nested_penalty = _wiggles(along, segments // 2)


def surface_terms(
    row: np.ndarray, column: np.ndarray, fitted: np.ndarray, segments: int
) -> dict[str, np.ndarray]:
    """The fixed plane and the five smooth terms, with knots that span the `fitted` plots."""
    rows, columns = (_Axis(own, fitted, segments) for own in (row, column))
    penalty = np.add.outer(columns.nested_penalty, rows.nested_penalty).ravel()
    products = (columns.nested[:, :, None] * rows.nested[:, None, :]).reshape(len(row), -1)
    products /= np.sqrt(penalty)
    plane = [columns.line * rows.constant, rows.line * columns.constant, columns.line * rows.line]
    return {
        FIXED: np.hstack(plane),
        "f(column)": columns.smooth * rows.constant,
        "f(row)": rows.smooth * columns.constant,
        "f(column):row": columns.smooth * rows.line,
        "column:f(row)": rows.smooth * columns.line,
        "f(column):f(row)": products,
    }


def _wiggles(along: np.ndarray, segments: int) -> tuple[np.ndarray, np.ndarray]:
    """What second differences penalise of the cubic B-splines over 0 to 1, and by how much."""
    distance = np.abs(along[:, None] * segments - np.arange(-1, segments + 2))
    splines = ((2 - distance).clip(0) ** 3 - 4 * (1 - distance).clip(0) ** 3) / 6
    differences = np.diff(np.eye(segments + 3), 2, axis=0)
    penalty, vectors = np.linalg.eigh(differences.T @ differences)
    return splines @ vectors[:, 2:], penalty[2:]
