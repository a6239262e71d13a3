"""A whole model: one backbone, one source of proposals, and a head for each variant."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from hyrs.config import FULL, VARIANTS, WEIGHTS, ModelConfig, damaged, read_config
from hyrs.data.imagery.tiling import STRIDE, Block
from hyrs.model import resnet
from hyrs.model.backbone import APPEARANCE, SIMILARITY, Backbone, Memo
from hyrs.model.boxes import centres, random_boxes
from hyrs.model.dynamic import FeatureMaps, sample_boxes
from hyrs.model.head import Head
from hyrs.model.proposer import Proposals, Proposer
from hyrs.paths import MODEL_CARD, atomic


class Network(nn.Module):
    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        fast = config.recipe == "fast"
        self.backbone = Backbone() if fast else resnet.ResnetPyramid(pretrained)
        self.proposer = Proposer(config) if fast else None
        channels = APPEARANCE + SIMILARITY if fast else resnet.CHANNELS
        self.heads = nn.ModuleDict()
        for name in config.variants:
            with torch.random.fork_rng(devices=[]):  # Variants start from the same weights.
                self.heads[name] = Head(channels, config, VARIANTS[name])
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def head(self, variant: str) -> Head:
        head = self.heads[variant]
        assert isinstance(head, Head)
        return head

    def feature_maps(
        self,
        pixels: np.ndarray,
        tuned: bool = True,
        block: Block | None = None,
        memo: Memo | None = None,
    ) -> FeatureMaps:
        if isinstance(self.backbone, Backbone):
            return as_maps(self.backbone(pixels, tuned, block, memo))
        maps: FeatureMaps = self.backbone(pixels)
        return maps

    def propose(self, maps: FeatureMaps, size: tuple[int, int]) -> Proposals:
        if self.proposer is not None:
            return self.proposer.propose(maps[STRIDE][0].permute(1, 2, 0))
        count = round(self.config.random_boxes * max(1, size[0] * size[1] / 800**2))
        same_every_time = torch.Generator().manual_seed(0)
        boxes = random_boxes(count, size, same_every_time).to(self.device)
        return Proposals(boxes, centres(boxes))

    def appearance(self, maps: FeatureMaps, boxes_xyxy: Tensor) -> Tensor:
        """What the backbone sees in the middle of each box: [boxes, channels]."""
        if isinstance(self.backbone, Backbone):
            maps = as_maps(self.backbone.components(maps[STRIDE][0].permute(1, 2, 0)))
        return sample_boxes(maps, boxes_xyxy, 0.75).mean(dim=1)

    def grown(self, taught: tuple[str, ...], variants: tuple[str, ...]) -> "Network":
        """A copy with untrained outputs for these classes. Each variant starts as the full head."""
        old = self.config
        new = tuple(name for name in taught if name not in old.classes)
        towers = (*old.towers, taught) if self.proposer and taught else old.towers
        config = replace(
            old, classes=old.classes + new, new_classes=new, towers=towers, variants=variants
        )
        config = replace(config, lessons=old.lessons + bool(self.proposer))
        grown, learned = Network(config).to(self.device), self.state_dict()
        for name, tensor in grown.state_dict().items():
            name = re.sub(r"^heads\.[^.]+", f"heads.{FULL}", name)
            # A new tower starts as the first, but for its scores.
            if name not in learned and ".score." not in name:
                name = re.sub(r"^proposer\.known\.\d+", "proposer.known.0", name)
            if (source := learned.get(name)) is not None:
                (tensor if tensor.shape == source.shape else tensor[: len(source)]).copy_(source)
        return grown


def as_maps(features: Tensor) -> FeatureMaps:
    """DINOv2 features, [rows, columns, channels], as a pyramid of one level."""
    return {STRIDE: features[None].permute(0, 3, 1, 2)}


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    """Matrices are stored in float16."""
    stored = {name: (t.half() if t.ndim > 1 else t).contiguous() for name, t in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as scratch:
        save_file(stored, scratch)
        scratch.chmod(0o644)  # safetensors writes files that only their owner can read.


def save_network(network: Network, folder: Path) -> None:
    """The card goes last, so a folder with one is complete."""
    save_tensors(network.state_dict(), folder / WEIGHTS)
    with atomic(folder / MODEL_CARD) as scratch:
        scratch.write_text(network.config.to_json(), encoding="utf-8")


def load_network(folder: Path, device: torch.device) -> Network:
    network = Network(read_config(folder))
    try:
        network.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise damaged(folder, error) from error
    return network.to(device)
