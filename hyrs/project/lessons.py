"""A project's lessons. Each runs in a process of its own, which outlives a restart of the app."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from filelock import FileLock, Timeout

from hyrs.analysis.detections import CORNERS
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN
from hyrs.data.labels.dataset import Sample
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import pairs_between
from hyrs.paths import MODEL_CARD, home_dir, model_dir, model_files
from hyrs.project.editing import SAME_OBJECT
from hyrs.project.pictures import Pictures

if TYPE_CHECKING:
    from hyrs.project.project import Project

NAME = re.compile(r"\w[\w .+-]{0,59}(?<![ .])")
STARTING, RUNNING, DONE = "starting", "running", "done"
FAILED, CANCELLED, INTERRUPTED = "failed", "cancelled", "interrupted"
PATIENCE = 120  # Seconds for a lesson's process to start.


@dataclass(frozen=True)
class Lesson:
    id: int
    name: str  # Of the model that it writes.
    parent: str
    classes: list[str]
    options: dict[str, Any]  # The keywords of `hyrs.training.teach.teach`.
    started: float
    state: str
    stage: str
    done: float
    notes: list[str]  # What was left out. If it failed, the last is the cause.
    result: dict[str, Any] | None  # The images that both models were tried on, and what changed.

    @property
    def running(self) -> bool:
        return self.state in (STARTING, RUNNING)

    @property
    def folder(self) -> Path:
        return home_dir() / "models" / self.name


@dataclass(frozen=True)
class Lessons:
    project: "Project"

    def all(self) -> list[Lesson]:
        """The latest first."""
        return [self._checked(lesson) for lesson in self._read()]

    def get(self, id_: int) -> Lesson:
        return next(lesson for lesson in self._read() if lesson.id == id_)

    def running(self) -> Lesson | None:
        return next((lesson for lesson in self.all() if lesson.running), None)

    def free_name(self) -> str:
        taken = {path.name for path in (home_dir() / "models").glob("*")}
        names = (f"taught-{number}" for number in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)

    def start(
        self, name: str | None = None, classes: Sequence[str] | None = None, **options: Any
    ) -> Lesson:
        """Teach the project's model these classes' labels, by default all, as they are now."""
        name, database = name or self.free_name(), self.project.database
        if not NAME.fullmatch(name):
            raise HyrsError(
                "Name the model with up to 60 letters, digits, spaces, dots and hyphens."
            )
        if name in model_files(MODEL_CARD) or (home_dir() / "models" / name).exists():
            raise HyrsError(f"There is already a model named {name}. Choose another name.")
        model_dir(self.project.model)
        rows, notes = self._material(classes)
        with database.open(write=True) as db:
            if other := self.running():
                raise HyrsError(f"{other.name} is still being taught. Wait for it, or cancel it.")
            taught = list(classes or dict.fromkeys(row[5] for row in rows))
            facts = name, self.project.model, json.dumps(taught), json.dumps(options), time.time()
            added = db.execute(
                "INSERT INTO lessons VALUES (NULL, ?, ?, ?, ?, ?, ?, 'Starting', 0, ?, NULL)",
                (*facts, STARTING, json.dumps(notes)),
            )
            id_ = added.lastrowid or 0
            query = "INSERT INTO taught VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            db.executemany(query, [(id_, *row) for row in rows])
        self._launch(id_)
        return self.get(id_)

    def wait(self, lesson: Lesson) -> Lesson:
        while (lesson := self._checked(self.get(lesson.id))).running:
            time.sleep(0.2)
        return lesson

    def cancel(self, lesson: Lesson) -> None:
        """Its process sees this and ends. A model that is already written is kept."""
        self.update(lesson.id, state=DONE if (lesson.folder / MODEL_CARD).exists() else CANCELLED)

    def update(self, id_: int, **fields: Any) -> None:
        """Only while it runs: the first way that a lesson ends is the one that is kept."""
        values = [json.dumps(v) if isinstance(v, list | dict) else v for v in fields.values()]
        with self.project.database.open(write=True) as db:
            db.execute(
                f"UPDATE lessons SET {', '.join(f'{name} = ?' for name in fields)} "
                "WHERE id = ? AND state IN (?, ?)",
                (*values, id_, STARTING, RUNNING),
            )

    def material(self, lesson: Lesson) -> Pictures:
        query = "SELECT picture, x1, y1, x2, y2, name, kind FROM taught WHERE lesson = ?"
        return Pictures(self.project.database, self.project.database.rows(query, lesson.id))

    def taught_on(self, model: str | None = None) -> pd.DataFrame:
        """The labels from which this project taught a model and its ancestors."""
        model, rows = model or self.project.model, []
        for lesson in self.all():
            if lesson.state == DONE and model in (lesson.name, str(lesson.folder.absolute())):
                model = lesson.parent
                rows += self.project.database.rows(
                    "SELECT files.name, taught.name, x1, y1, x2, y2 "
                    "FROM taught JOIN files USING (picture) WHERE lesson = ?",
                    lesson.id,
                )
        table = pd.DataFrame(rows, columns=["image", "label", *CORNERS]).drop_duplicates()
        return table.astype({"image": "str", "label": "str", **dict.fromkeys(CORNERS, float)})

    def lock(self, id_: int) -> FileLock:
        """Held by the lesson's process for as long as it lives."""
        return FileLock(self.project.folder / f".lesson-{id_}.lock")

    def _material(self, classes: Sequence[str] | None) -> tuple[list[tuple], list[str]]:
        labelled = self.project.labelled()
        wanted = {i: teachable(sample, classes) for i, sample in labelled.samples.items()}
        wanted = {i: sample for i, sample in wanted.items() if len(sample.labels)}
        lost = [i for i, sample in wanted.items() if not labelled.is_in(i, sample)]
        note = moved_note([wanted[i].path for i in lost])
        if len(lost) == len(wanted):
            raise HyrsError(note or "There is nothing to teach. Name some objects first.")
        rows = [
            (picture, *box, name, kind)
            for picture, labels in ((i, s.labels) for i, s in wanted.items() if i not in lost)
            for box, name, kind in zip(
                labels.boxes_xyxy.tolist(), labels.names, labels.kinds.tolist(), strict=True
            )
        ]
        return rows, [note] * bool(note)

    def _launch(self, id_: int) -> None:
        process = subprocess.Popen(
            [sys.executable, "-Pm", "hyrs.project.teacher", str(self.project.folder), str(id_)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # The same HyRS as ours.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

        def reap() -> None:
            process.wait()
            if self.project.folder.exists() and self.get(id_).state == STARTING:
                self.update(id_, state=INTERRUPTED)

        threading.Thread(target=reap, daemon=True).start()

    def _read(self) -> list[Lesson]:
        rows = self.project.database.rows("SELECT * FROM lessons ORDER BY id DESC")
        as_json = 3, 4, 9, 10
        return [
            Lesson(*(json.loads(v) if v and n in as_json else v for n, v in enumerate(row)))
            for row in rows
        ]

    def _checked(self, lesson: Lesson) -> Lesson:
        """One whose process was killed could not say so itself."""
        if not lesson.running:
            return lesson
        if lesson.state == STARTING and time.time() < lesson.started + PATIENCE:
            return lesson
        try:
            with self.lock(lesson.id).acquire(timeout=0):
                written = (lesson.folder / MODEL_CARD).exists()
                self.update(lesson.id, state=DONE if written else INTERRUPTED)
        except Timeout:
            return lesson
        return self.get(lesson.id)


def teachable(sample: Sample, only: Sequence[str] | None = None) -> Sample:
    """Without unnamed objects, and without a rejection that lies on an object of another class."""
    labels = sample.labels
    rejected = [name == BACKGROUND for name in labels.names]
    objects = labels.where([not flag for flag in rejected])
    on_one = set(pairs_between(labels.boxes_xyxy, objects.boxes_xyxy, SAME_OBJECT)[0].tolist())
    labels = labels.where(
        [
            name != UNKNOWN and not (rejected[number] and number in on_one)
            for number, name in enumerate(labels.names)
        ]
    )
    return replace(sample, labels=labels.renamed(only).only(only) if only else labels)


def moved_note(paths: Sequence[Path]) -> str:
    if not paths:
        return ""
    return (
        f"Labelled images that have moved or changed are left out: {len(paths)}, such as "
        f"{paths[0]}. Find them on the app's Teach page."
    )
