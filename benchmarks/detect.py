"""File to detections, against torchvision's Faster R-CNN R50-FPN, as a ratio within one run.

    python benchmarks/detect.py FOLDER [--images 12] [--accuracy]

With --accuracy, FOLDER is a data set, and the tuned path is also scored against float32 PyTorch.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import typer
from torchvision.models.detection import fasterrcnn_resnet50_fpn

import hyrs
from hyrs.analysis.metrics import measure
from hyrs.data.imagery import find_images, open_scene
from hyrs.data.layouts import read_split
from hyrs.evaluation import run_on
from hyrs.model.device import has_bfloat16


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


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main(folder: Path, images: int = 12, accuracy: bool = False) -> None:
    detector = hyrs.load()
    found = find_images([folder])
    paths = found[:: max(1, len(found) // images)][:images]
    peers = {"float32": faster_rcnn(detector.network.device, False)}
    if has_bfloat16(detector.network.device):  # Emulated bfloat16 is far slower.
        peers["bfloat16"] = faster_rcnn(detector.network.device, True)
    contenders = {"HyRS": detector.detect, **peers}
    for detect in contenders.values():
        detect(found[-1])
    totals = dict.fromkeys(contenders, 0.0)
    for path in paths:  # Interleaved, so that a busy moment slows all alike.
        for name, detect in contenders.items():
            totals[name] += seconds(partial(detect, path))
    ours = totals.pop("HyRS")
    print(f"HyRS on {detector.device}: {ours / len(paths):.2f} s an image, {len(paths)} images")
    for name, total in totals.items():
        print(f"Faster R-CNN, {name}: {total / len(paths):.2f} s an image, {total / ours:.2f}x")

    if accuracy:
        samples = read_split(folder, "val").samples
        for tuned in (True, False):
            (runs,) = run_on([detector.network], samples, tuned=tuned)
            score = measure(runs["full"], hyrs.Thresholds().ranked())["mAP"]
            print(f"{'Tuned' if tuned else 'float32 PyTorch'}: {score:.2f} mAP")


if __name__ == "__main__":
    typer.run(main)
