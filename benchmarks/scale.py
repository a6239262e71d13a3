"""What enlarging gains on coarse pixels: every other val image, reduced, at two sets of scales.

python benchmarks/scale.py DATA [--reduction 4]
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import typer
from PIL import Image

import hyrs
from hyrs.analysis.metrics import measure
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import run_on


def main(data: Path, reduction: int = 4) -> None:
    network, coarse = hyrs.load().network, []
    with tempfile.TemporaryDirectory() as scratch:
        for sample in read_split(data, "val").samples[::2]:
            path = Path(scratch) / f"{sample.name}.png"
            Image.fromarray(sample.open().pixels).reduce(reduction).save(path)
            labels = replace(sample.labels, boxes_xyxy=sample.labels.boxes_xyxy / reduction)
            coarse.append(replace(sample, path=path, labels=labels))
        for scales in ((1,), (2, 1)):
            (runs,) = run_on([network], coarse, scales)
            score = measure(runs["full"], hyrs.Thresholds().ranked())["mAP"]
            print(f"Scales {scales}: {score:.1f} mAP")


if __name__ == "__main__":
    typer.run(main)
