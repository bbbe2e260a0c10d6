"""The `scenes` and `scene_maps` sections, and the labels that flights give to satellite pixels."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from aerotrait.settings.schema.base import InputPath, Name, Settings, Text, as_list
from aerotrait.settings.schema.features import DEFAULT_INDICES
from aerotrait.settings.schema.maps import Period, Reference
from aerotrait.settings.schema.texture import Texture
from aerotrait.settings.schema.trials import PlotLayer

SENTINEL_BANDS = {
    **{"B02": "blue", "B03": "green", "B04": "red"},
    **{"B05": "rededge", "B06": "rededge2", "B07": "rededge3"},
    **{"B08": "nir", "B8A": "nir2", "B11": "swir1", "B12": "swir2"},
}
"""The bands that are read, and what formulas call them."""
WITHIN_DAYS = 6
MARGIN_PX = 16
"""What is clipped around the plots, for the widest texture window."""


class Archive(Settings):
    """Where Sentinel-2 L2A scenes come from, and how their pixels are read."""

    folder: InputPath | None = None
    """A folder of SAFE products, zipped or not, or of GeoTIFFs with the date in their path."""
    stac: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    """In place of `folder`: the address of a STAC API."""
    collection: Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)] = [
        "sentinel-2-c1-l2a",
        "sentinel-2-l2a",
    ]
    """The collections to search in `stac`. Each gives the scenes that those before it lack."""
    refresh: int = 0
    """Scenes found in `stac` are pinned. Change this number to search again."""
    bands: Annotated[list[Text] | None, BeforeValidator(as_list)] = None
    """For GeoTIFFs without band descriptions, the bands in order: `[B02, B03, B04, B08, SCL]`."""
    offset: Literal[0, -1000] | None = None
    """Reflectance is (stored number + offset) / 10000. This decides the scenes whose metadata and
    values do not. A scene without reliable metadata whose values contradict it is refused."""
    clear_classes: list[Annotated[int, Field(ge=1, le=11)]] = Field([4, 5, 6], min_length=1)
    """The classes of the SCL band that count as clear: vegetation, bare ground and water."""
    cloud_margin_m: float = Field(20, ge=0, le=1000)
    """Pixels this close to a cloud or its shadow are masked too."""
    assume_clear: bool = False
    """Use scenes that come without any cloud mask."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.folder is None) == (self.stac is None):
            raise ValueError("Give either folder or stac, and not both.")
        if self.stac and re.match(r"https?://[^/]*@", self.stac):
            raise ValueError("Take the login out of stac, as params.yaml is shared. Use ~/.netrc.")
        return self


class SceneSource(Archive):
    """Sentinel-2 scenes, and the features that their pixels give."""

    indices: Annotated[list[Text], BeforeValidator(as_list)] = [*DEFAULT_INDICES, "bgratio", "ndmi"]
    """The family `vi`, named as in `features.indices`. Those that the bands allow are given."""
    nir: Literal["B08", "B8A"] = "B08"
    """The band that `nir` means in indices and texture."""
    rededge: Literal["B05", "B06", "B07"] = "B05"
    """The band that `rededge` means in an index that has only one red edge."""
    texture: Texture = Texture()
    """The family `texture`: eight moving-window measures, by default of `nir`."""

    def archive(self) -> Archive:
        """The part that decides the clips."""
        return Archive(**{key: getattr(self, key) for key in Archive.model_fields})


class Labels(Settings):
    """Train on a drone model's predictions. A bare name stands for `{experiment: NAME}`."""

    experiment: Name
    """The experiment whose flights and settings give the labels."""
    pixels: Literal["all", "quadrats"] = "all"
    """Train on every well-covered pixel, or only on those that hold a measured plot."""
    boundaries: PlotLayer | None = None
    """The fields' outlines. Only pixels wholly inside one are labelled. The default is each
    mosaic's extent, which then has to be one field."""
    cells_per_side: int = Field(5, ge=1, le=100)
    """A pixel's label is the mean of this many by this many predictions, each for a square of the
    plots' size. Half-metre quadrats tile a pixel at 20."""
    min_cover: float = Field(0.8, gt=0, le=1)
    """The share of those predictions that must exist and lie in the drone model's domain."""
    max_pixels: int = Field(20_000, ge=100)
    """With more labelled pixels than this, a random sample of this size is trained on."""
    compare: bool = True
    """Also train the drone-only and satellite-only models on the same folds, and compare them."""

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        return {"experiment": given} if isinstance(given, str) else given


class SceneMap(Settings):
    """Registered satellite models applied to parcels, which need no flight and no record."""

    parcels: PlotLayer
    """The boundaries. `buffer_m` keeps mixed edge pixels out of the means, not out of the area."""
    between: Period
    """Every scene from the first of these days to the second is scored."""
    scenes: Name | None = None
    """An entry of `scenes`. The default is the only one."""
    models: Annotated[list[Reference] | None, BeforeValidator(as_list)] = None
    """NAME for its champion, NAME@alias or NAME/3. The default is every satellite experiment's."""
    min_clear: float = Field(0.8, gt=0, le=1)
    """The share of a parcel that must be clear for it to get a mean and a total."""
    field_tags: Annotated[list[Text], BeforeValidator(as_list)] = ["field", "parcel"]
    """The tags that name single fields. A model validated by one of them takes a parcel's interval
    from its held-out fields' errors, and any other the mean of the pixels' bounds."""
