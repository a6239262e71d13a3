"""Search only an area of a scene, and a mosaic file by file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import shapely

from hyrs.analysis.run import RunImage, Runs, merge
from hyrs.analysis.seams import Share, centres, share_of
from hyrs.config import FULL
from hyrs.data.area import Area
from hyrs.data.imagery.mosaic import BadPiece, Mosaic
from hyrs.data.imagery.pieces import grown
from hyrs.data.imagery.scales import scaled_size
from hyrs.data.imagery.scene import Scene, Unreadable, Window
from hyrs.data.imagery.tiling import Block
from hyrs.rules import Thresholds

if TYPE_CHECKING:
    from hyrs.detector import Detector
    from hyrs.model.scan import Region

REACH = 0.5  # Windows from an object's centre within which its proposals start.
CONTEXT = 2  # Windows beyond its blocks that a region can read, for a look at a coarser scale.
STRIPE = 6720  # Pixels. Files are finished in stripes this tall, so that few regions are held.

Scan = Callable[[Iterable[tuple[Scene, "Region"]]], Iterable[Runs]]  # The runs, in order.


def limited(scene: Scene, regions: Sequence["Region"], area: Area | None) -> list["Region"]:
    """Only the windows in or beside the area. They lie where they do in the whole search."""
    if area is None or scene.georeference is None:
        return list(regions)
    return _near(scene, regions, area.in_pixels(scene.georeference, scene.size))


def _near(scene: Scene, regions: Sequence["Region"], shape: shapely.Geometry) -> list["Region"]:
    kept = []
    scaled = {
        scale: shapely.transform(shape, lambda xy, scale=scale: xy / _pitch(scene, scale))
        for scale in {region.scale for region in regions}
    }
    shapely.prepare(list(scaled.values()))
    for region in regions:
        blocks = (_narrowed(block, scaled[region.scale]) for block in region.blocks)
        if some := tuple(filter(None, blocks)):
            kept.append(replace(region, blocks=some))
    return kept


def here(
    detector: "Detector",
    pruned_at: Thresholds | None,
    blocks: int,
    progress: Callable[[int, int], object],
) -> Scan:
    """In this process. `progress` gets the blocks that are done, and how many there are."""
    done = count(1)

    def on_block() -> None:
        progress(min(next(done), blocks), blocks)

    return lambda work: (detector.scan(*job, pruned_at, True, on_block) for job in work)


@dataclass(frozen=True)
class Sweep:
    """A mosaic is searched as one scene, so its seams leave no trace. A file is handed its share
    as soon as the regions around it are done, and those are then let go."""

    mosaic: Mosaic
    names: Sequence[str]  # Of the files that are wanted, in the order that they will come.
    nothing: Runs  # With no rows.
    regions: Sequence["Region"]

    @classmethod
    def of(
        cls,
        detector: "Detector",
        mosaic: Mosaic,
        names: Collection[str],
        scales: Sequence[float] = (),
        pruned_at: Thresholds | None = None,
        area: Area | None = None,
    ) -> "Sweep":
        def note(regions: list["Region"]) -> list[Runs]:
            planned.extend(regions)
            return []

        planned: list[Region] = []
        nothing = detector.runs(mosaic, scales, pruned_at, elsewhere=note)
        boxes, regions = {n: mosaic.part(n).box for n in names}, limited(mosaic, planned, area)
        if len(boxes) < len(mosaic.placed):
            wanted = shapely.union_all([shapely.box(*box) for box in boxes.values()])
            regions = _near(mosaic, regions, wanted)
        order = sorted(boxes, key=lambda n: (boxes[n][3] // STRIPE, boxes[n][2], boxes[n][3]))
        return cls(mosaic, order, nothing, regions)

    @property
    def blocks(self) -> int:
        return sum(len(self.regions[index].blocks) for index in self._uses())

    def first_block(self) -> "Sweep":
        """A quick look, for the files that it touches."""
        firsts = [self.regions[index] for index in self._uses()][:1]
        look = replace(self, regions=[replace(r, blocks=r.blocks[:1]) for r in firsts])
        return replace(look, names=[name for name in self.names if look._needs[name]])

    def shares(self, scan: Scan) -> Iterator[tuple[str, Share | Unreadable]]:
        """A file that is damaged is given its error, and the others are searched without it."""
        uses, held = self._uses(), dict[int, tuple[Runs, np.ndarray]]()
        results = self._scanned(list(uses), scan)
        for name in self.names:
            while not held.keys() >= set(self._needs[name]):
                index, runs = next(results)
                held[index] = runs, self.mosaic.owners(centres(runs[FULL]))
            parts = [held[index] for index in self._needs[name]]
            yield name, self.mosaic.faults.get(name) or self._share(name, parts)
            for index in self._needs[name]:
                uses[index] -= 1
                if not uses[index]:
                    del held[index]

    def _scanned(self, order: list[int], scan: Scan) -> Iterator[tuple[int, Runs]]:
        done = 0
        while done < len(order):
            regions = [self.regions[index] for index in order[done:]]
            try:
                for runs in scan((self._excerpt(region), region) for region in regions):
                    yield order[done], runs
                    done += 1
            except BadPiece as error:
                self.mosaic.faults[error.args[1]] = error

    def _excerpt(self, region: "Region") -> Mosaic:
        around = int(CONTEXT * max(region.blocks[0].window) / region.scale)
        return self.mosaic.excerpt(grown(window, around) for window in self._windows(region))

    def _share(self, name: str, parts: Sequence[tuple[Runs, np.ndarray]]) -> Share:
        file, number = self.mosaic.part(name), self.mosaic.numbers[name]
        around, owns = [self.nothing], [np.zeros(0, bool)]
        mine = [runs[FULL].boxes_xyxy[owners == number] for runs, owners in parts]
        largest = max((np.max(b[:, 2:] - b[:, :2], initial=0) for b in mine), default=0)
        near = grown(file.box, 2 * int(largest))
        for runs, owners in parts:
            boxes, own = runs[FULL].boxes_xyxy, owners == number
            rows = own | ((boxes[:, :2] < near[2:]) & (boxes[:, 2:] > near[:2])).all(axis=1)
            around.append({variant: run.take(rows) for variant, run in runs.items()})
            owns.append(own[rows])
        piece, scales = file.piece, self.nothing[FULL].images[0].scales
        image = RunImage(name, *piece.size, georeference=piece.georeference, scales=scales)
        return share_of(merge(around, image), np.concatenate(owns), file, image)

    def _windows(self, region: "Region") -> list[Window]:
        """All that its blocks read, in the mosaic's pixels."""
        pitch = np.tile(_pitch(self.mosaic, region.scale), 2)
        boxes = (tuple((pitch * block.extent).astype(int).tolist()) for block in region.blocks)
        return [grown(box, 3 + 2 * int(pitch.max())) for box in boxes]

    @cached_property
    def _needs(self) -> dict[str, list[int]]:
        """The regions that can propose something on each file."""
        needs, names = defaultdict(list), self.mosaic.names
        for index, region in enumerate(self.regions):
            for number in {n for w in self._windows(region) for n in self.mosaic.touching(w)}:
                needs[names[number]].append(index)
        return needs

    def _uses(self) -> Counter[int]:
        """How many of the files need each region, in the order that they first do."""
        return Counter(index for name in self.names for index in self._needs[name])


def _pitch(scene: Scene, scale: float) -> np.ndarray:
    return np.asarray(np.divide(scene.size, scaled_size(scene, scale)))


def _narrowed(block: Block, shape: shapely.Geometry) -> Block | None:
    """To the rectangle of its windows that are near the shape, with their ring."""
    window, (x1, y1, x2, y2) = np.array(block.window), block.core
    low = np.stack(np.meshgrid(np.arange(x1, x2, window[0]), np.arange(y1, y2, window[1])), -1)
    low = low.reshape(-1, 2)
    near = shapely.box(*(low - REACH * window).T, *(low + (1 + REACH) * window).T)
    if not len(low := low[shapely.intersects(shape, near)]):
        return None
    core = np.r_[low.min(axis=0), np.minimum(low.max(axis=0) + window, (x2, y2))]
    extent = (core + np.r_[-window, window]).clip(block.extent[:2] * 2, block.extent[2:] * 2)
    return replace(block, core=tuple(core.tolist()), extent=tuple(extent.tolist()))
