"""What a model is made of. Stored with its weights, and readable without torch."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hyrs.errors import HyrsError
from hyrs.paths import MODEL_CARD

FORMAT_VERSION = 1
WEIGHTS = "weights.safetensors"
REPLAY = "replay.safetensors"
FULL = "full"
BEFORE = "before"  # The parent model's head, kept as it was.


@dataclass(frozen=True)
class Variant:
    """Which parts of the paper a head was trained with."""

    title: str
    dol: bool = True
    hul: bool = True
    hml: bool = True  # Has an effect only when classes are added.


VARIANTS = {
    "base": Variant("Base model", dol=False, hul=False),
    "dol": Variant("DOL only", hul=False),
    "hul": Variant("HUL only", dol=False),
    BEFORE: Variant("Before the increment"),
    "no-hml": Variant("Without HML", hml=False),
    FULL: Variant("HyRS"),
}


@dataclass(frozen=True)
class HeadConfig:
    stages: int = 1
    channels: int = 64  # Of the samples taken inside a box.
    dynamic_channels: int = 16
    width: int = 160
    hidden: int = 320
    attention_heads: int = 0
    context: float = 1.3  # The sampled area, as a multiple of the box's sides.
    embedding: int = 32
    curvature: float = 0.1


@dataclass(frozen=True)
class ModelConfig:
    classes: tuple[str, ...]
    recipe: str = "fast"
    head: HeadConfig = field(default_factory=HeadConfig)
    variants: tuple[str, ...] = (FULL,)
    random_boxes: int = 0  # Per 800 x 800 px, for a recipe with no proposer.
    new_classes: tuple[str, ...] = ()  # Those that the latest increment added.
    towers: tuple[tuple[str, ...], ...] = ()  # Classes of the first task, then of each lesson.
    lessons: int = 0  # How many times it was taught or incremented, in the fast recipe.
    resolution: float | None = None  # Metres a pixel of the training images, where that is known.
    training: dict[str, Any] = field(default_factory=dict)  # Settings, for the record.

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"


def read_config(folder: Path) -> ModelConfig:
    try:
        card = json.loads((folder / MODEL_CARD).read_text(encoding="utf-8"))
        if (version := card["format_version"]) > FORMAT_VERSION:
            raise HyrsError(
                f"The model in {folder} has format {version}, and this HyRS reads up to "
                f"{FORMAT_VERSION}. Upgrade HyRS."
            )
        return ModelConfig(
            tuple(card["classes"]),
            card["recipe"],
            HeadConfig(**card["head"]),
            tuple(card["variants"]),
            card["random_boxes"],
            tuple(card["new_classes"]),
            tuple(map(tuple, card["towers"])),
            card["lessons"],
            card["resolution"],
            card["training"],
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, error) from error


def damaged(folder: Path, error: Exception) -> HyrsError:
    return HyrsError(f"The model in {folder} is damaged ({error}). Copy or train it again.")
