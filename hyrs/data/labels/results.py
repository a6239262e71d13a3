"""Another method's detections, from CSV or COCO, placed on the samples of a data set."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyrs.data.labels.boxes import PLAIN, UNKNOWN, Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats import coco, table
from hyrs.data.labels.formats.entry import SHARES, Listed, parse_json, read_bytes, text
from hyrs.data.labels.formats.finder import Finder
from hyrs.data.labels.formats.source import Source
from hyrs.data.labels.notes import Notes
from hyrs.data.labels.reading import spellings
from hyrs.errors import HyrsError

CORNERS = ["x1", "y1", "x2", "y2"]
ELSEWHERE = "Detections left out because their image is not among those that are scored"


def read_detections(
    file: Path, data: Path | None, samples: Sequence[Sample]
) -> tuple[pd.DataFrame, list[str]]:
    """A table of image, label, score and box, by the samples' names and in their pixels. Also
    notes on what was left out. `data` is what the samples were read from, if that is known."""
    notes, parts = Notes(), defaultdict(list)
    for sample in samples:
        parts[sample.path.resolve()].append(sample)
    listed = _listed(file, data, list(parts), notes)
    located = _locate([image.file_name for image in listed], data, samples, notes)
    own = {sample.name: sample for sample in samples}

    rows, matched = [], False
    classes = spellings([UNKNOWN, *(name for sample in samples for name in sample.labels.names)])
    for image in listed:
        _check(image, file)
        if (tile := own.get(image.file_name)) and image.file_name not in located:
            targets, corner = [tile], tile.area[:2]  # By the name that HyRS gave it.
        else:
            path = located.get(image.file_name)
            targets, corner = parts.get(path.resolve(), []) if path else [], (0, 0)
        if not targets:
            notes.count(ELSEWHERE, image.file_name, len(image.labels))
            continue
        matched = True
        sized = image.size == SHARES or (min(image.size) > 0 and image.file_name in located)
        labels = image.read(targets[0].open_file(), notes) if sized else image.labels
        boxes, names = labels.boxes_xyxy + np.tile(corner, 2), labels.renamed(classes).names
        centres, placed = (boxes[:, :2] + boxes[:, 2:]) / 2, np.zeros(len(boxes), bool)
        for target in targets:
            inside = ((centres >= target.area[:2]) & (centres < target.area[2:])).all(axis=1)
            inside |= target.window is None
            placed |= inside
            shifted = (boxes - np.tile(target.area[:2], 2)).tolist()
            rows += [
                (target.name, names[i], image.scores[i], *shifted[i])
                for i in np.flatnonzero(inside).tolist()
            ]
        notes.count("Detections left out for lying off the scored ground", times=(~placed).sum())
    if not matched and notes.lines():
        raise HyrsError(notes.after(f"No detection in {file} is on an image of this split."))
    found = pd.DataFrame(rows, columns=["image", "label", "score", *CORNERS])
    kinds = {"image": "str", "label": "str"} | dict.fromkeys(["score", *CORNERS], "float")
    return found.astype(kinds), notes.lines()


def _listed(file: Path, data: Path | None, images: list[Path], notes: Notes) -> Sequence[Listed]:
    content = read_bytes(file)
    if file.suffix.lower() != ".json":
        return table.decode(content, file)
    if isinstance(document := parse_json(content, file), list):
        return _coco_results(document, file, data, images, notes)
    return coco.decode(document, file, notes)[0]


def _locate(
    names: list[str], data: Path | None, samples: Sequence[Sample], notes: Notes
) -> dict[str, Path]:
    """First among all of the data set's images, so that train's a.jpg never passes for val's."""
    paths = {sample.path.absolute() for sample in samples}
    found = {name: Path(name) for name in names if Path(name).absolute() in paths}
    root = Path(os.path.commonpath({path.parent for path in paths})).parent
    if data:
        source = Source(data)
        found |= source.locate((n for n in names if n not in found), source.root / "detections")
        inside = all(path.is_relative_to(source.root.absolute()) for path in paths)
        root = source.root.absolute() if inside else root
    others = (name for name in names if name not in found)
    taken = {path.absolute() for path in found.values()}
    found |= Finder(paths, root).match(others, notes, taken=taken)
    numbers = [name for name in names if name.isdecimal()]
    if found.keys() >= set(numbers):
        return found
    return {n: path for n, path in found.items() if not n.isdecimal()} | _numbered(
        numbers, data, paths
    )


def _numbered(numbers: list[str], data: Path | None, paths: Collection[Path]) -> dict[str, Path]:
    """A spreadsheet turns 007 into 7, and some tools give COCO's ids. One reading holds for all."""
    ids, readings = coco.ids_in([data] if data else []).images, []
    for keys in ({p: p.stem for p in paths}, {p: ids.get(p.resolve(), "none") for p in paths}):
        uses = Counter(map(_id, keys.values()))
        by_id = {_id(key): path for path, key in keys.items() if uses[_id(key)] == 1}
        readings.append({number: by_id[_id(number)] for number in numbers if _id(number) in by_id})
    by_name, by_coco = readings
    if len(by_name) == len(by_coco) and by_name != by_coco:
        raise HyrsError(
            "The detections give images as numbers, which may be their names or their COCO ids. "
            "Give the file names."
        )
    return max(readings, key=len)


def _check(image: Listed, file: Path) -> None:
    if image.fault:
        raise HyrsError(image.fault)
    if len(image.scores) != len(image.labels) or not math.isfinite(sum(image.scores)):
        raise HyrsError(f"{file} needs a score for each detection, to rank them by.")
    if (image.labels.boxes_xyxy[:, 2:] < image.labels.boxes_xyxy[:, :2]).any():
        raise HyrsError(
            f"{file} has a box on {image.file_name} that ends before it starts. In CSV, give the "
            "top left and bottom right corners, not a width and a height."
        )


def _coco_results(
    document: list[Any], file: Path, data: Path | None, images: Sequence[Path], notes: Notes
) -> list[Listed]:
    """They give ids: those of the data set's COCO file, or else the images' names."""
    ids = coco.ids_in([data] if data else [])
    classes = {text(id_): name for name, id_ in ids.categories.items()}
    by_id = defaultdict(list)
    for path in images:
        by_id[_id(ids.images.get(path, path.stem))].append(path)
    by_stem = {path.stem: [path] for path in images}
    rows: dict[Path, list[tuple[list[float], str, float]]] = defaultdict(list)
    for number, item in enumerate(document, start=1):
        try:
            id_, box, score = item["image_id"], coco.box_of(item), float(item["score"])
            name = text(item.get("category_name")) or classes[text(item["category_id"])]
        except coco.MALFORMED as error:
            raise HyrsError(
                f"{file}, detection {number}: {error} is missing or wrong. Each needs an image_id, "
                "a bbox, a score, and a category_name or a category_id of the data set's COCO file."
            ) from error
        match by_id.get(_id(id_)) or by_stem.get(id_ if isinstance(id_, str) else ""):
            case None:
                notes.count(ELSEWHERE, f"image_id {id_}")
            case [path]:
                rows[path].append((box, name, score))
            case _:
                raise HyrsError(f"Several of the images have the id {id_}. Score one split.")
    return [
        Listed(
            str(path),
            (0, 0),
            Labels.of((box, name, PLAIN) for box, name, _ in found),
            scores=[score for _, _, score in found],
        )
        for path, found in rows.items()
    ]


def _id(value: object) -> str:
    """Tools write the image 001.jpg as 1."""
    id_ = text(value)
    return id_.lstrip("0") if id_.isdecimal() else id_
