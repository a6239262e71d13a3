"""Where HyRS keeps things, and how it writes them."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from hyrs.errors import HyrsError

DEFAULT_MODEL = "aerial"
ASSETS = Path(__file__).parent / "assets"
MODEL_CARD = "model.json"
VAL_RUN = "val.parquet"
SCENE_RUN = "scene.parquet"
METRICS = "metrics.json"
SPLIT = "split.json"
PARTS = ("", "task-*/", "seed-*/", "seed-*/task-*/")  # Where a training's folder holds models.


def cache_dir(name: str) -> Path:
    """A folder for things that can be recomputed."""
    checkout = Path(__file__).parents[1]
    in_checkout = (checkout / "cache" / "README.md").exists()
    default = checkout / "cache" if in_checkout else platformdirs.user_cache_dir("hyrs")
    folder = Path(os.environ.get("HYRS_CACHE") or default) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def home_dir() -> Path:
    """The user's data directory, for downloads and their own models."""
    return Path(os.environ.get("HYRS_HOME") or platformdirs.user_data_dir("hyrs"))


def model_files(name: str) -> dict[str, Path]:
    """A file of each model that has it, by the model's name: shipped ones, then the user's."""
    found: dict[str, Path] = {}
    for parent in (ASSETS, home_dir() / "models"):
        for path in sorted(path for part in PARTS for path in parent.glob(f"*/{part}{name}")):
            found.setdefault(path.parent.relative_to(parent).as_posix(), path)
    return found


def model_dir(model: str | Path) -> Path:
    """Resolve a model's name or folder. A training's folder means its first seed's last task."""
    cards = model_files(MODEL_CARD)
    if isinstance(model, str) and model in cards:
        return cards[model].parent
    if found := models_in(Path(model).expanduser()):
        return min(found, key=lambda folder: _numbered(folder, Path(model).expanduser()))
    raise HyrsError(
        f"No model at {model}. Give one of {', '.join(cards)}, or a folder written by `hyrs train`."
    )


def models_in(folder: Path) -> list[Path]:
    """The folder itself if it holds a model, and those of its seeds and tasks."""
    return [card.parent for part in PARTS for card in folder.glob(part + MODEL_CARD)]


def _numbered(model: Path, root: Path) -> list[int]:
    parts = re.findall(r"(seed|task)-(\d+)", str(model.relative_to(root)))
    return [int(number) if kind == "seed" else -int(number) for kind, number in parts]


def file_digest(paths: Iterable[Path], settings: object = None) -> str:
    """Equal for the same contents and settings, wherever the files are."""
    digest = hashlib.sha256(repr(settings).encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is completely written."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
