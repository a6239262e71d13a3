"""What to look for, where, and what was found."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from tqdm import tqdm

import hyrs
from hyrs import export
from hyrs.analysis import counts
from hyrs.analysis.detections import Detections, detections_of
from hyrs.analysis.run import Run, join
from hyrs.batch.searching import Unit, search
from hyrs.config import FULL, read_config
from hyrs.data.area import Area
from hyrs.data.imagery.files import check_local, open_scene, parts_of, survey_images
from hyrs.data.imagery.joining import Join, Joined, can_join, check_join, join_files
from hyrs.data.imagery.mosaic import Mosaic
from hyrs.data.imagery.pieces import Piece
from hyrs.data.imagery.scales import Scales
from hyrs.data.imagery.scene import Bands, Scene, Unreadable
from hyrs.data.labels.formats import coco
from hyrs.errors import HyrsError
from hyrs.export.counts import Counts
from hyrs.paths import DEFAULT_MODEL, model_dir
from hyrs.rules import Thresholds

Tell = Callable[[str], object]


@dataclass(frozen=True)
class Job:
    model: str
    device: str
    thresholds: Thresholds
    scales: Scales = ()
    bands: Bands | None = None
    scheduler: str | None = None  # The address of a Dask cluster.
    join: Join = "auto"
    area: Area | None = None
    classes: tuple[str, ...] = ()  # Only these are reported, if there are any.
    outlines: bool = False

    def checked(self) -> "Job":
        """Before any work. The classes are then spelled as the model's are."""
        check_join(self.join)
        if self.outlines:
            from hyrs.model.sam import check_installed

            check_installed()
        known = read_config(model_dir(self.model)).classes if self.classes else ()
        return replace(self, classes=counts.spelled(self.classes, known))


@dataclass(frozen=True)
class Ground:
    """The files that a job searches, known from their headers."""

    names: list[str]
    joined: Joined
    mosaics: dict[str, Mosaic]  # By the name of each of their files.
    bands: Bands | None

    @classmethod
    def of(cls, inputs: "Inputs", job: Job, suffix: str, tell: Tell, fail: Tell) -> "Ground":
        """A bad file is reported here, before any long work."""
        names, pieces, outside, unplaced = [], [], 0, dict[str, list[Path]]()
        for path in tqdm(inputs.paths, "Checking", unit="image", delay=2, disable=None):
            try:
                export.check_placeable(path, scene := open_scene(path, job.bands), suffix)
                is_wanted = _is_in(job.area, path, scene)
            except Unreadable as error:
                fail(str(error))
                continue
            names += [str(path)] * is_wanted
            outside += not is_wanted
            if scene.unplaced:
                unplaced.setdefault(scene.unplaced, []).append(path)
            if scene.georeference and (job.join != "auto" or path not in inputs.listed):
                pieces.append(Piece.of(str(path), path, job.bands, scene))
        for cause, (first, *others) in unplaced.items():
            alike = f" The same holds for {len(others):,} more." * bool(others)
            tell(f"{first} stays in pixel space: {cause}.{alike}")
        if outside and not names:
            raise HyrsError("The area lies on none of the imagery. Check its CRS in a GIS.")
        if outside:
            tell(
                f"Outside the area, and not searched: {outside:,} of {len(inputs.paths):,} images."
            )
        joined = join_files(list(filter(can_join, pieces)), job.join).among(set(names))
        mosaics = {name: mosaic for mosaic in joined.mosaics() for name in mosaic.names}
        return cls(names, joined, mosaics, job.bands)

    def open(self, name: str) -> Scene:
        mosaic = self.mosaics.get(name)
        return mosaic.seen_from(name) if mosaic else open_scene(Path(name), self.bands)

    def units(self) -> list[Unit]:
        files: dict[Mosaic | str, list[str]] = {}
        for name in self.names:
            files.setdefault(self.mosaics.get(name, name), []).append(name)
        return [(self.mosaics.get(names[0]), names) for names in files.values()]


@dataclass(frozen=True)
class Inputs:
    given: list[Path]
    paths: list[Path]  # Of the images.
    listed: set[Path]  # Those of a COCO data set, which is scored image by image.
    left_out: str
    area_file: Path | None

    @classmethod
    def of(cls, given: Sequence[Path], area_file: Path | None, tell: Tell) -> "Inputs":
        named = {path: _listed_in(path, tell) for path in given}
        found = survey_images([image for path in given for image in named[path] or [path]])
        listed = {image for images in named.values() for image in images}
        return cls(list(given), found.images, listed, found.left_out, area_file)

    def files(self) -> list[Path]:
        """All that a search may depend on."""
        parts = (part for path in self.paths for part in parts_of(path))
        return [*self.given, *filter(None, [self.area_file]), *parts]


