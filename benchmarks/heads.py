"""A trial of the paper's parts: heads trained afresh on a model's proposer, over three seeds.

    python benchmarks/heads.py DATA [--model nwpu-8] [--steps 500] [--seeds 3]

The proposer is the same for all, so the spread is that of the head alone. The Euclidean head is
the limit of no curvature, where the planes are linear and distances are straight.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer
from sklearn.metrics import roc_auc_score

import hyrs
from hyrs.analysis.metrics import measure
from hyrs.analysis.objects import one_row_per_object
from hyrs.analysis.run import Run
from hyrs.config import FULL, VARIANTS
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import run_on
from hyrs.model.head import Head
from hyrs.model.proposals.dense import DenseProposer
from hyrs.training.head import examples
from hyrs.training.head.objective import fit_head
from hyrs.training.proposer.self_training import add_found_objects
from hyrs.training.recipes import FAST
from hyrs.training.views.cached import cache_views, render_in_rounds
from hyrs.training.views.sampling import first_task_sampler

# Each is a variant, and what differs from the recipe in its head and in its objective.
TRIALS: dict[str, tuple[str, dict[str, float], dict[str, float]]] = {
    "Base model": ("base", {}, {}),
    "DOL only": ("dol", {}, {}),
    "HUL only": ("hul", {}, {}),
    "DOL and HUL": (FULL, {}, {}),
    "Euclidean": (FULL, {"curvature": 1e-4}, {}),
}
TUNINGS: dict[str, tuple[str, dict[str, float], dict[str, float]]] = {  # One seed each.
    "Curvature 0.02": (FULL, {"curvature": 0.02}, {}),
    "Curvature 0.5": (FULL, {"curvature": 0.5}, {}),
    "Embedding 8": (FULL, {"embedding": 8}, {}),
    "Embedding 128": (FULL, {"embedding": 128}, {}),
    "HUL weight 0.5": (FULL, {}, {"lambda_hul": 0.5}),
    "HUL weight 6": (FULL, {}, {"lambda_hul": 6}),
    "Decoupling weight 0": (FULL, {}, {"lambda_dec": 0}),
    "Objectness weight 4": (FULL, {}, {"lambda_obj": 4}),
}
SHOWN = ["mAP", "U-Recall@20", "U-Recall@100", "Unknown AP"]


def radius_auroc(run: Run) -> float:
    rows = one_row_per_object([run])
    return float(
        roc_auc_score(run.truth.class_id[run.truth.best[rows]] < len(run.classes), run.radius[rows])
    )


def main(data: Path, model: str = "nwpu-8", steps: int = 500, seeds: int = 3) -> None:
    network = hyrs.load(model).network
    config, proposer = network.config, network.proposer
    channels = network.backbone.channels, network.backbone.component_channels
    assert isinstance(proposer, DenseProposer)
    rendered = render_in_rounds(read_split(data, "train").samples, config.classes, FAST.views, 0)
    views = add_found_objects(
        lambda view: proposer.objects(view.features(network.device).cells),
        cache_views(network, rendered),
    )
    sampler = first_task_sampler(views, len(config.classes))
    draw = examples.from_cached_views(network, views, sampler, FAST.extra_boxes)

    plan = [(title, seed) for seed in range(seeds) for title in TRIALS] + [(t, 0) for t in TUNINGS]
    for number, (title, seed) in enumerate(plan):
        variant, sizes, weights = (TRIALS | TUNINGS)[title]
        torch.manual_seed(seed)
        sized = replace(config, head=replace(config.head, **sizes))  # type: ignore[arg-type]
        head = Head(*channels, sized, VARIANTS[variant]).to(network.device)
        schedule, objective = (
            replace(FAST.first.head, steps=steps),
            replace(FAST.losses, **weights),
        )
        fit_head(head, draw, schedule, objective, seed)
        network.heads[str(number)] = head
        print("Trained", title, seed, flush=True)

    network.config = replace(config, variants=tuple(map(str, range(len(plan)))))
    (runs,) = run_on([network], read_split(data, "val").samples)
    cuts = hyrs.Thresholds(FAST.losses.tau_rho).ranked()  # Short training leaves no margin.
    table = pd.DataFrame([measure(run, cuts) for run in runs.values()])[SHOWN]
    table["Radius AUROC"] = 100 * np.array(list(map(radius_auroc, runs.values())))
    by_title = table.groupby(np.array([title for title, _ in plan]), sort=False)
    print(by_title.agg(["mean", "min", "max"]).round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
