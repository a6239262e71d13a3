"""A whole model: one backbone, one source of proposals, and a head for each variant."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from hyrs.config import FULL, VARIANTS, WEIGHTS, ModelConfig, read_config
from hyrs.config.card import damaged, read_checked, write_config
from hyrs.model.backbones import Features, build_backbone
from hyrs.model.device import exclusive
from hyrs.model.head import Head
from hyrs.model.head.dynamic import sample_boxes
from hyrs.model.proposals import build_source
from hyrs.model.proposals.base import copy_rows
from hyrs.model.rejections import Rejections
from hyrs.paths import atomic


class Network(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone = build_backbone(config.backbone)
        self.proposer = build_source(config, backbone)
        self.heads = nn.ModuleDict()
        for name in config.variants:
            with torch.random.fork_rng(devices=[]):  # Variants start from the same weights.
                channels = backbone.channels, backbone.component_channels
                self.heads[name] = Head(*channels, config, VARIANTS[name])
        self.rejections = Rejections(backbone.component_channels, config.rejections)
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def head(self, variant: str) -> Head:
        head = self.heads[variant]
        assert isinstance(head, Head)
        return head

    def appearance(self, features: Features, boxes_xyxy: Tensor) -> Tensor:
        """What the backbone sees in the middle of each box: [boxes, component channels]."""
        maps = {
            stride: self.backbone.components(level[0].permute(1, 2, 0))[None].permute(0, 3, 1, 2)
            for stride, level in features.maps.items()
        }
        context = self.config.output.appearance_context
        return sample_boxes(maps, boxes_xyxy, context, self.config.head).mean(dim=1)

    def grown(self, config: ModelConfig) -> "Network":
        """A copy whose further outputs are untrained. Each variant starts as the full head."""
        grown = Network(config).to(self.device)
        grown.backbone.load_state_dict(self.backbone.state_dict())
        grown.rejections.load_state_dict(self.rejections.state_dict())
        grown.proposer.inherit(self.proposer)
        for head in grown.heads.values():
            copy_rows(self.head(FULL).state_dict(), head)
        return grown


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    """Matrices are stored in float16."""
    stored = {name: (t.half() if t.ndim > 1 else t).contiguous() for name, t in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as scratch:
        scratch.write_bytes(save(stored))  # Unlike `save_file`, a full disk raises an OSError.


def load_tensors(folder: Path, name: str) -> dict[str, Tensor]:
    """One of a model's files, on the CPU."""
    try:
        return load(read_checked(folder, name))
    except SafetensorError as error:
        raise damaged(folder, error) from error


def save_network(network: Network, folder: Path) -> None:
    save_tensors(network.state_dict(), folder / WEIGHTS)
    write_config(network.config, folder)


def load_network(folder: Path, device: torch.device) -> Network:
    config = read_config(folder)
    try:
        network = Network(config)
        network.load_state_dict(load_tensors(folder, WEIGHTS))
    except (KeyError, ValueError, RuntimeError) as error:
        raise damaged(folder, error) from error
    with exclusive(device):
        return network.to(device)
