"""HyRS: open-world object detection for aerial and satellite imagery."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hyrs.errors import HyrsError
from hyrs.paths import DEFAULT_MODEL
from hyrs.rules import Thresholds

if TYPE_CHECKING:
    from hyrs.detector import Detector

__all__ = ["HyrsError", "Thresholds", "load"]


def load(model: str | Path = DEFAULT_MODEL, device: str = "auto") -> Detector:
    """Load a shipped model by name, or a trained one from its folder."""
    from hyrs.detector import Detector  # Imports torch, which takes seconds.

    return Detector(model, device)
