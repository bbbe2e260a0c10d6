"""What a stored model says about itself."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, GetPydanticSchema

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import SeasonAxis
from aerotrait.settings.schema.traits import Trait

CARD_FORMAT = 1
# Inside an MLflow model's folder.
CONTENT = Path("data/content")
CARD = "card.json"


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
    plot_side_m: float
    """The side of a square as large as the plots it was trained on."""
    texture_pixel_m: dict[str, float] = Field(default_factory=dict)
    """The pixel size that it was trained at, for each layer whose texture it was offered."""
    search: Search
    seed: int
    metrics: StoredMetrics
    simulated: bool
    digest: str
    """Of the data, settings and code: it identifies the version."""
    data_digest: str
    commit: str

    @classmethod
    def read(cls, content: Path) -> Self:
        stored = read_json(content / CARD)
        if stored["format"] > CARD_FORMAT:
            raise AerotraitError(
                f"The model {stored['name']} has format {stored['format']}, and this aerotrait "
                f"reads up to {CARD_FORMAT}. Upgrade aerotrait."
            )
        return cls.model_validate(stored)

    def tags(self) -> dict[str, str]:
        """What its runs and its version are labelled with."""
        return {
            "digest": self.digest,
            "data_digest": self.data_digest,
            "git_commit": self.commit,
            "trait": self.trait_name,
            "simulated": str(self.simulated).lower(),
        }
