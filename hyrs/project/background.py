"""Detection in the background: one thread, which serves the project that asked last."""

import atexit
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hyrs.errors import HyrsError
from hyrs.paths import MODEL_CARD, model_dir
from hyrs.project.disk import stamp_of
from hyrs.project.search import Search

if TYPE_CHECKING:
    from hyrs.detector import Detector


@dataclass(eq=False)
class Job:
    search: Search
    device: str
    image: str = ""  # The one that is being searched.
    done: float = 0  # The share of it.
    device_used: str = ""  # Empty until the model has loaded.
    error: str = ""  # What stopped it.
    running: bool = True


class _Replaced(Exception):
    """The job is no longer wanted."""


_jobs: dict[Path, Job] = {}  # The latest of each project, in the order that they were asked for.
_lock = threading.Lock()
_thread: threading.Thread | None = None


def load_detector(model: str, device: str) -> "Detector":
    folder = model_dir(model)
    return _detector(folder, device, stamp_of(folder / MODEL_CARD))


def job_of(search: Search, device: str) -> Job | None:
    job = _jobs.get(search.imagery.database.folder)
    return job if job and (job.search, job.device) == (search, device) else None


def start(search: Search, device: str) -> None:
    """Search what is waiting. A job that an error stopped stays so until `stop` forgets it."""
    global _thread
    with _lock:
        if (job := job_of(search, device)) and (job.running or job.error):
            return
        _jobs.pop(search.imagery.database.folder, None)
        _jobs[search.imagery.database.folder] = Job(search, device)
        if _thread is None:
            _thread = threading.Thread(target=_serve, name="hyrs detection", daemon=True)
            _thread.start()


def stop(folder: Path) -> None:
    """End a project's job after the block that it is on."""
    with _lock:
        _jobs.pop(folder, None)


@atexit.register
def stop_all() -> None:
    """Python would otherwise end in the middle of a call to the network, and abort."""
    with _lock:
        _jobs.clear()
        thread = _thread
    if thread:
        thread.join(60)


def _next() -> Job | None:
    return next((job for job in reversed(list(_jobs.values())) if job.running), None)


def _serve() -> None:
    global _thread
    while True:
        with _lock:
            if (job := _next()) is None:
                _thread = None
                return
        try:
            _work(job)
        except _Replaced:
            continue
        except HyrsError as error:
            job.error = str(error)
        except Exception as error:  # The page must say so, or it would wait for ever.
            job.error = f"Detection stopped: {type(error).__name__}: {error}"
        job.running = False


def _work(job: Job) -> None:
    def on_block(done: int, total: int) -> None:
        job.done = done / total if total else job.done
        if _jobs.get(imagery.database.folder) is not job or (imagery.join, imagery.area) != ground:
            raise _Replaced

    def detector() -> "Detector":
        loaded = load_detector(job.search.model, job.device)
        job.device_used = loaded.device
        return loaded

    imagery, tried = job.search.imagery, set[tuple[object, ...]]()
    ground = imagery.join, imagery.area
    while pending := [
        names for names in job.search.pending() if (names, imagery.layout.made_for) not in tried
    ]:
        made_for = imagery.layout.made_for
        for names in pending:
            if _next() is not job:
                raise _Replaced
            job.image, job.done = names[0], 0
            on_block(0, 0)
            job.search.run(names, detector, on_block)
            tried.add((names, made_for))


def run_now(search: Search, device: str) -> None:
    for names in search.pending():
        search.run(names, lambda: load_detector(search.model, device))


@lru_cache(2)
def _detector(folder: Path, device: str, _stamp: str | None) -> "Detector":
    from hyrs.detector import Detector  # Imports torch, which takes seconds.

    return Detector(folder, device)
