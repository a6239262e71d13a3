"""A run's rows as boxes on imagery, under any decision."""

import numpy as np
from PIL import Image

from hyrs.analysis.decide import Decision
from hyrs.analysis.detections import proposal_table
from hyrs.analysis.run import Run
from hyrs.data.imagery.scene import Scene
from hyrs.figures import pictures


def boxes_of(run: Run, decision: Decision, rows: np.ndarray) -> list[pictures.Box]:
    return pictures.table_boxes(proposal_table(run, decision, rows), run.classes)


def drawn_on(scene: Scene, run: Run, decision: Decision, image: int, line: int = 4) -> Image.Image:
    rows = decision.best_first
    boxes = boxes_of(run, decision, rows[run.image[rows] == image])
    return pictures.annotate(scene, boxes, line=line)
