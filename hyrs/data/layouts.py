"""Recognise a data set's layout, and read one split of it."""

import zlib
from pathlib import Path
from typing import Protocol

from hyrs.data import dota, nwpu, voc
from hyrs.data.dataset import Labels, Sample, Split
from hyrs.data.imagery import find_images, image_size
from hyrs.data.scene import MAX_PIXELS
from hyrs.errors import HyrsError

SPLITS = ("train", "val", "test", "all")


class Layout(Protocol):
    def find_root(self, folder: Path) -> Path | None: ...
    def label_files(self, root: Path) -> dict[str, Path]: ...
    def image_folders(self, root: Path) -> list[Path]: ...
    def split_stems(self, root: Path, split: str) -> list[str] | None: ...
    def read_labels(self, path: Path) -> Labels: ...


LAYOUTS: tuple[Layout, ...] = (nwpu, voc, dota)


def is_dataset(folder: Path) -> bool:
    return any(layout.find_root(folder) for layout in LAYOUTS)


def read_split(folder: Path, split: str) -> Split:
    if split not in SPLITS:
        raise HyrsError(f"No split named {split}. Choose from {', '.join(SPLITS)}.")
    layout, root = _recognise(folder)
    label_files = layout.label_files(root)
    images = {path.stem: path for path in find_images(layout.image_folders(root))}
    notes = []
    stems = sorted(label_files) if split == "all" else layout.split_stems(root, split)
    if stems is None:
        stems = [stem for stem in sorted(label_files) if _split_by_name(stem) == split]
        notes.append("The data set has no split, so a fifth of it is val, chosen by file name.")

    sizes = {
        stem: image_size(images[stem]) for stem in stems if stem in images and stem in label_files
    }
    samples, repaired = [], 0
    for stem, (width, height) in sizes.items():
        if width * height <= MAX_PIXELS:
            labels = layout.read_labels(label_files[stem])
            clipped = labels.clipped(width, height)
            repaired += len(labels) - _unchanged(labels, clipped)
            samples.append(Sample(images[stem], clipped))
    if missing := len(set(stems)) - len(sizes):
        notes.append(f"{missing} of {len(stems)} {split} images are missing, or their labels are.")
    if too_big := len(sizes) - len(samples):
        notes.append(f"Images left out for being over {MAX_PIXELS // 10**6} megapixels: {too_big}.")
    if repaired:
        notes.append(f"Boxes clipped to their image, or dropped for having no area: {repaired}.")
    if not samples:
        raise HyrsError(
            " ".join([f"{root} has no labelled image in the split '{split}'; try another.", *notes])
        )
    return Split(samples, notes)


def _recognise(folder: Path) -> tuple[Layout, Path]:
    for layout in LAYOUTS:
        if root := layout.find_root(folder):
            return layout, root
    raise HyrsError(
        f"No data set in {folder}. Expected the folders '{nwpu.IMAGES}' and '{nwpu.LABELS}' (NWPU; "
        "`hyrs download nwpu` fetches it), JPEGImages and Annotations (DIOR, VOC), or images and "
        "labelTxt (DOTA)."
    )


def _split_by_name(stem: str) -> str:
    """Stable when files are added. Tiles of one scene, named SCENE__..., stay together."""
    return "val" if zlib.crc32(stem.split("__")[0].encode()) % 5 == 0 else "train"


def _unchanged(before: Labels, after: Labels) -> int:
    kept = {box.tobytes() for box in after.boxes_xyxy}
    return sum(box.tobytes() in kept for box in before.boxes_xyxy)
