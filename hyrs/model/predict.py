"""From one image's features to its run."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import clip_boxes_to_image

from hyrs.analysis.run import NO_MATCH, Run, RunImage, Runs
from hyrs.data.scene import Scene
from hyrs.model.boxes import sides
from hyrs.model.device import autocast
from hyrs.model.dynamic import FeatureMaps
from hyrs.model.head import Head, HeadOutput
from hyrs.model.network import Network
from hyrs.model.proposer import Proposals

MIN_SIDE = 6  # Pixels of a proposal that must lie inside the image, each way.


@torch.no_grad()
def predict(
    network: Network,
    scene: Scene,
    variants: Sequence[str],
    maps: FeatureMaps | None = None,
    tuned: bool = True,
) -> Runs:
    """Pass `maps` to reuse features. With `tuned` off, everything runs in float32 PyTorch."""
    height, width = scene.pixels.shape[:2]
    config, image = network.config, RunImage("", width, height)
    runs = {}
    with autocast(network.device, tuned):
        maps = maps or network.feature_maps(scene.pixels, tuned)
        proposals = network.propose(maps, (width, height))
        proposals = proposals.where(_worth_a_look(proposals.boxes_xyxy.cpu(), scene))
        outputs = {name: network.head(name)(maps, proposals.boxes_xyxy)[-1] for name in variants}
    for name, output in outputs.items():
        head = network.head(name)
        columns = _columns(head, proposals, output, image)
        runs[name] = Run(
            config.classes,
            config.new_classes,
            config.head.curvature,
            head.variant.hul,
            (image,),
            image=np.zeros(len(output.radius), np.int32),
            matches=np.full((len(output.radius), 3), NO_MATCH, np.int32),
            **{column: values.cpu().numpy() for column, values in columns.items()},
        )
    return runs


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
    return {
        # Rounding to a binary fraction loses nothing of use, and halves a stored run.
        "boxes_xyxy": (boxes * 8).round() / 8,
        "class_scores": class_scores.half().float(),
        "objectness": objectness.half().float(),
        "radius": output.radius.half().float(),
        "confidence": probabilities.amax(dim=1).half().float(),
        "energy": -output.class_logits.logsumexp(dim=1),
        "mahalanobis": head.memory.mahalanobis(output.tangent),
        "embedding": (output.tangent * 64).round() / 64,
    }


def _worth_a_look(boxes_xyxy: Tensor, scene: Scene) -> Tensor:
    """Not a sliver at the image's edge, not mostly empty pixels, and not one flat colour."""
    boxes = clip_boxes_to_image(boxes_xyxy, scene.pixels.shape[:2])
    keep = (sides(boxes) >= MIN_SIDE).all(dim=1).tolist()
    for index, (x1, y1, x2, y2) in enumerate(boxes.round().int().tolist()):
        inside = np.s_[y1:y2, x1:x2]
        keep[index] = (
            keep[index]
            and (scene.valid is None or scene.valid[inside].mean() > 0.6)
            and bool(np.ptp(scene.pixels[inside][::2, ::2, 1]))
        )
    return torch.tensor(keep, dtype=torch.bool)
