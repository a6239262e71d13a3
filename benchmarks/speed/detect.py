"""File to detections, against torchvision's Faster R-CNN R50-FPN and the `paper` recipe."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

import hyrs
from benchmarks.speed.timing import Timing, seconds
from hyrs.config import ModelConfig
from hyrs.data.imagery.files import images_under, open_scene
from hyrs.model.device import has_bfloat16
from hyrs.model.network import Network, save_network
from hyrs.training.recipes import PAPER

IMAGES, PIXELS = 6, 2_500_000  # A data set's sample ends at whichever it reaches first.


def faster_rcnn(device: torch.device, bfloat16: bool) -> Callable[[Path], object]:
    """Random weights change no layer's cost. In its favour, its final NMS has nothing to do."""
    model = fasterrcnn_resnet50_fpn(weights_backbone=None, num_classes=11, box_score_thresh=1)
    model.eval().to(device, memory_format=torch.channels_last)

    def detect(path: Path) -> object:
        image = torch.from_numpy(open_scene(path).pixels).to(device).permute(2, 0, 1) / 255
        model.transform.min_size, model.transform.max_size = (min(image.shape[1:]),), 10**5
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, bfloat16):
            return model([image])[0]["boxes"].cpu()

    return detect


def timings(data: Path, scratch: Path) -> Iterator[Timing]:
    detector = hyrs.load()
    design = {"backbone": PAPER.backbone, "proposals": PAPER.proposals, "head": PAPER.head}
    device, config = detector.network.device, ModelConfig(detector.classes, PAPER.name, **design)  # type: ignore[arg-type]
    save_network(Network(config), scratch)
    precisions = ["float32", *["bfloat16"] * has_bfloat16(device)]  # Emulated, it is far slower.
    peers = {f"Faster R-CNN, {p}": faster_rcnn(device, p == "bfloat16") for p in precisions}
    peers["the paper recipe"] = partial(hyrs.load(scratch).detect, scale=1)
    contenders = peers | {"HyRS": partial(detector.detect, scale=1)}
    for folder in filter(images_under, sorted(data.iterdir())):
        paths = _sample(images_under(folder))
        totals = dict.fromkeys(contenders, 0.0)
        for detect in contenders.values():
            detect(min(paths, key=lambda path: path.stat().st_size))  # Warms it up.
        for path in paths:  # Interleaved, so that a busy moment slows all alike.
            for name, detect in contenders.items():
                totals[name] += seconds(partial(detect, path)) / len(paths)
        for name in peers:
            what = f"API, an image of {folder.name} (mean of {len(paths)})"
            yield Timing(what, totals["HyRS"], name, totals[name], f"on {detector.device}")


def _sample(paths: list[Path]) -> list[Path]:
    drawn = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:IMAGES]]
    areas = np.cumsum([math.prod(open_scene(path).size) for path in drawn])
    return drawn[: 1 + np.searchsorted(areas, PIXELS)]
