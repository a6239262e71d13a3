"""Run models over labelled images, and keep the result beside each model."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from hyrs.analysis.decide import Thresholds
from hyrs.analysis.metrics import measure
from hyrs.analysis.run import Runs, join
from hyrs.analysis.storage import save_runs
from hyrs.data.dataset import Sample
from hyrs.data.imagery import read_scene
from hyrs.model.backbone import Backbone
from hyrs.model.device import autocast
from hyrs.model.network import Network, load_network
from hyrs.model.predict import predict
from hyrs.paths import METRICS, VAL_RUN, atomic


def run_on(
    networks: Sequence[Network], samples: Sequence[Sample], tuned: bool = True
) -> list[Runs]:
    """Each network's runs. The tasks of one protocol share a single pass of a frozen backbone."""
    parts: list[list[Runs]] = [[] for _ in networks]
    for sample in tqdm(samples, "Detecting", unit="image"):
        scene = read_scene(sample.path)
        for index, network in enumerate(networks):
            if index == 0 or not _same_backbone(network, networks[index - 1]):
                with torch.no_grad(), autocast(network.device, tuned):
                    maps = network.feature_maps(scene.pixels, tuned)
            runs = predict(network, scene, network.config.variants, maps, tuned)
            name, labels = sample.path.name, sample.labels
            parts[index].append({v: run.named(name).with_labels(labels) for v, run in runs.items()})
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


def _same_backbone(first: Network, second: Network) -> bool:
    a, b = first.backbone, second.backbone
    return isinstance(a, Backbone) and isinstance(b, Backbone) and torch.equal(a.mean, b.mean)
