"""Train one task: the first from scratch, or a later one as an increment."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hyrs.data.dataset import Sample
from hyrs.model.backbone import Backbone
from hyrs.model.config import BEFORE, ModelConfig
from hyrs.model.head import Head
from hyrs.model.network import Network, save_network
from hyrs.paths import cache_dir
from hyrs.training import examples
from hyrs.training.dense import Crops, proposer_loss
from hyrs.training.features import cache_views, render_in_rounds
from hyrs.training.loop import fit
from hyrs.training.objective import head_loss
from hyrs.training.recipes import Recipe, Schedules
from hyrs.training.replay import add_model_labels
from hyrs.training.sampling import BalancedSampler

CALIBRATION_IMAGES = 24


@dataclass(frozen=True)
class Task:
    protocol: str
    samples: Sequence[Sample]  # With only the labels that this task may see.
    classes: tuple[str, ...]  # Those that it introduces.
    recipe: Recipe
    variants: tuple[str, ...]
    seed: int = 0
    steps: int | None = None
    parent: Network | None = None

    @property
    def schedules(self) -> Schedules:
        return self.recipe.schedules(self.parent is not None, len(self.samples), self.steps)

    @cached_property
    def settings(self) -> dict[str, object]:
        return {
            "protocol": self.protocol,
            "task": self.parent.config.training["task"] + 1 if self.parent else 1,
            "images": len(self.samples),
            "seed": self.seed,
            "views": [asdict(view) for view in self.recipe.views],
            "schedules": asdict(self.schedules),
            "objective": self.recipe.objective.used(incremental=self.parent is not None),
            "parent": self.parent.config.training["fingerprint"] if self.parent else None,
        }

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two tasks exactly when one may resume from the other's checkpoints."""
        facts = (
            self.settings,
            self.classes,
            self.variants,
            self.recipe.head,
            self.recipe.random_boxes,
        )
        digest = hashlib.sha256(repr(facts).encode())
        for sample in self.samples:
            digest.update(repr((sample.name, sample.bands, sample.path.stat().st_size)).encode())
            digest.update(repr(sample.labels.names).encode() + sample.labels.boxes_xyxy.tobytes())
        return digest.hexdigest()[:16]


def train_task(task: Task, out: Path, device: torch.device) -> None:
    """Write the trained model to `out`. Called again after a kill, it goes on where it was."""
    checkpoints = cache_dir(f"checkpoints/{task.fingerprint}")
    network = _initial_network(task, device)
    samples = add_model_labels(task.parent, task.samples) if task.parent else task.samples
    if network.proposer is None:
        draw = examples.from_random_boxes(network, samples, task.recipe)
    else:
        draw = _train_proposer(network, samples, task, checkpoints)
    for variant in task.variants:
        if variant != BEFORE:
            head = network.head(variant)
            trained = nn.ModuleList([head] if network.proposer else [head, network.backbone])
            checkpoint = checkpoints / f"Head ({variant}).safetensors"
            loss = partial(_head_batch_loss, head, draw, task)
            fit(trained, loss, task.schedules.head, checkpoint, task.seed)
    training = {**task.settings, "fingerprint": task.fingerprint}
    network.config = replace(network.config, training=training)
    save_network(network, out)
    shutil.rmtree(checkpoints)


def _initial_network(task: Task, device: torch.device) -> Network:
    torch.manual_seed(task.seed)
    if task.parent:
        return task.parent.grown(task.classes, task.variants)
    recipe = task.recipe
    config = ModelConfig(task.classes, recipe.name, recipe.head, task.variants, recipe.random_boxes)
    config = replace(config, towers=(task.classes,) if recipe.base.proposer else ())
    if stated := [sample.resolution for sample in task.samples if sample.resolution]:
        config = replace(config, resolution=float(f"{np.median(stated):.3g}"))
    network = Network(config, pretrained=True).to(device)
    if isinstance(network.backbone, Backbone):
        spread = task.samples[:: max(1, len(task.samples) // CALIBRATION_IMAGES)]
        side = recipe.views[0].max_side
        scenes = (sample.open() for sample in spread[:CALIBRATION_IMAGES])
        network.backbone.calibrate(scene.pixels[:side, :side] for scene in scenes)
    return network


def _train_proposer(
    network: Network, samples: Sequence[Sample], task: Task, checkpoints: Path
) -> examples.Draw:
    """Return the source of the head's examples, which are the proposer's boxes."""
    proposer, schedule, classes = network.proposer, task.schedules.proposer, network.config.classes
    assert proposer and schedule and isinstance(network.backbone, Backbone)
    views = cache_views(
        network.backbone, render_in_rounds(samples, classes, task.recipe.views, task.seed)
    )
    sampler = BalancedSampler((view.classes.tolist() for view in views), network.config)
    loss = partial(
        proposer_loss, proposer, Crops(views, sampler, schedule.batch, 28, network.device)
    )
    fit(proposer, loss, schedule, checkpoints / "Proposer.safetensors", task.seed)
    return examples.from_proposer(network, views, task.recipe)


def _head_batch_loss(
    head: Head, draw: examples.Draw, task: Task, rng: np.random.Generator
) -> Tensor:
    batch = [draw(rng) for _ in range(task.schedules.head.batch)]
    return head_loss(head, batch, task.recipe.objective, incremental=task.parent is not None)
