"""YOLO's layouts: which text file labels which image, the classes' names, and the split."""

import re
from collections import defaultdict
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import yaml

from hyrs.data.imagery.files import images_under
from hyrs.data.labels.formats.entry import Entry, decode_text, read_bytes, read_lines
from hyrs.data.labels.formats.source import Source, start_of
from hyrs.data.labels.formats.yolo_rows import Rows
from hyrs.errors import HyrsError

SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "test": "test"}
NAME_LISTS = ("classes.txt", "_classes.txt", "labels.txt")
NOT_LABELS = re.compile(r"(readme|license|notes)\b.*|(train|val|valid|trainval|test)\.txt")
ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t]+-?\d*[.,]?\d+([eE][-+]?\d+)?){4}")


def found_in(source: Source, needs_names: bool = False) -> list[Entry]:
    """`needs_names` is for a folder with other labels, which bare class numbers would repeat."""
    card, card_file = _read_card(source)
    if source.named:
        if not card:
            return []
        source, notes = Source(card_file.parent), source.notes
        source.notes = notes
    files = _label_files(source)
    if not files and not card:
        return []
    names = _names(card, card_file, source)
    if needs_names and names is None:
        source.notes.count("YOLO files left out, since no classes.txt names them", times=len(files))
        return []
    listed, missing = _listed_splits(card, card_file, source)
    pairs = _in_usual_places([*dict.fromkeys([*listed, *source.images])], set(files), source.root)
    paired = set(pairs.values())
    others = source.pair([file for file in files if file not in paired], pairs.keys())
    pairs |= {image: file for file, image in others.items()}
    if not pairs and not files:
        if not needs_names:
            raise HyrsError(f"No label file was found for the images of {card_file}. Check both.")
        return []

    rows, paired = Rows(names, "kpt_shape" in card), set(pairs.values())
    if card and listed:  # Other data sets, with other classes, may share the YAML file's folder.
        for image in sorted(pairs.keys() - listed.keys()):
            source.notes.count("Labelled images that the YAML does not list", image.name)
            del pairs[image]
    found = [
        Entry(
            image,
            image.name,
            partial(rows.read, pairs.get(image)),
            listed.get(image, ()) if listed else _folder_split(source, image, pairs.get(image)),
        )
        for image in dict.fromkeys([*listed, *(pairs if listed or needs_names else source.images)])
    ]
    orphans = {"/".join(source.parts(f)): source.folder_split(f) for f in files if f not in paired}
    stems = {Path(name).stem for name in orphans}
    orphans |= {name: splits for name, splits in missing.items() if Path(name).stem not in stems}
    return found + [Entry(None, name, partial(rows.read, None), s) for name, s in orphans.items()]


def _folder_split(source: Source, image: Path, file: Path | None) -> tuple[str, ...]:
    return source.folder_split(image) or (source.folder_split(file) if file else ())


def _label_files(source: Source) -> list[Path]:
    """The text files of each folder that is called labels, or that has YOLO's rows in some."""
    folders: dict[Path, list[Path]] = defaultdict(list)
    for file in source.files(".txt"):
        if (name := file.name.lower()) not in NAME_LISTS and not NOT_LABELS.fullmatch(name):
            folders[file.parent].append(file)
    found = []
    for folder, files in folders.items():
        if (parts := source.parts(folder))[:1] == ("runs",):
            source.notes.count("Text files left out of YOLO's runs folder", times=len(files))
        elif "labels" in map(str.lower, parts) or any(ROW.match(start_of(f, 200)) for f in files):
            found += files
    return found


def _in_usual_places(images: list[Path], files: set[Path], root: Path) -> dict[Path, Path]:
    """Beside the image, or under `labels` in place of one of its folders, such as `images`."""
    found, places = {}, dict[Path, list[Path]]()
    is_outside = cache(lambda place: ".." in place.parts or not place.is_relative_to(root))
    for image in images:
        if (folder := image.parent) not in places:
            parts = folder.parts
            swaps = [i for i, name in enumerate(parts) if re.fullmatch(r"(?i)(jpeg)?images", name)]
            others = [Path(*parts[:i], "labels", *parts[i + 1 :]) for i in reversed(swaps)]
            places[folder] = [place for place in (folder, *others) if place.is_dir()]
        for place in places[folder]:
            file = place / f"{image.stem}.txt"
            if file in files or (is_outside(place) and file.is_file()):
                found[image] = file
                break
    return found


