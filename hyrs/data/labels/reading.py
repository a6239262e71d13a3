"""Turn entries into samples: open each image, and gather the labels that all files give it."""

import filecmp
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import Bands, Scene
from hyrs.data.labels.boxes import Labels, class_key
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats.entry import Entry
from hyrs.data.labels.formats.source import start_of
from hyrs.data.labels.notes import UNREADABLE, Notes, some_of
from hyrs.errors import HyrsError

NONE = Labels.of([])
ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # Of a whole JPEG and a whole PNG.


@dataclass(frozen=True)
class Item:
    """An image, with the entries that label it for some splits."""

    entries: Sequence[Entry]
    splits: frozenset[str]
    others: Sequence[Entry] = ()  # Layers over the same image that belong to other splits.

    @property
    def image(self) -> Path | None:
        return self.entries[0].image

    @property
    def partial(self) -> bool:
        return all(entry.partial for entry in self.entries)


def items_of(entries: Iterable[Entry], divide: bool) -> list[Item]:
    """One for each image. With `divide`, one for each split that has a layer over the image."""
    groups: dict[Path | str, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.image or f"{entry.name}{entry.splits}"].append(entry)
    items = []
    for group in groups.values():
        whole = Item(group, frozenset(split for entry in group for split in entry.splits))
        if not (divide and whole.partial and len(whole.splits) > 1):
            items.append(whole)
            continue
        for split in sorted(whole.splits):
            mine = [entry for entry in group if (entry.splits or ("train",)) == (split,)]
            others = [entry for entry in group if (entry.splits or ("train",)) != (split,)]
            items.append(Item(mine, frozenset([split]), others))
    return items


def unique_names(paths: Iterable[Path]) -> dict[Path, str]:
    """File names, with their folders where those alone would clash."""
    paths = list(dict.fromkeys(paths))
    uses = Counter(path.name for path in paths)
    common = os.path.commonpath({path.parent.absolute() for path in paths} or [Path()])
    return {
        p: p.name if uses[p.name] == 1 else p.absolute().relative_to(common).as_posix()
        for p in paths
    }


def read_items(
    items: Sequence[Item], names: Mapping[Path, str], bands: Bands | None, notes: Notes
) -> list[tuple[Item, Sample, Labels]]:
    """Those that can be read, each as a whole image, with the labels of its other splits."""
    if missing := [item.entries[0].name for item in items if item.image is None]:
        counts = f"{len(missing):,} of {len(items):,}"
        notes.say(f"{counts} images are missing, or their labels are{some_of(missing)}.")
    found = []
    for item in items:
        if (image := item.image) is None:
            continue
        try:
            scene = open_scene(image, bands)
            _check_whole(image, scene)
            labels = gathered((entry.read(scene, notes) for entry in item.entries), scene, notes)
            others = gathered((entry.read(scene, notes) for entry in item.others), scene, Notes())
        except HyrsError as error:
            notes.count(UNREADABLE, error)
            continue
        place = scene.georeference
        metres = min(place.resolution) if place else item.entries[0].resolution
        found.append((item, Sample(image, labels, names[image], scene.size, metres, bands), others))
    copies = _unlabelled_copies([sample for _, sample, _ in found])
    for path in copies:
        notes.count("Unlabelled copies of a labelled image, left out", names[path])
    classes = spellings(name for _, sample, _ in found for name in sample.labels.names)
    return [
        (item, replace(sample, labels=sample.labels.renamed(classes)), others.renamed(classes))
        for item, sample, others in found
        if sample.path not in copies
    ]


def gathered(parts: Iterable[Labels], scene: Scene, notes: Notes) -> Labels:
    """The labels of several files, within the image, and each object once."""
    found = NONE
    for labels in parts:
        low, high = labels.boxes_xyxy[:, :2], labels.boxes_xyxy[:, 2:]
        repaired = ((low < -0.5) | (high > np.add(scene.size, 0.5)) | (high <= low)).any(axis=1)
        reason = "Boxes clipped to their image, or dropped for having no area"
        notes.count(reason, times=repaired.sum())
        labels = labels.clipped(*scene.size)
        if len(found):
            repeated = labels.repeated_in(found)
            notes.count("Labels that two files both have, used once", times=repeated.sum())
            labels = labels.where(~repeated)
        found = found + labels if len(found) else labels
    if (boxed := found.points_in_boxes()).any():
        notes.count("Points left out because their object has a polygon too", times=boxed.sum())
        return found.where(~boxed)
    return found


def spellings(names: Iterable[str]) -> list[str]:
    """Each class as it was first spelled, with its accents composed and its spaces plain."""
    first = {class_key(name): name for name in reversed(dict.fromkeys(names))}
    return [unicodedata.normalize("NFC", " ".join(name.split())) for name in first.values()]


def _check_whole(path: Path, scene: Scene) -> None:
    """A file that was cut short still has a good header. Its last pixel shows the damage."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 8))
        if not file.read().endswith(ENDINGS):
            scene.decode((scene.size[0] - 1, scene.size[1] - 1, *scene.size), 1)


def _unlabelled_copies(samples: Sequence[Sample]) -> set[Path]:
    """They would teach that the objects in them are background."""
    empty = {s.path: s.path.stat().st_size for s in samples if not len(s.labels)}
    sizes, labelled = set(empty.values()), defaultdict(list)
    for path in (sample.path for sample in samples if empty and len(sample.labels)):
        if (size := path.stat().st_size) in sizes:
            labelled[size, hash(start_of(path, 1 << 16))].append(path)
    sizes = {size for size, _ in labelled}
    return {
        path
        for path, size in empty.items()
        if size in sizes
        for other in labelled.get((size, hash(start_of(path, 1 << 16))), ())
        if filecmp.cmp(path, other, shallow=False)
    }
