"""`python -m hyrs.assets` rebuilds the shipped files that are not weights."""

from pathlib import Path

import numpy as np
import torch
import typer

from hyrs.analysis.run import identified
from hyrs.analysis.storage import save_runs
from hyrs.config.backbones import DINOV2_SMALL
from hyrs.data.imagery.synthetic import NAME, synthetic_scene
from hyrs.data.labels.layouts import read_split
from hyrs.detector import Detector
from hyrs.evaluation import record_results
from hyrs.model.backbones import int8
from hyrs.model.backbones.trunks import build_trunk
from hyrs.model.device import pick_device
from hyrs.model.network import save_tensors
from hyrs.paths import ASSETS, MODEL_CARD, SCENE_RUN

FOLDERS = sorted(card.parent for card in ASSETS.glob(f"*/{MODEL_CARD}"))
app = typer.Typer(add_completion=False)


@app.command()
def val(data: Path) -> None:
    """The shipped models' runs and metrics on NWPU VHR-10."""
    record_results(FOLDERS, read_split(data, "val").samples, pick_device())


@app.command()
def scene() -> None:
    """Their runs on the synthetic scene."""
    for folder in FOLDERS:
        save_runs(identified(Detector(folder).runs(synthetic_scene()), NAME), folder / SCENE_RUN)


@app.command()
def ranges(data: Path) -> None:
    """The ranges of DINOv2's activations, on the synthetic scene and every tenth train image."""
    scenes = [synthetic_scene(), *(s.open() for s in read_split(data, "train").samples[::10])]
    side = DINOV2_SMALL.window * DINOV2_SMALL.stride
    windows = np.stack([scene.pixels[:side, :side] for scene in scenes])
    measured = int8.measure_ranges(build_trunk(DINOV2_SMALL), torch.from_numpy(windows))
    save_tensors(measured, int8.RANGES[DINOV2_SMALL.repository])


app()
