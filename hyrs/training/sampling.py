"""Draw training views so that rare classes are seen often enough."""

from collections.abc import Iterable

import numpy as np

from hyrs.model.config import ModelConfig


class BalancedSampler:
    def __init__(self, classes_by_view: Iterable[Iterable[int]], config: ModelConfig) -> None:
        by_class: dict[int, list[tuple[int, int]]] = {}
        self.views = 0
        for view, classes in enumerate(classes_by_view):
            self.views += 1
            for box, class_id in enumerate(classes):
                if class_id >= 0:
                    by_class.setdefault(class_id, []).append((view, box))
        first_new = len(config.classes) - len(config.new_classes)
        old = [np.array(by_class[k]) for k in sorted(by_class) if k < first_new]
        new = [np.array(by_class[k]) for k in sorted(by_class) if k >= first_new]
        # New classes are repeated until they get about half of the draws.
        self.objects = old + new * max(1, len(old) // max(1, len(new)))

    def draw(self, on_object: bool, rng: np.random.Generator) -> tuple[int, int | None]:
        """Any view, or the view and box index of an object, its class drawn first."""
        if not (on_object and self.objects):
            return int(rng.integers(self.views)), None
        view, box = rng.choice(self.objects[rng.integers(len(self.objects))])
        return int(view), int(box)
