"""The judgements that many steps make, and must make alike."""

from typing import Any

_MOST = 0.5

LONGEST_SEASON_DAYS = 400
"""From sowing to a trial's last flight or event."""

# How far apart two dates are of different seasons depends on what a wrong answer costs.
FLIGHT_APART_DAYS = 270
"""`add` does not guess that a flight so far from a trial's others belongs to it."""
RECORD_APART_DAYS = 300
"""A record so far from every flight is listed as unused."""
TRIAL_SPAN_DAYS = 330
"""A trial that the user wrote is refused only when its flights span more."""
PAUSE_BETWEEN_SEASONS_DAYS = 200
"""Longer than a winter without visits, and shorter than from one harvest to the next spring."""


def is_most(share: Any) -> Any:
    """Whether a share, or each of an array's, is most of the whole.

    >>> is_most(0.51), is_most(0.5)
    (True, False)
    """
    return share > _MOST


def is_few(share: Any) -> Any:
    """Whether the rest is most of the whole. Exactly half is neither most nor few.

    >>> is_few(0.49), is_few(0.5)
    (True, False)
    """
    return share < _MOST
