"""One model's search of a project's imagery: a run on disk for each image."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hyrs.analysis.run import RunImage, Runs, merge
from hyrs.analysis.seams import Share
from hyrs.analysis.storage import load_runs, save_runs
from hyrs.config import FULL, WEIGHTS, identity, read_config
from hyrs.data.area import Area
from hyrs.data.imagery.scene import Scene, Unreadable
from hyrs.errors import HyrsError
from hyrs.paths import MODEL_CARD, model_dir
from hyrs.project.disk import File, read, stamp_of
from hyrs.project.imagery import Image, Imagery
from hyrs.project.mosaics import Group
from hyrs.project.results import RIVALS, Part, Results
from hyrs.sweep import Sweep, here, limited

if TYPE_CHECKING:
    from hyrs.detector import Detector
    from hyrs.model.scan import Region

KEPT = 4  # Searches whose runs stay on disk, so that going back to a model is immediate.
PREVIEW = 4  # An image of more blocks than this shows its first block before the rest.

OnBlock = Callable[[int, int], object]  # Gets the blocks that are done, and how many there are.
# It is also called with two zeros between the files of a mosaic, as a chance to stop.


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
        with self.imagery.database.open():
            layout, area, files = self.imagery.layout, self.imagery.area, self.imagery.files()
            images, is_laid_out = self.imagery.images, layout.join == self.imagery.join
        outdated, outside = layout.outdated(files), layout.outside_of(area)
        parts, searched, waiting, failed, missing = [], 0, [], {}, []
        for file, (name, image) in zip(files, images.items(), strict=True):
            if (stamp := file.stamp) is None:
                missing.append(name)
                continue
            group = layout.group_of.get(name)
            is_current = is_laid_out and group not in outdated
            stem = is_current and stamp == image.stamp and _stem(image, group)
            whole = stem and (
                stored.get(f"{stem}.parquet") or stored.get(f"{_in(stem, area)}.parquet")
            )
            if not whole and is_current and image.failed == f"{stamp} {self.key}":
                failed[name] = str(image.problem)
                continue
            if whole:
                searched += 1
            elif outside.get(name) != stamp or not is_laid_out:
                waiting.append(name)
            if run := whole or (stem and stored.get(f"{_in(stem, area)}.part")):
                parts.append(Part(name, str(image.pixels), *run))
        return Coverage(
            Results(tuple(parts), area), searched, tuple(waiting), failed, tuple(missing)
        )

    def pending(self) -> list[tuple[str, ...]]:
        """The images that wait. Those of one mosaic are together."""
        if not self.coverage().waiting:
            return []
        self.imagery.lay_out()
        layout, area, together = self.imagery.layout, self.imagery.area, dict[object, list[str]]()
        kept = layout.keys_kept
        for path in self.folder.glob("*[-~]*"):  # The runs of earlier mosaics and areas.
            stem, _, limit = path.stem.partition("~")
            is_old = "-" in stem and stem.partition("-")[0] not in kept
            if is_old or limit not in ("", area and area.key):
                path.unlink(missing_ok=True)
        for name in self.coverage().waiting:
            together.setdefault(layout.group_of.get(name, name), []).append(name)
        return list(map(tuple, together.values()))

    def run(
        self,
        names: str | Sequence[str],
        detector: Callable[[], "Detector"],
        on_block: OnBlock = lambda done, total: None,
    ) -> None:
        """Search one image or some of one mosaic, or note why an image cannot be searched. An
        error of the model's is raised."""
        area, todo = self.imagery.area, {}
        for name in [names] if isinstance(names, str) else names:
            if name in self.imagery and not self._is_done(file := self.imagery.file(name), area):
                todo[name] = file
        groups = {file.group for file in todo.values()}
        if len(groups) == 1 and (group := groups.pop()):
            self._run_joined(group, todo, area, detector(), on_block)
            return
        for file in todo.values():
            with self._noting_faults(file), file.naming_errors():
                image = self.imagery.identify(file.name)
                if not (file.group or self._is_done(file, area)):
                    preview = self._path(file, area).with_suffix(".part")
                    runs = self._shipped(image) or self._detect(
                        detector(), read(file), area, preview, on_block
                    )
                    self._keep(file, Share(runs), area)

    def _run_joined(
        self,
        group: Group,
        files: dict[str, File],
        area: Area | None,
        detector: "Detector",
        on_block: OnBlock,
    ) -> None:
        group.mosaic.faults.clear()
        sweep = Sweep.of(detector, group.mosaic, files, self.imagery.scales, None, area)
        looks = [(sweep.first_block(), ".part")] if sweep.blocks > PREVIEW else []
        for look, suffix in [*looks, (sweep, ".parquet")]:
            for name, share in look.shares(here(detector, None, sweep.blocks, on_block)):
                on_block(0, 0)
                with self._noting_faults(files[name]), files[name].naming_errors():
                    if isinstance(share, Unreadable):
                        raise Unreadable(str(share))
                    if name in self.imagery:
                        self.imagery.identify(name)
                        self._keep(files[name], share, area, suffix)

    @contextmanager
    def _noting_faults(self, file: File) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self.imagery.fail(file.name, str(error), f"{file.stamp} {self.key}")

    def _path(self, file: File, area: Area | None) -> Path:
        return (
            self.folder / f"{_in(_stem(self.imagery.image(file.name), file.group), area)}.parquet"
        )

    def _is_done(self, file: File, area: Area | None) -> bool:
        is_read = self.imagery.image(file.name).stamp == file.stamp
        return is_read and any(self._path(file, limit).exists() for limit in (None, area))

    def _keep(self, file: File, share: Share, area: Area | None, suffix: str = ".parquet") -> None:
        """If the settings or the file have changed meanwhile, the run may mix old and new."""
        if file.name not in self.imagery:
            return
        preview, image = self._path(file, area).with_suffix(".part"), share.runs[FULL].images[0]
        if (
            suffix != ".part"
            and area
            and (
                not image.georeference
                or area.covers(image.georeference, (image.width, image.height))
            )
        ):
            area = None  # All of it was searched, so its run will serve any area.
        if Search.of(self.imagery, self.model) == self and stamp_of(file.path) == file.stamp:
            path = self._path(file, area).with_suffix(suffix)
            if share.rivals:
                self._save({FULL: share.rivals}, path.with_suffix(RIVALS))
            else:
                path.with_suffix(RIVALS).unlink(missing_ok=True)
            self._save(share.runs, path)
        if suffix != ".part":
            preview.unlink(missing_ok=True)

    def _detect(
        self, detector: "Detector", scene: Scene, area: Area | None, path: Path, on_block: OnBlock
    ) -> Runs:
        """What is found so far is kept at `path`."""

        def by_region(planned: list["Region"]) -> Iterator[Runs]:
            regions = limited(scene, planned, area)
            total, done, parts = sum(len(region.blocks) for region in regions), 0, []
            scales = tuple(dict.fromkeys(region.scale for region in regions))
            image = RunImage("", *scene.size, georeference=scene.georeference, scales=scales)

            def count() -> None:
                nonlocal done
                on_block(done := done + 1, total)

            if total > PREVIEW and not path.exists():
                first = replace(regions[0], blocks=regions[0].blocks[:1])
                preview = detector.scan(scene, first, None, False)
                self._save(merge([preview], image), path)
            for region in regions:
                parts.append(detector.scan(scene, region, None, True, count))
                if total > PREVIEW and len(parts) < len(regions) and len(parts).bit_count() == 1:
                    self._save(merge(parts, image), path)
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


def _stem(image: Image, group: Group | None) -> str:
    return f"{group.key}-{group.numbers[image.name]}" if group else str(image.version)


def _in(stem: str, area: Area | None) -> str:
    return f"{stem}~{area.key}" if area else stem


@lru_cache(16)
def _describe(folder: Path, *_stamps: str | None) -> list[str]:
    """A model's digest, then its classes."""
    return [identity(folder), *read_config(folder).classes]


@lru_cache(1)
def _load(path: Path, _stamp: str | None) -> Runs:
    return load_runs(path)
