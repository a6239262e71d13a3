"""A trial of HML: nwpu-10's readout trained afresh at several weights, over three seeds.

python benchmarks/hml.py DATA [--seeds 3]
"""

import copy
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
import typer

import hyrs
from hyrs.analysis.metrics import measure
from hyrs.analysis.separation import neighbourhoods
from hyrs.config import BEFORE
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import run_on
from hyrs.training.incremental.bank import Bank
from hyrs.training.incremental.exemplars import task_samples
from hyrs.training.incremental.readout import rehearse, train_readout
from hyrs.training.recipes import FAST
from hyrs.training.views.cached import cache_views, render_in_rounds

WEIGHTS = (0, 1, 10)


def main(data: Path, seeds: int = 3) -> None:
    parent, network = hyrs.load("nwpu-8"), hyrs.load("nwpu-10").network
    config = network.config
    samples = task_samples(read_split(data, "train").samples, parent.classes, config.new_classes, 0)
    views = cache_views(network, render_in_rounds(samples, config.classes, FAST.views, 0))
    taught, bank = (
        list(map(config.classes.index, config.new_classes)),
        Bank.load(parent.folder, network.device),
    )
    torch.manual_seed(0)
    rehearsal = rehearse(network, parent.network, bank, views, taught)

    plan = [(weight, seed) for weight in WEIGHTS for seed in range(seeds)]
    for number, (weight, seed) in enumerate(plan):
        network.heads[str(number)] = head = copy.deepcopy(network.head(BEFORE))
        objective = replace(FAST.losses, lambda_hml=weight)
        train_readout(head, rehearsal, FAST.increment.head, objective, seed)

    network.config = replace(config, variants=tuple(map(str, range(len(plan)))))
    (runs,) = run_on([network], read_split(data, "val").samples)
    table = pd.DataFrame([measure(run, hyrs.Thresholds().ranked()) for run in runs.values()])
    table = table[["Previously known mAP", "Currently known mAP", "mAP"]]
    table["Silhouette x 100"] = [100 * n.silhouette for n in neighbourhoods(tuple(runs.values()))]
    by_weight = table.groupby(pd.Series([weight for weight, _ in plan], name="HML weight"))
    print(by_weight.agg(["mean", "min", "max"]).round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
