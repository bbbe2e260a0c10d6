"""The `traits` section: what is measured by hand."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from aerotrait.settings.schema.base import Settings, Text, as_list


def _score(value: object) -> object:
    # YAML reads an unquoted true or false as a boolean, which would pass for 1 or 0.
    return str(value).lower() if isinstance(value, bool) else value


Scores = Annotated[list[Annotated[float | str, BeforeValidator(_score)]], BeforeValidator(as_list)]
Better = Literal["higher", "lower"] | FiniteFloat


class Trait(Settings):
    """A measured quantity, or a score binned into ordered classes."""

    column: Text | None = None
    """Its column in the field books. The default is the trait's own name."""
    unit: str = ""
    """Shown beside values. A field book that states another unit is an error."""
    range: tuple[float, float] | None = None
    """The possible values. A record outside is an error; a prediction outside is flagged."""
    classes: dict[Text, Scores] | None = None
    """Each class, lowest first, with the scores it holds."""
    missing: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Codes that stand for a missing value of this trait, such as 0 or -9."""
    repeated: bool | None = None
    """Whether it changes through the season, so that a record belongs to the nearest flight only.
    The default tells from the dates of the records."""
    # Unset, it is left out of a model's card, which then keeps its format and its digest.
    better: Better | None = Field(None, exclude_if=lambda own: own is None)
    """`higher`, `lower`, or a target value. Rank 1 is the best. The default is `higher`."""

    @model_validator(mode="after")
    def _ordered_range(self) -> Self:
        if self.range and not self.range[0] < self.range[1]:
            raise ValueError("range must be [lowest, highest].")
        return self

    @model_validator(mode="after")
    def _separate_classes(self) -> Self:
        if self.classes is None:
            return self
        if len(self.classes) < 2:
            raise ValueError("classes needs at least two classes.")
        counts = Counter(score for scores in self.classes.values() for score in set(scores))
        if shared := [str(score).removesuffix(".0") for score, n in counts.items() if n > 1]:
            raise ValueError(f"The score {shared[0]} is in two classes. Keep it in one.")
        return self
