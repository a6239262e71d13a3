"""How many labelled objects of other data sets a model boxes at all, under any label.

    python benchmarks/transfer.py DATA... [--model nwpu-10]

Objects count if they are not marked difficult, and the root of their area is 12 px or more.
"""

from pathlib import Path

import numpy as np
import typer

import hyrs
from hyrs.analysis.decide import decide
from hyrs.analysis.run import MATCH_IOU
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import run_on
from hyrs.geometry.overlap import pairs_between

SMALLEST = 12


def main(data: list[Path], model: str = "nwpu-10") -> None:
    network = hyrs.load(model).network
    for path in data:
        samples = read_split(path, "all").samples
        for scales in ((1,), (2, 1, 0.4)):
            run = run_on([network], samples, scales)[0]["full"]
            for title, cuts in (
                ("ranked", hyrs.Thresholds().ranked()),
                ("default", hyrs.Thresholds()),
            ):
                detected, found, total = decide(run, cuts).detected, 0, 0
                for index, sample in enumerate(samples):
                    truth = sample.labels.boxes_xyxy[~sample.labels.difficult]
                    truth = truth[(truth[:, 2:] - truth[:, :2]).prod(axis=1) >= SMALLEST**2]
                    boxes = run.boxes_xyxy[detected & (run.image == index)]
                    found += len(np.unique(pairs_between(truth, boxes, MATCH_IOU)[0]))
                    total += len(truth)
                print(
                    f"{path.name}, scales {scales}, {title}: {100 * found / total:.0f}% of {total} "
                    f"objects, with {detected.sum() / len(samples):.0f} boxes an image"
                )


if __name__ == "__main__":
    typer.run(main)
