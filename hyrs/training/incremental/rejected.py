"""Give a model the boxes that were marked as not objects, exactly as it sees them in a search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hyrs.data.imagery.scales import scaled_size
from hyrs.data.imagery.scene import Scene
from hyrs.data.imagery.tiling import Block
from hyrs.data.labels.boxes import BACKGROUND, CROWD, UNKNOWN
from hyrs.data.labels.dataset import Sample
from hyrs.geometry.overlap import extents
from hyrs.model.backbones import Memo
from hyrs.model.device import autocast
from hyrs.model.network import Network
from hyrs.model.rejections import Rejections, described
from hyrs.model.scan import read_block
from hyrs.model.searches import searches

ACCEPTED = 20  # The most labels of one image that are kept, to guard their like from rejection.


def remember_rejected(network: Network, samples: Sequence[Sample]) -> None:
    """It keeps those of earlier lessons too."""
    old = network.rejections
    rejected, accepted = [old.rejected], [old.accepted]
    if not len(old.rejected) and not any(BACKGROUND in s.labels.names for s in samples):
        return
    for number, sample in enumerate(samples):
        labels = sample.labels.where(sample.labels.kinds != CROWD)
        names = np.array(labels.names, object)
        if BACKGROUND in names or number < ACCEPTED:
            named = labels.boxes_xyxy[~np.isin(names, (BACKGROUND, UNKNOWN))][:ACCEPTED]
            rejected += _seen(network, sample, labels.boxes_xyxy[names == BACKGROUND])
            accepted += _seen(network, sample, named)
    rows = torch.cat(rejected), torch.cat(accepted)
    config = replace(old.config, rejected=len(rows[0]), accepted=len(rows[1]))
    network.config = replace(network.config, rejections=config)
    network.rejections = Rejections(network.backbone.component_channels, config)
    network.rejections.rejected, network.rejections.accepted = rows


def _seen(network: Network, sample: Sample, boxes_xyxy: np.ndarray) -> Iterator[Tensor]:
    """At every scale that could report them."""
    scene, rule = sample.open(), network.config.scales
    passes = searches(scene, network.config, sample.scales)
    size = extents(boxes_xyxy) * passes[0].scale
    wanted = {search.scale: extents(boxes_xyxy) >= 0.8 * search.smallest for search in passes}
    if passes[0].adapts and rule.reduced:
        wanted[rule.reduced * passes[0].scale] = size > 0.8 * rule.handover
    if passes[0].adapts and rule.crowd:
        wanted[rule.enlarged * passes[0].scale] = size < 1.2 * rule.handover
    for scale, which in wanted.items():
        memo: Memo = {}
        for box in boxes_xyxy[which]:
            yield _one(network, scene, scale, box, memo)


@torch.no_grad()
def _one(network: Network, scene: Scene, scale: float, box: np.ndarray, memo: Memo) -> Tensor:
    """From just those windows of the scene's own grid that the box touches."""
    size = scaled_size(scene, scale)
    window = Block.whole(size, network.config.backbone).window
    corners = box.reshape(2, 2) * size / scene.size
    low = corners[0].clip(0, np.subtract(size, 1)) // window * window
    high = np.minimum((corners[1] // window + 1) * window, size)
    extent = tuple(np.r_[low, high].astype(int).tolist())
    block = Block(extent, extent, window)
    boxes = torch.tensor(corners - low, dtype=torch.float32, device=network.device).view(1, 4)
    with autocast(network.device):
        features = network.backbone(read_block(scene, scale, block).pixels, True, block, memo)
        return described(network.appearance(features, boxes), boxes)
