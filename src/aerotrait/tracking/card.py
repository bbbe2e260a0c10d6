"""What a stored model says about itself."""

from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, Field, GetPydanticSchema

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json
from aerotrait.core.formats import CARD_FORMAT, current_card, require_readable
from aerotrait.core.wording import SIMULATED, counted
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import SeasonAxis
from aerotrait.settings.schema.traits import Trait

# Inside an MLflow model's folder.
CONTENT = Path("data/content")
CARD = "card.json"
CODE = "code.zip"


StoredMetrics = Annotated[
    Metrics, GetPydanticSchema(lambda _, of: of(Annotated[dict[str, Any], AfterValidator(Metrics)]))
]


class Card(Settings):
    """A model's trait, feature recipe, accuracy and origin."""

    format: int = CARD_FORMAT
    name: str
    trait_name: str
    trait: Trait
    recipe: Recipe
    season_axis: SeasonAxis | None
    """Set for a model of the whole season."""
    plot_side_m: float | None
    """The side of a square as large as the plots it was trained on. None for tables."""
    texture_pixel_m: dict[str, float] = Field(default_factory=dict)
    """The pixel size that it was trained at, for each layer whose texture it was offered."""
    search: Search
    seed: int
    metrics: StoredMetrics
    simulated: bool
    method: int
    """The `METHOD` that it was trained by."""
    inputs: dict[str, str]
    """The digest of the code of each of the user's own estimators."""
    digest: str
    """Of the data, settings, method and inputs: it identifies the version."""
    data_digest: str
    commit: str

    @classmethod
    def read(cls, content: Path) -> Self:
        stored = read_json(content / CARD)
        require_readable(content / CARD, stored["format"], CARD_FORMAT)
        stored = current_card(stored)
        card: Self = restored(cls, stored | {"metrics": Metrics(stored["metrics"])})
        return card

    def tags(self) -> dict[str, str]:
        """What its runs and its version are labelled with."""
        return {
            "digest": self.digest,
            "data_digest": self.data_digest,
            "git_commit": self.commit,
            "trait": self.trait_name,
            "simulated": str(self.simulated).lower(),
        }


class Lineage(BaseModel):
    """The card of a model that a trial's measured plots have adapted."""

    format: int = CARD_FORMAT
    name: str
    parent: str
    """As NAME/3."""
    parent_digest: str
    trait_name: str
    trial: str
    whole_season: bool
    flights: dict[str, dict[str, Any]]
    """Each with its accuracy on the measured plots, as `measured` in map.json has it."""
    n_records: int
    inputs: dict[str, str]
    """The digests of the trial's plots and field books."""
    data_digest: str
    """Of the measurements."""
    digest: str
    """Of the parent, the measurements and the values: it identifies the version."""
    simulated: bool
    commit: str

    @classmethod
    def read(cls, content: Path) -> Self:
        stored = read_json(content / CARD)
        require_readable(content / CARD, stored["format"], CARD_FORMAT)
        return cls(**stored)

    @property
    def origin(self) -> str:
        plots = counted(self.n_records, "measured plot")
        return f"Adapted from {self.parent} to the trial {self.trial}, by {plots}."

    @property
    def only_for(self) -> str:
        return f"{self.name} was adapted to the trial {self.trial}, and holds for no other."

    def tags(self) -> dict[str, str]:
        *_, last = self.flights.values()
        return {
            "digest": self.digest,
            "data_digest": self.data_digest,
            "git_commit": self.commit,
            "trait": self.trait_name,
            "simulated": str(self.simulated).lower(),
            "parent": self.parent,
            "parent_digest": self.parent_digest,
            "trial": self.trial,
            "records": str(self.n_records),
            "accuracy": last["summary"] + f" [{SIMULATED}]" * self.simulated,
            "decision": self.origin,
        }


def read_card(content: Path) -> Card | Lineage:
    return (Lineage if "parent" in read_json(content / CARD) else Card).read(content)


def restored(kind: Any, value: Any) -> Any:
    """Stored settings as their type. They were valid then, so today's rules are not applied."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Annotated, Union, UnionType):
        tried = (restored(each, value) for each in (parts[:1] if origin is Annotated else parts))
        return next((each for each in tried if each is not value), value)
    if isinstance(value, list) and origin in (list, tuple):
        return origin(restored(parts[0], item) for item in value)
    if isinstance(value, dict) and origin is dict:
        return {key: restored(parts[1], item) for key, item in value.items()}
    if not (isinstance(value, dict) and (fields := getattr(kind, "model_fields", None))):
        return value
    # Going on without a setting could give plausible wrong values.
    if unknown := sorted(value.keys() - fields.keys()):
        raise AerotraitError(f"The model has the setting {listing(unknown)}. Upgrade aerotrait.")
    return kind.model_construct(**{k: restored(fields[k].annotation, v) for k, v in value.items()})
