"""Teaching in a process of its own, so that the app stays usable and a cancel is immediate."""

import atexit
import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from hyrs.errors import HyrsError
from hyrs.paths import MODEL_CARD, home_dir, model_dir, model_files

NAME = re.compile(r"\w[\w .+-]{0,59}(?<![ .])")


class Lesson:
    def __init__(self, parent: str, name: str, classes: Sequence[str]) -> None:
        self.parent, self.name = parent, name
        self.done, self.stage, self.notes, self.cancelled = 0.0, "Starting", list[str](), False
        options = [f"--model={model_dir(parent).absolute()}", f"--out={folder_of(name).absolute()}"]
        self._process = subprocess.Popen(
            [sys.executable, "-Pm", "hyrs", "teach", *options, *(f"--only={c}" for c in classes)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # The same HyRS as ours.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        atexit.register(self._process.kill)
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    @property
    def succeeded(self) -> bool:
        return (folder_of(self.name) / MODEL_CARD).exists()

    def cancel(self) -> None:
        self.cancelled = True
        self._process.kill()
        self._reader.join()

    def _follow(self) -> None:
        with self._process as process:
            for line in process.stderr or ():
                if match := re.match(r"([\w ]+): +(\d+)%", line):
                    self.stage, self.done = match[1], int(match[2]) / 100
                elif line.strip():
                    self.notes.append(line.strip())


_started: list[Lesson] = []


def running() -> Lesson | None:
    """There is one at a time for all tabs, since each takes every core."""
    return next((lesson for lesson in _started if lesson.running), None)


def start(parent: str, name: str, classes: Sequence[str]) -> Lesson:
    if not NAME.fullmatch(name):
        raise HyrsError("Name the model with up to 60 letters, digits, spaces, dots and hyphens.")
    if name in model_files(MODEL_CARD) or folder_of(name).exists():
        raise HyrsError(f"There is already a model named {name}. Choose another name.")
    if other := running():
        raise HyrsError(f"{other.name} is still being taught. Wait for it, or cancel it.")
    _started[:] = [Lesson(parent, name, classes)]
    return _started[0]


def folder_of(name: str) -> Path:
    return home_dir() / "models" / name


def free_name() -> str:
    taken = model_files(MODEL_CARD)
    names = (f"taught-{number}" for number in range(1, len(taken) + 99))
    return next(name for name in names if name not in taken and not folder_of(name).exists())
