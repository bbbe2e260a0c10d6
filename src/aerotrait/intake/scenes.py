"""Adding Sentinel-2 products to an entry of `scenes`."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.sentinel.folders import (
    SUFFIXES,
    folder_products,
    is_band_file,
    products_among,
)
from aerotrait.intake.draft import Draft
from aerotrait.intake.ledger import files_in
from aerotrait.settings import paths

_FIRST_NAME = "sentinel2"


def add_scenes(draft: Draft, given: Sequence[Path], in_place: bool) -> set[Path]:
    """Add the products among the files and folders, and say which files are theirs."""
    files: set[Path] = set()
    places = {}
    for start in (path for path in given if path.is_dir() or path.suffix.lower() in SUFFIXES):
        found = products_among(files_in(start) if start.is_dir() else [start])
        files.update(found)
        for product in found.values():
            # One scene may be clipped for several sites, so the folders above it keep them apart.
            above = _absolute(start).parent
            places[product] = (
                product.parent.relative_to(above) if above in product.parents else Path()
            )
    if not places:
        return files
    name, folder = _entry(draft, list(places))
    bands = draft.params.scenes[name].bands if folder else None
    if not (usable := [product for product in places if _is_usable(draft, product, bands)]):
        return files
    if new := [product for product in usable if not (folder and _has(draft, folder, product))]:
        if in_place or all(map(draft.intake.holds, new)):
            folder = draft.intake.take(_shared_folder(name, folder, new), Path(), in_place=True)
        else:
            folder = _copy_target(draft, name, folder)
            for product in new:
                draft.intake.take(product, folder / places[product])
        draft.editor.set(("scenes", name, "folder"), folder)
    draft.ledger.account_for(*usable)
    draft.added.done.append(
        f"Scenes {name}: {len(new)} new of {len(usable)} Sentinel-2 products or band files. "
        f"An experiment learns from them with `scenes: {name}`."
    )
    return files


def _entry(draft: Draft, products: list[Path]) -> tuple[str, Path | None]:
    """The entry that products go to, and its folder if it is there already."""
    entries = draft.params.scenes
    folders = {name: _absolute(own.folder) for name, own in entries.items() if own.folder}
    holding = [name for name, own in folders.items() if any(_has(draft, own, p) for p in products)]
    name, *others = [draft.hints.name] if draft.hints.name else holding or folders or [_FIRST_NAME]
    if others or name in entries.keys() - folders.keys():
        raise AerotraitError(
            f"It is not clear where these scenes go, as params.yaml has {listing(entries)}. Choose "
            "a --name: that of an entry of `scenes` with a folder, or a new one."
        )
    return name, folders.get(name)


def _is_usable(draft: Draft, product: Path, bands: list[str] | None) -> bool:
    """One product that cannot be read would stop every other in its folder."""
    try:
        # A file of one band makes a scene only with the others.
        return is_band_file(product) or bool(folder_products(product, bands))
    except AerotraitError as error:
        draft.ask(f"{product.name} was not added. {error}", product)
        return False


def _has(draft: Draft, folder: Path, product: Path) -> bool:
    """Whether a folder holds a product, or a copy of it."""
    if product.is_relative_to(folder):
        return True
    cache, namesakes = draft.project.cache, folder.rglob(glob.escape(product.name))
    return any(input_digest(own, cache) == input_digest(product, cache) for own in namesakes)


def _copy_target(draft: Draft, name: str, folder: Path | None) -> Path:
    """The entry's folder from the project's root. The user's own folders are never written to."""
    if folder is None:
        return paths.FLIGHTS / name
    is_product = folder.is_file() or folder.suffix == ".SAFE"
    if is_product or not draft.intake.holds(folder) or paths.SIMULATED in folder.parts:
        raise AerotraitError(
            f"The scenes {name} are read in place, from {folder}. Put the new ones with them and "
            "add them --in-place, or start another entry with --name."
        )
    return folder.relative_to(_absolute(draft.project.root))


def _shared_folder(name: str, folder: Path | None, products: list[Path]) -> Path:
    """The one folder of an entry. All in it is read, and a drone mosaic would pass for a scene."""
    members = {*products, *([folder] if folder else [])}
    if len({member.anchor for member in members}) == 1:
        shared = Path(os.path.commonpath(members))
        rasters = (path for path in shared.rglob("*") if path.suffix.lower() in SUFFIXES)
        if all(members & {path, *path.parents} or path.name[0] == "." for path in rasters):
            return shared
    raise AerotraitError(
        f"To stay in place, the scenes {name} need one folder with no other rasters or zip files"
        f"{f', and the earlier ones are in {folder}' if folder else ''}. Move them together and "
        "add the folder; or add these without --in-place, or with a new --name."
    )


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
