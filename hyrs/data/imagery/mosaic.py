"""Several georeferenced files as one scene."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product

import numpy as np
import shapely

from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.pieces import Piece, Placed, common, grown, shows_ground
from hyrs.data.imagery.scene import (
    SURVEY_TILE,
    SURVEY_TILES,
    Rendering,
    Scene,
    Size,
    Unreadable,
    Window,
)

MARGIN = 4096  # Pixels beyond its edge that can be read from one of its files.
COLOUR_TILES = 16  # Enough for the mean colour, which is all that 8 bits need from a survey.
NOBODY = -1


class BadPiece(Unreadable):
    """Its arguments are the message, and the name of the file at fault."""

    def __str__(self) -> str:
        return str(self.args[0])


class Mosaic(Scene):
    """Where files overlap, the first that shows ground is read. One that cannot be read is empty,
    and is noted in `faults`. All have one stretch, unless their types differ."""

    georeference: Georeference

    def __init__(
        self,
        placed: Sequence[Placed],
        georeference: Georeference,
        size: Size,
        in_colour: bool,
        rendering: Rendering | None = None,
    ) -> None:
        self.placed, self.georeference, self.size = tuple(placed), georeference, size
        self.faults: dict[str, Unreadable] = {}
        self._in_colour = in_colour
        self.values = Scene.values if in_colour or not placed else placed[0].piece.values
        if rendering:
            self.rendering = rendering

    @classmethod
    def of(cls, pieces: Sequence[Piece], rendering: Rendering | None = None) -> "Mosaic":
        """On the grid of the first file, or of a much finer one."""
        finest = min(np.prod(piece.georeference.resolution) for piece in pieces)
        places = (piece.georeference for piece in pieces)
        grid = next(place for place in places if np.prod(place.resolution) < 1.25 * finest)
        placed = [Placed.on(grid, piece) for piece in pieces]
        boxes = np.array([part.box for part in placed])
        (x, y), (right, bottom) = boxes.min(axis=0)[:2].tolist(), boxes.max(axis=0)[2:].tolist()
        grid, mixed = grid.moved(x, y), len({piece.values for piece in pieces}) > 1
        placed = [part.moved(grid, x, y) for part in placed]
        return cls(placed, grid, (right - x, bottom - y), mixed, rendering)

    @property
    def names(self) -> list[str]:
        return list(self.numbers)

    def part(self, name: str) -> Placed:
        return self.placed[self.numbers[name]]

    def touching(self, window: Window) -> list[int]:
        """Positions in `placed`, in order."""
        near = np.sort(self._tree.query(shapely.box(*window))).tolist()
        return [number for number in near if common(self.placed[number].box, window)]

    def excerpt(self, windows: Iterable[Window]) -> "Excerpt":
        """The same scene, with only the files that these windows need."""
        numbers = sorted({number for window in windows for number in self.touching(window)})
        rendering = self.rendering
        kept = [self.placed[n] for n in numbers if self.placed[n].piece.name not in self.faults]
        return Excerpt(kept, self.georeference, self.size, self._in_colour, rendering)

    def seen_from(self, name: str) -> "Surrounded":
        """One file in its own pixels, with its neighbours around it."""
        own = self.part(name)
        near = [self.placed[number] for number in self.touching(grown(own.box, MARGIN))]
        grid, size = own.piece.georeference, own.piece.size
        placed = [
            part.moved(grid, *own.box[:2]) if own.is_aligned else Placed.on(grid, part.piece)
            for part in [own, *(part for part in near if part is not own)]
        ]
        return Surrounded(placed, grid, size, self._in_colour, self.rendering)

    def owners(self, points_xy: np.ndarray) -> np.ndarray:
        """For each point, the file that is read there, or else the nearest."""
        points, owner = shapely.points(points_xy), np.full(len(points_xy), NOBODY)
        rows, numbers = self._tree.query(points)
        is_contested, fallback = np.bincount(rows, minlength=len(points)) > 1, owner.copy()
        for number in np.unique(numbers).tolist():
            part, mine = self.placed[number], rows[numbers == number]
            local = part.to_file(points_xy[mine])
            mine = mine[((local >= 0) & (local < part.piece.size)).all(axis=1)]
            mine = mine[owner[mine] == NOBODY]
            fallback[mine[fallback[mine] == NOBODY]] = number
            doubtful = mine[is_contested[mine]]
            owner[doubtful[self._shows_ground_at(part, points_xy[doubtful])]] = number
        owner = np.where(owner == NOBODY, fallback, owner)
        owner[owner == NOBODY] = self._tree.nearest(points[owner == NOBODY])
        return owner

    @cached_property
    def fingerprint(self) -> str:
        """Of the files' names, sizes and times, since only some of them may ever be read."""
        return self._digest(self._stamp(part.piece) for part in self.placed)

    @cached_property
    def pixel_digest(self) -> str:
        return self._digest(part.piece.scene.pixel_digest for part in self.placed)

    def decode(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray | None]:
        x1, y1, x2, y2 = window
        shape, (count, kind) = (-((y1 - y2) // step), -((x1 - x2) // step)), self.values.split()
        bands = np.zeros((*shape, int(count)), kind)
        valid, settled = np.zeros(shape, bool), np.zeros(shape, bool)
        for part in map(self.placed.__getitem__, self.touching(window)):
            left, top, right, bottom = common(part.box, window) or window
            column, row = -((x1 - left) // step), -((y1 - top) // step)
            here = np.s_[row : -((y1 - bottom) // step), column : -((x1 - right) // step)]
            if settled[here].all() or part.piece.name in self.faults:
                continue
            with self._blaming(part):
                inner = x1 + column * step, y1 + row * step, right, bottom
                values, holds = part.read(inner, step, self._in_colour)
                ground = shows_ground(values, holds)
                taken = (holds & ~valid[here]) | (ground & ~settled[here])
                if taken.all():
                    bands[here] = values
                else:
                    bands[here][taken] = values[taken]
                valid[here] |= holds
                settled[here] |= ground
        return bands, valid

    def is_blank(self, window: Window) -> bool:
        for part in map(self.placed.__getitem__, self.touching(window)):
            with self._blaming(part):
                if part.is_blank(common(part.box, window) or window):
                    continue
            return False
        return True

    def survey_tiles(self) -> list[Window]:
        """Found from the files, since a mosaic along a road fills little of its rectangle."""
        cells = {
            cell
            for x1, y1, x2, y2 in (part.box for part in self.placed)
            for cell in product(_cells(y1, y2), _cells(x1, x2))
        }
        (width, height), side = self.size, SURVEY_TILE
        tiles = [(x, y, min(width, x + side), min(height, y + side)) for y, x in sorted(cells)]
        shuffled = (tiles[index] for index in np.random.default_rng(0).permutation(len(tiles)))
        stored = (tile for tile in shuffled if not self.is_blank(tile))
        most = COLOUR_TILES if self.values.endswith("uint8") else SURVEY_TILES
        chosen = [tile for _, tile in zip(range(most), stored, strict=False)]
        return sorted(chosen, key=lambda tile: tile[1::-1])

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {part.piece.name: number for number, part in enumerate(self.placed)}

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.box(*np.reshape([p.box for p in self.placed], (-1, 4)).T))

    def _shows_ground_at(self, part: Placed, points_xy: np.ndarray) -> np.ndarray:
        pixels = np.floor(points_xy).astype(int).clip(part.box[:2], np.subtract(part.box[2:], 1))
        cell = np.unique((pixels - part.box[:2]) // SURVEY_TILE, axis=0, return_inverse=True)[1]
        shown = np.zeros(len(pixels), bool)
        for some in (cell.ravel() == number for number in np.unique(cell)):
            (x1, y1), (x2, y2) = pixels[some].min(axis=0).tolist(), pixels[some].max(0).tolist()
            with self._blaming(part):
                ground = shows_ground(*part.read((x1, y1, x2 + 1, y2 + 1), 1, self._in_colour))
                shown[some] = ground[pixels[some, 1] - y1, pixels[some, 0] - x1]
        return shown & (part.piece.name not in self.faults)

    @contextmanager
    def _blaming(self, part: Placed) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self.faults.setdefault(part.piece.name, error)

    def _stamp(self, piece: Piece) -> object:
        stat = piece.path.stat() if piece.path.exists() else None
        return str(piece.path), piece.bands, stat and (stat.st_size, stat.st_mtime_ns)

    def _digest(self, files: Iterable[object]) -> str:
        places = [
            part.box if part.is_aligned else (part.piece.georeference, part.grid)
            for part in self.placed
        ]
        facts = self.size, self._in_colour, places, list(files)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


class Excerpt(Mosaic):
    """What is searched at once. It is small enough to send to another machine, its runs are cached
    under the content of its own files alone, and it raises the error of a file that is damaged."""

    @cached_property
    def fingerprint(self) -> str:
        files: list[object] = [self.rendering]
        for part in self.placed:
            with self._blaming(part):
                files.append((part.piece.scene.fingerprint, part.piece.scene.reading))
        return self._digest(files)

    @contextmanager
    def _blaming(self, part: Placed) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            raise BadPiece(str(error), part.piece.name) from error


class Surrounded(Mosaic):
    """The first file, which can be read beyond its edges."""

    @cached_property
    def bounds(self) -> Window:
        boxes, frame = np.array([part.box for part in self.placed]), (0, 0, *self.size)
        around = *boxes.min(axis=0)[:2].tolist(), *boxes.max(axis=0)[2:].tolist()
        return common(around, grown(frame, MARGIN)) or frame

    @contextmanager
    def _blaming(self, part: Placed) -> Iterator[None]:
        try:
            yield
        except Unreadable:
            if part is self.placed[0]:
                raise


def _cells(start: int, end: int) -> range:
    return range(max(0, start) // SURVEY_TILE * SURVEY_TILE, end, SURVEY_TILE)
