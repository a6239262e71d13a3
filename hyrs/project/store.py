"""The labels that a user makes in the app: one SQLite file, written at every action."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN, Labels, class_key
from hyrs.data.labels.dataset import Sample
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import pairs_between
from hyrs.paths import home_dir

FORMAT_VERSION = 1
SAME_OBJECT = 0.5  # The IoU above which a new label replaces an old one.
SCHEMA = """
CREATE TABLE IF NOT EXISTS images (
    fingerprint TEXT PRIMARY KEY, name TEXT NOT NULL, path TEXT NOT NULL, reading TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS actions (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS labels (
    id INTEGER PRIMARY KEY,
    image TEXT NOT NULL REFERENCES images,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    name TEXT NOT NULL,
    kind INTEGER NOT NULL,
    added INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE,
    removed INTEGER REFERENCES actions ON DELETE SET NULL);
CREATE INDEX IF NOT EXISTS labels_by_image ON labels (image);
"""
READING = ("size", "bands", "window", "scales")  # The fields of a sample that say how to open it.


@dataclass(frozen=True)
class Action:
    id: int
    title: str


class LabelStore:
    """Images are known by their content, so labels outlive a move, a rename and any model."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or home_dir() / "labels.sqlite"

    def samples(self) -> dict[str, Sample]:
        """Each labelled image, by its fingerprint."""
        if not self.path.exists():
            return {}
        with self._open() as db:
            rows: dict[str, list[tuple[Sequence[float], str, int]]] = {}
            query = "SELECT image, x1, y1, x2, y2, name, kind FROM labels WHERE removed IS NULL"
            for image, *box, name, kind in db.execute(query + " ORDER BY id"):
                rows.setdefault(image, []).append((box, name, kind))
            return {
                key: Sample(self.path.parent / path, Labels.of(rows[key]), name, **_decode(reading))
                for key, name, path, reading in db.execute("SELECT * FROM images").fetchall()
                if key in rows
            }

    def add(self, title: str, samples: dict[str, Sample], replaces: float = SAME_OBJECT) -> Action:
        """One action, to be undone as one. A name is spelled as it was when first used."""
        with self._open(write=True) as db:
            action = self._begin(db, title)
            used = [
                name
                for (name,) in db.execute("SELECT DISTINCT name FROM labels WHERE removed IS NULL")
            ]
            for key, sample in samples.items():
                self._locate(db, key, sample)
                labels = sample.labels.clipped(*sample.size).renamed([*used, BACKGROUND])
                self._remove(db, action, key, labels.boxes_xyxy, replaces)
                rows = zip(
                    labels.boxes_xyxy.tolist(), labels.names, labels.kinds.tolist(), strict=True
                )
                db.executemany(
                    "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
                    [(key, *box, name, kind, action.id) for box, name, kind in rows],
                )
        return action

    def remove(self, title: str, boxes_xyxy: dict[str, np.ndarray]) -> Action:
        with self._open(write=True) as db:
            action = self._begin(db, title)
            for key, boxes in boxes_xyxy.items():
                self._remove(db, action, key, boxes, 0.99)
        return action

    def actions(self) -> list[Action]:
        """The latest first."""
        if not self.path.exists():
            return []
        with self._open() as db:
            return [Action(*row) for row in db.execute("SELECT * FROM actions ORDER BY id DESC")]

    def undo(self, action: Action) -> None:
        with self._open(write=True) as db:
            db.execute("DELETE FROM actions WHERE id = ?", (action.id,))

    def moved(self, samples: dict[str, Sample]) -> None:
        """Note where these images are now."""
        with self._open(write=True) as db:
            for key, sample in samples.items():
                self._locate(db, key, sample)

    def _locate(self, db: sqlite3.Connection, key: str, sample: Sample) -> None:
        """A path within the data directory is relative, so that the directory can be moved."""
        path, home = sample.path.absolute(), self.path.parent.absolute()
        path = path.relative_to(home) if path.is_relative_to(home) else path
        reading = json.dumps({field: getattr(sample, field) for field in READING})
        db.execute(
            "INSERT INTO images VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET name = excluded.name, path = excluded.path, reading = excluded.reading",
            (key, sample.name, str(path), reading),
        )

    @staticmethod
    def _begin(db: sqlite3.Connection, title: str) -> Action:
        return Action(
            db.execute("INSERT INTO actions VALUES (NULL, ?)", (title,)).lastrowid or 0, title
        )

    @staticmethod
    def _remove(
        db: sqlite3.Connection, action: Action, key: str, boxes_xyxy: np.ndarray, above: float
    ) -> None:
        query = "SELECT id, x1, y1, x2, y2 FROM labels WHERE image = ? AND removed IS NULL"
        present = np.array(db.execute(query, (key,)).fetchall()).reshape(-1, 5)
        old, new, overlap = pairs_between(present[:, 1:], boxes_xyxy, above)
        best = np.argsort(-overlap, kind="stable")
        nearest = old[best][np.unique(new[best], return_index=True)[1]]
        ids = [(action.id, int(id_)) for id_ in present[nearest, 0]]
        db.executemany("UPDATE labels SET removed = ? WHERE id = ?", ids)

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as db, db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise HyrsError(f"The labels in {self.path} have a newer format. Upgrade HyRS.")
                if version == 0:
                    db.executescript(f"{SCHEMA} PRAGMA user_version = {FORMAT_VERSION};")
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except sqlite3.DatabaseError as error:
            raise HyrsError(
                f"Cannot use the labels in {self.path}: {error}. HyRS has left the file as it is."
            ) from error


def class_name(text: str) -> str:
    name = " ".join(text.split())
    if class_key(name) in ("", UNKNOWN):
        raise HyrsError(f"Give the class a name other than '{name}'.")
    return name


def available(samples: dict[str, Sample]) -> tuple[list[Sample], list[Sample]]:
    """Those whose file is still there with the content that was labelled, and the others."""
    present, lost = list[Sample](), list[Sample]()
    for key, sample in samples.items():
        try:
            same = sample.open().fingerprint == key
        except HyrsError:
            same = False
        (present if same else lost).append(sample)
    return present, lost


def _decode(reading: str) -> dict[str, Any]:
    return {
        name: value if value is None else tuple(value)
        for name, value in json.loads(reading).items()
    }
