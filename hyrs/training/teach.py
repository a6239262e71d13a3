"""Teach a model from a few labels, with none of the data that it was trained on."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from hyrs import cache
from hyrs.analysis.decide import decide
from hyrs.config import FULL, REPLAY, WEIGHTS
from hyrs.data.imagery.scene import Patch
from hyrs.data.labels.boxes import BACKGROUND, CROWD, UNKNOWN
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.record import write_record
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import iou
from hyrs.model.network import Network, load_network, save_network
from hyrs.model.predict import predict
from hyrs.paths import file_digest
from hyrs.progress import Progress, Report
from hyrs.rules import Thresholds
from hyrs.training.incremental.bank import Bank
from hyrs.training.incremental.lesson import learn
from hyrs.training.incremental.plan import LessonPlan
from hyrs.training.loop import Schedule
from hyrs.training.views.cached import cache_views
from hyrs.training.views.excerpts import excerpts, pick_spots
from hyrs.training.views.render import View

VIEWS = 130
PROPOSER = Schedule(400, 3e-3, 0.05, batch=8, warmup=10)
HEAD = Schedule(250, 2e-3, 0.05, batch=256, warmup=10)
CHECKS = 3  # Views in which the parent is tried on each class that it already knows.
MISSED = 0.25  # If it misses this share of that class's labels there, the class is taught again.


def teach(
    parent: Path,
    samples: Sequence[Sample],
    out: Path,
    device: torch.device,
    report: Report,
    effort: float = 1,
    complete: bool = False,
    seed: int = 0,
) -> Network:
    """Write a new model to `out`, whole or not at all. `effort` multiplies views and steps."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise HyrsError(f"{out} already exists. Teaching writes a new model: choose another name.")
    network = load_network(parent, device)
    if not (parent / REPLAY).exists():
        raise HyrsError(f"Teaching needs a model with a {REPLAY}, which the fast recipe writes.")
    bank, old = Bank.load(parent, device), network.config
    spelled = [*old.classes, BACKGROUND, UNKNOWN]
    samples = [replace(sample, labels=sample.labels.renamed(spelled)) for sample in samples]
    counts = Counter(n for s in samples for n in s.labels.where(s.labels.kinds != CROWD).names)
    del counts[UNKNOWN]
    if not counts:
        raise HyrsError("There is nothing to teach. Name some objects first.")

    new = tuple(sorted(set(counts) - set(spelled)))
    known = [name for name in old.classes if name in counts]
    taught = new + tuple(name for name in known if _often_misses(network, samples, name, seed))
    shares = {name: 1 if name in taught else 0.3 if name == BACKGROUND else 0.05 for name in counts}
    spots = pick_spots(samples, shares, round(VIEWS * effort), seed)

    def rendered() -> Iterator[View]:
        rng = np.random.default_rng(seed)
        for done, view in enumerate(excerpts(samples, spots, old.classes + new, old, rng)):
            report(Progress("Looking at your images", 0.45 * done / len(spots)))
            yield view

    proposer, head = (replace(s, steps=max(2, round(s.steps * effort))) for s in (PROPOSER, HEAD))
    plan = LessonPlan(taught, proposer, head, complete, seed=seed)
    with cache.lease():
        views = cache_views(network, rendered())
        network, bank = learn(
            network, bank, views, plan, lambda d: report(Progress("Learning", 0.45 + 0.55 * d))
        )
    training = {
        "protocol": "taught",
        "task": old.training["task"] + 1,
        "images": len(samples),
        "labels": dict(counts),
        "views": len(views),
        "lesson": asdict(plan),
        "settings": old.training.get("settings", {}),
        "parent": file_digest([parent / WEIGHTS]),
    }
    network.config = replace(network.config, training=training)
    try:
        _publish(network, bank, samples, parent, out)
    except OSError as error:
        raise HyrsError(f"Cannot write the model to {out}: {error.strerror}.") from error
    return network


def _often_misses(network: Network, samples: Sequence[Sample], name: str, seed: int) -> bool:
    config, found = network.config, list[bool]()
    spots = [s for s in pick_spots(samples, {name: 1}, CHECKS, seed) if s.label is not None]
    rng, class_id = np.random.default_rng(seed), config.classes.index(name)
    for view in excerpts(samples, spots, config.classes, config, rng, augment=False):
        run = predict(network, Patch(view.pixels), [FULL])[FULL]
        boxes = run.boxes_xyxy[decide(run, Thresholds()).known & (run.top_class == class_id)]
        truth = view.boxes_xyxy[view.classes == class_id]
        found += map(bool, iou(truth[:, None], boxes).max(axis=1, initial=0) > 0.5)
    return found.count(False) >= max(2, MISSED * len(found))


def _publish(
    network: Network, bank: Bank, samples: Sequence[Sample], parent: Path, out: Path
) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        # Two levels down, where a half-written model is never listed.
        folder = Path(scratch) / "model"
        write_record(folder, samples, parent=parent)
        bank.save(folder)
        save_network(network, folder)
        if out.exists():
            out.rmdir()
        shutil.move(folder, out)
