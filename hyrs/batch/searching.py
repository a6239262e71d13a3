"""Search files and mosaics: several at once on a GPU, or on a cluster."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from hyrs.analysis.run import Run, Runs, identified
from hyrs.config import FULL
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.mosaic import Mosaic
from hyrs.data.imagery.scene import Scene, Unreadable
from hyrs.sweep import Scan, Sweep, here, limited

if TYPE_CHECKING:
    from hyrs.batch.job import Job
    from hyrs.cluster import Cluster
    from hyrs.detector import Detector
    from hyrs.model.scan import Region

# Their windows share batches on the device. PyTorch can crash if threads share MPS.
FILES_AT_ONCE = {"cpu": 1, "cuda": 8, "mps": 1}
SMALL = 2_000_000  # Pixels. Larger scenes fill a batch by themselves, and take turns.

Unit = tuple[Mosaic | None, Sequence[str]]  # Files of one mosaic, or one file alone.
Results = dict[str, Run | Unreadable]


def search(units: Sequence[Unit], job: "Job", detector: "Detector") -> Iterator[Results]:
    """Each file's run or fault. Any other error, such as a backbone that cannot be downloaded,
    stops them all. Finished regions are cached, so a rerun resumes."""
    at_once, cluster = FILES_AT_ONCE[detector.network.device.type], None
    total = sum(len(names) for _, names in units)
    with (
        tqdm(total=total, desc="Detecting", unit="image", disable=None) as bar,
        ExitStack() as stack,
    ):
        if job.scheduler:
            from hyrs.cluster import connect

            cluster = stack.enter_context(connect(job.scheduler, job.model, detector, job.device))
            at_once = max(8, 2 * cluster.threads)  # Each thread waits for one unit.
        each = stack.enter_context(ThreadPool(at_once)).imap if at_once > 1 else map
        yield from each(_Searcher(job, detector, cluster, bar, threading.Lock()), units)


@dataclass(frozen=True)
class _Searcher:
    job: "Job"
    detector: "Detector"
    cluster: "Cluster | None"
    bar: tqdm
    turn: threading.Lock

    def __call__(self, unit: Unit) -> Results:
        (mosaic, names), results = unit, Results()
        try:
            scene = mosaic or open_scene(Path(names[0]), self.job.bands)
            is_small = self.cluster or math.prod(scene.size) <= SMALL
            with closing(scene), nullcontext() if is_small else self.turn:
                found = self._joined(mosaic, names) if mosaic else self._alone(scene, names[0])
                for name, result in found:
                    results[name] = result
                    self.bar.update()
        except Unreadable as error:
            self.bar.update(len(names) - len(results))
            return dict.fromkeys(names, error) | results
        return results

    def _alone(self, scene: Scene, name: str) -> Iterator[tuple[str, Run]]:
        def scan(regions: list["Region"]) -> Iterable[Runs]:
            regions = limited(scene, regions, job.area)
            if self.cluster:
                file = Path(name).absolute(), job.bands, Path(name).stat().st_mtime_ns
                return self.cluster.scan(job.thresholds, ((file, region) for region in regions))
            total = sum(len(region.blocks) for region in regions)
            return self._here(total)((scene, region) for region in regions)

        job = self.job
        runs = self.detector.runs(scene, job.scales, job.thresholds, elsewhere=scan)
        yield name, identified(runs, name)[FULL]

    def _joined(
        self, mosaic: Mosaic, names: Sequence[str]
    ) -> Iterator[tuple[str, Run | Unreadable]]:
        thresholds = self.job.thresholds
        sweep = Sweep.of(self.detector, mosaic, names, self.job.scales, thresholds, self.job.area)
        scan = partial(self.cluster.scan, thresholds) if self.cluster else self._here(sweep.blocks)
        for name, share in sweep.shares(scan):
            yield name, share if isinstance(share, Unreadable) else share.detected(thresholds)

    def _here(self, blocks: int) -> Scan:
        def progress(done: int, total: int) -> None:
            self.bar.set_postfix(block=f"{done}/{total}", refresh=total > 1)

        return here(self.detector, self.job.thresholds, blocks, progress)
