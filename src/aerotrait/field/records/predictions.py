"""Naming the variable of a prediction, and knowing one again, so that it never counts as measured.

The mark is in the name, since that is all that every database and spreadsheet keeps.
"""

import re
import unicodedata

import xxhash

from aerotrait.field.tables.names import name_key

COLLECTOR = "aerotrait"
"""Who is said to have observed a prediction."""
SHORT_LENGTH = 16
"""The longest name that DeltaBreed gives a variable."""
_SHORT_MARK = "aeroPred_"


def prediction_name(trait: str) -> str:
    """The variable that holds a trait's predictions.

    >>> prediction_name("height")
    'height predicted by aerotrait'
    """
    return f"{trait} predicted by {COLLECTOR}"


def short_prediction_name(trait: str) -> str:
    """The same in 16 plain characters. A name that is cut ends in a digest of the whole.

    >>> short_prediction_name("height"), len(short_prediction_name("height of the ear"))
    ('aeroPred_height', 16)
    """
    room = SHORT_LENGTH - len(_SHORT_MARK)
    plain = re.sub("[^A-Za-z0-9_]", "", unicodedata.normalize("NFKD", trait))
    if plain != trait or len(plain) > room:
        plain = plain[: room - 3] + xxhash.xxh3_64_hexdigest(trait.encode())[:3]
    return _SHORT_MARK + plain


def is_prediction(name: str, collector: str | None = None) -> bool:
    """Whether a variable's name, or an observation's collector, marks a prediction of ours.

    Others' predictions, such as protein by NIR, are what their owners measure by.

    >>> is_prediction("Height.predicted.by.aerotrait|CO_321:0000001"), is_prediction("aeroPred_ht")
    (True, True)
    >>> is_prediction("Predicted protein"), is_prediction("height", collector="aerotrait")
    (False, True)
    """
    key = name_key(name)
    marked = (COLLECTOR in key and "predicted" in key) or name_key(_SHORT_MARK) in key
    return marked or name_key(collector or "") == COLLECTOR
