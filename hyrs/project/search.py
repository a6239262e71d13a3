"""One model's search of a project's imagery: a run on disk for each image."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hyrs.analysis.run import RunImage, Runs, merge
from hyrs.analysis.storage import load_runs, save_runs
from hyrs.config import FULL, WEIGHTS, identity, read_config
from hyrs.data.imagery.scene import Scene, Unreadable
from hyrs.errors import HyrsError
from hyrs.paths import MODEL_CARD, model_dir
from hyrs.project.disk import read, stamp_of
from hyrs.project.imagery import Image, Imagery
from hyrs.project.results import Part, Results

if TYPE_CHECKING:
    from hyrs.detector import Detector
    from hyrs.model.scan import Region

KEPT = 4  # Searches whose runs stay on disk, so that going back to a model is immediate.
PREVIEW = 4  # An image of more blocks than this shows its first block before the rest.

OnBlock = Callable[[int, int], object]  # Gets the blocks that are done, and how many there are.


@dataclass(frozen=True)
class Coverage:
    """The state of each image."""

    results: Results  # Also of an image that is partly searched.
    searched: int
    waiting: tuple[str, ...]
    failed: dict[str, str]  # The cause, by the image's name.
    missing: tuple[str, ...]

    @property
    def total(self) -> int:
        return self.searched + len(self.waiting) + len(self.failed) + len(self.missing)


@dataclass(frozen=True)
class Search:
    imagery: Imagery
    model: str
    classes: tuple[str, ...]
    key: str  # Of the model's content, the scales and the bands.

    @classmethod
    def of(cls, imagery: Imagery, model: str) -> "Search":
        """The project remembers each model, so its results stay when the model is deleted."""
        setting = f"model {model}"
        known = imagery.database.get(setting)
        try:
            folder = model_dir(model)
            now = _describe(folder, stamp_of(folder / MODEL_CARD), stamp_of(folder / WEIGHTS))
        except HyrsError:
            if known is None:
                raise
            now = known
        if now != known:
            imagery.database.set(setting, now)
        facts = repr((now[0], imagery.scales, imagery.bands)).encode()
        return cls(imagery, model, tuple(now[1:]), hashlib.sha256(facts).hexdigest()[:16])

    @property
    def folder(self) -> Path:
        return self.imagery.database.folder / "runs" / self.key

    def coverage(self) -> Coverage:
        stored = {}
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    stored[entry.name] = entry.path, entry.stat().st_size
        parts, searched, waiting, failed, missing = [], 0, [], {}, []
        for name, image in self.imagery.images.items():
            if (stamp := stamp_of(image.path)) is None:
                missing.append(name)
                continue
            whole = stamp == image.stamp and stored.get(f"{image.version}.parquet")
            if not whole and image.failed == f"{stamp} {self.key}":
                failed[name] = str(image.problem)
                continue
            if whole:
                searched += 1
            else:
                waiting.append(name)
            if run := whole or (stamp == image.stamp and stored.get(f"{image.version}.part")):
                parts.append(Part(name, str(image.pixels), *run))
        return Coverage(Results(tuple(parts)), searched, tuple(waiting), failed, tuple(missing))

    def run(
        self,
        name: str,
        detector: Callable[[], "Detector"],
        on_block: OnBlock = lambda done, total: None,
    ) -> None:
        """Search one image, or note why it cannot be. An error of the model's is raised."""
        file = self.imagery.file(name)
        try:
            image = self.imagery.identify(name)
            if (path := self.folder / f"{image.version}.parquet").exists():
                return
            with file.naming_errors():
                runs = self._shipped(image) or self._detect(detector(), read(file), path, on_block)
        except Unreadable as error:
            self.imagery.fail(name, str(error), f"{file.stamp} {self.key}")
            return
        # If the settings or the file have changed meanwhile, this run may mix old and new.
        if Search.of(self.imagery, self.model) == self and stamp_of(file.path) == file.stamp:
            self._save(runs, path)
        path.with_suffix(".part").unlink(missing_ok=True)

    def _detect(self, detector: "Detector", scene: Scene, path: Path, on_block: OnBlock) -> Runs:
        def by_region(regions: list["Region"]) -> Iterator[Runs]:
            total, done, parts = sum(len(region.blocks) for region in regions), 0, []
            scales = tuple(dict.fromkeys(region.scale for region in regions))
            image = RunImage("", *scene.size, georeference=scene.georeference, scales=scales)

            def count() -> None:
                nonlocal done
                on_block(done := done + 1, total)

            if total > PREVIEW and not path.with_suffix(".part").exists():
                first = replace(regions[0], blocks=regions[0].blocks[:1])
                preview = detector.scan(scene, first, None, False)
                self._save(merge([preview], image), path.with_suffix(".part"))
            for region in regions:
                parts.append(detector.scan(scene, region, None, True, count))
                if total > PREVIEW and len(parts) < len(regions) and len(parts).bit_count() == 1:
                    self._save(merge(parts, image), path.with_suffix(".part"))
                yield parts[-1]

        return detector.runs(scene, self.imagery.scales, elsewhere=by_region)

    def _shipped(self, image: Image) -> Runs | None:
        """An example's run comes with a shipped model, and needs no network."""
        file = self.imagery.database.get("shipped runs", {}).get(str(image.source))
        if not file or self.imagery.scales or self.imagery.bands:
            return None
        if not (path := model_dir(self.model) / file).exists():
            return None
        runs = _load(path, stamp_of(path))
        for index, stored in enumerate(runs[FULL].images):
            if stored.name == image.name:
                rows = runs[FULL].image == index
                parts = {variant: run.take(rows) for variant, run in runs.items()}
                alone = {v: replace(run, image=run.image * 0) for v, run in parts.items()}
                return merge([alone], replace(stored, labels=None, difficult=()))
        return None

    def _save(self, runs: Runs, path: Path) -> None:
        if not self.folder.exists():
            self.folder.parent.mkdir(exist_ok=True)
            others = sorted(self.folder.parent.iterdir(), key=lambda p: -p.stat().st_mtime)
            in_use = Search.of(self.imagery, self.imagery.database.get("model", self.model)).folder
            for old in set(others[KEPT - 1 :]) - {in_use}:
                shutil.rmtree(old, ignore_errors=True)
            self.folder.mkdir(exist_ok=True)
        save_runs(runs, path)


@lru_cache(16)
def _describe(folder: Path, *_stamps: str | None) -> list[str]:
    """A model's digest, then its classes."""
    return [identity(folder), *read_config(folder).classes]


@lru_cache(1)
def _load(path: Path, _stamp: str | None) -> Runs:
    return load_runs(path)
