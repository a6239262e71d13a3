"""A project: imagery, a model's detections in it, and all that the user has said about them."""

import json
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyrs.analysis import counts
from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.area import Area
from hyrs.data.imagery import files
from hyrs.data.imagery.joining import Join, check_join
from hyrs.data.imagery.scene import Bands
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN, class_key
from hyrs.errors import HyrsError
from hyrs.paths import DEFAULT_MODEL, home_dir, model_dir
from hyrs.project import background, mosaics, pictures, verdicts
from hyrs.project.database import FILE, IN_FORCE, Database
from hyrs.project.editing import RENAMED, Edit
from hyrs.project.history import History
from hyrs.project.imagery import Imagery
from hyrs.project.lessons import Lessons
from hyrs.project.migration import migrate_labels
from hyrs.project.pictures import Pictures
from hyrs.project.results import Results
from hyrs.project.search import Coverage, Search
from hyrs.rules import Thresholds


@dataclass(frozen=True)
class SearchProgress(Coverage):
    job: background.Job | None

    @property
    def running(self) -> bool:
        return bool(self.job and self.job.running)

    @property
    def finished(self) -> bool:
        """Whether every image that can be searched has been."""
        return not self.waiting


def projects_dir() -> Path:
    return home_dir().absolute() / "projects"


