"""Draw training views so that rare classes are seen often enough."""

from collections.abc import Iterable, Mapping

import numpy as np


class BalancedSampler:
    def __init__(self, classes_by_view: Iterable[Iterable[int]], shares: Mapping[int, int]) -> None:
        """`shares` says how often each class is drawn, against the others."""
        by_class: dict[int, list[tuple[int, int]]] = {}
        self.views = 0
        for view, classes in enumerate(classes_by_view):
            self.views += 1
            for box, class_id in enumerate(classes):
                if class_id in shares:
                    by_class.setdefault(class_id, []).append((view, box))
        self.objects = [
            members for k in sorted(by_class) for members in [np.array(by_class[k])] * shares[k]
        ]

    def draw(self, on_object: bool, rng: np.random.Generator) -> tuple[int, int | None]:
        """Any view, or the view and box index of an object, its class drawn first."""
        if not (on_object and self.objects):
            return int(rng.integers(self.views)), None
        view, box = rng.choice(self.objects[rng.integers(len(self.objects))])
        return int(view), int(box)
