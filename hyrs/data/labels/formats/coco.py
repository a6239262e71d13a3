"""COCO's JSON, read and written."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from hyrs.data.labels.boxes import CROWD, PLAIN, Labels, around, class_key, enclosing
from hyrs.data.labels.formats.entry import Entry, Listed, parse_json, read_bytes, text
from hyrs.data.labels.formats.source import Source
from hyrs.data.labels.notes import DETECTIONS, Notes
from hyrs.errors import HyrsError

Id = int | str
GENERATOR = "HyRS detections"  # In `info`, so that an export beside its images is not read back.
OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_")
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
NEEDS = (
    "COCO needs images with an id and a file_name, categories with an id and a name, and "
    "annotations with a bbox of four numbers and the ids of their image and category."
)


@dataclass(frozen=True)
class CocoImage(Listed):
    id: Id | None = None
    extras: Sequence[dict[str, Any]] = ()  # More fields for each annotation, such as its score.


@dataclass(frozen=True)
class Ids:
    """Those of a data set, for an export to keep."""

    images: dict[Path, Id] = field(default_factory=dict)
    categories: dict[str, Id] = field(default_factory=dict)

    def of(self, files: dict[str, Path]) -> dict[str, Id]:
        resolved = {name: path.resolve() for name, path in files.items()}
        return {name: self.images[path] for name, path in resolved.items() if path in self.images}


def found_in(source: Source) -> list[Entry]:
    return [entry for file, images, _ in _files(source) for entry in source.entries(file, images)]


def entries(path: Path) -> list[Entry]:
    return found_in(Source(path))


def ids_in(paths: Sequence[Path]) -> Ids:
    ids = Ids()
    for source in map(Source, paths):
        for file, images, categories in _files(source):
            for entry, image in zip(source.entries(file, images), images, strict=True):
                if entry.image and image.id is not None:
                    ids.images.setdefault(entry.image.resolve(), image.id)
            ids.categories.update(categories | ids.categories)
    return ids


def decode(document: Any, name: object, notes: Notes) -> tuple[list[CocoImage], dict[str, Id]]:
    """The images with their labels, and each category's id. The ids 7 and "7" are the same."""
    if not isinstance(document, dict):
        kind = "a list, as detections are" if isinstance(document, list) else "a single value"
        raise HyrsError(f"{name} holds {kind}, not labels. {NEEDS}")
    where = "its top level"
    try:
        names = {text(c["id"]): text(c["name"]) for c in document["categories"]}
        if nameless := [id_ for id_, called in names.items() if not called]:
            raise HyrsError(f"{name}: category {nameless[0]} has no name. Name it.")
        if any(names[text(c["id"])] != text(c["name"]) for c in document["categories"]):
            raise HyrsError(f"{name} gives two categories the same id. Export it again.")
        items: dict[str, list[Any]] = {text(image["id"]): [] for image in document["images"]}
        if len(items) < len(document["images"]):
            raise HyrsError(f"{name} gives two images the same id. Export it again.")
        for number, item in enumerate(document.get("annotations") or (), start=1):
            where = f"annotation {number}"
            if (id_ := text(item["image_id"])) in items:
                items[id_].append((number, item))
            else:
                notes.count("Labels of an image that their file does not list", f"{name}, {where}")
        images = []
        for number, image in enumerate(document["images"], start=1):
            where = f"image {number}"
            images.append(_image(image, items[text(image["id"])], names, name))
    except MALFORMED as error:
        raise HyrsError(f"{name}, {where}: {error} is missing or wrong. {NEEDS}") from error
    return images, {names[text(c["id"])]: c["id"] for c in document["categories"]}


def box_of(item: dict[str, Any]) -> list[float]:
    """An annotation's upright box. CVAT gives the box before it was turned, and the angle."""
    if not item.get("bbox") and isinstance(rings := item.get("segmentation"), list) and rings:
        box = enclosing([float(value) for ring in rings for value in ring])
    elif len(item["bbox"] or ()) == 4:
        x, y, wide, tall = map(float, item["bbox"])
        about = item.get("attributes")
        degrees = (about if isinstance(about, dict) else {}).get("rotation") or item.get("rotation")
        box = around([x, y, x + wide, y + tall], float(degrees or 0))
    else:
        box = [math.nan]
    if not math.isfinite(sum(box)):
        raise ValueError(f"the bbox {item.get('bbox')!s:.60}")
    return box


