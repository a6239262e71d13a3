"""One YOLO label file. Its rows do not say whether they are boxes, polygons or poses."""

import math
from dataclasses import dataclass
from pathlib import Path

from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import PLAIN, Labels, enclosing
from hyrs.data.labels.formats.entry import read_lines
from hyrs.errors import HyrsError

MAX_COORDINATE = 2  # Coordinates are shares of the image. Anything larger is in pixels.
EXPECTED = (
    "expected a class number, then x, y, width and height as shares of the image from 0 to 1, "
    "separated by spaces"
)
FIFTH = "the number after the box may be an angle or a confidence. Remove it, or give four corners"
POSE = "it may be a polygon or a box with pose points. For poses, give kpt_shape in the YAML"


class Ambiguous(ValueError):
    pass


@dataclass(frozen=True)
class Rows:
    """What a data set says of all its rows."""

    names: dict[int, str] | None
    poses: bool = False

    def read(self, path: Path | None, scene: Scene, *_: object) -> Labels:
        """An image with no file has no objects."""
        rows = []
        for number, line in read_lines(path) if path else ():
            try:
                index, *values = map(float, line.split())
                box = _box(values[:4] if self.poses else values)
                if index != abs(math.floor(index)):
                    raise ValueError(line)
            except (ValueError, OverflowError) as error:
                cause = (
                    error if isinstance(error, Ambiguous) else f"{EXPECTED}, found {line[:60]!r}"
                )
                raise HyrsError(f"{path}, line {number}: {cause}.") from error
            name = f"class {int(index)}" if self.names is None else self.names.get(int(index))
            if not name:
                raise HyrsError(f"{path}, line {number}: the data set names no class {int(index)}.")
            pixels = [share * side for share, side in zip(box, scene.size * 2, strict=True)]
            rows.append((pixels, name, PLAIN))
        return Labels.of(rows)


def _box(values: list[float]) -> list[float]:
    (x, y, wide, tall), rest = values[:4], values[4:]
    box = [x - wide / 2, y - tall / 2, x + wide / 2, y + tall / 2]
    if not all(abs(value) <= MAX_COORDINATE for value in values[:4]):
        raise ValueError(values)
    if rest in ([], [0]) or _is_pose(box, rest):
        return box
    if len(rest) == 1:
        raise Ambiguous(FIFTH)
    points = values[: len(values) // 2 * 2]  # An odd one out is a confidence.
    if not _is_parallelogram(points):
        # A polygon's second point lies among its others. A pose's width and height need not.
        apart = not _inside(box, [wide], [tall]) and _inside([0, 0, 1, 1], box[::2], box[1::2])
        steps = (step for step in (2, 3) if len(rest) % step < 2)
        posed = any(_inside(box, rest[::step], rest[1::step]) for step in steps)
        if len(values) == 7 or (apart and posed):
            raise Ambiguous(POSE)
    if not all(abs(value) <= MAX_COORDINATE for value in points):
        raise ValueError(values)
    return enclosing(points)


def _is_pose(box: list[float], rest: list[float]) -> bool:
    """Each point has a third number, 0, 1 or 2, for how visible it is."""
    flags = rest[2::3]
    if len(rest) % 3 or not set(flags) <= {0, 1, 2}:
        return False
    return 2 in flags or len(rest) % 2 == 1 or _inside(box, rest[::3], rest[1::3])


def _is_parallelogram(points: list[float]) -> bool:
    """As an oriented box is, in shares of an image of any shape."""
    return len(points) == 8 and all(
        abs(points[axis] + points[axis + 4] - points[axis + 2] - points[axis + 6]) < 0.01
        for axis in (0, 1)
    )


def _inside(box: list[float], xs: list[float], ys: list[float]) -> bool:
    """A point at 0, 0 is one that was not labelled."""
    x1, y1, x2, y2 = box
    return all(
        x == y == 0 or (x1 - 0.01 <= x <= x2 + 0.01 and y1 - 0.01 <= y <= y2 + 0.01)
        for x, y in zip(xs, ys, strict=False)
    )
