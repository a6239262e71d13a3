"""A checked count: random cells of a project's imagery, which the user checks one by one.

The layer is frozen when the cells are drawn, and every figure compares the user's labels with that
copy. A model that is later taught the checked cells would look perfect in them, and only in them.
"""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from hyrs.analysis import cells, estimates
from hyrs.analysis.cells import Cells, Ground
from hyrs.analysis.detections import CORNERS, Detections, RunImage
from hyrs.analysis.estimates import Interval, Tally
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN, class_key
from hyrs.errors import HyrsError
from hyrs.project.disk import read
from hyrs.project.frozen import Frozen, load
from hyrs.project.project import Project
from hyrs.project.verdicts import UNREVIEWED

FORMAT_VERSION = 1
MOST_CLASSES = 20  # As many as a report has rows and colours for.
MOST_CELLS = 500_000
LEAST_SIDE = 32
SURVEY, CELL = "survey", "cell"  # Kinds of the project's records.
BOXES = ["image", "label", *CORNERS]


@dataclass(frozen=True)
class Plan:
    """What was fixed at the draw. Classes are under the names that they had then."""

    id: str
    drawn_on: str
    model: str
    thresholds: dict[str, Any]
    reviewed: int  # Rows of the frozen layer that the user had already checked or added.
    classes: list[str]
    other_classes: list[str]
    side: float
    overlapped: int  # Images of which a part, or all, is counted in another.
    repeats: int  # Boxes left out, since another image shows that ground or the object's rest.
    square_km: float | None  # None unless every image is georeferenced.
    images: int
    ground: list[str | None]  # How files were joined, and the key of the area.
    version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Cell:
    number: int  # From 1, in the drawn order.
    image: str
    box_xyxy: tuple[float, ...]
    shape: shapely.Geometry  # Less than its box, where that is empty or counted in another image.


@dataclass(frozen=True)
class Count:
    """One class. An interval is None while there are too few cells for it."""

    name: str
    detected: int  # In the frozen layer.
    seen: int  # By the user, in the checked cells.
    holding: int  # Checked cells that hold one.
    total: Interval | None
    precision: Interval | None
    recall: Interval | None
    cells_to_halve: int | None


