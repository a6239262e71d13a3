"""What a lesson learns from points: teach on some tiles, and score the others by distance.

    python benchmarks/points.py FOLDER [--name tree] [--taught 8] [--model NAME] [-- TEACH OPTIONS]

FOLDER holds georeferenced tiles, each with a layer of the same name. The first are taught.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from hyrs.data.imagery.files import images_under
from hyrs.paths import DEFAULT_MODEL


def hyrs(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "hyrs", *map(str, arguments)], check=True)


def main(
    folder: Path,
    options: Annotated[list[str] | None, typer.Argument(help="For `hyrs teach`.")] = None,
    name: str = "tree",
    taught: int = 8,
    model: str = DEFAULT_MODEL,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch) / "data", Path(scratch) / "model"
        for number, image in enumerate(sorted(images_under(folder))):
            split = data / ("train" if number < taught else "val")
            split.mkdir(parents=True, exist_ok=True)
            for file in image.parent.glob(f"{image.stem}.*"):
                shutil.copy(file, split)
        start, labels = time.perf_counter(), ("--data", data, "--only", name)
        hyrs("teach", *labels, "--model", model, "--out", out, *options or ())
        print(f"The lesson took {time.perf_counter() - start:.0f} s.", flush=True)
        hyrs("evaluate", *labels, "--model", out)


if __name__ == "__main__":
    typer.run(main)
