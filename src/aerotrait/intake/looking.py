"""What `check` finds in one flight's imagery. Many flights are looked at in several processes."""

from dataclasses import dataclass, field
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.png import save_picture
from aerotrait.features.mosaics import usable
from aerotrait.imagery.describe import describe
from aerotrait.imagery.opening import keeping_small_files
from aerotrait.imagery.overview import Overview
from aerotrait.intake.previews import Preview
from aerotrait.settings.schema.layers import Layer


@dataclass(frozen=True)
class Look:
    """The layers to look at, the plots if they can be read, and the picture if one is wanted."""

    layers: dict[str, Layer]
    min_valid: float
    preview: Preview | None
    title: str
    picture: Path | None


@dataclass
class Seen:
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    drawn: bool = False


@keeping_small_files()
def look_at(look: Look) -> Seen:
    seen, views = Seen(), {}
    for key in look.layers:
        try:
            if own := _layer(look, key, seen.notes):
                views[key] = own
        except AerotraitError as error:
            seen.errors.append(str(error))
    if views and look.preview and look.picture:
        save_picture(look.preview.sheet(views, look.title), look.picture)
        seen.drawn = True
    return seen


def _layer(look: Look, key: str, notes: list[str]) -> dict[str, Overview]:
    layer, preview = look.layers[key], look.preview
    described = describe(layer, preview.plots if preview else None)
    first, *rest = described.lines()
    notes += [f"  {key}: {first}", *(f"  {line}" for line in rest)]
    if not preview or described.coverage is None:
        return {}
    mosaic, count = usable(described.mosaic, layer, preview.plots), len(preview.plots)
    poor = described.coverage.index[described.coverage < look.min_valid]
    lacking = f"; not {listing(poor)}" if len(poor) else ""
    notes.append(f"    covers {count - len(poor)} of {count} plots{lacking}")
    return preview.views(layer, mosaic, poor, described.quick_overview) if look.picture else {}
