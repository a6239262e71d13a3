from pathlib import Path

import numpy as np
import torch

from hyrs.training.proposer import self_training
from hyrs.training.proposer.self_training import add_found_objects
from hyrs.training.views.cached import CachedView
from hyrs.training.views.roles import NO_CLASS, Role
from tests.helpers import square


def view(spec, scale):
    """Of an image with one labelled object, at 0."""
    label = (
        scale * torch.tensor([square(0, side=40)]),
        torch.tensor([0]),
        torch.tensor([Role.KNOWN]),
    )
    matrix, size = np.diag([scale, scale, 1]), (int(600 * scale), int(50 * scale))
    return CachedView(Path(), size, 14, *label, matrix, "a.png", spec)


def test_found_objects_are_those_that_two_views_agree_on(monkeypatch):
    """Each is x: objectness. The second view has moved the box at 100, and misses that at 300."""
    finds = [{0: 0.9, 100: 0.8, 200: 0.5, 300: 0.9, 400: 0.1}, {0: 0.9, 104: 0.8, 200: 0.5}]

    def find(view):
        boxes = torch.tensor([square(x, side=40) for x in finds[view.spec]])
        return boxes * float(view.matrix[0, 0]), torch.tensor(list(finds[view.spec].values()))

    monkeypatch.setattr(self_training, "FOUND_PER_IMAGE", 2)
    for marked in add_found_objects(find, [view(0, 1.0), view(1, 0.5), view(2, 2.0)]):
        lefts = (marked.boxes_xyxy[:, 0] / marked.matrix[0, 0]).tolist()
        roles = {0: Role.KNOWN, 102: Role.FOUND, 200: Role.LIKELY, 300: Role.LIKELY}
        assert dict(zip(lefts, marked.roles.tolist(), strict=True)) == roles
        assert marked.classes.tolist() == [0, NO_CLASS, NO_CLASS, NO_CLASS]
