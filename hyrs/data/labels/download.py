"""Fetch NWPU VHR-10 from the Hugging Face Hub."""

import hashlib
import os
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import requests

from hyrs.data.labels.formats import nwpu
from hyrs.errors import HyrsError


@dataclass(frozen=True)
class Archive:
    repository: str
    revision: str
    file: str
    sha256: str

    @property
    def url(self) -> str:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return f"{hub}/datasets/{self.repository}/resolve/{self.revision}/{quote(self.file)}"


NWPU_ARCHIVE = Archive(
    "isaaccorley/vhr10",
    "60ecc4be33609184e2224606858cd00b7daba8df",
    "NWPU VHR-10 dataset.zip",
    "3e8c0299bad6b5d2b4d4034095c3581f50a02bc0dcb97fca70f6ad739f7cbf53",
)
TERMS = (
    "NWPU VHR-10 is by Gong Cheng, Junwei Han, Peicheng Zhou and Lei Guo, for research use only."
)


def download_nwpu(progress: Callable[[int, int], object]) -> Path:
    """Return the data set's folder. `progress` gets the bytes so far, and the total or 0."""
    parent = nwpu.download_dir()
    if root := nwpu.find_root(parent):
        return root
    by_hand = f"Try again, or unzip {NWPU_ARCHIVE.url} into {parent} yourself."
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            archive = Path(scratch) / "archive.zip"
            if _fetch(NWPU_ARCHIVE.url, archive, progress) != NWPU_ARCHIVE.sha256:
                raise HyrsError(f"The download is damaged: its checksum is wrong. {by_hand}")
            with zipfile.ZipFile(archive) as contents:
                contents.extractall(scratch)
            return (Path(scratch) / nwpu.ARCHIVE_FOLDER).rename(parent / nwpu.ARCHIVE_FOLDER)
    except OSError as error:  # Includes the errors of requests.
        cause = error.strerror or type(error).__name__
        raise HyrsError(f"Cannot download NWPU VHR-10 ({cause}). {by_hand}") from error


def _fetch(url: str, path: Path, progress: Callable[[int, int], object]) -> str:
    digest = hashlib.sha256()
    with requests.get(url, stream=True, timeout=30) as response, path.open("wb") as file:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 20):
            file.write(chunk)
            digest.update(chunk)
            progress(file.tell(), int(response.headers.get("Content-Length", 0)))
    return digest.hexdigest()
