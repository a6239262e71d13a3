"""The files that are uploaded into a project."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from hyrs.data.imagery import files

FOLDER = "uploads"


def store(
    project: Path, contents: Sequence[tuple[str, bytes]], earlier: Mapping[str, Path]
) -> tuple[list[tuple[str, Path]], list[str]]:
    """Return each image's name and path, and the names of the files that were not used.

    A file is stored under a random name, so none can reach a path or name another file. Only a
    world file or a .prj, which hold nothing but numbers, is put beside the upload of its name.
    """
    (folder := project.absolute() / FOLDER).mkdir(exist_ok=True)
    places = {_name(name).stem: path for name, path in earlier.items() if path.parent == folder}
    images, unused = [], []
    for name, content in sorted(contents, key=lambda c: _name(c[0]).suffix not in files.SUFFIXES):
        stem, suffix = _name(name).stem, _name(name).suffix
        if suffix in files.SUFFIXES:
            path = places[stem] = folder / f"{uuid.uuid4().hex}{suffix}"
            path.write_bytes(content)
            images.append((name, path))
        elif suffix in files.SIDECARS and stem in places:
            places[stem].with_suffix(suffix).write_bytes(content)
            places[stem].touch()  # It is read again, since it may now have a place.
        else:
            unused.append(name)
    return images, unused


def sweep(project: Path, kept: Iterable[str]) -> None:
    """Delete all uploads but those at these paths."""
    stems = {PurePosixPath(path).stem for path in kept}
    files.release(project / FOLDER)  # Windows deletes no file that is open.
    for path in (project / FOLDER).glob("*"):
        if path.stem not in stems:
            with suppress(OSError):  # Another process holds it: it goes with the next.
                path.unlink()


def _name(name: str) -> PurePosixPath:
    return PurePosixPath(name.lower())
