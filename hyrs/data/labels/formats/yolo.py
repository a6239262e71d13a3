"""YOLO's text files. A polygon or an oriented box is read as the upright box around it."""

import math
from functools import partial
from pathlib import Path

import yaml

from hyrs.data.imagery.files import images_under
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import PLAIN, Labels
from hyrs.data.labels.formats.entry import Entry, read_lines, read_text, split_in
from hyrs.errors import HyrsError

NAME_LISTS = ("classes.txt", "labels/classes.txt", "obj.names", "classes.names")
MAX_COORDINATE = 2  # Coordinates are shares of the image. Anything larger is in pixels.


def entries(path: Path) -> list[Entry]:
    root = path if path.is_dir() else path.parent
    card = _read_card(path)
    if not card and not path.is_dir():
        return []
    names = _names(card, root)
    if names is None and not any(any(root.glob(f"{part}labels/**/*.txt")) for part in ("", "*/")):
        return []
    splits: dict[Path, tuple[str, ...]] = {}
    for split in ("train", "val", "test"):
        for image in _listed(card, split, root):
            splits[image] = (*splits.get(image, ()), split)
    splits = splits or {i: split_in(i.parent.relative_to(root)) for i in images_under(root)}
    files = {image: _label_file(image) for image in splits}
    orphans = {
        other
        for folder in {file.parent for file in files.values() if "labels" in file.parts}
        for other in folder.glob("[!.]*.txt")
        if other.name != "classes.txt"
    } - set(files.values())
    split_of_folder = {file.parent: splits[image] for image, file in files.items()}
    return [
        Entry(image if image.is_file() else None, partial(read_labels, file, names), splits[image])
        for image, file in files.items()
    ] + [Entry(None, partial(read_labels, f, names), split_of_folder[f.parent]) for f in orphans]


def read_labels(path: Path, names: dict[int, str] | None, scene: Scene) -> Labels:
    """Read lines of `class x y width height`. An image with no file has no objects."""
    rows = []
    for number, line in read_lines(path) if path.exists() else ():
        try:
            index, *values = map(float, line.split())
            if len(values) in (4, 5):  # A fifth is a prediction's score.
                x, y, wide, tall = values[:4]
                values = [x - wide / 2, y - tall / 2, x + wide / 2, y + tall / 2]
            in_range = all(abs(value) <= MAX_COORDINATE for value in values)
            if len(values) % 2 or not values[2:] or not in_range or index != abs(math.floor(index)):
                raise ValueError(line)
        except (ValueError, OverflowError) as error:
            raise HyrsError(
                f"{path}, line {number}: expected a class number, then x, y, width and height as "
                f"shares of the image from 0 to 1, separated by spaces, found {line[:60]!r}."
            ) from error
        if names is not None and int(index) not in names:
            raise HyrsError(f"{path}, line {number}: the data set names no class {int(index)}.")
        xs, ys = ([v * side for v in values[axis::2]] for axis, side in enumerate(scene.size))
        name = names[int(index)] if names else f"class {int(index)}"
        rows.append(([min(xs), min(ys), max(xs), max(ys)], name, PLAIN))
    return Labels.of(rows)


def _read_card(path: Path) -> dict[str, object]:
    """The data set's YAML file, with every value as text: a class may be named `no`."""
    for file in sorted(path.glob("[!.]*")) if path.is_dir() else [path]:
        if file.suffix.lower() in (".yaml", ".yml") and "names" in (text := read_text(file)):
            try:
                card = yaml.load(text, yaml.BaseLoader)
            except yaml.YAMLError as error:
                raise HyrsError(f"{file} is not readable YAML: {error}") from error
            if isinstance(card, dict) and "names" in card:
                return card
    return {}


def _names(card: dict[str, object], root: Path) -> dict[int, str] | None:
    names = card.get("names")
    if isinstance(names, list):
        return dict(enumerate(map(str, names)))
    if isinstance(names, dict) and all(key.isdecimal() for key in names):
        return {int(key): str(name) for key, name in names.items()}
    if card:
        raise HyrsError(f"The YAML file in {root} needs a list of classes, as in names: [a, b].")
    for file in (root / name for name in NAME_LISTS):
        if file.is_file():
            return dict(enumerate(line for _, line in read_lines(file)))
    return None


def _listed(card: dict[str, object], split: str, root: Path) -> list[Path]:
    """Paths in these files are often those of another computer, or start with a stray `..`."""
    listed, images = card.get(split) or [], []
    for text in listed if isinstance(listed, list) else [listed]:
        parts = Path(str(text).replace("\\", "/")).parts
        places = [root / str(card.get("path", "")) / str(text)]
        places += [root.joinpath(*parts[start:]) for start in range(len(parts))]
        inside_first = sorted(places, key=lambda p: not p.resolve().is_relative_to(root.resolve()))
        place = next((place for place in inside_first if place.exists()), None)
        if place and place.is_dir():
            images += images_under(place)
        elif place:
            images += [place.parent / line.replace("\\", "/") for _, line in read_lines(place)]
    return images


def _label_file(image: Path) -> Path:
    """Under `labels` in place of the last folder named `images`, or else beside the image."""
    beside = image.with_suffix(".txt")
    for folder in beside.parents:
        if folder.name == "images" and not beside.exists():
            return folder.with_name("labels") / beside.relative_to(folder)
    return beside