@dataclass(frozen=True)
class Survey:
    project: Project
    plan: Plan

    @classmethod
    def of(cls, project: Project) -> "Survey | None":
        """The latest, if cells have been drawn."""
        if not (records := list(project.records(SURVEY).values())):
            return None
        if records[-1]["version"] > FORMAT_VERSION:
            raise HyrsError("This project's count has a newer format. Upgrade HyRS.")
        return cls(project, Plan(**records[-1]))

    @classmethod
    def draw(
        cls,
        project: Project,
        classes: Sequence[str],
        images: Sequence[str] = (),
        side: float | None = None,
        seed: int | None = None,
        progress: Callable[[float], object] = lambda share: None,
    ) -> "Survey":
        """Start a count of all images, or of those named. It takes the place of an earlier one."""
        if not project.progress().finished:
            raise HyrsError("The imagery is still being searched. Draw cells when that is done.")
        layer = project.detections()
        counted, chosen = _classes(project, classes), _images(layer, images)
        table = layer.table[layer.table["label"].isin(counted)]
        table = table[table["image"].isin([image.name for image in chosen])]
        data: list[shapely.Geometry] = []
        for image in chosen:
            progress(len(data) / len(chosen))
            data.append(_counted_ground(project, image))
        mosaics = project.imagery.layout.group_of
        grid = _grid(cells.grounds_of(chosen, data, cells.object_size(table), mosaics), table, side)
        shown, table = len(table), grid.joined(table, table, chosen, mosaics)
        table = table[grid.of(table) != cells.OUTSIDE]
        area = grid.table["area"].to_numpy()
        drawn = estimates.draw(grid.counts(table, counted), area, np.random.default_rng(seed))
        kept = {name: ground.shape.area for name, ground in grid.grounds.items()}
        plan = Plan(
            id=secrets.token_hex(6),
            drawn_on=date.today().isoformat(),
            model=project.model,
            thresholds=dict(layer.about["thresholds"]),
            reviewed=int((table["status"] != UNREVIEWED).sum()),
            classes=counted,
            other_classes=[name for name in project.classes() if name not in counted],
            side=grid.side,
            overlapped=sum(
                kept.get(image.name, 0) < 0.999 * shape.area
                for image, shape in zip(chosen, data, strict=True)
            ),
            repeats=shown - len(table),
            square_km=_square_km(chosen, kept),
            images=len(chosen),
            ground=_ground(project),
        )
        fingerprints = {image.name: image.fingerprint for image in chosen if image.name in kept}
        survey = cls(project, plan)
        Frozen(grid, drawn, table[BOXES], fingerprints).save(survey._folder)
        with project.edit("the draw of cells to count") as edit:
            edit.put(SURVEY, plan.id, asdict(plan))
        return survey

    def __len__(self) -> int:
        return len(self._frozen.drawn)

    @property
    def images(self) -> list[str]:
        """Those that have cells."""
        return list(self._frozen.fingerprints)

    @property
    def side(self) -> float:
        """Of the median cell, in pixels."""
        return cells.object_size(self._frozen.grid.table)

    @property
    def margin(self) -> float:
        """The pixels to show around a cell, so that an object on its border is seen whole."""
        return cells.object_size(self._frozen.layer)

    def classes(self) -> list[str]:
        """Under their present names. One that has been merged with a class that was not counted
        is left out, since the cells were not searched for those objects."""
        present = self.project.present_name
        others = {None, *map(present, self.plan.other_classes)}
        names = dict.fromkeys(map(present, self.plan.classes))
        return [name for name in names if name and name not in others]

    def checked(self) -> int:
        """Only an unbroken run counts: a sample with the hard cells left out is not random."""
        done, count = self.project.records(CELL), 0
        while self._key(count + 1) in done:
            count += 1
        return count

    def cell(self, number: int) -> Cell:
        if not 1 <= number <= len(self):
            raise HyrsError(f"There is no cell {number}. They go from 1 to {len(self):,}.")
        grid, index = self._frozen.grid, self._frozen.drawn.cells[number - 1]
        row = grid.table.iloc[index]
        return Cell(number, row["image"], tuple(map(float, row[CORNERS])), grid.shape(index))

    def next_cell(self) -> Cell | None:
        """None when every cell is checked."""
        checked = self.checked()
        return self.cell(checked + 1) if checked < len(self) else None

    def inside(self, cell: Cell, boxes: pd.DataFrame) -> pd.DataFrame:
        """The rows that count in this cell."""
        boxes = boxes[boxes["image"] == cell.image]
        return boxes[self._frozen.grid.of(boxes) == self._frozen.drawn.cells[cell.number - 1]]

    def shown(self, cell: Cell) -> pd.DataFrame:
        """The present layer's rows in a cell, of the classes that are counted."""
        table = self.inside(cell, self.project.detections().table)
        return table[table["label"].isin(self.classes())]

    def finish(self, cell: Cell) -> None:
        """Say that the cell now shows each object once and nothing else, and accept its boxes."""
        if cell.number > (due := self.checked() + 1):
            raise HyrsError(f"Check cell {due} first: the order is what makes the sample random.")
        self._check_imagery()
        shown = self.shown(cell)
        with self.project.edit(f"the check of cell {cell.number}") as edit:
            edit.accept(shown[shown["status"] == UNREVIEWED])
            edit.put(CELL, self._key(cell.number), {})

    def counts(self) -> list[Count]:
        self._check_imagery()
        frozen, classes, checked = self._frozen, self.classes(), self.checked()
        present = {name: self.project.present_name(name) for name in self.plan.classes}
        images = frozen.grid.table["image"].iloc[frozen.drawn.cells[:checked]]
        layer = self.project.detections()
        by_name, now = {image.name: image for image in layer.images}, layer.table
        objects = now[now["image"].isin(images) & (now["status"] != UNREVIEWED)]
        objects = frozen.grid.joined(
            objects,
            now,
            [by_name[name] for name in self.images],
            self.project.imagery.layout.group_of,
        )
        then = frozen.layer[frozen.layer["image"].isin(images)]
        then = then.assign(label=then["label"].map(present))
        compared, counts = frozen.grid.compare(then, objects, classes), []
        for name, numbers in zip(classes, compared, strict=True):
            merged = [frozen.detected.get(old, 0) for old, now in present.items() if now == name]
            numbers[0] = sum(merged)
            counts.append(_count(name, Tally.of(frozen.drawn, numbers, checked)))
        return counts

    def outdated(self) -> bool:
        """Whether the model or its thresholds have changed. The totals hold all the same."""
        about = self.project.detections().about
        now, then = (
            (about["model"], about.get("thresholds")),
            (self.plan.model, self.plan.thresholds),
        )
        return json.dumps(now, sort_keys=True) != json.dumps(then, sort_keys=True)

    def _check_imagery(self) -> None:
        if _ground(self.project) != self.plan.ground:
            raise HyrsError(
                "The area, or which files are joined, changed after the cells were drawn. Put "
                "that back, or draw new cells."
            )
        now = {image.name: image.fingerprint for image in self.project.detections().images}
        lost = [name for name, then in self._frozen.fingerprints.items() if now.get(name) != then]
        if lost and not self.project.progress().finished:
            raise HyrsError("The imagery is being searched again. The count goes on after that.")
        if lost:
            raise HyrsError(
                f"{lost[0]}{f' and {len(lost) - 1:,} more' * (len(lost) > 1)} changed or left the "
                "project after the cells were drawn. Put that back, or draw new cells."
            )

    def _key(self, number: int) -> str:
        return f"{self.plan.id} {number}"

    @property
    def _folder(self) -> Path:
        return self.project.folder / "counts" / self.plan.id

    @property
    def _frozen(self) -> Frozen:
        return load(self._folder, self.plan.side)


