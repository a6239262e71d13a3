"""COCO's JSON, read and written."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import Any

from hyrs.data.imagery.files import images_under, is_image
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import CROWD, PLAIN, Labels, class_key
from hyrs.data.labels.formats.entry import Entry, parse_json, split_in
from hyrs.errors import HyrsError

Id = int | str
GENERATOR = "HyRS detections"  # In `info`, so that an export beside its images is not read back.


@dataclass(frozen=True)
class CocoImage:
    file_name: str
    size: tuple[int, int]
    labels: Labels
    id: Id | None = None
    extras: Sequence[dict[str, Any]] = ()  # More fields for each annotation, such as its score.
    fingerprint: str = ""  # Of its content, in files that HyRS wrote.


@dataclass(frozen=True)
class Ids:
    """Those of a data set, for an export to keep."""

    images: dict[Path, Id] = field(default_factory=dict)
    categories: dict[str, Id] = field(default_factory=dict)

    def of(self, files: dict[str, Path]) -> dict[str, Id]:
        resolved = {name: path.resolve() for name, path in files.items()}
        return {name: self.images[path] for name, path in resolved.items() if path in self.images}


def entries(path: Path) -> list[Entry]:
    return [
        Entry(image, partial(_upright, listed), splits)
        for splits, images, _ in _files(path)
        for image, listed in images
    ]


def ids_in(paths: Sequence[Path]) -> Ids:
    ids = Ids()
    for _, images, categories in chain.from_iterable(map(_files, paths)):
        ids.images.update({i.resolve(): c.id for i, c in images if i and c.id is not None})
        ids.categories.update(categories)
    return ids


def decode(document: Any, name: object) -> tuple[list[CocoImage], dict[str, Id]]:
    """The images with their labels, and each category's id. The ids 7 and "7" are the same."""
    where = "its top level"
    try:
        names = {str(c["id"]): str(c["name"]).strip() for c in document["categories"]}
        for category in document["categories"]:
            if category["name"] is None or not names[str(category["id"])]:
                raise HyrsError(f"{name}: category {category['id']} has no name. Name it.")
        rows: dict[str, list[Any]] = {str(image["id"]): [] for image in document["images"]}
        if len(rows) < len(document["images"]):
            raise HyrsError(f"{name} gives two images the same id. Export it again.")
        for number, item in enumerate(document.get("annotations", []), start=1):
            where = f"annotation {number}"
            x, y, wide, tall = map(float, item["bbox"])
            if not math.isfinite(x + y + wide + tall):
                raise ValueError(item["bbox"])
            kind = CROWD if int(item.get("iscrowd") or 0) else PLAIN
            row = [x, y, x + wide, y + tall], names[str(item["category_id"])], kind
            rows[str(item["image_id"])].append(row)
        where = "images"
        images = [
            CocoImage(
                str(image["file_name"]).replace("\\", "/"),
                (int(image.get("width") or 0), int(image.get("height") or 0)),
                Labels.of(rows[str(image["id"])]),
                image["id"],
                fingerprint=str(image.get("hyrs_fingerprint", "")),
            )
            for image in document["images"]
        ]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise HyrsError(
            f"{name}, {where}: {error} is missing or wrong. COCO needs images with an id and a "
            "file_name, categories with an id and a name, and annotations with a bbox of four "
            "numbers and the ids of their image and category."
        ) from error
    return images, {names[str(c["id"])]: c["id"] for c in document["categories"]}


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


def _upright(image: CocoImage, scene: Scene) -> Labels:
    return image.labels.upright(image.size, scene)


def _files(
    path: Path,
) -> Iterator[tuple[tuple[str, ...], list[tuple[Path | None, CocoImage]], dict[str, Id]]]:
    if path.is_dir():
        root, files = path, sorted([*path.glob("[!.]*.json"), *path.glob("*/[!.]*.json")])
        files = [file for file in files if file.name.startswith("instances")] or files
    else:
        in_subfolder = path.resolve().parent.name.lower() in ("annotations", "labels")
        root = path.resolve().parents[1] if in_subfolder else path.parent
        files = [path] if path.suffix.lower() == ".json" else []
    finder = _Finder(root)
    for file in files:
        data = file.read_bytes()
        if path.is_dir() and (b"file_name" not in data or GENERATOR.encode() in data[:200]):
            continue
        if b"FeatureCollection" not in data:
            images, categories = decode(parse_json(data, file), file)
            splits = split_in(file.relative_to(root) if path.is_dir() else Path(file.name))
            located = [(finder.locate(i.file_name, file.parent, splits), i) for i in images]
            yield splits, located, categories


class _Finder:
    """COCO does not say which folder its file names are in."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in images_under(self.root):
            found.setdefault(path.name, []).append(path)
        return found

    def locate(self, file_name: str, beside: Path, splits: tuple[str, ...]) -> Path | None:
        for path in (folder / file_name for folder in (beside, self.root, self.root / "images")):
            if is_image(path):
                return path
        parts = PurePosixPath(file_name).parts or ("",)
        namesakes = self.by_name.get(parts[-1], [])
        fits = [
            (
                path.parts[-len(parts) :] == parts,
                path.is_relative_to(beside),
                split_in(path.parent.relative_to(self.root)) == splits,
            )
            for path in namesakes
        ]
        best = [path for path, fit in zip(namesakes, fits, strict=True) if fit == max(fits)]
        if len(best) > 1:
            raise HyrsError(f"'{file_name}' could be {best[0]} or {best[1]}. Give its folder too.")
        return best[0] if best else None
