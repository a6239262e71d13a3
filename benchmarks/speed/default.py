"""The default model with no options, against nwpu-10, which makes a single pass."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import hyrs
from benchmarks.speed.timing import Timing, seconds
from hyrs.data.imagery.files import images_under

IMAGES = 24


def timings(data: Path, scratch: Path) -> Iterator[Timing]:
    default, single = hyrs.load(), hyrs.load("nwpu-10")
    for folder in filter(images_under, sorted(data.iterdir())):
        paths = images_under(folder)
        paths, mine, theirs = paths[:: max(1, len(paths) // IMAGES)], 0.0, 0.0
        default.detect(paths[0])  # Warms it up.
        for path in paths:  # Interleaved, so that a busy moment slows both alike.
            theirs += seconds(partial(single.detect, path)) / len(paths)
            mine += seconds(partial(default.detect, path)) / len(paths)
        yield Timing(
            f"API, an image of {folder.name} (mean of {len(paths)})", mine, "nwpu-10", theirs
        )