def _image(
    image: dict[str, Any], items: Sequence[tuple[int, Any]], names: dict[str, str], name: object
) -> CocoImage:
    width, height = (float(image.get(side) or 0) for side in ("width", "height"))
    if not math.isfinite(width + height):
        raise ValueError(f"the width and height {width:g} x {height:g}")
    rows, scores, fault = [], [], ""
    for number, item in items:
        try:
            kind = CROWD if int(item.get("iscrowd") or 0) else PLAIN
            rows.append((box_of(item), names[text(item["category_id"])], kind))
            scores += [] if item.get("score") is None else [float(item["score"])]
        except MALFORMED as error:
            fault = f"{name}, annotation {number}: {error} is missing or wrong. {NEEDS}"
            break
    return CocoImage(
        str(image["file_name"]).replace("\\", "/"),
        (int(width), int(height)),
        Labels.of(rows),
        image["id"],
        scores=scores,
        fault=fault,
        fingerprint=text(image.get("hyrs_fingerprint")),
        copy=text(image.get("hyrs_copy")),
    )


def encode(images: Sequence[CocoImage], categories: dict[str, Id | None]) -> dict[str, Any]:
    """Ids that are None get unused numbers. Annotation ids start at 1: pycocotools loses a 0."""
    category_ids = dict(zip(categories, _filled(list(categories.values())), strict=True))
    by_key = {class_key(name): id_ for name, id_ in category_ids.items()}
    listed, annotations = [], list[dict[str, Any]]()
    for image, id_ in zip(images, _filled([image.id for image in images]), strict=True):
        width, height = image.size
        listed.append({"id": id_, "file_name": image.file_name, "width": width, "height": height})
        if image.fingerprint:
            listed[-1]["hyrs_fingerprint"] = image.fingerprint
        if image.copy:
            listed[-1]["hyrs_copy"] = image.copy
        for row, (x1, y1, x2, y2) in enumerate(image.labels.boxes_xyxy.tolist()):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": id_,
                    "category_id": by_key[class_key(image.labels.names[row])],
                    "bbox": [round(value, 3) for value in (x1, y1, x2 - x1, y2 - y1)],
                    "area": round((x2 - x1) * (y2 - y1), 3),
                    "iscrowd": int(image.labels.kinds[row] == CROWD),
                    **(image.extras[row] if image.extras else {}),
                }
            )
    return {
        "info": {},
        "images": listed,
        "categories": [{"id": id_, "name": name} for name, id_ in category_ids.items()],
        "annotations": annotations,
    }


def _filled(ids: list[Id | None]) -> list[Id]:
    """The train and val files of one data set often use the same ids, so repeats are replaced."""
    taken, seen = set(map(str, ids)), set()
    unused = (number for number in count(1) if str(number) not in taken)
    filled = []
    for id_ in ids:
        filled.append(next(unused) if id_ is None or str(id_) in seen else id_)
        seen.add(str(id_))
    return filled


def _files(source: Source) -> Iterator[tuple[Path, list[CocoImage], dict[str, Id]]]:
    """Those of a split come first, so that a subset beside them changes no order and no id."""
    for file in sorted(source.files(".json"), key=lambda file: not source.split_of(file)):
        data = read_bytes(file)
        if b"FeatureCollection" in data:
            continue
        if not source.named:
            if GENERATOR.encode() in data or (b'"bbox"' in data and data.lstrip()[:1] == b"["):
                source.notes.count(DETECTIONS, file.name)
                continue
            is_coco = b'"file_name"' in data and b'"images"' in data
            if not is_coco or file.name.startswith(OTHER_TASKS):
                source.notes.count("JSON files left out for holding no COCO boxes", file.name)
                continue
        yield file, *decode(parse_json(data, file), file, source.notes)
