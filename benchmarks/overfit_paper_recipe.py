"""Show that the paper recipe learns: overfit a few real crops on the CPU, and score on them.

    python benchmarks/overfit_paper_recipe.py DATA [--steps 200]

The network is the recipe's own. To fit two cores, the images are cut to SIDE pixels, there are
fewer random boxes, the batch is 1, nothing is augmented, and the learning rate is higher.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from PIL import Image

import hyrs
from hyrs.analysis.metrics import measure
from hyrs.config.proposals import RandomConfig
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.protocol import Protocol
from hyrs.evaluation import run_on
from hyrs.training.loop import Schedule
from hyrs.training.protocol import Options, train_protocol
from hyrs.training.recipes import PAPER, Schedules
from hyrs.training.views.render import ViewSpec

SIDE = 128
CLASSES = ("airplane", "storage tank", "baseball diamond")


def crop_around(sample: Sample, name: str, folder: Path) -> Sample:
    box = sample.labels.only([name]).boxes_xyxy[0]
    x, y = (box.reshape(2, 2).mean(axis=0) - SIDE / 2).clip(0).astype(int)
    path = folder / f"{name}.png"
    Image.fromarray(sample.open().pixels).crop((x, y, x + SIDE, y + SIDE)).save(path)
    boxes = sample.labels.boxes_xyxy - np.array([x, y, x, y], np.float32)
    mostly_inside = (np.abs(boxes[:, :2] + boxes[:, 2:] - SIDE) < SIDE).all(axis=1)
    labels = replace(sample.labels, boxes_xyxy=boxes).where(mostly_inside)
    return Sample(path, labels.clipped(SIDE, SIDE), path.name, (SIDE, SIDE))


def main(data: Path, steps: int = 200) -> None:
    train = read_split(data, "train").samples
    schedules = Schedules(Schedule(steps, 1e-4, 1e-4, batch=1, warmup=10))
    recipe = replace(PAPER, views=(ViewSpec(),), proposals=RandomConfig(count=128), first=schedules)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        firsts = {name: next(s for s in train if name in s.labels.names) for name in CLASSES}
        crops = [crop_around(sample, name, folder) for name, sample in firsts.items()]
        protocol = Protocol("overfit", (CLASSES,))
        for length in (1, steps):
            out, options = folder / str(length), Options(recipe, steps=length)
            train_protocol(protocol, crops, out, options, torch.device("cpu"))
            (runs,) = run_on([hyrs.load(out).network], crops)
            score = measure(runs["full"], hyrs.Thresholds().ranked())["mAP"]
            objects = sum(len(crop.labels) for crop in crops)
            print(f"Step {length}: {score:.1f} mAP on {objects} objects in {len(crops)} crops")


if __name__ == "__main__":
    typer.run(main)