@dataclass(frozen=True)
class Found:
    detections: Detections
    job: Job
    inputs: Inputs
    ground: Ground
    device: str

    @classmethod
    def by(cls, job: Job, inputs: Inputs, ground: Ground, fail: Tell) -> "Found | None":
        """None if no image could be read."""
        device = "cpu" if job.scheduler else job.device
        detector, runs = hyrs.load(job.model, device), dict[str, Run]()
        for results in search(ground.units(), job, detector):
            for name, result in results.items():
                if isinstance(result, Unreadable):
                    fail(str(result))
                else:
                    runs[name] = result
        if not runs:
            return None
        run = join([{FULL: runs[name]} for name in ground.names if name in runs])[FULL]
        found = detections_of(run, job.thresholds, model=job.model)
        found = counts.within(found, job.area) if job.area else found
        found = counts.of_classes(found, job.classes) if job.classes else found
        found = replace(found, table=found.table.reset_index(drop=True))
        if job.outlines:
            from hyrs.outlines import with_outlines

            found = with_outlines(found, ground.open, device)
        where = f"the cluster at {job.scheduler}" if job.scheduler else detector.device
        return cls(found, job, inputs, ground, where)

    @property
    def table(self) -> pd.DataFrame:
        """The detections, best first."""
        return self.detections.table

    @property
    def joined(self) -> list[list[str]]:
        """The files of each mosaic."""
        return self.ground.joined.names

    @property
    def counts(self) -> pd.Series:
        """Of each class."""
        return counts.by_class(self.detections, self.job.classes)

    @property
    def counts_by_polygon(self) -> pd.DataFrame:
        return self.counter.table

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """The detections, as `--out` writes them."""
        export.check_format(Path(path), len(self.detections.images))
        for image in self.detections.images:
            if image.georeference is None:
                export.check_placeable(image.name, self.ground.open(image.name), Path(path).suffix)
        self.write(export.Output(Path(path), self.inputs.files(), overwrite, "detections"))

    def save_counts(self, path: str | Path, overwrite: bool = False) -> None:
        """The counts in each polygon, as `--counts` writes them."""
        with export.Output(Path(path), self.inputs.files(), overwrite, "counts").writing() as draft:
            self.counter.write(draft)

    @cached_property
    def counter(self) -> Counts:
        if self.job.area is None:
            raise HyrsError("Counts by polygon need an area. Give one as area=.")
        return Counts(self.detections, self.job.area, self.job.classes)

    def write(self, output: export.Output) -> None:
        found, job, suffix = self.detections, self.job, output.path.suffix.lower()
        if suffix == ".csv":  # Programs rely on its columns, and join its rows across runs.
            is_for_scoring = job.thresholds == job.thresholds.ranked()
            found = replace(found, about={"model": job.model} if is_for_scoring else {})
        ids = coco.ids_in(self.inputs.given if suffix == ".json" else [])
        image_ids = ids.of({str(path): path for path in self.inputs.paths})
        with output.writing() as draft:
            export.Exporter(found, self.ground.open, image_ids, ids.categories).write(draft)


def detect(
    inputs: str | Path | Iterable[str | Path],
    model: str | Path = DEFAULT_MODEL,
    *,
    area: str | Path | shapely.Geometry | None = None,
    classes: str | Iterable[str] = (),
    join: Join = "auto",
    outlines: bool = False,
    thresholds: Thresholds | None = None,
    scale: float | Sequence[float] = (),
    bands: Bands | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> Found:
    """What `hyrs detect` does, for images, folders of them and COCO files.

    `area` is a file, or a polygon in longitude and latitude. An image that cannot be read raises
    an error, and whatever is left out for another reason gives a warning.
    """

    def fail(cause: str) -> None:
        raise Unreadable(cause)

    if not (given := [inputs] if isinstance(inputs, str | Path) else list(inputs)):
        raise HyrsError("Name at least one image or folder.")
    file = Path(area) if isinstance(area, str | Path) else None
    job = Job(
        str(model),
        device,
        thresholds or Thresholds(),
        tuple(np.atleast_1d(scale).tolist()),
        bands,
        scheduler,
        join,
        Area.read(file) if file else None if area is None else Area.of([area]),
        (classes,) if isinstance(classes, str) else tuple(classes),
        outlines,
    ).checked()
    notes: list[str] = []
    images = Inputs.of(list(map(Path, given)), file, notes.append)
    ground = Ground.of(images, job, "", notes.append, fail)
    for note in filter(None, [images.left_out, *notes, ground.joined.describe_apart()]):
        warnings.warn(note, stacklevel=2)
    found = Found.by(job, images, ground, fail)
    assert found
    return found


def _is_in(area: Area | None, path: Path, scene: Scene) -> bool:
    if area is None:
        return True
    if scene.georeference is None:
        raise Unreadable(
            f"{path} has no georeferencing ({scene.unplaced or 'a transform and a CRS'}), so the "
            "area has no place on it. Georeference it in a GIS, or search it without the area."
        )
    return not area.in_pixels(scene.georeference, scene.size).is_empty


def _listed_in(path: Path, tell: Tell) -> list[Path]:
    """A COCO file stands for those of its images that are present."""
    if path.suffix.lower() != ".json" or path.is_dir():
        return []
    check_local(path)
    entries = coco.entries(path)
    present = [entry.image for entry in entries if entry.image]
    if not present:
        raise HyrsError(f"{path} names no image that is here. Put its images beside it.")
    if missing := len(entries) - len(present):
        tell(f"Left out: {missing:,} missing of the {len(entries):,} images in {path}.")
    return present
