"""Recognise a data set's format, and read one split of it."""

import os
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import Bands
from hyrs.data.labels.boxes import class_key
from hyrs.data.labels.dataset import Sample, Split
from hyrs.data.labels.formats import coco, dota, geojson, nwpu, voc, yolo
from hyrs.data.labels.formats.entry import Entry, parse_json
from hyrs.errors import HyrsError
from hyrs.paths import SPLIT

SPLITS = ("train", "val", "test", "all", "taught")  # The last is all, but for a val or test split.
FORMATS = (nwpu, dota, voc, coco, yolo, geojson)


class NoDataset(HyrsError):
    pass


def read_split(
    path: Path, split: str, bands: Bands | None = None, model: Path | None = None
) -> Split:
    """If the data set has no split, the one that `model` was trained with holds for its names."""
    if split not in SPLITS:
        raise HyrsError(f"No split named {split}. Choose from {', '.join(SPLITS)}.")
    if not path.exists():
        raise HyrsError(f"There is no file or folder at {path}. Check the path.")
    entries: list[Entry] = next(filter(None, (module.entries(path) for module in FORMATS)), [])
    if not entries:
        raise NoDataset(
            f"No data set in {path}. HyRS reads NWPU (`hyrs download nwpu` fetches it), VOC "
            "(Annotations and JPEGImages), DOTA (labelTxt and images), a COCO .json, YOLO (labels "
            "and images), and a .geojson with a label field beside its GeoTIFF."
        )
    makes_split = split in ("train", "val") and not _has_val(entries)
    if makes_split:
        wanted = [entry for entry in entries if entry.splits != ("test",)]
    elif split == "all":
        wanted = entries
    elif split == "taught":
        wanted = [e for e in entries if "train" in e.splits or not e.splits] or entries
    else:  # An image that is in train as well would flatter any score.
        wanted = [e for e in entries if split in e.splits]
        wanted = [e for e in wanted if split == "train" or "train" not in e.splits]

    samples, notes = _read(wanted, _names(entries), bands)
    made = {}
    if makes_split:
        if len({_scene_of(sample) for sample in samples}) == 1:
            samples = [t for s in samples for t in s.tiles(max(336, max(s.size) / 3 + 1))]
        recorded = model / SPLIT if model and (model / SPLIT).exists() else None
        made = _make_split(samples, parse_json(recorded.read_bytes(), recorded) if recorded else {})
        samples = [sample for sample in samples if made[sample.name] == split]
        notes.append("The data set has no val split, so about a fifth of it is val, by file name.")
    if not samples:
        raise HyrsError(
            " ".join([f"{path} has no labelled image in the split '{split}'; try another.", *notes])
        )
    return Split(samples, notes, made)


def _has_val(entries: Sequence[Entry]) -> bool:
    return any("val" in entry.splits and "train" not in entry.splits for entry in entries)


def _names(entries: Sequence[Entry]) -> dict[Path, str]:
    """File names, with their folders where those alone would clash."""
    paths = list(dict.fromkeys(entry.image for entry in entries if entry.image))
    uses = Counter(path.name for path in paths)
    common = os.path.commonpath([path.absolute() for path in paths] or [Path()])
    return {
        p: p.name if uses[p.name] == 1 else p.absolute().relative_to(common).as_posix()
        for p in paths
    }


def _read(
    entries: Sequence[Entry], names: Mapping[Path, str], bands: Bands | None
) -> tuple[list[Sample], list[str]]:
    samples: list[Sample] = []
    notes, repaired, seen = [], 0, set()
    for entry in entries:
        if entry.image is None or entry.image in seen:
            continue
        seen.add(entry.image)
        scene = open_scene(entry.image, bands)
        labels = entry.read(scene)
        clipped = labels.clipped(*scene.size)
        low, high = labels.boxes_xyxy[:, :2], labels.boxes_xyxy[:, 2:]
        repaired += ((low < -0.5) | (high > np.add(scene.size, 0.5)) | (high <= low)).any(1).sum()
        metres = min(scene.georeference.resolution) if scene.georeference else entry.resolution
        sample = Sample(entry.image, clipped, names[entry.image], scene.size, metres, bands)
        samples += sample.tiles(entry.tile) if entry.tile else [sample]
    if missing := sum(entry.image is None for entry in entries):
        notes.append(f"{missing} of {len(entries)} images are missing, or their labels are.")
    if repaired:
        notes.append(f"Boxes clipped to their image, or dropped for having no area: {repaired}.")
    spellings = {class_key(name): name for s in samples[::-1] for name in s.labels.names[::-1]}
    classes = list(spellings.values())
    return [replace(s, labels=s.labels.renamed(classes)) for s in samples], notes


def _make_split(samples: Sequence[Sample], recorded: Mapping[str, str]) -> dict[str, str]:
    """By a hash of the name, so that adding files moves none. Train and val each get one."""
    by_scene = len({_scene_of(sample) for sample in samples}) > 1
    draws = {s.name: zlib.crc32((_scene_of(s) if by_scene else s.name).encode()) for s in samples}
    val = {draw for draw in draws.values() if draw % 5 == 0}
    if len(val) in (0, len(set(draws.values()))):
        val = set(sorted(set(draws.values()))[:-1][:1])
    return {
        name: recorded.get(name, "val" if draw in val else "train") for name, draw in draws.items()
    }


def _scene_of(sample: Sample) -> str:
    """Tiles of one scene, which DOTA's tools name SCENE__..., stay on one side of a split."""
    return sample.path.stem.split("__")[0]