def _read_card(source: Source) -> tuple[dict[str, object], Path]:
    """The data set's YAML file, with every value as text: a class may be named `no`."""
    nested = {}
    for file in sorted(source.files(".yaml", ".yml"), key=lambda file: len(file.parts)):
        if b"names" in (data := read_bytes(file)) or source.named:
            try:
                card = yaml.load(decode_text(data, file), yaml.BaseLoader)
            except RecursionError as error:
                raise HyrsError(f"{file} is nested too deeply to describe a data set.") from error
            except yaml.YAMLError as error:
                cause = " ".join(str(error).split())
                raise HyrsError(f"{file} is not readable YAML: {cause}") from error
            if isinstance(card, dict) and "names" in card:
                if source.named or file.parent == source.root:
                    return card, file
                nested[file] = {key: card[key] for key in card.keys() & {"names", "kpt_shape"}}
    # One in a subfolder cannot speak for the split of the others.
    first, *others = nested or [source.path]
    for other in others:
        if _names(nested[other], other, source) != _names(nested[first], first, source):
            raise HyrsError(f"{first} and {other} name the classes differently. Name one of them.")
    return nested.get(first, {}), first


def _names(card: dict[str, object], card_file: Path, source: Source) -> dict[int, str] | None:
    if card:
        names = card["names"]
        if isinstance(names, list):
            names = {str(number): name for number, name in enumerate(names)}
        if not isinstance(names, dict) or not all(
            re.fullmatch(r"\d{1,9}", key) and isinstance(name, str) for key, name in names.items()
        ):
            raise HyrsError(f"{card_file} needs a list of classes, as in names: [a, b].")
        return {int(key): name.strip() for key, name in names.items()}
    lists = [f for f in source.files(".txt") if f.name.lower() in NAME_LISTS]
    lists += source.files(".names", ".labels")
    depth = min((len(file.parts) for file in lists), default=0)
    found = {_name_list(file): file for file in lists if len(file.parts) == depth}
    if len(found) > 1:
        first, second, *_ = found.values()
        raise HyrsError(f"{first} and {second} name the classes differently. Keep one.")
    return dict(enumerate(next(iter(found)))) if found else None


def _name_list(file: Path) -> tuple[str, ...]:
    lines = read_lines(file)
    if len({later - earlier for (earlier, _), (later, _) in pairwise(lines)}) > 1:
        raise HyrsError(f"{file} has an empty line among its classes. Name it, or remove it.")
    return tuple(name for _, name in lines)


def _listed_splits(
    card: dict[str, object], card_file: Path, source: Source
) -> tuple[dict[Path, tuple[str, ...]], dict[str, tuple[str, ...]]]:
    """The splits of the images that the YAML or Darknet's train.txt lists, and of missing ones."""
    found: dict[Path, tuple[str, ...]] = {}
    missing: dict[str, tuple[str, ...]] = {}
    for key, split in SPLIT_KEYS.items():
        for place in _places(card, card_file, key, source):
            if place.is_dir():
                images = images_under(place)
            else:
                lines = [line for _, line in read_lines(place)]
                located = source.locate(lines, place)
                images = list(located.values())
                missing |= {line: (split,) for line in lines if line not in located}
            for image in images:
                found[image] = (*found.get(image, ()), split)
    return found, missing


def _places(card: dict[str, object], card_file: Path, key: str, source: Source) -> list[Path]:
    """Paths in these files are often those of another computer, or start with a stray `..`."""
    if not card:
        return [file for file in [source.root / f"{key}.txt"] if file.is_file()]
    root, listed, found = card_file.parent, card.get(key) or [], []
    base = card.get("path")
    for name in listed if isinstance(listed, list) else [listed]:
        if not isinstance(name, str):
            raise HyrsError(f"{card_file}: {key} needs the path of a folder or a list of images.")
        path = Path(name.replace("\\", "/"))
        places = [root / (base if isinstance(base, str) else "") / path]
        places += [root.joinpath(*path.parts[start:]) for start in range(len(path.parts))]
        places.sort(key=lambda p: ".." in p.parts or not p.resolve().is_relative_to(root.resolve()))
        if place := next((place for place in places if place.exists()), None):
            found.append(place)
        elif name not in ("null", "~"):
            source.notes.count("Paths in the YAML that do not exist", name)
    return found
