"""A project's SQLite file: its schema, its transactions and its settings."""

import json
import sqlite3
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyrs.errors import HyrsError

FORMAT_VERSION = 1
FILE = "project.sqlite"
SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL, path TEXT, split TEXT, notes TEXT NOT NULL DEFAULT '[]');
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY, pixels TEXT UNIQUE, bytes TEXT NOT NULL,
    name TEXT NOT NULL, path TEXT NOT NULL, reading TEXT NOT NULL);
CREATE INDEX pictures_by_bytes ON pictures (bytes);
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    name TEXT NOT NULL UNIQUE, path TEXT NOT NULL, part TEXT, truth TEXT,
    picture INTEGER REFERENCES pictures, stamp TEXT, version TEXT, problem TEXT, failed TEXT);
CREATE INDEX files_by_picture ON files (picture);
CREATE TABLE actions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0, token TEXT);
CREATE INDEX actions_undone ON actions (undone);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    picture INTEGER NOT NULL REFERENCES pictures,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    name TEXT NOT NULL, kind INTEGER NOT NULL, drawn INTEGER NOT NULL, was TEXT, seen TEXT,
    added INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE,
    removed INTEGER REFERENCES actions ON DELETE SET NULL);
CREATE INDEX labels_by_picture ON labels (picture);
CREATE TABLE records (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    added INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE,
    removed INTEGER REFERENCES actions ON DELETE SET NULL);
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL, parent TEXT NOT NULL, classes TEXT NOT NULL, options TEXT NOT NULL,
    started REAL NOT NULL, state TEXT NOT NULL, stage TEXT NOT NULL, done REAL NOT NULL,
    notes TEXT NOT NULL, result TEXT);
CREATE TABLE taught (
    lesson INTEGER NOT NULL REFERENCES lessons, picture INTEGER NOT NULL REFERENCES pictures,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    name TEXT NOT NULL, kind INTEGER NOT NULL);
CREATE TABLE receipts (sender TEXT PRIMARY KEY, number INTEGER NOT NULL);
"""
# Of a label or a record: the action that added it stands, and none that stands has removed it.
IN_FORCE = """(added NOT IN (SELECT id FROM actions WHERE undone = 1)
    AND (removed IS NULL OR removed IN (SELECT id FROM actions WHERE undone = 1)))"""

_threads = threading.local()


@dataclass(frozen=True)
class Database:
    folder: Path

    def create(self) -> None:
        with closing(sqlite3.connect(self.folder / FILE)) as db:
            db.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")

    @contextmanager
    def open(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction. One that is opened inside another is a part of it."""
        path, held = self.folder / FILE, vars(_threads).setdefault("held", {})
        if path in held:
            yield held[path]
            return
        try:
            address = f"{path.absolute().as_uri()}?mode=rw"  # Never makes an empty file.
            with closing(sqlite3.connect(address, timeout=30, uri=True)) as db, db:
                if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise HyrsError(f"The project in {path} has a newer format. Upgrade HyRS.")
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                held[path] = db
                yield db
        except sqlite3.DatabaseError as error:
            raise HyrsError(
                f"Cannot use the project in {path}: {error}. HyRS has left the file as it is."
            ) from error
        finally:
            held.pop(path, None)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.open() as db:
            return db.execute(query, values).fetchall()

    def get(self, name: str, default: Any = None) -> Any:
        found = self.rows("SELECT value FROM settings WHERE name = ?", name)
        return json.loads(found[0][0]) if found else default

    def set(self, name: str, value: object) -> None:
        with self.open(write=True) as db:
            db.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def revision(self, part: str) -> str:
        """Differs after each change of the "imagery" or the "labels", so caches key on it."""
        return str(self.get(f"revision of {part}"))

    def changed(self, part: str) -> None:
        self.set(f"revision of {part}", uuid.uuid4().hex)

    def stored_path(self, path: Path) -> str:
        """Relative within the data directory, so that the directory can be moved."""
        path = path.absolute()
        for base, prefix in ((self.folder, ""), (self.folder.parents[1], "../../")):
            if path.is_relative_to(base.absolute()):
                return prefix + path.relative_to(base.absolute()).as_posix()
        return str(path)

    def full_path(self, stored: str) -> Path:
        inside = stored.removeprefix("../../")
        return (self.folder if inside == stored else self.folder.parents[1]).absolute() / inside
