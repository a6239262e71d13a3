"""The Python interface: a loaded model that turns imagery into detections."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.run import Runs
from hyrs.analysis.storage import load_runs, save_runs
from hyrs.analysis.table import proposal_table, ranked_detections
from hyrs.data.imagery import read_scene, scene_from_array
from hyrs.data.scene import Scene
from hyrs.errors import HyrsError
from hyrs.model.config import FULL, WEIGHTS
from hyrs.model.device import describe, pick_device
from hyrs.model.network import load_network
from hyrs.model.predict import predict
from hyrs.paths import cache_dir, model_dir


class Detector:
    def __init__(self, model: str | Path, device: str = "auto") -> None:
        self.folder = model_dir(model)
        self.network = load_network(self.folder, pick_device(device))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.network.config.classes

    @property
    def device(self) -> str:
        return describe(self.network.device)

    def detect(
        self, image: str | Path | np.ndarray | Scene, thresholds: Thresholds | None = None
    ) -> pd.DataFrame:
        """Detections, best first: label, score, x1, y1, x2, y2, objectness and radius."""
        if isinstance(image, str | Path):
            image = read_scene(Path(image))
        scene = image if isinstance(image, Scene) else scene_from_array(np.asarray(image))
        run = predict(self.network, scene, [FULL])[FULL]
        decision = decide(run, thresholds or Thresholds())
        return proposal_table(run, decision, ranked_detections(decision)).drop(columns="image")

    def cached_runs(self, scene: Scene) -> Runs:
        """Every variant's run, kept on disk under the scene's pixels and the model's weights."""
        key = hashlib.sha256(f"{self._identity}{scene.pixels.shape}".encode())
        key.update(scene.pixels.tobytes())
        key.update(b"" if scene.valid is None else scene.valid.tobytes())
        path = cache_dir("runs") / f"{key.hexdigest()[:32]}.parquet"
        with suppress(HyrsError):  # Missing or damaged: compute it again.
            return load_runs(path)
        save_runs(predict(self.network, scene, self.network.config.variants), path)
        return load_runs(path)

    @cached_property
    def _identity(self) -> str:
        """Changes with the weights, and with the code that runs them."""
        digest = hashlib.sha256(self.network.config.to_json().encode())
        for path in (self.folder / WEIGHTS, *sorted(Path(__file__).parent.glob("model/*.py"))):
            digest.update(path.read_bytes())
        return digest.hexdigest()
