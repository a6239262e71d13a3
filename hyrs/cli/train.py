"""`hyrs train`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from hyrs.cli.options import (
    Bands,
    Data,
    Device,
    read_data,
    tell,
)
from hyrs.errors import HyrsError
from hyrs.paths import SPLIT, atomic


def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="A folder for the model, or for task-1, task-2...")],
    protocol: Annotated[
        str | None, typer.Option(help="A name such as nwpu-8+2, or a TOML file. Default: one task.")
    ] = None,
    recipe: Annotated[Literal["fast", "paper"], typer.Option(help="paper needs a GPU.")] = "fast",
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also train heads without DOL, HUL and HML.")
    ] = False,
    tasks: Annotated[int | None, typer.Option(min=1, help="Stop after this many tasks.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Override each stage's length.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = "auto",
    bands: Bands = None,
) -> None:
    """Train on the train split, then score on val. After a kill, the same command resumes."""
    from hyrs.data.labels.protocol import all_classes, read_protocol

    split = read_data(data, "train", bands)
    samples = split.samples
    chosen = read_protocol(protocol) if protocol else all_classes(samples)

    from hyrs.model.device import pick_device
    from hyrs.training import ranks
    from hyrs.training.protocol import Options, train_protocol
    from hyrs.training.recipes import RECIPES

    options = Options(RECIPES[recipe], seed, steps, tasks, ablations)
    with ranks.joined(pick_device(device)):
        folders = train_protocol(chosen, samples, out, options, pick_device(device))
    if ranks.rank():
        return
    for folder in folders if split.made else ():
        with atomic(folder / SPLIT) as scratch:
            scratch.write_text(json.dumps(split.made, indent=1), encoding="utf-8")
    try:
        from hyrs.evaluation import record_results  # A bare GPU box may lack pyarrow.

        record_results(folders, read_data(data, "val", bands).samples, pick_device(device))
    except (HyrsError, ModuleNotFoundError) as error:
        tell(f"Trained, but not scored: {error}")
    tell(f"Wrote {', '.join(map(str, folders))}.")
