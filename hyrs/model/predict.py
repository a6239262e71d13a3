"""From one image's features to its run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.analysis.run import LOOK, NO_MATCH, ROW_FIELDS, Run, RunImage, Runs
from hyrs.data.imagery.scene import Patch
from hyrs.model.boxes import clipped, sides
from hyrs.model.device import autocast
from hyrs.model.dynamic import FeatureMaps
from hyrs.model.head import Head, HeadOutput
from hyrs.model.network import Network
from hyrs.model.proposer import Proposals
from hyrs.model.repeats import repeats

HEAD_SHARE = 0.3  # In the means of the proposer's and the head's outputs.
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
        proposals = proposals.where(_worth_a_look(proposals.boxes_xyxy.cpu(), patch))
        appearance = network.appearance(maps, proposals.boxes_xyxy)
        look = F.normalize(appearance[:, :LOOK], dim=1).cpu().numpy()
        twins = np.zeros(len(look), np.float32)
        if (prior := proposals.objectness) is not None:
            twins = repeats(proposals.boxes_xyxy.cpu().numpy(), look, prior.cpu().numpy())
        # The last cell's points may lie beyond the image.
        x, y = proposals.origins_xy.minimum(proposals.origins_xy.new_tensor([width, height]) - 1).T
        x1, y1, x2, y2 = core or (0, 0, width, height)
        own = (x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)
        proposals, appearance, rows = proposals.where(own), appearance[own], own.cpu().numpy()
        boxes = proposals.boxes_xyxy
        outputs = {name: network.head(name)(maps, boxes, appearance)[-1] for name in variants}
    runs, count = no_runs(network, variants, image), len(proposals.boxes_xyxy)
    for name, output in outputs.items():
        columns = _columns(network.head(name), proposals, output, image)
        runs[name] = replace(
            runs[name],
            image=np.zeros(count, np.int32),
            scale=np.ones(count, np.float32),
            appearance=(32 * look[rows]).round().astype(np.int8),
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
        columns = [
            np.zeros((0, widths[n]) if n in widths else 0, types.get(n, np.float32))
            for n in ROW_FIELDS
        ]
        shared = config.classes, config.new_classes, head.config.curvature, head.variant.hul
        runs[name] = Run(*shared, (image,), *columns)
    return runs


def _columns(
    head: Head, proposals: Proposals, output: HeadOutput, image: RunImage
) -> dict[str, Tensor]:
    """Where there is a proposer, its boxes and scores are averaged with the head's."""
    boxes = output.boxes_xyxy
    class_scores = probabilities = output.class_logits.sigmoid()
    objectness = output.objectness_logit.sigmoid()
    if proposals.class_scores is not None and proposals.objectness is not None:
        class_scores = proposals.class_scores ** (1 - HEAD_SHARE) * probabilities**HEAD_SHARE
        objectness = proposals.objectness ** (1 - HEAD_SHARE) * objectness**HEAD_SHARE
        boxes = proposals.boxes_xyxy.lerp(boxes, HEAD_SHARE)
    boxes = clipped(boxes, (image.width, image.height))
    columns = {
        "class_scores": class_scores * (class_scores > 0.002),
        "objectness": objectness,
        "radius": output.radius,
        "confidence": probabilities.amax(dim=1),
        "energy": -output.class_logits.logsumexp(dim=1),
        "mahalanobis": head.memory.mahalanobis(output.tangent),
        "embedding": (output.tangent * 16).round() / 16,
    }
    # Rounded as they are stored, so that a cached run is the same as a fresh one.
    return {"boxes_xyxy": boxes} | {name: values.half().float() for name, values in columns.items()}


def _worth_a_look(boxes_xyxy: Tensor, patch: Patch) -> Tensor:
    """Not a sliver at the image's edge, not mostly empty pixels, and not one flat colour."""
    boxes = clipped(boxes_xyxy, (patch.pixels.shape[1], patch.pixels.shape[0]))
    keep = (sides(boxes) >= MIN_SIDE).all(dim=1).tolist()
    for index, (x1, y1, x2, y2) in enumerate(boxes.round().int().tolist()):
        inside = np.s_[y1:y2, x1:x2]
        keep[index] = (
            keep[index]
            and (patch.valid is None or patch.valid[inside].mean() > 0.6)
            and bool(np.ptp(patch.pixels[inside][::2, ::2, 1]))
        )
    return torch.tensor(keep, dtype=torch.bool)
