"""Before projects, all labels lay in one labels.sqlite. It becomes a project, and is left as is."""

import json
import sqlite3
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hyrs.errors import HyrsError
from hyrs.paths import file_digest, home_dir
from hyrs.project import pictures
from hyrs.project.disk import stamp_of
from hyrs.project.imagery import MAX_IMAGES

if TYPE_CHECKING:
    from hyrs.project.project import Project

NAME = "Earlier labels"


def migrate_labels(projects: type["Project"]) -> None:
    """Once for each content of the file, so a project that the user deletes stays deleted."""
    path = home_dir().absolute() / "labels.sqlite"
    if (stamp := stamp_of(path)) is None:
        return
    id_ = f"labels-{_digest(path, stamp)[:8]}"
    if (done := path.parent / "projects" / f".{id_}").exists():
        return
    images, actions, labels = _read(path)
    if labels and not projects.with_id(id_):
        with projects.building(id_) as draft:
            draft.configure(name=NAME)
            _fill(draft, path.parent, images, actions, labels)
    done.parent.mkdir(exist_ok=True)
    done.touch()


def _read(path: Path) -> list[list[tuple]]:
    try:
        # Not read-only: a file that was being written at a kill has a journal to roll back.
        with closing(sqlite3.connect(path, timeout=30)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > 1:
                raise HyrsError(f"The labels in {path} have a newer format. Upgrade HyRS.")
            tables = "images", "actions", "labels"
            return [db.execute(f"SELECT * FROM {t}").fetchall() if version else [] for t in tables]
    except sqlite3.DatabaseError as error:
        raise HyrsError(
            f"Cannot use the labels in {path}: {error}. HyRS has left the file as it is."
        ) from error


def _fill(
    draft: "Project", home: Path, images: list[tuple], actions: list[tuple], labels: list[tuple]
) -> None:
    """Format 1 knew an image by its file's bytes. Its pixels are read now, or when it turns up."""
    database, ids = draft.database, {}
    with database.open(write=True) as db:
        for key, name, path, reading in images:
            row = key, name, database.stored_path(home / path), reading
            added = db.execute("INSERT INTO pictures VALUES (NULL, NULL, ?, ?, ?, ?)", row)
            ids[key] = added.lastrowid
        db.executemany("INSERT INTO actions VALUES (?, ?, 0, NULL)", actions)
        db.executemany(
            "INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, NULL, NULL, ?, ?)",
            [(id_, ids[image], *rest) for id_, image, *rest in labels],
        )
        database.changed("labels")
        labelled = draft.labelled()
        for setting in ("bands", "scales"):  # If all were read in one way, the project reads so.
            values = {json.dumps(getattr(s, setting)) for s in labelled.samples.values()}
            if len(values) == 1:
                database.set(setting, json.loads(values.pop()))
        present = [s for picture, s in labelled.samples.items() if labelled.is_in(picture, s)]
        for sample in present:
            with suppress(HyrsError):
                pictures.register(database, sample, sample.open())
        draft.imagery.include(present[:MAX_IMAGES])


@lru_cache(2)
def _digest(path: Path, _stamp: str) -> str:
    return file_digest([path])
