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
from tqdm import tqdm

from hyrs.config import FULL, ModelConfig
from hyrs.data.labels.dataset import Sample
from hyrs.model.backbone import Backbone
from hyrs.model.head import Head
from hyrs.model.network import Network, save_network
from hyrs.paths import cache_dir
from hyrs.training import examples, ranks
from hyrs.training.bank import Bank, describe
from hyrs.training.dense import Crops, proposer_loss
from hyrs.training.features import CachedView, cache_views, render_in_rounds
from hyrs.training.lesson import Lesson, learn
from hyrs.training.loop import Schedule, fit
from hyrs.training.objective import Objective, head_loss
from hyrs.training.pseudo import add_found_objects
from hyrs.training.recipes import Recipe, Schedules
from hyrs.training.replay import add_model_labels
from hyrs.training.sampling import BalancedSampler
from hyrs.training.views import FOUND

CALIBRATION_IMAGES = 24
CROP = 22  # Cells a side.
BANK_VIEWS = 240
SELF_TRAININGS = 2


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
    bank: Bank | None = None  # The parent's.

    @property
    def schedules(self) -> Schedules:
        return self.recipe.schedules(self.parent is not None, len(self.samples), self.steps)

    @property
    def head_settings(self) -> tuple[Schedule, Objective, int]:
        return self.schedules.head, self.recipe.objective, self.seed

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
    torch.manual_seed(task.seed)
    if task.recipe.base.proposer is None:
        network, bank = _end_to_end(task, device, checkpoints), None
    else:
        network, bank = _increment(task) if task.parent else _first_task(task, device, checkpoints)
    training = {**task.settings, "fingerprint": task.fingerprint}
    network.config = replace(network.config, training=training)
    if ranks.rank() == 0:
        if bank:
            bank.save(out)
        save_network(network, out)
        shutil.rmtree(checkpoints)
    ranks.wait()


def _first_task(task: Task, device: torch.device, checkpoints: Path) -> tuple[Network, Bank]:
    network = _new_network(task, device)
    proposer, schedule = network.proposer, task.schedules.proposer
    assert proposer and schedule
    views = labelled = _views(network, task, network.config.classes)
    for turn in range(1 + SELF_TRAININGS):
        if turn:
            views = add_found_objects(proposer, labelled)
        sampler = base_sampler(views, len(task.classes))
        loss = partial(proposer_loss, proposer, Crops(views, sampler, schedule.batch, CROP, device))
        stage = f"Proposer, self-training {turn}" if turn else "Proposer"
        fit(proposer, loss, schedule, task.seed + turn, checkpoints / f"{stage}.safetensors")
    draw = examples.from_proposer(network, views, sampler, task.recipe)
    for variant in task.variants:
        checkpoint = checkpoints / f"Head ({variant}).safetensors"
        fit_head(network.head(variant), draw, *task.head_settings, checkpoint)
    torch.manual_seed(task.seed)
    rng = np.random.default_rng(task.seed)
    drawn = {sampler.draw(number % 2 == 0, rng)[0] for number in range(BANK_VIEWS)}
    return network, Bank.of([describe(network, views[index]) for index in sorted(drawn)]).thinned()


def base_sampler(views: Sequence[CachedView], classes: int) -> BalancedSampler:
    shares = dict.fromkeys(range(classes), 1) | {FOUND: max(1, classes // 3)}
    return BalancedSampler((view.classes.tolist() for view in views), shares)


def _increment(task: Task) -> tuple[Network, Bank]:
    parent = task.parent
    assert parent and task.bank and task.schedules.proposer
    views = _views(parent, task, parent.config.classes + task.classes)
    lesson = Lesson(
        task.classes,
        task.schedules.proposer,
        task.schedules.head,
        task.recipe.objective,
        complete=True,
        crop=CROP,
        variants=task.variants,
        seed=task.seed,
    )
    with tqdm(desc="Lesson", total=100) as bar:
        return learn(
            parent, task.bank, views, lesson, lambda done: bar.update(int(100 * done) - bar.n)
        )


def _end_to_end(task: Task, device: torch.device, checkpoints: Path) -> Network:
    if task.parent:
        network = task.parent.grown(task.classes, task.variants)
        samples: Sequence[Sample] = add_model_labels(task.parent, task.samples)
    else:
        network, samples = _new_network(task, device), task.samples
    draw = examples.from_random_boxes(network, samples, task.recipe)
    checkpoint, incremental = checkpoints / "Network.safetensors", task.parent is not None
    fit_head(
        network.head(FULL), draw, *task.head_settings, checkpoint, network.backbone, incremental
    )
    return network


def _new_network(task: Task, device: torch.device) -> Network:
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


def _views(network: Network, task: Task, classes: Sequence[str]) -> list[CachedView]:
    assert isinstance(network.backbone, Backbone)
    rendered = render_in_rounds(task.samples, classes, task.recipe.views, task.seed)
    return cache_views(network.backbone, rendered)


def fit_head(
    head: Head,
    draw: examples.Draw,
    schedule: Schedule,
    objective: Objective,
    seed: int,
    checkpoint: Path | None = None,
    backbone: nn.Module | None = None,
    incremental: bool = False,
) -> None:
    """Pass a backbone to train it too."""

    def loss(rng: np.random.Generator) -> Tensor:
        return head_loss(
            head, [draw(rng) for _ in range(ranks.share(schedule.batch))], objective, incremental
        )

    fit(nn.ModuleList([head, backbone] if backbone else [head]), loss, schedule, seed, checkpoint)
