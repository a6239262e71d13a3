"""A whole model: one backbone, one source of proposals, and a head for each variant."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from hyrs.model import resnet
from hyrs.model.backbone import APPEARANCE, SIMILARITY, Backbone
from hyrs.model.boxes import random_boxes
from hyrs.model.config import FULL, VARIANTS, WEIGHTS, ModelConfig, damaged, read_config
from hyrs.model.dinov2 import STRIDE
from hyrs.model.dynamic import FeatureMaps
from hyrs.model.head import Head
from hyrs.model.proposer import Proposals, Proposer
from hyrs.paths import MODEL_CARD, atomic


class Network(nn.Module):
    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        classes, fast = len(config.classes), config.recipe == "fast"
        self.backbone = Backbone() if fast else resnet.ResnetPyramid(pretrained)
        self.proposer = Proposer(classes) if fast else None
        channels = APPEARANCE + SIMILARITY if fast else resnet.CHANNELS
        self.heads = nn.ModuleDict()
        for name in config.variants:
            with torch.random.fork_rng(devices=[]):  # Variants start from the same weights.
                self.heads[name] = Head(channels, classes, config.head, VARIANTS[name])
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def head(self, variant: str) -> Head:
        head = self.heads[variant]
        assert isinstance(head, Head)
        return head

    def feature_maps(self, pixels: np.ndarray, tuned: bool = True) -> FeatureMaps:
        if isinstance(self.backbone, Backbone):
            return as_maps(self.backbone(pixels, tuned))
        maps: FeatureMaps = self.backbone(pixels)
        return maps

    def propose(self, maps: FeatureMaps, size: tuple[int, int]) -> Proposals:
        if self.proposer is not None:
            return self.proposer.propose(maps[STRIDE][0].permute(1, 2, 0))
        count = round(self.config.random_boxes * max(1, size[0] * size[1] / 800**2))
        same_every_time = torch.Generator().manual_seed(0)
        return Proposals(random_boxes(count, size, same_every_time).to(self.device))

    def grown(self, new_classes: tuple[str, ...], variants: tuple[str, ...]) -> "Network":
        """A copy with untrained outputs for more classes. Every variant starts as the full head."""
        classes = self.config.classes + new_classes
        config = replace(self.config, classes=classes, new_classes=new_classes, variants=variants)
        grown = Network(config).to(self.device)
        learned = self.state_dict()
        for name, tensor in grown.state_dict().items():
            parts = name.split(".")
            source = learned[".".join(["heads", FULL, *parts[2:]]) if parts[0] == "heads" else name]
            (tensor if tensor.shape == source.shape else tensor[: len(source)]).copy_(source)
        return grown


def as_maps(features: Tensor) -> FeatureMaps:
    """DINOv2 features, [rows, columns, channels], as a pyramid of one level."""
    return {STRIDE: features[None].permute(0, 3, 1, 2)}


def save_network(network: Network, folder: Path) -> None:
    """Matrices are stored in float16. The card goes last, so a folder with one is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
        for name, tensor in network.state_dict().items()
    }
    with atomic(folder / WEIGHTS) as scratch:
        save_file(tensors, scratch)
        scratch.chmod(0o644)  # safetensors writes files that only their owner can read.
    with atomic(folder / MODEL_CARD) as scratch:
        scratch.write_text(network.config.to_json(), encoding="utf-8")


def load_network(folder: Path, device: torch.device) -> Network:
    network = Network(read_config(folder))
    try:
        network.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise damaged(folder, error) from error
    return network.to(device)
