"""Give each proposal of a mosaic to one of its files, so that a seam changes no decision."""

from dataclasses import dataclass, replace

import numpy as np

from hyrs.analysis.decide import decide
from hyrs.analysis.run import Run, RunImage, Runs, merge
from hyrs.config import FULL
from hyrs.data.imagery.pieces import Placed
from hyrs.geometry.overlap import overlapping_pairs
from hyrs.rules import Thresholds


@dataclass(frozen=True)
class Share:
    """One file's part of a search, in its own pixels."""

    runs: Runs  # The proposals whose centre it shows.
    rivals: Run | None = None  # Other files' proposals that could suppress one of those.

    def contested(self) -> tuple[Run, np.ndarray]:
        """A run on which to decide, and which of its rows are the file's own."""
        own = self.runs[FULL]
        if not self.rivals:
            return own, np.ones(len(own), bool)
        run = merge([{FULL: own}, {FULL: self.rivals}], own.images[0])[FULL]
        # In an order that is the same for both files of a seam, since the earlier of equals wins.
        order = np.lexsort(run.boxes_xyxy.T)
        return run.take(order), order < len(own)

    def detected(self, thresholds: Thresholds) -> Run:
        """Only what the file reports at these thresholds."""
        run, own = self.contested()
        return run.take(own & decide(run, thresholds).detected)


def centres(run: Run) -> np.ndarray:
    return np.asarray(run.boxes_xyxy[:, :2].astype(float) + run.boxes_xyxy[:, 2:]) / 2


def share_of(runs: Runs, own: np.ndarray, file: Placed, image: RunImage) -> Share:
    """`runs` are in the mosaic's pixels, and hold all that lies around the rows `own`."""

    def moved(run: Run) -> Run:
        return replace(run, images=(image,), boxes_xyxy=file.boxes_in_file(run.boxes_xyxy))

    rivals = runs[FULL].take(_linked(runs[FULL], own) & ~own)
    return Share({variant: moved(run.take(own)) for variant, run in runs.items()}, moved(rivals))


def _linked(run: Run, rows: np.ndarray) -> np.ndarray:
    """These rows, and all that a chain of overlapping boxes leads to from them."""
    least = min(run.rules.known_nms, run.rules.unknown_nms, run.rules.cover_iou)
    first, second, _ = overlapping_pairs(run.image, run.boxes_xyxy, least)
    linked = rows.copy()
    while (frontier := linked[first] != linked[second]).any():
        linked[first[frontier]] = linked[second[frontier]] = True
    return linked
