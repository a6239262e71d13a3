"""From one image's features to its run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import clip_boxes_to_image

from hyrs.analysis.run import LOOK, NO_MATCH, ROW_FIELDS, Run, RunImage, Runs
from hyrs.data.scene import Patch
from hyrs.model.boxes import sides
from hyrs.model.config import VARIANTS, ModelConfig
from hyrs.model.device import autocast
from hyrs.model.dynamic import FeatureMaps
from hyrs.model.head import Head, HeadOutput
from hyrs.model.network import Network
from hyrs.model.proposer import Proposals

MIN_SIDE = 6  # Pixels of a proposal that must lie inside the image, each way.


@torch.no_grad()
def predict(
    network: Network,
    patch: Patch,
    variants: Sequence[str],
    maps: FeatureMaps | None = None,
    tuned: bool = True,
    core: Sequence[int] | None = None,
) -> Runs:
    """Pass `maps` to reuse features, and `core` to keep only what the cells in that box propose.

    With `tuned` off, everything runs in float32 PyTorch.
    """
    height, width = patch.pixels.shape[:2]
    image = RunImage("", width, height)
    with autocast(network.device, tuned):
        maps = maps or network.feature_maps(patch.pixels, tuned)
        proposals = network.propose(maps, (width, height))
        # The last cell's centre may lie beyond the image.
        x, y = proposals.origins_xy.minimum(proposals.origins_xy.new_tensor([width, height]) - 1).T
        x1, y1, x2, y2 = core or (0, 0, width, height)
        proposals = proposals.where((x1 <= x) & (x < x2) & (y1 <= y) & (y < y2))
        proposals = proposals.where(_worth_a_look(proposals.boxes_xyxy.cpu(), patch))
        boxes = proposals.boxes_xyxy
        appearance = network.appearance(maps, boxes)
        outputs = {name: network.head(name)(maps, boxes, appearance)[-1] for name in variants}
    look = (F.normalize(appearance[:, :LOOK], dim=1) * 32).round().char().cpu().numpy()
    runs, count = no_runs(network.config, variants, image), len(proposals.boxes_xyxy)
    for name, output in outputs.items():
        columns = _columns(network.head(name), proposals, output, image)
        runs[name] = replace(
            runs[name],
            image=np.zeros(count, np.int32),
            scale=np.ones(count, np.float32),
            appearance=look,
            matches=np.full((count, 3), NO_MATCH, np.int32),
            **{column: values.cpu().numpy() for column, values in columns.items()},  # type: ignore[arg-type]
        )
    return runs


def no_runs(config: ModelConfig, variants: Sequence[str], image: RunImage) -> Runs:
    """Those of an image with no proposal."""
    widths = {"boxes_xyxy": 4, "class_scores": len(config.classes)}
    widths |= {"embedding": config.head.embedding, "matches": 3, "appearance": LOOK}
    columns = {
        name: np.zeros((0, widths[name]) if name in widths else 0, np.float32)
        for name in ROW_FIELDS
    }
    columns |= {name: columns[name].astype(np.int32) for name in ("image", "matches")}
    columns["appearance"] = columns["appearance"].astype(np.int8)
    shared = config.classes, config.new_classes, config.head.curvature
    return {
        name: Run(*shared, VARIANTS[name].hul, (image,), *columns.values()) for name in variants
    }


def _columns(
    head: Head, proposals: Proposals, output: HeadOutput, image: RunImage
) -> dict[str, Tensor]:
    """Where there is a proposer, its boxes and scores are averaged with the head's."""
    boxes = output.boxes_xyxy
    class_scores = probabilities = output.class_logits.sigmoid()
    objectness = output.objectness_logit.sigmoid()
    if proposals.class_scores is not None and proposals.objectness is not None:
        class_scores = (proposals.class_scores * probabilities).sqrt()
        objectness = (proposals.objectness**2 * objectness) ** (1 / 3)
        boxes = (proposals.boxes_xyxy + boxes) / 2
    boxes = clip_boxes_to_image(boxes, (image.height, image.width))
    columns = {
        "class_scores": class_scores,
        "objectness": objectness,
        "radius": output.radius,
        "confidence": probabilities.amax(dim=1),
        "energy": -output.class_logits.logsumexp(dim=1),
        "mahalanobis": head.memory.mahalanobis(output.tangent),
        "embedding": (output.tangent * 64).round() / 64,
    }
    # Rounded as they are stored, so that a cached run is the same as a fresh one.
    return {"boxes_xyxy": boxes} | {name: values.half().float() for name, values in columns.items()}


def _worth_a_look(boxes_xyxy: Tensor, patch: Patch) -> Tensor:
    """Not a sliver at the image's edge, not mostly empty pixels, and not one flat colour."""
    boxes = clip_boxes_to_image(boxes_xyxy, patch.pixels.shape[:2])
    keep = (sides(boxes) >= MIN_SIDE).all(dim=1).tolist()
    for index, (x1, y1, x2, y2) in enumerate(boxes.round().int().tolist()):
        inside = np.s_[y1:y2, x1:x2]
        keep[index] = (
            keep[index]
            and (patch.valid is None or patch.valid[inside].mean() > 0.6)
            and bool(np.ptp(patch.pixels[inside][::2, ::2, 1]))
        )
    return torch.tensor(keep, dtype=torch.bool)
