"""Which of a project's files are searched as one, and which lie outside its area."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd

from hyrs.analysis.detections import CORNERS
from hyrs.data.area import Area
from hyrs.data.imagery.files import may_be_placed, open_scene
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.joining import Join, Joined, can_join, join_files
from hyrs.data.imagery.mosaic import Mosaic
from hyrs.data.imagery.pieces import Piece, boxes_between
from hyrs.data.imagery.scene import Rendering, Unreadable
from hyrs.data.imagery.stretch import Stretch
from hyrs.project.database import Database
from hyrs.project.disk import File

SETTING = "mosaics"


@dataclass(frozen=True)
class Group:
    """The files of one mosaic, as they were when it was laid out."""

    key: str  # Its runs are filed under this.
    revision: str
    pieces: tuple[Piece, ...] = field(compare=False)
    stamps: tuple[str, ...] = field(compare=False)
    rendering: Rendering = field(compare=False)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {piece.name: number for number, piece in enumerate(self.pieces)}

    @cached_property
    def mosaic(self) -> Mosaic:
        return Mosaic.of(self.pieces, self.rendering)

    def has(self, file: File) -> bool:
        """Whether that is still the file that was joined."""
        piece, stamp = self.pieces[number := self.numbers[file.name]], self.stamps[number]
        return (piece.path, piece.bands, stamp) == (file.path, file.bands, file.stamp)


@dataclass(frozen=True, eq=False)
class Layout:
    """It is made before a search, and stored, since making it opens every file."""

    made_for: str = ""  # A digest of the files and the settings.
    join: Join = "auto"
    groups: tuple[Group, ...] = ()
    apart: tuple[tuple[str, str], ...] = ()
    area: str | None = None  # Its key.
    outside: Mapping[str, str] = field(default_factory=dict)  # Each such file's stamp.
    earlier: tuple[str, ...] = ()  # The keys of the last layout's mosaics, whose runs are kept.
    placed: int = 0  # How many files have a place on Earth.

    @classmethod
    def of(cls, database: Database) -> "Layout":
        return _stored(database, database.revision(SETTING))

    @cached_property
    def group_of(self) -> dict[str, Group]:
        return {name: group for group in self.groups for name in group.numbers}

    @property
    def joined(self) -> Joined:
        return Joined(tuple(group.pieces for group in self.groups), self.apart)

    @property
    def keys_kept(self) -> set[str]:
        return {*self.earlier, *(group.key for group in self.groups)}

    def outdated(self, files: Sequence[File]) -> set[Group]:
        """The mosaics of which a file has changed or left the project. One that is merely
        missing may come back, and the others' runs still hold."""
        present: Counter[Group] = Counter()
        for file in files:
            if (group := self.group_of.get(file.name)) and (not file.stamp or group.has(file)):
                present[group] += 1
        return {group for group in self.groups if present[group] < len(group.pieces)}

    def outside_of(self, area: Area | None) -> Mapping[str, str]:
        return self.outside if area and area.key == self.area else {}

    def on_ground(self, table: pd.DataFrame, *more: list[str]) -> pd.DataFrame:
        """With each mosaic as one image, so that boxes in two of its files can be compared.

        `more` are the columns of further boxes.
        """
        if not self.groups:
            return table
        columns = [*CORNERS, *(name for box in more for name in box)]
        boxes, images = (
            table[columns].to_numpy(float, copy=True),
            table["image"].to_numpy(object, copy=True),
        )
        for name, rows in table.groupby("image").indices.items():
            if group := self.group_of.get(str(name)):
                part, some = group.mosaic.part(str(name)), boxes[rows].reshape(-1, 4)
                if part.is_aligned:
                    some += part.box[:2] * 2
                else:
                    some = boxes_between(part.piece.georeference, part.grid, some)
                boxes[rows], images[rows] = some.reshape(len(rows), -1), group.pieces[0].name
        return table.assign(
            image=pd.array(images, "str"), **dict(zip(columns, boxes.T, strict=True))
        )


