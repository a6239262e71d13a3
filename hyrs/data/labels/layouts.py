"""Find the labels in a file or folder, whatever their formats, and read one split of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import Bands
from hyrs.data.labels import ground
from hyrs.data.labels.boxes import CROWD, REACH, Labels
from hyrs.data.labels.dataset import Sample, Split
from hyrs.data.labels.formats import coco, cvat, dota, nwpu, table, vector, voc, yolo
from hyrs.data.labels.formats.entry import Entry
from hyrs.data.labels.formats.source import Source
from hyrs.data.labels.notes import SKIPPED, Notes
from hyrs.data.labels.pictures import Relatives, held_out
from hyrs.data.labels.reading import Item, items_of, read_items, unique_names
from hyrs.data.labels.record import recorded_split, unseen
from hyrs.data.labels.splits import IN_TRAIN, make_split
from hyrs.errors import HyrsError

SPLITS = ("train", "val", "test", "all", "taught")  # The last is all, but for a val or test split.
BENCHMARKS = {"NWPU": nwpu, "DOTA": dota}  # A folder in one of these layouts holds nothing else.
FORMATS = {"VOC": voc, "CVAT": cvat, "COCO": coco, "CSV": table, "GIS layer": vector, "YOLO": yolo}


class NoDataset(HyrsError):
    pass


@dataclass(frozen=True)
class Offer:
    """Labels that were found with some images, for a user to take or leave."""

    formats: tuple[str, ...]
    images: int
    splits: tuple[str, ...]  # Those that the labels state.


def find_labels(path: Path, bands: Bands | None = None) -> Offer | None:
    """None if there are no usable labels of images that are there."""
    with suppress(HyrsError, OSError):
        found = {
            name: present
            for name, entries in _entries(Source(path, bands)).items()
            if (present := [entry for entry in entries if entry.image])
        }
        entries = [entry for present in found.values() for entry in present]
        splits = tuple(s for s in SPLITS if any(s in entry.splits for entry in entries))
        if entries:
            return Offer(tuple(found), len({entry.image for entry in entries}), splits)
    return None


def read_split(
    path: Path,
    split: str,
    bands: Bands | None = None,
    model: Path | None = None,
    called: str | None = None,
    reach: float = REACH,
) -> Split:
    """With a model's folder, val and test leave out whatever that model has learned from.

    `called` is the class of layers that give none. Points are scored within `reach` metres.
    """
    if split not in SPLITS:
        raise HyrsError(f"No split named {split}. Choose from {', '.join(SPLITS)}.")
    entries, notes = _all_entries(path, bands, called)
    items = items_of(entries, divide=split != "all")
    makes_split = split in ("train", "val") and not any(_is_in(item, "val") for item in items)
    wanted = _wanted(items, "unsplit" if makes_split else split, notes)
    read = _read(path, split, wanted, entries, bands, notes)
    layered = {scene.path for item, scene, _ in read if item.partial}
    samples = [tile for found in read for tile in _tiles(*found, notes)]

    made: dict[str, str] = {}
    if makes_split:
        notes.say("The data set has no val split, so about a fifth of it is val, by file name.")
        sides, made = make_split(
            samples, layered, recorded_split(model), notes if split == "val" else Notes()
        )
        samples = _made_val(sides, model, notes) if split == "val" else sides["train"]
    elif split in ("val", "test"):
        samples = _unseen(_not_in_train(samples, items, bands, notes), model, notes)
    elif split != "all":
        samples = [sample for sample in samples if sample.has_objects or not sample.window]
    elif unseen(samples, model)[1]:
        notes.say("The model was trained or taught on some of these images, which flatters it.")
    if not samples:
        raise HyrsError(notes.after(f"{path} has no image to use in the split '{split}'."))
    if split not in ("train", "taught") and (tiles := [s for s in samples if s.path in layered]):
        notes.say(ground.describe(tiles, [scene for _, scene, _ in read]))
        if points := sum((s.labels.is_point & (s.labels.kinds != CROWD)).sum() for s in tiles):
            samples = [replace(s, labels=replace(s.labels, reach=reach)) for s in samples]
            notes.say(
                f"Labels that are points: {points:,}. They are scored by distance, not by overlap: "
                f"a detection lies on the nearest point within {reach:g} m of its box's centre."
            )
    return Split(samples, notes.lines(), made)


def read_whole(path: Path, bands: Bands | None = None, called: str | None = None) -> Split:
    """Every labelled image, in one piece."""
    entries, notes = _all_entries(path, bands, called)
    read = _read(path, "all", items_of(entries, divide=False), entries, bands, notes)
    return Split([scene for _, scene, _ in read], notes.lines())


def _entries(source: Source) -> dict[str, list[Entry]]:
    for name, benchmark in () if source.named else BENCHMARKS.items():
        if entries := benchmark.found_in(source):
            return {name: entries}
    found: dict[str, list[Entry]] = {}
    errors, has_labels = [], False
    for name, kind in FORMATS.items():
        try:
            entries = yolo.found_in(source, has_labels) if kind is yolo else kind.found_in(source)
        except HyrsError as error:
            errors.append(error)
            continue
        found |= {name: entries} if entries else {}
        has_labels |= any(entry.image for entry in entries)
    for cause in errors:
        if not has_labels:
            raise cause
        source.notes.count(SKIPPED, cause)
    if found and not source.named:
        labelled = {entry.image for entries in found.values() for entry in entries}
        for image in source.images:
            if image not in labelled:
                source.notes.count("Images left out because no label is theirs", image.name)
    return found


def _all_entries(path: Path, bands: Bands | None, called: str | None) -> tuple[list[Entry], Notes]:
    if not path.exists():
        raise HyrsError(f"There is no file or folder at {path}. Check the path.")
    # In a folder that has other labels, a layer with no class is likelier an area of interest.
    for name in dict.fromkeys([None, called] if path.is_dir() else [called]):
        source = Source(path, bands, name)
        if entries := [entry for entries in _entries(source).values() for entry in entries]:
            break
    if not entries:
        raise NoDataset(
            source.notes.after(
                f"No data set in {path}. HyRS reads NWPU (`hyrs download nwpu` fetches it), VOC, "
                "DOTA, COCO, YOLO, CVAT, CSV, and a GeoJSON, GeoPackage or Shapefile beside its "
                "GeoTIFF. A layer needs a label field, or a class from --only NAME."
            )
        )
    return entries, source.notes


def _is_in(item: Item, split: str) -> bool:
    """An image that is in train as well would flatter any score."""
    return split in item.splits and (split == "train" or "train" not in item.splits)


def _wanted(items: Sequence[Item], split: str, notes: Notes) -> list[Item]:
    if split == "all":
        return list(items)
    if split == "unsplit":
        return [item for item in items if item.splits != {"test"}]
    unsplit = [item for item in items if not item.splits]
    wanted = [item for item in items if _is_in(item, split.replace("taught", "train"))]
    if split == "taught" or (split == "train" and not wanted):
        wanted = [item for item in items if not item.splits or _is_in(item, "train")]
        if split == "taught" and wanted:
            notes.count("Images kept back for val or test", times=len(items) - len(wanted))
        return wanted or list(items if split == "taught" else ())
    for item in items:
        if split in item.splits and not _is_in(item, split):
            notes.count(f"Images left out because {IN_TRAIN}", item.entries[0].name)
    for item in unsplit:
        if item.image:
            notes.count("Labelled images left out because no split lists them", item.image.name)
    return wanted + [item for item in unsplit if wanted and item.image is None]


def _read(
    path: Path,
    split: str,
    items: Sequence[Item],
    entries: Sequence[Entry],
    bands: Bands | None,
    notes: Notes,
) -> list[tuple[Item, Sample, Labels]]:
    read = read_items(items, unique_names(e.image for e in entries if e.image), bands, notes)
    if items and not any(len(scene.labels) for _, scene, _ in read):
        if any(item.image is None for item in items):
            advice = "Put the images there, under the names that the labels give."
            raise HyrsError(notes.after(f"No label in {path} matches an image. {advice}"))
        if len(read) < len(items):
            raise HyrsError(notes.after(f"No label in {path} can be used."))
    if not read:
        raise HyrsError(notes.after(f"{path} has no labelled image in the split '{split}'."))
    return read


def _tiles(item: Item, scene: Sample, others: Labels, notes: Notes) -> list[Sample]:
    if not item.partial:
        return [scene]
    if "train" in item.splits:  # An object that two layers have is train's.
        others = others.where(~others.repeated_in(scene.labels))
    elif (twice := scene.labels.repeated_in(others)).any():
        notes.count("Objects not scored because another split has them", scene.name, twice.sum())
        scene = replace(scene, labels=scene.labels.where(~twice))
    return ground.labelled_tiles(scene, others) if len(scene.labels) else []


def _not_in_train(
    samples: Sequence[Sample], items: Sequence[Item], bands: Bands | None, notes: Notes
) -> list[Sample]:
    """The user's split, less what train shows too, as augmented copies or overlapping tiles."""

    @cache
    def whole(image: Path) -> np.ndarray:
        with suppress(HyrsError):
            return np.array([(0, 0, *open_scene(image, bands).size)], float)
        return np.zeros((0, 4))

    relatives = Relatives(one_set=True)
    for item in items:
        if item.image and "train" in item.splits and not item.others:
            relatives.add(item.image.name, partial(whole, item.image))
    return held_out(samples, lambda s: relatives.areas_in(s.path.name), IN_TRAIN, notes)


def _made_val(sides: dict[str, list[Sample]], model: Path | None, notes: Notes) -> list[Sample]:
    """Where the fifth no longer fits the model, as after renaming, all that it has not seen."""
    kept, dropped = unseen(sides["val"], model)
    recorded = recorded_split(model)
    if dropped and (recorded or not any(sample.has_objects for sample in kept)):
        notes.say("The model has seen some of that fifth, so val is all that it has not seen.")
        others = [sample for sample in sides["train"] if sample.name not in recorded]
        return _unseen(sides["val"] + others, model, notes)
    for line in dropped:
        notes.say(line)
    return kept


def _unseen(samples: Sequence[Sample], model: Path | None, notes: Notes) -> list[Sample]:
    kept, dropped = unseen(samples, model)
    if dropped and not any(sample.has_objects for sample in kept):
        raise HyrsError(
            "The model was trained or taught on all of these labels, so none is left to score it "
            "on. Label other images, or choose the split 'all' to see how well it fits these."
        )
    for line in dropped:
        notes.say(line)
    return kept
