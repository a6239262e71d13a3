"""The file or folder that a user names as their labels, listed once for all formats."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hyrs.data.imagery.files import images_under, is_image
from hyrs.data.imagery.scene import Bands
from hyrs.data.labels.formats.entry import Entry, Listed, split_in
from hyrs.data.labels.formats.finder import Finder
from hyrs.data.labels.notes import Notes


class Source:
    def __init__(self, path: Path, bands: Bands | None = None, called: str | None = None) -> None:
        self.called = called  # The class of layers that have no field for it.
        self.named = not path.is_dir()  # One file, which the user says holds labels.
        nested = self.named and path.absolute().parent.name.lower() in ("annotations", "labels")
        self.path = path.absolute() if nested else path
        self.root = self.path.parents[nested] if self.named else path
        self.bands, self.notes = bands, Notes()

    @cached_property
    def images(self) -> list[Path]:
        return images_under(self.root)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.images, self.root)

    def files(self, *suffixes: str) -> list[Path]:
        return sorted(file for suffix in suffixes for file in self._by_suffix.get(suffix, ()))

    def parts(self, path: Path) -> tuple[str, ...]:
        """Of a path under the root."""
        return path.parts[len(self.root.parts) :]

    def split_of(self, file: Path) -> tuple[str, ...]:
        return split_in(*self.parts(file))

    def folder_split(self, path: Path) -> tuple[str, ...]:
        inside = path.parts[: len(self.root.parts)] == self.root.parts
        return split_in(*self.parts(path)[:-1]) if inside else ()

    def locate(self, names: Iterable[str], file: Path) -> dict[str, Path]:
        """The images that a file names. Formats do not say which folder the names start from."""
        found, others = {}, []
        starts = dict.fromkeys((file.parent, self.root, self.root / "images"))
        for name in names:
            if image := self._first_image(start / name.replace("\\", "/") for start in starts):
                found[name] = image
            else:
                others.append(name)
        if others:
            found |= self.finder.match(others, self.notes, self.parts(file), set(found.values()))
        if self.named and not found:  # `hyrs detect` names images from where it was run.
            found = {name: image for name in others if (image := self._first_image([Path(name)]))}
        return found

    def pair(
        self,
        files: Iterable[Path],
        taken: Collection[Path] = (),
        suffix_of: Callable[[Path], str] = lambda file: "",
    ) -> dict[Path, Path]:
        """The image of each of these label files, which is named after it. `suffix_of` chooses
        between images of one name."""
        uses, names = Counter(image.stem for image in self.images), {}
        for file in files:
            name = file.stem + (suffix_of(file) if uses[file.stem] > 1 else "")
            names["/".join((*self.parts(file)[:-1], name))] = file
        found = self.finder.match(names, self.notes, taken=taken) if names else {}
        return {names[name]: image for name, image in found.items()}

    def entries(self, file: Path, listed: Sequence[Listed]) -> list[Entry]:
        """The file's name says which split they are, or else their folders do if those differ."""
        copies = {i.file_name: self._first_image([Path(i.copy)]) for i in listed if i.copy}
        images = self.locate((i.file_name for i in listed if not copies.get(i.file_name)), file)
        paths = [copies.get(item.file_name) or images.get(item.file_name) for item in listed]
        folders = [self.folder_split(path) if path else () for path in paths]
        splits, divided = self.split_of(file), len(set(folders) - {()}) > 1
        return [
            Entry(path, item.file_name, item.read, splits or (folder if divided else ()))
            for path, item, folder in zip(paths, listed, folders, strict=True)
        ]

    def _first_image(self, paths: Iterable[Path]) -> Path | None:
        """Spelled as `images` spells it, so that all files' labels of one image come together."""
        for path in paths:
            with suppress(OSError):  # A name may be too long for the file system.
                if not is_image(path):
                    continue
                if self.root.parts == path.parts[: len(self.root.parts)]:
                    rest = self.parts(path)
                    if ".." not in rest and path.is_absolute() == self.root.is_absolute():
                        return path
                full = Path(os.path.normpath(path.absolute()))
                roots = (self.root.absolute(), self.root.resolve())
                root = next((root for root in roots if full.is_relative_to(root)), None)
                return self.root / full.relative_to(root) if root else full
        return None

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        if self.named:
            return {self.path.suffix.lower(): [self.path]}
        found, visited = defaultdict(list), set(self.root.resolve().parents)
        for name, folders, files in os.walk(self.root, followlinks=True):
            if (real := (folder := Path(name)).resolve()) in visited:  # Links can loop.
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
            for file in files:
                if not file.startswith("."):
                    found[f".{file.rpartition('.')[2].lower()}"].append(folder / file)
        return found


def start_of(file: Path, size: int = 4096) -> bytes:
    """Enough to tell whether a file in a folder is meant as labels."""
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(size)
    return b""