def lay_out(
    database: Database, files: Sequence[File], scored: set[str], join: Join, area: Area | None
) -> None:
    """`scored` are the files of labelled data sets, whose labels are matched image by image."""

    def row(piece: Piece, stamp: str | None) -> tuple[object, ...]:
        """Each CRS is stored once, since its text is long."""
        place, path = piece.georeference, database.stored_path(piece.path)
        system = systems.setdefault(place.crs, len(systems))
        there = place.transform, system, place.resolution, place.meridian
        return piece.name, path, stamp, piece.size, piece.values, there

    systems: dict[str, int] = {}
    facts = [(file.name, str(file.path), file.stamp, file.bands, file.window) for file in files]
    made_for = _digest((facts, sorted(scored), join, area and area.key))
    if (earlier := Layout.of(database)).made_for == made_for:
        return
    placed = {file.name: (file, piece) for file in files if (piece := header(file))}
    pieces = [
        piece
        for file, piece in placed.values()
        if not file.window and can_join(piece) and (join != "auto" or file.name not in scored)
    ]
    joined, groups = join_files(pieces, join), []
    renderings = {group.key: group.rendering for group in earlier.groups}
    for group in joined.groups:
        stamps = [placed[piece.name][0].stamp for piece in group]
        key = _digest((stamps, [(p.name, p.bands, p.georeference) for p in group]))
        stretch, colour = renderings.get(key) or Mosaic.of(group).rendering
        rows = list(map(row, group, stamps))
        groups.append({"key": key, "stretch": astuple(stretch), "colour": colour, "files": rows})
    outside = {
        name: file.stamp for name, (file, _) in placed.items() if area and not touches(area, file)
    }
    stored = {
        "made_for": made_for,
        "join": join,
        "bands": files[0].bands if files else None,
        "systems": list(systems),
        "groups": groups,
        "apart": joined.apart,
        "earlier": list(renderings),
        "area": area and area.key,
        "outside": outside,
        "placed": len(placed),
    }
    with database.open(write=True):
        database.set(SETTING, stored)
        database.changed(SETTING)


def touches(area: Area, file: File) -> bool:
    if not (piece := header(file)):
        return False
    x1, y1, x2, y2 = file.window or (0, 0, *piece.size)
    return not area.in_pixels(piece.georeference.moved(x1, y1), (x2 - x1, y2 - y1)).is_empty


@lru_cache(2**14)
def header(file: File) -> Piece | None:
    """None unless it has a place on Earth. If it cannot be read, its search will say why."""
    with suppress(Unreadable, OSError):
        scene = file.stamp and may_be_placed(file.path) and open_scene(file.path, file.bands)
        if scene and scene.georeference:
            return Piece.of(file.name, file.path, file.bands, scene)
    return None


@lru_cache(4)
def _stored(database: Database, revision: str) -> Layout:
    if not (stored := database.get(SETTING)):
        return Layout()

    def piece(name: str, path: str, _stamp: str, size: Any, values: str, place: Any) -> Piece:
        transform, system, resolution, meridian = place
        crs, bands = stored["systems"][system], stored["bands"] and tuple(stored["bands"])
        there = Georeference(tuple(transform), crs, tuple(resolution), meridian)
        return Piece(name, database.full_path(path), bands, tuple(size), there, values)

    def stretch(low: float, high: float, fills: list[float]) -> Stretch:
        return Stretch(low, high, tuple(fills))

    groups = tuple(
        Group(
            group["key"],
            revision,
            tuple(piece(*row) for row in group["files"]),
            tuple(row[2] for row in group["files"]),
            (stretch(*group["stretch"]), tuple(group["colour"])),
        )
        for group in stored["groups"]
    )
    apart = tuple(map(tuple, stored["apart"]))
    return Layout(
        stored["made_for"],
        stored["join"],
        groups,
        apart,
        stored["area"],
        stored["outside"],
        tuple(stored["earlier"]),
        stored["placed"],
    )


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
