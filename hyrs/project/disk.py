"""Image files as they are on disk now."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hyrs.data.imagery import files
from hyrs.data.imagery.scene import Bands, Cropped, Scene, Unreadable, Window
from hyrs.errors import HyrsError

if TYPE_CHECKING:
    from hyrs.project.mosaics import Group


@dataclass(frozen=True)
class File:
    """One image as it is on disk now: the key for whatever is remembered about it."""

    name: str
    path: Path
    stamp: str | None  # Its size and time. None if it is gone.
    bands: Bands | None
    window: Window | None
    group: "Group | None" = None  # Its mosaic, with whose other files it is read.

    @property
    def alone(self) -> "File":
        return replace(self, group=None)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """An upload's path means nothing to the user."""
        try:
            yield
        except HyrsError as error:
            raise type(error)(str(error).replace(str(self.path), self.name)) from error


def stamp_of(path: Path) -> str | None:
    """Changes when the file does. None if it is gone."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return f"{stat.st_size} {stat.st_mtime_ns}"


@lru_cache(64)
def read(file: File) -> Scene:
    if file.stamp is None:
        raise Unreadable(f"{file.name} is no longer at {file.path}. Find it or remove it on Home.")
    with file.naming_errors():
        if file.group:
            scene: Scene = file.group.mosaic.seen_from(file.name)
        else:
            scene = files.open_scene(file.path, file.bands)
    return Cropped(scene, file.window) if file.window else scene


def typed_path(text: str | Path) -> Path:
    """A path as it is typed or pasted: perhaps in quotes, or starting with ~."""
    bare = text.strip().strip("\"'") if isinstance(text, str) else str(text)
    files.check_local(bare)
    with suppress(RuntimeError, OSError, ValueError):  # Such as ~name, of no user.
        if bare and (path := Path(bare).expanduser()).exists():
            return path.resolve() if ".." in path.parts else path.absolute()
    raise HyrsError(f"There is no file or folder at '{bare}'. Check the path.")
