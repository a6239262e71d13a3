"""From one image's features to its run."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.analysis.run import LOOK, NO_MATCH, ROW_FIELDS, Run, RunImage, Runs
from hyrs.config.model import ModelConfig, OutputConfig
from hyrs.data.imagery.scene import Patch
from hyrs.data.imagery.tiling import Block
from hyrs.model.backbones import Memo
from hyrs.model.boxes import clipped, sides
from hyrs.model.device import autocast
from hyrs.model.head import Head, HeadOutput
from hyrs.model.network import Network
from hyrs.model.proposals import Proposals
from hyrs.model.repeats import repeats

LOOK_STEPS = 32  # Of int8, in one unit of a run's appearance.


@torch.no_grad()
def predict(
    network: Network,
    patch: Patch,
    variants: Sequence[str],
    low_precision: bool = True,
    block: Block | None = None,
    memo: Memo | None = None,
    resting: Collection[str] = (),
) -> Runs:
    """If the patch is a `block` of a scene, only what the points in its core propose is kept.

    With `low_precision` off, everything runs in float32 PyTorch.
    """
    (height, width), config = patch.pixels.shape[:2], network.config
    image, block = (
        RunImage("", width, height),
        block or Block.whole((width, height), config.backbone),
    )
    with autocast(network.device, low_precision):
        features = network.backbone(patch.pixels, low_precision, block, memo)
        proposals = network.proposer.propose(features, list(map(config.classes.index, resting)))
        proposals = proposals.where(_worth_a_look(proposals.boxes_xyxy.cpu(), patch, config.output))
        appearance = network.appearance(features, proposals.boxes_xyxy)
        look = F.normalize(appearance[:, :LOOK], dim=1).cpu().numpy()
        everywhere, prior = proposals.boxes_xyxy.cpu().numpy(), proposals.objectness.cpu().numpy()
        twins = repeats(everywhere, look, prior, config.proposals.twin_reach, config.output)
        # The last cell's points may lie beyond the image.
        x, y = proposals.origins_xy.minimum(proposals.origins_xy.new_tensor([width, height]) - 1).T
        x1, y1, x2, y2 = np.subtract(block.core, block.extent[:2] * 2).tolist()
        own = (x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)
        own &= ~network.rejections(appearance, proposals.boxes_xyxy)
        proposals, appearance, rows = proposals.where(own), appearance[own], own.cpu().numpy()
        maps, boxes = features.maps, proposals.boxes_xyxy
        outputs = {name: network.head(name)(maps, boxes, appearance)[-1] for name in variants}
    runs, count = no_runs(network, variants, image), len(proposals.boxes_xyxy)
    for name, output in outputs.items():
        columns = _columns(config, network.head(name), proposals, output, image)
        runs[name] = replace(
            runs[name],
            image=np.zeros(count, np.int32),
            scale=np.ones(count, np.float32),
            appearance=(LOOK_STEPS * look[rows]).round().astype(np.int8),
            repeats=(64 * twins[rows]).round() / 64,
            matches=np.full((count, 3), NO_MATCH, np.int32),
            **{column: values.cpu().numpy() for column, values in columns.items()},  # type: ignore[arg-type]
        )
    return runs


def no_runs(network: Network, variants: Sequence[str], image: RunImage) -> Runs:
    """Those of an image with no proposal."""
    config, runs = network.config, {}
    for name in variants:
        head = network.head(name)
        widths = {"boxes_xyxy": 4, "class_scores": len(config.classes), "appearance": LOOK}
        widths |= {"embedding": head.config.embedding, "matches": 3}
        types = {"image": np.int32, "matches": np.int32, "appearance": np.int8}
        columns = {
            n: np.zeros((0, widths[n]) if n in widths else 0, types.get(n, np.float32))
            for n in ROW_FIELDS
        }
        runs[name] = Run(
            classes=config.classes,
            new_classes=config.new_classes,
            curvature=head.config.curvature,
            uses_radius=head.variant.hul,
            images=(image,),
            rules=config.rules,
            **columns,
        )
    return runs


def _columns(
    config: ModelConfig, head: Head, proposals: Proposals, output: HeadOutput, image: RunImage
) -> dict[str, Tensor]:
    """The source's boxes and scores are averaged with the head's."""
    share, probabilities = config.proposals.head_share, output.class_logits.sigmoid()
    class_scores = proposals.class_scores ** (1 - share) * probabilities**share
    objectness = proposals.objectness ** (1 - share) * output.objectness_logit.sigmoid() ** share
    boxes = proposals.boxes_xyxy.lerp(output.boxes_xyxy, share)
    boxes = clipped(boxes, (image.width, image.height))
    columns = {
        "class_scores": class_scores * (class_scores > config.output.min_class_score),
        "objectness": objectness,
        "radius": output.radius,
        "confidence": probabilities.amax(dim=1),
        "energy": -output.class_logits.logsumexp(dim=1),
        "mahalanobis": head.memory.mahalanobis(output.tangent),
        "embedding": (output.tangent * 16).round() / 16,
    }
    # Rounded as they are stored, so that a cached run is the same as a fresh one.
    return {"boxes_xyxy": boxes} | {name: values.half().float() for name, values in columns.items()}


def _worth_a_look(boxes_xyxy: Tensor, patch: Patch, config: OutputConfig) -> Tensor:
    """Not a sliver at the image's edge, not mostly empty pixels, and not one flat colour."""
    boxes = clipped(boxes_xyxy, (patch.pixels.shape[1], patch.pixels.shape[0]))
    keep = (sides(boxes) >= config.min_side).all(dim=1).tolist()
    for index, (x1, y1, x2, y2) in enumerate(boxes.round().int().tolist()):
        inside = np.s_[y1:y2, x1:x2]
        keep[index] = (
            keep[index]
            and (patch.valid is None or patch.valid[inside].mean() > config.min_valid)
            and bool(np.ptp(patch.pixels[inside][::2, ::2, 1]))
        )
    return torch.tensor(keep, dtype=torch.bool)
