"""The Python interface: a loaded model that turns imagery into detections."""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from hyrs import cache
from hyrs.analysis.decide import decide, pruned
from hyrs.analysis.detections import detection_table, proposal_table
from hyrs.analysis.run import Runs, identified, merge
from hyrs.analysis.storage import load_runs, save_runs
from hyrs.config import FULL, identity
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.folders import survey_images
from hyrs.data.imagery.scene import ArrayScene, Bands, Scene
from hyrs.errors import HyrsError
from hyrs.model.device import device_summary, pick_device
from hyrs.model.network import load_network
from hyrs.model.predict import LOOK_STEPS, no_runs
from hyrs.model.scan import Region, plan, scan
from hyrs.paths import cache_dir, model_dir
from hyrs.rules import Thresholds

OnBlocks = Callable[[int, int], object]  # Gets the blocks that are done, and how many there are.


class Detector:
    def __init__(self, model: str | Path, device: str = "auto") -> None:
        self.folder = model_dir(model)
        self.network = load_network(self.folder, pick_device(device))
        self.device = device_summary(device)
        self.identity = f"{identity(self.folder)}-{cache.GENERATION}"  # Of all that decides a run.

    @property
    def classes(self) -> tuple[str, ...]:
        return self.network.config.classes

    def detect(
        self,
        image: str | Path | np.ndarray,
        thresholds: Thresholds | None = None,
        scale: float | Sequence[float] = (),
        bands: Bands | None = None,
        outlines: bool = False,
    ) -> pd.DataFrame:
        """Detections, best first. `scale` is one magnification or several to search at.

        `outlines` adds each one's polygon and its measures, and needs `hyrs[outlines]`.
        """
        if isinstance(image, str | Path):
            scene = open_scene(Path(image), bands)
        else:
            scene = ArrayScene(np.asarray(image), bands=bands)
        thresholds, scales = thresholds or Thresholds(), np.atleast_1d(scale).tolist()
        run = self.runs(scene, scales, thresholds, cached=False)[FULL]
        table = detection_table(run, decide(run, thresholds)).drop(columns="image")
        if not outlines:
            return table
        from hyrs.outlines import outlined_table

        return outlined_table(table, scene, self.network.device.type)

    def embed(
        self,
        images: str | Path | np.ndarray | Sequence[str | Path],
        thresholds: Thresholds | None = None,
        scale: float | Sequence[float] = (),
        bands: Bands | None = None,
        every_proposal: bool = False,
    ) -> pd.DataFrame:
        """The detections in files, folders or an array, each with its vectors.

        `embedding` is g(f) of Eq. 15, and `appearance` a unit vector of what the backbone sees.
        `every_proposal` adds duplicates and background, and a column `detected`.
        """
        if isinstance(images, np.ndarray):
            scenes: Iterable[tuple[str, Scene]] = [("", ArrayScene(images, bands=bands))]
        else:
            named = [images] if isinstance(images, str | Path) else images
            if not named:
                raise HyrsError("Name at least one image or folder.")
            found = survey_images(map(Path, named))
            if found.left_out:
                warnings.warn(found.left_out, stacklevel=2)
            scenes = ((str(path), open_scene(path, bands)) for path in found.images)
        scales, tables = np.atleast_1d(scale).tolist(), []
        for name, scene in scenes:
            run = identified(self.runs(scene, scales), name)[FULL]
            decision = decide(run, thresholds or Thresholds())
            rows = decision.order if every_proposal else decision.best_first
            table = proposal_table(run, decision, rows)
            if every_proposal:
                table["detected"] = decision.detected[rows]
            table["embedding"] = pd.Series(list(run.embedding[rows]), dtype=object)
            looks = run.appearance[rows] / np.float32(LOOK_STEPS)
            tables.append(table.assign(appearance=pd.Series(list(looks), dtype=object)))
        return pd.concat(tables, ignore_index=True)

    def runs(
        self,
        scene: Scene,
        scales: Sequence[float] = (),
        pruned_at: Thresholds | None = None,
        cached: bool = True,
        progress: OnBlocks = lambda done, total: None,
        elsewhere: Callable[[list[Region]], Iterable[Runs]] | None = None,
    ) -> Runs:
        """Every variant's run, or with `pruned_at` just what decides the detections at those.

        Each region is cached under the scene's content and the model, so a second call resumes.
        `elsewhere` gives the result of `scan` for each region, in place of this process.
        """
        image, regions = plan(scene, self.network.config, scales)
        total, done = sum(len(region.blocks) for region in regions), count(1)
        here = (
            self.scan(scene, region, pruned_at, cached, lambda: progress(next(done), total))
            for region in regions
        )
        nothing = no_runs(self.network, self._variants(pruned_at), image)
        return merge([nothing, *(elsewhere(regions) if elsewhere else here)], image)

    def scan(
        self,
        scene: Scene,
        region: Region,
        pruned_at: Thresholds | None,
        cached: bool = True,
        on_block: Callable[[], object] = lambda: None,
    ) -> Runs:
        variants = self._variants(pruned_at)
        path = self._cache_path(scene, region, variants) if cached else None
        if runs := path and _cached(path):
            for _ in region.blocks:
                on_block()
        else:
            if len(region.blocks) > 1:  # A truncated file should fail now, not hours from now.
                scene.decode((scene.size[0] - 1, scene.size[1] - 1, *scene.size), 1)
            runs = scan(self.network, scene, region, variants, on_block)
            if path:
                save_runs(runs, path)
                cache.account_for(path)
        return {FULL: pruned(runs[FULL], pruned_at)} if pruned_at else runs

    def _variants(self, pruned_at: Thresholds | None) -> tuple[str, ...]:
        return (FULL,) if pruned_at else self.network.config.variants

    def _cache_path(self, scene: Scene, region: Region, variants: Sequence[str]) -> Path:
        facts = self.identity, scene.fingerprint, scene.reading, region, tuple(variants)
        return (
            cache_dir("runs") / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}.parquet"
        )


def _cached(path: Path) -> Runs | None:
    with suppress(HyrsError, OSError):  # Missing or damaged: compute it again.
        runs = load_runs(path)
        path.touch()
        return runs
    return None
