"""Versions and aliases in the MLflow registry, which is the authority on both."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking import descriptions
from aerotrait.tracking.card import CODE, CONTENT, Card, Lineage, read_card
from aerotrait.tracking.origin import Origin
from aerotrait.tracking.runs import run_of_model
from aerotrait.tracking.store import Store

if TYPE_CHECKING:
    from aerotrait.tracking.packaged import PackagedModel

CHAMPION = "champion"
CHALLENGER = "challenger"
# The version that the pipeline made champion. Any other champion was chosen by a person.
AUTOMATIC_TAG = "aerotrait.automatic_champion"
# On a version that carries its code. Any other has yet to be upgraded.
PORTABLE_TAG = "aerotrait.portable"
# On an adapted model: whether a person has chosen that maps show its parent's own values.
_SET_ASIDE_TAG = "aerotrait.rolled_back"


def has_pin(aliases: Mapping[str, int], tags: Mapping[str, str]) -> bool:
    """Whether a person chose a model's champion, from its aliases and tags or a copy of them."""
    automatic = tags.get(AUTOMATIC_TAG, "").split()
    return CHAMPION in aliases and str(aliases[CHAMPION]) not in automatic


class Registered:
    """One model's name in the registry."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.client, self.name = store, store.client, name

    def entry(self) -> RegisteredModel | None:
        try:
            return self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def require(self) -> None:
        if self.entry() is None:
            raise AerotraitError(
                f'No model "{self.name}" is registered; `aerotrait run` registers them. '
                f"{suggestion(self.name, registered_names(self.store))}"
            )

    def versions(self) -> dict[int, ModelVersion]:
        # Names hold no quotes: see ModelReference.
        found = self.client.search_model_versions(f"name = '{self.name}'")
        return {int(v.version): v for v in sorted(found, key=lambda v: int(v.version))}

    def aliases(self) -> dict[str, int]:
        entry = self.entry()
        return {alias: int(n) for alias, n in sorted(entry.aliases.items())} if entry else {}

    def tags(self) -> dict[str, str]:
        entry = self.entry()
        return dict(sorted(entry.tags.items())) if entry else {}

    def set_tag(self, key: str, value: str) -> None:
        self.client.set_registered_model_tag(self.name, key, value)

    def set_alias(self, alias: str, version: int) -> None:
        self.client.set_registered_model_alias(self.name, alias, str(version))

    def tag_version(self, version: int, tags: dict[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, str(version), key, value)

    def version_with(self, digest: str) -> int | None:
        matches = (n for n, v in self.versions().items() if v.tags.get("digest") == digest)
        return next(matches, None)

    def add(self, folder: Path, tags: dict[str, str] | None = None, description: str = "") -> int:
        """Register the packaged model in `folder`, unless a version has its digest already."""
        card = read_card(folder / CONTENT)
        if (existing := self.version_with(card.digest)) is not None:
            return existing
        self.describe(card)
        run_id, origin = run_of_model(self.store, card, folder), Origin.read(folder / CONTENT)
        self.store.attach(run_id, folder, "model")
        source = f"{self.client.get_run(run_id).info.artifact_uri}/model"
        tags = card.tags() | (tags or {}) | origin.git_tags(card.commit)
        tags |= {PORTABLE_TAG: "true"} if (folder / CODE).exists() else {}
        description = description or descriptions.of_version(card, origin)
        created = self.client.create_model_version(
            self.name, source, run_id, tags, description=description
        )
        return int(created.version)

    def describe(self, card: Card | Lineage) -> None:
        """Enter the name if it is new, and describe it unless someone has."""
        if (entry := self.entry()) is None:
            self.client.create_registered_model(self.name, description=descriptions.of_model(card))
        elif not entry.description:
            self.client.update_registered_model(self.name, descriptions.of_model(card))

    def is_pinned(self) -> bool:
        return has_pin(self.aliases(), self.tags())

    def crown(self, version: int) -> None:
        """Make a version champion on the pipeline's decision."""
        # Both are listed meanwhile, so that being killed halfway cannot look like a pin.
        self.set_tag(AUTOMATIC_TAG, f"{self.aliases().get(CHAMPION, '')} {version}")
        self.set_alias(CHAMPION, version)
        self.set_tag(AUTOMATIC_TAG, str(version))

    def pin(self, version: int) -> None:
        """Make a version champion on a person's decision, which later training leaves alone."""
        self.resolve(ModelReference(self.name, None, version))
        self.set_tag(AUTOMATIC_TAG, "none")
        self.set_alias(CHAMPION, version)
        self.set_aside(False)

    @property
    def is_adapted(self) -> bool:
        return ModelReference(self.name, None, None).is_adapted

    def is_set_aside(self) -> bool:
        return self.tags().get(_SET_ASIDE_TAG) == "true"

    def set_aside(self, aside: bool = True) -> None:
        """Roll an adapted model back to its parent, on a person's decision."""
        if aside != self.is_set_aside():
            self.set_tag(_SET_ASIDE_TAG, str(aside).lower())

    def unpin(self) -> None:
        """Give the alias back to the latest version that the pipeline promoted, if there is one."""
        promoted = [n for n, v in self.versions().items() if v.tags.get("promoted") == "true"]
        if self.is_adapted:
            promoted = [n for alias, n in self.aliases().items() if alias == CHALLENGER]
            self.set_aside(False)
        if promoted:
            self.crown(promoted[-1])
        elif CHAMPION in self.aliases():
            self.client.delete_registered_model_alias(self.name, CHAMPION)

    def resolve(self, reference: ModelReference) -> int | None:
        """The version that a reference means today, or None for a model without a champion."""
        self.require()
        if reference.version is not None:
            if reference.version not in (versions := self.versions()):
                raise AerotraitError(
                    f"{self.name} has no version {reference.version}. "
                    f"Choose from: {listing(reversed(versions))}."
                )
            return reference.version
        aliases = self.aliases()
        if reference.alias not in aliases and reference.alias != CHAMPION:
            hint = suggestion(reference.alias, aliases)
            raise AerotraitError(f'{self.name} has no alias "{reference.alias}". {hint}')
        return aliases.get(str(reference.alias))

    @contextmanager
    def files(self, version: int) -> Iterator[Path]:
        """A version's folder, to read. Only a server's is fetched."""
        source = self.client.get_model_version_download_uri(self.name, str(version))
        with TemporaryDirectory() as scratch:
            target = None if source.startswith("file:") else scratch
            uri = self.client.tracking_uri
            yield Path(download_artifacts(source, dst_path=target, tracking_uri=uri))

    def card(self, version: int) -> Card:
        with self.files(version) as folder:
            return Card.read(folder / CONTENT)

    def load(self, version: int) -> "PackagedModel":
        # Registering, which happens on every `dvc repro`, need not import the estimators.
        from aerotrait.tracking.packaged import PackagedModel

        with self.files(version) as folder:
            return PackagedModel.load(folder / CONTENT)


def registered_names(store: Store) -> list[str]:
    return sorted(model.name for model in store.client.search_registered_models(max_results=1000))
