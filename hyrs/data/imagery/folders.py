"""Find the images in folders, and account for whatever else is there."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hyrs.errors import HyrsError

# A file under one of these is read by itself alone, whatever it holds, so uploads may have them.
SUFFIXES = (
    *(".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".j2k", ".jfif", ".gtiff", ".webp"),
    *(".bmp", ".gif", ".ppm", ".pgm", ".ntf", ".nitf"),
)
WITH_A_HEADER = (".img", ".bil", ".bip", ".bsq")  # ERDAS and ENVI, which may span two files.
SIDECARS = (  # A CRS, world files and RPCs: plain numbers.
    *(".prj", ".wld", ".tfw", ".pgw", ".jgw", ".j2w", ".bpw", ".gfw", ".wpw"),
    *(".tifw", ".pngw", ".jpgw", ".rpb"),
)
COMPANIONS = (*SIDECARS, ".aux.xml", ".ovr", ".msk", ".hdr", ".rrd", ".ige", "_rpc.txt")
PICTURE_MARK = "Drawn by HyRS"  # In the header of each picture that HyRS writes.

_HIDDEN_FOLDER = "hidden folder", "hidden folders"
_HIDDEN_IMAGE = "hidden image", "hidden images"
_OWN = "picture that HyRS drew", "pictures that HyRS drew"
_AGAIN = "second path to the same place", "second paths to the same places"
_BROKEN = "link or folder that cannot be opened", "links or folders that cannot be opened"

Reasons = Counter[tuple[str, str]]  # By the words for one and for several.


@dataclass(frozen=True)
class Found:
    images: list[Path]
    left_out: str  # A sentence that counts the rest by reason, or nothing.


def survey_images(inputs: Iterable[Path], per_folder: int | None = None) -> Found:
    """The named files, and the images at any depth of the named folders, each once."""
    found: dict[str, Path] = {}
    reasons = Reasons()
    for path in inputs:
        here = Reasons()
        inside = sorted(islice(_walk(path, here), per_folder)) if path.is_dir() else [path]
        if not inside:
            kinds = ", ".join(SUFFIXES + WITH_A_HEADER)
            raise HyrsError(
                f"No images in {path}. {_sentence(here)}{' ' * bool(here)}In a folder, HyRS reads "
                f"{kinds} files. Name any other raster, such as a VRT, by its own path."
            )
        reasons += here
        for image in inside:
            reasons[_AGAIN] += found.setdefault(os.path.realpath(image), image) != image
    return Found(list(found.values()), _sentence(+reasons))


def images_under(folder: Path, limit: int | None = None) -> list[Path]:
    return sorted(islice(_walk(folder, Reasons()), limit))


def is_image(path: Path) -> bool:
    return _has_image_suffix(path) and not path.name.startswith(".") and path.is_file()


def _walk(root: Path, reasons: Reasons) -> Iterator[Path]:
    """Linked folders come last, so that a folder which has a path of its own is found by that."""
    waiting, seen = deque([root]), set(root.resolve().parents)
    while waiting:
        folder = waiting.popleft()
        if (place := folder.resolve()) in seen:
            reasons[_AGAIN] += 1
            continue
        seen.add(place)
        try:
            paths = sorted(folder.iterdir())
        except OSError:
            reasons[_BROKEN] += 1
            continue
        for path in paths:
            hidden = path.name.startswith(".")
            if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied.)
                if hidden:
                    reasons[_HIDDEN_FOLDER] += 1
                else:
                    (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            elif reason := _why_not(path):
                is_clutter = hidden and reason != _HIDDEN_IMAGE
                if not (is_clutter or path.name.lower().endswith(COMPANIONS)):
                    reasons[reason] += 1
            else:
                yield path


def _why_not(path: Path) -> tuple[str, str] | None:
    if not os.path.isfile(path):  # noqa: PTH113
        return _BROKEN
    if not _has_image_suffix(path) or path.name.startswith("._"):
        kind = f"{path.suffix.lower()} file" if path.suffix else "unsuffixed file"
        return kind, f"{kind}s"
    if path.name.startswith("."):
        return _HIDDEN_IMAGE
    if path.suffix.lower() in (".png", ".jpg", ".jpeg"):
        with suppress(OSError), path.open("rb") as file:  # Opening it as a scene says what failed.
            if PICTURE_MARK.encode() in file.read(512):
                return _OWN
    return None


def _has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + WITH_A_HEADER


def _sentence(reasons: Reasons) -> str:
    counts = [f"{count:,} {words[count != 1]}" for words, count in reasons.most_common()]
    return f"Left out: {', '.join(counts)}." if counts else ""
