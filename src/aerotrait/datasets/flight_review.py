"""What a user needs to judge a flight's features: its coverage, and how its masks came out."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from aerotrait.core.errors import listing
from aerotrait.core.files import write_json
from aerotrait.features.coverage import enough
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.review import review_masks
from aerotrait.settings.feature_names import valid_columns

log = logging.getLogger(__name__)


def write_review(mosaics: Mosaics, table: pd.DataFrame, folder: Path, asked: bool = True) -> None:
    """Write a preview of each mask, and review.json if it was `asked` for or has news."""
    shares = valid_columns(table).items()
    covered = {layer: int(enough(table[own], mosaics.layers).sum()) for layer, own in shares}
    masks: list[dict[str, Any]] = []
    for mask in review_masks(mosaics, cover="cover" in table):
        picture = f"mask_{mask.applies_to[0]}.png"
        # With a palette, it takes under a third of the room.
        shown = Image.fromarray(mask.preview).quantize(method=Image.Quantize.FASTOCTREE)
        shown.save(folder / picture, compress_level=1)
        about = {key: getattr(mask, key) for key in ("applies_to", "method", "thresholds")}
        masks.append({**about, "preview": picture})
        if accuracy := mask.accuracy:
            masks[-1]["accuracy"] = {k: v for k, v in asdict(accuracy).items() if v == v}  # no NaN
            log.info(
                "The mask of %s agrees with %.0f%% of the reference points (kappa %.2f).",
                *(listing(mask.applies_to), 100 * accuracy.overall_accuracy, accuracy.kappa),
            )
    is_masked = any(own["applies_to"] != ("cover",) or "accuracy" in own for own in masks)
    if not (asked or is_masked) and masks and set(covered.values()) == {len(table)}:
        return
    write_json({"plots": len(table), "covered": covered, "masks": masks}, folder / "review.json")
