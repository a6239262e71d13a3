"""Identify an image by its pixels, whatever the file's format, compression and block layout."""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import product

import numpy as np

from hyrs.paths import atomic, cache_dir

# Users' labels are stored under these digests, so the cell and the hashing can never change.
CELL = 256, 64  # Width and height. Each cell is hashed alone, so they can be read in any order.
LENGTH = 32  # Hexadecimal digits.
SQUARE = 2048  # Pixels a side that are read at once from a tiled file.

Window = tuple[int, int, int, int]


def digest_pixels(
    size: tuple[int, int],
    read: Callable[[Window], np.ndarray],
    is_blank: Callable[[Window], bool] = lambda window: False,
    striped: bool = True,
) -> str:
    """`read` gives all bands of a window as stored: [rows, columns, bands]."""
    width, height = size
    wide, tall = (math.ceil(width / CELL[0]) * CELL[0], CELL[1]) if striped else (SQUARE, SQUARE)
    cells = np.zeros((math.ceil(height / CELL[1]), math.ceil(width / CELL[0])), "S16")
    blanks: dict[tuple[int, int], np.ndarray] = {}  # Those of one size are all alike.
    for y, x in product(range(0, height, tall), range(0, width, wide)):
        span = min(wide, width - x), min(tall, height - y)
        window = x, y, x + span[0], y + span[1]
        if not is_blank(window):
            hashed = _hash_cells(read(window))
        elif span in blanks:
            hashed = blanks[span]
        else:
            hashed = blanks[span] = _hash_cells(read(window))
        cells[y // CELL[1] :, x // CELL[0] :][: len(hashed), : hashed.shape[1]] = hashed
    return hashlib.sha256(f"{width}x{height}".encode() + cells.tobytes()).hexdigest()[:LENGTH]


def remembered(fingerprint: str, digest: Callable[[], str]) -> str:
    """Decode a file only once: its bytes, which are quicker to hash, recall the digest."""
    with suppress(OSError, ValueError):
        known = (cache_dir("digests") / fingerprint).read_text()
        if len(bytes.fromhex(known)) * 2 == LENGTH:
            return known
    found = digest()
    with suppress(OSError), atomic(cache_dir("digests") / fingerprint) as scratch:
        scratch.write_text(found)
    return found


def _hash_cells(bands: np.ndarray) -> np.ndarray:
    wide, tall = CELL
    return np.array(
        [
            [
                hashlib.sha256(bands[y : y + tall, x : x + wide].tobytes()).digest()[:16]
                for x in range(0, bands.shape[1], wide)
            ]
            for y in range(0, len(bands), tall)
        ],
        "S16",
    )
