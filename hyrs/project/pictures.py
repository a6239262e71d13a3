"""What labels belong to: an image's pixels, wherever its file is now."""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import Bands, Cropped, Scene, Window
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.errors import HyrsError
from hyrs.project.database import Database
from hyrs.project.disk import stamp_of

READING = ("size", "bands", "window", "scales")  # The fields of a sample that say how to open it.


def register(database: Database, sample: Sample, scene: Scene) -> int:
    """The picture that this scene shows. Its file is noted as the place to find it.

    The file's bytes identify it too, since another JPEG decoder may give other pixels.
    """
    keys = scene.pixel_digest, scene.fingerprint  # Slow, so not within the transaction.
    reading = {field: getattr(sample, field) for field in READING}
    facts = *keys, sample.name, database.stored_path(sample.path)
    with database.open(write=True) as db:
        query = "SELECT id FROM pictures WHERE pixels = ?1 OR bytes = ?2 ORDER BY pixels IS NOT ?1"
        known = [id_ for (id_,) in db.execute(query, keys)]
        if not known:
            query = "INSERT INTO pictures VALUES (NULL, ?, ?, ?, ?, ?)"
            return db.execute(query, (*facts, json.dumps(reading))).lastrowid or 0
        for other in known[1:]:  # Labelled as two files, before pixels identified them.
            for table in ("labels", "files", "taught"):
                db.execute(f"UPDATE {table} SET picture = ? WHERE picture = ?", (known[0], other))
            db.execute("DELETE FROM pictures WHERE id = ?", (other,))
            database.changed("labels")
        (before,) = db.execute("SELECT reading FROM pictures WHERE id = ?", known[:1]).fetchone()
        reading |= {name: reading[name] or json.loads(before)[name] for name in ("bands", "scales")}
        db.execute(
            "UPDATE pictures SET pixels = ?, bytes = ?, name = ?, path = ?, reading = ? "
            "WHERE id = ?",
            (*facts, json.dumps(reading), known[0]),
        )
        return int(known[0])


def reread(database: Database, field: str, value: object) -> None:
    """Note that the project now reads its images with these `bands` or `scales`."""
    with database.open(write=True) as db:
        query = "SELECT id, reading FROM pictures WHERE id IN (SELECT picture FROM files)"
        rows = [(json.dumps(json.loads(old) | {field: value}), i) for i, old in db.execute(query)]
        db.executemany("UPDATE pictures SET reading = ? WHERE id = ?", rows)


class Pictures:
    """Some of a project's pictures, with labels."""

    def __init__(self, database: Database, rows: Iterable[tuple[Any, ...]]) -> None:
        """Each row is a picture's id, four corners, a class and a kind."""
        labels: dict[int, list[Any]] = {}
        for picture, *box, name, kind in rows:
            labels.setdefault(picture, []).append((box, name, kind))
        self.samples: dict[int, Sample] = {}
        self.keys: dict[int, tuple[str, str]] = {}  # The digests of the pixels and of the bytes.
        for id_, pixels, bytes_, name, path, reading in database.rows("SELECT * FROM pictures"):
            if id_ in labels:
                how: Any = {k: v if v is None else tuple(v) for k, v in json.loads(reading).items()}
                self.samples[id_] = Sample(
                    database.full_path(path), Labels.of(labels[id_]), name, **how
                )
                self.keys[id_] = pixels or bytes_, bytes_
        files = database.rows("SELECT picture, path, stamp FROM files")
        self._identified = {
            (i, database.full_path(p), stamp) for i, p, stamp in files if i in labels
        }

    def by_key(self) -> dict[str, Sample]:
        return {self.keys[id_][0]: sample for id_, sample in self.samples.items()}

    def is_in(self, picture: int, sample: Sample) -> bool:
        """Whether the sample's file holds the pixels that were labelled."""
        (pixels, bytes_), stamp = self.keys[picture], stamp_of(sample.path)
        if stamp and (picture, sample.path, stamp) in self._identified:
            return True
        file = sample.path, stamp, sample.bands, sample.window
        return _fact("size", *file) == self.samples[picture].size and (
            _fact("fingerprint", *file) == bytes_ or _fact("pixel_digest", *file) == pixels
        )

    def lost(self) -> dict[int, Sample]:
        """Those whose file has moved or changed."""
        return {id_: s for id_, s in self.samples.items() if not self.is_in(id_, s)}


@lru_cache(50_000)
def _fact(
    name: str, path: Path, _stamp: str | None, bands: Bands | None, window: Window | None
) -> object:
    """An attribute of a file's scene, or None if it cannot be read. A digest reads all of it."""
    try:
        scene = open_scene(path, bands)
        return getattr(Cropped(scene, window) if window else scene, name)
    except (HyrsError, OSError):
        return None
