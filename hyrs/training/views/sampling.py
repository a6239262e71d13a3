"""Draw training views so that rare classes are seen often enough."""

from collections.abc import Mapping, Sequence

import numpy as np

from hyrs.training.views.cached import CachedView
from hyrs.training.views.roles import Role


class BalancedSampler:
    def __init__(
        self,
        views: Sequence[CachedView],
        classes: Mapping[int, int],
        roles: Mapping[Role, int],
        by_view: bool = False,
    ) -> None:
        """The mappings say how often boxes of each class, and of each other role, are drawn.

        `by_view` makes all views that hold one equally likely, however many each holds.
        """
        self.views, self.by_view = len(views), by_view
        boxes = np.array(
            [
                (index, box, *label)
                for index, view in enumerate(views)
                for box, label in enumerate(
                    zip(view.roles.tolist(), view.classes.tolist(), strict=True)
                )
            ]
        ).reshape(-1, 4)
        pools = [(boxes[:, 2] == role, share) for role, share in roles.items()]
        pools += [(boxes[:, 3] == class_id, classes[class_id]) for class_id in sorted(classes)]
        self.objects = [
            members for rows, share in pools if rows.any() for members in [boxes[rows, :2]] * share
        ]

    def draw(self, on_object: bool, rng: np.random.Generator) -> tuple[int, int | None]:
        """Any view, or the view and box index of an object, its class drawn first."""
        if not (on_object and self.objects):
            return int(rng.integers(self.views)), None
        members = self.objects[rng.integers(len(self.objects))]
        if self.by_view:
            members = members[members[:, 0] == rng.choice(np.unique(members[:, 0]))]
        view, box = rng.choice(members)
        return int(view), int(box)


def first_task_sampler(views: Sequence[CachedView], classes: int) -> BalancedSampler:
    return BalancedSampler(views, dict.fromkeys(range(classes), 1), {Role.FOUND: classes // 3 or 1})
