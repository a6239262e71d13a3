"""Keep a folder of the cache within its size limit."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from hyrs.paths import cache_dir

BUDGETS = {"features": 12 * 10**9, "runs": 2 * 10**9, "layouts": 10**8}  # Bytes.
_written = dict.fromkeys(BUDGETS, float("inf"))


def account_for(path: Path, keep: Collection[Path] = ()) -> None:
    """Call after writing a file. Listing a folder is slow, so it is done for every 1% written."""
    name = path.parent.name
    _written[name] += path.stat().st_size
    if _written[name] > BUDGETS[name] / 100:
        _written[name] = 0
        _trim(name, {path, *keep})


def _trim(name: str, keep: set[Path]) -> None:
    """Delete the least recently used files."""
    files = {}
    for path in cache_dir(name).glob("[!.]*"):
        with suppress(FileNotFoundError):  # Another process may be trimming too.
            files[path] = path.stat()
    excess = sum(stat.st_size for stat in files.values()) - 0.99 * BUDGETS[name]
    for path in sorted(files.keys() - keep, key=lambda path: files[path].st_mtime):
        if excess <= 0:
            break
        path.unlink(missing_ok=True)
        excess -= files[path].st_size