@dataclass(frozen=True)
class Project:
    """It holds no state but its folder, so any number of tabs and processes agree."""

    folder: Path

    @classmethod
    def create(
        cls,
        imagery: Iterable[str | Path] = (),
        name: str | None = None,
        model: str | Path = DEFAULT_MODEL,
    ) -> "Project":
        """Until it is given a name, a project is called after its imagery."""
        with cls.building() as draft:
            draft.configure(name=name, model=model)
            for path in imagery:
                draft.imagery.add(path)
        return cls(projects_dir() / draft.id)

    @classmethod
    @contextmanager
    def building(cls, id_: str | None = None) -> Iterator["Project"]:
        """A draft, which becomes the project `id_` only if all goes well."""
        target = projects_dir() / (id_ or uuid.uuid4().hex[:12])
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = cls(Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent)))
        try:
            draft.database.create()
            draft.touch()
            yield draft
            files.release(draft.folder)
            try:
                draft.folder.rename(target)
            except OSError:
                if not target.exists():  # If it does, another process has just made it.
                    raise
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)

    @classmethod
    def open(cls, name: str) -> "Project":
        """By its id, or by its name."""
        if project := cls.with_id(name):
            return project
        everything = cls.all()
        found = [project for project in everything if project.name == name]
        if len(found) != 1:
            listed = ", ".join(f"{p.name} ({p.id})" for p in found or everything) or "none"
            problem = "are several projects" if found else "is no project"
            raise HyrsError(f"There {problem} named {name}. Give a name or an id: {listed}.")
        return found[0]

    @classmethod
    def with_id(cls, id_: str) -> "Project | None":
        folder = projects_dir() / id_
        return cls(folder) if id_.replace("-", "").isalnum() and (folder / FILE).exists() else None

    @classmethod
    def all(cls, on_error: Callable[[HyrsError], object] | None = None) -> list["Project"]:
        """The most recently used first. With `on_error`, those that cannot be read are skipped."""
        used = {}

        @contextmanager
        def skipping() -> Iterator[None]:
            try:
                yield
            except HyrsError as error:
                if on_error is None:
                    raise
                on_error(error)

        with skipping():
            migrate_labels(cls)
        for path in sorted(projects_dir().glob(f"[!.]*/{FILE}")):
            with skipping():
                used[cls(path.parent)] = cls(path.parent).used
        return sorted(used, key=lambda project: -used[project])

    @property
    def id(self) -> str:
        return self.folder.name.removeprefix(".").split(".")[0]  # A draft's too.

    @property
    def database(self) -> Database:
        return Database(self.folder)

    @property
    def imagery(self) -> Imagery:
        return Imagery(self.database)

    @property
    def history(self) -> History:
        return History(self.database)

    @property
    def lessons(self) -> Lessons:
        return Lessons(self)

    @property
    def name(self) -> str:
        if name := self.database.get("name"):
            return str(name)
        for source in self.imagery.sources:
            return source.title if source.path else next(iter(self.imagery.images))
        return "Untitled"

    @property
    def model(self) -> str:
        return str(self.database.get("model", DEFAULT_MODEL))

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self.database.get("thresholds", {}))

    @property
    def device(self) -> str:
        return str(self.database.get("device", "auto"))

    @property
    def used(self) -> float:
        """When it was last opened or edited, in seconds since 1970."""
        return float(self.database.get("used", 0))

    def touch(self) -> None:
        self.database.set("used", time.time())

    def configure(
        self,
        name: str | None = None,
        model: str | Path | None = None,
        thresholds: Thresholds | None = None,
        scales: Sequence[float] | None = None,
        bands: Bands | None = None,
        device: str | None = None,
        join: Join | None = None,
    ) -> None:
        """Change the settings that are given. Empty `scales` or `bands` are automatic again."""
        if join is not None:
            check_join(join)
        if model is not None:
            folder = model_dir(model)
            model = str(folder.absolute() if Path(model).expanduser().exists() else model)
        settings = {
            "name": name and " ".join(name.split()),
            "model": model,
            "thresholds": thresholds and thresholds.given,
            "scales": scales and [float(scale) for scale in scales],
            "bands": bands,
            "device": device,
            "join": join,
        }
        with self.database.open(write=True):
            for key, value in settings.items():
                if value is not None:
                    self.database.set(key, value)
            if scales is not None:
                pictures.reread(self.database, "scales", self.imagery.scales)
            if bands is not None:
                pictures.reread(self.database, "bands", self.imagery.bands)

    def limit_to(self, area: Area | None) -> None:
        """Search and report only there. None is everywhere."""
        files = self.imagery.files() if area else ()
        if area and not any(mosaics.touches(area, file) for file in files):
            raise HyrsError("The area lies on none of the project's georeferenced imagery.")
        with self.database.open(write=True):
            self.database.set("area", area and {"names": area.names, "wkb": area.wkb})
            self.database.changed("area")

    def delete(self) -> None:
        """With its labels and uploads. Files elsewhere, and the models that it taught, stay."""
        background.stop(self.folder)
        if lesson := self.lessons.running():
            self.lessons.cancel(lesson)
        files.release(self.folder)  # Windows deletes no file that is open.
        shutil.rmtree(self.folder.rename(self.folder.with_name(f".{uuid.uuid4().hex}")), True)

    def search(self, model: str | None = None) -> Search:
        return Search.of(self.imagery, model or self.model)

    def detect(self, wait: bool = True) -> None:
        """Search the images that have not been searched with this model and these settings."""
        if wait:
            background.run_now(self.search(), self.device)
        else:
            background.start(self.search(), self.device)

    def progress(self) -> SearchProgress:
        search = self.search()
        return SearchProgress(**vars(search.coverage()), job=background.job_of(search, self.device))

    def detections(self, verdicts: bool = True) -> Detections:
        """Of the images searched so far. With verdicts, each row has a `status`."""
        coverage, names = self.search().coverage(), tuple(self._names().items())
        about = {
            "project": self.name,
            "model": self.model,
            "searched": coverage.searched,
            "images": coverage.total,
        }
        classes = tuple(self.classes())
        found = _named(coverage.results, self.thresholds, names, classes, tuple(about.items()))
        return _layer(self, found, self.database.revision("labels")) if verdicts else found

    def detections_at(self, results: Results, thresholds: Thresholds) -> pd.DataFrame:
        """Without verdicts, under the classes' present names."""
        return verdicts.renamed(results.detections(thresholds).table, self._names())

    def labels(self, image: str | None = None) -> pd.DataFrame:
        """The user's labels on the project's images. A rejection has the label `background`."""
        revisions = self.database.revision("labels"), self.database.revision("imagery")
        table = _labels(self, *revisions)
        return table if image is None else table[table["image"] == image]

    def labelled(self) -> Pictures:
        """Every image that has labels, also one that has moved or has left the project."""
        query = f"SELECT picture, x1, y1, x2, y2, name, kind FROM labels WHERE {IN_FORCE}"
        with self.database.open():
            return Pictures(self.database, self.database.rows(f"{query} ORDER BY id"))

    def size(self) -> tuple[int, int]:
        """How many images and labels it has."""
        count = f"SELECT (SELECT COUNT(*) FROM files), COUNT(*) FROM labels WHERE {IN_FORCE}"
        ((images, labels),) = self.database.rows(count)
        return images, labels

    def classes(self) -> list[str]:
        """The model's and then the user's, under their present names."""
        names = [name for name in self._names().values() if name]
        return list(dict.fromkeys([*names, *self._label_classes()]))

    def present_name(self, name: str) -> str | None:
        """After renames and merges. None if the class was deleted."""
        present: str | None = self.records(RENAMED).get(name, name)
        return present

    def records(self, kind: str) -> dict[str, Any]:
        """What `Edit.put` has kept, oldest first."""
        return self.history.records(kind)

    @contextmanager
    def edit(self, title: str, token: str | None = None) -> Iterator[Edit]:
        """One action: saved whole or not at all, and undone as one."""
        with self.database.open(write=True):
            classes = self.classes()
            with self.history.acting(title, token) as action:
                yield Edit(self.imagery, action, classes)
            self.touch()

    def _label_classes(self) -> tuple[str, ...]:
        return _label_classes(self.database, self.database.revision("labels"))

    def _names(self) -> dict[str, str | None]:
        """What each of the model's classes is called here."""
        renamed = self.records(RENAMED)
        spelling = {class_key(name): name for name in self._label_classes()}
        try:
            classes = self.search().classes
        except HyrsError:  # The model is gone and has never searched. Labels need none.
            classes = ()
        present = {name: renamed.get(name, name) for name in classes}
        return {old: new and spelling.get(class_key(new), new) for old, new in present.items()}