def _ground(project: Project) -> list[str | None]:
    return [project.imagery.join, area.key if (area := project.imagery.area) else None]


def _counted_ground(project: Project, image: RunImage) -> shapely.Geometry:
    """Where it has data of its own, within the project's area."""
    scene, area = read(project.imagery.file(image.name).alone), project.imagery.area
    if not (area and image.georeference):
        return cells.filled(scene)
    wanted = area.in_pixels(image.georeference, scene.size)
    return shapely.Polygon() if wanted.is_empty else (cells.filled(scene) & wanted).buffer(0)


def _count(name: str, tally: Tally) -> Count:
    return Count(
        name,
        int(tally.detected.sum()),
        int(tally.actual.sum()),
        int(np.count_nonzero(tally.actual)),
        tally.total(),
        tally.precision(),
        tally.recall(),
        tally.cells_to_halve(),
    )


def _classes(project: Project, names: Sequence[str]) -> list[str]:
    known = {class_key(name): name for name in project.classes()}
    if not 1 <= len(names) <= MOST_CLASSES or isinstance(names, str):
        raise HyrsError(f"Choose a list of 1 to {MOST_CLASSES} classes to count.")
    for name in names:
        if class_key(name) not in known.keys() - {UNKNOWN, BACKGROUND}:
            raise HyrsError(f"The project has no class '{name}' to count. Label one such first.")
    return list(dict.fromkeys(known[class_key(name)] for name in names))


def _images(layer: Detections, names: Sequence[str]) -> list[RunImage]:
    """A copy of a picture is the same ground, even with no place to show it."""
    by_name = {image.name: image for image in layer.images}
    if missing := [name for name in names if name not in by_name]:
        raise HyrsError(f"The project has no searched image named {missing[0]}.")
    first: dict[object, RunImage] = {}
    for image in (by_name[name] for name in names or by_name):
        first.setdefault(image.name if image.georeference else image.fingerprint, image)
    return list(first.values())


def _grid(grounds: Sequence[Ground], boxes: pd.DataFrame, side: float | None) -> Cells:
    if not grounds:
        raise HyrsError("There is no ground to count on: the imagery is empty.")
    side = cells.cell_side(grounds, boxes) if side is None else side
    pixels = sum(ground.size[0] * ground.size[1] for ground in grounds)
    if not side >= (least := max(LEAST_SIDE, np.ceil(np.sqrt(pixels / MOST_CELLS)))):
        raise HyrsError(f"Cells of {side:g} px are too small here. Choose {least:.0f} or more.")
    return Cells({ground.image: ground for ground in grounds}, float(side))


def _square_km(images: Sequence[RunImage], pixels: dict[str, float]) -> float | None:
    areas = [
        pixels.get(image.name, 0) * np.prod(image.georeference.resolution)
        for image in images
        if image.georeference
    ]
    return float(sum(areas)) / 1e6 if len(areas) == len(images) else None
