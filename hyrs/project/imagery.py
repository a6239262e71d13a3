"""A project's imagery: where it came from, and what state each file is in."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from hyrs.data.area import Area
from hyrs.data.imagery import files
from hyrs.data.imagery.joining import Join
from hyrs.data.imagery.scene import Bands, Scene, Window
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats import coco
from hyrs.data.labels.layouts import read_split
from hyrs.errors import HyrsError
from hyrs.paths import DEFAULT_MODEL, model_dir
from hyrs.project import pictures, uploads
from hyrs.project.database import Database
from hyrs.project.disk import File, read, stamp_of, typed_path
from hyrs.project.mosaics import Layout, lay_out

MAX_IMAGES = 10_000
IMAGES = """SELECT source, f.name, f.path, part, picture, pixels, stamp, version, problem, failed
    FROM files f LEFT JOIN pictures ON picture = pictures.id"""


@dataclass(frozen=True)
class Source:
    """What the user added at once: a file, a folder, a split of a data set, or their uploads."""

    id: int
    title: str
    path: Path | None  # None for uploads.
    split: str | None  # Set if it was opened as a labelled data set.
    notes: tuple[str, ...]  # What was left out or repaired.


@dataclass(frozen=True)
class Image:
    """One image as the project last read it."""

    source: int
    name: str  # Unique in the project.
    path: Path
    window: Window | None  # The part of the file that it is, if not all.
    picture: int | None  # None until it has been read.
    pixels: str | None  # The digest of its pixels.
    stamp: str | None
    version: str | None  # Of its pixels and its place. Its runs are filed under this.
    problem: str | None
    failed: str | None  # The stamp and the search with which it had that problem.


@dataclass(frozen=True)
class Imagery:
    database: Database

    @property
    def images(self) -> dict[str, Image]:
        return _images(self.database, self.database.revision("imagery"))

    @property
    def sources(self) -> list[Source]:
        full = self.database.full_path
        return [
            Source(id_, title, path and full(path), split, tuple(json.loads(notes)))
            for id_, title, path, split, notes in self.database.rows("SELECT * FROM sources")
        ]

    @property
    def bands(self) -> Bands | None:
        return tuple(self.database.get("bands") or ()) or None

    @property
    def scales(self) -> tuple[float, ...]:
        return tuple(self.database.get("scales") or ())

    @property
    def join(self) -> Join:
        how: Join = self.database.get("join", "auto")
        return how

    @property
    def area(self) -> Area | None:
        return _area(self.database, self.database.revision("area"))

    @property
    def layout(self) -> Layout:
        return Layout.of(self.database)

    def files(self) -> list[File]:
        """Each alone, whatever mosaic it is in."""
        bands = self.bands
        return [File(n, i.path, stamp_of(i.path), bands, i.window) for n, i in self.images.items()]

    def lay_out(self) -> None:
        """Decide which files are joined, if they or the settings have changed."""
        data_sets = {source.id for source in self.sources if source.split}
        scored = {name for name, image in self.images.items() if image.source in data_sets}
        lay_out(self.database, self.files(), scored, self.join, self.area)

    def image(self, name: str) -> Image:
        for row in self.database.rows(f"{IMAGES} WHERE f.name = ?", name):
            return _image(self.database, *row)
        raise HyrsError(f"The project has no image named {name}.")

    def __contains__(self, name: str) -> bool:
        return bool(self.database.rows("SELECT 1 FROM files WHERE name = ?", name))

    def file(self, name: str) -> File:
        with self.database.open():
            image, bands, group = self.image(name), self.bands, self.layout.group_of.get(name)
        file = File(name, image.path, stamp_of(image.path), bands, image.window)
        return replace(file, group=group) if group and group.has(file) else file

    def scene(self, name: str) -> Scene:
        return read(self.file(name))

    def truth(self, name: str) -> Labels | None:
        """A data set's own labels of an image, which are for scoring and are not the user's."""
        query = "SELECT truth FROM files WHERE name = ? AND truth IS NOT NULL"
        return next((Labels.of(json.loads(t)) for (t,) in self.database.rows(query, name)), None)

    def truths(self) -> dict[str, Labels]:
        rows = self.database.rows("SELECT name, truth FROM files WHERE truth IS NOT NULL")
        return {name: Labels.of(json.loads(truth)) for name, truth in rows}

    def ids(self) -> tuple[dict[str, coco.Id], dict[str, coco.Id]]:
        """A COCO data set's ids of the images and of the categories, for an export to keep."""
        ids = coco.ids_in([s.path for s in self.sources if s.split and s.path and s.path.exists()])
        return ids.of({name: image.path for name, image in self.images.items()}), ids.categories

    def add(self, path: str | Path, split: str | None = None, title: str | None = None) -> None:
        """A file, or all images in a folder. With `split`, that part of a labelled data set.

        Adding a path again takes in its new files, or changes its split.
        """
        path = typed_path(path)
        if split is None and path.suffix.lower() in (".json", ".yaml", ".yml", ".geojson", ".csv"):
            split = "all"
        listed: list[tuple[str, Path, Window | None, Labels | None]]
        if split:
            model = model_dir(self.database.get("model", DEFAULT_MODEL))
            found = read_split(path, split, self.bands, model)
            listed = [(s.name, s.path, s.window, s.labels) for s in found.samples]
            notes = found.notes
        else:
            survey = files.survey_images([path], MAX_IMAGES + 1)
            names = (p.relative_to(path).as_posix() for p in survey.images)
            named = zip(
                names if path.is_dir() else [title or path.name], survey.images, strict=True
            )
            listed = [(name, file, None, None) for name, file in named]
            notes = [survey.left_out] * bool(survey.left_out)
        with self.database.open(write=True) as db:
            source = self._source(db, title or path.name, self.database.stored_path(path))
            db.execute(
                "UPDATE sources SET split = ?, notes = ? WHERE id = ?",
                (split, json.dumps(notes), source),
            )
            wanted = {(file.absolute(), window) for _, file, window, _ in listed}
            dropped = [
                (image.name,)
                for image in self.images.values()
                if image.source == source and (image.path, image.window) not in wanted
            ]
            db.executemany("DELETE FROM files WHERE name = ?", dropped)
            self.database.changed("imagery")
            self._list(db, source, listed)

    def upload(self, contents: Sequence[tuple[str, bytes]]) -> list[str]:
        """Keep these names and contents in the project. Return the names that were not used."""
        earlier = {name: image.path for name, image in self.images.items()}
        stored, unused = uploads.store(self.database.folder, contents, earlier)
        if listed := [(name, path, None, None) for name, path in stored]:
            with self.database.open(write=True) as db:
                self._list(db, self._source(db, "Uploads", None), listed)
        return unused

    def remove(self, names: Iterable[str]) -> None:
        """Labels stay, and so does an upload that has any. No other file is ever deleted."""
        with self.database.open(write=True) as db:
            db.executemany("DELETE FROM files WHERE name = ?", [(name,) for name in names])
            db.execute("DELETE FROM sources WHERE id NOT IN (SELECT source FROM files)")
            self.database.changed("imagery")
            kept = db.execute(
                "SELECT path FROM files UNION SELECT path FROM pictures "
                "WHERE id IN (SELECT picture FROM labels UNION SELECT picture FROM taught)"
            ).fetchall()
        uploads.sweep(self.database.folder, [path for (path,) in kept])

    def identify(self, name: str) -> Image:
        """The image, read again if its file has changed."""
        image, file = self.image(name), self.file(name).alone
        if image.picture is not None and image.stamp == file.stamp:
            return image
        scene = read(file)
        with file.naming_errors():
            facts = repr((scene.pixel_digest, scene.georeference)).encode()
        version = hashlib.sha256(facts).hexdigest()[:32]
        with self.database.open(write=True) as db:
            picture = pictures.register(self.database, self.sample(name), scene)
            db.execute(
                "UPDATE files SET picture = ?, stamp = ?, version = ? WHERE name = ?",
                (picture, file.stamp, version, name),
            )
            twins = db.execute("SELECT id, path FROM files WHERE picture = ?", (picture,))
            moved = [(id_,) for id_, path in twins if not self.database.full_path(path).exists()]
            db.executemany("DELETE FROM files WHERE id = ?", moved)
            self.database.changed("imagery")
        return self.image(name)

    def sample(self, name: str) -> Sample:
        """An image with no labels, as the project reads it."""
        file = self.file(name).alone
        size, none = read(file).size, Labels.of([])
        return Sample(
            file.path, none, name, size, bands=file.bands, window=file.window, scales=self.scales
        )

    def include(self, samples: Sequence[Sample]) -> None:
        """Add images that came with their labels."""
        listed = [(sample.name, sample.path, sample.window, None) for sample in samples]
        with self.database.open(write=True) as db:
            self._list(db, self._source(db, "Labelled images", None), listed)
        places = {(sample.path.absolute(), sample.window) for sample in samples}
        for name, image in self.images.items():
            if (image.path, image.window) in places:
                with suppress(HyrsError):  # The search will say why.
                    self.identify(name)

    def fail(self, name: str, problem: str, attempt: str) -> None:
        with self.database.open(write=True) as db:
            query = "UPDATE files SET problem = ?, failed = ? WHERE name = ?"
            db.execute(query, (problem, attempt, name))
            self.database.changed("imagery")

    def forget_failures(self) -> None:
        with self.database.open(write=True) as db:
            db.execute("UPDATE files SET problem = NULL, failed = NULL")
            self.database.changed("imagery")

    def move(self, moves: dict[str, Path], sources: dict[int, Path]) -> None:
        """Note where these images and these sources are now."""
        with self.database.open(write=True) as db:
            folders = [(self.database.stored_path(path), id_) for id_, path in sources.items()]
            db.executemany("UPDATE sources SET path = ? WHERE id = ?", folders)
            rows = [(self.database.stored_path(path), name) for name, path in moves.items()]
            db.executemany("UPDATE files SET path = ?, stamp = NULL WHERE name = ?", rows)
            self.database.changed("imagery")

    @staticmethod
    def _source(db: sqlite3.Connection, title: str, path: str | None) -> int:
        query = "SELECT id FROM sources WHERE path = ?1 OR (?1 IS NULL AND title = ?2)"
        for (id_,) in db.execute(query, (path, title)):
            return int(id_)
        added = db.execute("INSERT INTO sources (title, path) VALUES (?, ?)", (title, path))
        return added.lastrowid or 0

    def _list(
        self,
        db: sqlite3.Connection,
        source: int,
        listed: Sequence[tuple[str, Path, Window | None, Labels | None]],
    ) -> None:
        before = self.images
        taken, places = set(before), {(i.path, i.window): i.name for i in before.values()}
        for name, path, window, labels in listed:
            truth = None if labels is None else json.dumps(_rows(labels))
            stored, part = self.database.stored_path(path), window and json.dumps(window)
            if known := places.get((path.absolute(), window)):
                query = "UPDATE files SET truth = ? WHERE name = ? AND source = ?"
                db.execute(query, (truth, known, source))
                if any(path.with_suffix(suffix).exists() for suffix in files.SIDECARS):
                    db.execute("UPDATE files SET stamp = NULL WHERE name = ?", (known,))
                continue
            if name in before and not before[name].path.exists():  # The same name in a new place.
                db.execute("DELETE FROM files WHERE name = ?", (name,))
            elif name in taken:
                copies = (f"{name} ({number})" for number in range(2, len(taken) + 3))
                name = next(copy for copy in copies if copy not in taken)
            taken.add(name)
            db.execute(
                "INSERT INTO files (source, name, path, part, truth) VALUES (?, ?, ?, ?, ?)",
                (source, name, stored, part, truth),
            )
        if len(taken) > MAX_IMAGES:
            raise HyrsError(
                f"A project takes up to {MAX_IMAGES:,} images. "
                "Choose a subfolder, or use the command: hyrs detect"
            )
        db.execute("DELETE FROM sources WHERE id NOT IN (SELECT source FROM files)")
        self.database.changed("imagery")


@lru_cache(4)
def _images(database: Database, _revision: str) -> dict[str, Image]:
    images = (_image(database, *row) for row in database.rows(f"{IMAGES} ORDER BY f.id"))
    return {image.name: image for image in images}


@lru_cache(4)
def _area(database: Database, _revision: str) -> Area | None:
    stored = database.get("area")
    return stored and Area(tuple(stored["names"]), tuple(stored["wkb"]))


def _image(database: Database, source: int, name: str, path: str, part: Any, *rest: Any) -> Image:
    return Image(source, name, _path(database, path), part and tuple(json.loads(part)), *rest)


_path = lru_cache(2 * MAX_IMAGES)(Database.full_path)  # Making paths is most of that work.


def _rows(labels: Labels) -> list[tuple[list[float], str, int]]:
    return list(zip(labels.boxes_xyxy.tolist(), labels.names, labels.kinds.tolist(), strict=True))
