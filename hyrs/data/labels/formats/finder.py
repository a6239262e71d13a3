"""Match the names that label files give to the images that are there.

A name may come from another computer, or lack its folder. It never goes to an image in a folder
that contradicts it, since cameras give the same names on every flight.
"""

import filecmp
import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from hyrs.data.imagery.files import SUFFIXES
from hyrs.data.labels.formats.entry import SPLIT_WORDS, split_in
from hyrs.data.labels.notes import Notes

Folders = tuple[str, ...]
# Folders named with these words alone say what kind of file they hold, not which pictures.
ROLES = re.compile(
    r"(jpeg|png|rgb)?(images?|imgs?)|labels?(txt)?|annotations?|anns?|xmls?|txts?|yolo|voc|coco"
    rf"|obj|data|default|trainval|horizontal|bounding|boxes|{'|'.join(SPLIT_WORDS)}"
)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts one before each name.


class Finder:
    def __init__(self, images: Iterable[Path], root: Path) -> None:
        """The images lie under the root. No other file is opened."""
        self._images, self._depth = list(images), len(root.parts)
        self._above = _telling(root.absolute().parts[1:])
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for image in self._images:
            for key in (image.name, image.stem):
                self._by_name[key].append(image)
        folders = {self._folders(image) for image in self._images}
        self._places = {name for parts in folders for name in _telling(parts)}
        self._splits = {split_in(*parts) for parts in folders}

    def match(
        self, names: Iterable[str], notes: Notes, file: Folders = (), taken: Collection[Path] = ()
    ) -> dict[str, Path]:
        """`file` is the path, under the root, of the file that lists the names."""
        claims: dict[Path, list[tuple[tuple[int, ...], object, str]]] = defaultdict(list)
        for name in dict.fromkeys(names):
            *parts, last = [p for p in re.split(r"[\\/]", name) if p not in ("", ".", "..")] or [""]
            listed = tuple(parts)
            for tier, namesakes in enumerate(self._namesakes(last)):
                fits = {i: fit for i in namesakes if (fit := self._fit(listed, i, file))}
                if not fits:
                    continue
                top = max(fits.values())
                best, *others = (image for image, fit in fits.items() if fit == top)
                if not all(_identical(best, other) for other in others):
                    notes.count("Names that fit several images", f"{name}: {best} and {others[0]}")
                elif best not in taken:
                    meaning = _telling(listed), split_in(*listed), last
                    claims[best].append(((-tier, *top[:2]), meaning, name))
                break
        found = {}
        for image, rivals in claims.items():
            top = max(rank for rank, _, _ in rivals)
            winners = [claim for claim in rivals if claim[0] == top]
            if len({meaning for _, meaning, _ in winners}) == 1:
                found.update({name: image for _, _, name in winners})
        return found

    def _namesakes(self, name: str) -> Iterable[list[Path]]:
        """From the surest to the loosest reading of a name."""
        yield self._by_name.get(name, [])
        stem, dot, suffix = name.rpartition(".")
        stem = stem if dot and f".{suffix.lower()}" in SUFFIXES else name
        yield self._by_name.get(stem, [])
        yield self._by_loose_stem.get(_loose(stem), [])
        yield self._by_loose_stem.get(UPLOAD_PREFIX.sub("", _loose(stem)), [])

    @cached_property
    def _by_loose_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for image in self._images:
            found[_loose(image.stem)].append(image)
        return found

    def _folders(self, image: Path) -> Folders:
        return image.parts[self._depth : -1]

    def _fit(self, listed: Folders, image: Path, file: Folders) -> tuple[int, ...] | None:
        """Larger is better. None if the folders contradict each other."""
        folders = self._folders(image)
        said, here = _telling(listed), _telling(folders)
        whole = self._above + here
        agree = _common_end(said, whole)
        if agree < len(said):  # What is left over may only be where the data set once was.
            other = said[-1 - agree]
            twin = agree < len(whole) and _twins(other, whole[-1 - agree])
            if agree < len(here) or twin or other in self._places:
                return None
        split, its_split = split_in(*listed) or split_in(*file), split_in(*folders)
        known = split_in(*listed) or split in self._splits
        if split and its_split and split != its_split and known:
            return None
        home = _telling(file[:-1])
        away = not said and home and here and home[0] != here[0]
        if away and (home[0] in self._places or _twins(home[0], here[0])):
            return None
        beside = folders[: len(file) - 1] == file[:-1]
        ends = _common_end(listed, folders)
        return agree == len(said), agree, here == home + said, split == its_split, beside, ends


@lru_cache(4096)
def _telling(folders: Folders) -> Folders:
    """Those that tell pictures apart."""
    words = ((name, re.findall(r"[^\W\d_]+", name.lower())) for name in folders)
    return tuple(_loose(n) for n, said in words if not said or not all(map(ROLES.fullmatch, said)))


def _common_end(first: Folders, second: Folders) -> int:
    pairs = enumerate(zip(first[::-1], second[::-1], strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(first), len(second)))


def _identical(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def _twins(first: str, second: str) -> bool:
    """As flight1 and flight2 are."""
    return re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)


def _loose(name: str) -> str:
    """The same however an exporter or a file system has escaped it."""
    plain = unicodedata.normalize("NFC", html.unescape(unquote(name))).casefold()
    return re.sub(r"[^\w.-]", "_", plain)
