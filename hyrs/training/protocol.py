"""Train a protocol's tasks in order, each from the saved model of the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from tqdm import tqdm

from hyrs.config import BEFORE, FULL, read_config
from hyrs.data.labels.boxes import class_key
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.protocol import Protocol
from hyrs.errors import HyrsError
from hyrs.model.network import Network, load_network
from hyrs.paths import MODEL_CARD
from hyrs.training.bank import Bank
from hyrs.training.recipes import FAST, Recipe
from hyrs.training.replay import task_samples
from hyrs.training.task import Task, train_task

MAX_SIDE = 2688  # Of a larger image, only the tiles that hold a label are trained on.
BASE_ABLATIONS = ("base", "dol", "hul")
INCREMENT_ABLATIONS = ("no-hml", BEFORE)


@dataclass(frozen=True)
class Options:
    recipe: Recipe = FAST
    seed: int = 0
    steps: int | None = None  # Overrides the length of every stage.
    tasks: int | None = None  # Stop after this many.
    ablations: bool = False


def train_protocol(
    protocol: Protocol, samples: Sequence[Sample], out: Path, options: Options, device: torch.device
) -> list[Path]:
    """Return each task's folder. Tasks that an earlier call finished are kept."""
    _check(protocol, samples, out, options)
    folders: list[Path] = []
    for number, classes in enumerate(protocol.tasks[: options.tasks], start=1):
        folder = out if len(protocol.tasks) == 1 else out / f"task-{number}"
        parent = load_network(folders[-1], device) if folders else None
        task = _task(protocol.name, samples, classes, parent, options)
        if not (folder / MODEL_CARD).exists():
            if parent and parent.proposer:
                task = replace(task, bank=Bank.load(folders[-1], device))
            tqdm.write(f"Task {number}: {', '.join(classes)} ({len(task.samples)} images)")
            train_task(task, folder, device)
        elif read_config(folder).training.get("fingerprint") != task.fingerprint:
            raise _occupied(folder)
        folders.append(folder)
    return folders


def _task(
    protocol: str,
    samples: Sequence[Sample],
    classes: tuple[str, ...],
    parent: Network | None,
    options: Options,
) -> Task:
    if parent:
        visible = task_samples(samples, parent.config.classes, classes, options.seed)
    else:
        visible = [replace(s, labels=s.labels.renamed(classes).only(classes)) for s in samples]
    visible = [tile for sample in visible for tile in sample.tiles(MAX_SIDE)]
    ablations = INCREMENT_ABLATIONS if parent else BASE_ABLATIONS
    variants = (FULL, *ablations) if options.ablations else (FULL,)
    recipe, seed, steps = options.recipe, options.seed, options.steps
    return Task(protocol, visible, classes, recipe, variants, seed, steps, parent)


def _check(protocol: Protocol, samples: Sequence[Sample], out: Path, options: Options) -> None:
    if options.ablations and options.recipe.base.proposer is None:
        raise HyrsError("Ablations share a frozen backbone, so they need the fast recipe.")
    if any(out.glob(f"task-*/{MODEL_CARD}" if len(protocol.tasks) == 1 else MODEL_CARD)):
        raise _occupied(out)
    present = {class_key(name) for sample in samples for name in sample.labels.names}
    for number, classes in enumerate(protocol.tasks[: options.tasks], start=1):
        absent = [name for name in classes if class_key(name) not in present]
        if len(absent) == len(classes):
            raise HyrsError(
                f"The train split has no label of any class of task {number} "
                f"({', '.join(classes)}). Is {protocol.name} the protocol for this data set?"
            )
        if absent:
            tqdm.write(f"Task {number} cannot learn {', '.join(absent)}: the train split has none.")
    out.mkdir(parents=True, exist_ok=True)


def _occupied(folder: Path) -> HyrsError:
    return HyrsError(
        f"{folder} already holds a model with other data or settings. Choose another --out."
    )
