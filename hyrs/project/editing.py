"""One action on a project's labels. A verdict on a detection is a label too."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hyrs.analysis.detections import CORNERS
from hyrs.data.labels.boxes import BACKGROUND, PLAIN, UNKNOWN, Labels, class_key
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import pairs_between
from hyrs.project.database import IN_FORCE
from hyrs.project.history import Action, History
from hyrs.project.imagery import Imagery

NOT_AN_OBJECT = "not an object"  # What users read for BACKGROUND.
SAME_OBJECT = 0.5  # The IoU above which two boxes are taken for one object.
SAME_BOX = 0.98
RENAMED = "class"  # The kind of the records that give a class's present name, or None.
FIELDS = "picture, x1, y1, x2, y2, name, kind, drawn, was, seen"

Box = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Label:
    box: tuple[float, ...]
    name: str
    kind: int = PLAIN
    drawn: bool = True  # The model did not report it.
    was: str | None = None  # What the model called it.
    seen: tuple[float, ...] | None = None  # The model's box, if the user has corrected it.


@dataclass(frozen=True)
class Imported:
    added: int = 0
    same: int = 0  # Stored already, with the same class and box.
    conflicts: int = 0  # On a stored label that differs.

    def __add__(self, other: "Imported") -> "Imported":
        return Imported(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def describe(self, replaced: bool) -> str:
        fate = "replaced it" if replaced else "were left out"
        return (
            f"Labels imported: {self.added:,}."
            + f" Already there: {self.same:,}." * bool(self.same)
            + f" Conflicts, which lay on a stored label and {fate}: {self.conflicts:,}."
            * bool(self.conflicts)
        )


def class_name(text: str) -> str:
    name = " ".join(text.split())
    if class_key(name) in ("", UNKNOWN):
        raise HyrsError(f"Give the class a name other than '{name}'.")
    return BACKGROUND if class_key(name) in (class_key(NOT_AN_OBJECT), BACKGROUND) else name


def display_name(name: str) -> str:
    return NOT_AN_OBJECT if name == BACKGROUND else name


class Edit:
    """Made by `Project.edit`. Tables have the columns image, label, x1, y1, x2 and y2."""

    def __init__(self, imagery: Imagery, action: Action, classes: Sequence[str]) -> None:
        self._imagery, self._database, self._action = imagery, imagery.database, action.id
        self._spelling = {class_key(name): name for name in classes}
        self._renamed = History(self._database).records(RENAMED)

    def accept(self, table: pd.DataFrame, name: str | None = None, missed: bool = False) -> None:
        """These are objects: of their own class, or of `name`. An unknown stays unknown.

        `missed` says that they lay below the thresholds.
        """
        for image, rows in table.groupby("image", sort=False):
            pairs = zip(rows[CORNERS].to_numpy().tolist(), rows["label"], strict=True)
            labels = [
                Label(tuple(box), class_name(name) if name else was, PLAIN, missed, was)
                for box, was in pairs
            ]
            self._put_on(str(image), labels)

    def reject(self, table: pd.DataFrame) -> None:
        self.accept(table, BACKGROUND)

    def add(self, image: str, box: Box, name: str) -> None:
        """A box that the user drew. It replaces a label that it lies on."""
        self._put_on(image, [Label(self._inside(image, box), class_name(name))])

    def move(self, image: str, box: Box, new_box: Box, name: str | None = None) -> None:
        """Correct the label with this box, and perhaps its class."""
        inside = self._inside(image, new_box)
        for id_, old in self._at(image, box):
            self._retire([id_])
            seen = old.seen or (old.box if old.was else None)
            label = class_name(name) if name else old.name
            self._put_on(image, [Label(inside, label, old.kind, old.drawn, old.was, seen)])

    def remove(self, image: str, box: Box) -> None:
        """Delete the label with this box. A detection under it is unreviewed again."""
        self._retire([id_ for id_, _ in self._at(image, box)])

    def merge(self, picture: int, labels: Labels, replace: bool = False) -> Imported:
        """Take in labels from elsewhere. Where one conflicts, the stored one stays unless asked."""
        stored = self._stored(picture)
        names = [name if name == UNKNOWN else class_name(name) for name in labels.names]
        rows = zip(labels.boxes_xyxy.tolist(), names, labels.kinds.tolist(), strict=True)
        new = [Label(tuple(box), name, kind) for box, name, kind in rows]
        old, found, overlap = pairs_between(_boxes(stored.values()), _boxes(new), SAME_OBJECT)
        keys = [class_key(label.name) for label in stored.values()]
        same = {
            j
            for i, j, share in zip(old.tolist(), found.tolist(), overlap, strict=True)
            if share > SAME_BOX and keys[i] == class_key(new[j].name)
        }
        conflicts = set(found.tolist()) - same
        skipped = same if replace else same | conflicts
        self._put(picture, [label for j, label in enumerate(new) if j not in skipped])
        return Imported(len(new) - len(skipped), len(same), len(conflicts))

    def rename_class(self, old: str, new: str) -> None:
        """In the labels, and in what the model reports. A name that is in use merges the two."""
        self._spelling.pop(class_key(old), None)
        if (new := class_name(new)) == BACKGROUND:
            raise HyrsError(f"'{NOT_AN_OBJECT}' is no class. Delete the class instead.")
        if (new := self._use(new)) == old:
            return
        named = f"(name = ?1 OR was = ?1) AND {IN_FORCE}"
        ids = self._database.rows(f"SELECT id FROM labels WHERE {named}", old)
        self._database.rows(
            f"INSERT INTO labels ({FIELDS}, added) SELECT picture, x1, y1, x2, y2, "
            "CASE name WHEN ?1 THEN ?2 ELSE name END, kind, drawn, "
            f"CASE was WHEN ?1 THEN ?2 ELSE was END, seen, ?3 FROM labels WHERE {named}",
            *(old, new, self._action),
        )
        self._retire([id_ for (id_,) in ids])
        self._redirect(old, new)

    def delete_class(self, name: str) -> None:
        """Its labels go, and the model's detections of it are no longer shown."""
        ids = self._database.rows(f"SELECT id FROM labels WHERE name = ? AND {IN_FORCE}", name)
        self._retire([id_ for (id_,) in ids])
        self._redirect(name, None)

    def put(self, kind: str, key: str, value: Any) -> None:
        """Keep any JSON value with this action, to be undone and redone with it."""
        self.drop(kind, key)
        row = kind, key, json.dumps(value), self._action
        self._database.rows("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, NULL)", *row)

    def drop(self, kind: str, key: str) -> None:
        query = "UPDATE records SET removed = ? WHERE kind = ? AND key = ? AND removed IS NULL"
        self._database.rows(query, self._action, kind, key)

    def _redirect(self, old: str, new: str | None) -> None:
        for name, present in ({old: old} | self._renamed).items():
            if present == old:
                self._renamed[name] = new
                self.put(RENAMED, name, new)

    def _use(self, name: str) -> str:
        """Spelled as it was first. A name that was given up means itself again."""
        name = self._spelling.setdefault(class_key(name), name)
        if name in self._renamed:
            del self._renamed[name]
            self.drop(RENAMED, name)
        return name

    def _picture(self, image: str) -> int:
        """A verdict is kept even if its file has just gone."""
        known = self._imagery.image(image).picture
        if known and self._imagery.file(image).stamp is None:
            return known
        return self._imagery.identify(image).picture or 0

    def _inside(self, image: str, box: Box) -> tuple[float, ...]:
        bounds = self._imagery.scene(image).bounds
        corners = np.sort(np.reshape(box, (2, 2)), axis=0).clip(bounds[:2], bounds[2:])
        if not np.ptp(corners, axis=0).min() >= 2:
            raise HyrsError("That box is too small, or outside the image.")
        return tuple(corners.astype(float).ravel().tolist())

    def _stored(self, picture: int) -> dict[int, Label]:
        query = f"SELECT id, {FIELDS} FROM labels WHERE picture = ? AND {IN_FORCE}"
        return {
            id_: Label(tuple(box), name, kind, drawn, was, seen and tuple(json.loads(seen)))
            for id_, _, *box, name, kind, drawn, was, seen in self._database.rows(query, picture)
        }

    def _at(self, image: str, box: Box) -> list[tuple[int, Label]]:
        stored = list(self._stored(self._picture(image)).items())
        boxes = _boxes(label for _, label in stored)
        found, _, overlap = pairs_between(boxes, np.array([box], float), SAME_BOX)
        return [stored[found[overlap.argmax()]]] if len(found) else []

    def _put_on(self, image: str, labels: list[Label]) -> None:
        self._put(self._picture(image), labels)

    def _put(self, picture: int, labels: list[Label]) -> None:
        """Each replaces the stored label that it lies on most."""
        stored = self._stored(picture)
        ids, names = list(stored), [self._use(label.name) for label in labels]
        old, new, overlap = pairs_between(_boxes(stored.values()), _boxes(labels), SAME_OBJECT)
        replaced: dict[int, int] = {}
        for pair in np.argsort(-overlap, kind="stable"):
            if _replaces(labels[new[pair]], stored[ids[old[pair]]]):
                replaced.setdefault(new[pair], ids[old[pair]])
        self._retire(list(replaced.values()))
        rows = []
        for number, (label, name) in enumerate(zip(labels, names, strict=True)):
            # A second verdict is still about the detection that the first was about.
            first = stored.get(replaced.get(number, -1))
            origin = first if first and (label.was in (None, first.name)) else label
            seen = label.seen or (first and first.seen)
            facts = name, label.kind, origin.drawn, origin.was, seen and json.dumps(seen)
            rows.append((picture, *label.box, *facts, self._action))
        with self._database.open(write=True) as db:
            db.executemany(f"INSERT INTO labels ({FIELDS}, added) VALUES (?{', ?' * 10})", rows)

    def _retire(self, ids: list[int]) -> None:
        with self._database.open(write=True) as db:
            rows = [(self._action, id_) for id_ in ids]
            db.executemany("UPDATE labels SET removed = ? WHERE id = ?", rows)


def _replaces(new: Label, old: Label) -> bool:
    """To reject a detection of one class says nothing against a label of another."""
    return new.name != BACKGROUND or new.was in (None, UNKNOWN, old.name, old.was)


def _boxes(labels: Iterable[Label]) -> np.ndarray:
    return np.array([label.box for label in labels], float).reshape(-1, 4)
