"""The imagery that a browser tab is looking at."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from streamlit.runtime.uploaded_file_manager import UploadedFile

from hyrs.data import nwpu, synthetic
from hyrs.data.dataset import Labels, Split
from hyrs.data.imagery import find_images, read_scene
from hyrs.data.layouts import is_dataset, read_split
from hyrs.data.scene import Scene
from hyrs.errors import HyrsError

MAX_IMAGES = 2000


@dataclass(frozen=True)
class Source:
    """One image as it is now: the key for whatever is remembered about it."""

    name: str
    path: Path | None
    modified: int


@dataclass(frozen=True, eq=False)
class Imagery:
    title: str
    files: dict[str, Path | None]  # By a name that is unique. None is the synthetic scene.
    labels: dict[str, Labels] = field(default_factory=dict)
    stored_run: str | None = None  # The file in a model's folder that may hold its run on these.
    notes: Sequence[str] = ()
    scratch: tempfile.TemporaryDirectory[str] | None = None  # Holds uploads.

    def __post_init__(self) -> None:
        if len(self.files) > MAX_IMAGES:
            raise HyrsError(
                f"The app takes up to {MAX_IMAGES:,} images at a time. "
                "Choose a subfolder, or use the command: hyrs detect"
            )

    def source(self, name: str) -> Source:
        path = self.files[name]
        return Source(name, path, path.stat().st_mtime_ns if path and path.exists() else 0)

    def scene(self, name: str) -> Scene:
        return read(self.source(name))


@lru_cache(6)
def read(source: Source) -> Scene:
    try:
        return synthetic.synthetic_scene() if source.path is None else read_scene(source.path)
    except HyrsError as error:
        raise HyrsError(str(error).replace(str(source.path), source.name)) from error


def from_nwpu(stored_run: str | None) -> Imagery:
    root = nwpu.installed_root()
    if root is None:
        return Imagery("NWPU VHR-10 val", {}, stored_run=stored_run)
    return _from_split("NWPU VHR-10 val", read_split(root, "val"), stored_run)


def from_synthetic(stored_run: str | None) -> Imagery:
    return Imagery("a synthetic scene", {synthetic.NAME: None}, stored_run=stored_run)


def from_path(text: str, split: str) -> Imagery:
    path = Path(text.strip().strip("\"'")).expanduser()
    if not text.strip() or not path.exists():
        raise HyrsError(f"There is no file or folder at '{text}'. Check the path.")
    if is_dataset(path):
        return _from_split(f"{path.name} {split}", read_split(path, split), None)
    parent = path if path.is_dir() else path.parent
    return Imagery(
        path.name,
        {str(file.relative_to(parent)): file for file in find_images([path], MAX_IMAGES + 1)},
    )


def from_uploads(uploads: Sequence[UploadedFile]) -> Imagery:
    """Files are stored under numbers, so none can reach a path or act as another's sidecar."""
    scratch = tempfile.TemporaryDirectory(prefix="hyrs-")
    files: dict[str, Path | None] = {}
    for number, upload in enumerate(uploads, start=1):
        path = Path(scratch.name) / str(number)
        path.write_bytes(upload.getvalue())
        files[f"{upload.name} ({number})" if upload.name in files else upload.name] = path
    return Imagery("your upload", files, scratch=scratch)


def _from_split(title: str, split: Split, stored_run: str | None) -> Imagery:
    files: dict[str, Path | None] = {sample.path.name: sample.path for sample in split.samples}
    labels = {sample.path.name: sample.labels for sample in split.samples}
    return Imagery(title, files, labels, stored_run, split.notes)
