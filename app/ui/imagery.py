"""The imagery that a browser tab is looking at."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from streamlit.runtime.uploaded_file_manager import UploadedFile

from hyrs.data.imagery import synthetic
from hyrs.data.imagery.files import SIDECARS, SUFFIXES, find_images, open_scene
from hyrs.data.imagery.scales import Scales
from hyrs.data.imagery.scene import Bands, Cropped, Scene, Window
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Split
from hyrs.data.labels.formats import coco, nwpu
from hyrs.data.labels.layouts import NoDataset, read_split
from hyrs.errors import HyrsError
from hyrs.paths import atomic, cache_dir

MAX_IMAGES = 2000
SYNTHETIC = "synthetic"


@dataclass(frozen=True)
class Source:
    """One image as it is now: the key for whatever is remembered about it."""

    name: str
    path: Path
    modified: int
    bands: Bands | None
    window: Window | None

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """An upload's path means nothing to the user."""
        try:
            yield
        except HyrsError as error:
            raise HyrsError(str(error).replace(str(self.path), self.name)) from error


@dataclass(frozen=True, eq=False)
class Imagery:
    title: str
    files: dict[str, Path]  # By a name that is unique.
    labels: dict[str, Labels] = field(default_factory=dict)
    stored_run: str | None = None  # The file in a model's folder that may hold its run on these.
    notes: Sequence[str] = ()
    windows: dict[str, Window | None] = field(default_factory=dict)  # For parts of a file.
    scratch: tempfile.TemporaryDirectory[str] | None = None  # Holds uploads.
    scales: Scales = ()
    bands: Bands | None = None
    image_ids: dict[str, coco.Id] = field(default_factory=dict)
    category_ids: dict[str, coco.Id] = field(default_factory=dict)
    bookmark: str | None = None  # What opens it again from a URL.

    def __post_init__(self) -> None:
        if len(self.files) > MAX_IMAGES:
            raise HyrsError(
                f"The app takes up to {MAX_IMAGES:,} images at a time. "
                "Choose a subfolder, or use the command: hyrs detect"
            )

    def source(self, name: str) -> Source:
        path = self.files[name]
        modified = path.stat().st_mtime_ns if path.exists() else 0
        return Source(name, path, modified, self.bands, self.windows.get(name))

    def scene(self, name: str) -> Scene:
        return read(self.source(name))


@lru_cache(64)
def read(source: Source) -> Scene:
    with source.naming_errors():
        scene = open_scene(source.path, source.bands)
    return Cropped(scene, source.window) if source.window else scene


def from_nwpu(stored_run: str | None) -> Imagery:
    root = nwpu.installed_root()
    if root is None:
        return Imagery("NWPU VHR-10 val", {}, stored_run=stored_run)
    return _from_split("NWPU VHR-10 val", read_split(root, "val"), stored_run)


def from_synthetic(stored_run: str | None) -> Imagery:
    files = {synthetic.NAME: synthetic.synthetic_file()}
    return Imagery("a synthetic scene", files, stored_run=stored_run, bookmark=SYNTHETIC)


def from_path(text: str, split: str | None, scales: Scales, bands: Bands | None) -> Imagery:
    """With `split` None, any labels there are ignored."""
    path = Path(text.strip().strip("\"'")).expanduser()
    if not text.strip() or not path.exists():
        raise HyrsError(f"There is no file or folder at '{text}'. Check the path.")
    imagery = _on_disk(path, split, bands)
    # A URL holds only the hash, so it shows no path, and no link can name one.
    recipe = json.dumps([str(path.absolute()), split, scales, bands]).encode()
    bookmark = hashlib.sha256(recipe).hexdigest()[:12]
    with atomic(cache_dir("bookmarks") / bookmark) as scratch:
        scratch.write_bytes(recipe)
    return replace(imagery, scales=scales, bands=bands, bookmark=bookmark)


def from_bookmark(bookmark: str) -> Imagery:
    if bookmark == SYNTHETIC:
        return from_synthetic(None)
    try:
        file = {path.name: path for path in cache_dir("bookmarks").iterdir()}[bookmark]
        path, split, scales, bands = json.loads(file.read_bytes())
    except (KeyError, ValueError) as error:
        raise HyrsError("This link's imagery is not known here. Open it on Home.") from error
    return from_path(path, split, tuple(scales), bands and tuple(bands))


def _on_disk(path: Path, split: str | None, bands: Bands | None) -> Imagery:
    with suppress(NoDataset):
        if split:
            found, ids = read_split(path, split, bands), coco.ids_in([path])
            image_ids = ids.of({sample.name: sample.path for sample in found.samples})
            imagery = _from_split(f"{path.name} {split}", found, None)
            return replace(imagery, image_ids=image_ids, category_ids=ids.categories)
    parent = path if path.is_dir() else path.parent
    return Imagery(
        path.name,
        {str(file.relative_to(parent)): file for file in find_images([path], MAX_IMAGES + 1)},
    )


def from_uploads(uploads: Sequence[UploadedFile]) -> Imagery:
    """Files are stored under numbers, so none can reach a path. Only a world file or a .prj,
    which hold nothing but numbers, is put beside the image of its name."""
    scratch = tempfile.TemporaryDirectory(prefix="hyrs-")
    files: dict[str, Path] = {}
    named = [(Path(upload.name.lower()), upload) for upload in uploads]
    for number, (name, upload) in enumerate(named, start=1):
        if name.suffix in SUFFIXES:
            path = Path(scratch.name) / f"{number}{name.suffix}"
            path.write_bytes(upload.getvalue())
            files[f"{upload.name} ({number})" if upload.name in files else upload.name] = path
            for other, sidecar in named:
                if other.stem == name.stem and other.suffix in SIDECARS:
                    path.with_suffix(other.suffix).write_bytes(sidecar.getvalue())
    return Imagery("your upload", files, scratch=scratch)


def _from_split(title: str, split: Split, stored_run: str | None) -> Imagery:
    files: dict[str, Path] = {sample.name: sample.path for sample in split.samples}
    labels = {sample.name: sample.labels for sample in split.samples}
    windows = {sample.name: sample.window for sample in split.samples}
    return Imagery(title, files, labels, stored_run, split.notes, windows)
