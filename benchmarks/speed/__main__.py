"""Time every feature through the API, the command line and the app, each beside a reference.

    python -m benchmarks.speed DATA [--only detect --only pages ...]

DATA is a folder of data sets, one of them NWPU VHR-10. Run it on an otherwise idle computer.
"""

import os
import tempfile
from pathlib import Path

import typer

from benchmarks.speed import analysis, commands, default, detect, pages, scaling

PARTS = {
    "detect": detect.timings,
    "default": default.timings,
    "commands": commands.timings,
    "analysis": analysis.timings,
    "pages": pages.timings,
    "scaling": scaling.timings,
    "large": scaling.large_scene,
}


def main(data: Path, only: list[str] | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HYRS_DATA=str(data), HYRS_CACHE=scratch, HYRS_HOME=scratch)
        for part in only or PARTS:
            for timing in PARTS[part](data.absolute(), Path(tempfile.mkdtemp(dir=scratch))):
                print(timing, flush=True)


typer.run(main)
