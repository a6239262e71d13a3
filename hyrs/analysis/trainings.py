"""The results that trainings recorded, with their mean and spread over seeds."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from hyrs.config import FULL
from hyrs.errors import HyrsError
from hyrs.paths import ASSETS, METRICS, PARTS, model_files

Record = dict[str, Any]  # A metrics.json.


@dataclass(frozen=True)
class Training:
    name: str
    tasks: dict[int, list[Record]]  # By number, in order: a record for each seed.

    @property
    def protocol(self) -> str | None:
        return next((records[0].get("protocol") for records in self.tasks.values()), None)

    @property
    def seeds(self) -> int:
        return max(map(len, self.tasks.values()), default=0)

    @property
    def settings(self) -> dict[str, object]:
        """Those of its numbers, for the record of a figure."""
        about = {"training": self.name, "protocol": self.protocol, "seeds": self.seeds}
        return about | {"data": "its val split", "thresholds": "each model's own τρ, ranked"}

    def values(self, task: int, metric: str, variant: str = FULL) -> pd.Series:
        """Of the seeds that have it. Its `std` is the sample standard deviation."""
        found = [r["metrics"].get(variant, {}).get(metric) for r in self.tasks.get(task, ())]
        return pd.Series(found, dtype=float).dropna()

    def forgetting(self) -> pd.DataFrame:
        """Each class's mean AP after each task: classes down, tasks across."""
        return pd.DataFrame(
            {
                task: {name: self.values(task, f"AP {name}").mean() for name in first["classes"]}
                for task, (first, *_) in self.tasks.items()
            }
        )

    def spread(self) -> pd.DataFrame:
        """A row for each task, variant and metric."""
        rows = []
        for task, records in self.tasks.items():
            named = (
                (v, m) for r in records for v, metrics in r["metrics"].items() for m in metrics
            )
            for variant, metric in dict.fromkeys(named):
                values = self.values(task, metric, variant)
                rows.append((task, variant, metric, values.mean(), values.std(), len(values)))
        return pd.DataFrame(rows, columns=["Task", "Variant", "Metric", "Mean", "SD", "Seeds"])


def training_of(folder: Path) -> Training:
    """The training that wrote this folder, with all its seeds and tasks."""
    root = training_folder(folder)
    paths = sorted(path for part in PARTS for path in root.glob(part + METRICS))
    return _training(root.name, map(_read, paths))


def training_folder(folder: Path) -> Path:
    """The `--out` of the command that wrote a model."""
    folder = folder.resolve()
    for part in ("task", "seed"):
        if re.fullmatch(rf"{part}-\d+", folder.name):
            folder = folder.parent
    return folder


def trainings() -> dict[str, Training]:
    """Those of the shipped models and of the user's, by name."""
    found: dict[str, list[Record]] = {}
    for name, path in model_files(METRICS).items():
        record, training = _read(path), name.split("/")[0]
        if path.parent.parent == ASSETS:  # Each task of a shipped training is a model of its own.
            family, protocol = training.rsplit("-", 1)[0], record.get("protocol") or ""
            training = protocol if protocol.startswith(family) else family
        found.setdefault(training, []).append(record)
    return {name: _training(name, records) for name, records in found.items()}


def increments() -> dict[str, Training]:
    """The trainings that have more than one task."""
    return {name: training for name, training in trainings().items() if len(training.tasks) > 1}


def _training(name: str, records: Iterable[Record]) -> Training:
    tasks: dict[int, list[Record]] = {}
    for record in records:
        tasks.setdefault(record.get("task") or 1, []).append(record)
    return Training(name, dict(sorted(tasks.items())))


def _read(path: Path) -> Record:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (ValueError, TypeError) as error:
        raise HyrsError(f"{path} is damaged. Run its `hyrs train` command again.") from error
