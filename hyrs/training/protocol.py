"""Train a protocol's tasks in order, each from the saved model of the one before."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from tqdm import tqdm

from hyrs import cache
from hyrs.config import BEFORE, FULL, read_config
from hyrs.data.labels.boxes import class_key
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.protocol import Protocol
from hyrs.data.labels.record import write_record
from hyrs.errors import HyrsError
from hyrs.model.network import save_network
from hyrs.paths import MODEL_CARD, cache_dir, file_digest, models_in
from hyrs.training import ranks
from hyrs.training.incremental.exemplars import task_samples
from hyrs.training.recipes import FAST, Recipe, Task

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
    made_split: dict[str, str] | None = None  # Each image's split, if the data set had none.


def train_protocol(
    protocol: Protocol, samples: Sequence[Sample], out: Path, options: Options, device: torch.device
) -> list[Path]:
    """Return each task's folder. Tasks that an earlier call finished are kept."""
    folders: list[Path] = []
    with _sole_writer(out), cache.lease():
        _check(protocol, samples, out, options)
        for number, classes in enumerate(protocol.tasks[: options.tasks], start=1):
            folder = out if len(protocol.tasks) == 1 else out / f"task-{number}"
            task = _task(protocol, number, samples, folders[-1] if folders else None, options)
            if not (folder / MODEL_CARD).exists():
                tqdm.write(f"Task {number}: {', '.join(classes)} ({len(task.samples)} images)")
                if ranks.rank() == 0:  # First, so that no model is ever without it.
                    write_record(folder, samples, made=options.made_split)
                _train(task, folder, device)
            elif read_config(folder).training.get("fingerprint") != task.fingerprint:
                raise occupied(folder)
            folders.append(folder)
    return folders


def _task(
    protocol: Protocol,
    number: int,
    samples: Sequence[Sample],
    parent: Path | None,
    options: Options,
) -> Task:
    classes = protocol.tasks[number - 1]
    if parent:
        visible = task_samples(samples, read_config(parent).classes, classes, options.seed)
    else:
        visible = [replace(s, labels=s.labels.renamed(classes).only(classes)) for s in samples]
    visible = [tile for sample in visible for tile in sample.tiles(MAX_SIDE)]
    ablations = INCREMENT_ABLATIONS if parent else BASE_ABLATIONS
    variants = (FULL, *ablations) if options.ablations else (FULL,)
    recipe = options.recipe.with_steps(options.steps) if options.steps else options.recipe
    return Task(protocol.name, number, visible, classes, recipe, variants, options.seed, parent)


def _train(task: Task, out: Path, device: torch.device) -> None:
    """Called again after a kill, it goes on where it was."""
    checkpoints = cache_dir(f"checkpoints/{file_digest([], (task.fingerprint, out.resolve()))}")
    torch.manual_seed(task.seed)
    network, bank = task.recipe.train(task, device, checkpoints)
    network.config = replace(
        network.config, training=task.record | {"fingerprint": task.fingerprint}
    )
    if ranks.rank() == 0:
        if bank:
            bank.save(out)
        save_network(network, out)
        shutil.rmtree(checkpoints)
    ranks.wait()


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    """A second training into one folder waits, and then finds the first one's model."""
    lock = FileLock(cache_dir("checkpoints") / f"{file_digest([], out.resolve())}.lock")
    with ExitStack() as held:
        if ranks.rank() == 0:
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                tqdm.write(f"Waiting for another training that writes to {out}.")
                held.enter_context(lock)
        ranks.wait()
        yield


def _check(protocol: Protocol, samples: Sequence[Sample], out: Path, options: Options) -> None:
    if options.ablations and not options.recipe.trains_variants:
        raise HyrsError("Ablations share a frozen backbone, so they need the fast recipe.")
    if set(models_in(out)) - ({out} if len(protocol.tasks) == 1 else set(out.glob("task-*"))):
        raise occupied(out)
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


def occupied(folder: Path) -> HyrsError:
    return HyrsError(
        f"{folder} already holds a model with other data or settings. Choose another --out."
    )
