"""Keep a folder of the cache within its size limit."""

import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hyrs.paths import cache_dir

GENERATION = 2  # Part of every key. Raise it when a change of code alters what would be cached.
BUDGETS = {"features": 12 * 10**9, "runs": 2 * 10**9, "layouts": 10**8}  # Bytes.
_written = dict.fromkeys(BUDGETS, float("inf"))


def account_for(path: Path, keep: Collection[Path] = ()) -> None:
    """Call after writing a file. Listing a folder is slow, so it is done for every 1% written."""
    name = path.parent.name
    _written[name] += path.stat().st_size
    if _written[name] > BUDGETS[name] / 100:
        _written[name] = 0
        _trim(name, {path, *keep})


@contextmanager
def lease() -> Iterator[None]:
    """Until this ends, no process deletes the features that have been used since it began."""
    path = (
        cache_dir("leases") / f"{int(time.time()) - 2}-{uuid.uuid4().hex}"
    )  # File times are coarse.
    with FileLock(path):
        yield
    with suppress(OSError):
        path.unlink()


def _leased_since() -> float:
    """A lease whose lock is free was left by a process that has died."""
    starts = [float("inf")]
    for path in cache_dir("leases").iterdir():
        try:
            with FileLock(path, blocking=False):
                continue
        except Timeout:
            starts.append(int(path.name.partition("-")[0]))
    return min(starts)


def _trim(name: str, keep: set[Path]) -> None:
    """Delete the least recently used files."""
    files = {}
    for path in cache_dir(name).glob("[!.]*"):
        with suppress(FileNotFoundError):  # Another process may be trimming too.
            files[path] = path.stat()
    excess = sum(stat.st_size for stat in files.values()) - 0.99 * BUDGETS[name]
    spared = _leased_since() if name == "features" else float("inf")
    for path in sorted(files.keys() - keep, key=lambda path: files[path].st_mtime):
        if excess <= 0 or files[path].st_mtime >= spared:
            break
        path.unlink(missing_ok=True)
        excess -= files[path].st_size
