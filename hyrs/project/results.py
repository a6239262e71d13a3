"""Read a project's runs a batch at a time, so that memory does not grow with the project."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from hyrs.analysis.counts import within
from hyrs.analysis.decide import decide
from hyrs.analysis.detections import COLUMNS, Detections, detections_of
from hyrs.analysis.run import ROW_FIELDS, Run, Runs
from hyrs.analysis.seams import Share
from hyrs.analysis.storage import load_runs
from hyrs.config import FULL
from hyrs.data.area import Area
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.errors import HyrsError
from hyrs.rules import Thresholds

RIVALS = ".rivals"  # The suffix of the run that holds them, beside a joined file's own.
BATCH_BYTES = 40 * 10**6  # On disk. That is about 200,000 proposals.
HELD_ROWS = 2 * 10**6  # Of all batches in memory, at about 170 bytes each.


@dataclass(frozen=True)
class Part:
    """One image's run."""

    name: str
    pixels: str  # The image's digest.
    path: str
    size: int

    def load(self) -> Runs:
        return self._read(Path(self.path))

    def share(self) -> Share:
        """With the rivals from its neighbours, if it is a file of a mosaic."""
        rivals = Path(self.path).with_suffix(RIVALS)
        return Share(self.load(), self._read(rivals)[FULL] if rivals.exists() else None)

    def _read(self, path: Path) -> Runs:
        try:
            runs = load_runs(path)
        except HyrsError as error:
            if error.__cause__ is None:  # Its format is newer.
                raise
            Path(self.path).unlink(missing_ok=True)
            raise HyrsError(
                f"The stored run of {self.name} was damaged, and will be made again. "
                "Your labels are safe."
            ) from error
        image = replace(runs[FULL].images[0], name=self.name, fingerprint=self.pixels)
        return {variant: replace(run, images=(image,)) for variant, run in runs.items()}


@dataclass(frozen=True)
class Results:
    parts: tuple[Part, ...]
    area: Area | None = None  # Detections outside it are left out.

    def batches(self) -> Iterator[Run]:
        """Runs of consecutive images, without their embeddings."""
        return (run if own.all() else run.take(own) for run, own in self._contested())

    def _contested(self) -> Iterator[tuple[Run, np.ndarray]]:
        """The same with their rivals from across seams, and which rows are their own."""
        start, size = 0, 0
        for end, part in enumerate(self.parts, start=1):
            size += part.size
            if size > BATCH_BYTES or end == len(self.parts):
                yield _batch(self.parts[start:end])
                start, size = end, 0

    def detections(self, thresholds: Thresholds) -> Detections:
        return _detections(self, thresholds)

    def best_unknowns(self, thresholds: Thresholds, limit: int, skip: pd.Index) -> Run | None:
        """A run of the best unknown detections, less those in the rows `skip` of `detections`."""
        table = self.detections(thresholds).table
        runs, start = [], 0
        best = table.index[(table["label"] == UNKNOWN) & ~table.index.isin(skip)][:limit]
        for run, _ in self._contested():
            rows = decide(run, thresholds).best_first
            wanted = np.isin(np.arange(start, start := start + len(rows)), best)
            runs.append(run.take(np.sort(rows[wanted])))
        return stacked(runs) if runs else None


def stacked(runs: Sequence[Run]) -> Run:
    """Runs of different images as one."""
    starts = np.cumsum([0, *(len(run.images) for run in runs)])
    columns = {name: np.concatenate([getattr(run, name) for run in runs]) for name in ROW_FIELDS}
    columns["image"] += np.repeat(starts[:-1], list(map(len, runs))).astype(columns["image"].dtype)
    images = tuple(image for run in runs for image in run.images)
    return replace(runs[0], images=images, **columns)  # type: ignore[arg-type]


_held: OrderedDict[tuple[Part, ...], tuple[Run, np.ndarray]] = OrderedDict()
_lock = threading.Lock()


def _batch(parts: tuple[Part, ...]) -> tuple[Run, np.ndarray]:
    """While images are being searched, the last batch grows: only its new runs are read."""
    with _lock:
        if parts not in _held:
            start = next((key for key in _held if key == parts[: len(key)]), ())
            read = [_held.pop(start)] if start else []
            for part in parts[len(start) :]:
                run, own = part.share().contested()
                read.append((replace(run, embedding=run.embedding[:, :0].copy()), own))
            runs, owns = zip(*read, strict=True)
            _held[parts] = stacked(runs), np.concatenate(owns)
        _held.move_to_end(parts)
        while len(_held) > 1 and (
            len(_held) > 32 or sum(len(own) for _, own in _held.values()) > HELD_ROWS
        ):
            _held.popitem(last=False)
        return _held[parts]


@lru_cache(3)
def _detections(results: Results, thresholds: Thresholds) -> Detections:
    """The table's index is each row's place in the batches' own tables, one after another."""
    found, owns = [], []
    for run, own in results._contested():
        found.append(detections_of(run, thresholds))
        owns.append(own[decide(run, thresholds).best_first])
    if not found:
        kinds = {"image": "str", "label": "str"}
        empty = {name: pd.Series(dtype=kinds.get(name, float)) for name in COLUMNS}
        return Detections(pd.DataFrame(empty), (), ())
    table = pd.concat([part.table for part in found], ignore_index=True)[np.concatenate(owns)]
    images = tuple(image for part in found for image in part.images)
    best_first = table.sort_values("score", ascending=False, kind="stable")
    whole = Detections(best_first, images, found[0].classes, found[0].about)
    return within(whole, results.area) if results.area else whole
