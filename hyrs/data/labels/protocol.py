"""An open-world protocol: which classes each task introduces."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN, class_key
from hyrs.data.labels.dataset import Sample
from hyrs.errors import HyrsError

BUILT_IN = Path(__file__).parent / "protocols"
RESERVED = (UNKNOWN, BACKGROUND)


@dataclass(frozen=True)
class Protocol:
    name: str
    tasks: tuple[tuple[str, ...], ...]


def read_protocol(name: str) -> Protocol:
    """A built-in protocol by name, or a user's from a TOML file."""
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(name, Path(name))
    if not path.is_file():
        raise HyrsError(f"No protocol {name}. Give a TOML file, or one of {', '.join(built_in)}.")
    example = 'tasks = [["airplane", "ship"], ["vehicle"]]'
    try:
        tasks = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tasks")
    except ValueError as error:
        raise HyrsError(f"{path} is not UTF-8 TOML ({error}). Write: {example}") from error
    if not _list_of(tasks, list) or not all(_list_of(task, str) for task in tasks or ()):
        raise HyrsError(f"{path} needs a list of classes for each task. Write: {example}")
    keys = [class_key(name) for task in tasks or () for name in task]
    if clashes := sorted({key for key in keys if keys.count(key) > 1 or key in RESERVED}):
        raise HyrsError(f"{path}: {', '.join(clashes)} is reserved, or named more than once.")
    return Protocol(path.stem, tuple(map(tuple, tasks or ())))


def all_classes(samples: Sequence[Sample]) -> Protocol:
    """One task that learns every labelled class."""
    names = {class_key(name): name for sample in samples for name in sample.labels.names}
    return Protocol("all", (tuple(sorted(n for key, n in names.items() if key not in RESERVED)),))


def _list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, kind) for v in value)
