"""The `experiments` section: which trait is learned from which flights."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from aerotrait.settings.schema.base import FlightChoice, Name, as_list
from aerotrait.settings.schema.satellite import WITHIN_DAYS, Labels
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import Season


class Experiment(Search):
    """A trait, its flights and a search. It yields one registered model of the same name."""

    trait: Name | None = None
    """The trait to learn. The default is the experiment's own name."""
    flights: FlightChoice | None = None
    """Names of flights or trials, or a filter on tags such as `{year: 2025}`. The default is all
    flights."""
    combine: Literal["rows", "season"] | None = None
    """With several flights of a trial: one sample per plot and flight, or one per plot with
    features from the whole season. The default is rows for a trait measured repeatedly."""
    within_days: int = Field(7, ge=0)
    """How far a repeated measurement may lie from the flight it is matched to. With `scenes`,
    how far a record or flight may lie from its scene, and the default is 6."""
    season: Season = Season()
    """The axis and cut-off of season features."""
    scenes: Name | None = None
    """An entry of `scenes`, to learn from its satellite pixels in place of flights."""
    trials: Annotated[list[Name] | None, BeforeValidator(as_list)] = None
    """With `scenes`: the trials whose records are used. The default is all trials."""
    labels: Labels | None = None
    """With `scenes`: train on a drone experiment's predictions, averaged over each pixel."""

    @model_validator(mode="before")
    @classmethod
    def _days_to_a_scene(cls, given: Any) -> Any:
        satellite = isinstance(given, dict) and given.get("scenes")
        return {"within_days": WITHIN_DAYS, **given} if satellite else given

    @model_validator(mode="after")
    def _flights_or_scenes(self) -> Self:
        if not self.scenes and (self.labels or self.trials):
            raise ValueError("labels and trials go with scenes. Name the scenes, or remove them.")
        if self.scenes and (self.flights or self.combine == "season"):
            raise ValueError(
                "With scenes, each record takes its nearest scene. Set flights and combine to null."
            )
        held = self.validation
        by_field = held.group or held.leave_out or held.scheme == "auto"
        if self.labels and (not by_field or held.buffer_m or self.repeat_over):
            raise ValueError(
                "With labels, whole fields are held out. Write validation: {group: trial}, or the "
                "tag that names the field, and leave out buffer_m and repeat_over."
            )
        return self

    def search(self) -> Search:
        """The part that concerns the model search alone."""
        return Search(**{key: getattr(self, key) for key in Search.model_fields})
