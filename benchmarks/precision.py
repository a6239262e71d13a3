"""What speed costs: the shipped models on val, as they run here and in float32 PyTorch.

python benchmarks/precision.py DATA
"""

from pathlib import Path

import pandas as pd
import typer

import hyrs
from hyrs.analysis.metrics import measure
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import run_on

MODELS = ("nwpu-8", "nwpu-10")


def main(data: Path) -> None:
    networks = [hyrs.load(name).network for name in MODELS]
    samples = read_split(data, "val").samples
    metrics = {
        (name, title): measure(runs["full"], hyrs.Thresholds().ranked())
        for title, low in (("default", True), ("float32", False))
        for name, runs in zip(MODELS, run_on(networks, samples, low_precision=low), strict=True)
    }
    table = pd.DataFrame(metrics).T[["mAP", "U-Recall@20", "U-Recall@100", "Unknown AP"]]
    print(table.sort_index().round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
