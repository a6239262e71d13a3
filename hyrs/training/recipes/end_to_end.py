"""The paper's recipe: fresh views at every step, and the backbone trained with the head."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from hyrs.config import FULL, HeadConfig
from hyrs.config.backbones import RESNET50_PYRAMID
from hyrs.config.proposals import RandomConfig
from hyrs.data.labels.dataset import Sample
from hyrs.model.network import Network, load_network
from hyrs.training.head import examples
from hyrs.training.head.objective import fit_head
from hyrs.training.incremental.exemplars import add_model_labels
from hyrs.training.loop import Schedule
from hyrs.training.recipes.base import Recipe, Schedules, Task
from hyrs.training.views.render import ViewSpec


@dataclass(frozen=True, kw_only=True)
class EndToEnd(Recipe):
    name = "paper"
    trains_variants = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.proposals.learned or self.first.proposer or self.increment.proposer:
            raise ValueError(f"the {self.name} recipe trains no proposer: give it random proposals")

    def train(self, task: Task, device: torch.device, checkpoints: Path) -> tuple[Network, None]:
        if task.parent:
            parent = load_network(task.parent, device)
            network = parent.grown(parent.config.grown(task.classes, task.variants))
            samples: Sequence[Sample] = add_model_labels(parent, task.samples)
        else:
            network, samples = task.new_network(device), task.samples
        fit_head(
            network.head(FULL),
            examples.from_fresh_views(network, samples, self.views),
            task.schedules.head,
            self.losses,
            task.seed,
            checkpoints / "Network.safetensors",
            also=[network.backbone, network.proposer],
            incremental=task.parent is not None,
        )
        return network, None


_SCHEDULES = Schedules(Schedule(0, 3e-5, 1e-4, batch=8, warmup=33, cosine=False))
PAPER = EndToEnd(
    backbone=RESNET50_PYRAMID,
    proposals=RandomConfig(),
    head=HeadConfig(
        stages=6,
        channels=256,
        dynamic_channels=64,
        width=256,
        hidden=2048,
        attention_heads=8,
        context=1,
    ),
    views=(ViewSpec((0.8, 1.2), augment=True, max_side=1024),),
    first=_SCHEDULES,
    increment=_SCHEDULES,
    epochs=30,
)
