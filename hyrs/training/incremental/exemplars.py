"""What a task after the first may learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from hyrs.analysis.decide import decide
from hyrs.config import FULL
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.geometry.overlap import iou
from hyrs.model.network import Network
from hyrs.model.predict import predict
from hyrs.rules import Thresholds
from hyrs.training.incremental.bank import EXEMPLARS

SURE = Thresholds(radius=0.4, score=0.4)  # For the old model's detections to serve as labels.


def task_samples(
    samples: Sequence[Sample], old: Sequence[str], new: Sequence[str], seed: int
) -> list[Sample]:
    """Every label of the new classes, and at most EXEMPLARS labels of each old class."""
    taken: Counter[str] = Counter()
    chosen = {}
    for index in np.random.default_rng(seed).permutation(len(samples)):
        labels = samples[index].labels.renamed([*old, *new])
        keep = []
        for name in labels.names:
            taken[name] += 1
            keep.append(name in new or (name in old and taken[name] <= EXEMPLARS))
        if any(keep):
            chosen[index] = replace(samples[index], labels=labels.where(keep))
    return [chosen[index] for index in sorted(chosen)]


def add_model_labels(teacher: Network, samples: Sequence[Sample]) -> list[Sample]:
    """Let the old model label its classes, so that their objects are not learned as background."""
    labelled = []
    for sample in tqdm(samples, "Labelling old classes", unit="image"):
        run = predict(teacher, sample.open().read(), [FULL])[FULL]
        overlap = iou(run.boxes_xyxy[:, None], sample.labels.boxes_xyxy).max(axis=1, initial=0)
        rows = np.flatnonzero(decide(run, SURE).known & (overlap < 0.3))
        found = Labels.of((run.boxes_xyxy[r], run.classes[run.top_class[r]], False) for r in rows)
        labelled.append(replace(sample, labels=sample.labels + found))
    return labelled
