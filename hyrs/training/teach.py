"""Teach a model from a few labels, with none of the data that it was trained on."""

import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from hyrs import cache
from hyrs.config import FULL, REPLAY, WEIGHTS, ModelConfig
from hyrs.data.labels.boxes import BACKGROUND, CROWD, UNKNOWN
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.record import write_record
from hyrs.errors import HyrsError
from hyrs.model.network import Network, load_network, save_network
from hyrs.outcome import Outcome
from hyrs.paths import file_digest
from hyrs.progress import Progress, Report
from hyrs.training.incremental.bank import Bank
from hyrs.training.incremental.check import Checked, cross_check, in_two
from hyrs.training.incremental.lesson import learn
from hyrs.training.incremental.outcomes import judged
from hyrs.training.incremental.plan import LessonPlan
from hyrs.training.incremental.rejected import remember_rejected
from hyrs.training.incremental.sizes import class_scales
from hyrs.training.loop import Schedule
from hyrs.training.proposer import trainer_for
from hyrs.training.views.cached import CachedView, cache_views
from hyrs.training.views.excerpts import excerpts, pick_spots
from hyrs.training.views.render import View

VIEWS = 150
HEAD = Schedule(250, 2e-3, 0.05, batch=256, warmup=10)
CROP = 16  # Cells a side.
FEW = 60  # Labels. With more, the effort grows as their square root.
MOST = 4  # The most that it grows by.
TRIAL = 0.35  # The steps of each of the two trials, against those of the lesson itself.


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
    named = new + tuple(name for name in old.classes if name in counts)
    effort *= float(np.clip(sum(counts[name] for name in named) / FEW, 1, MOST**2) ** 0.5)
    with cache.lease():
        lesson = _Lesson(
            network, bank, in_two(samples, named), named, effort, complete, seed, report
        )
        outcomes = judged(old, counts, lesson.check(), trainer_for(network).usual_cut)
        network, bank = lesson.learn(outcomes)
    remember_rejected(network, samples)
    training = {
        "protocol": "taught",
        "task": old.training["task"] + 1,
        "images": len(samples),
        "labels": dict(counts),
        "views": len(lesson.views),
        "lesson": {"effort": effort, "complete": complete, "seed": seed},
        "outcomes": list(map(asdict, outcomes)),
        "settings": old.training.get("settings", {}),
        "parent": file_digest([parent / WEIGHTS]),
    }
    network.config = replace(network.config, training=training)
    try:
        _publish(network, bank, samples, parent, out)
    except OSError as error:
        raise HyrsError(f"Cannot write the model to {out}: {error.strerror}.") from error
    return network


class _Lesson:
    """The views are made once, for two trials on half of the images and for the lesson itself."""

    def __init__(
        self,
        parent: Network,
        bank: Bank,
        samples: Sequence[Sample],
        names: tuple[str, ...],
        effort: float,
        complete: bool,
        seed: int,
        report: Report,
    ) -> None:
        self.parent, self.bank, self.samples, self.names = parent, bank, samples, names
        self.effort, self.complete, self.seed, self.report = effort, complete, seed, report
        self.scales = class_scales(samples, names)
        self.config = self._scaled(parent.config.grown(names, (FULL,)), names)
        # A class with one label soon has nothing more to show.
        counts = Counter(name for sample in samples for name in sample.labels.names)
        self.rejects = BACKGROUND in counts
        shares = {name: counts[name] ** 0.5 for name in names}
        shares[BACKGROUND] = 0.3 * max(shares.values(), default=1) * self.rejects
        spots = pick_spots(samples, shares, math.ceil(VIEWS * effort), seed)

        def rendered() -> Iterator[View]:
            for done, view in enumerate(
                excerpts(samples, spots, self.config, np.random.default_rng(seed))
            ):
                report(Progress("Looking at your images", 0.2 * done / len(spots)))
                yield view

        self.views = cache_views(parent, rendered())

    def check(self) -> dict[str, Checked]:
        starts = iter((0.2, 0.42))

        def trial(chosen: np.ndarray, names: tuple[str, ...]) -> Network:
            views = [view for view in self.views if view.spec in chosen]
            return self._learn(
                views, names, TRIAL, "Checking on held-out labels", next(starts), 0.18
            )[0]

        return cross_check(self.parent, self.config, self.samples, self.names, trial)

    def learn(self, outcomes: Sequence[Outcome]) -> tuple[Network, Bank]:
        cuts = {outcome.name: outcome.threshold for outcome in outcomes if outcome.taught}
        if not cuts and not self.rejects:
            self.parent.config = replace(self.parent.config, new_classes=())
            return self.parent, self.bank
        network, bank = self._learn(self.views, tuple(cuts), 1, "Learning", 0.64, 0.36)
        rules = network.config.rules
        rules = replace(rules, class_scores=tuple((dict(rules.class_scores) | cuts).items()))
        network.config = replace(network.config, rules=rules)
        return network, bank

    def _learn(
        self,
        views: Sequence[CachedView],
        names: tuple[str, ...],
        length: float,
        stage: str,
        start: float,
        share: float,
    ) -> tuple[Network, Bank]:
        proposer, head = (
            replace(schedule, steps=max(2, round(schedule.steps * self.effort * length)))
            for schedule in (trainer_for(self.parent).teaching, HEAD)
        )
        # Every new class is listed, learned or not, so that the views' class numbers hold.
        listed = tuple(n for n in self.names if n in names or n in self.config.new_classes)
        plan = LessonPlan(listed, proposer, head, self.complete, CROP, seed=self.seed, even=False)
        network, bank = learn(
            self.parent,
            self.bank,
            views,
            plan,
            lambda done: self.report(Progress(stage, start + share * done)),
        )
        network.config = self._scaled(network.config, listed)
        return network, bank

    def _scaled(self, config: ModelConfig, names: Sequence[str]) -> ModelConfig:
        kept = (scale for scale in config.class_scales if scale.name not in names)
        return replace(config, class_scales=(*kept, *(s for s in self.scales if s.name in names)))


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
