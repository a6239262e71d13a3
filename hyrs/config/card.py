"""model.json: a model's settings, with a digest of them and of each of its other files."""

import hashlib
import json
from pathlib import Path
from typing import Any

from hyrs.config import format_1
from hyrs.config.model import ModelConfig
from hyrs.config.schema import parse, plain
from hyrs.errors import HyrsError
from hyrs.paths import MODEL_CARD, atomic

FORMAT_VERSION = 2
WEIGHTS = "weights.safetensors"
REPLAY = "replay.safetensors"


def write_config(config: ModelConfig, folder: Path) -> None:
    """Call it once the other files are written, so that a folder with a card is complete."""
    settings = plain(config)
    files = [path for name in (WEIGHTS, REPLAY) if (path := folder / name).exists()]
    digests = {path.name: _digest(path.read_bytes()) for path in files}
    digests[MODEL_CARD] = settings_digest(settings)
    card = {"format_version": FORMAT_VERSION, "classes": None, **settings, "digests": digests}
    with atomic(folder / MODEL_CARD) as scratch:
        scratch.write_text(json.dumps(card, indent=1) + "\n", encoding="utf-8")


def read_config(folder: Path) -> ModelConfig:
    settings, _ = _read_card(folder)
    try:
        return parse(ModelConfig, settings)
    except ValueError as error:
        raise damaged(folder, error) from error


def read_checked(folder: Path, name: str) -> bytes:
    """One of a model's files, if it is as it was written."""
    _, digests = _read_card(folder)
    try:
        content = (folder / name).read_bytes()
    except OSError as error:
        raise damaged(folder, error) from error
    # Format 1 has no digests, but a copy that was cut short often leaves zeros at the end.
    if not (_digest(content) == digests[name] if name in digests else any(content[-4096:])):
        raise damaged(folder, f"{name} is not as it was written")
    return content


def identity(folder: Path) -> str:
    """Equal for two models exactly when their settings and weights are."""
    settings = plain(read_config(folder)) | {"training": _digest(read_checked(folder, WEIGHTS))}
    return settings_digest(settings)[:32]


def settings_digest(settings: object) -> str:
    """Of the values, so that a change of layout or of line endings leaves it the same."""
    return _digest(json.dumps(settings, sort_keys=True).encode())


def damaged(folder: Path, cause: object) -> HyrsError:
    cause = " ".join(str(cause).split())
    return HyrsError(f"The model in {folder} is damaged ({cause}). Copy or train it again.")


def _read_card(folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings in today's format, and the digests."""
    try:
        settings = json.loads((folder / MODEL_CARD).read_text(encoding="utf-8-sig"))
        version = settings.pop("format_version")
        if version > FORMAT_VERSION:
            raise HyrsError(
                f"The model in {folder} has format {version}, and this HyRS reads up to "
                f"{FORMAT_VERSION}. Upgrade HyRS."
            )
        if version == 1:
            return format_1.migrated(settings), {}
        digests = dict(settings.pop("digests"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, error) from error
    if MODEL_CARD in digests and digests[MODEL_CARD] != settings_digest(settings):
        raise HyrsError(
            f"{folder / MODEL_CARD} has changed since the model was written. Restore it or, if "
            f'you meant the change, delete its "{MODEL_CARD}" entry under "digests".'
        )
    return settings, digests


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
