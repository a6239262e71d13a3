"""What a recipe is, and the task that it is given."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch

from hyrs.config import WEIGHTS, ModelConfig
from hyrs.config.card import settings_digest
from hyrs.config.model import Design
from hyrs.config.schema import Count, plain
from hyrs.data.labels.dataset import Sample
from hyrs.model.network import Network
from hyrs.paths import file_digest
from hyrs.training.incremental.bank import Bank
from hyrs.training.loop import Schedule
from hyrs.training.views.render import ViewSpec

CALIBRATION_IMAGES = 24
DESIGN = tuple(field.name for field in fields(Design))


@dataclass(frozen=True)
class Schedules:
    head: Schedule
    proposer: Schedule | None = None


@dataclass(frozen=True, kw_only=True)
class Recipe(Design, ABC):
    """A model's design, and how to train it. Every field is a setting of `hyrs train --config`."""

    name: ClassVar[str]
    trains_variants: ClassVar[bool]  # Whether one training can give the heads of the ablations.

    views: tuple[ViewSpec, ...]
    first: Schedules
    increment: Schedules  # Of each later task.
    epochs: Count = 0  # Unless 0, it decides the head's steps.

    def __post_init__(self) -> None:
        if not self.views:
            raise ValueError("give at least one of views")

    @abstractmethod
    def train(
        self, task: "Task", device: torch.device, checkpoints: Path
    ) -> tuple[Network, Bank | None]:
        """The task's model and, if it can take lessons, the vectors that it replays in them."""

    def with_steps(self, steps: int) -> Self:
        """With every stage this long."""
        first, increment = (
            Schedules(replace(s.head, steps=steps), s.proposer and replace(s.proposer, steps=steps))
            for s in (self.first, self.increment)
        )
        return replace(self, first=first, increment=increment, epochs=0)

    def schedules(self, incremental: bool, images: int) -> Schedules:
        chosen = self.increment if incremental else self.first
        steps = math.ceil(self.epochs * images / chosen.head.batch) or chosen.head.steps
        return replace(chosen, head=replace(chosen.head, steps=steps))


@dataclass(frozen=True)
class Task:
    protocol: str
    number: int
    samples: Sequence[Sample]  # With only the labels that this task may see.
    classes: tuple[str, ...]  # Those that it introduces.
    recipe: Recipe
    variants: tuple[str, ...]
    seed: int = 0
    parent: Path | None = None  # The model of the task before.

    @property
    def schedules(self) -> Schedules:
        return self.recipe.schedules(self.parent is not None, len(self.samples))

    @cached_property
    def record(self) -> dict[str, Any]:
        """For the model's card, which has the design already."""
        return {
            "protocol": self.protocol,
            "task": self.number,
            "images": len(self.samples),
            "seed": self.seed,
            "settings": {k: v for k, v in plain(self.recipe).items() if k not in DESIGN},
            "parent": self.parent and file_digest([self.parent / WEIGHTS]),
        }

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two tasks exactly when one may resume from the other's checkpoints."""
        facts = self.record, self.recipe.name, plain(self.recipe), self.classes, self.variants
        digest = hashlib.sha256(settings_digest(facts).encode())
        for sample in self.samples:
            labels, scene = sample.labels, sample.open()
            image = sample.name, sample.resolution, scene.fingerprint, scene.reading
            digest.update(repr((image, labels.names, labels.kinds.tolist())).encode())
            digest.update(labels.boxes_xyxy.tobytes())
        return digest.hexdigest()[:16]

    def new_network(self, device: torch.device) -> Network:
        """The untrained model of a first task."""
        recipe, stated = self.recipe, [s.resolution for s in self.samples if s.resolution]
        design = {name: getattr(recipe, name) for name in DESIGN}
        design["proposals"] = recipe.proposals.untaught().grown(self.classes)
        resolution = float(f"{np.median(stated):.3g}") if stated else None
        config = ModelConfig(
            self.classes, recipe.name, self.variants, resolution=resolution, **design
        )
        network, side = Network(config).to(device), recipe.views[0].max_side
        spread = self.samples[:: max(1, len(self.samples) // CALIBRATION_IMAGES)]
        network.backbone.prepare(s.open().pixels[:side, :side] for s in spread[:CALIBRATION_IMAGES])
        return network
