"""Run models over labelled images, and keep the result beside each model."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from hyrs.analysis.metrics import measure
from hyrs.analysis.run import Runs, identified, join, merge
from hyrs.analysis.storage import save_runs
from hyrs.data.labels.dataset import Sample
from hyrs.model.backbones import Memo
from hyrs.model.network import Network, load_network
from hyrs.model.predict import no_runs
from hyrs.model.scan import plan, scan
from hyrs.paths import METRICS, VAL_RUN, atomic
from hyrs.rules import Thresholds


def run_on(
    networks: Sequence[Network],
    samples: Sequence[Sample],
    scales: Sequence[float] = (),
    low_precision: bool = True,
) -> list[Runs]:
    """Each network's runs. On images of one block, those of one trunk share its pass."""
    parts: list[list[Runs]] = [[] for _ in networks]
    for sample in tqdm(samples, "Detecting", unit="image"):
        scene, memos = sample.open(), defaultdict[float, Memo](dict)
        for network, images in zip(networks, parts, strict=True):
            config = network.config
            image, regions = plan(scene, config, scales)
            found = [
                scan(
                    network,
                    scene,
                    region,
                    config.variants,
                    memo=memos[region.scale],
                    low_precision=low_precision,
                )
                for region in regions
            ]
            runs = merge([no_runs(network, config.variants, image), *found], image)
            images.append(identified(runs, sample.name, sample.labels))
    return [join(images) for images in parts]


def record_results(
    folders: Sequence[Path], samples: Sequence[Sample], device: torch.device
) -> None:
    """Write each model's run on val, and its metrics, into its folder."""
    networks = [load_network(folder, device) for folder in folders]
    for folder, network, runs in zip(folders, networks, run_on(networks, samples), strict=True):
        save_runs(runs, folder / VAL_RUN)
        config = network.config
        results = {
            "protocol": config.training["protocol"],
            "task": config.training["task"],
            "seed": config.training.get("seed"),
            "recipe": config.recipe,
            "classes": config.classes,
            "images": len(samples),
            "metrics": {
                variant: defined(measure(run, Thresholds().ranked()))
                for variant, run in runs.items()
            },
        }
        with atomic(folder / METRICS) as scratch:
            scratch.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


def defined(metrics: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 6) for name, value in metrics.items() if not math.isnan(value)}
