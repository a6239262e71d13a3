"""How often one click gives an object's box, and how long it takes.

    python benchmarks/clicks.py DATA... [--images 5] [--model NAME]

Up to four objects of each image are clicked, a little off their centres. The size of a class is
known from its earlier clicks, as in the app. No crop is cached at the start.
"""

import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import hyrs
from hyrs.analysis.run import MATCH_IOU
from hyrs.config import FULL
from hyrs.data.labels.layouts import read_split
from hyrs.geometry.overlap import iou
from hyrs.outlines.segmenter import loaded
from hyrs.paths import DEFAULT_MODEL
from hyrs.points.candidates import Candidates, sizes_of
from hyrs.points.click import box_at

CLICKS = 4
OFF_CENTRE = 0.08  # Of the object's sides.


def main(data: list[Path], images: int = 5, model: str = DEFAULT_MODEL) -> None:
    detector, rng, rows = hyrs.load(model), np.random.default_rng(0), []
    detector.detect(noise := rng.integers(0, 255, (64, 64, 3), np.uint8))
    loaded().encode(noise)
    with tempfile.TemporaryDirectory() as os.environ["HYRS_CACHE"]:
        for path in data:
            samples, sizes = (
                read_split(path, "all").samples,
                defaultdict[str, list[np.ndarray]](list),
            )
            for sample in [sample for sample in samples if len(sample.labels)][:images]:
                scene, labels = sample.open(), sample.labels
                proposals = Candidates.proposed(detector.runs(scene, cached=False)[FULL])
                for row in rng.permutation(len(labels))[:CLICKS]:
                    box, known = labels.boxes_xyxy[row], sizes[labels.names[row]]
                    point = box[:2] + rng.normal(0.5, OFF_CENTRE, 2) * (box[2:] - box[:2])
                    typical = float(np.median(known)) if known else None
                    for way, device in (("with SAM", "auto"), ("without", None)):
                        wall, cpu = time.perf_counter(), time.process_time()
                        found = box_at(scene, point, proposals, typical, device=device)
                        spent = time.perf_counter() - wall, time.process_time() - cpu
                        rows.append((way, str(path), 100 * (iou(found, box) > MATCH_IOU), *spent))
                    known.append(sizes_of(box))
    table = pd.DataFrame(rows, columns=["way", "data", "right", "seconds", "cpu_seconds"])
    print(table.pivot_table("right", "data", "way", margins=True).iloc[:, :2].round(), end="\n\n")
    times = table.groupby("way")[["seconds", "cpu_seconds"]].quantile(np.array([0.5, 0.95]))
    print(f"Of {len(table) // 2} clicks:\n{times.round(2)}")


if __name__ == "__main__":
    typer.run(main)
