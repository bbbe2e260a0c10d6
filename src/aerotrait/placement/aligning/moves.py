"""The keys that move a flight's layers, and writing them into params.yaml."""

from dataclasses import asdict, dataclass
from typing import Any

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.pixel_grid import Placed
from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.schema.height import Points
from aerotrait.settings.schema.layers import INDEX, Layer, Layers, mask_raster

Movable = Layer | Points
_UNMOVED = {"shift_m": [0, 0], "turn_deg": 0, "stretch": 1}


@dataclass(frozen=True)
class Move:
    """A layer's `shift_m`, `turn_deg` and `stretch`."""

    shift_m: tuple[float, float] = (0.0, 0.0)
    turn_deg: float = 0.0
    stretch: float = 1.0

    @classmethod
    def of(cls, layer: Placed) -> "Move":
        return cls(layer.shift_m, layer.turn_deg, layer.stretch)

    def nudged(self, east_m: float, north_m: float) -> "Move":
        east, north = self.shift_m
        return Move((east + east_m, north + north_m), self.turn_deg, self.stretch)

    def rounded(self) -> "Move":
        """To what can be seen on the ground."""
        east, north = (round(float(metres), 3) + 0.0 for metres in self.shift_m)
        turn_deg = round(float(self.turn_deg), 3) + 0.0
        return Move((east, north), turn_deg, round(float(self.stretch), 5))

    def written(self) -> dict[str, Any]:
        own = self.rounded()
        return asdict(own) | {"shift_m": list(own.shift_m)}

    def applied_to(self, layer: Movable) -> Movable:
        return layer.model_copy(update=asdict(self.rounded()))


def movable(flight: Layers) -> dict[str, Movable]:
    """Everything of a flight that has a place on the ground, by key."""
    others = {"points": flight.points, "mask": mask_raster(flight.mask)}
    return flight.rasters() | {key: own for key, own in others.items() if own}


def nudge_flight(
    editor: ParamsEditor, name: str, flight: Layers, east_m: float, north_m: float
) -> None:
    """Move all the layers of a flight further than `flight` has them. The caller saves.

    A `ground` is of another day, and stays.
    """
    layers = {key: own for key, own in movable(flight).items() if key != "ground"}
    if not layers:
        raise AerotraitError(f"The flight {name} has no imagery to move.")
    for key, layer in layers.items():
        write_move(editor, name, key, Move.of(layer).nudged(east_m, north_m))


def write_move(editor: ParamsEditor, name: str, key: str, move: Move) -> None:
    """Set the move of a layer, by its key in `movable`. Keys that say nothing are left out."""
    inside = ("index", key.removeprefix(INDEX)) if key.startswith(INDEX) else (key,)
    own, common = editor.get("flights", name, *inside), editor.get("defaults", "flights", *inside)
    if own is None and isinstance(common, str):
        own = common
    # Other flights may share an anchored block, so it is copied.
    in_place = isinstance(own, dict) and bool(own) and not _is_anchored(own)
    block = own if in_place else {"file": own} if isinstance(own, str) else dict(own or {})
    inherited = [common, *getattr(block, "merge", ())]
    keys = {}
    for word, value in move.written().items():
        if value != _UNMOVED[word] or any(isinstance(o, dict) and word in o for o in inherited):
            keys[word] = value
        else:
            block.pop(word, None)
    if in_place:
        for word, value in keys.items():
            editor.set(("flights", name, *inside, word), value)
    else:
        editor.set(("flights", name, *inside), block | keys)


def _is_anchored(block: Any) -> bool:
    return bool(hasattr(block, "yaml_anchor") and block.yaml_anchor())