@lru_cache(4)
def _label_classes(database: Database, _revision: str) -> tuple[str, ...]:
    rows = database.rows(f"SELECT name FROM labels WHERE {IN_FORCE} GROUP BY name ORDER BY MIN(id)")
    return tuple(name for (name,) in rows if name not in (BACKGROUND, UNKNOWN))


@lru_cache(4)
def _labels(project: Project, *_revisions: str) -> pd.DataFrame:
    rows = project.database.rows(
        "SELECT files.name, labels.name, x1, y1, x2, y2, kind, drawn, was, seen "
        f"FROM labels JOIN files USING (picture) WHERE {IN_FORCE} ORDER BY labels.id"
    )
    columns = ["image", "label", *CORNERS, "kind", "drawn", "was"]
    table = pd.DataFrame([row[:-1] for row in rows], columns=columns)
    seen = [json.loads(row[-1]) if row[-1] else row[2:6] for row in rows]
    table[verdicts.SEEN] = np.array(seen, float).reshape(-1, 4)
    texts = dict.fromkeys(("image", "label", "was"), "str")
    return table.astype({**texts, **dict.fromkeys(CORNERS, float), "kind": int, "drawn": bool})


@lru_cache(2)
def _named(
    results: Results,
    thresholds: Thresholds,
    names: tuple[tuple[str, str | None], ...],
    classes: tuple[str, ...],
    about: tuple[tuple[str, Any], ...],
) -> Detections:
    found = results.detections(thresholds)
    table = verdicts.renamed(found.table, dict(names)).reset_index(drop=True)
    return Detections(table, found.images, classes, dict(about) | found.about)


@lru_cache(2)
def _layer(project: Project, found: Detections, _revision: str) -> Detections:
    table = verdicts.applied(found, project.labels(), project.imagery.layout)
    if area := project.imagery.area:  # The detections are in it already, but not every label is.
        is_mine = table["status"] != verdicts.UNREVIEWED
        mine = counts.within(replace(found, table=table[is_mine]), area).table
        table = pd.concat([mine, table[~is_mine]], ignore_index=True)
    return replace(found, table=table)
